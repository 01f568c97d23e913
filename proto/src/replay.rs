//! The replay file: a header, and then a room's log with a checksum after each record.
//!
//! Each checksum carries on from the four bytes before its record, so that a record which is missing
//! or out of place shows too, and reading can begin at any record.

use crate::framing;
use crate::limits::ROOM_RECORD_BYTES;

const MAGIC: &[u8; 8] = b"TKREPLAY";
/// The format that is written.
pub const VERSION: u32 = 1;
/// A checksum, and the version, which stands in for one before the first record.
pub const CHECKSUM_BYTES: usize = 4;
/// What comes before the first record.
pub const HEADER_BYTES: usize = MAGIC.len() + CHECKSUM_BYTES;

/// Why a file cannot be played at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadReplay {
    /// It does not begin as one.
    #[error("not a tickshard replay")]
    NotAReplay,
    /// It is of this version of the format, which a later release writes.
    #[error("the replay is of format {0}, and this release reads up to format {VERSION}")]
    Version(u32),
}

/// Where a replay stops being readable. All before that byte is sound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    /// The file ends between two records.
    #[error("cut short at byte {0}")]
    Truncated(usize),
    /// It ends within the record that begins here, or that record's length is wrong.
    #[error("cut short or damaged at byte {0}")]
    Torn(usize),
    /// The record that begins here is not what was written.
    #[error("damaged at byte {0}")]
    Corrupt(usize),
}

impl Damage {
    /// Where it begins.
    pub fn byte(self) -> usize {
        let (Self::Truncated(byte) | Self::Torn(byte) | Self::Corrupt(byte)) = self;
        byte
    }
}

/// Turns a log into a file, piece by piece.
pub struct Writer {
    checksum: u32,
}

impl Writer {
    /// Appends the header.
    pub fn begin(out: &mut Vec<u8>) -> Self {
        out.extend(MAGIC.iter().chain(&VERSION.to_le_bytes()));
        Self { checksum: VERSION }
    }

    /// Goes on from where `cursor` has read `file` to.
    pub fn resume(file: &[u8], cursor: Cursor) -> Self {
        let before = file[..cursor.offset].last_chunk().expect("a cursor is after a checksum");
        Self { checksum: u32::from_le_bytes(*before) }
    }

    /// Appends the first record of `log`, and returns its size there. `None` if there is no whole one.
    pub fn put(&mut self, log: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        let record = &log[..framing::find(log, ROOM_RECORD_BYTES).ok()??.end];
        self.checksum = checksum(self.checksum, record);
        out.extend(record.iter().chain(&self.checksum.to_le_bytes()));
        Some(record.len())
    }
}

/// A place between two records of a file.
#[derive(Clone, Copy)]
pub struct Cursor {
    offset: usize,
}

/// A record whose checksum is right.
pub struct Record<'a> {
    /// As it is in the log, with its length.
    pub delimited: &'a [u8],
    /// An encoded `RoomRecord`.
    pub body: &'a [u8],
}

impl Cursor {
    /// Before the first record of a piece of a file that begins with the checksum before it.
    pub const PIECE: Self = Self { offset: CHECKSUM_BYTES };

    /// Before the first record of a whole file.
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

    /// Moves past the next record. The end of the file is [`Damage::Truncated`].
    pub fn next<'a>(&mut self, file: &'a [u8]) -> Result<Record<'a>, Damage> {
        if self.offset == file.len() {
            return Err(Damage::Truncated(self.offset));
        }
        let (torn, corrupt) = (Damage::Torn(self.offset), Damage::Corrupt(self.offset));
        let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?));
        let before = word(self.offset - CHECKSUM_BYTES).ok_or(torn)?;
        let rest = &file[self.offset..];
        let body = framing::find(rest, ROOM_RECORD_BYTES).or(Err(corrupt))?.ok_or(torn)?;
        let delimited = &rest[..body.end];
        if word(self.offset + body.end).ok_or(torn)? != checksum(before, delimited) {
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
