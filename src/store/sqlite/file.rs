//! Taking the data folder, and opening its database at this release's format.

use std::error::Error;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags};

use crate::store::replays;

const FILE: &str = "tickshard.db";
/// "TKSH", in the header of the file.
const APPLICATION_ID: u32 = 0x544b_5348;
/// A database of format n has had the first n. One that has been released never changes.
const MIGRATIONS: &[&str] =
    &[include_str!("001.sql"), include_str!("002.sql"), include_str!("003.sql")];

pub fn exists(folder: &Path) -> bool {
    folder.join(FILE).exists()
}

/// The id of a folder's store, which is only looked at.
pub fn id(folder: &Path) -> Option<String> {
    let db =
        Connection::open_with_flags(folder.join(FILE), OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    db.query_row("SELECT id FROM store", [], |row| row.get(0)).ok()
}

/// The lock is on the folder itself, so it leaves nothing behind, and goes with its process.
pub fn lock(folder: &Path) -> Result<File, Box<dyn Error>> {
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

/// A connection that writes, and one that reads.
pub fn open(folder: &Path) -> Result<(Connection, Connection), Box<dyn Error>> {
    let path = std::path::absolute(folder.join(FILE))?;
    check_not_lost(folder)?;
    check_header(&path)?;
    let mut writer = Connection::open(&path)?;
    writer.busy_timeout(Duration::from_secs(30))?;
    let format = known(writer.pragma_query_value(None, "user_version", |row| row.get(0))?)?;
    // A commit is on the disk when it returns. The log stays small, since it has to fit in the reserve.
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
        // So that the header has the format.
        writer.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    }
    writer.set_prepared_statement_cache_capacity(64);
    Ok((writer, Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?))
}

/// SQLite takes a file that is empty or missing for a new database, which would hide the loss of the old one.
fn check_not_lost(folder: &Path) -> Result<(), Box<dyn Error>> {
    let size = |name: &str| folder.join(name).metadata().ok().map(|file| file.len());
    let state = match size(FILE) {
        Some(0) => "empty",
        Some(_) => return Ok(()),
        None => "missing",
    };
    // A first start makes the folder of the replays only after the database.
    let was_used = size(&format!("{FILE}-wal")).is_some_and(|bytes| bytes > 0)
        || state == "empty" && replays::has_folder(folder)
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

/// Reads the header without SQLite, which would replay the log of a database that is not ours to touch.
/// A new file is for its owner alone, since it will hold seats' tokens.
fn check_header(path: &Path) -> Result<(), Box<dyn Error>> {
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
        header.get(at..).and_then(<[u8]>::first_chunk).map(|it| u32::from_be_bytes(*it))
    };
    let is_sqlite = header.starts_with(b"SQLite format 3\0");
    // The format and the id, and whether the schema has ever changed.
    match (word(60), word(68), word(40)) {
        _ if header.is_empty() => Ok(()),
        (Some(0), Some(0), Some(0)) if is_sqlite => Ok(()),
        (Some(format), Some(APPLICATION_ID), _) if is_sqlite => known(format).map(drop),
        _ => Err(format!("its {FILE} is not a tickshard database").into()),
    }
}

fn known(format: u32) -> Result<usize, Box<dyn Error>> {
    let newest = MIGRATIONS.len();
    let problem = || {
        format!(
            "a newer tickshard wrote it in format {format}, and this one reads up to format {newest}"
        )
    };
    Some(format as usize).filter(|&format| format <= newest).ok_or_else(|| problem().into())
}
