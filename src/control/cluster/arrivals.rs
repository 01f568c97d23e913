//! Takes rooms over from a host that drains. It all blocks, and so runs on threads that give way to shards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tickshard_proto::RoomId;

use super::rpc::database;
use crate::base::store_error::StoreErrorKind;
use crate::base::sync::lock;
use crate::config::{Config, RoomTypes};
use crate::control::call::CallError;
use crate::rules::Rules;
use crate::runtime::{self, Handle, Runtime, WorldInput};
use crate::store::cluster::moves::{self, Move};
use crate::store::recovery::{Prepared, Rebuilder, StoredRoom};
use crate::store::{Store, replays};

/// A move that has come no further in this time has been given up.
const ABANDONED: Duration = Duration::from_secs(60);
const WORLD_PATIENCE: Duration = Duration::from_secs(20);
const RETRY: Duration = Duration::from_millis(100);

const STAGING: &str = "arriving-";

type Refused = Vec<(RoomId, String)>;

pub struct Arrivals {
    /// Where players reach this host.
    pub address: String,
    config: Config,
    rules: Arc<Rules>,
    shards: usize,
    world: Handle<WorldInput>,
    store: Arc<Store>,
    under_way: Mutex<BTreeMap<Move, Staged>>,
}

/// The rooms of one move. Their files stay apart from this host's own until it has claimed them.
struct Staged {
    folder: TempDir,
    rebuilder: Rebuilder,
    rooms: BTreeMap<RoomId, Prepared>,
    since: Instant,
}

impl Arrivals {
    pub fn new(config: &Config, runtime: &Runtime, store: Arc<Store>) -> Self {
        let (address, rules, world) =
            (runtime.address.clone(), runtime.rules.clone(), runtime.world.clone());
        Self {
            address,
            config: config.clone(),
            rules,
            shards: runtime.shards(),
            world,
            store,
            under_way: Mutex::default(),
        }
    }

    /// A second call for the same move brings its rooms up to date.
    pub fn prepare(&self, of: Move, rooms: &[RoomId]) -> Result<Refused, CallError> {
        let earlier = lock(&self.under_way).remove(&of);
        let mut staged = earlier.map_or_else(|| self.stage(), Ok)?;
        moves::collect(database(&self.store), staged.folder.path(), of).map_err(failed)?;
        let mut refused = Vec::new();
        for &id in rooms {
            let stored = self.read(id);
            match stored
                .and_then(|stored| staged.rebuilder.catch_up(&stored, staged.rooms.remove(&id)))
            {
                Ok(prepared) => staged.rooms.extend(prepared.map(|prepared| (id, prepared))),
                Err(why) => refused.push((id, why)),
            }
        }
        let mut under_way = lock(&self.under_way);
        under_way.retain(|_, staged| staged.since.elapsed() < ABANDONED);
        under_way.insert(of, Staged { since: Instant::now(), ..staged });
        Ok(refused)
    }

    pub fn adopt(&self, of: Move, rooms: Vec<RoomId>) -> Result<Refused, CallError> {
        let Staged { folder, mut rebuilder, rooms: mut prepared, .. } =
            lock(&self.under_way).remove(&of).ok_or(CallError::Overloaded)?;
        moves::collect(database(&self.store), folder.path(), of).map_err(failed)?;
        let (mut ready, mut refused) = (Vec::new(), Vec::new());
        for id in rooms {
            let rebuilt = self.read(id).and_then(|stored| {
                let shard = rebuilder.shard_of(&stored);
                Ok((rebuilder.finish(&stored, prepared.remove(&id), shard)?, stored, shard))
            });
            rebuilt.map(|room| ready.push(room)).unwrap_or_else(|why| refused.push((id, why)));
        }

        let shards =
            BTreeMap::from_iter(ready.iter().map(|(_, stored, shard)| (stored.id, *shard)));
        self.welcome(shards.keys().copied().collect())?;
        let claimed = self.claim(of, &shards);
        for (room, mut stored, shard) in ready {
            let is_claimed = claimed.contains(&stored.id);
            if is_claimed {
                self.move_files_in(&folder, stored.id);
            }
            stored.is_open = is_claimed;
            self.world.send(WorldInput::Arrival(
                stored.arrival(shard, is_claimed.then_some(room), None).into(),
            ));
        }
        Ok(refused)
    }

    fn stage(&self) -> Result<Staged, CallError> {
        let types = self.welcome(Vec::new())?;
        let folder = TempDir::with_prefix_in(STAGING, &self.config.data).map_err(failed)?;
        let data = PathBuf::from(folder.path());
        [replays::folder(&data), replays::checkpoints_folder(&data)]
            .iter()
            .try_for_each(std::fs::create_dir)
            .map_err(failed)?;
        let rebuilder = Rebuilder {
            data,
            types,
            ..runtime::rebuilder(&self.config, &self.rules, self.shards).map_err(failed)?
        };
        Ok(Staged { folder, rebuilder, rooms: BTreeMap::new(), since: Instant::now() })
    }

    fn welcome(&self, rooms: Vec<RoomId>) -> Result<RoomTypes, CallError> {
        let types =
            self.world.ask(WORLD_PATIENCE, |reply_to| WorldInput::WelcomeRooms(rooms, reply_to));
        types.flatten().ok_or(CallError::Overloaded)
    }

    fn read(&self, id: RoomId) -> Result<StoredRoom, String> {
        let stored = StoredRoom::read(&self.store, id).map_err(|error| error.to_string())?;
        stored.ok_or_else(|| "the store no longer has it".into())
    }

    /// A claim that has failed may have been committed, and then no other host would run its rooms. So
    /// this goes on until the database has answered.
    fn claim(&self, of: Move, rooms: &BTreeMap<RoomId, u8>) -> Vec<RoomId> {
        loop {
            match moves::claim(&self.store, of, &self.address, rooms) {
                Ok(claimed) => return claimed,
                Err(error) if error.kind() == StoreErrorKind::LeaseLost => return Vec::new(),
                Err(error) => tracing::debug!(%error, "cannot claim rooms"),
            }
            std::thread::sleep(RETRY);
        }
    }

    /// A room whose replay is not in place is told so by the replays' thread, and plays on.
    fn move_files_in(&self, staged: &TempDir, room: RoomId) {
        for path in [replays::path, replays::checkpoint_path] {
            std::fs::rename(path(staged.path(), room), path(&self.config.data, room)).ok();
        }
    }
}

/// Removes the files of the moves that were given up, or that a crash has cut short.
pub fn remove_abandoned(data: &Path) {
    for entry in data.read_dir().into_iter().flatten().flatten() {
        let age = entry
            .metadata()
            .and_then(|folder| folder.modified())
            .ok()
            .and_then(|made| made.elapsed().ok());
        if entry.file_name().to_string_lossy().starts_with(STAGING) && age > Some(5 * ABANDONED) {
            std::fs::remove_dir_all(entry.path()).ok();
        }
    }
}

fn failed(error: impl ToString) -> CallError {
    CallError::Store(error.to_string())
}
