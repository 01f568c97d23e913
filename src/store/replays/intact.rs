//! Reads a replay that a crash may have cut short, and goes on writing it where it is last whole.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use prost::Message;
use serde::{Deserialize, Serialize};
use tickshard_proto::replay::{CHECKSUM_BYTES, Cursor, Damage, HEADER_BYTES, Record, Writer};
use tickshard_proto::wire::RoomRecord;

/// How much of a file is read at a time. The replay of a room that stayed open may not fit in memory.
const PIECE_BYTES: u64 = 256 * 1024;

/// A place between two records of a replay.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bookmark {
    pub file_offset: u64,
    /// The size of the records before it, without their checksums.
    pub position: u64,
}

/// A file's records, up to its end or its first damage.
pub struct IntactRecords<'a> {
    path: &'a Path,
    file: File,
    piece: Vec<u8>,
    /// Where `piece` begins in the file.
    piece_offset: u64,
    cursor: Cursor,
    position: u64,
}

impl<'a> IntactRecords<'a> {
    pub fn open(path: &'a Path) -> io::Result<Self> {
        let (mut file, mut piece) = (File::open(path)?, vec![0; HEADER_BYTES]);
        file.read_exact(&mut piece)?;
        let cursor = Cursor::open(&piece).map_err(io::Error::other)?;
        Ok(Self { path, file, piece, piece_offset: 0, cursor, position: 0 })
    }

    /// Opens a file in order to [append](Self::append) to it.
    pub fn open_locked(path: &'a Path) -> io::Result<Self> {
        let records = Self::open(path)?;
        // Hosts that share a data folder take turns. It is no error if the file system has no locks.
        records.file.lock().ok();
        Ok(records)
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark {
            file_offset: self.piece_offset + self.cursor.offset() as u64,
            position: self.position,
        }
    }

    /// Goes on from another place. It fails if the file does not reach there.
    pub fn seek(&mut self, to: Bookmark) -> io::Result<()> {
        let (start, mut checksum) =
            (to.file_offset.saturating_sub(CHECKSUM_BYTES as u64), vec![0; CHECKSUM_BYTES]);
        self.file.read_exact_at(&mut checksum, start)?;
        self.file.seek(SeekFrom::Start(to.file_offset))?;
        (self.piece, self.piece_offset, self.cursor, self.position) =
            (checksum, start, Cursor::EXCERPT, to.position);
        Ok(())
    }

    pub fn read(&mut self) -> io::Result<Option<RoomRecord>> {
        Ok(self.read_with(|record| RoomRecord::decode(record.body))?.transpose()?)
    }

    /// Gives the next record to `take`, if there is one.
    pub fn read_with<T>(&mut self, take: impl FnOnce(Record<'_>) -> T) -> io::Result<Option<T>> {
        loop {
            match self.cursor.next(&self.piece) {
                Ok(record) => {
                    self.position += record.delimited.len() as u64;
                    return Ok(Some(take(record)));
                }
                Err(Damage::Corrupt(_)) => return Ok(None),
                Err(Damage::Truncated(_) | Damage::Torn(_)) => {}
            }
            // The last checksum stays, because the next record's is seeded with it.
            let done = self.cursor.offset() - CHECKSUM_BYTES;
            self.piece.drain(..done);
            (self.piece_offset, self.cursor) = (self.piece_offset + done as u64, Cursor::EXCERPT);
            if (&self.file).take(PIECE_BYTES).read_to_end(&mut self.piece)? == 0 {
                return Ok(None);
            }
        }
    }

    /// Puts `records` in the place of all that has not been read.
    pub fn append(self, mut records: &[u8]) -> io::Result<()> {
        let (mut writer, mut tail) = (Writer::resume(&self.piece, self.cursor), Vec::new());
        while let Some(len) = writer.put(records, &mut tail) {
            records = &records[len..];
        }
        let intact_bytes = self.bookmark().file_offset;
        let file = OpenOptions::new().write(true).open(self.path)?;
        file.set_len(intact_bytes)?;
        file.write_all_at(&tail, intact_bytes)
    }
}
