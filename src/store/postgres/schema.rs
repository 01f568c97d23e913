//! Making the schema `tickshard`, and bringing it to this release's version.

use super::session::Session;
use crate::store::sql::{Sql, values};
use crate::store::{Error, Result};

/// A schema of version n has had the first n. What a released one makes never changes, and each
/// leaves the release before it able to run, since hosts are replaced one at a time.
const MIGRATIONS: &[&str] = &[include_str!("001.sql"), include_str!("002.sql")];

/// Hosts that start together take turns by this lock: "TKSH". The next few are for chores.
pub const LOCK: i64 = 0x544b_5348;

/// All of it is one transaction, so a schema that is refused is left as it was.
pub fn migrate(session: &mut Session) -> Result<()> {
    let encoding: String = (session as &mut dyn Sql).one("SHOW server_encoding", &[])?;
    if encoding != "UTF8" && encoding != "SQL_ASCII" {
        return Err(Error::Other(format!("its encoding is {encoding}; create one with UTF8")));
    }
    session.script(&format!("BEGIN; SELECT pg_advisory_xact_lock({LOCK})"))?;
    let (version, newest) = (version(session)?, MIGRATIONS.len());
    if version > newest {
        return Err(Error::Other(format!(
            "a newer tickshard gave it schema version {version}, and this one reads up to version {newest}"
        )));
    }
    if version < newest {
        // Running hosts queue behind a lock that a migration waits for, as during a dump.
        session.script("SET LOCAL lock_timeout = '3 s'")?;
        MIGRATIONS[version..].iter().try_for_each(|migration| session.script(migration))?;
        // This comes last, since a published table takes no update before it has its key.
        session.query("UPDATE version SET number = $1", &values![newest])?;
    }
    session.script("COMMIT")
}

/// Makes the schema if nobody has: its user may not be allowed to.
fn version(db: &mut dyn Sql) -> Result<usize> {
    let sql =
        "SELECT relname FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
               WHERE nspname = 'tickshard' ORDER BY relname = 'version' DESC LIMIT 1";
    match db.row(sql, &[])?.map(|row| row.get::<Option<String>>(0)).transpose()? {
        None => db.run("CREATE SCHEMA tickshard", &[]).map(|()| 0),
        Some(None) => Ok(0),
        Some(Some(table)) if table == "version" => {
            db.one("SELECT number FROM tickshard.version", &[])
        }
        Some(Some(_)) => Err(Error::Other("its schema `tickshard` is another program's".into())),
    }
}
