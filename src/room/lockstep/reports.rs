//! The seats' reports of the end, and the verdict that follows from them. A report that has not
//! been withdrawn is a vote.
//!
//! One side can never outvote another, and no result stands that a side which was still playing
//! has not confirmed.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickshard_proto::SeatId;
use tickshard_proto::wire::{Agreement, Verdict};

use crate::room::roster::{Roster, RosterEntry};
use crate::room::seat::Seat;

#[derive(Serialize, Deserialize)]
pub struct EndReport {
    pub result: Bytes,
    /// The room's age when the report's turn came.
    age: Duration,
    /// The frames that the room had closed by then. The client cannot have run a later one.
    pub frame: u32,
    pub is_withdrawn: bool,
}

/// How far one side has voted.
#[derive(Default)]
struct Turnout {
    side: u32,
    /// The seats that have voted or still may.
    voters: usize,
    votes: usize,
    /// The votes of seats that are still there. A quitter's vote does not end its mates' match.
    present_votes: usize,
}

impl Turnout {
    fn has_majority(&self) -> bool {
        2 * self.votes > self.voters
    }
}

/// Each `since` is an age of the room.
#[derive(Default, Serialize, Deserialize)]
pub struct Reports {
    reports: BTreeMap<SeatId, EndReport>,
    report_timeout: Duration,
    confirm_timeout: Duration,
    /// Since then, more than half of each side have voted.
    quorum_since: Option<Duration>,
    /// Since then, half have voted and one of the others has been heard from without voting.
    unconfirmed_since: Option<Duration>,
    /// This is counted anew in each tick, and kept only for its capacity.
    #[serde(skip)]
    turnouts: Vec<Turnout>,
}

impl Reports {
    pub fn new(report_timeout: Duration, confirm_timeout: Duration) -> Self {
        Self { report_timeout, confirm_timeout, ..Self::default() }
    }

    pub fn get(&self, seat: SeatId) -> Option<&EndReport> {
        self.reports.get(&seat)
    }

    pub fn has_votes(&self) -> bool {
        self.votes().next().is_some()
    }

    /// The seats that have voted for something other than `result`.
    pub fn dissenters(&self, result: &Bytes) -> Vec<u32> {
        let dissenting = self.votes().filter(|(_, vote)| vote.result != result);
        dissenting.map(|(seat, _)| seat.0.into()).collect()
    }

    /// Only a seat's first report counts.
    pub fn add(&mut self, seat: SeatId, result: Bytes, age: Duration, frame: u32) {
        self.reports.entry(seat).or_insert(EndReport { result, age, frame, is_withdrawn: false });
    }

    /// Forgets the report of a seat's last player.
    pub fn forget(&mut self, seat: SeatId) {
        self.reports.remove(&seat);
    }

    /// A seat that leaves withdraws its report, unless it has waited its time for the verdict.
    /// Otherwise the other side could win by holding back its own report until this one gives up.
    pub fn handle_leave(&mut self, seat: SeatId, age: Duration) {
        if let Some(report) = self.reports.get_mut(&seat) {
            report.is_withdrawn = age - report.age < self.report_timeout;
        }
    }

    /// Returns the verdict, once nobody is to be waited for any longer. Call it every tick.
    pub fn decide(&mut self, age: Duration, roster: &Roster, seats: &[Seat]) -> Option<Verdict> {
        let Some(last_vote) = self.votes().map(|(_, vote)| vote.age).max() else {
            (self.quorum_since, self.unconfirmed_since) = (None, None);
            return None;
        };
        self.count_turnouts(roster);
        let sides = &self.turnouts;
        let has_quorum = sides.iter().all(Turnout::has_majority);
        let have_half = 2 * sides.iter().filter(|side| side.has_majority()).count() >= sides.len()
            || sides.iter().all(|side| 2 * side.present_votes >= side.voters);
        let is_missing =
            |entry: &&RosterEntry| entry.is_awaited() && !self.reports.contains_key(&entry.id);
        let missing = || roster.entries().iter().filter(is_missing);
        // A seat that is cut off starts no wait. It returns and has a whole one, or goes offline.
        let is_withheld = missing()
            .map(|entry| seats[entry.id.index()].progress())
            .any(|progress| progress.ran_at.max(progress.acked_at) > last_vote);
        let all_are_in = missing().next().is_none();
        self.quorum_since = has_quorum.then(|| self.quorum_since.unwrap_or(age));
        self.unconfirmed_since =
            self.unconfirmed_since.or(is_withheld.then_some(age)).filter(|_| have_half);

        let has_waited =
            |since: Option<Duration>, timeout| since.is_some_and(|since| age - since >= timeout);
        if all_are_in || has_waited(self.quorum_since, self.report_timeout) {
            self.withdraw_early_reports(roster);
            Some(self.judge(roster, seats))
        } else if !has_quorum && has_waited(self.unconfirmed_since, self.confirm_timeout) {
            Some(without_result(Agreement::Unconfirmed))
        } else {
            None
        }
    }

    fn votes(&self) -> impl Iterator<Item = (SeatId, &EndReport)> {
        let votes = self.reports.iter().filter(|(_, report)| !report.is_withdrawn);
        votes.map(|(&seat, report)| (seat, report))
    }

    fn votes_of<'a>(
        &'a self,
        side: u32,
        roster: &'a Roster,
    ) -> impl Iterator<Item = &'a EndReport> {
        self.votes().filter(move |&(seat, _)| roster[seat].side() == side).map(|(_, vote)| vote)
    }

    /// A side that has gone for good without a vote gets no turnout.
    fn count_turnouts(&mut self, roster: &Roster) {
        self.turnouts.clear();
        for entry in roster.entries() {
            let has_voted = self.get(entry.id).is_some_and(|report| !report.is_withdrawn);
            if !has_voted && !entry.is_awaited() {
                continue;
            }
            let found = self.turnouts.iter().position(|turnout| turnout.side == entry.side());
            let index = found.unwrap_or_else(|| {
                self.turnouts.push(Turnout { side: entry.side(), ..Turnout::default() });
                self.turnouts.len() - 1
            });
            let turnout = &mut self.turnouts[index];
            turnout.voters += 1;
            turnout.votes += usize::from(has_voted);
            turnout.present_votes += usize::from(has_voted && entry.is_awaited());
        }
    }

    /// Withdraws the vote of a seat that has gone, if half of its side's votes came much later.
    /// Such a seat reported before the match was over.
    fn withdraw_early_reports(&mut self, roster: &Roster) {
        let is_early = |&(seat, vote): &(SeatId, &EndReport)| {
            let of_side = || self.votes_of(roster[seat].side(), roster);
            let later =
                of_side().filter(|other| other.age > vote.age + self.report_timeout).count();
            !roster[seat].is_awaited() && later > 0 && 2 * later >= of_side().count()
        };
        for seat in Vec::from_iter(self.votes().filter(is_early).map(|(seat, _)| seat)) {
            self.reports.entry(seat).and_modify(|report| report.is_withdrawn = true);
        }
    }

    /// A result stands if it has more than half of the votes of every side that voted.
    fn judge(&self, roster: &Roster, seats: &[Seat]) -> Verdict {
        let wins_side_of = |seat: SeatId, result: &Bytes| {
            let of_side = || self.votes_of(roster[seat].side(), roster);
            2 * of_side().filter(|vote| vote.result == result).count() > of_side().count()
        };
        // A result that wins every side is also the first that wins its own.
        let candidate = self.votes().find(|&(seat, vote)| wins_side_of(seat, &vote.result));
        let standing = candidate
            .map(|(_, vote)| &vote.result)
            .filter(|result| self.votes().all(|(seat, _)| wins_side_of(seat, result)));
        let Some(result) = standing else { return without_result(Agreement::Disputed) };
        if self.is_in_doubt(result, roster, seats) {
            return without_result(Agreement::Unconfirmed);
        }
        let dissenters = self.dissenters(result);
        let agreement = if dissenters.is_empty() { Agreement::Agreed } else { Agreement::Majority };
        Verdict { agreement: agreement.into(), result: result.clone(), dissenters, unstored: false }
    }

    /// A seat doubts a result if it played on past the first vote for it and never reported, or if
    /// it has withdrawn another result. The result is in doubt if on some side the doubters
    /// outnumber the votes. If no other side has voted, it is enough that they equal them.
    fn is_in_doubt(&self, result: &Bytes, roster: &Roster, seats: &[Seat]) -> bool {
        let alike = self.votes().filter(|(_, vote)| vote.result == result);
        let first_frame = alike.map(|(_, vote)| vote.frame).min().unwrap_or_default();
        let doubts = |entry: &&RosterEntry| match self.get(entry.id) {
            Some(report) => report.is_withdrawn && report.result != result,
            None => {
                entry.is_ready && seats[entry.id.index()].progress().furthest_frame > first_frame
            }
        };
        let doubting_sides = || roster.entries().iter().filter(doubts).map(RosterEntry::side);
        doubting_sides().any(|side| {
            let doubters = doubting_sides().filter(|&other| other == side).count();
            let is_seconded = self.votes().any(|(seat, _)| roster[seat].side() != side);
            doubters + usize::from(!is_seconded) > self.votes_of(side, roster).count()
        })
    }
}

fn without_result(agreement: Agreement) -> Verdict {
    Verdict { agreement: agreement.into(), ..Verdict::default() }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::wire::Presence;

    use super::*;
    use crate::room::fixtures::{presence, roster, seat};

    struct Rig {
        reports: Reports,
        roster: Roster,
        seats: Vec<Seat>,
    }

    impl Rig {
        /// The first seats report these results, at the age 0 and the frame 100.
        fn new(sides: &[u32], results: &[&'static str]) -> Self {
            let mut reports = Reports::new(Duration::from_secs(10), Duration::from_secs(30));
            for (seat, &result) in (0..).map(SeatId).zip(results) {
                reports.add(seat, result.into(), Duration::ZERO, 100);
            }
            Self { reports, roster: roster(sides), seats: sides.iter().map(|_| seat()).collect() }
        }

        fn decide(&mut self, age_s: u64) -> Option<Agreement> {
            let verdict =
                self.reports.decide(Duration::from_secs(age_s), &self.roster, &self.seats);
            verdict.map(|verdict| verdict.agreement())
        }
    }

    #[test]
    fn a_side_outvotes_its_own_seats_and_never_another_side() {
        let decide = |results| Rig::new(&[0, 0, 0, 1], results).decide(0);
        assert_eq!(decide(&["a", "a", "a", "a"]), Some(Agreement::Agreed));
        assert_eq!(decide(&["b", "a", "a", "a"]), Some(Agreement::Majority));
        assert_eq!(decide(&["a", "a", "a", "b"]), Some(Agreement::Disputed));
    }

    #[test]
    fn a_quorum_waits_for_the_rest_only_until_the_timeout() {
        let mut rig = Rig::new(&[0, 1, 1, 1], &["a", "a", "a"]);
        assert_eq!([0, 9, 10].map(|age| rig.decide(age)), [None, None, Some(Agreement::Agreed)]);
    }

    #[test]
    fn the_wait_for_a_silent_loser_begins_only_once_it_is_heard_from() {
        let mut rig = Rig::new(&[0, 1], &["a"]);
        assert_eq!([0, 40].map(|age| rig.decide(age)), [None, None]);
        rig.seats[1].advance(Duration::from_secs(41), 101, 1);
        let expected = [None, None, Some(Agreement::Unconfirmed)];
        assert_eq!([41, 70, 71].map(|age| rig.decide(age)), expected);
    }

    #[test]
    fn a_side_that_left_forfeits_unless_it_played_on_past_the_report() {
        for (frames_run, expected) in [(100, Agreement::Agreed), (101, Agreement::Unconfirmed)] {
            let mut rig = Rig::new(&[0, 1], &["a"]);
            rig.seats[1].advance(Duration::ZERO, frames_run, 1);
            rig.roster.apply(&presence(1, Presence::Left));
            assert_eq!(rig.decide(1), Some(expected));
        }
    }

    #[test]
    fn leaving_withdraws_only_a_recent_report() {
        for (age_s, has_votes) in [(9, false), (10, true)] {
            let mut reports = Rig::new(&[0, 1], &["a"]).reports;
            reports.handle_leave(SeatId(0), Duration::from_secs(age_s));
            assert_eq!(reports.has_votes(), has_votes);
        }
    }
}
