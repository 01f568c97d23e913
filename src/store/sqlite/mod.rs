//! A single host's database: SQLite in the data folder. One connection writes and another reads, so
//! that a read never waits for a commit.

mod file;
mod reserved_space;

use std::error::Error as _;
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

pub use file::{exists, store_id};
pub use reserved_space::ReservedSpace;

use super::disk_space::DiskSpace;
use super::sql::{Row, Sql, Value};
use crate::base::error::{Error, ErrorKind, Source};
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::base::sync::lock;

pub struct Sqlite {
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
    pub reserved_space: ReservedSpace,
    /// The data folder stays locked for as long as this file is open.
    _folder: File,
}

impl Sqlite {
    /// Locks the data folder for this process, and creates or migrates its database. A folder that
    /// is refused is left as it was.
    pub fn open(folder: &Path) -> std::result::Result<Self, Error> {
        let open = || -> std::result::Result<Self, Source> {
            let lock = file::lock(folder)?;
            let reserved_space = ReservedSpace::new(folder);
            let (writer, reader) = file::open(folder).or_else(|error| {
                if may_be_full(&*error) && reserved_space.release() {
                    file::open(folder)
                } else {
                    Err(error)
                }
            })?;
            Ok(Self { reader: reader.into(), writer: writer.into(), reserved_space, _folder: lock })
        };
        open().map_err(|error| {
            let is_full = DiskSpace::of(folder).is_ok_and(|space| !space.takes_rooms());
            let state = if is_full { ", whose disk is full" } else { "" };
            let what = format!("cannot use the data folder {}{state}", folder.display());
            Error::caused(ErrorKind::Store, what, error)
        })
    }

    pub fn read<T>(&self, reads: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        reads(&mut &*lock(&self.reader))
    }

    /// Runs a transaction. If the disk is full, it releases the reserved space and tries once more.
    pub fn transact<T>(&self, mut work: impl FnMut(&mut dyn Sql) -> Result<T>) -> Result<T> {
        let mut writer = lock(&self.writer);
        let mut attempt = || -> Result<T> {
            let transaction =
                writer.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            let output = work(&mut &*transaction)?;
            transaction.commit()?;
            Ok(output)
        };
        match attempt() {
            Err(error)
                if error.source().is_some_and(may_be_full) && self.reserved_space.release() =>
            {
                attempt()
            }
            result => result,
        }
    }
}

/// SQLite reports a full disk as a plain I/O failure in some cases, as when it grows the log's index.
fn may_be_full(error: &(dyn std::error::Error + 'static)) -> bool {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        let kind = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => StoreErrorKind::Damaged,
            Some(ErrorCode::DiskFull) => StoreErrorKind::DiskFull,
            _ => StoreErrorKind::Other,
        };
        Self::caused(kind, error)
    }
}

impl Sql for &Connection {
    fn query(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        // SQLite takes `$2` for a name, and would number it by where it first appears. `?2` is
        // always the second value.
        let mut statement = self.prepare_cached(&sql.replace('$', "?"))?;
        let columns = statement.column_count();
        let rows = statement.query_map(params_from_iter(values), |row| {
            (0..columns)
                .map(|column| row.get_ref(column).map(Value::from))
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
            Self::Integer(value) => value.to_sql(column),
            Self::Real(value) => value.to_sql(column),
            Self::Text(value) => value.to_sql(column),
            Self::Bytes(value) => value.to_sql(column),
        }
    }
}

impl From<ValueRef<'_>> for Value {
    fn from(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(value) => Self::Integer(value),
            ValueRef::Real(value) => Self::Real(value),
            ValueRef::Text(value) | ValueRef::Blob(value) => Self::Bytes(value.into()),
        }
    }
}
