//! One connection to PostgreSQL. The driver is asynchronous, and this wraps it so that each call
//! blocks its caller, for a limited time.

use std::time::Duration;

use ahash::AHashMap;
use bytes::BytesMut;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use super::connect::{Connector, NOTIFICATIONS, no_answer};
use crate::base::error::Source;
use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::config::Database;
use crate::store::sql::{Row, Sql, Value};

/// Every connection begins with these settings.
///
/// - The timeouts and keepalives end the transaction of a host that is paused or cut off, so that
///   its locks do not hold up the other hosts for long.
/// - Sequential scans are off because several tables are queues. A plan that was made while such a
///   table was empty must still be fast when the table is long.
/// - A commit waits for the disk and for any synchronous standby, whatever the database's default.
const SETTINGS: &str =
    "SET search_path = tickshard; SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = 3000; SET tcp_user_timeout = 6000; SET jit = off; SET enable_seqscan = off;
    SET tcp_keepalives_idle = 3; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local')";

pub struct PgConnection {
    client: Client,
    statements: AHashMap<String, Statement>,
    notifications: mpsc::Receiver<String>,
    executor: Executor,
}

/// Drives the connection. It runs only during a call, on the caller's thread.
struct Executor {
    runtime: Option<Runtime>,
    time_limit: Duration,
}

impl Executor {
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.as_ref().expect("it is there until dropped").block_on(work)
    }

    fn wait<T>(
        &self,
        call: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let answer = self.block_on(async { timeout(self.time_limit, call).await });
        Ok(answer.map_err(|_| no_answer(self.time_limit))??)
    }
}

impl Drop for Executor {
    /// A DNS lookup may hang, so this does not wait for the runtime's threads.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl PgConnection {
    /// `job` shows in `pg_stat_activity`. Each statement may take up to `time_limit`.
    pub fn open(database: &Database, job: &str, time_limit: Duration) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let executor = Executor { runtime: Some(runtime), time_limit };
        let connector = Connector {
            database,
            name: format!("tickshard {job}"),
            settings: format!("{SETTINGS}; SET statement_timeout = {}", time_limit.as_millis()),
        };
        let (client, notifications) = executor.block_on(connector.connect())?;
        Ok(Self { client, statements: AHashMap::new(), notifications, executor })
    }

    /// Runs statements that have no parameters, in one round trip.
    pub fn script(&mut self, sql: &str) -> Result<()> {
        self.executor.wait(self.client.batch_execute(sql))
    }

    /// Returns true if the database has closed the connection while it was idle.
    pub fn is_closed(&self) -> bool {
        // The first yield lets the runtime poll the socket, and the second lets the driver read it.
        self.executor.block_on(async {
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
        });
        self.client.is_closed()
    }

    /// Returns the payloads that have come. If none has, it waits up to `within` for the first.
    pub fn notifications(&mut self, within: Duration) -> Vec<String> {
        let mut payloads = Vec::new();
        let some = self.notifications.recv_many(&mut payloads, NOTIFICATIONS);
        self.executor.block_on(async { timeout(within, some).await }).ok();
        payloads
    }
}

impl Sql for PgConnection {
    fn query(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql.into(), self.executor.wait(self.client.prepare(sql))?);
        }
        let values: Vec<&(dyn ToSql + Sync)> = values.iter().map(|value| value as _).collect();
        let rows = self.executor.wait(self.client.query(&self.statements[sql], &values))?;
        let read = |row: &tokio_postgres::Row| -> Result<Row> {
            (0..row.len()).map(|column| Ok(row.try_get(column)?)).collect::<Result<_>>().map(Row)
        };
        rows.iter().map(read).collect()
    }
}

impl From<tokio_postgres::Error> for StoreError {
    /// The driver's own message leaves the cause out, so this writes one that has it.
    fn from(error: tokio_postgres::Error) -> Self {
        let text = match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) => refusal.message().into(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        };
        let kind = match error.code() {
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => StoreErrorKind::Damaged,
            Some(&SqlState::DISK_FULL) => StoreErrorKind::DiskFull,
            // This is how the database reports a statement that ran into its timeout.
            Some(&SqlState::QUERY_CANCELED) => StoreErrorKind::Unreachable,
            Some(&SqlState::ADMIN_SHUTDOWN) => StoreErrorKind::Unreachable,
            None if error.is_closed() => StoreErrorKind::Unreachable,
            _ => StoreErrorKind::Other,
        };
        Self::new(kind, text).with_source(error)
    }
}

impl ToSql for Value {
    fn to_sql(&self, column: &Type, out: &mut BytesMut) -> std::result::Result<IsNull, Source> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(value) if *column == Type::BOOL => (*value != 0).to_sql(column, out),
            Self::Integer(value) => value.to_sql_checked(column, out),
            Self::Real(value) => value.to_sql_checked(column, out),
            // The protocol sends `text` and `bytea` alike, so text fits a column of either type.
            Self::Text(value) => value.as_bytes().to_sql(column, out),
            Self::Bytes(value) => value.to_sql(column, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(column: &Type, raw: &[u8]) -> std::result::Result<Self, Source> {
        Ok(match *column {
            Type::BOOL => bool::from_sql(column, raw)?.into(),
            Type::INT8 => Self::Integer(i64::from_sql(column, raw)?),
            Type::INT4 => i32::from_sql(column, raw)?.into(),
            Type::FLOAT8 => Self::Real(f64::from_sql(column, raw)?),
            _ => Self::Bytes(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> std::result::Result<Self, Source> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
