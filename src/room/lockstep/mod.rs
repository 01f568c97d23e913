//! What is particular to lockstep: merging inputs into frames, and the verdict.

mod queue;
pub mod verdict;

use bytes::BytesMut;
use tickshard_proto::inputs::Packer;
use tickshard_proto::wire::{self, frame_event};

pub use queue::Queue;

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
