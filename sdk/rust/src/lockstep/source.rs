//! Where a room's log comes from: a link, or a replay.

use prost::Message;
use tickshard_proto::Malformed;
use tickshard_proto::replay::{BadReplay, Cursor, Damage};
use tickshard_proto::wire::{self, End, EndReason, room_record};

use crate::link::{RoomLink, malformed};

pub(super) enum Source {
    Link(Box<RoomLink>),
    Replay(Vec<u8>, Cursor),
    /// No record follows. A replay that is not whole has the byte before which it is.
    Ended(End, Option<usize>),
}

impl Source {
    pub fn replay(file: Vec<u8>) -> Result<Self, BadReplay> {
        Cursor::open(&file).map(|cursor| Self::Replay(file, cursor))
    }

    /// Passes the next record to `read`, which may find it to be the last. False if none has come.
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
                    Ok(None) if link.end.is_none() => return false,
                    other => other.map(|_| link.end.clone()),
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

fn damaged(damage: Damage) -> Source {
    Source::Ended(
        End::new(EndReason::Damaged, format!("the replay is {damage}")),
        Some(damage.byte()),
    )
}
