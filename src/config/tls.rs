//! The `[tls]` table: a certificate and its key, from files that are renewed while the server runs.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::kx_group;
use rustls::crypto::{CryptoProvider, aws_lc_rs, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::base::text::{self, FileError};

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

        let secret = ring::sign::any_supported_type(&secret).map_err(|_| {
            FileError::new(
                &key,
                "expected a key of ECDSA P-256 or P-384, Ed25519, or RSA of 2,048 to 4,096 bits",
            )
        })?;
        let pair = CertifiedKey::new(chain.clone(), secret);
        pair.keys_match().map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => FileError::new(
                &key,
                format!(
                    "this is not the key of the first certificate in {}",
                    certificate.display()
                ),
            ),
            other => FileError::new(&certificate, other),
        })?;
        // aws-lc has the post-quantum key exchange. ring signs without a lock, and is quicker with small records.
        let provider = CryptoProvider {
            cipher_suites: ring::DEFAULT_CIPHER_SUITES.into(),
            // With P-384 among them, most clients would be asked to start again with that, which is far slower.
            kx_groups: vec![kx_group::X25519MLKEM768, kx_group::X25519, kx_group::SECP256R1],
            ..aws_lc_rs::default_provider()
        };
        let mut served = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("it has ciphers for both versions")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(pair)));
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
        (&self.chain, &self.certificate, &self.key)
            == (&other.chain, &other.certificate, &other.key)
    }

    /// The library seeds itself at its first use, which takes longer than two ticks.
    pub fn warm_up() {
        aws_lc_rs::default_provider().secure_random.fill(&mut [0]).ok();
    }
}
