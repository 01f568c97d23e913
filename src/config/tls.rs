//! The `[tls]` table: a certificate and its key, from files that are renewed while the server runs.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;

use crate::text::{self, FileError};

#[derive(Clone)]
pub struct Tls {
    certificate: PathBuf,
    key: PathBuf,
    /// By which a renewal is noticed.
    chain: Vec<CertificateDer<'static>>,
    pub served: Arc<ServerConfig>,
}

impl Tls {
    pub fn read(certificate: PathBuf, key: PathBuf) -> Result<Self, FileError> {
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(text::read(&certificate)?.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| {
            FileError::new(&certificate, "expected certificates in PEM, the server's own first")
        })?;
        let secret = PrivateKeyDer::from_pem_slice(text::read(&key)?.as_bytes()).map_err(|_| {
            FileError::new(&key, "expected a private key in PEM, with no passphrase")
        })?;
        let served = ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()
        .and_then(|it| it.with_no_client_auth().with_single_cert(chain.clone(), secret));
        let mut served = served.map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => FileError::new(
                &key,
                format!(
                    "this is not the key of the first certificate in {}",
                    certificate.display()
                ),
            ),
            rustls::Error::InvalidCertificate(why) => {
                FileError::new(&certificate, format!("the certificate cannot be used: {why}"))
            }
            _ => FileError::new(
                &key,
                "expected a key of ECDSA, Ed25519, or RSA of at least 2,048 bits",
            ),
        })?;
        // Resuming a session would take a lock that all shards share.
        served.session_storage = Arc::new(NoServerSessionStorage {});
        served.send_tls13_tickets = 0;
        Ok(Self { certificate, key, chain, served: Arc::new(served) })
    }

    /// As its files have it now.
    pub fn read_again(&self) -> Result<Self, FileError> {
        Self::read(self.certificate.clone(), self.key.clone())
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.chain == other.chain
    }
}
