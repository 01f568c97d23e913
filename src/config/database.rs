//! The URL of a cluster's PostgreSQL. It may hold a password, so no message quotes it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use super::trust::{self, Check};

const EXAMPLE: &str = "as in postgres://user:password@db.example.com/game";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Database {
    pub options: tokio_postgres::Config,
    pub tls: rustls::ClientConfig,
}

impl Database {
    /// A relative `sslrootcert` is in `folder`.
    pub fn read(url: &str, folder: &Path) -> Result<Self, String> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(format!("expected a URL, {EXAMPLE}"));
        }
        // Either would have part of a password taken for a name, which messages show.
        if url.rsplit_once('@').is_some_and(|(before, _)| before.contains(['@', '?'])) {
            return Err(
                "write @ as %40 and ? as %3F in a user's name, a password or a parameter".into()
            );
        }
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        if address.rsplit('@').next().is_some_and(|it| it.contains('=')) {
            return Err("expected a ? before the parameters".into());
        }
        let (mut mode, mut roots, mut rest) = ("prefer".to_owned(), None, Vec::new());
        for pair in query.split('&').filter(|it| !it.is_empty()) {
            match form_urlencoded::parse(pair.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = value.to_lowercase(),
                Some((key, value)) if key == "sslrootcert" => roots = Some(PathBuf::from(&*value)),
                _ => rest.push(pair),
            }
        }
        let mut options: tokio_postgres::Config = format!("{address}?{}", rest.join("&"))
            .parse()
            .map_err(|error: tokio_postgres::Error| {
            // What follows an & in a password is taken for a parameter, which the cause names.
            let cause = error.into_source().filter(|_| !query.contains("password="));
            let cause = cause
                .map_or("a parameter is wrong, or the password has an & for %26".into(), |it| {
                    it.to_string()
                });
            format!("{cause}; expected a URL, {EXAMPLE}")
        })?;
        if options.get_hosts().is_empty() {
            return Err(format!("expected a host in the URL, {EXAMPLE}"));
        }

        let is_system = roots.take_if(|it| it == Path::new("system")).is_some();
        let (ssl, check) = match &*mode {
            "disable" => (SslMode::Disable, Check::Nothing),
            "prefer" | "require" | "verify-ca" if is_system => (SslMode::Require, Check::Name),
            "prefer" | "require" if roots.is_some() => (SslMode::Require, Check::Chain),
            "prefer" => (SslMode::Prefer, Check::Nothing),
            "require" => (SslMode::Require, Check::Nothing),
            "verify-ca" if roots.is_some() => (SslMode::Require, Check::Chain),
            "verify-ca" => return Err("sslmode=verify-ca takes an sslrootcert".into()),
            "verify-full" => (SslMode::Require, Check::Name),
            _ => {
                return Err(
                    "expected an sslmode of disable, prefer, require, verify-ca or verify-full"
                        .into(),
                );
            }
        };
        // Of several hosts it finds the primary. A connection that is cut off while idle is found out.
        options.ssl_mode(ssl).target_session_attrs(TargetSessionAttrs::ReadWrite);
        options
            .keepalives_idle(Duration::from_secs(3))
            .keepalives_interval(Duration::from_secs(1))
            .keepalives_retries(3);
        options.connect_timeout(options.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
        Ok(Self { options, tls: trust::client(check, roots.map(|it| folder.join(it)))? })
    }

    pub fn time_to_connect(&self) -> Duration {
        let each = self.options.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        each.saturating_mul(self.options.get_hosts().len() as u32)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.options.get_ports().first().unwrap_or(&5432);
        match &self.options.get_hosts()[0] {
            Host::Tcp(name) => write!(out, "PostgreSQL at {name}:{port}"),
            Host::Unix(folder) => write!(out, "PostgreSQL at {}", folder.display()),
        }
    }
}
