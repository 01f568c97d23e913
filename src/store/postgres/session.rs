//! One connection to PostgreSQL, whose every call blocks, and for a limited time.

use std::time::Duration;

use ahash::AHashMap;
use bytes::BytesMut;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Statement};

use super::connect::{Connection, Connector, NOTIFICATIONS};
use crate::config::Database;
use crate::store::sql::{Row, Sql, Value};
use crate::store::{Error, Result};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A host that is paused or cut off in a transaction must not hold its locks against the others for long.
/// Several tables are queues, and a plan that is made while one is empty must still serve when it is long.
/// A commit waits for the disk and for any synchronous standby, whatever the database's default is.
const SETTINGS: &str =
    "SET search_path = tickshard; SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = 3000; SET tcp_user_timeout = 6000; SET jit = off; SET enable_seqscan = off;
    SET tcp_keepalives_idle = 3; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local')";

pub struct Session {
    client: Client,
    statements: AHashMap<String, Statement>,
    notifications: mpsc::Receiver<String>,
    executor: Executor,
}

/// It runs only during a call, on the caller's thread.
struct Executor {
    runtime: Option<Runtime>,
    patience: Duration,
}

impl Executor {
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.as_ref().expect("it is there until dropped").block_on(work)
    }

    fn wait<T>(
        &self,
        call: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        Ok(self
            .block_on(async { timeout(self.patience, call).await })
            .map_err(|_| Error::no_answer(self.patience))??)
    }
}

impl Drop for Executor {
    /// A name's lookup may hang, and is not waited for.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Session {
    /// `job` shows in `pg_stat_activity`. `patience` is for each statement.
    pub fn connect(database: &Database, job: &str, patience: Duration) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let executor = Executor { runtime: Some(runtime), patience };
        let connector = Connector {
            database,
            name: format!("tickshard {job}"),
            settings: format!("{SETTINGS}; SET statement_timeout = {}", patience.as_millis()),
        };
        let Connection { client, notifications } = executor.block_on(connector.connect())?;
        Ok(Self { client, statements: AHashMap::new(), notifications, executor })
    }

    /// Statements with no parameters, in one round trip.
    pub fn script(&mut self, sql: &str) -> Result<()> {
        self.executor.wait(self.client.batch_execute(sql))
    }

    /// Whether the database has closed it while it was idle.
    pub fn is_closed(&self) -> bool {
        // Once for the socket to be looked at, and once for it to be read.
        self.executor.block_on(async {
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
        });
        self.client.is_closed()
    }

    /// The payloads that have come, or the first to come in this time.
    pub fn notifications(&mut self, within: Duration) -> Vec<String> {
        let mut payloads = Vec::new();
        let some = self.notifications.recv_many(&mut payloads, NOTIFICATIONS);
        self.executor.block_on(async { timeout(within, some).await }).ok();
        payloads
    }
}

impl Sql for Session {
    fn query(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql.into(), self.executor.wait(self.client.prepare(sql))?);
        }
        let values: Vec<&(dyn ToSql + Sync)> = values.iter().map(|it| it as _).collect();
        let rows = self.executor.wait(self.client.query(&self.statements[sql], &values))?;
        let read = |row: &tokio_postgres::Row| -> Result<Row> {
            (0..row.len()).map(|it| Ok(row.try_get(it)?)).collect::<Result<_>>().map(Row)
        };
        rows.iter().map(read).collect()
    }
}

impl From<tokio_postgres::Error> for Error {
    /// The library's own message leaves the cause out.
    fn from(error: tokio_postgres::Error) -> Self {
        let text = match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) => refusal.message().into(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        };
        match error.code() {
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => Self::Damaged(text),
            _ => Self::Other(text),
        }
    }
}

impl ToSql for Value {
    fn to_sql(&self, column: &Type, out: &mut BytesMut) -> std::result::Result<IsNull, Failure> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(it) if *column == Type::BOOL => (*it != 0).to_sql(column, out),
            Self::Integer(it) => it.to_sql_checked(column, out),
            Self::Real(it) => it.to_sql_checked(column, out),
            // `text` and `bytea` are sent alike.
            Self::Text(it) => it.as_bytes().to_sql(column, out),
            Self::Bytes(it) => it.to_sql(column, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(column: &Type, raw: &[u8]) -> std::result::Result<Self, Failure> {
        Ok(match *column {
            Type::BOOL => bool::from_sql(column, raw)?.into(),
            Type::INT8 => Self::Integer(i64::from_sql(column, raw)?),
            Type::INT4 => i32::from_sql(column, raw)?.into(),
            Type::FLOAT8 => Self::Real(f64::from_sql(column, raw)?),
            _ => Self::Bytes(raw.into()),
        })
    }

    fn from_sql_null(_: &Type) -> std::result::Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}
