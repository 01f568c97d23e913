//! Making a replay whole that a crash cut short.

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use prost::Message;
use tickshard_proto::framing;
use tickshard_proto::replay::{Cursor, HEADER_BYTES, Writer};
use tickshard_proto::wire::{End, RoomRecord, room_record::Body};

/// Cuts off what is torn, adds the `end` for its frames unless it has one, and returns how many frames or ticks it has.
/// A file with not one record is removed.
pub fn seal(path: &Path, end: &dyn Fn(u32) -> End) -> io::Result<u32> {
    let bytes = std::fs::read(path)?;
    if bytes.len() <= HEADER_BYTES {
        return std::fs::remove_file(path).map(|()| 0);
    }
    let (mut cursor, mut frames) = (Cursor::open(&bytes).map_err(io::Error::other)?, 0);
    while let Ok(record) = cursor.next(&bytes) {
        match RoomRecord::decode(record.body)?.body {
            Some(Body::Frame(_) | Body::ArenaTick(_)) => frames += 1,
            Some(Body::End(_)) => return Ok(frames),
            _ => {}
        }
    }
    if cursor.offset() == HEADER_BYTES {
        return std::fs::remove_file(path).map(|()| 0);
    }
    let (mut record, mut tail) = (Vec::new(), Vec::new());
    framing::put(&mut record, &RoomRecord { body: Some(Body::End(end(frames))) });
    Writer::resume(&bytes, cursor).put(&record, &mut tail);
    let (file, sound) = (OpenOptions::new().write(true).open(path)?, cursor.offset() as u64);
    file.set_len(sound)?;
    file.write_all_at(&tail, sound).map(|()| frames)
}
