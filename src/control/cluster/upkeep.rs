//! A cluster's background work: taking expired leases and the matchmaker, cleaning up after departed
//! hosts, and uploading replays to the database.

use std::fs::File;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tickshard_proto::RoomId;

use super::state::Cluster;
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::base::sync::lock;
use crate::config::Retention;
use crate::runtime::since_1970;
use crate::store::cluster::{hosts, mail, matchmaker, moves, shared_replays};
use crate::store::{recovery, replays};
use crate::world::ClusterEvent;

const PAUSE: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(60);
/// In its first minute a host prunes this often, since it can upload the replays of its last run as
/// soon as that run's lease has been taken.
const FIRST_PRUNES: Duration = Duration::from_secs(3);

pub fn take_over_departed_hosts(cluster: &Cluster) {
    while !cluster.has_left() {
        match take_expired_leases(cluster)
            .and_then(|()| claim_matchmaker(cluster))
            .and_then(|()| recovery::clean_up_departed_host(&cluster.store, since_1970()))
        {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) if is_expected(cluster, &error) => {}
            Err(error) => tracing::warn!(%error, "cannot see to what other hosts have left"),
        }
        std::thread::park_timeout(PAUSE);
    }
}

fn take_expired_leases(cluster: &Cluster) -> Result<()> {
    let expired = std::mem::take(&mut *lock(&cluster.expired));
    for host in expired {
        if let Some(address) = hosts::evict(cluster.database(), host)? {
            tracing::warn!(address, "a host's lease has expired, and was taken");
        }
    }
    Ok(())
}

/// The world hears first, so that a command which is routed here finds the matchmaker.
fn claim_matchmaker(cluster: &Cluster) -> Result<()> {
    let owner = matchmaker::claim(cluster.database())?;
    cluster.tell_world(ClusterEvent::Matchmaker(owner));
    let before = std::mem::replace(&mut *lock(&cluster.matchmaker), owner);
    if before != owner && owner == Some(cluster.database().host()) {
        tracing::info!("this host has the matchmaker");
    }
    Ok(())
}

/// Runs until the runtime has stopped and every replay is stored.
pub fn upload_replays(cluster: &Cluster, finished: &Receiver<RoomId>, retention: Retention) {
    let (began, mut next_prune) = (Instant::now(), Instant::now());
    loop {
        match finished.recv_timeout(next_prune.saturating_duration_since(Instant::now())) {
            Ok(room) => move_replay(cluster, room),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if Instant::now() >= next_prune {
            let is_more = tidy(cluster, retention).unwrap_or_else(|error| {
                if !is_expected(cluster, &error) {
                    tracing::warn!(%error, "cannot tidy the replays up");
                }
                false
            });
            let pause = if began.elapsed() < PRUNE_EVERY { FIRST_PRUNES } else { PRUNE_EVERY };
            next_prune = Instant::now() + if is_more { Duration::ZERO } else { pause };
        }
    }
}

/// An outage and a lost lease are logged by the lease's thread.
fn is_expected(cluster: &Cluster, error: &StoreError) -> bool {
    cluster.database().is_cut_off() || error.kind() == StoreErrorKind::LeaseLost
}

/// Returns whether there is more to do.
fn tidy(cluster: &Cluster, retention: Retention) -> Result<bool> {
    let (database, folder) = (cluster.database(), &cluster.store.folder);
    mail::prune(database)?;
    moves::prune(database)?;
    super::arrivals::remove_abandoned(folder);
    // These replays are left over from an earlier run or lease.
    let rooms = replays::list(folder)?.into_iter().map(|(room, ..)| room);
    let orphans = shared_replays::orphans(database, rooms)?;
    if !orphans.is_empty() {
        // A host that shares this folder may have died.
        let mut logs = replays::wal_file::LeftLogs::find(folder, since_1970());
        logs.rooms.retain(|room, _| orphans.contains(room));
        logs.complete_replays(folder);
        if !logs.is_recent {
            logs.remove();
        }
    }
    for room in orphans {
        if !replays::is_being_written(&replays::path(folder, room)) {
            recovery::repair_replay(&cluster.store, room)?;
            move_replay(cluster, room);
        }
    }
    shared_replays::prune(database, since_1970(), retention)
}

fn move_replay(cluster: &Cluster, room: RoomId) {
    let (path, mut has_warned) = (replays::path(&cluster.store.folder, room), false);
    // A room that never began has no file.
    while let Ok(file) = File::open(&path) {
        match shared_replays::upload(cluster.database(), since_1970(), room, file) {
            Ok(()) => return drop(std::fs::remove_file(&path)),
            Err(_) if cluster.has_left() => return,
            Err(error) if !std::mem::replace(&mut has_warned, true) => {
                tracing::warn!(%room, %error, "cannot store a replay, which will be tried again")
            }
            Err(_) => {}
        }
        std::thread::sleep(PAUSE);
    }
}
