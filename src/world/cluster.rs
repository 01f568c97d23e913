//! The world as one host of a cluster: the zones that it has, what it knows of the other hosts, and giving it all up.
//!
//! It holds a zone from when the store says so until it drains or its lease is taken. So what it remembers
//! of a zone's players and teams is never out of date.

use std::fmt;
use std::time::Duration;

use ahash::{AHashMap, AHashSet};
use tickshard_proto::wire::{self, Reason, Refusal, SeatNotice};
use tickshard_proto::{InstanceId, RoomId, Time, ZoneId};

use super::drain::Drain;
use super::{RoomRequest, Team, World, Write};
use crate::messages::{Identity, PlayerOrder};
use crate::scene::TeamId;

/// An instance's id is its host's, and then so many bits that count.
const INSTANCE_BITS: u32 = 32;
/// The players of a shard that hangs hold their zones up for only so long.
const STRAGGLERS: Duration = Duration::from_secs(10);
/// Two hosts' views of when a bar ends differ by less.
const BAR_SLACK: Duration = Duration::from_secs(1);

/// One lease, from 1. A server that starts again, or has lost its lease, gets another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub u64);

impl HostId {
    pub fn of(instance: InstanceId) -> Self {
        Self(instance.0 >> INSTANCE_BITS)
    }
}

impl fmt::Display for HostId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// Where a zone is.
pub enum Home {
    Here(Vec<(TeamId, Team)>),
    /// With the address for players.
    There(HostId, String),
    /// Its host is silent, or no host takes zones.
    Unsettled,
}

/// Another host, which renews its lease.
pub struct Peer {
    pub host: HostId,
    pub address: String,
    /// `None` if it drains.
    pub load: Option<u64>,
}

/// A room that a scene's rules want, on whichever host is least loaded.
pub struct WantedRoom {
    pub request: RoomRequest,
    pub refused: Refused,
}

type Refused = Box<dyn FnOnce(&mut World, Refusal) + Send>;

/// False if it has too many under way.
pub type Placer = Box<dyn Fn(WantedRoom) -> bool + Send>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum LeaseState {
    #[default]
    Member,
    /// It drains, and has let go of its zones.
    Released,
    Ousted,
}

#[derive(Default)]
pub struct Membership {
    host: HostId,
    peers: Vec<Peer>,
    pub placer: Option<Placer>,
    standing: LeaseState,
    zones: AHashSet<ZoneId>,
    /// The seats that players of its zones have on other hosts.
    seats: AHashMap<Identity, Vec<SeatNotice>>,
}

impl World {
    /// Makes it a host of a cluster, or one again once it [has given up](Self::has_given_up).
    pub fn join(&mut self, now: Time, host: HostId) {
        let placer = self.cluster.take().and_then(|it| it.placer);
        self.cluster = Some(Membership { host, placer, ..Membership::default() });
        self.drain.take_if(|drain| !drain.ends_in_exit);
        (self.memories, self.teams) = Default::default();
        self.journal.start_afresh();
        let open: Vec<_> = self.instances(InstanceId(0)).map(|it| it.instance.id).collect();
        open.into_iter().for_each(|id| self.instances.close(now, id));
        self.instances.last_id = InstanceId(host.0 << INSTANCE_BITS);
    }

    pub fn sign_passes_with(&mut self, secret: &str) {
        self.passes.add(secret);
    }

    pub fn place_rooms_with(&mut self, placer: Placer) {
        self.cluster.as_mut().expect("it has joined").placer = Some(placer);
    }

    /// The store has answered, and may have news of the zones that logins wait for.
    pub fn hear_of_hosts(&mut self, peers: Vec<Peer>) {
        self.cluster.as_mut().expect("it has joined").peers = peers;
        self.recalls.ask_again();
    }

    /// These players' seats or bars have changed, or with `None`, anyone's may have.
    pub fn hear_of_players(&mut self, changed: Option<Vec<Identity>>) {
        let Some(cluster) = &self.cluster else { return };
        let concerns = |it: &Identity| {
            self.players.contains_key(it)
                || cluster.seats.contains_key(it)
                || self.bars.contains_key(it)
                || self.recalls.awaited().contains_key(it)
                || self.rooms.seat_addresses(*it).next().is_some()
        };
        let changed: Vec<_> = match changed {
            Some(changed) => changed.into_iter().filter(concerns).collect(),
            None => {
                let known = self.players.keys().chain(cluster.seats.keys()).chain(self.bars.keys());
                known
                    .chain(self.recalls.awaited().keys())
                    .copied()
                    .chain(self.rooms.seated())
                    .collect()
            }
        };
        self.recalls.changed.extend(changed);
    }

    /// Its lease has been taken, and its rooms have been given their results. It ends them without another,
    /// and sends its players on.
    pub fn oust(&mut self, now: Time) {
        let cluster = self.cluster.as_mut().expect("it has joined");
        (cluster.standing, cluster.zones) = (LeaseState::Ousted, AHashSet::new());
        self.begin_drain(now, Duration::ZERO);
    }

    pub fn is_ousted(&self) -> bool {
        self.cluster.as_ref().is_some_and(|it| it.standing == LeaseState::Ousted)
    }

    /// Whether nothing is left from the lease that was taken, and it is not to exit.
    pub fn has_given_up(&self, now: Time) -> bool {
        self.is_ousted()
            && self.is_drained(now)
            && self.draining(now).is_none()
            && self.recalls.is_idle()
    }

    /// A single host has every zone.
    pub fn has_zone(&self, zone: ZoneId) -> bool {
        self.cluster.as_ref().is_none_or(|it| it.zones.contains(&zone))
    }

    /// Those that it has as a cluster's host, in no order.
    pub fn zones(&self) -> Vec<ZoneId> {
        self.cluster.iter().flat_map(|cluster| &cluster.zones).copied().collect()
    }

    pub fn has_room(&self, id: RoomId) -> bool {
        self.rooms.shard_of(id).is_some()
    }

    /// The store says that a zone is this host's.
    pub fn adopt(&mut self, zone: ZoneId, teams: Vec<(TeamId, Team)>) {
        let cluster = self.cluster.as_mut().filter(|it| it.standing == LeaseState::Member);
        if cluster.is_some_and(|it| it.zones.insert(zone)) {
            tracing::info!(zone = zone.0, teams = teams.len(), "this host has a zone");
            teams.into_iter().for_each(|(id, team)| self.put_team(id, team));
        }
    }

    /// Lets go of the zones once their players have left and all of them is stored, so that the next host has it.
    pub(super) fn run_cluster(&mut self, now: Time) {
        let have_left = |drain: &Drain| self.players.is_empty() || now - drain.began > STRAGGLERS;
        let is_due =
            self.drain.as_ref().is_some_and(have_left) && self.journal.has_stored_players();
        if let Some(cluster) =
            self.cluster.as_mut().filter(|it| is_due && it.standing == LeaseState::Member)
        {
            (cluster.standing, cluster.zones) = (LeaseState::Released, AHashSet::new());
            self.store(Write::Release);
        }
    }

    /// 0 on a single host.
    pub(super) fn host(&self) -> HostId {
        self.cluster.as_ref().map(|it| it.host).unwrap_or_default()
    }

    pub(super) fn address_of(&self, other: HostId) -> Option<String> {
        self.cluster.as_ref()?.peers.iter().find(|it| it.host == other).map(|it| it.address.clone())
    }

    /// Where players go when this host cannot keep them.
    pub(super) fn refuge(&self) -> Option<String> {
        let willing = self.cluster.as_ref()?.peers.iter().filter(|it| it.load.is_some());
        willing.min_by_key(|it| it.load).map(|it| it.address.clone())
    }

    /// For what a single host keeps in memory alone.
    pub(super) fn share(&mut self, write: Write) {
        if self.cluster.is_some() {
            self.store(write);
        }
    }

    pub(super) fn seats_elsewhere(&self, identity: Identity) -> &[wire::SeatNotice] {
        self.cluster.as_ref().and_then(|it| it.seats.get(&identity)).map_or(&[], Vec::as_slice)
    }

    /// Takes what the store has of a player.
    pub(super) fn catch_up(
        &mut self,
        now: Time,
        identity: Identity,
        bar: Option<Duration>,
        seats: Vec<SeatNotice>,
    ) {
        let Some(cluster) = &mut self.cluster else { return };
        let before = match seats.is_empty() || !cluster.zones.contains(&identity.zone) {
            true => cluster.seats.remove(&identity),
            false => cluster.seats.insert(identity, seats.clone()),
        };
        if before.unwrap_or_default() != seats {
            self.tell_seats(identity);
        }

        self.learn_bar(now, identity, bar.unwrap_or_default());
    }

    pub(super) fn learn_bar(&mut self, now: Time, identity: Identity, bar: Duration) {
        let known = self.bars.get(&identity).map_or(Duration::ZERO, |&until| until - now);
        let is_newer = |write: &Write| matches!(write, Write::Bar(who, _) if *who == identity);

        if bar.abs_diff(known) > BAR_SLACK && !self.unstored().any(is_newer) {
            self.bar(identity, now + bar);
            if !bar.is_zero() {
                self.order(identity, PlayerOrder::Evict(Refusal::new(Reason::Kicked, "barred")));
            }
            self.close_seats(identity, now + bar);
        }
    }
}
