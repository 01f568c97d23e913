//! How far the database's certificate is checked, which PostgreSQL's `sslmode` leaves to the client.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::base::text;

static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| aws_lc_rs::default_provider().into());
/// They are read only once a certificate is to be checked against them.
static SYSTEM: LazyLock<Authorities> =
    LazyLock::new(|| Authorities::new(rustls_native_certs::load_native_certs().certs));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Nothing,
    Chain,
    /// The chain too.
    Name,
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    /// With none, the system's count.
    given: Option<Authorities>,
}

#[derive(Debug)]
struct Authorities {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl Authorities {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.clone());
        Self { certificates, roots }
    }

    fn read(path: &Path) -> Result<Self, String> {
        let pem = text::read(path).map_err(|error| error.to_string())?;
        let read = Self::new(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect());
        if read.roots.is_empty() {
            return Err("expected an sslrootcert with certificates in PEM".into());
        }
        Ok(read)
    }
}

/// With no file, the authorities are the system's.
pub fn client(check: Check, file: Option<&Path>) -> Result<ClientConfig, String> {
    let given = file.filter(|_| check != Check::Nothing).map(Authorities::read).transpose()?;
    let builder =
        ClientConfig::builder_with_provider(PROVIDER.clone()).with_safe_default_protocol_versions();
    let verifier = Arc::new(Verifier { check, given });
    let builder = builder.expect("the provider has both versions").dangerous();
    let mut config = builder.with_custom_certificate_verifier(verifier).with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".into()];
    Ok(config)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // A self-signed one is often marked as an authority, which no chain may end in.
        if self.check != Check::Nothing
            && let Authorities { certificates, roots } =
                self.given.as_ref().unwrap_or_else(|| &SYSTEM)
            && !certificates.contains(own)
        {
            let (own, algorithms) =
                (ParsedCertificate::try_from(own)?, PROVIDER.signature_verification_algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&own, roots, chain, now, algorithms)?;
        }
        if self.check == Check::Name {
            verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, own, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, own, signature, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
