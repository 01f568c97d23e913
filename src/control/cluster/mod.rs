//! Being one host of a cluster. PostgreSQL is all that the hosts share: none ever connects to another.

mod dispatch;
mod gather;
mod lease;
mod news;
mod placement;
mod post;
mod relay;
mod replays;
mod upkeep;
mod wanted_rooms;

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use axum::Router;
use tickshard_proto::RoomId;
use tokio::sync::watch;

pub use dispatch::dispatch;
pub use relay::Relay;

use super::api::Api;
use crate::Config;
use crate::runtime::{Handle, Runtime, give_way};
use crate::store::cluster::Host;
use crate::store::{Postgres, Store};
use crate::world::{Call, HostId};
use post::Post;

/// The replays that can wait for the database.
const UPLOADS: usize = 100_000;
/// How long a stopping host waits for the database to take its last replays, and then its lease.
const LAST_UPLOADS: Duration = Duration::from_secs(30);
const LEAVING: Duration = Duration::from_secs(5);

/// What the cluster's threads and the API share.
pub struct Cluster {
    store: Arc<Store>,
    world: Handle<Call>,
    /// As of the last renewal.
    hosts: Mutex<Vec<Host>>,
    /// Those whose leases this host may take, as of the last renewal.
    expired: Mutex<Vec<HostId>>,
    post: Post,
    /// Changes when any host has added events.
    pub new_events: watch::Sender<()>,
    pub leases_lost: AtomicU64,
    /// The world has stopped, and then so has all else.
    is_leaving: AtomicBool,
    has_left: AtomicBool,
}

/// The threads that keep a host in its cluster. Dropping it, after the runtime, gives the lease up.
pub struct OwnHost {
    pub cluster: Arc<Cluster>,
    lease: JoinHandle<()>,
    uploads: JoinHandle<()>,
    others: Vec<JoinHandle<()>>,
}

impl Cluster {
    pub fn database(&self) -> &Postgres {
        self.store.cluster().expect("a cluster's store is PostgreSQL")
    }

    pub fn hosts(&self) -> MutexGuard<'_, Vec<Host>> {
        lock(&self.hosts)
    }

    fn has_left(&self) -> bool {
        self.has_left.load(Relaxed)
    }
}

impl OwnHost {
    /// For the runtime to name the replays that are whole.
    pub fn uploads() -> (mpsc::SyncSender<RoomId>, mpsc::Receiver<RoomId>) {
        mpsc::sync_channel(UPLOADS)
    }

    /// It has renewed its lease once, and knows the other hosts, when this returns.
    pub fn start(
        config: &Config,
        runtime: &Runtime,
        store: Arc<Store>,
        finished: mpsc::Receiver<RoomId>,
    ) -> io::Result<Self> {
        let (post, outbox) = Post::new();
        let (hosts, expired, new_events, leases_lost, is_leaving, has_left) = Default::default();
        let world = runtime.world.clone();
        let cluster = Arc::new(Cluster {
            store,
            world,
            hosts,
            expired,
            post,
            new_events,
            leases_lost,
            is_leaving,
            has_left,
        });
        let spawn = |name: &str, work: Box<dyn FnOnce(&Cluster) + Send>| {
            let cluster = cluster.clone();
            thread::Builder::new().name(name.into()).spawn(move || work(&cluster))
        };

        let heir = spawn("heir", Box::new(upkeep::inherit))?;
        let mut lease =
            lease::Lease::new(runtime.address.clone(), runtime.shards(), heir.thread().clone());
        lease.renew(&cluster);
        let lease = spawn("lease", Box::new(|it| lease.keep(it)))?;
        let sleepers = [lease.thread().clone(), heir.thread().clone()];
        let retention = config.retention;
        let uploads = spawn(
            "uploads",
            Box::new(move |it| {
                give_way();
                upkeep::upload(it, &finished, retention)
            }),
        )?;
        let others = vec![
            heir,
            spawn("news", Box::new(move |it| news::follow(it, &sleepers)))?,
            spawn("post", Box::new(move |it| post::send(it, &outbox)))?,
        ];
        Ok(Self { cluster, lease, uploads, others })
    }

    pub fn is_running(&self) -> bool {
        ![&self.lease, &self.uploads].into_iter().chain(&self.others).any(JoinHandle::is_finished)
    }
}

impl Drop for OwnHost {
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What hosts ask of each other, and no backend can call.
pub fn routes() -> Router<Api> {
    replays::routes().merge(wanted_rooms::routes())
}
