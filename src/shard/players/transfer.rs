//! A player's transfer, as the shard that the player leaves sees it.
//!
//! The states are those of the diagram in `docs/world.md`. Two of them are not here: *switching*
//! lasts while the world's order to depart is on its way, and *awaiting ready* is a state of the
//! player's stream on the next shard, since a login and a resume go through it too.

use tickshard_proto::{Time, wire};

use crate::scene::{Character, Pose};

pub enum TransferState {
    None,
    /// The login named another scene, and the world is reserving a place there. The client is told
    /// of this scene only if the player has to stay.
    Passing,
    /// The player has to stand still until this time, and its request is then made again.
    Casting {
        until: Time,
        request: wire::Transfer,
    },
    /// The world has the client's request, and has not answered it.
    Reserving,
    /// The player is out of its scene, and goes to the world once its socket has been released.
    Leaving(Box<(Character, Pose)>),
}

impl TransferState {
    /// The world has answered, or has moved the player by an order of its own.
    pub fn end_reserving(&mut self) {
        self.end_if(matches!(self, Self::Reserving));
    }

    /// Returns whether the player was passing through.
    pub fn end_passing(&mut self) -> bool {
        self.end_if(matches!(self, Self::Passing))
    }

    /// Returns whether there was a cast.
    pub fn cancel_cast(&mut self) -> bool {
        self.end_if(matches!(self, Self::Casting { .. }))
    }

    fn end_if(&mut self, applies: bool) -> bool {
        applies.then(|| *self = Self::None).is_some()
    }

    /// Returns the request of a cast that has run its time.
    pub fn completed_cast(&self, now: Time) -> Option<wire::Transfer> {
        match *self {
            Self::Casting { until, request } if now >= until => Some(request),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_cast_outlasts_the_answer_to_an_earlier_request_and_ends_by_its_time_or_a_move() {
        let until = Time::ZERO + Duration::from_secs(3);
        let mut state = TransferState::Casting { until, request: wire::Transfer::default() };
        state.end_reserving();
        assert!(!state.end_passing());
        assert!(
            state.completed_cast(Time::ZERO).is_none() && state.completed_cast(until).is_some()
        );
        assert!(state.cancel_cast());
        assert!(state.completed_cast(until).is_none());
    }

    #[test]
    fn a_move_does_not_withdraw_a_request_that_the_world_has() {
        let mut state = TransferState::Reserving;
        assert!(!state.cancel_cast());
        assert!(matches!(state, TransferState::Reserving));
    }
}
