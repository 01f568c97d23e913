//! What is particular to lockstep: merging inputs into frames, and the verdict.

mod queue;
pub mod verdict;

use bytes::BytesMut;
use tickshard_proto::inputs::Packer;
use tickshard_proto::wire::{self, frame_event};

pub use queue::Queue;

/// What all seats together get of a frame, on average: half of what a link can deliver in a tick.
const FRAME_BYTES: usize = 3600;
/// What each seat gets while another is in danger of losing its frames: enough for ordinary play.
const LEAN_BYTES: usize = 32;

/// One seat's part of a frame. It saves up what it does not use, so that a large input gets its turn.
#[derive(Clone, Copy)]
pub struct Budget {
    share: usize,
    most: usize,
}

impl Budget {
    /// Shares a frame among the seats that have inputs waiting, so that no flood can fill the log
    /// faster than the other seats can take it.
    pub fn new(most: usize, senders: usize, someone_lags: bool) -> Self {
        Self { share: if someone_lags { LEAN_BYTES } else { FRAME_BYTES / senders.max(1) }, most }
    }
}

/// The frame that is being put together.
#[derive(Default)]
pub struct OpenFrame {
    pub packer: Packer,
    pub inputs: Vec<u8>,
    events: Vec<wire::FrameEvent>,
    /// Lends each frame's inputs to its record, and has them back once that is in the log.
    lender: BytesMut,
}

impl OpenFrame {
    pub fn announce(&mut self, event: frame_event::Body) {
        self.events.push(wire::FrameEvent { body: Some(event) });
    }

    /// Closes the frame, and opens the next.
    pub fn close(&mut self, seed: u32) -> wire::Frame {
        self.lender.extend_from_slice(&self.inputs);
        self.inputs.clear();
        self.packer = Packer::default();
        let inputs = self.lender.split().freeze();
        wire::Frame { seed, inputs, events: std::mem::take(&mut self.events) }
    }
}
