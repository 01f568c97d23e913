//! The frame that is being put together. Its buffers last from one frame to the next, so that
//! closing a frame allocates nothing.

use bytes::BytesMut;
use tickshard_proto::SeatId;
use tickshard_proto::inputs::{Entry, Packer};
use tickshard_proto::wire::{self, frame_event};

use crate::net::link::Endpoint;

#[derive(Default)]
pub struct OpenFrame {
    inputs: Vec<u8>,
    packer: Packer,
    events: Vec<wire::FrameEvent>,
    /// The closed frame borrows its inputs' memory from this, which has it back once the frame is
    /// encoded and dropped.
    shared: BytesMut,
    /// The seed that `draft` has fixed.
    drafted_seed: Option<u32>,
}

impl OpenFrame {
    /// The size of the inputs so far.
    pub fn input_bytes(&self) -> usize {
        self.inputs.len()
    }

    pub fn add_input(&mut self, sender: SeatId, entry: Entry<'_>) {
        self.packer.pack(sender, entry, &mut self.inputs);
    }

    pub fn add_event(&mut self, event: frame_event::Body) {
        self.events.push(wire::FrameEvent { body: Some(event) });
    }

    /// Returns the frame that `close` will return, but for the events that are added until then.
    pub fn draft(&mut self, endpoint: &mut Endpoint) -> wire::Frame {
        let seed = *self.drafted_seed.get_or_insert_with(|| u32::from_le_bytes(endpoint.random()));
        wire::Frame { seed, inputs: self.inputs.clone().into(), events: self.events.clone() }
    }

    /// Goes on from a draft.
    pub fn from_draft(wire::Frame { seed, inputs, events }: wire::Frame) -> Self {
        Self { inputs: inputs.into(), events, drafted_seed: Some(seed), ..Self::default() }
    }

    /// Returns this frame, and opens the next.
    pub fn close(&mut self, endpoint: &mut Endpoint) -> wire::Frame {
        self.shared.extend_from_slice(&self.inputs);
        self.inputs.clear();
        self.packer = Packer::default();
        wire::Frame {
            seed: self.drafted_seed.unwrap_or_else(|| u32::from_le_bytes(endpoint.random())),
            inputs: self.shared.split().freeze(),
            events: std::mem::take(&mut self.events),
        }
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::inputs::Skip;

    use super::*;
    use crate::room::fixtures::io;

    #[test]
    fn the_last_frame_is_the_one_that_was_drafted_for_the_result() {
        let (mut frame, mut io) = (OpenFrame::default(), io());
        frame.add_input(SeatId(1), Entry::Skipped(Skip::Away));
        let draft = frame.draft(io.endpoint_mut());
        assert_eq!(frame.close(io.endpoint_mut()), draft);
        assert_eq!(frame.input_bytes(), 0);
    }
}
