//! The work that nobody waits for: expired leases, what departed hosts left, and getting replays into the database.

use std::fs::File;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tickshard_proto::RoomId;

use super::{Cluster, lock};
use crate::config::Retention;
use crate::runtime::since_1970;
use crate::store::replays;
use crate::store::{Error, Result};

const PAUSE: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(60);
/// In its first minute a host looks more often, since its last run's replays can be stored once that run's lease is taken.
const FIRST_PRUNES: Duration = Duration::from_secs(3);

pub fn inherit(cluster: &Cluster) {
    while !cluster.has_left() {
        match oust_expired(cluster).and_then(|()| cluster.store.inherit(since_1970())) {
            Ok(true) => continue,
            Ok(false) | Err(Error::Ousted) => {}
            Err(_) if cluster.database().is_cut_off() => {}
            Err(error) => tracing::warn!(%error, "cannot see to what other hosts have left"),
        }
        std::thread::park_timeout(PAUSE);
    }
}

fn oust_expired(cluster: &Cluster) -> Result<()> {
    let expired = std::mem::take(&mut *lock(&cluster.expired));
    for host in expired {
        if let Some(address) = cluster.database().oust(host)? {
            tracing::warn!(address, "a host's lease has expired, and was taken");
        }
    }
    Ok(())
}

/// Runs until the runtime has stopped and every replay is stored.
pub fn upload(cluster: &Cluster, finished: &Receiver<RoomId>, retention: Retention) {
    let (began, mut next_prune) = (Instant::now(), Instant::now());
    loop {
        match finished.recv_timeout(next_prune.saturating_duration_since(Instant::now())) {
            Ok(room) => move_replay(cluster, room),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if Instant::now() >= next_prune {
            let is_more = tidy(cluster, retention).unwrap_or_else(|error| {
                if !cluster.database().is_cut_off() && !matches!(error, Error::Ousted) {
                    tracing::warn!(%error, "cannot tidy the replays up");
                }
                false
            });
            let pause = if began.elapsed() < PRUNE_EVERY { FIRST_PRUNES } else { PRUNE_EVERY };
            next_prune = Instant::now() + if is_more { Duration::ZERO } else { pause };
        }
    }
}

/// True if there is more to do.
fn tidy(cluster: &Cluster, retention: Retention) -> Result<bool> {
    let (database, folder) = (cluster.database(), &cluster.store.folder);
    database.prune_letters()?;
    // What an earlier run or lease left.
    for room in database.orphans(replays::list(folder)?.into_iter().map(|it| it.0))? {
        if !replays::is_being_written(&replays::path(folder, room)) {
            cluster.store.seal_replay(room)?;
            move_replay(cluster, room);
        }
    }
    database.prune_replays(since_1970(), retention)
}

fn move_replay(cluster: &Cluster, room: RoomId) {
    let (path, mut has_warned) = (replays::path(&cluster.store.folder, room), false);
    // A room that never began has none.
    while let Ok(file) = File::open(&path) {
        match cluster.database().add_replay(since_1970(), room, file) {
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
