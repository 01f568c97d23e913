//! Packed inputs: what became of each input that a frame took from the seats' queues.
//!
//! Every input has exactly one entry, also one that was refused, so a client learns the fate of
//! its own by counting. An input costs 1 to 3 bytes beyond its data, and 8 as a protobuf message.

use crate::SeatId;
use crate::pack::{Malformed, Reader, put_varint};

const SEAT: u8 = 0x3f;
const FULL: u8 = 0;
const SAME_SHAPE: u8 = 1 << 6;
const SKIPPED: u8 = 3 << 6;

/// Why an input is in no frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skip {
    /// For a reason that this client does not know.
    Unknown = 0,
    /// A newer replaceable input of its kind was queued with it.
    Superseded = 1,
    /// Its data is over 512 bytes.
    TooLarge = 2,
    /// It was for an actor that its sender does not control.
    ForeignActor = 3,
    /// Its seat had not said `ready`.
    NotReady = 4,
    /// The room or the link ended first. Clients report it; it is never sent.
    Ended = 255,
}

/// One input's entry in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Entry<'a> {
    Landed { kind: u32, data: &'a [u8] },
    Skipped(Skip),
}

/// Packs the entries of one frame.
#[derive(Default)]
pub struct Packer {
    shape: Option<(u32, usize)>,
}

impl Packer {
    /// Appends the next entry. `seat` is below 64.
    pub fn pack(&mut self, seat: SeatId, entry: Entry<'_>, out: &mut Vec<u8>) {
        debug_assert!(seat.0 <= SEAT.into());
        let seat = seat.0 as u8;
        match entry {
            Entry::Skipped(why) => out.extend([SKIPPED | seat, why as u8]),
            Entry::Landed { kind, data } => {
                if self.shape.replace((kind, data.len())) == Some((kind, data.len())) {
                    out.push(SAME_SHAPE | seat);
                } else {
                    out.push(FULL | seat);
                    put_varint(out, kind.into());
                    put_varint(out, data.len() as u64);
                }
                out.extend_from_slice(data);
            }
        }
    }
}

/// The entries of one frame, each with the seat that sent it.
pub fn unpack(bytes: &[u8]) -> impl Iterator<Item = Result<(SeatId, Entry<'_>), Malformed>> {
    let mut reader = Reader(bytes);
    let mut shape = None;
    std::iter::from_fn(move || {
        let head = reader.byte()?;
        let entry = read_entry(&mut reader, head & !SEAT, &mut shape).ok_or(Malformed("input"));
        Some(entry.map(|entry| (SeatId((head & SEAT).into()), entry)))
    })
}

fn read_entry<'a>(
    reader: &mut Reader<'a>,
    form: u8,
    shape: &mut Option<(u32, usize)>,
) -> Option<Entry<'a>> {
    match form {
        FULL => *shape = Some((reader.varint()?, reader.varint()?)),
        SAME_SHAPE => {}
        SKIPPED => {
            return Some(Entry::Skipped(match reader.byte()? {
                1 => Skip::Superseded,
                2 => Skip::TooLarge,
                3 => Skip::ForeignActor,
                4 => Skip::NotReady,
                _ => Skip::Unknown,
            }));
        }
        _ => return None,
    }
    let (kind, len) = (*shape)?;
    Some(Entry::Landed { kind, data: reader.slice(len)? })
}
