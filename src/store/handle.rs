//! The handle on the database, which hides whether that is SQLite or PostgreSQL. It runs reads and
//! transactions, and leaves their SQL to the modules of the tables.

use std::path::PathBuf;
use std::sync::Mutex;

use super::accounts::AccountCache;
use super::damage::DamageMonitor;
use super::permissions::make_private;
use super::postgres::{Job, Postgres};
use super::sql::Sql;
use super::sqlite::{self, ReservedSpace, Sqlite};
use crate::base::error::{Error, ErrorKind};
use crate::base::store_error::Result;
use crate::base::sync::lock;
use crate::config::{Config, EventKind, Storage};
use crate::world::HostId;

pub struct Store {
    /// A random text that tells this store's events from another store's.
    pub id: String,
    /// The data folder, which has the replays even when the database is PostgreSQL.
    pub folder: PathBuf,
    /// Which events are stored, and how long rooms and events are kept.
    pub(super) storage: Storage,
    /// The kinds of event that go to the webhook. There are none if no webhook is configured.
    pub(super) webhook_events: Vec<EventKind>,
    pub(super) accounts: AccountCache,
    engine: Engine,
    event_listeners: Mutex<Vec<Box<dyn Fn() + Send>>>,
    damage: DamageMonitor,
}

enum Engine {
    Sqlite(Box<Sqlite>),
    Postgres(Box<Postgres>),
}

/// Whether a transaction in a cluster fails once its host's lease has been taken.
#[derive(Clone, Copy)]
pub enum LeaseCheck {
    Required,
    Skipped,
}

impl Store {
    /// Creates or migrates the database that the config names, or else the one in its data folder.
    pub fn open(config: &Config) -> std::result::Result<Self, Error> {
        let engine = match &config.database {
            None => Engine::Sqlite(Sqlite::open(&config.data)?.into()),
            Some(database) => Engine::Postgres(Postgres::open(database)?.into()),
        };
        make_private(&config.data).map_err(|error| {
            let what = format!("cannot use the data folder {}", config.data.display());
            Error::caused(ErrorKind::Store, what, error)
        })?;
        let webhook = &config.webhook;
        let mut store = Self {
            id: String::new(),
            folder: config.data.clone(),
            storage: config.storage.clone(),
            webhook_events: webhook.url.iter().flat_map(|_| webhook.events.clone()).collect(),
            accounts: AccountCache::default(),
            engine,
            event_listeners: Mutex::default(),
            damage: DamageMonitor::default(),
        };
        store.id = store
            .read(|db| db.one("SELECT id FROM store", &[]))
            .map_err(|error| Error::caused(ErrorKind::Store, "cannot read the store", error))?;
        // An import gives the cluster the id of the store that it copied.
        let folder = &config.data;
        if store.cluster().is_some()
            && sqlite::exists(folder)
            && sqlite::store_id(folder).is_none_or(|id| id != store.id)
        {
            tracing::warn!(
                folder = %folder.display(),
                "the data folder has rooms and positions that the cluster does not; `tickshard import` moves them into an unused database"
            );
        }
        Ok(store)
    }

    /// Leaves a single host's store to another process. Every later use of this one fails.
    pub fn release(&self) -> std::result::Result<(), Error> {
        let Engine::Sqlite(sqlite) = &self.engine else { return Ok(()) };
        sqlite
            .release()
            .map_err(|error| Error::caused(ErrorKind::Store, "cannot let go of the store", error))
    }

    /// Returns the cluster's database, or `None` on a single host.
    pub fn cluster(&self) -> Option<&Postgres> {
        if let Engine::Postgres(postgres) = &self.engine { Some(postgres) } else { None }
    }

    /// Has `listener` called after each commit of this host that added events.
    pub fn on_events(&self, listener: impl Fn() + Send + 'static) {
        lock(&self.event_listeners).push(Box::new(listener));
    }

    /// Returns true from when a read or a write has met damage until the server stops.
    pub fn is_damaged(&self) -> bool {
        self.damage.is_found()
    }

    /// Returns the id that this host's rows carry. A single host's is 0.
    pub(super) fn host(&self) -> HostId {
        self.cluster().map(Postgres::host).unwrap_or_default()
    }

    /// Returns `None` in a cluster, whose database is not on this host's disk.
    pub(super) fn reserved_space(&self) -> Option<&ReservedSpace> {
        if let Engine::Sqlite(sqlite) = &self.engine { Some(&sqlite.reserved_space) } else { None }
    }

    pub(super) fn wake_event_listeners(&self) {
        lock(&self.event_listeners).iter().for_each(|listener| listener());
    }

    /// Runs queries outside a transaction, so a later one may see commits that an earlier did not.
    pub(super) fn read<T>(&self, queries: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        let result = match &self.engine {
            Engine::Sqlite(sqlite) => sqlite.read(queries),
            Engine::Postgres(postgres) => postgres.run(Job::Read, queries),
        };
        // The thread that renews the lease logs an outage, so the reads need not.
        let is_cut_off = self.cluster().is_some_and(Postgres::is_cut_off);
        result.inspect_err(|error| {
            if !is_cut_off {
                self.damage.note_failed_read(error);
            }
        })
    }

    /// Runs `work` as one transaction, which is on the disk when this returns. On a full disk,
    /// SQLite rolls `work` back and runs it a second time.
    pub(super) fn transact<T>(
        &self,
        lease: LeaseCheck,
        work: impl FnMut(&mut dyn Sql) -> Result<T>,
    ) -> Result<T> {
        let result = match (&self.engine, lease) {
            (Engine::Sqlite(sqlite), _) => sqlite.transact(work),
            (Engine::Postgres(pg), LeaseCheck::Required) => pg.transact(Job::Write, work),
            (Engine::Postgres(pg), LeaseCheck::Skipped) => {
                pg.transact_without_lease(Job::Write, work)
            }
        };
        result.inspect_err(|error| self.damage.note(error))
    }
}
