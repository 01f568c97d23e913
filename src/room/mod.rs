//! A room: one battle, from its first hello to its result.
//!
//! A state machine with no sockets or clock. Its life, seats, links and replay are the same whichever
//! kind of game it has: `lockstep` or `arena`.

mod arena;
mod attendance;
mod door;
mod endpoint;
mod gallery;
mod glance;
mod history;
#[allow(dead_code)]
mod interface;
mod life;
mod link;
mod lockstep;
mod past;
mod result;
mod seat;

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::{self, End, EndReason, room_record};
use tickshard_proto::{PlayerId, RoomId, SeatAddress, SeatId, Secret, Time, ZoneId};

pub use arena::Rerun;
pub use door::{Arrival, Challenge};
pub use endpoint::{Endpoint, News};
pub use glance::RoomInspection;
pub use history::{FromReplays, ToReplays};
#[allow(unused_imports)]
pub use interface::{RoomEvent, RoomIo, RoomOrder};
pub use lockstep::{Camp, Desync};
pub use result::{Exit, RoomResult, SeatResult};

use crate::base::stats::{Dropped, Load};
use crate::base::timing::Cadence;
use crate::config::RoomSettings;
use arena::ArenaGame;
use door::{Door, Heard};
use history::{History, Mark};
use life::Life;
use link::{Feed, Role};
use lockstep::Lockstep;
use seat::{Said, Seat};
use tickshard_rules::engine::ArenaFactory;

/// Frames missed in a shorter stall of the server are made up; after a longer one the room resumes.
pub const STALL: Duration = Duration::from_secs(1);
/// While a room waits, the lobby goes out at about this rate.
const LOBBY_HZ: u32 = 10;

/// Who has a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Occupant {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
}

/// All that a shard needs to open a room.
pub struct RoomPlan {
    pub id: RoomId,
    pub settings: Arc<RoomSettings>,
    pub game_version: Option<String>,
    pub seats: Vec<(Occupant, Secret)>,
}

/// How far a room that has not ended is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Waiting,
    Running,
    Settling,
}

enum Game {
    Lockstep(Box<Lockstep>),
    Arena(Box<ArenaGame>),
}

impl Game {
    /// Its frames, or its rules' ticks.
    fn frames(&self) -> u32 {
        match self {
            Self::Lockstep(lockstep) => lockstep.frames,
            Self::Arena(arena) => arena.ticks(),
        }
    }
}

pub struct Room {
    id: RoomId,
    shard: u8,
    settings: Arc<RoomSettings>,
    game_version: Option<String>,
    seats: Vec<Seat>,
    spectators: Vec<Door>,
    life: Life,
    history: History,
    game: Game,
    ticks: u32,
    /// The time that its ticks have covered.
    age: Duration,
    cadence: Option<Cadence>,
}

impl Room {
    /// A waiting room on `shard`, which has no ticks until it is [woken](Self::wake). An arena has a `kind`.
    pub fn new(
        plan: RoomPlan,
        kind: Option<&ArenaFactory>,
        shard: u8,
        endpoint: &mut Endpoint,
    ) -> Self {
        let RoomPlan { id, settings, game_version, seats } = plan;
        let roster = seats.iter().map(|(Occupant { zone, player, side }, _)| wire::Seat {
            zone: zone.0,
            player: player.0,
            side: *side,
        });
        let roster = wire::Roster {
            frame_hz: settings.frame_hz,
            seats: roster.collect(),
            room: id.0,
            game_version: game_version.clone().unwrap_or_default(),
            check_every: settings.check_every,
            monster_groups: settings.monster_groups,
            away_frames: settings.ticks(settings.away_after),
            arena: kind.map(|kind| wire::ArenaSetup {
                rules_version: kind.version().into(),
                seed: u64::from_le_bytes(endpoint.entropy.bytes()),
                ..settings.arena_setup()
            }),
        };
        let seats = (0..).map(SeatId).zip(seats).map(|(seat, (occupant, secret))| {
            Seat::new(seat, occupant.side, Door::new(SeatAddress { shard, room: id, seat }, secret))
        });
        let seats: Vec<Seat> = seats.collect();
        Self {
            id,
            shard,
            game_version,
            spectators: Vec::new(),
            life: Life::Waiting { first_came: None },
            game: match kind {
                Some(kind) => {
                    Game::Arena(Box::new(ArenaGame::new(&roster, kind, endpoint.stopwatch.clone())))
                }
                None => Game::Lockstep(Box::new(Lockstep::new(&seats, &settings))),
            },
            history: History::new(id, &settings, roster),
            seats,
            ticks: 0,
            age: Duration::ZERO,
            cadence: None,
            settings,
        }
    }

    /// `None` once it has ended.
    pub fn stage(&self) -> Option<Stage> {
        match self.life {
            Life::Waiting { .. } => Some(Stage::Waiting),
            Life::Running { .. } => Some(Stage::Running),
            Life::Storing { stage, .. } => Some(stage),
            Life::Settling { .. } => Some(Stage::Settling),
            Life::Showing { .. } | Life::Ended(_) => None,
        }
    }

    pub fn seats(&self) -> usize {
        self.seats.len()
    }

    /// It has not started, and somebody has joined it.
    pub fn is_loading(&self) -> bool {
        matches!(self.life, Life::Waiting { first_came: Some(_) })
    }

    /// What it usually costs while it runs.
    pub fn load(&self) -> Load {
        self.settings.load(self.seats.len())
    }

    /// Reads a little of every link at once, so that the processor waits for their memory together
    /// and not one after another.
    pub fn fetch_links(&self) {
        for seat in &self.seats {
            std::hint::black_box((
                seat.leaving,
                seat.kicked_until,
                seat.queue.inputs(),
                seat.attendance.acked_at,
            ));
        }
        self.seats.iter().flat_map(|seat| &seat.door.link).for_each(|link| link.fetch());
    }

    /// It has not ended, and no seat has joined it.
    pub fn is_unjoined(&self) -> bool {
        matches!(self.life, Life::Waiting { first_came: None })
    }

    /// Whether this is one of its seats or spectators.
    pub fn has_seat(&self, seat: SeatId) -> bool {
        match seat.spectator_index() {
            Some(index) => index < self.spectators.len(),
            None => seat.index() < self.seats.len(),
        }
    }

    /// Whether it has never had a tick, and now has someone to send to or a result to see through.
    pub fn needs_waking(&self) -> bool {
        let is_watched = || self.spectators.iter().any(|door| door.link.is_some());
        self.cadence.is_none() && (!self.is_unjoined() || is_watched())
    }

    /// Its first tick is due at `start`.
    pub fn wake(&mut self, start: Time) {
        self.cadence = Some(Cadence::new(start, self.settings.frame_hz));
    }

    /// When the next tick is due. An ended room has them only while it has spectators.
    pub fn due(&self) -> Option<Time> {
        self.cadence.filter(|_| !matches!(self.life, Life::Ended(_))).map(|cadence| cadence.due())
    }

    /// Takes what has come for one of its seats or spectators.
    pub fn receive(
        &mut self,
        now: Time,
        seat: SeatId,
        arrival: Arrival<'_>,
        endpoint: &mut Endpoint,
    ) -> Result<(), Dropped> {
        let Self { life, history, settings, age, .. } = self;
        let spectator = seat.spectator_index();
        let is_arena = settings.rules.is_some();
        let refusal = |theirs: &str| match &*life {
            Life::Ended(end) => Some(end.clone()),
            Life::Showing { end, .. } if spectator.is_none() => Some(end.clone()),
            _ => wrong_version(self.game_version.as_deref(), theirs)
                .or_else(|| history.lacks(0).filter(|_| !is_arena)),
        };
        if let Some(index) = spectator {
            let door = self.spectators.get_mut(index).ok_or(Dropped::UnknownSeat)?;
            let admit = |version: &str| refusal(version).map_or(Ok(0), Err);
            return door.receive(now, arrival, admit, endpoint).map(drop);
        }

        let seat = self.seats.get_mut(seat.index()).ok_or(Dropped::UnknownSeat)?;
        let own_refusal = seat.refusal(now, settings);
        let inputs = match &self.game {
            Game::Lockstep(_) => seat.queue.inputs(),
            Game::Arena(arena) => arena.commands(seat.id),
        };
        let admit = |version: &str| refusal(version).or(own_refusal).map_or(Ok(inputs), Err);
        let heard = seat.door.receive(now, arrival, admit, endpoint)?;
        if let (Game::Arena(arena), Some(link)) = (&mut self.game, &seat.door.link) {
            arena.received(now, seat.id, link.received());
        }
        match heard {
            Heard::Nothing => {}
            Heard::NewLink => {
                seat.attendance.rejoined();
                seat.kicked_until = None;
                if let Life::Waiting { first_came } = life {
                    first_came.get_or_insert(*age);
                    history.is_joined = true;
                }
                if let (Game::Arena(arena), Some(link)) = (&mut self.game, &mut seat.door.link) {
                    arena.rejoined(seat.id);
                    arena.send(now, (seat.id, link), &[], settings, endpoint);
                }
            }
            Heard::Status(status) => {
                seat.loaded_percent = status.loaded_percent.min(100) as u8;
                let (frames_run, acked) = match &mut self.game {
                    Game::Lockstep(lockstep) => {
                        (status.frames_run.min(lockstep.frames), seat.acked())
                    }
                    Game::Arena(arena) => {
                        arena.heard(now, seat.id, &status);
                        let newest = status.frames_run.min(arena.snapshot_tick);
                        (newest, newest.into())
                    }
                };
                seat.attendance.heard(*age, frames_run, acked);
            }
        }
        Ok(())
    }

    /// Runs the tick that is due, and sends each seat and spectator what it is owed.
    pub fn tick(&mut self, now: Time, endpoint: &mut Endpoint) {
        let cadence = self.cadence.as_mut().expect("only a room that was woken has ticks");
        let due = cadence.due();
        if now - due > STALL {
            cadence.skip_to(now);
        } else {
            cadence.advance(1);
        }
        self.take_records(now, due, endpoint);
        self.step(now, endpoint);
        if self.due().is_some() {
            self.send(now, endpoint);
        }
        if self.stage().is_some() {
            self.history.save(self.settings.frame_hz, endpoint);
        }
        self.ticks += 1;
        self.age = Duration::from_secs(self.ticks.into()) / self.settings.frame_hz;
    }

    /// Ends a seat's link, and lets none open before `until`.
    pub fn close_seat(&mut self, now: Time, seat: SeatId, until: Time, endpoint: &mut Endpoint) {
        let seat = &mut self.seats[seat.index()];
        seat.kicked_until = Some(until);
        seat.door.end_link(now, seat::kicked(), endpoint);
    }

    /// Takes a part of its log that a link asked the replay for.
    pub fn take_page(&mut self, offset: u64, page: &[u8]) {
        self.doors().flat_map(|door| &mut door.link).for_each(|link| link.take_page(offset, page));
    }

    /// From now on, a client that needs the replay is told why it cannot have it.
    pub fn lose_replay(&mut self, why: String) {
        self.history.lose(why);
    }

    /// Frees the links of an ended room. Whoever comes later is told why after a new handshake.
    pub fn drop_links(&mut self) {
        self.doors().for_each(Door::drop_links);
    }

    fn doors(&mut self) -> impl Iterator<Item = &mut Door> {
        self.seats.iter_mut().map(|seat| &mut seat.door).chain(&mut self.spectators)
    }

    fn take_records(&mut self, now: Time, tick_due: Time, endpoint: &mut Endpoint) {
        let Self { seats, game, history, settings, life, .. } = self;
        let is_running = matches!(life, Life::Running { .. });
        let takes_loadouts = is_running || matches!(life, Life::Waiting { .. });
        for seat in seats {
            let id = seat.id;
            let taken =
                seat.take_records(now, settings, endpoint, |said| match (said, &mut *game) {
                    (Said::Ready(payload), game) if takes_loadouts => {
                        if let Game::Arena(arena) = game {
                            arena.set_loadout(id, &payload);
                        }
                        let loadout = wire::Loadout { seat: id.0.into(), payload };
                        history.append(room_record::Body::Loadout(loadout));
                    }
                    (Said::Check(check), Game::Lockstep(it)) => {
                        it.checks.answer(id, check, it.frames)
                    }
                    (Said::Command { command, is_ready, end }, Game::Arena(arena)) => {
                        let wanted = Some(command).filter(|_| is_ready && is_running);
                        arena.take_command(id, wanted, end, tick_due)
                    }
                    _ => {}
                });
            if taken.is_err() {
                endpoint.news.push(News::MalformedRecord);
            }
        }
    }

    fn send(&mut self, now: Time, endpoint: &mut Endpoint) {
        let whole = Mark { offset: self.history.log.end(), frames: self.game.frames() };
        let waiting = self.stage() == Some(Stage::Waiting);
        let mut lobby = Vec::new();
        if !waiting {
            self.history.mark(whole);
        } else if self.ticks.is_multiple_of(self.settings.frame_hz.div_ceil(LOBBY_HZ)) {
            lobby.extend(self.seats.iter().map(Seat::lobby_byte));
        }
        if let Game::Arena(arena) = &mut self.game {
            arena.snapshot_tick += u32::from(!waiting);
            for seat in &mut self.seats {
                if let Some(link) = &mut seat.door.link {
                    arena.send(now, (seat.id, link), &lobby, &self.settings, endpoint);
                }
            }
            return;
        }
        let history = &self.history;
        for seat in &mut self.seats {
            // Until the start there is only the first mark, which is where the roster ends.
            let until = if waiting && !seat.ready { history.ago(0) } else { whole };
            let role = if seat.is_online() { Role::Playing } else { Role::Rejoining };
            let feed = Feed { history, until, lobby: &lobby, role };
            if let Some(link) = &mut seat.door.link {
                link.send(now, feed, endpoint);
            }
        }
        self.send_to_spectators(now, &lobby, endpoint);
    }
}

fn wrong_version(ours: Option<&str>, theirs: &str) -> Option<End> {
    let ours = ours.filter(|&ours| ours != theirs)?;
    let detail =
        format!("the room is for game version \"{ours}\", and this client has \"{theirs}\"");
    Some(End::new(EndReason::WrongGameVersion, detail))
}
