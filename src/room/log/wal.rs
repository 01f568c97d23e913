//! The entries of a shard's write-ahead log (WAL). A replay's file is a second behind its room, and
//! the WAL has that second in memory that outlives the process.

use bytes::{Buf, BufMut};
use tickshard_proto::RoomId;

/// What a room has added to its log in one go.
#[derive(Debug, PartialEq, Eq)]
pub struct WalEntry<'a> {
    pub room: RoomId,
    /// How many bytes of records come before these in the replay, attached ones included.
    pub position: u64,
    pub records: &'a [u8],
}

impl<'a> WalEntry<'a> {
    /// The position in every entry of a room whose replay is lost.
    pub const LOST: u64 = u64::MAX / 2;
    /// The position in a room's last entry.
    pub const CLOSED: u64 = Self::LOST + 1;
    /// This is added to the position of a large map or script, of which the entry has only the hash.
    pub const NAMED: u64 = 1 << 62;
    pub const HEAD_BYTES: usize = 2 * size_of::<u64>() + size_of::<u32>();

    pub fn put(&self, wal: &mut Vec<u8>) {
        wal.put_u64_le(self.room.0);
        wal.put_u64_le(self.position);
        wal.put_u32_le(self.records.len() as u32);
        wal.put_slice(self.records);
    }

    /// The position of the room's next record.
    pub fn end(&self) -> u64 {
        self.position + self.records.len() as u64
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
