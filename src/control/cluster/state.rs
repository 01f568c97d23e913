//! What the threads that keep a host in its cluster share with each other and with the API.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::watch;

use super::rpc::{self, Rpc};
use crate::base::sync::lock;
use crate::runtime::{Handle, WorldInput};
use crate::store::cluster::hosts::Host;
use crate::store::{Postgres, Store};
use crate::world::{ClusterEvent, HostId};

pub struct Cluster {
    pub(super) store: Arc<Store>,
    pub(super) world: Handle<WorldInput>,
    pub(super) rpc: Rpc,
    /// All hosts, as of this one's last renewal.
    hosts: Mutex<Vec<Host>>,
    /// The hosts whose leases this one may take, as of its last renewal.
    pub(super) expired: Mutex<Vec<HostId>>,
    /// The host that has the matchmaker, as of the last second.
    pub(super) matchmaker: Mutex<Option<HostId>>,
    /// Changes when any host has added events.
    pub new_events: watch::Sender<()>,
    pub leases_lost: AtomicU64,
    /// Set once the world has stopped.
    pub(super) is_leaving: AtomicBool,
    /// Set once the last replays are uploaded too, so that the lease can be given up.
    pub(super) has_left: AtomicBool,
}

impl Cluster {
    pub(super) fn new(store: Arc<Store>, world: Handle<WorldInput>, rpc: Rpc) -> Self {
        let (hosts, expired, matchmaker, new_events, leases_lost, is_leaving, has_left) =
            Default::default();
        Self {
            store,
            world,
            rpc,
            hosts,
            expired,
            matchmaker,
            new_events,
            leases_lost,
            is_leaving,
            has_left,
        }
    }

    pub fn database(&self) -> &Postgres {
        rpc::database(&self.store)
    }

    pub fn hosts(&self) -> MutexGuard<'_, Vec<Host>> {
        lock(&self.hosts)
    }

    /// Blocks while the world's channel is full.
    pub(super) fn tell_world(&self, event: ClusterEvent) {
        self.world.send(WorldInput::Cluster(event));
    }

    pub(super) fn has_left(&self) -> bool {
        self.has_left.load(Relaxed)
    }
}
