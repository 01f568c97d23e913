//! Finds the server that takes writes. It tries each server that the URL names, each address of
//! that server, and each TLS mode that the URL allows.

use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::net::lookup_host;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_postgres::config::{Host, SslNegotiation};
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::base::store_error::{Result, StoreError, StoreErrorKind};
use crate::config::Database;

/// This many notifications can wait in the process. More wait in the socket, and then in the
/// database.
pub const NOTIFICATIONS: usize = 1024;

const X509_VERSION_1_ADVICE: &str = "the database's certificate is of X.509 version 1, which cannot be used: \
    sign it again with an extension, as by giving `openssl x509 -req` an `-extfile` with the line \
    `subjectAltName = DNS:db.example.com`";
const SSLMODE_ADVICE: &str = "a database on another machine has its certificate checked unless the URL has \
    an sslmode: add `sslrootcert=FILE` with its authority's certificate, or `sslmode=require` to encrypt \
    without a check, or `sslmode=disable` on a private network";

/// A client, and the payloads of the notifications that it receives.
type Connected = (Client, mpsc::Receiver<String>);

pub struct Connector<'a> {
    pub database: &'a Database,
    /// The name that the connection has in `pg_stat_activity`.
    pub name: String,
    /// The statements that the connection runs first.
    pub settings: String,
}

impl Connector<'_> {
    /// Starts with the server that worked last. An error tells what was wrong at each server.
    pub async fn connect(&self) -> Result<Connected> {
        let Database { servers, primary, .. } = self.database;
        let (first, mut failures) = (primary.load(Relaxed), Vec::new());
        for index in (first..servers.len()).chain(0..first) {
            match self.try_server(index).await {
                Ok(connection) => {
                    primary.store(index, Relaxed);
                    return Ok(connection);
                }
                Err(error) if servers.len() == 1 => return Err(error),
                Err(error) => failures.push(format!("{}: {error}", servers[index])),
            }
        }
        Err(cannot_reach(failures.join("; ")))
    }

    async fn try_server(&self, index: usize) -> Result<Connected> {
        let (server, mut options) = (&self.database.servers[index], self.database.options.clone());
        options.application_name(&self.name).port(server.port);
        let name = match &server.host {
            Host::Tcp(name) => name,
            Host::Unix(folder) => {
                options.host_path(folder);
                return self.in_time(self.try_address(options, None)).await;
            }
        };
        options.host(name);
        let look_up = async {
            let found = lookup_host((&**name, server.port)).await;
            let found =
                found.map_err(|error| cannot_reach(format!("cannot look it up: {error}")))?;
            Ok(found.map(|address| address.ip()).collect())
        };
        let addresses: Vec<IpAddr> = match server.address {
            Some(address) => vec![address],
            None => self.in_time(look_up).await?,
        };
        let mut failures = Vec::new();
        for address in addresses {
            let mut options = options.clone();
            options.hostaddr(address);
            match self.in_time(self.try_address(options, Some(address))).await {
                Ok(connection) => return Ok(connection),
                Err(error) => failures.push(error.to_string()),
            }
        }
        Err(all_of(failures))
    }

    async fn try_address(&self, mut options: Config, address: Option<IpAddr>) -> Result<Connected> {
        let (terms, mut failures) = (self.database.tls.terms(address), Vec::new());
        // A URL with `sslnegotiation=direct` never falls back to a connection without TLS.
        let ways = if options.get_ssl_negotiation() == SslNegotiation::Direct { 1 } else { 2 };
        for &mode in terms.modes.iter().take(ways) {
            options.ssl_mode(mode);
            match self.open(&options, MakeRustlsConnect::new(terms.client.clone())).await {
                Ok(connection) => return Ok(connection),
                Err(error) => failures.push(explain(&error, terms.is_checked_by_default)),
            }
        }
        Err(all_of(failures))
    }

    async fn open(&self, options: &Config, tls: MakeRustlsConnect) -> Result<Connected> {
        let (client, mut socket) = options.connect(tls).await?;
        let (notify, notifications) = mpsc::channel(NOTIFICATIONS);
        tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| socket.poll_message(context)).await {
                if let AsyncMessage::Notification(notification) = message {
                    notify.send(notification.payload().to_owned()).await.ok();
                }
            }
        });
        client.batch_execute(&self.settings).await?;
        Ok((client, notifications))
    }

    async fn in_time<T>(&self, attempt: impl Future<Output = Result<T>>) -> Result<T> {
        let time_limit = self.database.connect_timeout;
        timeout(time_limit, attempt).await.map_err(|_| no_answer(time_limit))?
    }
}

/// Adds advice to a failure of TLS. It matches on text, because the libraries give no other sign of
/// the cause.
fn explain(error: &StoreError, is_checked_by_default: bool) -> String {
    let text = error.to_string();
    if text.contains("UnsupportedCertVersion") {
        X509_VERSION_1_ADVICE.into()
    } else if is_checked_by_default && text.contains("TLS handshake") {
        format!("{text}; {SSLMODE_ADVICE}")
    } else {
        text
    }
}

fn all_of(mut failures: Vec<String>) -> StoreError {
    failures.dedup();
    cannot_reach(failures.join("; "))
}

pub fn no_answer(time_limit: Duration) -> StoreError {
    cannot_reach(format!("the database has not answered in {} s", time_limit.as_secs()))
}

fn cannot_reach(detail: String) -> StoreError {
    StoreError::new(StoreErrorKind::Unreachable, detail)
}
