//! What the backend is told of a room that has ended.

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::wire::{self, End, Presence};

use super::lockstep::Desync;

#[derive(Clone, Debug)]
pub struct RoomResult {
    pub end: End,
    pub frames: u32,
    /// `None` if it was aborted.
    pub verdict: Option<wire::Verdict>,
    pub seats: Vec<SeatResult>,
    pub desyncs: Vec<Desync>,
    /// The record that the replay gets only once this is stored: the frame with the verdict, or an arena's last
    /// checksum. It is stored with the result, so that the replay can be made whole after a crash.
    pub last_record: Option<wire::RoomRecord>,
}

#[derive(Clone, Debug)]
pub struct SeatResult {
    pub presence: Presence,
    /// Away or offline, and not counting the time after it left.
    pub away: Duration,
    /// `None` if it was online at the end; else how it went, and the frame since which it has been as it is.
    pub exit: Option<(Exit, u32)>,
    pub report: Option<Bytes>,
    /// The room's frame when the report came.
    pub report_frame: Option<u32>,
    /// It quit, and so its report does not count.
    pub withdrawn: bool,
    /// It was in a clear minority at a check.
    pub desynced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Left,
    Kicked,
    NeverReady,
    /// It fell behind or silent.
    Dropped,
}
