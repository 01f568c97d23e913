//! Being one host of a cluster. The hosts share only PostgreSQL, and never connect to each other.

mod arrivals;
mod departures;
mod lease;
mod notifications;
mod router;
mod rpc;
mod state;
mod upkeep;

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tickshard_proto::RoomId;

pub use arrivals::Arrivals;
pub use departures::move_rooms_away;
pub use router::Router;
pub use rpc::IncomingCall;
pub use state::Cluster;

use crate::Config;
use crate::runtime::{Runtime, lower_priority};
use crate::store::Store;
use lease::LeaseKeeper;
use rpc::Rpc;

/// The most replays that can wait to be uploaded.
const UPLOADS: usize = 100_000;
/// How long a stopping host waits for the database to take its last replays.
const LAST_UPLOADS: Duration = Duration::from_secs(30);
/// How long it then waits to give up its lease.
const LEAVING: Duration = Duration::from_secs(5);

/// The threads that keep a host in its cluster. Dropping this, after the runtime, gives the lease up.
pub struct ClusterThreads {
    pub cluster: Arc<Cluster>,
    /// The other hosts' calls, until the control plane takes them.
    pub incoming_calls: Option<tokio::sync::mpsc::Receiver<IncomingCall>>,
    lease: JoinHandle<()>,
    uploads: JoinHandle<()>,
    others: Vec<JoinHandle<()>>,
}

impl ClusterThreads {
    /// The channel on which the runtime names the replays that are finished.
    pub fn upload_queue() -> (mpsc::SyncSender<RoomId>, mpsc::Receiver<RoomId>) {
        mpsc::sync_channel(UPLOADS)
    }

    /// When this returns, the host has renewed its lease once and knows the other hosts.
    pub fn start(
        config: &Config,
        runtime: &Runtime,
        store: Arc<Store>,
        finished_replays: mpsc::Receiver<RoomId>,
    ) -> io::Result<Self> {
        let (rpc, outgoing, incoming_calls) = Rpc::new(store.clone());
        let cluster = Arc::new(Cluster::new(store, runtime.world.clone(), rpc));

        let takeover = spawn("takeover", &cluster, upkeep::take_over_departed_hosts)?;
        let mut keeper =
            LeaseKeeper::new(runtime.address.clone(), runtime.shards(), takeover.thread().clone());
        keeper.renew(&cluster);
        let lease = spawn("lease", &cluster, |cluster| keeper.run(cluster))?;
        let (sleepers, retention) =
            ([lease.thread().clone(), takeover.thread().clone()], config.retention);
        let uploads = spawn("uploads", &cluster, move |cluster| {
            lower_priority();
            upkeep::upload_replays(cluster, &finished_replays, retention)
        })?;
        let listener = spawn("notifications", &cluster, move |cluster| {
            notifications::follow(cluster, &sleepers)
        })?;
        let sender = spawn("rpc", &cluster, move |cluster| {
            while !cluster.has_left() {
                cluster.rpc.send_waiting(&outgoing);
            }
        })?;
        let (incoming_calls, others) = (Some(incoming_calls), vec![takeover, listener, sender]);
        Ok(Self { cluster, incoming_calls, lease, uploads, others })
    }

    pub fn is_running(&self) -> bool {
        ![&self.lease, &self.uploads].into_iter().chain(&self.others).any(JoinHandle::is_finished)
    }
}

impl Drop for ClusterThreads {
    fn drop(&mut self) {
        let wait = |thread: &JoinHandle<()>, patience| {
            let began = Instant::now();
            thread.thread().unpark();
            while !thread.is_finished() && began.elapsed() < patience {
                thread::sleep(Duration::from_millis(1));
            }
            thread.is_finished()
        };
        self.cluster.is_leaving.store(true, Relaxed);
        if !wait(&self.uploads, LAST_UPLOADS) {
            tracing::error!("not all replays are in the database; the rest are in the data folder");
        }
        self.cluster.has_left.store(true, Relaxed);
        wait(&self.lease, LEAVING);
    }
}

fn spawn(
    name: &str,
    cluster: &Arc<Cluster>,
    work: impl FnOnce(&Cluster) + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let cluster = cluster.clone();
    thread::Builder::new().name(name.into()).spawn(move || work(&cluster))
}
