//! What `sslmode` and `sslrootcert` ask of a connection. A mode that is given means what it does in
//! libpq. With no mode, a server on another machine has to prove its name.

use std::net::IpAddr;
use std::path::Path;

use tokio_postgres::config::SslMode::{self, Disable, Prefer, Require};

use crate::config::trust::{self, Check};

#[derive(Clone)]
pub struct TlsPolicy {
    loopback: Terms,
    remote: Terms,
}

/// How to connect to one address.
#[derive(Clone)]
pub struct Terms {
    /// Each is tried if the one before it has failed.
    pub modes: &'static [SslMode],
    pub client: rustls::ClientConfig,
    /// The certificate is checked although the URL has no `sslmode`.
    pub is_checked_by_default: bool,
}

impl TlsPolicy {
    /// A relative `sslrootcert` is in `folder`.
    pub fn read(mode: Option<&str>, roots: Option<&str>, folder: &Path) -> Result<Self, String> {
        let is_system = roots == Some("system");
        let file = roots.filter(|_| !is_system).map(|file| folder.join(file));
        let terms = |mode: &str, is_checked_by_default| {
            let chain = if file.is_some() { Check::Chain } else { Check::Nothing };
            let (modes, check): (&'static [SslMode], _) = match mode {
                "disable" => (&[Disable], Check::Nothing),
                "allow" | "prefer" | "require" | "verify-ca" if is_system => {
                    (&[Require], Check::Name)
                }
                "allow" => (&[Disable, Require], chain),
                "prefer" => (&[Prefer, Disable], chain),
                "require" => (&[Require], chain),
                "verify-ca" if file.is_some() => (&[Require], chain),
                "verify-ca" => return Err("sslmode=verify-ca takes an sslrootcert".to_owned()),
                "verify-full" => (&[Require], Check::Name),
                _ => {
                    let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                    return Err(format!("expected an sslmode of {modes}"));
                }
            };
            let client = trust::client(check, file.as_deref())?;
            Ok(Terms { modes, client, is_checked_by_default })
        };
        Ok(match mode {
            Some(mode) => {
                let terms = terms(mode, false)?;
                Self { loopback: terms.clone(), remote: terms }
            }
            None => Self {
                loopback: terms(if file.is_some() { "require" } else { "prefer" }, false)?,
                remote: terms("verify-full", true)?,
            },
        })
    }

    /// No address stands for a Unix socket, which never has TLS.
    pub fn terms(&self, address: Option<IpAddr>) -> Terms {
        match address {
            None => Terms { modes: &[Disable], ..self.loopback.clone() },
            Some(address) if address.to_canonical().is_loopback() => self.loopback.clone(),
            Some(_) => self.remote.clone(),
        }
    }
}
