//! One seat's inputs between their arrival and their frame.

use std::collections::VecDeque;

use bytes::Bytes;
use tickshard_proto::SeatId;
use tickshard_proto::inputs::{Entry, Packer, Skip};
use tickshard_proto::limits::INPUT_BYTES;
use tickshard_proto::wire::Input;

use super::Budget;

/// Beyond this, records wait in the link's buffer, and beyond that at the client.
const CAPACITY: usize = 256;
/// The most that an input takes in a frame beyond its data.
const HEAD_BYTES: usize = 8;

enum Queued {
    Input(Input),
    Skipped(Skip),
    /// It waits its turn, so that the inputs sent before it are in frames when it counts.
    Report(Bytes),
}

#[derive(Default)]
pub struct Queue {
    queued: VecDeque<Queued>,
    inputs: u64,
    /// The bytes that the seat has saved up of its shares.
    credit: usize,
}

impl Queue {
    pub fn room(&self) -> usize {
        CAPACITY - self.queued.len()
    }

    pub fn is_empty(&self) -> bool {
        self.queued.is_empty()
    }

    /// How many inputs it has ever taken.
    pub fn inputs(&self) -> u64 {
        self.inputs
    }

    pub fn push_input(&mut self, seat: SeatId, mut input: Input) {
        if input.data.len() > INPUT_BYTES {
            return self.push_skipped(Skip::TooLarge);
        }
        if input.actor.is_some_and(|actor| actor != u32::from(seat.0)) {
            return self.push_skipped(Skip::ForeignActor);
        }
        self.supersede(&input);
        if !self.is_empty() {
            // One that may have to wait must not keep the link's whole buffer alive.
            input.data = Bytes::copy_from_slice(&input.data);
        }
        self.inputs += 1;
        self.queued.push_back(Queued::Input(input));
    }

    pub fn push_skipped(&mut self, why: Skip) {
        self.inputs += 1;
        self.queued.push_back(Queued::Skipped(why));
    }

    pub fn push_report(&mut self, report: &[u8]) {
        self.queued.push_back(Queued::Report(Bytes::copy_from_slice(report)));
    }

    fn supersede(&mut self, newer: &Input) {
        let same = |it: &&mut Queued| matches!(it, Queued::Input(older) if older.replaceable && older.kind == newer.kind);
        if newer.replaceable
            && let Some(older) = self.queued.iter_mut().rfind(same)
        {
            *older = Queued::Skipped(Skip::Superseded);
        }
    }

    /// Moves inputs into a frame, in order, while the seat's budget lasts. Returns the first report
    /// whose turn came.
    pub fn drain_into(
        &mut self,
        seat: SeatId,
        budget: Budget,
        packer: &mut Packer,
        frame: &mut Vec<u8>,
    ) -> Option<Bytes> {
        let (end, mut report) = (frame.len() + (self.credit + budget.share).min(budget.most), None);
        while let Some(queued) = self.queued.front() {
            let room = end.saturating_sub(frame.len() + HEAD_BYTES);
            match queued {
                Queued::Input(Input { kind, data, .. }) if data.len().max(1) <= room => {
                    packer.pack(seat, Entry::Landed { kind: *kind, data }, frame);
                }
                Queued::Skipped(why) if room > 0 => packer.pack(seat, Entry::Skipped(*why), frame),
                Queued::Report(result) => report = report.or(Some(result.clone())),
                _ => break,
            }
            self.queued.pop_front();
        }
        self.credit = end - frame.len();
        report
    }
}
