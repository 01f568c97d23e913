//! One seat's inputs between their arrival and their frame.

use std::collections::VecDeque;

use bytes::Bytes;
use tickshard_proto::inputs::{Actor, Entry, Packer, Skip};
use tickshard_proto::limits::INPUT_BYTES;
use tickshard_proto::wire::{Input, input};
use tickshard_proto::{MonsterId, SeatId};

use super::Budget;
use super::hosts::Hosts;

/// Beyond this, records wait in the link's buffer, and beyond that at the client.
const CAPACITY: usize = 256;
/// The most that an input takes in a frame beyond its data.
const HEAD_BYTES: usize = 13;

enum Queued {
    Input {
        actor: Actor,
        kind: u32,
        data: Bytes,
        replaceable: bool,
    },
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

    pub fn push_input(&mut self, seat: SeatId, Input { kind, data, replaceable, actor }: Input) {
        if data.len() > INPUT_BYTES {
            return self.push_skipped(Skip::TooLarge);
        }
        let actor = match actor {
            None => Actor::Seat(seat),
            Some(input::Actor::Seat(seat)) => {
                Actor::Seat(SeatId(seat.try_into().unwrap_or(u16::MAX)))
            }
            Some(input::Actor::Monster(monster)) => Actor::Monster(MonsterId(monster)),
        };
        if replaceable {
            self.supersede(actor, kind);
        }
        // One that may have to wait must not keep the link's whole buffer alive.
        let data = if self.is_empty() { data } else { Bytes::copy_from_slice(&data) };
        self.inputs += 1;
        self.queued.push_back(Queued::Input { actor, kind, data, replaceable });
    }

    pub fn push_skipped(&mut self, why: Skip) {
        self.inputs += 1;
        self.queued.push_back(Queued::Skipped(why));
    }

    pub fn push_report(&mut self, report: &[u8]) {
        self.queued.push_back(Queued::Report(Bytes::copy_from_slice(report)));
    }

    fn supersede(&mut self, newer_actor: Actor, newer_kind: u32) {
        let same = |it: &&mut Queued| match **it {
            Queued::Input { actor, kind, replaceable, .. } => {
                replaceable && (actor, kind) == (newer_actor, newer_kind)
            }
            _ => false,
        };
        if let Some(older) = self.queued.iter_mut().rfind(same) {
            *older = Queued::Skipped(Skip::Superseded);
        }
    }

    /// Moves inputs into a frame, in order, while the seat's budget lasts. Returns the first report
    /// whose turn came.
    pub(super) fn drain_into(
        &mut self,
        seat: SeatId,
        hosts: &Hosts,
        budget: Budget,
        packer: &mut Packer,
        frame: &mut Vec<u8>,
    ) -> Option<Bytes> {
        let (end, mut report) = (frame.len() + (self.credit + budget.share).min(budget.most), None);
        while let Some(queued) = self.queued.front() {
            let room = end.saturating_sub(frame.len() + HEAD_BYTES);
            match *queued {
                Queued::Input { actor, kind, ref data, .. } => match hosts.permit(seat, actor) {
                    Ok(()) if data.len().max(1) <= room => {
                        packer.pack(seat, Entry::Landed { actor, kind, data }, frame)
                    }
                    Err(why) if room > 0 => packer.pack(seat, Entry::Skipped(why), frame),
                    _ => break,
                },
                Queued::Skipped(why) if room > 0 => packer.pack(seat, Entry::Skipped(why), frame),
                Queued::Skipped(_) => break,
                Queued::Report(ref result) => report = report.or(Some(result.clone())),
            }
            self.queued.pop_front();
        }
        self.credit = end - frame.len();
        report
    }
}
