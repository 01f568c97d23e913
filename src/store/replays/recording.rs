//! The replay of an open room. The file has a checksum after each record, so an offset in the
//! room's log is not an offset in the file. A sparse index translates between the two.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use tickshard_proto::replay::{CHECKSUM_BYTES, Cursor, Damage, HEADER_BYTES, Writer};
use tickshard_proto::{framing, limits::ROOM_RECORD_BYTES};

use super::intact::{Bookmark, IntactRecords};
use crate::room::is_in_log;

/// The index has an entry for every so many bytes of the log. So a read loads about this much more
/// than it was asked for, at each end.
const INDEX_STEP_BYTES: u64 = 16 * 1024;
/// A full index drops every other entry and doubles its step, since a room may stay open for days.
const INDEX_ENTRIES: usize = 4096;

/// Where a record begins, in the log and in the file.
#[derive(Clone, Copy)]
struct RecordOffsets {
    log: u64,
    file: u64,
}

struct Index {
    entries: Vec<RecordOffsets>,
    step: u64,
    /// Where the last record of the log ends.
    end: RecordOffsets,
}

impl Index {
    fn starting_at(first: RecordOffsets) -> Self {
        Self { entries: vec![first], step: INDEX_STEP_BYTES, end: first }
    }

    fn of_new_file() -> Self {
        Self::starting_at(RecordOffsets { log: 0, file: HEADER_BYTES as u64 })
    }

    /// Notes a record with its length prefix, which ends at `file_offset`.
    fn add(&mut self, delimited: &[u8], file_offset: u64) {
        let body = framing::find(delimited, ROOM_RECORD_BYTES).ok().flatten().unwrap_or_default();
        if !is_in_log(&delimited[body]) {
            return;
        }
        self.end = RecordOffsets { log: self.end.log + delimited.len() as u64, file: file_offset };
        if self.entries.last().is_some_and(|last| self.end.log - last.log >= self.step) {
            self.entries.push(self.end);
        }
        if self.entries.len() == INDEX_ENTRIES {
            self.entries = self.entries.iter().copied().step_by(2).collect();
            self.step *= 2;
        }
    }
}

pub struct Recording {
    file: File,
    /// This is `None` until the header has been written.
    writer: Option<Writer>,
    /// In a file that was reopened, it lacks the earlier records until one of them is read.
    index: Index,
    written: u64,
    /// Where the next checkpoint was taken.
    pub mark: Option<Bookmark>,
}

impl Recording {
    pub fn new(file: File) -> Self {
        Self { file, writer: None, index: Index::of_new_file(), written: 0, mark: None }
    }

    /// Goes on with a file of whole records, whose log ends at `offset`. It must be open to append.
    pub fn reopen(file: File, offset: u64) -> io::Result<Self> {
        let (written, mut checksum) = (file.metadata()?.len(), [0; CHECKSUM_BYTES]);
        file.read_exact_at(&mut checksum, written.saturating_sub(CHECKSUM_BYTES as u64))?;
        let index = Index::starting_at(RecordOffsets { log: offset, file: written });
        Ok(Self {
            file,
            writer: Some(Writer::resume(&checksum, Cursor::EXCERPT)),
            index,
            written,
            mark: None,
        })
    }

    pub fn is_at(&self, path: &Path) -> bool {
        use std::os::unix::fs::MetadataExt;
        path.metadata()
            .is_ok_and(|there| self.file.metadata().is_ok_and(|own| own.ino() == there.ino()))
    }

    pub fn file_bytes(&self) -> u64 {
        self.written
    }

    /// Appends whole records in one write, and returns how many bytes it wrote.
    pub fn append(&mut self, mut records: &[u8]) -> io::Result<u64> {
        let mut out = Vec::with_capacity(records.len() * 9 / 8 + HEADER_BYTES);
        let writer = self.writer.get_or_insert_with(|| Writer::begin(&mut out));
        while let Some(len) = writer.put(records, &mut out) {
            self.index.add(&records[..len], self.written + out.len() as u64);
            records = &records[len..];
        }
        self.file.write_all(&out)?;
        self.written += out.len() as u64;
        if !records.is_empty() {
            return Err(io::Error::other("a record is larger than a replay allows"));
        }
        Ok(out.len() as u64)
    }

    /// Reads a range of the log that has been appended. It fails if a checksum is wrong.
    pub fn read(&mut self, range: Range<u64>, path: &Path) -> io::Result<Vec<u8>> {
        if range.start < self.index.entries[0].log {
            self.index_whole_file(path)?;
        }
        let Index { entries, end, .. } = &self.index;
        let from = entries[entries.partition_point(|entry| entry.log <= range.start) - 1];
        let to = entries.get(entries.partition_point(|entry| entry.log < range.end));
        let (start, to) = (from.file - CHECKSUM_BYTES as u64, *to.unwrap_or(end));
        let mut piece = vec![0; (to.file - start) as usize];
        self.file.read_exact_at(&mut piece, start)?;

        let (mut cursor, mut log) = (Cursor::EXCERPT, Vec::with_capacity(piece.len()));
        while from.log + (log.len() as u64) < range.end {
            let offset = start + cursor.offset() as u64;
            let record = cursor
                .next(&piece)
                .map_err(|_| io::Error::other(Damage::Corrupt(offset as usize)))?;
            if is_in_log(record.body) {
                log.extend_from_slice(record.delimited);
            }
        }
        log.truncate((range.end - from.log) as usize);
        log.drain(..(range.start - from.log) as usize);
        Ok(log)
    }

    fn index_whole_file(&mut self, path: &Path) -> io::Result<()> {
        let (mut records, mut index) = (IntactRecords::open(path)?, Index::of_new_file());
        loop {
            let start = records.bookmark().file_offset;
            let end_of = |record: &[u8]| start + (record.len() + CHECKSUM_BYTES) as u64;
            if records
                .read_with(|record| index.add(record.delimited, end_of(record.delimited)))?
                .is_none()
            {
                break;
            }
        }
        if index.end.log != self.index.end.log {
            return Err(io::Error::other(Damage::Corrupt(index.end.file as usize)));
        }
        self.index = index;
        Ok(())
    }
}
