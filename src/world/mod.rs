//! The world: the directory of lines, rooms and players, and the one that decides where each goes.
//!
//! A state machine with no sockets, threads or clock. It shares only `channel` with the shards, and
//! is never on the path of a move, an input or a frame.

mod lines;
mod players;
mod rooms;
mod shards;

use std::collections::VecDeque;
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::{RoomId, Time};

pub use rooms::{RoomEntry, RoomError, RoomRequest, RoomState};

use crate::channel::{Identity, Notice, ToShard, ToWorld};
use crate::config::Config;
use crate::entropy::Entropy;
use crate::stats::Stats;
use crate::ticket::Keys;
use lines::Lines;
use players::Player;
use rooms::Rooms;
use shards::Known;

pub struct World {
    keys: Keys,
    shards: Vec<Known>,
    lines: Lines,
    players: AHashMap<Identity, Player>,
    rooms: Rooms,
}

impl World {
    /// `server` is the address at which players reach this host.
    pub fn new(config: &Config, shards: usize, server: String, entropy: Entropy) -> Self {
        Self {
            keys: Keys::new(config),
            shards: (0..shards).map(|_| Known::default()).collect(),
            lines: Lines::new(config.scenes.clone()),
            players: AHashMap::new(),
            rooms: Rooms::new(config, server, entropy),
        }
    }

    /// Takes a message from a shard. The wall clock, `since_1970`, serves tickets alone.
    pub fn receive(&mut self, now: Time, since_1970: Duration, shard: usize, message: ToWorld) {
        match message {
            ToWorld::Login { parcel, login } => self.log_in(since_1970, shard, parcel, *login),
            ToWorld::Exited(identity) => self.exited(now, identity),
            ToWorld::RoomStage(id, stage) => self.rooms.advance(id, stage),
            ToWorld::RoomEnded(id, result) => self.rooms.end(id, result, &mut self.shards),
            ToWorld::Stats(stats) => self.shards[shard].stats = *stats,
            ToWorld::Notice(notice) => log(shard, &notice),
        }
    }

    /// Runs the timers that are due. None needs more than a second's precision.
    pub fn run(&mut self, now: Time) {
        self.lines.run(now, &mut self.shards);
    }

    /// Orders for a shard. Those that its channel cannot take yet stay here.
    pub fn orders(&mut self, shard: usize) -> &mut VecDeque<ToShard> {
        &mut self.shards[shard].orders
    }

    pub fn create_room(&mut self, request: RoomRequest) -> Result<&RoomEntry, RoomError> {
        self.rooms.create(request, &mut self.shards)
    }

    pub fn room(&self, id: RoomId) -> Option<&RoomEntry> {
        self.rooms.get(id)
    }

    /// The latest counts of each shard.
    pub fn stats(&self) -> impl Iterator<Item = &Stats> {
        self.shards.iter().map(|shard| &shard.stats)
    }
}

/// The detail may quote a client, so it is written escaped.
fn log(shard: usize, Notice { fault, detail, peer, player, suppressed }: &Notice) {
    let (what, reason) = fault.names();
    tracing::warn!(
        shard,
        %reason,
        peer = peer.map(tracing::field::display),
        zone = player.map(|it| it.zone.0),
        player = player.map(|it| it.player.0),
        detail = (!detail.is_empty()).then(|| tracing::field::debug(detail.chars().take(200).collect::<String>())),
        suppressed = (*suppressed > 0).then_some(suppressed),
        "{what}",
    );
}

/// Something to do on the world's thread.
pub type Call = Box<dyn FnOnce(&mut World) + Send>;
