//! Renewing this host's lease, seeing which others have expired, and starting afresh when its own is taken.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::{Cluster, lock};
use crate::store::cluster::{Host, LEASE, Report};
use crate::world::{Health, HostId, Peer};

const PERIOD: Duration = Duration::from_secs(1);
/// A second of work a second.
const FULL_LOAD: u64 = 1_000_000;

pub struct Lease {
    address: String,
    shards: usize,
    /// The thread that takes expired leases, since nothing is to hold up a renewal.
    heir: Thread,
    /// The first and the last of an unbroken run of renewals.
    connected: Option<(Instant, Instant)>,
    is_failing: bool,
    /// The last host of which it warned that it has the same address.
    twin: HostId,
}

impl Lease {
    pub fn new(address: String, shards: usize, heir: Thread) -> Self {
        Self { address, shards, heir, connected: None, is_failing: false, twin: HostId::default() }
    }

    pub fn keep(mut self, cluster: &Cluster) {
        while !cluster.has_left() {
            let began = Instant::now();
            self.renew(cluster);
            std::thread::park_timeout(PERIOD.saturating_sub(began.elapsed()));
        }
        if let Err(error) = cluster.database().leave() {
            tracing::warn!(%error, "cannot give the lease up; it will expire");
        }
    }

    pub fn renew(&mut self, cluster: &Cluster) {
        lock(&cluster.expired).clear();
        let known = cluster.world.ask(PERIOD, |world, now| {
            let is_ailing =
                world.has_hung_shard(now) || world.store_stats().health == Health::Failing;
            let report = Report {
                draining: world.draining(now).is_some(),
                load: if is_ailing { FULL_LOAD } else { world.load() },
                players: world.player_count(),
                rooms: world.room_count(),
            };
            (report, world.zones(), world.is_ousted())
        });
        // A host whose world hangs is as good as dead.
        let leaving = (Report { draining: true, ..Report::default() }, Vec::new(), false);
        let Some((report, zones, is_ousted)) =
            known.or(cluster.is_leaving.load(Relaxed).then_some(leaving))
        else {
            return;
        };

        let renewed = cluster.database().renew(&self.address, report);
        let renewed = renewed.and_then(|hosts| Ok((hosts, cluster.database().own_zones()?)));
        match (std::mem::replace(&mut self.is_failing, renewed.is_err()), &renewed) {
            (false, Err(error)) => {
                tracing::error!(%error, "cannot reach the database; rooms and scenes play on, and nothing new is placed")
            }
            (true, Ok(_)) => tracing::info!("the database is back"),
            _ => {}
        }
        let Ok((hosts, own_zones)) = renewed else { return self.connected = None };
        let now = Instant::now();
        let since = self.connected.filter(|it| now - it.1 < 3 * PERIOD).map_or(now, |it| it.0);
        self.connected = Some((since, now));

        let own = cluster.database().host();
        let others = || hosts.iter().filter(|it| it.id != own);
        let peer = |it: &Host| Peer {
            host: it.id,
            address: it.address.clone(),
            load: it.takes_work().then_some(it.report.load),
        };
        let peers =
            others().filter(|it| it.is_heard && it.address != self.address).map(peer).collect();
        cluster.world.tell(|world, _| world.hear_of_hosts(peers));
        // A database that has gone back in time may have given this host's id or zones to others.
        let lease = hosts.iter().find(|it| it.id == own && it.address == self.address);
        let has_lost_zone = zones.iter().any(|zone| !own_zones.contains(zone));
        if is_ousted || lease.is_none_or(|host| has_lost_zone && !host.report.draining) {
            lease.and_then(|_| cluster.database().leave().ok());
            self.start_afresh(cluster);
        } else if now - since >= LEASE {
            // Whoever else was cut off with it has had a whole lease to come back in.
            self.warn_of_twin(others());
            lock(&cluster.expired)
                .extend(others().filter(|host| host.has_expired).map(|host| host.id));
            if others().any(|host| host.has_expired) {
                self.heir.unpark();
            }
        }
        *cluster.hosts() = hosts;
    }

    fn start_afresh(&mut self, cluster: &Cluster) {
        self.connected = None;
        match cluster.world.ask(PERIOD, |world, now| (world.is_ousted(), world.has_given_up(now))) {
            Some((false, _)) => {
                tracing::error!("this host's lease was taken; it gives up its rooms and zones");
                cluster.leases_lost.fetch_add(1, Relaxed);
                cluster.world.tell(|world, now| world.oust(now));
            }
            Some((true, true)) => {
                let Ok(host) = cluster.database().join(&self.address, self.shards) else { return };
                tracing::info!(%host, "this host has a new lease");
                cluster.world.tell(move |world, now| world.join(now, host));
            }
            _ => {}
        }
    }

    fn warn_of_twin<'a>(&mut self, others: impl Iterator<Item = &'a Host>) {
        let twin = others.filter(|it| it.is_heard && it.address == self.address).last();
        if let Some(twin) = twin.filter(|it| it.id != self.twin) {
            self.twin = twin.id;
            tracing::error!(
                address = self.address,
                "another host advertises the same address; each needs its own"
            );
        }
    }
}
