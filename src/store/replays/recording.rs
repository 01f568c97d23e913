//! The replay of an open room. The file has a checksum after each record, so an offset in the
//! room's log is not an offset in the file. A sparse index translates between the two.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use tickshard_proto::replay::{CHECKSUM_BYTES, Cursor, Damage, HEADER_BYTES, Writer};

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

pub struct Recording {
    file: File,
    /// This is `None` until the header has been written.
    writer: Option<Writer>,
    index: Vec<RecordOffsets>,
    index_step: u64,
    end: RecordOffsets,
    written: u64,
    /// The parts of the file that are no part of the log, in order.
    attached: Vec<Range<u64>>,
}

impl Recording {
    pub fn new(file: File) -> Self {
        let first = RecordOffsets { log: 0, file: HEADER_BYTES as u64 };
        Self {
            file,
            writer: None,
            index: vec![first],
            index_step: INDEX_STEP_BYTES,
            end: first,
            written: 0,
            attached: Vec::new(),
        }
    }

    pub fn file_bytes(&self) -> u64 {
        self.written
    }

    /// Appends whole records of the log in one write, and returns how many bytes it wrote.
    pub fn append(&mut self, mut log: &[u8]) -> io::Result<u64> {
        let mut out = Vec::with_capacity(log.len() * 9 / 8 + HEADER_BYTES);
        let writer = self.writer.get_or_insert_with(|| Writer::begin(&mut out));
        while let Some(len) = writer.put(log, &mut out) {
            log = &log[len..];
            self.end = RecordOffsets {
                log: self.end.log + len as u64,
                file: self.written + out.len() as u64,
            };
            if self.index.last().is_some_and(|last| self.end.log - last.log >= self.index_step) {
                self.index.push(self.end);
            }
            if self.index.len() == INDEX_ENTRIES {
                self.index = self.index.iter().copied().step_by(2).collect();
                self.index_step *= 2;
            }
        }
        self.file.write_all(&out)?;
        self.written += out.len() as u64;
        if !log.is_empty() {
            return Err(io::Error::other("a record is larger than a replay allows"));
        }
        Ok(out.len() as u64)
    }

    /// Like [`append`](Self::append), for records that are not in the log.
    pub fn attach(&mut self, mut records: &[u8]) -> io::Result<u64> {
        let mut out = Vec::with_capacity(records.len() * 9 / 8);
        let writer = self.writer.get_or_insert_with(|| Writer::begin(&mut out));
        while let Some(len) = writer.put(records, &mut out) {
            records = &records[len..];
        }
        self.file.write_all(&out)?;
        self.attached.push(self.written..self.written + out.len() as u64);
        self.written += out.len() as u64;
        Ok(out.len() as u64)
    }

    /// Reads a range of the log that has been appended. It fails if a checksum is wrong.
    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let from = self.index[self.index.partition_point(|entry| entry.log <= range.start) - 1];
        let to = self.index.get(self.index.partition_point(|entry| entry.log < range.end));
        let (start, to) = (from.file - CHECKSUM_BYTES as u64, *to.unwrap_or(&self.end));
        let mut piece = vec![0; (to.file - start) as usize];
        self.file.read_exact_at(&mut piece, start)?;

        let (mut cursor, mut log) = (Cursor::EXCERPT, Vec::with_capacity(piece.len()));
        while from.log + (log.len() as u64) < range.end {
            let offset = start + cursor.offset() as u64;
            let record = cursor
                .next(&piece)
                .map_err(|_| io::Error::other(Damage::Corrupt(offset as usize)))?;
            if !self.attached.iter().any(|attached| attached.contains(&offset)) {
                log.extend_from_slice(record.delimited);
            }
        }
        log.truncate((range.end - from.log) as usize);
        log.drain(..(range.start - from.log) as usize);
        Ok(log)
    }
}
