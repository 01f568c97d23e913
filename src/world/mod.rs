//! The world: the directory of instances, rooms and players, and the one that decides where each goes.
//!
//! A state machine with no sockets, threads or clock. It shares only `channel` with the shards, and
//! is never on the path of a move, an input or a frame.

mod audit;
mod instances;
mod logins;
mod orders;
mod players;
mod rooms;
mod rules;
mod shards;
mod targets;
mod teams;
mod transfers;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use bytes::Bytes;
use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{InstanceId, RoomId, Time};

pub use instances::{Entry, Label};
pub use orders::Whereabouts;
pub use rooms::{RoomEntry, RoomError, RoomRequest, RoomState};
pub use targets::{Authority, Choice};
pub use teams::{Mount, Team};
pub use transfers::Reserved;

use crate::channel::{Identity, Notice, ToShard, ToWorld};
use crate::config::{Config, Tables};
use crate::entropy::Entropy;
use crate::stats::Stats;
use crate::ticket::Keys;
use crate::timing::{Rate, Timers};
use instances::Instances;
use players::{Memories, Player};
use rooms::Rooms;
use shards::Known;
use teams::Teams;

/// The bytes that the backend may announce to one instance, each of which all its clients must read.
const ANNOUNCEMENTS: Rate = Rate { per_s: 16 * 1024, burst: 64 * 1024 };

pub struct World {
    keys: Keys,
    entropy: Entropy,
    shards: Vec<Known>,
    instances: Instances,
    players: AHashMap<Identity, Player>,
    memories: Memories,
    teams: Teams,
    /// Until when each barred player is.
    bars: AHashMap<Identity, Time>,
    bar_ends: Timers<Identity>,
    rooms: Rooms,
    /// Hand-offs so far: within a shard, and across.
    pub transfers: [u64; 2],
}

impl World {
    /// `server` is the address at which players reach this host.
    pub fn new(config: &Config, shards: usize, server: String, mut entropy: Entropy) -> Self {
        Self {
            keys: Keys::new(config),
            rooms: Rooms::new(config, server, Entropy::new(entropy.bytes())),
            entropy,
            shards: (0..shards).map(|_| Known::default()).collect(),
            instances: Instances::new(config.tables.clone()),
            players: AHashMap::new(),
            memories: Memories::default(),
            teams: Teams::default(),
            bars: AHashMap::new(),
            bar_ends: Timers::default(),
            transfers: [0; 2],
        }
    }

    /// Takes a message from a shard. The wall clock, `since_1970`, serves tickets alone.
    pub fn receive(&mut self, now: Time, since_1970: Duration, shard: usize, message: ToWorld) {
        match message {
            ToWorld::Login { parcel, login } => self.log_in(now, since_1970, shard, parcel, *login),
            ToWorld::Request { identity, transfer, pose, has_cast } => {
                self.request(now, identity, transfer, pose, has_cast)
            }
            ToWorld::Departed(traveller) => self.departed(now, traveller),
            ToWorld::Exited { identity, pose, logged_out } => {
                self.exited(now, identity, pose, logged_out)
            }
            ToWorld::Located(locator, found) => locator(found),
            ToWorld::Vetoed(identity) => self.vetoed(now, identity),
            ToWorld::RulesOrder(id, order) => self.obey_rules(now, shard, id, order),
            ToWorld::RulesFailed(id, cause) => self.rules_failed(now, id, cause),
            ToWorld::RoomStage(id, stage) => self.rooms.advance(id, stage),
            ToWorld::SeatLeft(id, seat) => {
                let identity = self.rooms.unseat(id, seat);
                self.tell_seats(identity);
            }
            ToWorld::RoomEnded(id, result) => self
                .rooms
                .end(id, result)
                .into_iter()
                .for_each(|identity| self.tell_seats(identity)),
            ToWorld::Stats(stats) => self.shards[shard].update(*stats),
            ToWorld::Notice(notice) => log(shard, &notice),
        }
    }

    /// Runs the timers that are due. None needs more than a second's precision.
    pub fn run(&mut self, now: Time) {
        self.instances.run(now, &mut self.shards);
        while let Some((until, identity)) = self.bar_ends.take_due(now) {
            if self.bars.get(&identity) == Some(&until) {
                self.bars.remove(&identity);
            }
        }
    }

    /// Orders for a shard. Those that its channel cannot take yet stay here.
    pub fn orders(&mut self, shard: usize) -> &mut VecDeque<ToShard> {
        &mut self.shards[shard].orders
    }

    /// The instances that are open keep the tables that they were opened with.
    pub fn reload(&mut self, tables: Arc<Tables>) {
        tracing::info!("the tables were reloaded");
        self.instances.tables = tables;
    }

    /// Those opened after `after`, in order.
    pub fn instances(&self, after: InstanceId) -> impl Iterator<Item = &Entry> {
        self.instances.after(after)
    }

    pub fn announce(
        &mut self,
        now: Time,
        instance: InstanceId,
        kind: u32,
        data: Bytes,
    ) -> Result<(), Refusal> {
        let missing = || Refusal::new(Reason::NotFound, format!("there is no instance {instance}"));
        let entry = self.instances.get_mut(instance).ok_or_else(missing)?;
        let shard = &mut self.shards[entry.shard];
        if shard.is_congested() || !entry.announced.take(now, ANNOUNCEMENTS, data.len() + 128) {
            return Err(Refusal::new(Reason::RateLimited, "over 16 KiB of announcements a second"));
        }
        shard.orders.push_back(ToShard::Announce { instance, kind, data });
        Ok(())
    }

    /// Its players who are logged in are sent their seats' tokens.
    pub fn create_room(&mut self, request: RoomRequest) -> Result<RoomEntry, RoomError> {
        let room = self.rooms.create(request, &mut self.shards)?.clone();
        for identity in room.request.identities() {
            self.tell_seats(identity);
            if let Some(&until) = self.bars.get(&identity) {
                self.close_seats(identity, until);
            }
        }
        Ok(room)
    }

    pub fn room(&self, id: RoomId) -> Option<&RoomEntry> {
        self.rooms.get(id)
    }

    /// Those whose id is above `after`, in order.
    pub fn rooms(&self, after: Option<RoomId>) -> impl Iterator<Item = &RoomEntry> {
        self.rooms.after(after)
    }

    /// A token for one more spectator of a room.
    pub fn add_spectator(&mut self, id: RoomId) -> Result<String, RoomError> {
        self.rooms.add_spectator(id, &mut self.shards)
    }

    /// Cancels a room, and tells its clients `why`. `ended` gets it once it has its result.
    pub fn stop_room(
        &mut self,
        id: RoomId,
        why: String,
        ended: impl FnOnce(&RoomEntry) + Send + 'static,
    ) -> Result<(), RoomError> {
        self.rooms.stop(id, why, Box::new(ended), &mut self.shards)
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
        detail = (!detail.is_empty()).then(|| tracing::field::debug(detail.chars().take(1000).collect::<String>())),
        suppressed = (*suppressed > 0).then_some(suppressed),
        "{what}",
    );
}

/// Something to do on the world's thread.
pub type Call = Box<dyn FnOnce(&mut World, Time) + Send>;
