//! The world: the directory of instances, rooms and players, and the one that decides where each goes.
//!
//! A state machine with no sockets, threads or clock. It shares only `channel` with the shards and its
//! `journal` with the store, and is never on the path of a move, an input or a frame.

mod access;
mod audit;
mod cluster;
mod drain;
mod entrance;
mod inspect;
mod instances;
mod journal;
mod logins;
mod orders;
mod parties;
mod pass;
mod players;
mod recall;
mod rooms;
mod rules;
mod shards;
mod targets;
mod teams;
pub mod ticket;
mod transfers;
mod watchdog;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use std::time::Duration;

use ahash::AHashMap;
use bytes::Bytes;
use tickshard_proto::wire::{EndReason, Reason, Refusal};
use tickshard_proto::{InstanceId, Time};

pub use cluster::{Home, HostId, Peer, WantedRoom};
pub use drain::CannotRedirect;
pub use instances::{Entry, Label};
pub use journal::{Batch, FromStore, Health, Outcome, Receipt, StoreStats, Write};
pub use orders::Whereabouts;
pub use players::Spot;
pub use recall::{Recall, Recalled};
pub use rooms::{RoomError, RoomRequest};
pub use targets::{Authority, Choice};
pub use teams::{Mount, Team};
pub use transfers::Reserved;

use crate::base::entropy::Entropy;
use crate::base::stats::Stats;
use crate::base::timing::{Rate, Timers};
use crate::config::{Config, EventKind, Reloaded, Tls};
use crate::messages::{Identity, Notice, ToShard, ToWorld};
use crate::world::ticket::Keys;
use cluster::Membership;
use drain::Drain;
use instances::Instances;
use journal::Journal;
use parties::Parties;
use pass::Passes;
use players::{Memories, Player};
use recall::Recalls;
use rooms::Rooms;
use shards::Known;
use teams::Teams;

/// The bytes that the backend may announce to one instance, each of which all its clients must read.
const ANNOUNCEMENTS: Rate = Rate { per_s: 16 * 1024, burst: 64 * 1024 };

const HUNG: Duration = Duration::from_secs(3);

pub struct World {
    /// The wall clock, which its driver keeps up to date. No time-out goes by it.
    pub since_1970: Duration,
    keys: Keys,
    passes: Passes,
    tls: Option<Tls>,
    entropy: Entropy,
    shards: Vec<Known>,
    instances: Instances,
    players: AHashMap<Identity, Player>,
    memories: Memories,
    teams: Teams,
    /// The players whose rights or teams have changed since the world last ran.
    to_review: BTreeSet<Identity>,
    parties: Parties,
    /// Until when each barred player is.
    bars: AHashMap<Identity, Time>,
    bar_ends: Timers<Identity>,
    rooms: Rooms,
    journal: Journal,
    /// The kinds that are stored.
    events: Vec<EventKind>,
    recalls: Recalls,
    drain: Option<Drain>,
    /// `None` on a single host.
    cluster: Option<Membership>,
    /// Hand-offs so far: within a shard, and across.
    pub transfers: [u64; 2],
}

impl World {
    /// `server` is the address at which players reach this host.
    pub fn new(config: &Config, shards: usize, server: String, entropy: Entropy) -> Self {
        Self {
            keys: Keys::new(config),
            since_1970: Duration::ZERO,
            passes: Passes::new(config),
            tls: config.tls.clone(),
            rooms: Rooms::new(config, server),
            journal: Journal::new(),
            events: config.storage.events.clone(),
            recalls: Recalls::default(),
            drain: None,
            cluster: None,
            entropy,
            shards: (0..shards).map(|_| Known::new(config.limits.load())).collect(),
            instances: Instances::new(config.tables.clone()),
            players: AHashMap::new(),
            memories: Memories::default(),
            teams: Teams::default(),
            to_review: BTreeSet::new(),
            parties: Parties::default(),
            bars: AHashMap::new(),
            bar_ends: Timers::default(),
            transfers: [0; 2],
        }
    }

    /// Takes a message from a shard.
    pub fn receive(&mut self, now: Time, shard: usize, message: ToWorld) {
        match message {
            ToWorld::Login { detached, login } => self.log_in(now, shard, detached, *login),
            ToWorld::Join(join) => self.pass_on(shard, join),
            ToWorld::StrayHello(stray) if !self.shards[shard].is_congested() => {
                self.shards[shard].orders.push_back(ToShard::StrayHello(stray))
            }
            ToWorld::StrayHello(_) => {}
            ToWorld::Request { identity, transfer, pose, has_cast } => {
                self.request(now, identity, transfer, pose, has_cast)
            }
            ToWorld::Departed(handoff) if self.drain.is_some() => self.see_off(now, *handoff),
            ToWorld::Departed(handoff) => self.departed(now, handoff),
            ToWorld::Exited { identity, pose, logged_out } => {
                self.exited(now, identity, pose, logged_out)
            }
            ToWorld::DeliveryReport(zone, fate) => self.report_fate(zone, fate),
            ToWorld::Positions(all) => {
                all.into_iter().for_each(|(identity, pose)| self.save_position(identity, pose))
            }
            ToWorld::Answer(answer) => answer(),
            ToWorld::Vetoed(identity) => _ = self.vetoed(now, identity),
            ToWorld::Consulted(party, identity, veto) => self.consulted(now, party, identity, veto),
            ToWorld::RulesOrder(id, order) => self.obey_rules(now, shard, id, order),
            ToWorld::RulesFailed(id, cause) => self.rules_failed(now, id, cause),
            ToWorld::RoomStage(id, stage) => self.store(Write::Stage(id, stage)),
            ToWorld::SeatLeft(id, seat) => self.leave_seat(id, seat),
            ToWorld::RoomResult(id, result) => self.store_result(id, result),
            ToWorld::RoomEnded(id) => self.end_room(id),
            ToWorld::Stats(stats) => self.shards[shard].update(*stats),
            ToWorld::Notice(notice) => log(shard, &notice),
        }
    }

    /// Runs the timers that are due. None needs more than a second's precision.
    pub fn run(&mut self, now: Time) {
        self.run_reviews(now);
        self.instances.run(now, &mut self.shards);
        self.run_recalls(now);
        self.run_drain(now);
        self.run_cluster(now);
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

    /// The instances and rooms that are open keep the settings that they were opened with. Returns the
    /// keys whose changes take a restart.
    pub fn reload(&mut self, reloaded: Reloaded) -> Vec<String> {
        let Reloaded { tables, rooms, tls, mut needs_restart } = reloaded;
        tracing::info!("the tables and the room types were reloaded");
        (self.instances.tables, self.rooms.types) = (tables, rooms);
        match tls {
            Some(tls) => self.renew(tls),
            None => needs_restart.extend(self.tls.is_some().then(|| "tls".into())),
        }
        if !needs_restart.is_empty() {
            let keys = needs_restart.join(", ");
            tracing::warn!(keys, "these keys have changed, and take effect only at a restart");
        }
        needs_restart
    }

    pub fn tls(&self) -> Option<&Tls> {
        self.tls.as_ref()
    }

    /// Streams that are open keep the certificate that they were opened with.
    pub fn renew(&mut self, tls: Tls) {
        if self.tls.replace(tls.clone()).is_none_or(|old| !old.is_same(&tls)) {
            tracing::info!("the certificate was renewed");
            self.shards
                .iter_mut()
                .for_each(|it| it.orders.push_back(ToShard::Certificate(tls.served.clone())));
        }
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

    /// How many rooms have had a result, by its reason.
    pub fn results(&self) -> &BTreeMap<EndReason, u64> {
        &self.rooms.results
    }

    /// How long ago each shard was last heard from, which it is five times a second unless it hangs.
    pub fn silences(&self, now: Time) -> Vec<Duration> {
        self.stats().map(|stats| now - stats.at).collect()
    }

    pub fn has_hung_shard(&self, now: Time) -> bool {
        self.stats().any(|stats| now - stats.at >= HUNG)
    }

    /// Microseconds of work a second on its average shard, with what has been placed lately.
    pub fn load(&self) -> u64 {
        self.shards.iter().map(Known::load).sum::<u64>() / self.shards.len() as u64
    }

    pub fn player_count(&self) -> usize {
        self.players.len()
    }

    pub fn room_count(&self) -> usize {
        self.rooms.count()
    }

    /// The latest counts of each shard.
    pub fn stats(&self) -> impl Iterator<Item = &Stats> {
        self.shards.iter().map(|shard| &shard.stats)
    }
}

/// The detail may quote a client, so it is written escaped.
fn log(shard: usize, Notice { fault, detail, about, suppressed }: &Notice) {
    let (what, reason) = fault.names();
    let detail: String = detail.chars().take(1000).collect();
    tracing::warn!(
        shard,
        %reason,
        peer = about.peer.map(tracing::field::display),
        zone = about.player.map(|it| it.zone.0),
        player = about.player.map(|it| tracing::field::display(it.player)),
        room = about.room.map(tracing::field::display),
        detail = Some(detail.as_str()).filter(|it| !it.is_empty()),
        suppressed = (*suppressed > 0).then_some(suppressed),
        "{what}",
    );
}

/// Something to do on the world's thread.
pub type Call = Box<dyn FnOnce(&mut World, Time) + Send>;
