//! Copying a single host's data folder into a cluster's database: all of it, or nothing.

use std::fs::File;
use std::time::SystemTime;

use super::cluster::add_replay;
use super::postgres::{LONG, Postgres, Session};
use super::sql::{Sql, Value, values};
use super::{Error, Result, Store, sqlite};
use crate::config::{Config, Database};
use crate::store::replays;

/// Each with its key, which its first columns are.
const TABLES: [(&str, &[&str]); 7] = [
    ("rooms", &["id"]),
    ("events", &["id"]),
    ("deliveries", &["event"]),
    ("teams", &["id"]),
    ("sessions", &["zone", "player"]),
    ("bars", &["zone", "player"]),
    ("positions", &["zone", "player"]),
];
const PAGE: usize = 1024;

/// `config` is the single host's. Returns how many there were of each thing.
pub fn import(
    config: &Config,
    database: &Database,
) -> std::result::Result<Vec<(&'static str, usize)>, crate::Error> {
    let folder = &config.data;
    let failed = |error: Error| {
        crate::Error::system(format!("cannot import {} into {database}", folder.display()), error)
    };
    if !sqlite::exists(folder) {
        return Err(failed(Error::Other("it is not a data folder; name one with --data".into())));
    }
    let source = Store::open(config)?;
    Postgres::open(database)?;
    let copy = || {
        let mut session = Session::connect(database, "import", LONG)?;
        source.decide_open_rooms()?;
        // A host that starts meanwhile waits.
        session.script(
            "BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0; LOCK hosts, version",
        )?;
        check_unused(&mut session, &source.id)?;
        let counts = source.read(|from| copy_tables(from, &mut session))?;
        let replays = replays::list(folder)?;
        for (room, path) in &replays {
            let file = File::open(path)?;
            let ended = file.metadata()?.modified()?.duration_since(SystemTime::UNIX_EPOCH);
            add_replay(&mut session, ended.unwrap_or_default(), *room, file)?;
        }
        session.script("COMMIT; ANALYZE rooms, events, deliveries, positions")?;
        Ok([counts, vec![("replays", replays.len())]].concat())
    };
    copy().map_err(failed)
}

impl Store {
    /// For a cluster's host, whose folder has a single host's database.
    pub(super) fn warn_unless_imported(&self) {
        if sqlite::id(&self.folder).is_none_or(|id| id != self.id) {
            tracing::warn!(
                folder = %self.folder.display(),
                "the data folder has rooms and positions that the cluster does not; `tickshard import` moves them into an unused database"
            );
        }
    }
}

/// Events keep their ids, so that the backend's cursor stays good, and so they cannot be put after others.
fn check_unused(db: &mut dyn Sql, id: &str) -> Result<()> {
    let is_used =
        "SELECT last_event > 0 OR EXISTS (SELECT FROM rooms) OR EXISTS (SELECT FROM positions)
                   OR EXISTS (SELECT FROM bars) OR EXISTS (SELECT FROM teams) FROM store";
    let problem = if db.one::<String>("SELECT id FROM store", &[])? == id {
        "this folder has been imported already"
    } else if db.one(is_used, &[])? {
        "the database has rooms, events or players of its own; import into one that is unused"
    } else if db.one("SELECT EXISTS (SELECT FROM hosts WHERE expires_at > now())", &[])? {
        "hosts are using the database; stop them first"
    } else {
        return Ok(());
    };
    Err(Error::Other(problem.into()))
}

fn copy_tables(from: &mut dyn Sql, to: &mut dyn Sql) -> Result<Vec<(&'static str, usize)>> {
    let store = from.query("SELECT id, last_event FROM store", &[])?;
    store.iter().try_for_each(|row| to.run("UPDATE store SET id = $1, last_event = $2", &row.0))?;
    let expired: i64 = from.one("SELECT last_id FROM expired_events", &[])?;
    to.run("UPDATE expired_events SET last_id = $1", &values![expired])?;
    // As for a host that has gone, the first host ends the rooms and sessions that a crash left open, and takes the deliveries over.
    to.run("INSERT INTO departed VALUES (0) ON CONFLICT DO NOTHING", &[])?;
    TABLES.into_iter().map(|(table, key)| Ok((table, copy_table(from, to, table, key)?))).collect()
}

fn copy_table(from: &mut dyn Sql, to: &mut dyn Sql, table: &str, key: &[&str]) -> Result<usize> {
    let (columns, last) = (key.join(", "), ["$2", "$3"][..key.len()].join(", "));
    let (mut after, mut count) = (vec![Value::from(i64::MIN); key.len()], 0);
    loop {
        // A team's id can be any 64 bits, and so the least value too.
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
