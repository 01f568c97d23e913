//! The threads that rebuild the rooms of the last run. Each room goes on as soon as it is ready. Its players
//! are waiting, so these threads have the usual priority.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use tickshard_proto::RoomId;

use super::blame::{Suspect, under_suspicion};
use super::{Handle, WorldInput};
use crate::base::sync::lock;
use crate::store::recovery::{Prepared, Rebuilder, StoredRoom};
use crate::store::replays::WalTrace;
use crate::store::replays::wal_file::WalFile;

/// Spawns a thread for each of `rebuilders`. The `prepared` rooms need only their last records.
pub fn spawn(
    rebuilders: Vec<Rebuilder>,
    rooms: Vec<(StoredRoom, WalTrace)>,
    mut prepared: BTreeMap<RoomId, Prepared>,
    wal: Option<&WalFile>,
    world: &Handle<WorldInput>,
) -> io::Result<Vec<JoinHandle<()>>> {
    let count = rooms.len();
    if count > 0 {
        tracing::info!(rooms = count, "rebuilding the rooms of the last run");
    }
    let jobs = rooms.into_iter().map(|(room, trace)| (prepared.remove(&room.id), room, trace));
    let jobs = Arc::new(Mutex::new(VecDeque::from_iter(jobs)));
    let spawn_one = |(index, mut rebuilder): (usize, Rebuilder)| {
        let (jobs, world) = (jobs.clone(), world.clone());
        // The first number in the file is its shard's.
        let suspect = wal.map(|wal| Suspect::new(Arc::default(), wal, 1 + index)).transpose()?;
        std::thread::Builder::new().name("rebuild".into()).spawn(move || {
            let next = || lock(&jobs).pop_front();
            while let Some((prepared, room, trace)) = next() {
                suspect.iter().for_each(|suspect| suspect.room.store(room.id.0, Ordering::Relaxed));
                let arrival = under_suspicion(suspect.as_deref(), || {
                    rebuilder.recover(room, trace, prepared)
                });
                world.send(WorldInput::Arrival(Box::new(arrival)));
            }
        })
    };
    rebuilders.into_iter().take(count).enumerate().map(spawn_one).collect()
}
