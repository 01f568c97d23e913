//! The pause of a lockstep room, which the backend or the seats' votes ask for. All pauses of a
//! room share one budget.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::{SeatId, wire};

use crate::room::requests::{Denied, PauseState};
use crate::room::roster::{Roster, RosterEntry};

#[derive(Serialize, Deserialize)]
pub struct Pause {
    frame_hz: u32,
    ticks_left: u32,
    is_paused: bool,
    /// What the backend has asked for since the last tick.
    asked: Option<bool>,
    by_backend: bool,
    votes: BTreeSet<SeatId>,
    /// How many pauses have ended. A vote names the next, and so lapses with its pause.
    ended: u32,
    has_changed: bool,
}

impl Pause {
    pub fn new(frame_hz: u32, ticks_left: u32) -> Self {
        let (is_paused, asked, by_backend, votes, ended, has_changed) = Default::default();
        Self { frame_hz, ticks_left, is_paused, asked, by_backend, votes, ended, has_changed }
    }

    pub fn state(&self) -> PauseState {
        let left = Duration::from_secs(self.ticks_left.into()) / self.frame_hz;
        PauseState { is_paused: self.asked.unwrap_or(self.is_paused), left }
    }

    /// The backend's pause lasts whatever the votes are, and its resume ends a pause by votes too.
    pub fn ask(&mut self, is_paused: bool) -> Result<PauseState, Denied> {
        if is_paused && self.ticks_left == 0 {
            return Err(Denied::NoPauseLeft);
        }
        self.asked = Some(is_paused);
        Ok(self.state())
    }

    /// Goes back to a record. A pause that a crash interrupts gets the time since that record again.
    pub fn replay(&mut self, record: &wire::Pause) {
        (self.is_paused, self.by_backend, self.ended) =
            (record.paused, record.by_backend, record.ended);
        self.votes = record.voters.iter().map(|&seat| SeatId(seat as u16)).collect();
        self.ticks_left =
            (u64::from(record.left_ms) * u64::from(self.frame_hz)).div_ceil(1000) as u32;
    }

    /// Takes the `pause_vote` of a seat's status.
    pub fn vote(&mut self, seat: SeatId, number: u32) {
        let is_for = number == self.ended + 1;
        self.has_changed |= if is_for { self.votes.insert(seat) } else { self.votes.remove(&seat) };
    }

    /// Returns whether the room is paused for this tick, and a record if anything has changed. The
    /// votes pause it if more than half of each side's voters are for that.
    pub fn spend(
        &mut self,
        roster: &Roster,
        is_voter: impl Fn(&RosterEntry) -> bool,
    ) -> (bool, Option<wire::Pause>) {
        let voters = || roster.entries().iter().filter(|entry| is_voter(entry));
        let side_is_for = |side| {
            let of_side = || voters().filter(|entry| entry.side() == side);
            2 * of_side().filter(|entry| self.votes.contains(&entry.id)).count() > of_side().count()
        };
        let is_voted = !self.votes.is_empty()
            && voters().next().is_some()
            && voters().all(|entry| side_is_for(entry.side()));
        let asked = self.asked.take();
        let by_backend = asked.unwrap_or(self.by_backend) && self.ticks_left > 0;
        let is_paused = by_backend || is_voted && asked.is_none() && self.ticks_left > 0;
        if self.is_paused && !is_paused {
            self.ended += 1;
            self.votes.clear();
        }
        let has_changed = std::mem::take(&mut self.has_changed)
            || (is_paused, by_backend) != (self.is_paused, self.by_backend);
        (self.is_paused, self.by_backend) = (is_paused, by_backend);
        let record = has_changed.then(|| wire::Pause {
            paused: is_paused,
            by_backend,
            voters: self.votes.iter().map(|seat| seat.0.into()).collect(),
            left_ms: self.state().left.as_millis() as u32,
            ended: self.ended,
        });
        self.ticks_left -= u32::from(is_paused);
        (is_paused, record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::roster;

    fn is_paused(pause: &mut Pause) -> bool {
        pause.spend(&roster(&[0, 0, 0, 1]), |_| true).0
    }

    #[test]
    fn a_pause_takes_most_of_every_side_and_its_votes_lapse_with_it() {
        let pause = &mut Pause::new(30, 100);
        for (seat, is_enough) in [(0, false), (1, false), (3, true)] {
            pause.vote(SeatId(seat), 1);
            assert_eq!(is_paused(pause), is_enough);
        }
        pause.vote(SeatId(0), 0);
        assert!(!is_paused(pause));
        (0..4).for_each(|seat| pause.vote(SeatId(seat), 1));
        assert!(!is_paused(pause));
    }

    #[test]
    fn the_backends_pause_ends_with_the_budget() {
        let pause = &mut Pause::new(30, 2);
        pause.ask(true).unwrap();
        assert_eq!([(); 3].map(|()| is_paused(pause)), [true, true, false]);
        assert_eq!(pause.ask(true), Err(Denied::NoPauseLeft));
    }
}
