//! The packed inputs of a lockstep frame, which say what became of each input that the frame took
//! from the seats' queues.
//!
//! Every input has exactly one entry, even if it was refused, so a client learns what became of its
//! own inputs by counting. An entry costs 1 to 3 bytes beyond its data, where a protobuf message
//! would cost 8.

use crate::pack::{Malformed, Reader, put_varint};
use crate::{MonsterId, SeatId};

// An entry's first byte has the sender's seat in its low six bits, and the entry's form in its top
// two.
const SEAT_MASK: u8 = 0x3f;
const FULL: u8 = 0;
/// The entry leaves out its kind and length, which are those of the last input in the frame.
const SAME_SHAPE: u8 = 1 << 6;
/// The entry names its actor, which is not the sender's own character.
const HOSTED: u8 = 2 << 6;
const SKIPPED: u8 = 3 << 6;

/// Who acts on an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    /// A seat's character, moved by its player or by the client that hosts its AI.
    Seat(SeatId),
    /// A monster, moved by the client that hosts its group.
    Monster(MonsterId),
}

/// Why an input is in no frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Skip {
    /// The server gave a reason that this client does not know.
    Unknown = 0,
    /// A newer replaceable input of the same kind and actor was in the queue with this one.
    Superseded = 1,
    /// The input's data is over 512 bytes.
    TooLarge = 2,
    /// The input was for an actor that its sender does not host.
    ForeignActor = 3,
    /// The sender had not yet said `ready`.
    NotReady = 4,
    /// The input was for the sender's own character, which the sender did not host at the time.
    Away = 5,
    /// The room's type does not allow this kind of input.
    KindNotAllowed = 6,
    /// The room or the link ended first. The client library reports this; the server never sends
    /// it.
    Ended = 255,
}

/// One input's entry in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Entry<'a> {
    Landed { actor: Actor, kind: u32, data: &'a [u8] },
    Skipped(Skip),
}

/// Packs the entries of one frame.
#[derive(Default)]
pub struct Packer {
    /// The kind and length of the last input that landed in this frame.
    shape: Option<(u32, usize)>,
}

impl Packer {
    /// Appends the next entry. `seat` must be below 64.
    pub fn pack(&mut self, seat: SeatId, entry: Entry<'_>, out: &mut Vec<u8>) {
        debug_assert!(seat.0 <= SEAT_MASK.into());
        let head = seat.0 as u8;
        let (actor, kind, data) = match entry {
            Entry::Skipped(why) => return out.extend([SKIPPED | head, why as u8]),
            Entry::Landed { actor, kind, data } => (actor, kind, data),
        };
        let same_shape = self.shape.replace((kind, data.len())) == Some((kind, data.len()));
        let own = actor == Actor::Seat(seat);
        if own && same_shape {
            out.push(SAME_SHAPE | head);
        } else {
            out.push(if own { FULL } else { HOSTED } | head);
            match actor {
                _ if own => {}
                Actor::Seat(seat) => put_varint(out, u64::from(seat.0) << 1),
                Actor::Monster(monster) => put_varint(out, u64::from(monster.0) << 1 | 1),
            }
            put_varint(out, kind.into());
            put_varint(out, data.len() as u64);
        }
        out.extend_from_slice(data);
    }
}

/// Reads the entries of one frame, each with the seat that sent it.
pub fn unpack(bytes: &[u8]) -> impl Iterator<Item = Result<(SeatId, Entry<'_>), Malformed>> {
    let mut reader = Reader(bytes);
    let mut shape = None;
    std::iter::from_fn(move || {
        let head = reader.byte()?;
        let seat = SeatId((head & SEAT_MASK).into());
        let entry = read_entry(&mut reader, seat, head & !SEAT_MASK, &mut shape);
        Some(entry.map(|entry| (seat, entry)).ok_or(Malformed("input")))
    })
}

fn read_entry<'a>(
    reader: &mut Reader<'a>,
    seat: SeatId,
    form: u8,
    shape: &mut Option<(u32, usize)>,
) -> Option<Entry<'a>> {
    let actor = match form {
        SKIPPED => return Some(Entry::Skipped(read_skip(reader.byte()?))),
        HOSTED => match reader.varint::<u64>()? {
            even if even & 1 == 0 => Actor::Seat(SeatId((even >> 1).try_into().ok()?)),
            odd => Actor::Monster(MonsterId((odd >> 1).try_into().ok()?)),
        },
        _ => Actor::Seat(seat),
    };
    if form != SAME_SHAPE {
        *shape = Some((reader.varint()?, reader.varint()?));
    }
    let (kind, len) = (*shape)?;
    Some(Entry::Landed { actor, kind, data: reader.slice(len)? })
}

fn read_skip(byte: u8) -> Skip {
    use Skip::{Away, ForeignActor, KindNotAllowed, NotReady, Superseded, TooLarge};
    let sent = [Superseded, TooLarge, ForeignActor, NotReady, Away, KindNotAllowed];
    sent.into_iter().find(|&why| why as u8 == byte).unwrap_or(Skip::Unknown)
}
