//! Threads, sockets and rings: all that makes the shards and the world run on a real machine.
//!
//! This is the one part of the server with `unsafe` code.

mod acceptor;
mod bind;
mod blame;
mod cores;
mod credentials;
mod descriptors;
mod engines_thread;
mod epoll;
mod handle;
pub mod machine;
mod mapping;
mod rebuild_threads;
mod replays_thread;
mod shard_thread;
mod store_threads;
pub mod udp;
mod uring;
mod waker;
mod wal;
mod witness_thread;
mod world_thread;
mod xdp;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use ring::rand::SystemRandom;
use rustix::time::{ClockId, clock_gettime};
use tickshard_proto::{RoomId, Time};

pub use bind::{Port, bind};
pub use cores::{in_background, layout, lower_priority, pin, with_affinity};
pub use credentials::peer_credentials;
pub use descriptors::raise_descriptor_limit;
pub use handle::{Handle, ReplyTo};
pub use replays_thread::ReplayCall;
pub use world_thread::{ClusterCall, OutboundCall, WorldInput};
pub use xdp::Xdp;

use crate::Error;
use crate::base::entropy::Entropy;
use crate::base::error::ErrorKind;
use crate::config::{Config, Io, Tls};
use crate::rules::Rules;
use crate::runtime::machine::Layout;
use crate::shard::Shard;
use crate::store::Store;
use crate::store::recovery::{LastRun, Prepared, Rebuilder, after_restart_in_cluster};
use crate::store::replays::Replays;
use crate::store::replays::wal_file::WalFile;
use crate::world::Bequest;
use blame::{Suspect, under_suspicion};
use engines_thread::Engines;
use shard_thread::ShardThread;
use waker::Waker;
use wal::Wal;
use witness_thread::Witness;
use world_thread::{ControlEnds, ShardEnds, WorldThread, restore_world};

/// The number of messages that each channel between a shard and the world holds.
const CHANNEL: usize = 1024;

/// The monotonic clock, from the server's start. Every thread reads the same.
#[derive(Clone, Copy)]
struct Clock(Instant);

impl Clock {
    fn now(self) -> Time {
        Time::ZERO + self.0.elapsed()
    }
}

/// The wall clock, which only tickets and what is stored go by.
pub fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// How long the calling thread has run.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// What a server starts with that an earlier one has had.
#[derive(Default)]
pub struct Inheritance {
    pub last_run: LastRun,
    /// In a take-over, the rooms that were rebuilt while they still played.
    pub prepared: BTreeMap<RoomId, Prepared>,
    pub bequest: Option<Bequest>,
}

/// Makes what one thread needs to rebuild rooms for so many `shards`.
pub fn rebuilder(config: &Config, rules: &Arc<Rules>, shards: usize) -> Result<Rebuilder, Error> {
    let (data, types, rules, began) =
        (config.data.clone(), config.rooms.clone(), rules.clone(), Instant::now());
    let (stopwatch, source) = (Arc::new(move || began.elapsed()), Default::default());
    Ok(Rebuilder {
        data,
        types,
        rules,
        shards,
        stopwatch,
        entropy: entropy()?,
        source,
        warnings: Vec::new(),
    })
}

/// The running shards and world. Dropping it tells every client, and stops them.
pub struct Runtime {
    pub listen: SocketAddr,
    /// The address that players are told to connect to.
    pub address: String,
    /// The back end that is in use, which is never `Auto`.
    pub io: Io,
    pub rules: Arc<Rules>,
    pub world: Handle<WorldInput>,
    pub replays: Handle<ReplayCall>,
    /// What the world wants of its cluster, until the control plane takes this.
    pub cluster_calls: Option<tokio::sync::mpsc::UnboundedReceiver<ClusterCall>>,
    /// The same, for the HTTP requests that the world wants made.
    pub outbound_calls: Option<tokio::sync::mpsc::UnboundedReceiver<OutboundCall>>,
    stop: Arc<AtomicBool>,
    /// If this is set by the stop, the rooms are left open for the next process.
    suspended: Arc<AtomicBool>,
    /// This is set once every shard has stopped, or has been left behind because it hangs.
    shards_are_done: Arc<AtomicBool>,
    wakers: Vec<Arc<Waker>>,
    wal_files: Arc<Vec<WalFile>>,
    /// The world's thread, and then the shards' in order.
    threads: Vec<JoinHandle<()>>,
    /// The threads that outlast the shards: those of the store and the replays, which a disk that
    /// hangs can block, and those of the engines and the next hops.
    helper_threads: Vec<JoinHandle<()>>,
}

impl Runtime {
    /// `finished` is told of each replay that is whole.
    pub fn start(
        config: &Config,
        layout: &Layout,
        rules: &Arc<Rules>,
        store: &Arc<Store>,
        (ports, xdp): (Vec<Port>, Option<Xdp>),
        finished: Option<mpsc::SyncSender<RoomId>>,
        Inheritance { mut last_run, prepared, bequest }: Inheritance,
    ) -> Result<Self, Error> {
        let shards = layout.shards;
        let io = choose_io(config.io)?;
        let listen = ports[0].address;
        let mut replays = Replays::open(&config.data, config.retention).map_err(|error| {
            Error::caused(
                ErrorKind::Store,
                format!("cannot keep replays in {}", config.data.display()),
                error,
            )
        })?;
        let (clock, stop) = (Clock(Instant::now()), Arc::new(AtomicBool::new(false)));
        let address = config.advertise.clone().unwrap_or_else(|| listen.to_string());
        let mut world = restore_world(config, store, shards, &address, entropy()?, clock)?;
        if store.cluster().is_some() {
            last_run =
                after_restart_in_cluster(store, &address, since_1970()).map_err(|error| {
                    Error::caused(ErrorKind::Store, "cannot take the last run's rooms back", error)
                })?;
        }
        world.expect_rooms(last_run.rooms.iter().map(|(room, _)| room.id));
        bequest.into_iter().for_each(|bequest| world.inherit(bequest));
        replays.spare(last_run.rooms.iter().map(|(room, _)| room.id));

        let (wal_files, wals) = open_wals(config, shards).unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot use /dev/shm, so a crash would end all rooms");
            Default::default()
        });
        let (wal_files, mut wals) = (Arc::new(wal_files), wals.into_iter());
        // A start that fails leaves the rooms to the next.
        let [shards_are_done, suspended] =
            [false, true].map(|is_set| Arc::new(AtomicBool::new(is_set)));
        let (replays, replays_ends, replays_thread) = replays_thread::spawn(
            replays,
            wal_files.clone(),
            shards,
            finished,
            [shards_are_done.clone(), suspended.clone()],
        )
        .map_err(cannot_start)?;

        let mut world_ends = Vec::new();
        let mut shard_ends = Vec::new();
        for replays in replays_ends {
            let waker = Arc::new(Waker::new().map_err(cannot_start)?);
            let (orders, inbox) = rtrb::RingBuffer::new(CHANNEL);
            let (outbox, messages) = rtrb::RingBuffer::new(CHANNEL);
            world_ends.push(ShardEnds { orders, messages, waker: waker.clone() });
            shard_ends.push((inbox, outbox, waker, replays));
        }
        let wakers = world_ends.iter().map(|ends| ends.waker.clone()).collect();

        let (store_ends, store_threads) = store_threads::channels();
        let (to_cluster, cluster_calls) = tokio::sync::mpsc::unbounded_channel();
        let (outbound, outbound_calls) = tokio::sync::mpsc::unbounded_channel();
        let control = ControlEnds { cluster: to_cluster, outbound };
        let (engines, engines_thread) = Engines::spawn().map_err(cannot_start)?;
        let (world, thread) = WorldThread::spawn(
            world,
            world_ends,
            store_ends,
            control,
            engines,
            clock,
            stop.clone(),
        )
        .map_err(cannot_start)?;
        let mut runtime = Self {
            listen,
            address,
            io,
            rules: rules.clone(),
            world,
            replays,
            cluster_calls: Some(cluster_calls),
            outbound_calls: Some(outbound_calls),
            stop,
            suspended,
            shards_are_done,
            wakers,
            wal_files: wal_files.clone(),
            threads: vec![thread],
            helper_threads: vec![replays_thread, engines_thread],
        };
        let store_threads = store_threads.spawn(store, &runtime.world, runtime.replays.clone());
        runtime.helper_threads.extend(store_threads.map_err(cannot_start)?);

        let (queues, resolver) =
            xdp.map(|xdp| xdp.start(listen.port())).transpose().map_err(cannot_start)?.unzip();
        let mut queues = queues.into_iter().flatten();
        runtime.helper_threads.extend(resolver);

        let rebuilders =
            (0..shards).map(|_| rebuilder(config, rules, shards)).collect::<Result<_, _>>()?;
        // The shards have little to do until their rooms are back, so these threads may use their cores.
        let rebuilders = with_affinity(&[&layout.pinned[..], &layout.spare].concat(), || {
            rebuild_threads::spawn(
                rebuilders,
                last_run.rooms,
                prepared,
                wal_files.first(),
                &runtime.world,
            )
        });
        let mut witness = Witness {
            wal_files,
            shards: Vec::new(),
            left_logs: last_run.logs,
            rebuilders: rebuilders.map_err(cannot_start)?,
        };
        for (index, (port, (inbox, outbox, waker, replays))) in
            ports.into_iter().zip(shard_ends).enumerate()
        {
            let thread = ShardThread {
                shard: Shard::new(
                    index as u8,
                    config,
                    rules.clone(),
                    entropy()?,
                    [Arc::new(move || clock.0.elapsed()), Arc::new(cpu_time)],
                ),
                inbox,
                outbox,
                waker,
                replays,
                wal: wals.next(),
                world: runtime.threads[0].thread().clone(),
                clock,
                stop: runtime.stop.clone(),
                suspended: runtime.suspended.clone(),
            };
            let suspect = witness
                .wal_files
                .get(index)
                .map(|wal| Suspect::new(thread.shard.room_at_work(), wal, 0));
            let suspect = suspect.transpose().map_err(cannot_start)?;
            witness.shards.extend(suspect.clone());
            let (started, outcome) = mpsc::channel();
            let (core, is_listed) = (layout.pinned.get(index).copied(), config.cores.is_some());
            let (has_tls, queue) = (config.tls.is_some(), queues.next());
            let builder = std::thread::Builder::new().name(format!("shard-{index}"));
            let spawned = builder.spawn(move || match pin_shard(core, is_listed) {
                Ok(()) => {
                    has_tls.then(Tls::warm_up);
                    under_suspicion(suspect.as_deref(), || thread.start(io, port, queue, &started))
                }
                Err(error) => drop(started.send(Err(error))),
            });
            runtime.threads.push(spawned.map_err(cannot_start)?);
            outcome.recv().expect("a shard says whether it started").map_err(cannot_start)?;
        }
        let witness = witness.spawn(runtime.shards_are_done.clone(), runtime.suspended.clone());
        runtime.helper_threads.push(witness.map_err(cannot_start)?);
        runtime.suspended.store(false, Ordering::Relaxed);
        Ok(runtime)
    }

    pub fn shards(&self) -> usize {
        self.wakers.len()
    }

    /// Stops with the rooms left open for the next process.
    pub fn suspend(self) {
        self.suspended.store(true, Ordering::Relaxed);
    }

    /// Keeps the stop from waiting for these shards, which hang.
    pub fn leave_behind(&mut self, shards: &[usize]) {
        let threads = std::mem::take(&mut self.threads).into_iter().enumerate();
        let kept = threads.filter(|(index, _)| *index == 0 || !shards.contains(&(index - 1)));
        self.threads = kept.map(|(_, thread)| thread).collect();
    }

    /// False once any of its threads has died.
    pub fn is_running(&self) -> bool {
        !self.threads.iter().chain(&self.helper_threads).any(JoinHandle::is_finished)
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Release);
        self.wakers.iter().for_each(|waker| waker.wake());
        // A shard may itself wait for the replays' disk.
        wait_for(&self.threads, 2 * replays_thread::PATIENCE);
        self.shards_are_done.store(true, Ordering::Release);
        wait_for(&self.helper_threads, replays_thread::PATIENCE);
        if self.suspended.load(Ordering::Relaxed) {
            self.wal_files.iter().for_each(|log| drop(log.file().unlock()));
        }
    }
}

fn open_wals(config: &Config, shards: usize) -> std::io::Result<(Vec<WalFile>, Vec<Wal>)> {
    let files = WalFile::create_all(&config.data, shards)?;
    files.iter().for_each(|file| file.note_alive(since_1970()));
    let wals = files.iter().map(Wal::map).collect::<Result<_, _>>()?;
    Ok((files, wals))
}

/// A thread that has not ended in this time is stuck, and is left behind. The threads are not
/// joined, since one that panicked has already said so.
fn wait_for(threads: &[JoinHandle<()>], patience: Duration) {
    let began = Instant::now();
    while let Some(thread) = threads.iter().find(|thread| !thread.is_finished())
        && began.elapsed() < patience
    {
        thread.thread().unpark();
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Failing to pin a shard is an error only if the operator has listed its core.
fn pin_shard(core: Option<usize>, is_listed: bool) -> std::io::Result<()> {
    let Some((core, Err(error))) = core.map(|core| (core, pin(&[core]))) else { return Ok(()) };
    if is_listed {
        return Err(std::io::Error::other(format!(
            "this process may not use core {core}: {error}"
        )));
    }
    tracing::warn!(%error, core, "cannot pin a shard to its core");
    Ok(())
}

/// Tries a whole ring, since a sandbox or an old kernel can refuse any part of it.
pub fn try_ring() -> std::io::Result<()> {
    uring::Uring::new(&Waker::new()?).map(drop)
}

fn choose_io(asked: Io) -> Result<Io, Error> {
    if asked == Io::Epoll {
        return Ok(Io::Epoll);
    }
    match try_ring() {
        Ok(()) => Ok(Io::Uring),
        Err(error) if asked == Io::Auto => {
            tracing::warn!(%error, "io_uring is blocked, or the kernel is older than 6.1; using epoll");
            Ok(Io::Epoll)
        }
        Err(error) => Err(Error::caused(
            ErrorKind::System,
            "io_uring is blocked, or the kernel is older than 6.1; use `--io epoll`",
            error,
        )),
    }
}

fn entropy() -> Result<Entropy, Error> {
    let seed = ring::rand::generate(&SystemRandom::new());
    Ok(Entropy::new(
        seed.map_err(|_| Error::of(ErrorKind::System, "the system has no random numbers"))?
            .expose(),
    ))
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::caused(ErrorKind::System, "cannot start a shard", error)
}
