//! The interface between a room and its kind of game, which is lockstep or an arena.
//!
//! The room keeps the life cycle, the links and the log. The game turns what the seats send into
//! frames of that log, decides what each seat is sent, and gives the verdict.

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::limits::PAYLOAD_BYTES;
use tickshard_proto::wire::seat_record::Body;
use tickshard_proto::wire::{self, End, Presence, SeatStatus, Verdict, room_record};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::engine::{Loader, Saver};
use tickshard_script::Script;

use super::io::RoomIo;
use super::log::RoomLog;
use super::rebuild::RulesSource;
use super::requests::{Denied, PauseState, RulesCall};
use super::result::{RoomResult, SeatInspection, SeatResult};
use super::roster::{RosterChange, RosterEntry};
use super::seat::Seat;
use crate::net::link::{LinkEvent, ServerLink};

/// The most records that are taken from one seat in a tick, or that wait in its queue. Further
/// ones wait in the link's buffer, and beyond that at the client.
pub const RECORDS_PER_SEAT: usize = 256;

/// The parts of its room that a game works with during a call.
pub struct GameContext<'a> {
    pub age: Duration,
    /// These are in the order of the roster.
    pub seats: &'a mut Vec<Seat>,
    pub log: &'a mut RoomLog,
    pub io: &'a mut RoomIo,
}

/// Who sent a record, and when it is taken.
#[derive(Clone, Copy)]
pub struct RecordOrigin<'a> {
    pub sender: &'a RosterEntry,
    /// The offset in the sender's own log at which the record ends.
    pub end_offset: u64,
    pub tick_due: Time,
    pub is_running: bool,
}

/// One spectator's link in one tick.
pub struct SpectatorTurn<'a> {
    pub index: usize,
    pub link: &'a mut ServerLink,
    /// This is empty unless the lobby is due.
    pub lobby: &'a [u8],
    /// How the room has ended, if it has. The spectator is told that after all the rest.
    pub end: Option<&'a End>,
}

/// The groups of methods are in the order in which a room calls them.
pub trait Game: Send {
    /// How many frames have been played. In an arena, a frame is one tick of the rules.
    fn frames(&self) -> u32;

    /// Touches the memory that a tick needs, so that the processor fetches it all at once.
    fn prefetch(&self) {}

    // These are called as packets arrive.

    /// How many inputs or commands the seat has sent so far, over all of its links.
    fn inputs_taken(&self, seat: SeatId) -> u64;

    /// Returns the offset from which a new link is sent its log, or why there can be no such link.
    /// `received` is from the client's resume, or else 0.
    fn link_offset(&self, received: u64, log: &RoomLog) -> Result<u64, End>;

    /// Counts inputs that a seat's client was told of as taken, and that a crash has lost. Their
    /// sender has gone, or they were never going to be played.
    fn skip_inputs(&mut self, seat: SeatId, count: u64);

    /// The seat has a new link. Its client knows nothing yet, unless it has `received` something.
    fn handle_new_link(&mut self, now: Time, seat: SeatId, received: u64, room: GameContext<'_>);

    /// The seat's own log has arrived up to `_offset`.
    fn handle_bytes(&mut self, _: Time, _: SeatId, _offset: u64) {}

    /// Returns the frames that the client has run and how much it has acknowledged, as far as
    /// `status` can be believed. Its link has had the offset `acked` acknowledged.
    fn handle_status(
        &mut self,
        now: Time,
        id: SeatId,
        acked: u64,
        status: &SeatStatus,
    ) -> (u32, u64);

    // These are called for the backend.

    /// Says whether a newcomer may have the seat that the room has found for it.
    fn admit_newcomer(&mut self, _: &wire::Seating, _: &mut RoomLog) -> Result<(), Denied> {
        Ok(())
    }

    fn set_paused(&mut self, _is_paused: bool) -> Result<PauseState, Denied> {
        Err(Denied::NotPausable)
    }

    /// Returns the rules' reply. A running room calls this only as its tick begins.
    fn call(&mut self, _: RulesCall, _: GameContext<'_>) -> Result<String, Denied> {
        Err(Denied::NoRules)
    }

    /// Keeps an outcome or new settings for the rules' next tick.
    fn handle_backend(&mut self, _: wire::BackendInput) {}

    /// Has another version of the game's script take over after so many ticks.
    fn reload_script(&mut self, _: Arc<Script>, _after_ticks: u32) {}

    // These are called in a tick.

    /// How many of the seat's records wait for a later frame.
    fn queued(&self, _: SeatId) -> usize {
        0
    }

    /// Takes a record other than a loadout or a leave. An error ends the sender's link.
    fn handle_record(&mut self, record: Body, origin: RecordOrigin<'_>) -> Result<(), String>;

    /// Says whether a seat that is ready, and has neither left nor timed out, keeps up.
    fn judge_presence(&self, id: SeatId, seat: &Seat, age: Duration, log: &RoomLog) -> Presence;

    fn handle_roster_change(&mut self, change: &RosterChange, age: Duration);

    /// Returns true if the running room is paused for this tick, and so has no frame.
    fn spend_pause(&mut self, _: Time, _: GameContext<'_>) -> bool {
        false
    }

    /// Plays one frame into the log. Returns the verdict if that frame was the last, and an error
    /// if the game cannot go on.
    fn run(&mut self, room: GameContext<'_>) -> Result<Option<Verdict>, End>;

    /// Sends every seat what it is owed. Until the room starts there is a `lobby`, which is empty
    /// on the ticks on which it is not due.
    fn send(&mut self, now: Time, lobby: Option<&[u8]>, room: GameContext<'_>);

    // These are called for spectators.

    /// A token was given out for the next spectator, who is to follow `_seat`.
    fn add_spectator(&mut self, _seat: Option<SeatId>, _: &RoomLog) {}

    fn handle_spectator_event(&mut self, _index: usize, _: LinkEvent, _: &RoomLog) {}

    /// Sends a spectator the game as it was some seconds ago.
    fn show(&mut self, now: Time, turn: SpectatorTurn<'_>, log: &mut RoomLog, io: &mut RoomIo);

    // These are called as the room ends.

    /// Gives a running game one chance to reach a verdict before the room is aborted for `end`.
    fn last_word(&mut self, end: &End, room: GameContext<'_>) -> Result<Option<Verdict>, End>;

    /// Whether the seat has a report of the end that counts.
    fn has_voted(&self, _: SeatId) -> bool {
        false
    }

    /// The frame that has been begun and not logged, in a game that keeps its last one back.
    fn kept_frame(&mut self, _: &mut RoomIo) -> Option<wire::Frame> {
        None
    }

    /// Adds to the room's result what only the game knows. No frame is played after this.
    fn complete_result(&mut self, result: &mut RoomResult, room: GameContext<'_>);

    /// Adds what only the game knows to the result of a seat's present player.
    fn complete_seat_result(&self, _: SeatId, _: &mut SeatResult) {}

    /// Queues the verdict for the seats, now that the result is stored.
    fn announce_verdict(&mut self, verdict: Verdict, room: GameContext<'_>);

    /// The offset at which the log that this seat is sent ends.
    fn log_end(&self, seat: SeatId, log: &RoomLog) -> u64;

    /// Returns a record for the replay to have before `_end`.
    fn closing_record(&self, _end: &End) -> Option<room_record::Body> {
        None
    }

    // These are called for a rebuild.

    /// Saves the game right after a frame. Returns false if its rules cannot be saved.
    fn save_state(&mut self, to: &mut Saver) -> bool;

    /// Takes that into a game which has replayed the same room's first frames.
    fn restore_state(
        &mut self,
        from: &mut Loader<'_>,
        source: &mut RulesSource,
        room: GameContext<'_>,
    ) -> Result<(), String>;

    /// Does again what the game did for a record. The room has applied any change of its roster.
    fn replay(
        &mut self,
        record: room_record::Body,
        source: &mut RulesSource,
        room: GameContext<'_>,
    ) -> Result<(), String>;

    /// Gets ready to go on after the last record. Returns what [`handle_status`](Self::handle_status)
    /// would give as acknowledged by a client that has everything.
    fn end_replay(&mut self, is_decided: bool, room: GameContext<'_>) -> Result<u64, String>;

    // These are called for the console and the metrics.

    /// A game that cannot be paused has none.
    fn pause_state(&self) -> Option<PauseState> {
        None
    }

    /// Adds what only the game knows of a seat, and returns the newest frame that it can have.
    fn inspect(&self, seat: SeatId, inspection: &mut SeatInspection) -> u32;
}

/// Every change of the roster passes here, so that the game and the log cannot disagree.
pub fn change_roster(change: RosterChange, age: Duration, game: &mut dyn Game, log: &mut RoomLog) {
    game.handle_roster_change(&change, age);
    log.change_roster(change);
}

/// Refuses a loadout or a report that is too large.
pub fn check_payload(payload: &[u8]) -> Result<(), String> {
    if payload.len() > PAYLOAD_BYTES {
        return Err(format!("a payload is over the limit of {PAYLOAD_BYTES} bytes"));
    }
    Ok(())
}
