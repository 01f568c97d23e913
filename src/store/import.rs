//! Copies a single host's data folder into a cluster's database. It is one transaction, so either
//! all of the folder is imported or nothing is.

use std::fs::File;
use std::time::SystemTime;

use super::cluster::shared_replays;
use super::handle::Store;
use super::postgres::{MAINTENANCE_TIMEOUT, PgConnection, Postgres};
use super::sql::{Sql, Value, values};
use super::{recovery, replays, sqlite};
use crate::base::error::{Error, ErrorKind};
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::config::{Config, Database};

/// The tables to copy, each with the columns of its key. Those are the table's first columns.
const TABLES: [(&str, &[&str]); 12] = [
    ("accounts", &["number"]),
    ("rooms", &["id"]),
    ("former_seats", &["room", "number"]),
    ("events", &["id"]),
    ("deliveries", &["event"]),
    ("event_keys", &["key"]),
    ("teams", &["id"]),
    ("entries", &["id"]),
    ("entry_players", &["zone", "player"]),
    ("sessions", &["zone", "player"]),
    ("bars", &["zone", "player"]),
    ("positions", &["zone", "player"]),
];
/// A table is read this many rows at a time.
const PAGE: usize = 1024;

/// Imports the data folder of `config`. Returns the name of each table with its number of rows, and
/// the number of replays.
pub fn import(
    config: &Config,
    database: &Database,
) -> std::result::Result<Vec<(&'static str, usize)>, Error> {
    let folder = &config.data;
    let what = format!("cannot import {} into {database}", folder.display());
    if !sqlite::exists(folder) {
        let problem = "it is not a data folder; name one with --data";
        return Err(Error::caused(ErrorKind::Invalid, what, problem));
    }
    let source = Store::open(config)?;
    Postgres::open(database)?;
    let copy = || -> Result<_> {
        let mut target = PgConnection::open(database, "import", MAINTENANCE_TIMEOUT)?;
        replays::wal_file::LeftLogs::find(folder, Default::default()).give_up(folder);
        recovery::abort_open_rooms(&source)?;
        // The locks make a host that starts meanwhile wait for the import.
        target.script(
            "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; LOCK hosts, version",
        )?;
        check_unused(&mut target, &source.id)?;
        let counts = source.read(|from| copy_tables(from, &mut target))?;
        let replays = replays::list(folder)?;
        for (room, path) in &replays {
            let file = File::open(path)?;
            let ended = file.metadata()?.modified()?.duration_since(SystemTime::UNIX_EPOCH);
            shared_replays::insert(&mut target, ended.unwrap_or_default(), *room, file)?;
        }
        target.script("COMMIT; ANALYZE rooms, events, deliveries, positions")?;
        Ok([counts, vec![("replays", replays.len())]].concat())
    };
    copy().map_err(|error| Error::caused(ErrorKind::Store, what, error))
}

/// The database must be unused, because imported events keep their ids and so cannot be put after
/// other events. They keep them so that the backend's cursor stays valid.
fn check_unused(db: &mut dyn Sql, id: &str) -> Result<()> {
    let is_used =
        "SELECT last_event > 0 OR EXISTS (SELECT FROM rooms) OR EXISTS (SELECT FROM positions)
                   OR EXISTS (SELECT FROM bars) OR EXISTS (SELECT FROM teams)
                   OR EXISTS (SELECT FROM accounts) OR EXISTS (SELECT FROM entries) FROM store";
    let problem = if db.one::<String>("SELECT id FROM store", &[])? == id {
        "this folder has been imported already"
    } else if db.one(is_used, &[])? {
        "the database has rooms, events or players of its own; import into one that is unused"
    } else if db.one("SELECT EXISTS (SELECT FROM hosts WHERE expires_at > now())", &[])? {
        "hosts are using the database; stop them first"
    } else {
        return Ok(());
    };
    Err(StoreError::new(StoreErrorKind::Other, problem))
}

fn copy_tables(from: &mut dyn Sql, to: &mut dyn Sql) -> Result<Vec<(&'static str, usize)>> {
    let store = from.query("SELECT id, last_event FROM store", &[])?;
    store.iter().try_for_each(|row| to.run("UPDATE store SET id = $1, last_event = $2", &row.0))?;
    let expired: i64 = from.one("SELECT last_id FROM expired_events", &[])?;
    to.run("UPDATE expired_events SET last_id = $1", &values![expired])?;
    // The single host, whose id is 0, is listed as departed. So the cluster's first host ends the
    // rooms and logins that a crash left open, and takes the deliveries over.
    to.run("INSERT INTO departed VALUES (0) ON CONFLICT DO NOTHING", &[])?;
    TABLES.into_iter().map(|(table, key)| Ok((table, copy_table(from, to, table, key)?))).collect()
}

fn copy_table(from: &mut dyn Sql, to: &mut dyn Sql, table: &str, key: &[&str]) -> Result<usize> {
    let (columns, last) = (key.join(", "), ["$2", "$3"][..key.len()].join(", "));
    let (mut after, mut count) = (vec![Value::from(i64::MIN); key.len()], 0);
    loop {
        // The first page includes `i64::MIN` itself, because a team's id can be any 64 bits. SQLite
        // sorts every text after it.
        let beyond = if count == 0 { ">=" } else { ">" };
        let select = format!(
            "SELECT * FROM {table} WHERE ({columns}) {beyond} ({last}) ORDER BY {columns} LIMIT $1"
        );
        let rows = from.query(&select, &[&values![PAGE], &after[..]].concat())?;
        let Some(last) = rows.last() else { return Ok(count) };
        (after, count) = (last.0[..key.len()].to_vec(), count + rows.len());
        to.for_all(
            &format!("INSERT INTO {table} VALUES {{}}"),
            &[],
            rows.into_iter().map(|row| row.0),
        )?;
    }
}
