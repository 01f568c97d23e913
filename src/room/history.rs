//! A room's log through time: the tail that is in memory, where it stood at each recent tick, and
//! handing it to the thread that keeps the replays.

use std::collections::VecDeque;
use std::ops::Range;

use tickshard_proto::link::Log;
use tickshard_proto::wire::{self, End, EndReason, room_record};
use tickshard_proto::{RoomId, framing};

use super::{Endpoint, News};
use crate::config::RoomSettings;

/// The log is handed over once a second, or as soon as this much of it is waiting.
const HANDOVER_BYTES: u64 = 64 * 1024;

/// What a shard asks of the replays. They are done in order, so a read sees all that was handed over.
pub enum ToReplays {
    /// Whole records, from this offset of the log on. Offset 0 begins the file.
    Append { room: RoomId, offset: u64, bytes: Vec<u8> },
    /// Answered with a `Page` or with `Lost`.
    Read { room: RoomId, range: Range<u64> },
    /// Nothing more will be appended or read.
    Close(RoomId),
}

pub enum FromReplays {
    Page {
        room: RoomId,
        offset: u64,
        bytes: Vec<u8>,
    },
    /// The file could not be written or read, for this reason.
    Lost {
        room: RoomId,
        why: String,
    },
}

/// How far the log was after a tick.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub offset: u64,
    pub frames: u32,
}

pub struct History {
    room: RoomId,
    pub log: Log,
    keep_bytes: usize,
    /// Newest first.
    marks: VecDeque<Mark>,
    keep_marks: usize,
    /// The offset up to which the replay has the log, and the ticks since that moved.
    saved: u64,
    unsaved_ticks: u32,
    /// Until a seat has joined, nothing is saved, so that such a room holds no file.
    pub is_joined: bool,
    /// Why the replay cannot be relied on.
    lost: Option<String>,
}

impl History {
    pub fn new(room: RoomId, settings: &RoomSettings, roster: wire::Roster) -> Self {
        let mut history = Self {
            room,
            log: Log::default(),
            keep_bytes: settings.history_kib as usize * 1024,
            marks: VecDeque::new(),
            keep_marks: settings.ticks(settings.away_after.max(settings.spectator_delay)) as usize,
            saved: 0,
            unsaved_ticks: settings.frame_hz,
            is_joined: false,
            lost: None,
        };
        history.append(room_record::Body::Roster(roster));
        history.mark(Mark { offset: history.log.end(), frames: 0 });
        history
    }

    pub fn append(&mut self, body: room_record::Body) {
        self.append_record(&wire::RoomRecord { body: Some(body) });
    }

    pub fn append_record(&mut self, record: &wire::RoomRecord) {
        self.log.append(record, self.keep_bytes);
    }

    pub fn mark(&mut self, mark: Mark) {
        self.marks.truncate(self.keep_marks);
        self.marks.push_front(mark);
    }

    /// The mark from so many before the latest, or else the first.
    pub fn ago(&self, marks: u32) -> Mark {
        self.marks.get(marks as usize).or(self.marks.back()).copied().unwrap_or_default()
    }

    /// Why a client that needs the log from `offset` on cannot have it, if so.
    pub fn lacks(&self, offset: u64) -> Option<End> {
        let why = self.lost.as_ref().filter(|_| offset < self.log.start())?;
        let detail = format!("this client needs frames from the room's replay, but {why}");
        Some(End::new(EndReason::TooFarBehind, detail))
    }

    /// Asks for as much of `range` as the replay has. False if that has to wait.
    pub fn request(&self, range: Range<u64>, endpoint: &mut Endpoint) -> bool {
        let range = range.start..range.end.min(self.saved);
        let asked = !range.is_empty() && !endpoint.replays_are_behind();
        if asked {
            endpoint.replays.push_back(ToReplays::Read { room: self.room, range });
        }
        asked
    }

    /// Called each tick. While the disk is behind, the tail holds what has not been saved.
    pub fn save(&mut self, frame_hz: u32, endpoint: &mut Endpoint) {
        self.unsaved_ticks += 1;
        let unsaved = self.log.end() - self.saved;
        let due = unsaved >= HANDOVER_BYTES || unsaved > 0 && self.unsaved_ticks >= frame_hz;
        if due
            && self.is_joined
            && (!endpoint.replays_are_behind() || self.saved < self.log.start())
        {
            self.hand_over(None, endpoint);
        }
    }

    /// Like [`save`](Self::save), but hands over whatever is waiting.
    pub fn save_now(&mut self, frame_hz: u32, endpoint: &mut Endpoint) {
        self.unsaved_ticks = frame_hz;
        self.save(frame_hz, endpoint);
    }

    /// Saves the rest, and how the room ended, which only the replay has as a record.
    pub fn finish(&mut self, end: &End, endpoint: &mut Endpoint) {
        self.hand_over(
            Some(wire::RoomRecord { body: Some(room_record::Body::End(end.clone())) }),
            endpoint,
        );
    }

    /// Frees the log, and lets the replay be removed in its time.
    pub fn close(&mut self, endpoint: &mut Endpoint) {
        if self.saved > 0 {
            endpoint.replays.push_back(ToReplays::Close(self.room));
        }
        (self.log, self.marks) = Default::default();
    }

    pub fn lose(&mut self, why: String) {
        self.lost.get_or_insert(why);
    }

    fn hand_over(&mut self, last: Option<wire::RoomRecord>, endpoint: &mut Endpoint) {
        if self.lost.is_some() {
            return;
        }
        // A disk that hangs gets no new file, so what waits for it is bounded by the rooms that it had.
        if self.saved < self.log.start() || self.saved == 0 && endpoint.replays_are_behind() {
            let why = "the disk did not keep up with it";
            // The replay of a room that nobody joined has nothing to lose.
            endpoint.news.extend(self.is_joined.then(|| News::ReplayLost(why.into())));
            return self.lose(why.into());
        }
        let mut bytes = Vec::with_capacity((self.log.end() - self.saved) as usize);
        self.log.copy(self.saved..self.log.end(), &mut bytes);
        last.iter().for_each(|record| framing::put(&mut bytes, record));
        endpoint.replays.push_back(ToReplays::Append {
            room: self.room,
            offset: self.saved,
            bytes,
        });
        (self.saved, self.unsaved_ticks) = (self.log.end(), 0);
    }
}
