//! Pauses the lockstep room at random, by the backend and by votes, and checks what clients hear of
//! that. A pause that is still on when the chaos ends lasts until the room's budget is spent.

use std::collections::BTreeSet;
use std::time::Duration;

use super::outcome::CheckResult;
use super::room_backend::RoomBackend;

/// This is the room type's `pause_budget_s`.
const BUDGET: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Pauses {
    backend: Asker,
    seats: Asker,
    /// A client has heard that some of the budget is spent.
    pub was_heard: bool,
    /// The frames after which a client has heard of a pause.
    paused_after: BTreeSet<u32>,
}

#[derive(Default)]
struct Asker {
    wants_pause: bool,
    has_ever_asked: bool,
}

impl Asker {
    /// Is true about once in 8 s without a pause, and once in half a second with one.
    fn changes_mind(&self, random: &mut fastrand::Rng) -> bool {
        random.u32(..if self.wants_pause { 60 } else { 1000 }) == 0
    }

    fn switch(&mut self) -> bool {
        (self.wants_pause, self.has_ever_asked) = (!self.wants_pause, true);
        self.wants_pause
    }
}

impl Pauses {
    /// Takes one turn of chaos. Returns the vote that the seats are to give now, if any.
    pub fn turn(&mut self, backend: &mut RoomBackend, random: &mut fastrand::Rng) -> Option<bool> {
        if self.backend.changes_mind(random) && backend.ask_pause(!self.backend.wants_pause) {
            self.backend.switch();
        }
        self.seats.changes_mind(random).then(|| self.seats.switch())
    }

    pub fn count(&self) -> u64 {
        self.paused_after.len() as u64
    }

    /// Takes what a client has heard after it ran `frames`.
    pub fn on_event(
        &mut self,
        frames: u32,
        paused: bool,
        by_backend: bool,
        left: Duration,
    ) -> CheckResult {
        self.paused_after.extend(paused.then_some(frames));
        self.was_heard |= paused || left < BUDGET;
        let asker = if by_backend { &self.backend } else { &self.seats };
        if paused && !asker.has_ever_asked {
            return Err("heard of a pause that nobody asked for".into());
        }
        Ok(())
    }
}
