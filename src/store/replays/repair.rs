//! Repairs a replay that a crash cut short, so that it has only whole records and an end.

use std::io;
use std::path::Path;

use tickshard_proto::replay::HEADER_BYTES;
use tickshard_proto::wire::{End, EndReason, RoomRecord, room_record::Body};
use tickshard_proto::{RoomId, framing};

use super::checkpoint::Checkpoint;
use super::files;
use super::intact::IntactRecords;

/// How a replay must end, according to its room's stored result.
#[derive(Clone)]
pub struct ExpectedEnd {
    pub end: End,
    /// How many frames the whole replay has.
    pub frames: u32,
    /// The last record before the end. The file may lack it, because it is written only after the
    /// result has been stored.
    pub last_record: Option<RoomRecord>,
}

/// The end of a room that was open when its server died.
pub fn crashed() -> End {
    End::new(EndReason::Crashed, "the server died while the room was open")
}

/// Cuts a torn record off a room's replay, adds what it lacks of the `expected` end, and returns
/// how many frames or ticks it has.
///
/// With no expected end, or with earlier frames missing, the replay ends as crashed. A file that
/// has no whole record is removed.
pub fn repair(data: &Path, room: RoomId, expected: Option<&ExpectedEnd>) -> u32 {
    Checkpoint::remove(data, room);
    repair_file(&files::path(data, room), expected).unwrap_or_else(|error| {
        if error.kind() != io::ErrorKind::NotFound {
            tracing::warn!(%room, %error, "cannot end a replay");
        }
        0
    })
}

fn repair_file(path: &Path, expected: Option<&ExpectedEnd>) -> io::Result<u32> {
    if std::fs::metadata(path)?.len() <= HEADER_BYTES as u64 {
        return std::fs::remove_file(path).map(|()| 0);
    }
    let mut records = IntactRecords::open_locked(path)?;
    let (mut frames, mut last) = (0, None);
    while let Some(record) = records.read()? {
        if let Some(Body::End(_)) = record.body {
            return Ok(frames);
        }
        frames += frames_in(&record);
        if !matches!(record.body, Some(Body::Note(_))) {
            last = Some(record);
        }
    }
    let Some(last) = last else { return std::fs::remove_file(path).map(|()| 0) };

    let missing = expected.and_then(|expected| {
        let comes_next = |record: &&RoomRecord| {
            **record != last && frames + frames_in(record) == expected.frames
        };
        expected.last_record.as_ref().filter(comes_next)
    });
    frames += missing.map_or(0, frames_in);
    let whole = expected.filter(|expected| frames >= expected.frames);
    let end = whole.map_or_else(crashed, |expected| expected.end.clone());

    let mut tail = Vec::new();
    for record in missing.into_iter().chain([&RoomRecord { body: Some(Body::End(end)) }]) {
        framing::put(&mut tail, record);
    }
    records.append(&tail).map(|()| frames)
}

fn frames_in(record: &RoomRecord) -> u32 {
    matches!(record.body, Some(Body::Frame(_) | Body::ArenaTick(_))).into()
}
