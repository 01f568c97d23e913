//! A single host's store: SQLite in its data folder.

mod file;
mod reserve;

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

pub use file::{exists, id};

use super::sql::{Row, Sql, Value};
use super::{Error, Result, lock};
use crate::store::DiskSpace;
use reserve::Reserve;

pub struct Sqlite {
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    pub reserve: Reserve,
    /// Locked for as long as this lives.
    _folder: File,
}

impl Sqlite {
    /// Takes the data folder for this process alone, and makes or migrates its database. A folder that
    /// is refused is left as it was.
    pub fn open(folder: &Path) -> std::result::Result<Self, crate::Error> {
        let open = || -> std::result::Result<Self, Box<dyn std::error::Error>> {
            let lock = file::lock(folder)?;
            let reserve = Reserve::new(folder);
            let (writer, reader) = file::open(folder).or_else(|error| {
                if error.downcast_ref().is_some_and(may_be_full) && reserve.give_up() {
                    file::open(folder)
                } else {
                    Err(error)
                }
            })?;
            Ok(Self { reader: reader.into(), writer: writer.into(), reserve, _folder: lock })
        };
        open().map_err(|error| {
            let is_full = DiskSpace::of(folder).is_ok_and(|space| !space.takes_rooms());
            let state = if is_full { ", whose disk is full" } else { "" };
            let what = format!("cannot use the data folder {}{state}", folder.display());
            crate::Error::system(what, error)
        })
    }

    pub fn read<T>(&self, reads: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        reads(&mut &*lock(&self.reader))
    }

    /// Runs a transaction, and on a full disk once more with the reserve given up.
    pub fn write<T>(&self, mut writes: impl FnMut(&mut dyn Sql) -> Result<T>) -> Result<T> {
        let mut writer = lock(&self.writer);
        let mut attempt = || {
            let transaction =
                writer.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            let done = writes(&mut &*transaction)?;
            transaction.commit()?;
            Ok(done)
        };
        match attempt() {
            Err(Error::Sqlite(error)) if may_be_full(&error) && self.reserve.give_up() => attempt(),
            done => done,
        }
    }
}

fn may_be_full(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Sqlite(error),
        }
    }
}

impl Sql for &Connection {
    fn query(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        // SQLite would number `$2` by where it first appears.
        let mut statement = self.prepare_cached(&sql.replace('$', "?"))?;
        let columns = statement.column_count();
        let rows = statement.query_map(params_from_iter(values), |row| {
            (0..columns)
                .map(|it| row.get_ref(it).map(Value::from))
                .collect::<rusqlite::Result<_>>()
                .map(Row)
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }
}

impl ToSql for Value {
    fn to_sql(&self, column: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => rusqlite::types::Null.to_sql(column),
            Self::Integer(it) => it.to_sql(column),
            Self::Real(it) => it.to_sql(column),
            Self::Text(it) => it.to_sql(column),
            Self::Bytes(it) => it.to_sql(column),
        }
    }
}

impl From<ValueRef<'_>> for Value {
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(it) => Self::Integer(it),
            ValueRef::Real(it) => Self::Real(it),
            ValueRef::Text(it) | ValueRef::Blob(it) => Self::Bytes(it.into()),
        }
    }
}
