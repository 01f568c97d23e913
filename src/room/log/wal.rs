//! The entries of a shard's write-ahead log (WAL). A replay's file is a second behind its room, and
//! the WAL has that second in memory that outlives the process.

use std::ops::Range;

use bytes::{Buf, BufMut};
use tickshard_proto::RoomId;
use tickshard_proto::link::Log;

/// What a room has added to its log in one go.
#[derive(Debug, PartialEq, Eq)]
pub struct WalEntry<'a> {
    pub room: RoomId,
    /// How many bytes of records come before these in the replay, attached ones included.
    pub position: u64,
    pub records: &'a [u8],
}

impl<'a> WalEntry<'a> {
    /// Appends an entry that has this `range` of a room's `log`.
    pub fn put(wal: &mut Vec<u8>, room: RoomId, position: u64, log: &Log, range: Range<u64>) {
        wal.put_u64_le(room.0);
        wal.put_u64_le(position);
        wal.put_u32_le((range.end - range.start) as u32);
        log.copy(range, wal);
    }

    /// How many bytes it takes in the WAL.
    pub fn size(&self) -> usize {
        2 * size_of::<u64>() + size_of::<u32>() + self.records.len()
    }

    /// Reads entries for as long as they are whole.
    pub fn read_all(mut wal: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (room, position) = (RoomId(wal.try_get_u64_le().ok()?), wal.try_get_u64_le().ok()?);
            let len = wal.try_get_u32_le().ok()? as usize;
            Some(Self { room, position, records: wal.split_off(..len)? })
        })
    }
}
