//! One seat's inputs between their arrival and their frame, and that seat's share of each frame.

use std::collections::VecDeque;

use bytes::Bytes;
use tickshard_proto::inputs::{Actor, Entry, Skip};
use tickshard_proto::limits::INPUT_BYTES;
use tickshard_proto::wire::{Input, input};
use tickshard_proto::{MonsterId, SeatId};

use super::frame::OpenFrame;

/// What all seats together get of a frame, on average. It is half of what a link is assured of in
/// a tick, so that no flood can fill the log faster than the other seats can take it.
const FRAME_BYTES: usize = 3600;
/// What they get while some seat's link is congested. It fits one datagram.
const CONGESTED_FRAME_BYTES: usize = 900;
/// A seat always gets this much, which is enough for ordinary play.
const LEAST_SHARE_BYTES: usize = 32;
/// The most that an input takes in a frame beyond its data.
const HEAD_BYTES: usize = 13;

/// The bytes that each seat may put into one frame.
#[derive(Clone, Copy)]
pub struct Allowance {
    share: usize,
    /// A seat saves up what it does not use to this limit, so that a large input gets its turn.
    most: usize,
}

impl Allowance {
    /// Shares a frame among the `senders` that have inputs waiting.
    pub fn new(senders: usize, is_congested: bool, most: u32) -> Self {
        let frame_bytes = if is_congested { CONGESTED_FRAME_BYTES } else { FRAME_BYTES };
        Self { share: (frame_bytes / senders.max(1)).max(LEAST_SHARE_BYTES), most: most as usize }
    }
}

enum Queued {
    Input {
        actor: Actor,
        kind: u32,
        data: Bytes,
        replaceable: bool,
    },
    /// A skipped input still gets an entry in a frame, since a client counts its entries.
    Skipped(Skip),
    /// A report waits its turn, so that the inputs sent before it are in frames when it counts.
    Report(Bytes),
}

#[derive(Default)]
pub struct InputQueue {
    queued: VecDeque<Queued>,
    inputs_taken: u64,
    /// The bytes that the seat has saved up of its shares.
    credit: usize,
}

impl InputQueue {
    /// Makes the empty queue of a seat that has so many entries in the frames.
    pub fn after(inputs_taken: u64) -> Self {
        Self { inputs_taken, ..Self::default() }
    }

    /// How many of the inputs that were taken have an entry in a frame.
    pub fn inputs_framed(&self) -> u64 {
        let unframed = self.queued.iter().filter(|queued| !matches!(queued, Queued::Report(_)));
        self.inputs_taken - unframed.count() as u64
    }

    /// In a rebuild, counts an entry of a frame.
    pub fn count_framed(&mut self) {
        self.inputs_taken += 1;
    }

    pub fn len(&self) -> usize {
        self.queued.len()
    }

    /// How many inputs the queue has ever taken, over all of the seat's links.
    pub fn inputs_taken(&self) -> u64 {
        self.inputs_taken
    }

    pub fn push_input(&mut self, sender: SeatId, Input { kind, data, replaceable, actor }: Input) {
        if data.len() > INPUT_BYTES {
            return self.push_skipped(Skip::TooLarge);
        }
        let actor = match actor {
            None => Actor::Seat(sender),
            Some(input::Actor::Seat(seat)) => {
                Actor::Seat(SeatId(seat.try_into().unwrap_or(u16::MAX)))
            }
            Some(input::Actor::Monster(monster)) => Actor::Monster(MonsterId(monster)),
        };
        if replaceable {
            self.supersede(actor, kind);
        }
        // An input that may have to wait is copied, or it would keep a shared buffer alive.
        let data = if self.queued.is_empty() { data } else { Bytes::copy_from_slice(&data) };
        self.inputs_taken += 1;
        self.queued.push_back(Queued::Input { actor, kind, data, replaceable });
    }

    pub fn push_skipped(&mut self, why: Skip) {
        self.inputs_taken += 1;
        self.queued.push_back(Queued::Skipped(why));
    }

    pub fn push_report(&mut self, report: &[u8]) {
        self.queued.push_back(Queued::Report(Bytes::copy_from_slice(report)));
    }

    /// Empties the queue for the seat's next player, whose client counts only the inputs that have
    /// an entry in a frame as earlier ones.
    pub fn restart(&mut self) {
        self.inputs_taken = self.inputs_framed();
        self.queued.clear();
    }

    /// Frees what is queued. The count of inputs stays, since a later link is told it.
    pub fn discard(&mut self) {
        self.queued = VecDeque::new();
    }

    /// Moves inputs into `frame`, in order, while the allowance lasts. An input for an actor that
    /// `permit` refuses is skipped. Returns the first report whose turn came.
    pub fn drain_into(
        &mut self,
        frame: &mut OpenFrame,
        sender: SeatId,
        allowance: Allowance,
        permit: impl Fn(Actor) -> Result<(), Skip>,
    ) -> Option<Bytes> {
        let limit = frame.input_bytes() + (self.credit + allowance.share).min(allowance.most);
        let mut report = None;
        while let Some(queued) = self.queued.front() {
            let free = limit.saturating_sub(frame.input_bytes() + HEAD_BYTES);
            match *queued {
                Queued::Input { actor, kind, ref data, .. } => match permit(actor) {
                    Ok(()) if data.len().max(1) <= free => {
                        frame.add_input(sender, Entry::Landed { actor, kind, data });
                    }
                    Err(why) if free > 0 => frame.add_input(sender, Entry::Skipped(why)),
                    _ => break,
                },
                Queued::Skipped(why) if free > 0 => frame.add_input(sender, Entry::Skipped(why)),
                Queued::Skipped(_) => break,
                Queued::Report(ref result) => report = report.or(Some(result.clone())),
            }
            self.queued.pop_front();
        }
        self.credit = limit - frame.input_bytes();
        report
    }

    fn supersede(&mut self, newer_actor: Actor, newer_kind: u32) {
        let is_superseded = |queued: &&mut Queued| match **queued {
            Queued::Input { actor, kind, replaceable, .. } => {
                replaceable && (actor, kind) == (newer_actor, newer_kind)
            }
            _ => false,
        };
        if let Some(older) = self.queued.iter_mut().rfind(is_superseded) {
            *older = Queued::Skipped(Skip::Superseded);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(bytes: usize, replaceable: bool) -> Input {
        Input { kind: 1, data: vec![0; bytes].into(), replaceable, actor: None }
    }

    #[test]
    fn a_large_input_waits_for_saved_shares_and_a_report_waits_behind_it() {
        let mut queue = InputQueue::default();
        queue.push_input(SeatId(0), input(250, false));
        queue.push_report(b"won");
        let allowance = Allowance::new(36, false, 600);
        let mut drain =
            || queue.drain_into(&mut OpenFrame::default(), SeatId(0), allowance, |_| Ok(()));
        assert_eq!([drain(), drain(), drain()], [None, None, Some(Bytes::from_static(b"won"))]);
    }

    #[test]
    fn a_superseded_input_still_counts_but_its_data_is_not_sent() {
        let (mut queue, mut frame) = (InputQueue::default(), OpenFrame::default());
        queue.push_input(SeatId(0), input(200, true));
        queue.push_input(SeatId(0), input(10, true));
        queue.drain_into(&mut frame, SeatId(0), Allowance::new(1, false, 600), |_| Ok(()));
        assert_eq!((queue.inputs_taken(), queue.len()), (2, 0));
        assert!((10..200).contains(&frame.input_bytes()));
    }
}
