//! Compares what the clients make of the same frames: their checksums, and the facts that they
//! report. Clients that disagree are grouped into camps, and a clear minority is distrusted. With
//! a referee, whoever differs from that is distrusted instead.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use tickshard_proto::SeatId;
use tickshard_proto::wire::{CampRecord, Check, CheckFindings, DesyncRecord, Fact};

use crate::room::result::{Camp, Desync};
use crate::room::roster::{Roster, RosterEntry};

/// A room keeps this many of its desyncs, and this many of each camp's facts.
const KEPT_DESYNCS: usize = 8;
const KEPT_FACTS: usize = 8;

/// The answers for one checked frame, in the order of their seats.
type Round = Vec<(SeatId, Check)>;

#[derive(Serialize, Deserialize)]
pub struct Checks {
    /// Frames whose number is a multiple of this are checked.
    every: u32,
    /// How many frames a round waits for its answers.
    timeout: u32,
    /// The checked frame of the first of `rounds`. Those before it have been compared.
    next_frame: u32,
    rounds: VecDeque<Round>,
    /// The referee's checksums for those rounds, by their frames.
    truths: BTreeMap<u32, u64>,
    agreed_frame: u32,
    desyncs: Vec<Desync>,
    /// The seats that have been in a clear minority, or have differed from the referee.
    desynced: BTreeSet<SeatId>,
}

impl Checks {
    pub fn new(every: u32, timeout: u32) -> Self {
        let (rounds, truths, desyncs, desynced) = Default::default();
        Self {
            every,
            timeout,
            next_frame: every,
            rounds,
            truths,
            agreed_frame: 0,
            desyncs,
            desynced,
        }
    }

    pub fn desyncs(&self) -> &[Desync] {
        &self.desyncs
    }

    pub fn is_desynced(&self, seat: SeatId) -> bool {
        self.desynced.contains(&seat)
    }

    /// What a rebuild needs of all checks so far.
    pub fn findings(&self) -> CheckFindings {
        let camp = |Camp { seats, checksum, facts }: &Camp| CampRecord {
            seats: seats.iter().map(|seat| seat.0.into()).collect(),
            checksum: *checksum,
            facts: facts.clone(),
        };
        let desync = |&Desync { agreed_frame, frame, ref camps }: &Desync| DesyncRecord {
            agreed_frame,
            frame,
            camps: camps.iter().map(camp).collect(),
        };
        let desynced = self.desynced.iter().map(|seat| seat.0.into()).collect();
        CheckFindings { desyncs: self.desyncs.iter().map(desync).collect(), desynced }
    }

    pub fn set_findings(&mut self, CheckFindings { desyncs, desynced }: CheckFindings) {
        let ids = |seats: Vec<u32>| seats.into_iter().map(|seat| SeatId(seat as u16));
        let camp = |CampRecord { seats, checksum, facts }| Camp {
            seats: ids(seats).collect(),
            checksum,
            facts,
        };
        let desync = |DesyncRecord { agreed_frame, frame, camps }| Desync {
            agreed_frame,
            frame,
            camps: camps.into_iter().map(camp).collect(),
        };
        (self.desyncs, self.desynced) =
            (desyncs.into_iter().map(desync).collect(), ids(desynced).collect());
    }

    /// Gives up the rounds of the `frames` so far, whose answers a rebuild does not have.
    pub fn skip(&mut self, frames: u32) {
        (self.rounds, self.truths) = Default::default();
        self.next_frame = (frames + 1).next_multiple_of(self.every);
    }

    /// Forgets the answers and the record of a seat's last player.
    pub fn forget(&mut self, seat: SeatId) {
        self.desynced.remove(&seat);
        self.rounds.iter_mut().for_each(|round| round.retain(|&(sender, _)| sender != seat));
    }

    /// Takes the referee's checksum after a checked frame.
    pub fn add_truth(&mut self, frame: u32, checksum: u64) {
        self.truths.insert(frame, checksum);
    }

    /// Takes a seat's first answer for a round that is still open, while the room has `frames`.
    /// A client's last check may fall between two checked frames, and then only its facts count.
    pub fn add(&mut self, seat: SeatId, mut check: Check, frames: u32) {
        let checked_frame = check.frame.min(frames).next_multiple_of(self.every);
        if checked_frame < self.next_frame || check.frame > frames {
            return;
        }
        check.checksum = check.checksum.filter(|_| check.frame == checked_frame);
        let index = ((checked_frame - self.next_frame) / self.every) as usize;
        self.rounds.resize_with(self.rounds.len().max(index + 1), Round::new);
        let round = &mut self.rounds[index];
        if let Err(place) = position(round, seat) {
            check.facts.retain(|fact| fact.frame <= check.frame);
            check.facts.sort_unstable_by_key(sort_key);
            round.insert(place, (seat, check));
        }
    }

    /// Compares each round that has timed out, or that has the answer of every seat from which one
    /// `is_due`. With `is_last` it compares them all. Returns true if a seat has lost its trust.
    pub fn compare(
        &mut self,
        frames: u32,
        is_last: bool,
        roster: &Roster,
        is_due: impl Fn(&RosterEntry) -> bool,
        is_leaving: impl Fn(SeatId) -> bool,
    ) -> bool {
        let desynced_before = self.desynced.len();
        while self.next_frame <= frames || is_last && !self.rounds.is_empty() {
            let answers = self.rounds.front().map_or(&[][..], Vec::as_slice);
            let is_missing =
                |entry: &RosterEntry| is_due(entry) && position(answers, entry.id).is_err();
            let may_wait = !is_last && frames - self.next_frame < self.timeout;
            if may_wait && roster.entries().iter().any(is_missing) {
                break;
            }
            let mut round = self.rounds.pop_front().unwrap_or_default();
            // A client that quits has stopped playing the frames, and proves nothing about them.
            round.retain(|&(seat, _)| !is_leaving(seat));
            self.compare_round(&round, roster);
            self.next_frame += self.every;
            // The next round uses this one's memory.
            if !is_last && self.rounds.is_empty() {
                round.clear();
                self.rounds.push_back(round);
            }
        }
        self.desynced.len() > desynced_before
    }

    fn compare_round(&mut self, answers: &[(SeatId, Check)], roster: &Roster) {
        let checks = || answers.iter().map(|(_, check)| check);
        let truth = self.truths.remove(&self.next_frame);
        let checksum = truth.or_else(|| checks().find_map(|check| check.checksum));
        let facts = checks().max_by_key(|check| check.frame).map_or(&[][..], |check| &check.facts);
        if checks().all(|check| agrees(check, checksum, facts)) {
            if answers.len() + usize::from(truth.is_some()) > 1 {
                self.agreed_frame = self.next_frame;
            }
            return;
        }
        let (mut camps, desynced_before) = (camps(answers), self.desynced.len());
        if truth.is_none() {
            self.desynced.extend(clear_minority(&camps, roster));
        } else {
            let wrong = answers
                .iter()
                .filter(|(_, check)| check.checksum.is_some() && check.checksum != truth);
            self.desynced.extend(wrong.map(|&(seat, _)| seat));
            // If no client is right, the referee is a camp by itself.
            if camps.iter().all(|camp| camp.checksum != truth) {
                camps.push(Camp { seats: Vec::new(), checksum: truth, facts: Vec::new() });
            }
        }
        let is_new = self.desynced.len() > desynced_before
            || !self.desyncs.iter().any(|earlier| is_same_split(&earlier.camps, &camps));
        if is_new && self.desyncs.len() < KEPT_DESYNCS {
            keep_differing_facts(&mut camps);
            let (agreed_frame, frame) = (self.agreed_frame, self.next_frame);
            self.desyncs.push(Desync { agreed_frame, frame, camps });
        }
    }
}

fn position(answers: &[(SeatId, Check)], seat: SeatId) -> Result<usize, usize> {
    answers.binary_search_by_key(&seat, |&(seat, _)| seat)
}

fn sort_key(fact: &Fact) -> (u32, u32, u64) {
    (fact.frame, fact.kind, fact.value)
}

/// A check with no checksum contradicts none, and no check contradicts a fact of a later frame.
fn agrees(check: &Check, checksum: Option<u64>, facts: &[Fact]) -> bool {
    check.facts == facts[..facts.partition_point(|fact| fact.frame <= check.frame)]
        && (check.checksum.is_none() || check.checksum == checksum)
}

/// Groups the answers, with the largest camp first. The fullest answers found the camps. A
/// partial one that agrees with several of them is a witness for none.
fn camps(answers: &[(SeatId, Check)]) -> Vec<Camp> {
    let mut camps: Vec<Camp> = Vec::new();
    let mut fullest_first: Vec<_> = answers.iter().collect();
    fullest_first.sort_by_key(|(_, check)| Reverse((check.frame, check.checksum.is_some())));
    for (seat, check) in fullest_first {
        let mut fitting = camps.iter_mut().filter(|camp| agrees(check, camp.checksum, &camp.facts));
        match (fitting.next(), fitting.next()) {
            (Some(_), Some(_)) => {}
            (Some(camp), None) => camp.seats.push(*seat),
            (None, _) => camps.push(Camp {
                seats: vec![*seat],
                checksum: check.checksum,
                facts: check.facts.clone(),
            }),
        }
        camps.sort_by_key(|camp| Reverse(camp.seats.len()));
    }
    camps
}

/// Returns the seats that two thirds contradict. A majority that is all of one side could have
/// agreed on a lie, so it convicts only seats of that side.
fn clear_minority(camps: &[Camp], roster: &Roster) -> Vec<SeatId> {
    let majority = &camps[0].seats;
    let mut others: Vec<SeatId> = camps[1..].iter().flat_map(|camp| &camp.seats).copied().collect();
    let side = roster[majority[0]].side();
    let is_clear = majority.len() >= 2 * others.len();
    let is_one_side = majority.iter().all(|&seat| roster[seat].side() == side);
    others.retain(|&seat| is_clear && (!is_one_side || roster[seat].side() == side));
    others
}

/// Whether `later` shows no split that `earlier` did not, and joins none of its camps.
fn is_same_split(earlier: &[Camp], later: &[Camp]) -> bool {
    let is_from_one_camp = |camp: &Camp| {
        let overlaps = |other: &&Camp| other.seats.iter().any(|seat| camp.seats.contains(seat));
        earlier.iter().filter(overlaps).count() <= 1
    };
    earlier.len() >= later.len() && later.iter().all(is_from_one_camp)
}

fn keep_differing_facts(camps: &mut [Camp]) {
    let by_camp: Vec<Vec<Fact>> =
        camps.iter_mut().map(|camp| std::mem::take(&mut camp.facts)).collect();
    let is_shared = |fact: &Fact| {
        by_camp.iter().all(|facts| facts.binary_search_by_key(&sort_key(fact), sort_key).is_ok())
    };
    for (camp, facts) in camps.iter_mut().zip(&by_camp) {
        camp.facts.extend(facts.iter().filter(|fact| !is_shared(fact)).take(KEPT_FACTS));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::roster;

    fn answer(checks: &mut Checks, frame: u32, checksums: &[u64]) {
        for (seat, &checksum) in (0..).map(SeatId).zip(checksums) {
            checks.add(seat, Check { frame, checksum: Some(checksum), facts: Vec::new() }, frame);
        }
    }

    fn compare(checks: &mut Checks, frames: u32, sides: &[u32]) -> bool {
        checks.compare(frames, false, &roster(sides), RosterEntry::is_online, |_| false)
    }

    #[test]
    fn seats_that_gave_no_checksum_convict_nobody() {
        let mut checks = Checks::new(10, 50);
        answer(&mut checks, 10, &[1, 2]);
        for seat in [2, 3, 4].map(SeatId) {
            checks.add(seat, Check { frame: 10, checksum: None, facts: Vec::new() }, 10);
        }
        assert!(!compare(&mut checks, 10, &[0, 1, 0, 1, 0]));
        let camps = checks.desyncs()[0].camps.iter().map(|camp| camp.seats.len());
        assert_eq!(Vec::from_iter(camps), [1, 1]);
    }

    #[test]
    fn a_clear_minority_loses_its_trust_and_its_split_is_recorded_once() {
        let mut checks = Checks::new(10, 50);
        let lost_trust = [(10, 1), (20, 2), (30, 2)].map(|(frame, third)| {
            answer(&mut checks, frame, &[1, 1, third]);
            compare(&mut checks, frame, &[0, 1, 1])
        });
        assert_eq!(lost_trust, [false, true, false]);
        assert!(checks.is_desynced(SeatId(2)) && !checks.is_desynced(SeatId(1)));
        assert!(matches!(checks.desyncs(), [Desync { agreed_frame: 10, frame: 20, .. }]));
    }

    #[test]
    fn a_referee_convicts_whoever_differs_from_it_even_a_majority_or_everyone() {
        for (checksums, wrong, camps) in
            [([1, 1, 7], [true, true, false], 2), ([1; 3], [true; 3], 2)]
        {
            let mut checks = Checks::new(10, 50);
            checks.add_truth(10, 7);
            answer(&mut checks, 10, &checksums);
            compare(&mut checks, 10, &[0, 1, 1]);
            assert_eq!([0, 1, 2].map(|seat| checks.is_desynced(SeatId(seat))), wrong);
            assert_eq!(checks.desyncs()[0].camps.len(), camps);
        }
    }

    #[test]
    fn one_side_cannot_convict_another() {
        let mut checks = Checks::new(10, 50);
        answer(&mut checks, 10, &[1, 1, 2]);
        assert!(!compare(&mut checks, 10, &[0, 0, 1]));
        assert_eq!(checks.desyncs().len(), 1);
    }

    #[test]
    fn a_round_waits_for_a_missing_answer_until_its_timeout() {
        let mut checks = Checks::new(10, 50);
        answer(&mut checks, 10, &[1, 2]);
        for (frames, desyncs) in [(59, 0), (60, 1)] {
            compare(&mut checks, frames, &[0, 1, 1]);
            assert_eq!(checks.desyncs().len(), desyncs);
        }
    }
}
