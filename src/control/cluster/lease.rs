//! Renewing this host's lease, noticing which others have expired, and joining again when its own
//! lease has been taken.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::state::Cluster;
use crate::base::sync::lock;
use crate::runtime::WorldInput;
use crate::store::cluster::hosts::{self, Host, HostStatus, LEASE};
use crate::store::cluster::zones;
use crate::world::{ClusterEvent, HostId, Peer, Status};

const PERIOD: Duration = Duration::from_secs(1);
/// One second of work a second, which a host reports so as to get no new work.
const FULL_LOAD: u64 = 1_000_000;

pub struct LeaseKeeper {
    address: String,
    shards: usize,
    /// The thread that takes expired leases. It is another one, since nothing may delay a renewal.
    takeover: Thread,
    /// The times of the first and the last renewal in the present unbroken run of them.
    connected: Option<(Instant, Instant)>,
    is_failing: bool,
    /// The last host of which a warning has said that it has this one's address.
    twin: HostId,
}

impl LeaseKeeper {
    pub fn new(address: String, shards: usize, takeover: Thread) -> Self {
        Self {
            address,
            shards,
            takeover,
            connected: None,
            is_failing: false,
            twin: HostId::default(),
        }
    }

    pub fn run(mut self, cluster: &Cluster) {
        while !cluster.has_left() {
            let began = Instant::now();
            self.renew(cluster);
            std::thread::park_timeout(PERIOD.saturating_sub(began.elapsed()));
        }
        if let Err(error) = hosts::leave(cluster.database()) {
            tracing::warn!(%error, "cannot give the lease up; it will expire");
        }
    }

    pub fn renew(&mut self, cluster: &Cluster) {
        lock(&cluster.expired).clear();
        let (report, zones, has_lost_lease) = match cluster.world.ask(PERIOD, WorldInput::Status) {
            Some(status) => (report(&status), status.zones, status.has_lost_lease),
            None if cluster.is_leaving.load(Relaxed) => {
                (HostStatus { draining: true, ..HostStatus::default() }, Vec::new(), false)
            }
            // A host whose world hangs is as good as dead, so it lets its lease expire.
            None => return,
        };

        let database = cluster.database();
        let renewed = hosts::renew(database, &self.address, report);
        let renewed = renewed.and_then(|all| Ok((all, zones::own(database)?)));
        match (std::mem::replace(&mut self.is_failing, renewed.is_err()), &renewed) {
            (false, Err(error)) => {
                tracing::error!(%error, "cannot reach the database; rooms and scenes play on, and nothing new is placed")
            }
            (true, Ok(_)) => tracing::info!("the database is back"),
            _ => {}
        }
        let Ok((all, own_zones)) = renewed else { return self.connected = None };
        let now = Instant::now();
        let unbroken = self.connected.filter(|&(_, last)| now - last < 3 * PERIOD);
        let connected_since = unbroken.map_or(now, |(first, _)| first);
        self.connected = Some((connected_since, now));

        let own = database.host();
        let others = || all.iter().filter(|host| host.id != own);
        let peers = others().filter(|host| host.is_alive && host.address != self.address);
        cluster.tell_world(ClusterEvent::Peers(peers.map(peer).collect()));
        // A database that has gone back in time may have given this host's id or zones to others.
        let lease = all.iter().find(|host| host.id == own && host.address == self.address);
        let has_lost_zone = zones.iter().any(|zone| !own_zones.contains(zone));
        if has_lost_lease || lease.is_none_or(|host| has_lost_zone && !host.status.draining) {
            lease.and_then(|_| hosts::leave(database).ok());
            self.rejoin(cluster);
        } else if now - connected_since >= LEASE {
            // Any host that was cut off together with this one has had a whole lease to come back.
            self.warn_of_twin(others());
            lock(&cluster.expired)
                .extend(others().filter(|host| host.has_expired).map(|host| host.id));
            if others().any(|host| host.has_expired) {
                self.takeover.unpark();
            }
        }
        cluster.rpc.set_members(all.iter().map(|host| host.id).collect());
        *cluster.hosts() = all;
    }

    /// Has the world give up what it had under the lost lease, and takes a new lease once it has.
    fn rejoin(&mut self, cluster: &Cluster) {
        self.connected = None;
        let Some(status) = cluster.world.ask(PERIOD, WorldInput::Status) else { return };
        if !status.has_lost_lease {
            tracing::error!("this host's lease was taken; it gives up its rooms and zones");
            cluster.leases_lost.fetch_add(1, Relaxed);
            cluster.tell_world(ClusterEvent::LeaseLost);
        } else if status.may_rejoin
            && let Ok(host) = hosts::join(cluster.database(), &self.address, self.shards)
        {
            tracing::info!(%host, "this host has a new lease");
            cluster.tell_world(ClusterEvent::Joined(host));
        }
    }

    fn warn_of_twin<'a>(&mut self, others: impl Iterator<Item = &'a Host>) {
        let twin = others.filter(|host| host.is_alive && host.address == self.address).last();
        if let Some(twin) = twin.filter(|twin| twin.id != self.twin) {
            self.twin = twin.id;
            tracing::error!(
                address = self.address,
                "another host advertises the same address; each needs its own"
            );
        }
    }
}

fn report(status: &Status) -> HostStatus {
    let is_ailing = status.has_hung_shard() || status.store.health.is_failing();
    HostStatus {
        draining: status.time_to_exit.is_some(),
        load: if is_ailing { FULL_LOAD } else { status.load },
        players: status.players,
        rooms: status.rooms,
    }
}

fn peer(host: &Host) -> Peer {
    Peer {
        host: host.id,
        address: host.address.clone(),
        load: host.takes_work().then_some(host.status.load),
    }
}
