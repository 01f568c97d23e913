//! Creates the schema `tickshard`, and migrates it to this release's version.

use super::connection::PgConnection;
use super::locks::AdvisoryLock;
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::store::sql::{Sql, values};

/// A schema of version n has had the first n migrations. A released migration never changes. Hosts
/// are upgraded one at a time, so each migration must leave the release before it able to run.
const MIGRATIONS: &[&str] = &[include_str!("001.sql"), include_str!("002.sql")];

/// All migrations run in one transaction, so a schema that is refused is left as it was.
pub fn migrate(connection: &mut PgConnection) -> Result<()> {
    let encoding: String = (connection as &mut dyn Sql).one("SHOW server_encoding", &[])?;
    if encoding != "UTF8" && encoding != "SQL_ASCII" {
        return Err(unusable(format!("its encoding is {encoding}; create one with UTF8")));
    }
    let lock = AdvisoryLock::Migration.key();
    connection.script(&format!("BEGIN; SELECT pg_advisory_xact_lock({lock})"))?;
    let (version, newest) = (version(connection)?, MIGRATIONS.len());
    if version > newest {
        return Err(unusable(format!(
            "a newer tickshard gave it schema version {version}, and this one reads up to version {newest}"
        )));
    }
    if version < newest {
        // While a migration waits for a lock, as it does during a dump, the running hosts queue
        // behind it. So it gives up soon.
        connection.script("SET LOCAL lock_timeout = '3 s'")?;
        MIGRATIONS[version..].iter().try_for_each(|migration| connection.script(migration))?;
        // This comes last. A table that is published for logical replication takes no update until
        // it has a primary key, and a migration adds that.
        connection.query("UPDATE version SET number = $1", &values![newest])?;
    }
    connection.script("COMMIT")
}

/// Returns the schema's version. It creates the schema only if that is missing, because the
/// database's user may have been given the schema without the right to create one.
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
        Some(Some(_)) => Err(unusable("its schema `tickshard` is another program's")),
    }
}

fn unusable(reason: impl Into<String>) -> StoreError {
    StoreError::new(StoreErrorKind::Other, reason)
}
