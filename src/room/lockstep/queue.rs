//! One seat's inputs between their arrival and their frame.

use std::collections::VecDeque;

use bytes::Bytes;
use tickshard_proto::SeatId;
use tickshard_proto::inputs::{Entry, Packer, Skip};
use tickshard_proto::limits::INPUT_BYTES;
use tickshard_proto::wire::Input;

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
}

impl Queue {
    pub fn has_room(&self) -> bool {
        self.queued.len() < CAPACITY
    }

    /// How many inputs it has ever taken.
    pub fn inputs(&self) -> u64 {
        self.inputs
    }

    pub fn push_input(&mut self, seat: SeatId, input: Input) {
        self.inputs += 1;
        let queued = if input.data.len() > INPUT_BYTES {
            Queued::Skipped(Skip::TooLarge)
        } else if input.actor.is_some_and(|actor| actor != u32::from(seat.0)) {
            Queued::Skipped(Skip::ForeignActor)
        } else {
            self.supersede(&input);
            Queued::Input(input)
        };
        self.queued.push_back(queued);
    }

    pub fn push_report(&mut self, report: Bytes) {
        self.queued.push_back(Queued::Report(report));
    }

    fn supersede(&mut self, newer: &Input) {
        let same = |it: &&mut Queued| matches!(it, Queued::Input(older) if older.replaceable && older.kind == newer.kind);
        if newer.replaceable
            && let Some(older) = self.queued.iter_mut().rfind(same)
        {
            *older = Queued::Skipped(Skip::Superseded);
        }
    }

    /// Moves inputs into a frame, in order, while they fit `budget` bytes. Returns the first report
    /// whose turn came.
    pub fn drain_into(
        &mut self,
        seat: SeatId,
        budget: usize,
        packer: &mut Packer,
        frame: &mut Vec<u8>,
    ) -> Option<Bytes> {
        let (end, mut report) = (frame.len() + budget, None);
        while let Some(queued) = self.queued.front() {
            let room = end.saturating_sub(frame.len() + HEAD_BYTES);
            match queued {
                Queued::Input(Input { kind, data, .. }) if data.len().max(1) <= room => {
                    packer.pack(seat, Entry::Landed { kind: *kind, data }, frame);
                }
                Queued::Skipped(why) if room > 0 => packer.pack(seat, Entry::Skipped(*why), frame),
                Queued::Report(result) => report = report.or(Some(Bytes::copy_from_slice(result))),
                _ => break,
            }
            self.queued.pop_front();
        }
        report
    }
}
