//! Comparing what the clients make of the same frames: their checksums, and the facts that they report.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::fmt;

use tickshard_proto::SeatId;
use tickshard_proto::wire::{Check, Fact};

use crate::room::seat::Seat;

/// What a room keeps of its mismatches, and of each camp's facts.
const KEPT_DESYNCS: usize = 8;
const KEPT_FACTS: usize = 8;

/// A checked frame at which the clients fell into camps as they had not before.
#[derive(Clone, Debug, PartialEq)]
pub struct Desync {
    /// The last checked frame at which all who answered agreed; 0 if there was none.
    pub agreed_frame: u32,
    pub frame: u32,
    /// The largest first.
    pub camps: Vec<Camp>,
}

/// The seats that said the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Camp {
    pub seats: Vec<SeatId>,
    pub checksum: Option<u64>,
    /// Those of its facts that some other camp lacks.
    pub facts: Vec<Fact>,
}

/// The answers for one checked frame.
#[derive(Default)]
struct Round {
    answers: Vec<(SeatId, Check)>,
}

pub struct Checks {
    every: u32,
    /// How many frames a round waits for its answers.
    patience: u32,
    /// The checked frame of the first of `rounds`. Those before it have been judged.
    first: u32,
    rounds: VecDeque<Round>,
    agreed_frame: u32,
    pub desyncs: Vec<Desync>,
}

impl Checks {
    pub fn new(every: u32, patience: u32) -> Self {
        let (rounds, desyncs) = Default::default();
        Self { every, patience, first: every, rounds, agreed_frame: 0, desyncs }
    }

    /// Takes a seat's first answer for a frame that is still open, while the room has `frames`.
    pub fn answer(&mut self, seat: SeatId, mut check: Check, frames: u32) {
        let due = check.frame.min(frames).next_multiple_of(self.every);
        if due < self.first || check.frame > frames {
            return;
        }
        check.checksum = check.checksum.filter(|_| check.frame == due);
        let index = ((due - self.first) / self.every) as usize;
        self.rounds.resize_with(self.rounds.len().max(index + 1), Round::default);
        let answers = &mut self.rounds[index].answers;
        if let Err(place) = answers.binary_search_by_key(&seat, |answer| answer.0) {
            check.facts.retain(|fact| fact.frame <= check.frame);
            check.facts.sort_unstable_by_key(key);
            answers.insert(place, (seat, check));
        }
    }

    /// Judges the rounds that all who are online have answered or that have waited long enough; or
    /// with `all`, every one. True if that found a seat out.
    pub fn judge(&mut self, seats: &mut [Seat], frames: u32, all: bool) -> bool {
        let mut found_out = false;
        while self.first <= frames || all && !self.rounds.is_empty() {
            let answers = self.rounds.front().map_or(&[][..], |round| &round.answers);
            let answered = |seat: &Seat| answers.binary_search_by_key(&seat.id, |it| it.0).is_ok();
            let due = |seat: &&Seat| seat.is_online() && seat.report.is_none();
            if !all
                && frames - self.first < self.patience
                && !seats.iter().filter(due).all(answered)
            {
                break;
            }
            let mut round = self.rounds.pop_front().unwrap_or_default();
            // One who quits has stopped playing the frames, and proves nothing about them.
            round.answers.retain(|answer| !seats[answer.0.index()].leaving);
            found_out |= self.compare(&round.answers, seats);
            self.first += self.every;
            if !all && self.rounds.is_empty() {
                round.answers.clear();
                self.rounds.push_back(round);
            }
        }
        found_out
    }

    fn compare(&mut self, answers: &[(SeatId, Check)], seats: &mut [Seat]) -> bool {
        let checksum = answers.iter().find_map(|(_, check)| check.checksum);
        let facts = answers.iter().max_by_key(|it| it.1.frame).map_or(&[][..], |it| &it.1.facts);
        if answers.iter().all(|(_, check)| says(check, checksum, facts)) {
            self.agreed_frame = if answers.len() > 1 { self.first } else { self.agreed_frame };
            return false;
        }
        let mut camps = camps(answers);
        let found_out = find_out(&camps, seats);
        let same_split = |old: &Desync| {
            let together = |camp: &Camp| {
                let split = |other: &&Camp| other.seats.iter().any(|it| camp.seats.contains(it));
                old.camps.iter().filter(split).count() <= 1
            };
            old.camps.len() >= camps.len() && camps.iter().all(together)
        };
        if self.desyncs.len() < KEPT_DESYNCS && (found_out || !self.desyncs.iter().any(same_split))
        {
            keep_differences(&mut camps);
            self.desyncs.push(Desync { agreed_frame: self.agreed_frame, frame: self.first, camps });
        }
        found_out
    }
}

/// A check contradicts no checksum if it has none, and no fact from after its frame.
fn says(check: &Check, checksum: Option<u64>, facts: &[Fact]) -> bool {
    check.facts == facts[..facts.partition_point(|fact| fact.frame <= check.frame)]
        && (check.checksum.is_none() || check.checksum == checksum)
}

fn key(fact: &Fact) -> (u32, u32, u64) {
    (fact.frame, fact.kind, fact.value)
}

fn camps(answers: &[(SeatId, Check)]) -> Vec<Camp> {
    let mut camps: Vec<Camp> = Vec::new();
    let mut fullest_first: Vec<_> = answers.iter().collect();
    fullest_first.sort_by_key(|(_, check)| Reverse((check.frame, check.checksum.is_some())));
    for (seat, check) in fullest_first {
        match camps.iter_mut().find(|camp| says(check, camp.checksum, &camp.facts)) {
            Some(camp) => camp.seats.push(*seat),
            None => camps.push(Camp {
                seats: vec![*seat],
                checksum: check.checksum,
                facts: check.facts.clone(),
            }),
        }
        camps.sort_by_key(|camp| Reverse(camp.seats.len()));
    }
    camps
}

/// Marks those who are in a clear minority: two thirds say otherwise, and those are not just one
/// other side, which could have agreed on a lie. True if any is new.
fn find_out(camps: &[Camp], seats: &mut [Seat]) -> bool {
    let majority = &camps[0].seats;
    let others: Vec<SeatId> = camps[1..].iter().flat_map(|camp| &camp.seats).copied().collect();
    let side = seats[majority[0].index()].side;
    let one_side = majority.iter().all(|id| seats[id.index()].side == side);
    let mut any = false;
    for id in others.iter().filter(|_| majority.len() >= 2 * others.len()) {
        let seat = &mut seats[id.index()];
        if !one_side || seat.side == side {
            any |= !std::mem::replace(&mut seat.desynced, true);
        }
    }
    any
}

fn keep_differences(camps: &mut [Camp]) {
    let all: Vec<Vec<Fact>> =
        camps.iter_mut().map(|camp| std::mem::take(&mut camp.facts)).collect();
    let is_shared =
        |fact: &Fact| all.iter().all(|it| it.binary_search_by_key(&key(fact), key).is_ok());
    for (camp, facts) in camps.iter_mut().zip(&all) {
        camp.facts.extend(facts.iter().filter(|fact| !is_shared(fact)).take(KEPT_FACTS));
    }
}

impl fmt::Display for Desync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "agreed at frame {}, differs at frame {}", self.agreed_frame, self.frame)?;
        for Camp { seats, checksum, facts } in &self.camps {
            write!(f, "; seats {:?} have", seats.iter().map(|seat| seat.0).collect::<Vec<_>>())?;
            match checksum {
                Some(checksum) => write!(f, " checksum {checksum:016x}")?,
                None => write!(f, " no checksum")?,
            }
            for Fact { frame, kind, value } in facts {
                write!(f, ", fact {kind} = {value} at frame {frame}")?;
            }
        }
        Ok(())
    }
}
