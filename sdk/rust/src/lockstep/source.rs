//! The source of a lockstep room's records, which is a link or a replay file.

use prost::Message;
use tickshard_proto::Malformed;
use tickshard_proto::replay::{BadReplay, Cursor, Damage};
use tickshard_proto::wire::{self, End, EndReason, room_record};

use crate::link::{RoomLink, malformed};

pub(super) enum LogSource {
    Link(Box<RoomLink>),
    Replay(Vec<u8>, Cursor),
    /// No more records will come. For a damaged replay, the number is the offset of the damage.
    Ended(End, Option<usize>),
}

impl LogSource {
    pub fn replay(file: Vec<u8>) -> Result<Self, BadReplay> {
        Cursor::open(&file).map(|cursor| Self::Replay(file, cursor))
    }

    /// Passes the next record to `read`, which returns an `End` if that record is the last. Returns
    /// false if no record is available.
    pub fn next_record(
        &mut self,
        read: impl FnOnce(room_record::Body) -> Result<Option<End>, Malformed>,
    ) -> bool {
        let read = |record: Result<wire::RoomRecord, _>| {
            record.or(Err(Malformed("record")))?.body.map_or(Ok(None), read)
        };
        *self = match self {
            Self::Link(link) => {
                let end = match link.next_record() {
                    Ok(Some(bytes)) => read(Message::decode(bytes)),
                    Ok(None) if link.end().is_none() => return false,
                    other => other.map(|_| link.end().cloned()),
                };
                let Some(end) = end.transpose() else { return true };
                Self::Ended(end.unwrap_or_else(malformed), None)
            }
            Self::Replay(file, cursor) => {
                let start = cursor.offset();
                match cursor.next(file).map(|record| read(Message::decode(record.body))) {
                    Ok(Ok(None)) => return true,
                    Ok(Ok(Some(end)))
                        if cursor.offset() == file.len()
                            || end.reason() == EndReason::WrongKindOfRoom =>
                    {
                        Self::Ended(end, None)
                    }
                    // The file goes on after the record that ends it.
                    Ok(Ok(Some(_))) => damaged(Damage::Corrupt(cursor.offset())),
                    Ok(Err(_)) => damaged(Damage::Corrupt(start)),
                    Err(damage) => damaged(damage),
                }
            }
            Self::Ended(..) => return false,
        };
        true
    }
}

fn damaged(damage: Damage) -> LogSource {
    let end = End::new(EndReason::Damaged, format!("the replay is {damage}"));
    LogSource::Ended(end, Some(damage.byte()))
}
