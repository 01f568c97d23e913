//! Reads and writes the frames of an open WebSocket, whose payloads together form the stream.
//!
//! The stream has its own length prefixes, so messages are never reassembled: each payload byte is
//! passed on as it arrives. tungstenite's reader and writer are not used, because each would keep a
//! buffer as large as the largest burst.

use std::io::Cursor;

use ring::rand::SystemRandom;
use tungstenite::protocol::Role;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use super::CarrierError;
use crate::limits::WEBSOCKET_FRAME_BYTES;

const MAX_HEADER_BYTES: usize = 14;
const MAX_CONTROL_BYTES: u64 = 125;

/// A frame whose payload has not fully arrived.
struct OpenFrame {
    control: Option<Control>,
    /// The masking key, rotated so that its first byte applies to the next byte of the payload.
    mask: [u8; 4],
    bytes_left: u64,
}

pub(super) struct WebSocket {
    role: Role,
    frame: Option<OpenFrame>,
    /// Whether the last data frame left its message unfinished.
    expects_continuation: bool,
    /// The bytes so far of a header that was split across reads, or of a control frame's payload.
    partial: Vec<u8>,
    /// The code that this end's close frame will carry.
    pub close_code: CloseCode,
}

impl WebSocket {
    pub fn new(role: Role) -> Self {
        let close_code = CloseCode::Normal;
        Self { role, frame: None, expects_continuation: false, partial: Vec::new(), close_code }
    }

    /// Appends the payload data in `bytes` to `input`, and a pong for each ping to `answer`.
    pub fn read(
        &mut self,
        mut bytes: &[u8],
        input: &mut Vec<u8>,
        answer: &mut Vec<u8>,
    ) -> Result<(), CarrierError> {
        while !bytes.is_empty() {
            if self.frame.is_none() {
                self.frame = self.read_header(&mut bytes)?;
            }
            let Some(frame) = &mut self.frame else { break };
            let payload;
            (payload, bytes) = bytes.split_at(frame.bytes_left.min(bytes.len() as u64) as usize);
            let out = if frame.control.is_some() { &mut self.partial } else { &mut *input };
            let start = out.len();
            out.extend_from_slice(payload);
            apply_mask(frame.mask, &mut out[start..]);
            frame.mask.rotate_left(payload.len() % 4);
            frame.bytes_left -= payload.len() as u64;

            let finished = self.frame.take_if(|frame| frame.bytes_left == 0);
            match finished.and_then(|frame| frame.control) {
                None => {}
                Some(Control::Close) => {
                    self.close_code = answer_to_close(&std::mem::take(&mut self.partial));
                    return Err(CarrierError::Closed);
                }
                Some(Control::Ping) => {
                    let mut pong = std::mem::take(&mut self.partial);
                    self.wrap(OpCode::Control(Control::Pong), &mut pong);
                    answer.extend(pong);
                }
                Some(_) => self.partial.clear(),
            }
        }
        Ok(())
    }

    /// Turns `payload` into a whole frame, in place.
    pub fn wrap(&self, opcode: OpCode, payload: &mut Vec<u8>) {
        let mask = (self.role == Role::Client).then(|| {
            ring::rand::generate(&SystemRandom::new()).map_or([0; 4], |random| random.expose())
        });
        mask.into_iter().for_each(|mask| apply_mask(mask, payload));
        let (header, len) = (FrameHeader { opcode, mask, ..FrameHeader::default() }, payload.len());
        // The header is appended and then rotated to the front, which needs no second buffer.
        header.format(len as u64, payload).expect("a Vec grows as needed");
        payload.rotate_left(len);
    }

    fn read_header(&mut self, bytes: &mut &[u8]) -> Result<Option<OpenFrame>, CarrierError> {
        let (buffered, new) = (self.partial.len(), &bytes[..bytes.len().min(MAX_HEADER_BYTES)]);
        if buffered > 0 {
            self.partial.extend_from_slice(new);
        }
        let mut cursor = Cursor::new(if buffered > 0 { &self.partial[..] } else { new });
        let parsed = FrameHeader::parse(&mut cursor)
            .map_err(|error| CarrierError::WebSocket(error.to_string()));
        let Some((header, len)) = parsed? else {
            self.partial = cursor.into_inner().to_vec();
            return Ok(None);
        };
        *bytes = &bytes[cursor.position() as usize - buffered..];
        self.partial.clear();
        self.check(&header, len).map(Some)
    }

    fn check(&mut self, header: &FrameHeader, len: u64) -> Result<OpenFrame, CarrierError> {
        let refuse = |problem: &str| Err(CarrierError::WebSocket(problem.into()));
        if header.mask.is_some() != (self.role == Role::Server) {
            return refuse("a client masks every frame, and a server none");
        }
        if header.rsv1 || header.rsv2 || header.rsv3 {
            return refuse("a reserved bit is set, and no extension was agreed");
        }
        if self.role == Role::Server && len > WEBSOCKET_FRAME_BYTES as u64 {
            return Err(CarrierError::TooLarge("a WebSocket frame", WEBSOCKET_FRAME_BYTES));
        }
        let control = match (header.opcode, self.expects_continuation) {
            (OpCode::Control(control), _) if header.is_final && len <= MAX_CONTROL_BYTES => {
                Some(control)
            }
            (OpCode::Control(_), _) => return refuse("a control frame is split, or too long"),
            (OpCode::Data(Data::Binary), false) | (OpCode::Data(Data::Continue), true) => {
                self.expects_continuation = !header.is_final;
                None
            }
            (OpCode::Data(Data::Text), _) => {
                return refuse("messages must be binary, and not text");
            }
            (OpCode::Data(_), _) => return refuse("a message's frames are out of order"),
        };
        Ok(OpenFrame { control, mask: header.mask.unwrap_or_default(), bytes_left: len })
    }
}

/// Chooses the code that answers the other end's close frame. RFC 6455 allows that frame to be
/// empty, or to have a code and then a reason in UTF-8. A valid code is one that IANA has
/// registered for use on the wire, or one of those left to applications.
fn answer_to_close(payload: &[u8]) -> CloseCode {
    let Some((&code, reason)) = payload.split_first_chunk() else {
        return if payload.is_empty() { CloseCode::Normal } else { CloseCode::Protocol };
    };
    match u16::from_be_bytes(code) {
        1000..=1003 | 1007..=1014 | 3000..=4999 => {
            str::from_utf8(reason).map_or(CloseCode::Invalid, |_| CloseCode::Normal)
        }
        _ => CloseCode::Protocol,
    }
}

fn apply_mask(mask: [u8; 4], bytes: &mut [u8]) {
    bytes.iter_mut().enumerate().for_each(|(index, byte)| *byte ^= mask[index % 4]);
}
