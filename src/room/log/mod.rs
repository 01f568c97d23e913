//! A room's log: the records that its outcome depends on, and the roster that they add up to.
//!
//! The tail of the log is in memory, and all of it is in the replay. A link is sent it from
//! whichever of the two has what the link needs next. Between those records the replay has notes, which
//! only a rebuild reads.

mod catch_up;
mod replay;
mod wal;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickshard_proto::limits::DATAGRAM_BYTES;
use tickshard_proto::link::Log;
use tickshard_proto::wire::{self, End, EndReason, RoomStatus, room_note, room_record};
use tickshard_proto::{RoomId, SeatId, Time, framing};
use tickshard_rules::engine::{Loader, Saver};
use tickshard_script::Script;

use super::io::{FromReplays, RoomEvent, RoomIo, SeatChange, SeatUpdate, ToReplays};
use super::roster::{Roster, RosterChange};
use crate::config::{LoadedMap, RoomSettings};
use crate::net::link::{Priority, ServerLink};
use catch_up::CatchUp;
use replay::ReplayWriter;
pub use wal::WalEntry;

/// A link that has been silent for this long is given no memory for pages of the replay.
const DORMANT: Duration = Duration::from_secs(2);

/// This much of the tail is kept free for the loadouts.
const SPARE_BYTES: u64 = 384 * 1024;

/// How far the log was after a tick.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    pub frames: u32,
}

/// What one link is shown in a tick.
#[derive(Clone, Copy)]
pub struct LogView<'a> {
    pub until: Mark,
    /// This is empty unless the lobby is due.
    pub lobby: &'a [u8],
    pub priority: Priority,
}

/// What becomes of the records that a room makes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// The room is as it was planned, so it can be opened again with no file.
    Unchanged,
    Recording,
    /// The room is being rebuilt, and whatever it makes is in its replay already.
    Replaying,
    /// The replay has its end, which no note may follow.
    Finished,
}

pub struct RoomLog {
    roster: Roster,
    tail: Log,
    tail_bytes: usize,
    has_loadouts: bool,
    /// The newest mark comes first.
    marks: VecDeque<Mark>,
    kept_marks: usize,
    replay: ReplayWriter,
    mode: Mode,
    /// How many changes of its seats the room has told the world of.
    seat_changes: u64,
    /// The seats and spectators whose links are behind the start of `tail`.
    catch_ups: BTreeMap<SeatId, CatchUp>,
}

impl RoomLog {
    pub fn new(
        first_record: wire::Roster,
        seat_data: Vec<wire::SeatData>,
        settings: &RoomSettings,
    ) -> Self {
        let furthest_look_back = settings.absent_after().max(settings.spectator_delay);
        let mut log = Self {
            roster: Roster::new(first_record.clone()),
            tail: Log::default(),
            tail_bytes: usize::MAX,
            has_loadouts: false,
            marks: VecDeque::new(),
            kept_marks: settings.ticks(furthest_look_back) as usize,
            replay: ReplayWriter::new(RoomId(first_record.room), settings.frame_hz, 0, 0),
            mode: Mode::Unchanged,
            seat_changes: 0,
            catch_ups: BTreeMap::new(),
        };
        log.append(room_record::Body::Roster(first_record));
        seat_data.into_iter().for_each(|data| _ = log.append(room_record::Body::SeatData(data)));
        // The data waits here until a seat joins, and must leave space for what comes then.
        log.tail_bytes = log.end() as usize + settings.history_kib as usize * 1024;
        log.mark(0);
        log
    }

    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    /// The offset that the next record will have.
    pub fn end(&self) -> u64 {
        self.tail.end()
    }

    /// Appends a record that leaves the roster as it is. The record is handed back, so that the
    /// caller can use its buffers again.
    pub fn append(&mut self, body: room_record::Body) -> Option<room_record::Body> {
        let record = wire::RoomRecord { body: Some(body) };
        if self.mode != Mode::Replaying {
            self.tail.append(&record, self.tail_bytes);
        }
        record.body
    }

    /// Has the replay keep what a rebuild needs to know of a seat or a spectator, or of the room.
    pub fn note(&mut self, seat: SeatId, body: room_note::Body) {
        if matches!(self.mode, Mode::Unchanged | Mode::Recording) {
            let note = wire::RoomNote { seat: seat.0.into(), body: Some(body) };
            self.insert(room_record::Body::Note(note));
            self.mode = Mode::Recording;
        }
    }

    /// Tells the world what has become of a seat's present player.
    pub fn announce(&mut self, seat: SeatId, change: SeatChange, io: &mut RoomIo) {
        self.seat_changes += 1;
        let (number, occupant) = (self.seat_changes, self.roster[seat].occupant.into());
        io.emit(RoomEvent::Seat(SeatUpdate { number, seat, occupant, change }.into()));
    }

    pub fn seat_changes(&self) -> u64 {
        self.seat_changes
    }

    /// This is the only way to change the roster. The game must be given the change too, since
    /// it puts a change of presence into the record of its next frame.
    pub fn change_roster(&mut self, change: RosterChange) {
        self.roster.apply(&change);
        match change {
            RosterChange::Loadout(loadout) => {
                self.has_loadouts = true;
                self.append(room_record::Body::Loadout(loadout));
            }
            RosterChange::Seating { seating, .. } => {
                self.append(room_record::Body::Seating(seating));
                if self.mode == Mode::Unchanged {
                    self.mode = Mode::Recording;
                }
                // A seat that is not ready may know of the newcomer, but of no loadout before it.
                if !self.has_loadouts {
                    self.marks[0].offset = self.end();
                }
            }
            RosterChange::Presence { .. } => {}
        }
    }

    /// See [`Roster::note_new_feature`].
    pub fn note_new_feature(&mut self, feature: &'static str) {
        self.roster.note_new_feature(feature);
    }

    /// Notes how far the log is after a tick of a room that has started.
    pub fn mark(&mut self, frames: u32) {
        self.marks.truncate(self.kept_marks);
        self.marks.push_front(Mark { offset: self.end(), frames });
    }

    /// Returns the mark from so many ticks ago, or the oldest that is kept. Until the room starts
    /// there is only one, before the first loadout.
    pub fn mark_before(&self, ticks: u32) -> Mark {
        self.marks.get(ticks as usize).or(self.marks.back()).copied().unwrap_or_default()
    }

    pub fn is_replay_lost(&self) -> bool {
        self.replay.why_lost().is_some()
    }

    /// Fails if the log from `offset` on is neither in memory nor in the replay.
    pub fn check_readable(&self, offset: u64) -> Result<(), End> {
        let Some(why) = self.replay.why_lost().filter(|_| offset < self.tail.start()) else {
            return Ok(());
        };
        let detail = format!("this client needs frames from the room's replay, but {why}");
        Err(End::new(EndReason::TooFarBehind, detail))
    }

    /// Sends the link of `reader` this tick's part of the log, as fast as its path takes it.
    pub fn send(
        &mut self,
        now: Time,
        reader: SeatId,
        link: &mut ServerLink,
        LogView { until, lobby, priority }: LogView<'_>,
        io: &mut RoomIo,
    ) {
        let acked = link.acked();
        if let Err(end) = self.check_readable(acked) {
            link.end(now, end, io.endpoint_mut());
        }
        let is_behind = acked < self.tail.start();
        let is_idle = link.is_ended() || is_behind && link.silence(now) > DORMANT;
        if is_idle || !is_behind {
            self.catch_ups.remove(&reader);
        }
        let source = match (is_idle, is_behind) {
            (true, _) => return,
            (false, false) => &self.tail,
            (false, true) => {
                let catch_up = self.catch_ups.entry(reader).or_default();
                catch_up.advance(acked, link.sent(), |range| self.replay.read(range, io));
                catch_up.pages()
            }
        };
        let is_far_behind = until.offset > link.sent() + DATAGRAM_BYTES as u64;
        let status = RoomStatus {
            lobby: Bytes::copy_from_slice(lobby),
            newest_frame: if is_far_behind { until.frames } else { 0 },
            ..RoomStatus::default()
        };
        let part = (source, until.offset.min(source.end()));
        link.send(now, part, status, priority, io.endpoint_mut());
    }

    pub fn handle_replays(&mut self, answer: FromReplays) {
        match answer {
            FromReplays::Page { offset, bytes, .. } => {
                self.catch_ups.values_mut().for_each(|reader| reader.handle_page(offset, &bytes));
            }
            FromReplays::Lost { why, .. } => self.replay.lose(why),
        }
    }

    /// Writes new records ahead, and saves them if their time has come, or at once if `is_urgent`.
    /// Call it every tick.
    pub fn save(&mut self, is_urgent: bool, io: &mut RoomIo) {
        if matches!(self.mode, Mode::Recording | Mode::Finished) {
            self.replay.save(&self.tail, is_urgent, io);
        }
    }

    /// Makes the records so far safe from a crash. Call it before a client is sent anything outside a tick.
    pub fn write_ahead(&mut self, io: &mut RoomIo) {
        if matches!(self.mode, Mode::Recording | Mode::Finished) {
            self.replay.write_ahead(&self.tail, io);
        }
    }

    /// Saves all records now. Returns their size, which is 0 for a room that needs no replay yet, or
    /// `None` if the replay is lost.
    pub fn flush(&mut self, io: &mut RoomIo) -> Option<u64> {
        if self.mode != Mode::Unchanged {
            self.replay.flush(&self.tail, true, io);
        }
        self.replay.position()
    }

    /// Saves at once if the memory would otherwise run short, as it can in a room with no ticks.
    pub fn save_if_filling(&mut self, io: &mut RoomIo) {
        if self.replay.unsaved(&self.tail) + SPARE_BYTES > self.tail_bytes as u64 {
            self.save(true, io);
        }
    }

    /// Names a map in the log, and has the replay keep its bytes. Those never take the room's memory.
    pub fn keep_map(&mut self, name: &str, map: &LoadedMap, io: &mut RoomIo) {
        self.append(room_record::Body::Map(wire::MapName {
            name: name.into(),
            hash: map.hash.clone(),
        }));
        self.attach(map.replay_records.clone(), &map.hash, io);
    }

    pub fn keep_script(&mut self, script: &Script, io: &mut RoomIo) {
        self.attach(script.replay_records().clone(), script.hash(), io);
    }

    /// Has the replay keep `records` at this point of the log. No client is sent them.
    pub fn attach(&mut self, records: Bytes, hash: &str, io: &mut RoomIo) {
        if self.mode != Mode::Replaying {
            self.replay.attach(&self.tail, records, hash, io);
        }
    }

    /// Saves the rest, followed by `end`, which only the replay has as a record.
    /// A room that nobody has joined has nothing to lose, so a loss is reported only if it `matters`.
    pub fn finish(&mut self, end: &End, matters: bool, io: &mut RoomIo) {
        if self.mode != Mode::Replaying {
            self.insert(room_record::Body::End(end.clone()));
            self.replay.flush(&self.tail, matters, io);
            self.mode = Mode::Finished;
        }
    }

    /// Frees all but the roster, and lets the replay be removed in its time.
    pub fn close(&mut self, io: &mut RoomIo) {
        self.replay.close(io);
        (self.tail, self.marks, self.catch_ups) = Default::default();
        self.mode = Mode::Unchanged;
    }

    /// The room goes on with a copy of its replay, on another host.
    pub fn abandon(self, io: &mut RoomIo) {
        let room = self.roster.room();
        WalEntry { room, position: WalEntry::CLOSED, records: &[] }.put(io.poll_wal());
        io.ask_replays(ToReplays::Abandon(room));
    }

    /// Has the replay's present end go with the next checkpoint, unless it is lost.
    pub fn mark_checkpoint(&mut self, io: &mut RoomIo) -> bool {
        self.replay.mark_checkpoint(&self.tail, io)
    }

    pub fn keep_checkpoint(&self, state: Vec<u8>, io: &mut RoomIo) {
        io.ask_replays(ToReplays::Checkpoint { room: self.roster.room(), state });
    }

    pub fn save_state(&self, to: &mut Saver) {
        to.put(&(self.roster.entries(), &self.marks, self.end(), self.seat_changes));
    }

    // These are for a rebuild.

    /// Forgets what the room has logged as it opened, since that will be read from its replay.
    pub fn begin_replay(&mut self) {
        (self.tail, self.mode) = (Log::default(), Mode::Replaying);
    }

    /// Takes a record of the log as the replay has it. One of the `setup` is shown to every client.
    pub fn extend(&mut self, delimited: &[u8], is_setup: bool) {
        self.tail_bytes += if is_setup { delimited.len() } else { 0 };
        self.tail.extend(delimited, self.tail_bytes);
        if is_setup {
            self.marks[0].offset = self.end();
        }
    }

    pub fn restore_state(&mut self, from: &mut Loader<'_>) -> Result<(), String> {
        let (entries, end);
        (entries, self.marks, end, self.seat_changes) = from.take()?;
        self.roster.restore(entries);
        self.tail = Log::starting_at(end);
        Ok(())
    }

    /// Goes on with a replay that has so many bytes of records.
    pub fn end_replay(&mut self, position: u64, has_ended: bool, frame_hz: u32, io: &mut RoomIo) {
        let (room, offset) = (self.roster.room(), self.end());
        self.replay = ReplayWriter::new(room, frame_hz, position, offset);
        self.mode = if has_ended { Mode::Finished } else { Mode::Recording };
        io.ask_replays(ToReplays::Reopen { room, offset });
    }

    fn insert(&mut self, body: room_record::Body) {
        let mut record = Vec::new();
        framing::put(&mut record, &wire::RoomRecord { body: Some(body) });
        self.replay.insert(&self.tail, &record);
    }
}

/// Whether an encoded `RoomRecord` of a replay is part of the room's log, and so has an offset.
pub fn is_in_log(record: &[u8]) -> bool {
    // These are the fields `end`, `map_piece`, `script_piece`, `script`, `referee` and `note`.
    let field = prost::encoding::decode_key(&mut &record[..]).map(|(field, _)| field);
    !matches!(field, Ok(4 | 13..=16 | 18))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::{loadout, log};

    fn append_frames(log: &mut RoomLog, count: u32, bytes: usize) {
        for frames in 1..=count {
            let frame = wire::Frame { inputs: vec![0; bytes].into(), ..Default::default() };
            log.append(room_record::Body::Frame(frame));
            log.mark(frames);
        }
    }

    #[test]
    fn a_loadout_changes_the_roster_and_the_log_together() {
        let mut log = log(&[0, 1]);
        let before = log.end();
        log.change_roster(loadout(1));
        assert!(log.end() > before);
        assert!(log.roster()[SeatId(1)].is_ready && !log.roster()[SeatId(0)].is_ready);
    }

    #[test]
    fn marks_reach_back_as_far_as_the_spectators_delay() {
        let mut log = log(&[0]);
        append_frames(&mut log, 1000, 1);
        let frames = [0, 300, 5000].map(|ticks| log.mark_before(ticks).frames);
        assert_eq!(frames, [1000, 700, 700]);
    }

    #[test]
    fn a_lost_replay_matters_only_for_what_has_left_the_memory() {
        let mut log = log(&[0]);
        log.handle_replays(FromReplays::Lost { room: RoomId(1), why: "the disk is full".into() });
        assert_eq!(log.check_readable(0), Ok(()));
        append_frames(&mut log, 300, 4000);
        assert_eq!(log.check_readable(0).unwrap_err().reason(), EndReason::TooFarBehind);
        assert_eq!(log.check_readable(log.end()), Ok(()));
    }
}
