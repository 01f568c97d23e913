//! The life cycle of a room, which is the same for every kind of game.
//!
//! ```text
//! Unjoined → Loading → Running → Storing → Settling → Ended → Closed
//! ```
//!
//! An abort goes to `Storing` from any state before it, and from there straight to `Ended`.

use std::time::Duration;

use tickshard_proto::wire::{End, EndReason, Verdict};

/// How long the seats get to acknowledge the verdict of a room that has been told to stop. That is
/// enough for a mobile network to lose it a few times.
const HURRIED_SETTLING: Duration = Duration::from_secs(2);

/// How far a room that has not ended is, as the backend sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Waiting,
    Running,
    Settling,
}

/// Each `since` and `until` is an age of the room.
pub enum Lifecycle {
    /// No seat has opened a link yet.
    Unjoined,
    /// The room waits for its seats to get ready.
    Loading {
        since: Duration,
        /// While the seats are ready and the shard has no time for the room, when it gives up.
        held_until: Option<Duration>,
    },
    Running {
        since: Duration,
    },
    /// The result is on its way to the store, and no client may know it yet.
    Storing {
        since: Duration,
        ending: Ending,
    },
    /// The seats have been sent the verdict, and have yet to acknowledge it.
    Settling {
        until: Duration,
    },
    /// The seats have been told the end. Spectators, who are shown the room late, have not.
    Ended {
        since: Duration,
        end: End,
    },
    /// The room remains only to tell a latecomer how it ended.
    Closed(End),
}

/// How a room's play came to its end.
pub enum Ending {
    Finished {
        verdict: Verdict,
        settle_timeout: Duration,
    },
    /// The backend goes on seeing the stage in which the room was aborted.
    Aborted(End, Stage),
    /// The room was aborted before any seat had joined it.
    NeverJoined(End),
}

impl Lifecycle {
    /// A room that has ended has no stage.
    pub fn stage(&self) -> Option<Stage> {
        match self {
            Self::Unjoined | Self::Loading { .. } => Some(Stage::Waiting),
            Self::Running { .. } => Some(Stage::Running),
            Self::Storing { ending: Ending::NeverJoined(_), .. } => Some(Stage::Waiting),
            Self::Storing { ending: Ending::Aborted(_, stage), .. } => Some(*stage),
            Self::Storing { .. } | Self::Settling { .. } => Some(Stage::Settling),
            Self::Ended { .. } | Self::Closed(_) => None,
        }
    }

    /// Whether the room has no result yet, so that what its seats send can still matter.
    pub fn is_undecided(&self) -> bool {
        matches!(self, Self::Unjoined | Self::Loading { .. } | Self::Running { .. })
    }

    pub fn is_running(&self) -> bool {
        matches!(self, Self::Running { .. })
    }

    /// Whether a seat has joined the room, and it has not ended.
    pub fn has_players(&self) -> bool {
        let is_unjoined =
            matches!(self, Self::Unjoined | Self::Storing { ending: Ending::NeverJoined(_), .. });
        !is_unjoined && self.stage().is_some()
    }

    /// Refuses a new link if the room has nothing more to show it.
    pub fn admit(&self, is_spectator: bool) -> Result<(), End> {
        match self {
            Self::Ended { .. } if is_spectator => Ok(()),
            Self::Ended { end, .. } | Self::Closed(end) => Err(end.clone()),
            _ => Ok(()),
        }
    }

    /// The first seat to open a link begins the wait for the others.
    pub fn handle_join(&mut self, age: Duration) {
        if let Self::Unjoined = self {
            *self = Self::Loading { since: age, held_until: None };
        }
    }

    /// Begins to store a verdict, or the reason for an abort.
    pub fn decide(
        &mut self,
        age: Duration,
        decision: Result<Verdict, End>,
        settle_timeout: Duration,
    ) {
        let ending = match (decision, &*self) {
            (Ok(verdict), _) => Ending::Finished { verdict, settle_timeout },
            (Err(end), Self::Unjoined) => Ending::NeverJoined(end),
            (Err(end), Self::Loading { .. }) => Ending::Aborted(end, Stage::Waiting),
            (Err(end), _) => Ending::Aborted(end, Stage::Running),
        };
        *self = Self::Storing { since: age, ending };
    }

    /// Shortens the time that the seats get to acknowledge a verdict.
    pub fn hurry(&mut self, age: Duration) {
        match self {
            Self::Storing { ending: Ending::Finished { settle_timeout, .. }, .. } => {
                *settle_timeout = HURRIED_SETTLING.min(*settle_timeout);
            }
            Self::Settling { until } => *until = (*until).min(age + HURRIED_SETTLING),
            _ => {}
        }
    }
}

/// The end of a room that was not aborted.
pub fn finished() -> End {
    End::new(EndReason::Finished, "the room was played to its verdict")
}

pub fn overloaded() -> End {
    End::new(EndReason::Overloaded, "the server is too busy to start this room")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn decided(mut lifecycle: Lifecycle, decision: Result<Verdict, End>) -> Lifecycle {
        lifecycle.decide(SECOND, decision, 10 * SECOND);
        lifecycle
    }

    #[test]
    fn an_abort_keeps_its_stage_while_it_is_stored_and_a_verdict_does_not() {
        let running = || Lifecycle::Running { since: SECOND };
        assert_eq!(decided(running(), Err(End::default())).stage(), Some(Stage::Running));
        assert_eq!(decided(running(), Ok(Verdict::default())).stage(), Some(Stage::Settling));
    }

    #[test]
    fn only_a_join_before_the_result_counts() {
        let (mut early, mut late) =
            (Lifecycle::Unjoined, decided(Lifecycle::Unjoined, Err(End::default())));
        assert!(!early.has_players());
        early.handle_join(SECOND);
        late.handle_join(SECOND);
        assert!(decided(early, Err(End::default())).has_players());
        assert!(!late.has_players());
    }

    #[test]
    fn spectators_are_admitted_for_longer_than_seats() {
        let ended = Lifecycle::Ended { since: SECOND, end: finished() };
        assert_eq!((ended.admit(false), ended.admit(true)), (Err(finished()), Ok(())));
        assert_eq!(Lifecycle::Closed(finished()).admit(true), Err(finished()));
    }

    #[test]
    fn hurrying_twice_does_not_put_the_end_off() {
        let mut lifecycle = Lifecycle::Settling { until: 10 * SECOND };
        lifecycle.hurry(SECOND);
        lifecycle.hurry(2 * SECOND);
        let expected = SECOND + HURRIED_SETTLING;
        assert!(matches!(lifecycle, Lifecycle::Settling { until } if until == expected));
    }
}
