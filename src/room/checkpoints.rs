//! A running room saves its state every few seconds, so that a rebuild has only the records since then
//! to replay. That saves time and nothing else: the log alone is always enough.

use std::time::Duration;

use tickshard_proto::RoomId;
use tickshard_rules::engine::{Loader, Saver};

use super::Room;
use super::game::GameContext;
use super::io::RoomIo;
use super::lifecycle::Lifecycle;
use super::rebuild::RulesSource;
use crate::config::{RoomKind, RoomSettings};

/// A checkpoint of another release is not used. Change the number with any type that is saved.
const FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), " 1");
/// A checkpoint is kept back until the rules have had a checksum after it, which tests their `restore`.
const LEAST_WAIT: Duration = Duration::from_secs(1);

pub struct Checkpoints {
    every_frames: u32,
    next_frame: u32,
    /// The last checkpoint, and the frame from which a rebuild may use it.
    waiting: Option<(Vec<u8>, u32)>,
}

impl Checkpoints {
    pub fn new(room: RoomId, settings: &RoomSettings) -> Self {
        // A script takes long to save, and frames with no rules take no time to replay.
        let seconds = match &settings.kind {
            RoomKind::Lockstep(own) if own.referee.is_none() => 30,
            _ if settings.script().is_some() => 10,
            _ => 4,
        };
        let every_frames = seconds * settings.frame_hz;
        // Rooms that start together do not save together.
        let next_frame = every_frames / 2 + (room.0 % u64::from(every_frames)) as u32;
        Self { every_frames, next_frame, waiting: None }
    }
}

/// Call this after each tick in which a running room has played a frame.
pub fn handle_frame(room: &mut Room, io: &mut RoomIo) {
    let frames = room.game.as_ref().map_or(0, |game| game.frames());
    if let Some((state, _)) = room.checkpoints.waiting.take_if(|(_, due)| frames >= *due) {
        room.log.keep_checkpoint(state, io);
    }
    if frames < room.checkpoints.next_frame
        || room.checkpoints.waiting.is_some()
        || io.replays_are_behind()
    {
        return;
    }
    room.checkpoints.next_frame = frames + room.checkpoints.every_frames;
    // An arena's spectators are shown ticks that a rebuild has to run again.
    let is_watched = room.spectators.count() > 0 && room.settings.rules().is_some();
    let wait = LEAST_WAIT + if is_watched { room.settings.spectator_delay } else { Duration::ZERO };
    let state = save(room).filter(|_| room.log.mark_checkpoint(io));
    room.checkpoints.waiting = state.map(|state| (state, frames + room.settings.ticks(wait)));
}

fn save(room: &mut Room) -> Option<Vec<u8>> {
    let (Lifecycle::Running { since }, mut to) = (&room.lifecycle, Saver::default()) else {
        return None;
    };
    to.put(&FORMAT);
    to.put(&(since, &room.clock, room.seating.newcomers, &room.spectators.acceptors));
    room.log.save_state(&mut to);
    room.seats.save_state(&mut to);
    room.game.as_mut()?.save_state(&mut to).then_some(to.0)
}

/// Takes a checkpoint into a room that has replayed its first frames. After an error that room is of no use.
pub fn restore(
    room: &mut Room,
    state: &[u8],
    source: &mut RulesSource,
    io: &mut RoomIo,
) -> Result<(), String> {
    let (from, since) = (&mut Loader(state), &mut Duration::default());
    if from.take::<&str>()? != FORMAT {
        return Err("it is of another release".into());
    }
    (*since, room.clock, room.seating.newcomers, room.spectators.acceptors) = from.take()?;
    room.lifecycle = Lifecycle::Running { since: *since };
    room.log.restore_state(from)?;
    room.seats.restore_state(from)?;
    if room.seating.newcomers > 0 {
        room.log.note_new_feature("newcomers");
    }
    let (age, seats, log) = (room.clock.age(), room.seats.all_mut(), &mut room.log);
    let game = room.game.as_mut().ok_or("the room is closed")?;
    game.restore_state(from, source, GameContext { age, seats, log, io })
}
