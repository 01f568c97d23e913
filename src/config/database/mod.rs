//! The URL of a cluster's PostgreSQL, read as libpq reads it. The URL may hold a password, so no
//! message quotes it.

mod servers;
mod ssl_mode;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use tokio_postgres::config::TargetSessionAttrs;

use servers::{DatabaseServer, Overrides};
use ssl_mode::TlsPolicy;

const EXAMPLE: &str = "as in postgres://user:password@db.example.com/game";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Database {
    /// These lack the server and its TLS, which each attempt to connect adds.
    pub options: tokio_postgres::Config,
    /// There is at least one.
    pub servers: Vec<DatabaseServer>,
    /// The index of the server that last took a connection. It is tried first.
    pub primary: Arc<AtomicUsize>,
    pub tls: TlsPolicy,
    /// This bounds each whole attempt, up to the answer to its first statement.
    pub connect_timeout: Duration,
}

impl Database {
    /// A relative `sslrootcert` is in `folder`.
    pub fn read(url: &str, folder: &Path) -> Result<Self, String> {
        let url = url.trim();
        let url = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
        let url = url.ok_or_else(|| format!("expected a URL, {EXAMPLE}"))?;
        // With a bare @ or ? there, part of a password would be read as a name, and messages show
        // names.
        if url.rsplit_once('@').is_some_and(|(before, _)| before.contains(['@', '?'])) {
            return Err(
                "write @ as %40 and ? as %3F in a user's name, a password or a parameter".into()
            );
        }
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let (credentials, address) = address.split_at(address.find('@').map_or(0, |at| at + 1));
        if address.contains('=') {
            return Err("expected a ? before the parameters".into());
        }
        let (authority, name) = address.split_once('/').unwrap_or((address, ""));

        let (mut mode, mut roots, mut overrides) = (None, None, Overrides::default());
        let mut rest = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            // Unlike in a form, a plus sign is no space.
            let escaped = pair.replace('+', "%2B");
            let (key, value) =
                form_urlencoded::parse(escaped.as_bytes()).next().unwrap_or_default();
            match (&*key, &*value) {
                ("sslmode", _) => mode = Some(value.to_lowercase()),
                ("sslrootcert", _) => roots = Some(value.into_owned()),
                ("host", _) => overrides.hosts.extend(value.split(',').map(String::from)),
                ("hostaddr", _) => overrides.addresses.extend(value.split(',').map(String::from)),
                ("port", _) => overrides.ports.extend(value.split(',').map(String::from)),
                ("target_session_attrs", "read-only" | "standby") => {
                    return Err("a host needs the primary: remove target_session_attrs".into());
                }
                // A host already does what these ask for, or chooses the setting by itself.
                ("target_session_attrs", "any" | "read-write" | "primary" | "prefer-standby")
                | ("gssencmode", "disable" | "prefer")
                | ("keepalives_count" | "fallback_application_name" | "sslcompression", _) => {}
                _ => rest.push(pair),
            }
        }
        let parse = |url: String| {
            url.parse::<tokio_postgres::Config>().map_err(|error| {
                // What follows an & in a password is read as a parameter, which the cause quotes.
                let cause = error.into_source().filter(|_| !query.contains("password="));
                let cause = cause.map_or(
                    "a parameter is wrong, or the password has an & for %26".into(),
                    |cause| cause.to_string(),
                );
                format!("{cause}; expected a URL, {EXAMPLE}")
            })
        };
        let mut options = parse(format!("postgres://{credentials}/{name}?{}", rest.join("&")))?;
        let servers = overrides.apply(&parse(format!("postgres://{authority}"))?)?;
        if servers.is_empty() {
            return Err(format!("expected a host in the URL, {EXAMPLE}"));
        }

        // Asking for a server that takes writes finds the primary among several. Keep-alives reveal
        // a connection that is cut off while it is idle.
        options
            .target_session_attrs(TargetSessionAttrs::ReadWrite)
            .keepalives_idle(Duration::from_secs(3))
            .keepalives_interval(Duration::from_secs(1))
            .keepalives_retries(3);
        Ok(Self {
            connect_timeout: options.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT),
            options,
            servers,
            primary: Arc::default(),
            tls: TlsPolicy::read(mode.as_deref(), roots.as_deref(), folder)?,
        })
    }
}

impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers = Vec::from_iter(self.servers.iter().map(DatabaseServer::to_string));
        write!(out, "PostgreSQL at {}", servers.join(", "))
    }
}
