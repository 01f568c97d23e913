//! The replay file, which is a header and then a room's log, with a checksum after each record.
//!
//! Each checksum is seeded with the four bytes before its record. So a record that is missing or
//! out of place is detected too, and reading can still begin at any record.

use crate::framing;
use crate::limits::ROOM_RECORD_BYTES;

const MAGIC: &[u8; 8] = b"TKREPLAY";
/// The version of the format that this release writes.
pub const VERSION: u32 = 1;
/// The size of a checksum. The version has the same size, and seeds the first record's checksum.
pub const CHECKSUM_BYTES: usize = 4;
/// The size of the header, which is the magic bytes and the version.
pub const HEADER_BYTES: usize = MAGIC.len() + CHECKSUM_BYTES;

/// Why a file cannot be played at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadReplay {
    /// The file does not begin with a replay's header.
    #[error("not a tickshard replay")]
    NotAReplay,
    /// The file has this version of the format, which only a later release can read.
    #[error("the replay is of format {0}, and this release reads up to format {VERSION}")]
    Version(u32),
}

/// Where a replay stops being readable. Everything before that byte is intact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    /// The file ends between two records.
    #[error("cut short at byte {0}")]
    Truncated(usize),
    /// The file ends within the record that begins here, or that record's length is wrong.
    #[error("cut short or damaged at byte {0}")]
    Torn(usize),
    /// The record that begins here is not what was written.
    #[error("damaged at byte {0}")]
    Corrupt(usize),
}

impl Damage {
    /// The offset in the file at which the damage begins.
    pub fn byte(self) -> usize {
        let (Self::Truncated(byte) | Self::Torn(byte) | Self::Corrupt(byte)) = self;
        byte
    }
}

/// Turns a log into a file, one record at a time.
pub struct Writer {
    checksum: u32,
}

impl Writer {
    /// Appends the header.
    pub fn begin(out: &mut Vec<u8>) -> Self {
        out.extend(MAGIC.iter().chain(&VERSION.to_le_bytes()));
        Self { checksum: VERSION }
    }

    /// Makes a writer that continues `file` from the position of `cursor`.
    pub fn resume(file: &[u8], cursor: Cursor) -> Self {
        let before = file[..cursor.offset].last_chunk().expect("a cursor is after a checksum");
        Self { checksum: u32::from_le_bytes(*before) }
    }

    /// Appends the first record of `log` and its checksum. Returns the bytes that the record takes
    /// in `log`, or `None` if `log` has no whole record.
    pub fn put(&mut self, log: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        let record = &log[..framing::find(log, ROOM_RECORD_BYTES).ok()??.end];
        self.checksum = checksum(self.checksum, record);
        out.extend(record.iter().chain(&self.checksum.to_le_bytes()));
        Some(record.len())
    }
}

/// A position between two records of a file.
#[derive(Clone, Copy)]
pub struct Cursor {
    offset: usize,
}

/// A record whose checksum is right.
pub struct Record<'a> {
    /// The record with its length prefix, as it is in the log.
    pub delimited: &'a [u8],
    /// An encoded `RoomRecord`.
    pub body: &'a [u8],
}

impl Cursor {
    /// The cursor for an excerpt of a file. The excerpt must begin with the checksum that comes
    /// before its first record.
    pub const EXCERPT: Self = Self { offset: CHECKSUM_BYTES };

    /// Checks the header of a whole file, and returns the position of its first record.
    pub fn open(file: &[u8]) -> Result<Self, BadReplay> {
        let version = file.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk);
        match u32::from_le_bytes(*version.ok_or(BadReplay::NotAReplay)?) {
            VERSION => Ok(Self { offset: HEADER_BYTES }),
            0 => Err(BadReplay::NotAReplay),
            other => Err(BadReplay::Version(other)),
        }
    }

    /// How much of the file has been read.
    pub fn offset(self) -> usize {
        self.offset
    }

    /// Reads the next record. At the end of the file, it returns [`Damage::Truncated`].
    pub fn next<'a>(&mut self, file: &'a [u8]) -> Result<Record<'a>, Damage> {
        if self.offset == file.len() {
            return Err(Damage::Truncated(self.offset));
        }
        let (torn, corrupt) = (Damage::Torn(self.offset), Damage::Corrupt(self.offset));
        let read_u32 = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?));
        let before = read_u32(self.offset - CHECKSUM_BYTES).ok_or(torn)?;
        let rest = &file[self.offset..];
        let body = framing::find(rest, ROOM_RECORD_BYTES).or(Err(corrupt))?.ok_or(torn)?;
        let delimited = &rest[..body.end];
        if read_u32(self.offset + body.end).ok_or(torn)? != checksum(before, delimited) {
            return Err(corrupt);
        }
        self.offset += body.end + CHECKSUM_BYTES;
        Ok(Record { delimited, body: &rest[body] })
    }
}

fn checksum(before: u32, record: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(before);
    hasher.update(record);
    hasher.finalize()
}
