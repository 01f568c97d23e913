//! Locks the data folder, checks that its database is ours, and migrates that to this release's
//! format. Each error is the second half of a sentence about the folder.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::base::error::Source;
use crate::store::replays;

const FILE: &str = "tickshard.db";
/// This is "TKSH" in ASCII. It marks the file as ours, in its header.
const APPLICATION_ID: u32 = 0x544b_5348;
/// A database of format n has had the first n migrations. A released migration never changes.
const MIGRATIONS: &[&str] =
    &[include_str!("001.sql"), include_str!("002.sql"), include_str!("003.sql")];

pub fn exists(folder: &Path) -> bool {
    folder.join(FILE).exists()
}

/// Reads the id of a folder's store, without locking or migrating it.
pub fn store_id(folder: &Path) -> Option<String> {
    let db =
        Connection::open_with_flags(folder.join(FILE), OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    db.query_row("SELECT id FROM store", [], |row| row.get(0)).ok()
}

/// The lock is on the folder itself, so there is no lock file, and the lock ends with the process.
pub fn lock(folder: &Path) -> Result<File, Source> {
    std::fs::create_dir_all(folder)?;
    let folder = File::open(folder)?;
    match folder.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err("another server is using it; stop that, or give this one its own with --data"
                .into())
        }
        locked => Ok(locked.map(|()| folder)?),
    }
}

/// Returns a connection that writes, and one that reads.
pub fn open(folder: &Path) -> Result<(Connection, Connection), Source> {
    let path = std::path::absolute(folder.join(FILE))?;
    check_not_lost(folder)?;
    check_header(&path)?;
    let mut writer = Connection::open(&path)?;
    writer.busy_timeout(Duration::from_secs(30))?;
    let format = check_format(writer.pragma_query_value(None, "user_version", |row| row.get(0))?)?;
    // A commit is on the disk when it returns. The write-ahead log is kept small, because on a full
    // disk it has to fit in the reserved space.
    writer.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 8388608; PRAGMA temp_store = MEMORY;",
    )?;
    for (number, migration) in (1_u32..).zip(MIGRATIONS).skip(format) {
        let transaction = writer.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", number)?;
        transaction.commit()?;
        // The checkpoint writes the new format into the file's header, where `check_header` looks.
        writer.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    }
    writer.set_prepared_statement_cache_capacity(64);
    Ok((writer, Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?))
}

/// Refuses a folder whose database has been lost. SQLite would take an empty or missing file for a
/// new database, and so hide the loss.
fn check_not_lost(folder: &Path) -> Result<(), Source> {
    let size = |name: &str| folder.join(name).metadata().ok().map(|file| file.len());
    let state = match size(FILE) {
        Some(0) => "empty",
        Some(_) => return Ok(()),
        None => "missing",
    };
    // A first start makes the folder of the replays only after the database.
    let was_used = size(&format!("{FILE}-wal")).is_some_and(|bytes| bytes > 0)
        || state == "empty" && replays::folder(folder).exists()
        || !replays::list(folder)?.is_empty();
    if was_used {
        return Err(format!(
            "its {FILE} is {state}, although a server has used the folder; \
             restore it from a backup, or start afresh in an empty folder"
        )
        .into());
    }
    Ok(())
}

/// Reads the header without SQLite, which would apply the write-ahead log of a database that may
/// not be ours. A missing file is created for its owner alone, because it will hold seats' tokens.
fn check_header(path: &Path) -> Result<(), Source> {
    let mut header = Vec::new();
    OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)?
        .take(100)
        .read_to_end(&mut header)?;
    let word = |at: usize| {
        header.get(at..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_be_bytes(*bytes))
    };
    let is_sqlite = header.starts_with(b"SQLite format 3\0");
    // These are the format, the application's id, and a count of the changes to the schema.
    match (word(60), word(68), word(40)) {
        _ if header.is_empty() => Ok(()),
        (Some(0), Some(0), Some(0)) if is_sqlite => Ok(()),
        (Some(format), Some(APPLICATION_ID), _) if is_sqlite => check_format(format).map(drop),
        _ => Err(format!("its {FILE} is not a tickshard database").into()),
    }
}

fn check_format(format: u32) -> Result<usize, Source> {
    let newest = MIGRATIONS.len();
    let problem = || {
        format!(
            "a newer tickshard wrote it in format {format}, and this one reads up to format {newest}"
        )
    };
    Some(format as usize).filter(|&format| format <= newest).ok_or_else(|| problem().into())
}
