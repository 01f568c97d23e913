//! The `[tls]` table: the server's certificate and key, from files that may be renewed while it
//! runs, and the algorithms that players' streams may negotiate.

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
    /// The chain is kept so that a renewal can be told from a file that was only read again.
    chain: Vec<CertificateDer<'static>>,
    /// What a shard accepts TLS streams with.
    pub served: Arc<ServerConfig>,
}

impl Tls {
    pub fn read(certificate: PathBuf, key: PathBuf) -> Result<Self, FileError> {
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(text::read(&certificate)?.as_bytes()).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty()).ok_or_else(|| {
            FileError::new(&certificate, "expected certificates in PEM, the server's own first")
        })?;
        let private_key =
            PrivateKeyDer::from_pem_slice(text::read(&key)?.as_bytes()).map_err(|_| {
                FileError::new(&key, "expected a private key in PEM, with no passphrase")
            })?;

        let private_key = ring::sign::any_supported_type(&private_key).map_err(|_| {
            FileError::new(
                &key,
                "expected a key of ECDSA P-256 or P-384, Ed25519, or RSA of 2,048 to 4,096 bits",
            )
        })?;
        let pair = CertifiedKey::new(chain.clone(), private_key);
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
        // Two libraries share the work. Only aws-lc has the post-quantum key exchange, while ring signs
        // without a lock and is quicker with small records.
        let provider = CryptoProvider {
            cipher_suites: ring::DEFAULT_CIPHER_SUITES.into(),
            // P-384 is left out. With it, most clients would be asked to repeat their hello for that
            // group, which is far slower.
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

    /// Reads the same two files again.
    pub fn read_again(&self) -> Result<Self, FileError> {
        Self::read(self.certificate.clone(), self.key.clone())
    }

    /// Whether both have the same certificates, from the same files.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.chain, &self.certificate, &self.key)
            == (&other.chain, &other.certificate, &other.key)
    }

    /// Makes aws-lc seed its random generator now. It would otherwise do so in the first handshake,
    /// and stall the shard for more than two ticks.
    pub fn warm_up() {
        aws_lc_rs::default_provider().secure_random.fill(&mut [0]).ok();
    }
}
