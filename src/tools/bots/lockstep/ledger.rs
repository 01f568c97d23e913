//! One room as its bots know it: what each sent, and what the frames made of that.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};

use tickshard_client::lockstep::{Frame, FrameEvent, Input, InputId};

use super::roll::Roll;
use crate::tools::bots::report::Failures;

pub const INPUT_KIND: u32 = 1;

/// What the rooms of a run add up to.
#[derive(Default)]
pub struct Totals {
    pub mismatches: Failures,
    pub duplicated: Failures,
    pub sent: u64,
    pub refused: u64,
    pub lost: u64,
    pub takeovers: u64,
    pub handbacks: u64,
}

/// One client's inputs. A seat has a new life each time its bot returns.
#[derive(Default)]
struct Life {
    sent: u32,
    refused: BTreeSet<u32>,
    /// The numbers below `next` that have not landed.
    passed_over: BTreeSet<u32>,
    /// One more than the highest number that has landed.
    next: u32,
    /// How many it had had confirmed, if it vanished.
    vanished_at: Option<u32>,
}

pub struct Ledger {
    hasher: ahash::RandomState,
    /// Of each frame, as the first bot to get it had it.
    frames: Vec<u64>,
    /// By seat.
    lives: Vec<Vec<Life>>,
    pub roll: Roll,
}

impl Ledger {
    pub fn new(sides: &[u32], seed: u64) -> Self {
        let hasher = ahash::RandomState::with_seeds(seed, 1, 2, 3);
        Self {
            hasher,
            frames: Vec::new(),
            roll: Roll::new(sides),
            lives: sides.iter().map(|_| vec![Life::default()]).collect(),
        }
    }

    /// The number of frames that any bot has had.
    pub fn frames(&self) -> u32 {
        self.frames.len() as u32
    }

    /// The bytes of a seat's next input: its life, its number, and noise that depends on both.
    pub fn next_input(&self, seat: usize) -> [u8; 16] {
        let life = self.lives[seat].len() - 1;
        self.input(seat, life as u32, self.lives[seat][life].sent)
    }

    pub fn sent(&mut self, seat: usize) {
        self.life(seat).sent += 1;
    }

    pub fn refused(&mut self, seat: usize, input: InputId) {
        self.life(seat).refused.insert(input.0 as u32);
    }

    /// A seat's client is gone, having had `confirmed` of its inputs confirmed.
    pub fn vanished(&mut self, seat: usize, confirmed: u32) {
        self.life(seat).vanished_at = Some(confirmed);
        self.lives[seat].push(Life::default());
    }

    /// Checks the frame that a bot got as its `expected`th, and returns its hash.
    pub fn check(&mut self, expected: u32, frame: &Frame, totals: &mut Totals) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        (frame.index, frame.time, frame.seed).hash(&mut hasher);
        if !frame.events.is_empty() {
            format!("{:?}", frame.events).hash(&mut hasher);
        }
        frame.inputs().for_each(|input| {
            (input.actor, input.sender, input.kind, input.data).hash(&mut hasher)
        });
        let hash = hasher.finish();
        if self.compare(expected, hash, totals) {
            if let Some(FrameEvent::Start { loadouts, .. }) = frame.events.first()
                && (0..)
                    .zip(loadouts)
                    .any(|(seat, it)| it.as_deref().is_some_and(|it| it != [seat]))
            {
                totals.mismatches.add(format_args!("a loadout is not the one that its seat sent"));
            }
            self.roll.follow(frame, totals);
            for Input { sender, kind, data, .. } in frame.inputs() {
                self.land(sender.index(), kind, data, totals);
            }
        }
        hash
    }

    /// True if no bot has had this frame before.
    fn compare(&mut self, number: u32, hash: u64, totals: &mut Totals) -> bool {
        let Some(&first) = self.frames.get(number as usize - 1) else {
            self.frames.push(hash);
            return true;
        };
        if first != hash {
            totals.mismatches.add(format_args!("two bots of a room got different frames {number}"));
        }
        false
    }

    fn land(&mut self, seat: usize, kind: u32, data: &[u8], totals: &mut Totals) {
        let word = |at: usize| {
            data.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |it| u32::from_le_bytes(*it))
        };
        let (life, number) = (word(0), word(4));
        let genuine = kind == INPUT_KIND && data == self.input(seat, life, number);
        let life = self.lives.get_mut(seat).and_then(|lives| lives.get_mut(life as usize));
        match life.filter(|life| genuine && number < life.sent) {
            None => totals
                .mismatches
                .add(format_args!("a frame has an input that seat {seat} never sent")),
            Some(life) if number < life.next => {
                totals
                    .duplicated
                    .add(format_args!("input {number} of seat {seat} came again or out of order"));
            }
            Some(life) => {
                life.passed_over.extend(life.next..number);
                life.next = number + 1;
            }
        }
    }

    /// Adds this room's inputs, once it is over.
    pub fn close(&self, totals: &mut Totals) {
        for life in self.lives.iter().flatten() {
            // What a vanished client had not had confirmed may or may not have reached the room.
            let owed = life.vanished_at.unwrap_or(life.sent);
            let unlanded = life.passed_over.range(..owed).copied().chain(life.next..owed);
            let (refused, lost): (Vec<u32>, _) = unlanded.partition(|it| life.refused.contains(it));
            totals.sent += u64::from(owed);
            totals.refused += refused.len() as u64;
            totals.lost += lost.len() as u64;
            if life.refused.range(..owed).count() > refused.len() {
                totals.duplicated.add(format_args!("an input was refused, and is in a frame"));
            }
        }
    }

    fn input(&self, seat: usize, life: u32, number: u32) -> [u8; 16] {
        let noise = self.hasher.hash_one((seat, life, number));
        (u128::from(noise) << 64 | u128::from(number) << 32 | u128::from(life)).to_le_bytes()
    }

    fn life(&mut self, seat: usize) -> &mut Life {
        self.lives[seat].last_mut().expect("a seat has a life")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seat 0 sends three inputs, and the frames bring these of them, as from `seat`.
    fn totals(seat: usize, landing: &[usize]) -> Totals {
        let (mut ledger, mut totals) = (Ledger::new(&[0, 1], 1), Totals::default());
        let inputs = [(); 3].map(|()| (ledger.next_input(0), ledger.sent(0)).0);
        landing.iter().for_each(|&it| ledger.land(seat, INPUT_KIND, &inputs[it], &mut totals));
        ledger.close(&mut totals);
        totals
    }

    #[test]
    fn counts_inputs_that_are_lost_duplicated_reordered_or_forged() {
        let counts = |it: Totals| (it.sent, it.lost, it.duplicated.count, it.mismatches.count);
        assert_eq!(counts(totals(0, &[0, 1, 2])), (3, 0, 0, 0));
        assert_eq!(counts(totals(0, &[0, 2])), (3, 1, 0, 0));
        assert_eq!(counts(totals(0, &[0, 1])), (3, 1, 0, 0));
        assert_eq!(counts(totals(0, &[0, 1, 1, 2])), (3, 0, 1, 0));
        assert_eq!(counts(totals(0, &[0, 2, 1])), (3, 1, 1, 0));
        assert_eq!(counts(totals(1, &[0, 1, 2])), (3, 3, 0, 3));
    }

    #[test]
    fn counts_frames_that_differ_between_bots() {
        let (mut ledger, mut totals) = (Ledger::new(&[0, 1], 1), Totals::default());
        let firsts = [7, 7, 8].map(|hash| ledger.compare(1, hash, &mut totals));
        assert_eq!((firsts, totals.mismatches.count), ([true, false, false], 1));
    }

    #[test]
    fn what_a_vanished_bot_had_not_had_confirmed_is_neither_sent_nor_lost() {
        let (mut ledger, mut totals) = (Ledger::new(&[0], 1), Totals::default());
        let inputs = [(); 3].map(|()| (ledger.next_input(0), ledger.sent(0)).0);
        ledger.land(0, INPUT_KIND, &inputs[0], &mut totals);
        ledger.vanished(0, 1);
        ledger.land(0, INPUT_KIND, &inputs[1], &mut totals);
        ledger.close(&mut totals);
        assert_eq!((totals.sent, totals.lost, totals.mismatches.count), (1, 0, 0));
    }
}
