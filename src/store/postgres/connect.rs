//! Finding the server that takes writes, among all that a URL names and all the addresses of each.

use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;

use tokio::net::lookup_host;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_postgres::config::{Host, SslNegotiation};
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::config::Database;
use crate::store::{Error, Result};

/// Beyond this they wait in the socket, and then in the database.
pub const NOTIFICATIONS: usize = 1024;

const VERSION_1: &str = "the database's certificate is of X.509 version 1, which cannot be used: \
    sign it again with an extension, as by giving `openssl x509 -req` an `-extfile` with the line \
    `subjectAltName = DNS:db.example.com`";
const CHECKED: &str = "a database on another machine has its certificate checked unless the URL has \
    an sslmode: add `sslrootcert=FILE` with its authority's certificate, or `sslmode=require` to encrypt \
    without a check, or `sslmode=disable` on a private network";

pub struct Connection {
    pub client: Client,
    /// Their payloads.
    pub notifications: mpsc::Receiver<String>,
}

/// What each connection is given.
pub struct Connector<'a> {
    pub database: &'a Database,
    /// It shows in `pg_stat_activity`.
    pub name: String,
    /// The first statements.
    pub settings: String,
}

impl Connector<'_> {
    /// It fails with what was wrong at each server.
    pub async fn connect(&self) -> Result<Connection> {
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
        Err(Error::Other(failures.join("; ")))
    }

    async fn try_server(&self, index: usize) -> Result<Connection> {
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
                found.map_err(|error| Error::Other(format!("cannot look it up: {error}")))?;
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

    async fn try_address(
        &self,
        mut options: Config,
        address: Option<IpAddr>,
    ) -> Result<Connection> {
        let (terms, mut failures) = (self.database.tls.terms(address), Vec::new());
        // A URL that asks for TLS at once is never answered by going without.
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

    async fn open(&self, options: &Config, tls: MakeRustlsConnect) -> Result<Connection> {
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
        Ok(Connection { client, notifications })
    }

    async fn in_time<T>(&self, attempt: impl Future<Output = Result<T>>) -> Result<T> {
        let patience = self.database.connect_timeout;
        timeout(patience, attempt).await.map_err(|_| Error::no_answer(patience))?
    }
}

/// Adds what to do about a failure of TLS. The libraries tell its kind only in their text.
fn explain(error: &Error, is_checked_by_default: bool) -> String {
    let text = error.to_string();
    if text.contains("UnsupportedCertVersion") {
        VERSION_1.into()
    } else if is_checked_by_default && text.contains("TLS handshake") {
        format!("{text}; {CHECKED}")
    } else {
        text
    }
}

fn all_of(mut failures: Vec<String>) -> Error {
    failures.dedup();
    Error::Other(failures.join("; "))
}
