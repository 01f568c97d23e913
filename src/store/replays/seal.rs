//! Making a replay whole that a crash cut short.

use std::fs::OpenOptions;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use prost::Message;
use tickshard_proto::framing;
use tickshard_proto::replay::{Cursor, HEADER_BYTES, Writer};
use tickshard_proto::wire::{End, RoomRecord, room_record::Body};

/// What a room's stored result says of its replay.
pub struct Ending {
    pub end: End,
    /// Of the whole replay.
    pub frames: u32,
    /// The last before the end. The file may lack it, since it is written after the result.
    pub last_record: Option<RoomRecord>,
}

/// Cuts off what is torn, adds what it lacks of its `ending`, and returns how many frames or ticks it has. One that has
/// no ending, or lacks earlier frames, ends as crashed. A file with not one record is removed.
pub fn seal(path: &Path, ending: Option<&Ending>) -> io::Result<u32> {
    let bytes = std::fs::read(path)?;
    if bytes.len() <= HEADER_BYTES {
        return std::fs::remove_file(path).map(|()| 0);
    }
    let mut cursor = Cursor::open(&bytes).map_err(io::Error::other)?;
    let (mut frames, mut last) = (0, None);
    while let Ok(record) = cursor.next(&bytes) {
        let record = RoomRecord::decode(record.body)?;
        if let Some(Body::End(_)) = record.body {
            return Ok(frames);
        }
        frames += frames_in(&record);
        last = Some(record);
    }
    let Some(last) = last else { return std::fs::remove_file(path).map(|()| 0) };

    let missing = ending.and_then(|ending| {
        let comes_next =
            |record: &&RoomRecord| **record != last && frames + frames_in(record) == ending.frames;
        ending.last_record.as_ref().filter(comes_next)
    });
    frames += missing.map_or(0, frames_in);
    let whole = ending.filter(|ending| frames >= ending.frames);
    let end = whole.map_or_else(super::crashed, |ending| ending.end.clone());

    let (mut writer, mut tail) = (Writer::resume(&bytes, cursor), Vec::new());
    for record in missing.into_iter().chain([&RoomRecord { body: Some(Body::End(end)) }]) {
        let mut delimited = Vec::new();
        framing::put(&mut delimited, record);
        writer.put(&delimited, &mut tail);
    }
    let (file, sound) = (OpenOptions::new().write(true).open(path)?, cursor.offset() as u64);
    file.set_len(sound)?;
    file.write_all_at(&tail, sound).map(|()| frames)
}

fn frames_in(record: &RoomRecord) -> u32 {
    matches!(record.body, Some(Body::Frame(_) | Body::ArenaTick(_))).into()
}
