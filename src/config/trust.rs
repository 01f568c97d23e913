//! The TLS client for the database. PostgreSQL's `sslmode` lets the user choose how much of the
//! database's certificate is checked, which rustls's own verifier does not offer.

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
/// The system's authorities, which are read when a certificate is first checked against them.
static SYSTEM: LazyLock<Authorities> =
    LazyLock::new(|| Authorities::new(rustls_native_certs::load_native_certs().certs));

/// How much of the database's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// The connection is encrypted, but any certificate is accepted.
    Nothing,
    /// A trusted authority must have signed the certificate, as in `verify-ca`.
    Chain,
    /// The certificate must also name the host, as in `verify-full`.
    Name,
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    /// The authorities of `sslrootcert`. Without them, the system's are trusted.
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

/// Makes a client that trusts the authorities in `file`, or the system's if there is no file.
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
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // A certificate that is itself trusted skips the check of its chain. A self-signed one is often
        // marked as an authority, and rustls refuses such a certificate as the end of a chain.
        if self.check != Check::Nothing
            && let Authorities { certificates, roots } =
                self.given.as_ref().unwrap_or_else(|| &SYSTEM)
            && !certificates.contains(certificate)
        {
            let (certificate, algorithms) = (
                ParsedCertificate::try_from(certificate)?,
                PROVIDER.signature_verification_algorithms.all,
            );
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, chain, now, algorithms)?;
        }
        if self.check == Check::Name {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &PROVIDER.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &PROVIDER.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
