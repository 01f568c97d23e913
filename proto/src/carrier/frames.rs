//! A WebSocket's frames, as a run of bytes.
//!
//! A stream has lengths of its own, so no message is ever put together: each payload byte is passed on as
//! it comes. The library's own reader and writer would each keep a buffer as large as the largest burst.

use std::io::Cursor;

use ring::rand::SystemRandom;
use tungstenite::protocol::Role;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{CloseCode, Control, Data, OpCode};

use super::Broken;
use crate::limits::WEBSOCKET_FRAME_BYTES;

const HEADER_BYTES: usize = 14;
const CONTROL_BYTES: u64 = 125;

/// A frame whose payload has yet to end.
struct Frame {
    control: Option<Control>,
    /// Turned so that it begins with the next byte's.
    mask: [u8; 4],
    left: u64,
}

pub(super) struct Frames {
    role: Role,
    frame: Option<Frame>,
    /// The last data frame was not the last of its message.
    continues: bool,
    /// What has come of a header that came in pieces, or of a control frame's payload.
    part: Vec<u8>,
    /// What the closing frame of this end will say.
    pub status: CloseCode,
}

impl Frames {
    pub fn new(role: Role) -> Self {
        Self { role, frame: None, continues: false, part: Vec::new(), status: CloseCode::Normal }
    }

    /// Appends the data in `bytes` to `input`, and the frames that answer them to `answer`.
    pub fn read(
        &mut self,
        mut bytes: &[u8],
        input: &mut Vec<u8>,
        answer: &mut Vec<u8>,
    ) -> Result<(), Broken> {
        while !bytes.is_empty() {
            if self.frame.is_none() {
                self.frame = self.read_header(&mut bytes)?;
            }
            let Some(frame) = &mut self.frame else { break };
            let payload;
            (payload, bytes) = bytes.split_at(frame.left.min(bytes.len() as u64) as usize);
            let out = if frame.control.is_some() { &mut self.part } else { &mut *input };
            let start = out.len();
            out.extend_from_slice(payload);
            apply(frame.mask, &mut out[start..]);
            frame.mask.rotate_left(payload.len() % 4);
            frame.left -= payload.len() as u64;

            match self.frame.take_if(|frame| frame.left == 0).and_then(|frame| frame.control) {
                None => {}
                Some(Control::Close) => {
                    self.status = answer_to_close(&std::mem::take(&mut self.part));
                    return Err(Broken::Closed);
                }
                Some(Control::Ping) => {
                    let mut pong = std::mem::take(&mut self.part);
                    self.wrap(OpCode::Control(Control::Pong), &mut pong);
                    answer.extend(pong);
                }
                Some(_) => self.part.clear(),
            }
        }
        Ok(())
    }

    /// Makes `payload` a whole frame.
    pub fn wrap(&self, opcode: OpCode, payload: &mut Vec<u8>) {
        let mask = (self.role == Role::Client).then(|| {
            ring::rand::generate(&SystemRandom::new()).map_or([0; 4], |random| random.expose())
        });
        mask.into_iter().for_each(|mask| apply(mask, payload));
        let (header, len) = (FrameHeader { opcode, mask, ..FrameHeader::default() }, payload.len());
        header.format(len as u64, payload).expect("a Vec grows as needed");
        payload.rotate_left(len);
    }

    fn read_header(&mut self, bytes: &mut &[u8]) -> Result<Option<Frame>, Broken> {
        let (had, new) = (self.part.len(), &bytes[..bytes.len().min(HEADER_BYTES)]);
        if had > 0 {
            self.part.extend_from_slice(new);
        }
        let mut cursor = Cursor::new(if had > 0 { &self.part[..] } else { new });
        let parsed =
            FrameHeader::parse(&mut cursor).map_err(|it| Broken::WebSocket(it.to_string()));
        let Some((header, len)) = parsed? else {
            self.part = cursor.into_inner().to_vec();
            return Ok(None);
        };
        *bytes = &bytes[cursor.position() as usize - had..];
        self.part.clear();
        self.check(&header, len).map(Some)
    }

    fn check(&mut self, header: &FrameHeader, len: u64) -> Result<Frame, Broken> {
        let refuse = |problem: &str| Err(Broken::WebSocket(problem.into()));
        if header.mask.is_some() != (self.role == Role::Server) {
            return refuse("a client masks every frame, and a server none");
        }
        if header.rsv1 || header.rsv2 || header.rsv3 {
            return refuse("a reserved bit is set, and no extension was agreed");
        }
        if self.role == Role::Server && len > WEBSOCKET_FRAME_BYTES as u64 {
            return Err(Broken::TooLarge("a WebSocket frame", WEBSOCKET_FRAME_BYTES));
        }
        let control = match (header.opcode, self.continues) {
            (OpCode::Control(control), _) if header.is_final && len <= CONTROL_BYTES => {
                Some(control)
            }
            (OpCode::Control(_), _) => return refuse("a control frame is split, or too long"),
            (OpCode::Data(Data::Binary), false) | (OpCode::Data(Data::Continue), true) => {
                self.continues = !header.is_final;
                None
            }
            (OpCode::Data(Data::Text), _) => {
                return refuse("messages must be binary, and not text");
            }
            (OpCode::Data(_), _) => return refuse("a message's frames are out of order"),
        };
        Ok(Frame { control, mask: header.mask.unwrap_or_default(), left: len })
    }
}

/// RFC 6455 allows a close to be empty, or to have a code and then a reason in UTF-8. The codes are those
/// that IANA has registered for the wire, and those that are left to applications.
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

fn apply(mask: [u8; 4], bytes: &mut [u8]) {
    bytes.iter_mut().enumerate().for_each(|(index, byte)| *byte ^= mask[index % 4]);
}
