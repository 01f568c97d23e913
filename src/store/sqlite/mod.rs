//! A single host's database: SQLite in the data folder. One connection writes and another reads, so
//! that a read never waits for a commit.

mod file;
mod reserved_space;

use std::error::Error as _;
use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, TransactionBehavior, params_from_iter};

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
    folder: File,
}

impl Sqlite {
    /// Locks the data folder for this process, and creates or migrates its database. A folder that
    /// is refused is left as it was.
    pub fn open(folder: &Path) -> std::result::Result<Self, Error> {
        let open = || -> std::result::Result<Self, Source> {
            let lock = file::lock(folder)?;
            let reserved = ReservedSpace::new(folder);
            let (writer, reader) = match file::open(folder) {
                Err(error) if may_be_full(&*error) && reserved.release() => file::open(folder),
                opened => opened,
            }?;
            let (reader, writer) = (reader.into(), writer.into());
            Ok(Self { reader, writer, reserved_space: reserved, folder: lock })
        };
        open().map_err(|error| {
            let is_full = DiskSpace::of(folder).is_ok_and(|space| !space.takes_rooms());
            let state = if is_full { ", whose disk is full" } else { "" };
            let what = format!("cannot use the data folder {}{state}", folder.display());
            Error::caused(ErrorKind::Store, what, error)
        })
    }

    /// Lets go of the database and the folder, even while a thread that is stuck still has the store.
    pub fn release(&self) -> std::result::Result<(), Source> {
        for connection in [&self.writer, &self.reader] {
            let mut connection = lock(connection);
            // A checkpoint would wait for the disk, while the rooms stand still.
            connection.set_db_config(
                rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                true,
            )?;
            *connection = Connection::open_in_memory()?;
        }
        Ok(self.folder.unlock()?)
    }

    pub fn read<T>(&self, reads: impl FnOnce(&mut dyn Sql) -> Result<T>) -> Result<T> {
        reads(&mut &*lock(&self.reader))
    }

    /// Runs a transaction. If the disk is full, it releases the reserved space and tries once more.
    pub fn transact<T>(&self, mut work: impl FnMut(&mut dyn Sql) -> Result<T>) -> Result<T> {
        let mut writer = lock(&self.writer);
        let mut attempt = || -> Result<T> {
            let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let output = work(&mut &*transaction)?;
            transaction.commit()?;
            Ok(output)
        };
        let is_full = |error: &StoreError| error.source().is_some_and(may_be_full);
        match attempt() {
            Err(error) if is_full(&error) && self.reserved_space.release() => attempt(),
            result => result,
        }
    }
}

/// SQLite sometimes reports a full disk as a plain I/O failure, so both count.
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
            let values = (0..columns).map(|column| row.get_ref(column).map(Value::from));
            values.collect::<rusqlite::Result<_>>().map(Row)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_does_not_fit_is_tried_again_only_while_there_is_space_to_release() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("reserve"), "space").unwrap();
        let sqlite = Sqlite::open(folder.path()).unwrap();
        // This holds the database at its present size, as a full disk would.
        lock(&sqlite.writer).pragma_update(None, "max_page_count", 1).unwrap();
        let attempts = [(); 2].map(|()| {
            let mut attempts = 0;
            let failed = sqlite.transact(|db| {
                attempts += 1;
                db.run("INSERT INTO teams VALUES (1, 1, hex(zeroblob(100000)))", &[])
            });
            assert_eq!(failed.unwrap_err().kind(), StoreErrorKind::DiskFull);
            attempts
        });
        assert_eq!(attempts, [2, 1]);
    }
}
