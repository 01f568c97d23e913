//! Where a room's log comes from: a link, or a replay.

use prost::Message;
use tickshard_proto::Malformed;
use tickshard_proto::replay::{BadReplay, Cursor};
use tickshard_proto::wire::{self, End, EndReason, room_record};

use crate::link::RoomLink;

pub(super) enum Source {
    Link(Box<RoomLink>),
    Replay(Vec<u8>, Cursor),
    /// No record follows.
    Ended(End),
}

impl Source {
    pub fn replay(file: Vec<u8>) -> Result<Self, BadReplay> {
        Cursor::open(&file).map(|cursor| Self::Replay(file, cursor))
    }

    /// The next record that this client knows, if one has come.
    pub fn next_record(&mut self) -> Result<Option<room_record::Body>, End> {
        loop {
            let record = match self {
                Self::Link(link) => match link.next_record().map_err(malformed)? {
                    Some(bytes) => wire::RoomRecord::decode(bytes),
                    None => return link.end.clone().map_or(Ok(None), Err),
                },
                Self::Replay(file, cursor) => {
                    let damaged = |at| End::new(EndReason::Damaged, format!("the replay is {at}"));
                    wire::RoomRecord::decode(cursor.next(file).map_err(damaged)?.body)
                }
                Self::Ended(_) => return Ok(None),
            };
            if let Some(body) = record.or(Err(malformed(Malformed("record"))))?.body {
                return Ok(Some(body));
            }
        }
    }
}

pub(super) fn malformed(error: Malformed) -> End {
    End::new(EndReason::Malformed, format!("in the room's log: {error}"))
}
