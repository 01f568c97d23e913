//! The store: rooms, results, events, bars and last positions, in SQLite.
//!
//! Every call blocks, so no shard makes one, and the world only through a thread. The world's writes
//! come as batches, each a transaction; all else reads, and never waits for a write.

mod columns;
mod database;
mod deliveries;
mod events;
mod players;
pub mod records;
mod recovery;
mod reserve;
mod rooms;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub use deliveries::{Delivery, Lane};
pub use events::BadCursor;
pub use rooms::{RoomFilter, StateFilter};

use crate::Error;
use crate::config::{Config, EventKind, Storage};
use crate::space::Space;
use crate::world::{Batch, Outcome, Receipt, Write};
use reserve::Reserve;

pub type Result<T> = rusqlite::Result<T>;

/// Of each table, a batch removes so many rows that are past their time. That is more than it can add.
const PRUNED: u32 = 4096;

pub struct Store {
    /// Tells its events from another store's.
    pub id: String,
    pub folder: PathBuf,
    storage: Storage,
    /// The kinds of event that are for the webhook.
    delivered: Vec<EventKind>,
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    reserve: Reserve,
    listeners: Mutex<Vec<Box<dyn Fn() + Send>>>,
    /// Locked for as long as this lives.
    _folder: File,
}

impl Store {
    /// Takes the data folder for this process alone, and makes or migrates its database. A folder that
    /// is refused is left as it was.
    pub fn open(config: &Config) -> std::result::Result<Self, Error> {
        let (folder, webhook): (&Path, _) = (&config.data, &config.webhook);
        let open = || -> std::result::Result<Self, Box<dyn std::error::Error>> {
            let lock = database::lock(folder)?;
            let reserve = Reserve::new(folder);
            let (writer, reader) = database::open(folder).or_else(|error| {
                if error.downcast_ref().is_some_and(may_be_full) && reserve.give_up() {
                    database::open(folder)
                } else {
                    Err(error)
                }
            })?;
            Ok(Self {
                id: reader.query_row("SELECT id FROM store", [], |row| row.get(0))?,
                folder: folder.into(),
                storage: config.storage.clone(),
                delivered: webhook.url.iter().flat_map(|_| webhook.events.clone()).collect(),
                reader: reader.into(),
                writer: writer.into(),
                reserve,
                listeners: Mutex::default(),
                _folder: lock,
            })
        };
        open().map_err(|error| {
            let is_full = Space::of(folder).is_ok_and(|space| !space.takes_rooms());
            let state = if is_full { ", whose disk is full" } else { "" };
            Error::system(format!("cannot use the data folder {}{state}", folder.display()), error)
        })
    }

    /// Has `listener` called after each commit that added events.
    pub fn on_events(&self, listener: impl Fn() + Send + 'static) {
        lock(&self.listeners).push(Box::new(listener));
    }

    /// Stores all of a batch, on the disk, or none of it.
    pub fn commit(&self, since_1970: Duration, batch: &Batch) -> Result<Receipt> {
        let mut takes_rooms = self.reserve.keep();
        let outcomes = self.write(|writes| {
            takes_rooms &= self.reserve.is_held();
            self.prune(writes, since_1970)?;
            batch
                .iter()
                .map(|(at, write)| self.apply(writes, millis(*at), write, takes_rooms))
                .collect()
        })?;
        if batch.iter().any(|(_, write)| matches!(write, Write::End(_) | Write::Event(..))) {
            lock(&self.listeners).iter().for_each(|listener| listener());
        }
        Ok(Receipt { outcomes, is_short_of_space: !takes_rooms })
    }

    /// Runs a transaction, and on a full disk once more with the reserve given up.
    fn write<T>(&self, mut writes: impl FnMut(&Transaction<'_>) -> Result<T>) -> Result<T> {
        let mut writer = lock(&self.writer);
        let mut attempt = || {
            let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let done = writes(&transaction)?;
            transaction.commit().map(|()| done)
        };
        attempt().or_else(|error| {
            if may_be_full(&error) && self.reserve.give_up() { attempt() } else { Err(error) }
        })
    }

    fn read(&self) -> MutexGuard<'_, Connection> {
        lock(&self.reader)
    }

    fn apply(&self, db: &Connection, at: i64, write: &Write, takes_rooms: bool) -> Result<Outcome> {
        match write {
            Write::Room(..) if !takes_rooms => {
                return Ok(Outcome::Failed("the data disk is nearly full".into()));
            }
            Write::Room(id, request, tokens) => return rooms::create(db, at, *id, request, tokens),
            Write::Stage(id, stage) => rooms::advance(db, *id, *stage)?,
            Write::Result(id, result, seats) => {
                rooms::decide(db, *id, &records::RoomResult::new(result, seats))?
            }
            Write::End(id) => self.end_room(db, at, *id)?,
            Write::Bar(identity, length) => players::bar(db, *identity, at + millis(*length))?,
            Write::Position(identity, spot) => players::place(db, *identity, spot)?,
            Write::Event(kind, identity, instance) => {
                self.add_event(db, at, *kind, &records::Visit::new(*identity, *instance))?
            }
            Write::Nothing => {}
        }
        Ok(Outcome::Stored)
    }

    fn prune(&self, db: &Connection, since_1970: Duration) -> Result<()> {
        let days_ago = |days: u32| millis(since_1970) - i64::from(days) * 86_400_000;
        events::prune(db, days_ago(self.storage.keep_events_days))?;
        rooms::prune(db, days_ago(self.storage.keep_rooms_days))?;
        players::prune(db, millis(since_1970))
    }
}

fn may_be_full(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

fn millis(span: Duration) -> i64 {
    span.as_millis() as i64
}

/// A transaction that a panic cut short has been rolled back, so the connection is sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
