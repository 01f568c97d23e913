//! The store: rooms, results, events, teams, bars and last positions, in SQLite or, for a cluster, in PostgreSQL.
//!
//! Every call blocks, so no shard makes one, and the world only through a thread. The world's writes
//! come as batches, each a transaction; all else reads, and never waits for a write.

pub mod cluster;
mod damage;
mod deliveries;
mod disk_space;
mod events;
mod import;
mod players;
mod postgres;
mod private;
pub mod records;
mod recovery;
pub mod replays;
mod rooms;
mod sessions;
mod sql;
mod sqlite;
mod teams;
#[cfg(test)]
mod tests;
mod writes;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use deliveries::{Delivery, Lane};
pub use disk_space::DiskSpace;
pub use events::BadCursor;
pub use import::import;
pub use postgres::Postgres;
pub use private::make_private;
pub use rooms::{BACKEND_KEY_BYTES, RoomFilter, StateFilter};

use crate::config::{Config, EventKind, Storage};
use crate::world::HostId;
use cluster::Doubt;
use damage::Damage;
use postgres::Job;
use sql::Sql;
use sqlite::Sqlite;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this host's lease has been taken")]
    Ousted,
    /// A commit was sent and not answered, so it may have taken place.
    #[error("a commit is in doubt: {0}")]
    InDoubt(String),
    /// What the store holds is not what was written, and trying again will not help.
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Other(String),
}

impl Error {
    fn no_answer(patience: Duration) -> Self {
        Self::Other(format!("the database has not answered in {} s", patience.as_secs()))
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// Of each table, a batch removes so many rows that are past their time. That is more than it can add.
const PRUNED: usize = 4096;

pub struct Store {
    /// Tells its events from another store's.
    pub id: String,
    pub folder: PathBuf,
    storage: Storage,
    /// The kinds of event that are for the webhook.
    delivered: Vec<EventKind>,
    engine: Engine,
    listeners: Mutex<Vec<Box<dyn Fn() + Send>>>,
    /// When it last found little to prune, since 1970.
    pruned_at: Mutex<Duration>,
    /// The world's last batch, if its commit is in doubt.
    doubt: Mutex<Option<Doubt>>,
    damage: Damage,
}

enum Engine {
    Sqlite(Box<Sqlite>),
    Postgres(Box<Postgres>),
}

impl Store {
    /// Makes or migrates the database that the config names, or else the one in its data folder.
    pub fn open(config: &Config) -> std::result::Result<Self, crate::Error> {
        let engine = match &config.database {
            None => Engine::Sqlite(Sqlite::open(&config.data)?.into()),
            Some(database) => Engine::Postgres(Postgres::open(database)?.into()),
        };
        make_private(&config.data).map_err(|error| {
            let what = format!("cannot use the data folder {}", config.data.display());
            crate::Error::system(what, error)
        })?;
        let webhook = &config.webhook;
        let mut store = Self {
            id: String::new(),
            folder: config.data.clone(),
            storage: config.storage.clone(),
            delivered: webhook.url.iter().flat_map(|_| webhook.events.clone()).collect(),
            engine,
            listeners: Mutex::default(),
            pruned_at: Mutex::default(),
            doubt: Mutex::default(),
            damage: Damage::default(),
        };
        let id = store.read(|db| db.one("SELECT id FROM store", &[]));
        store.id = id.map_err(|error| crate::Error::system("cannot read the store", error))?;
        if store.cluster().is_some() && sqlite::exists(&config.data) {
            store.warn_unless_imported();
        }
        Ok(store)
    }

    /// `None` on a single host.
    pub fn cluster(&self) -> Option<&Postgres> {
        if let Engine::Postgres(postgres) = &self.engine { Some(postgres) } else { None }
    }

    /// Has `listener` called after each commit of this host that added events.
    pub fn on_events(&self, listener: impl Fn() + Send + 'static) {
        lock(&self.listeners).push(Box::new(listener));
    }

    /// True from when a read or a write has met damage, until the server stops.
    pub fn is_damaged(&self) -> bool {
        self.damage.is_found()
    }

    fn host(&self) -> HostId {
        self.cluster().map(Postgres::host).unwrap_or_default()
    }

    fn read<T>(&self, reads: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        let read = match &self.engine {
            Engine::Sqlite(sqlite) => sqlite.read(reads),
            Engine::Postgres(postgres) => postgres.run(Job::Read, reads),
        };
        // The lease's thread tells of an outage.
        let is_cut_off = self.cluster().is_some_and(Postgres::is_cut_off);
        read.inspect_err(|error| {
            if !is_cut_off {
                self.damage.note_read(error);
            }
        })
    }
}

fn millis(span: Duration) -> i64 {
    span.as_millis() as i64
}

fn days_ago(since_1970: Duration, days: u32) -> i64 {
    millis(since_1970) - i64::from(days) * 86_400_000
}

/// A transaction that a panic cut short has been rolled back, so the connection is sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
