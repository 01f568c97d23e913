//! The world as one host of a cluster: its lease, its zones, and what it knows of the other hosts.
//!
//! A host has a zone from when the store says so until the host drains or loses its lease. So what
//! it remembers of that zone's players and teams is never out of date.

use std::collections::VecDeque;

use ahash::AHashSet;
use tickshard_proto::wire::Refusal;
use tickshard_proto::{RoomId, TeamId, ZoneId};

use super::calls::CallResult;
use super::command::{Command, RoomRequest, RulesOrigin, Team};
use super::journal::HostId;
use crate::messages::{CallId, Identity, congested};

/// The most rooms of scenes' rules that are being placed at once.
const MOST_PLACING: usize = 512;

/// What the control plane tells the world of its cluster.
pub enum ClusterEvent {
    /// This host has a lease, for the first time or after it has given up the one that it lost.
    Joined(HostId),
    /// Another host has taken this one's lease, and has given its rooms their results.
    LeaseLost,
    /// The lease was renewed, and these are the other hosts.
    Peers(Vec<Peer>),
    /// The store has given this host a zone, which has these teams.
    ZoneAssigned(ZoneId, Vec<(TeamId, Team)>),
    /// These players' seats or bars have changed. With `None`, anyone's may have.
    PlayersChanged(Option<Vec<Identity>>),
    /// A [`RoomToPlace`] has been seen to. It has a refusal only if it was certainly not opened.
    RoomPlaced(RulesOrigin, Option<Refusal>),
    /// Where a stray's room is and its seat's secret, if it has moved. It is an error if nobody can tell.
    Located(
        super::StrayToLocate,
        Result<Option<(tickshard_proto::wire::Relocation, tickshard_proto::Secret)>, ()>,
    ),
    /// The reply to a command of the world's own.
    Replied(CallId, Box<CallResult>),
    /// This host has the matchmaker, or none has. It is told about once a second.
    Matchmaker(Option<HostId>),
    /// These players' entries have changed. With `None`, anyone's may have.
    EntriesChanged(Option<Vec<Identity>>),
    /// The same for rooms' listings.
    ListingsChanged(Option<Vec<RoomId>>),
}

/// Another host that renews its lease.
pub struct Peer {
    pub host: HostId,
    pub address: String,
    /// `None` if the host drains.
    pub load: Option<u64>,
}

/// A room that a scene's rules have ordered, and that goes to whichever host is least loaded.
pub struct RoomToPlace {
    pub request: RoomRequest,
    pub origin: RulesOrigin,
}

#[derive(Default)]
enum Lease {
    /// The server is in no cluster, and has every zone.
    #[default]
    None,
    Held(AHashSet<ZoneId>),
    /// The host drains, and has let go of its zones.
    Released,
    Lost,
}

#[derive(Default)]
pub struct Membership {
    /// 0 on a single host.
    host: HostId,
    lease: Lease,
    peers: Vec<Peer>,
    rooms_to_place: VecDeque<RoomToPlace>,
    /// How many rooms wait in that queue or are with the control plane.
    placing: usize,
    matchmaker: Option<HostId>,
    /// Their senders bound how many there are.
    calls: VecDeque<(CallId, Command)>,
}

impl Membership {
    pub fn join(&mut self, host: HostId) {
        (self.host, self.lease, self.peers) = (host, Lease::Held(AHashSet::new()), Vec::new());
    }

    pub fn lose_lease(&mut self) {
        self.lease = Lease::Lost;
    }

    /// Lets go of all zones. Returns false if the host held no lease.
    pub fn release_zones(&mut self) -> bool {
        let is_held = matches!(self.lease, Lease::Held(_));
        if is_held {
            self.lease = Lease::Released;
        }
        is_held
    }

    /// Returns whether the zone is new here. A host that is giving its zones up takes no more.
    pub fn add_zone(&mut self, zone: ZoneId) -> bool {
        if let Lease::Held(zones) = &mut self.lease { zones.insert(zone) } else { false }
    }

    pub fn set_peers(&mut self, peers: Vec<Peer>) {
        self.peers = peers;
    }

    /// Returns whether another host has it than before.
    pub fn set_matchmaker(&mut self, owner: Option<HostId>) -> bool {
        std::mem::replace(&mut self.matchmaker, owner) != owner && owner.is_some()
    }

    pub fn host(&self) -> HostId {
        self.host
    }

    pub fn is_cluster(&self) -> bool {
        !matches!(self.lease, Lease::None)
    }

    pub fn has_lost_lease(&self) -> bool {
        matches!(self.lease, Lease::Lost)
    }

    pub fn has_zone(&self, zone: ZoneId) -> bool {
        match &self.lease {
            Lease::None => true,
            Lease::Held(zones) => zones.contains(&zone),
            Lease::Released | Lease::Lost => false,
        }
    }

    /// The zones that this host holds under its lease, in no fixed order.
    pub fn zones(&self) -> Vec<ZoneId> {
        if let Lease::Held(zones) = &self.lease {
            zones.iter().copied().collect()
        } else {
            Vec::new()
        }
    }

    pub fn address_of(&self, host: HostId) -> Option<&str> {
        self.peers.iter().find(|peer| peer.host == host).map(|peer| &*peer.address)
    }

    /// The address that players are sent to when this host cannot keep them.
    pub fn least_loaded_peer(&self) -> Option<&str> {
        let willing = self.peers.iter().filter(|peer| peer.load.is_some());
        willing.min_by_key(|peer| peer.load).map(|peer| &*peer.address)
    }

    /// What clients are told when a drain closes their streams and rooms.
    pub fn why_leaving(&self) -> &'static str {
        match self.lease {
            Lease::Lost => "the server was cut off from its cluster",
            _ => "the server is stopping",
        }
    }

    pub fn place_room(&mut self, room: RoomToPlace) -> Result<(), Refusal> {
        if self.placing >= MOST_PLACING {
            return Err(congested());
        }
        self.placing += 1;
        self.rooms_to_place.push_back(room);
        Ok(())
    }

    pub fn poll_room_to_place(&mut self) -> Option<RoomToPlace> {
        self.rooms_to_place.pop_front()
    }

    pub fn route(&mut self, call: CallId, command: Command) {
        self.calls.push_back((call, command));
    }

    pub fn poll_call(&mut self) -> Option<(CallId, Command)> {
        self.calls.pop_front()
    }

    pub fn handle_room_placed(&mut self) {
        self.placing -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_has_zones_only_while_it_holds_its_lease() {
        let (mut membership, zone) = (Membership::default(), ZoneId(1));
        assert!(membership.has_zone(zone) && !membership.release_zones(), "a single host has all");

        membership.join(HostId(1));
        assert!(!membership.has_zone(zone));
        assert!(membership.add_zone(zone) && membership.has_zone(zone));

        assert!(membership.release_zones() && !membership.release_zones());
        assert!(!membership.add_zone(zone) && !membership.has_zone(zone));
    }
}
