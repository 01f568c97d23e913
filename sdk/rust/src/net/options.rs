//! What a game's streams are wrapped in.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CipherSuite, ClientConfig, ClientConnection, NamedGroup, RootCertStore};
use tickshard_proto::carrier::Carrier;

/// How to reach a server. The default is bare TCP, and for rooms UDP with a stream to fall back on.
///
/// Give scenes and rooms the same: UDP is always encrypted, but a room's stream is only with TLS.
#[derive(Clone, Default)]
pub struct Options {
    tls: Option<Arc<ClientConfig>>,
    websocket: bool,
    pub(super) without_udp: bool,
}

impl Options {
    /// Streams use TLS, and trust the authorities that Mozilla did when this library was built.
    pub fn tls(self) -> Self {
        self.trusting(webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect())
    }

    /// Streams use TLS, and trust only the authorities whose certificates are in `pem`.
    pub fn tls_trusting(self, pem: &[u8]) -> io::Result<Self> {
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten()) {
            (0, _) => Err(io::Error::new(ErrorKind::InvalidInput, "expected certificates in PEM")),
            _ => Ok(self.trusting(roots)),
        }
    }

    /// Streams are WebSockets, for a load balancer that passes only HTTP.
    pub fn websocket(self) -> Self {
        Self { websocket: true, ..self }
    }

    /// Rooms go over a stream from the start.
    pub fn without_udp(self) -> Self {
        Self { without_udp: true, ..self }
    }

    /// For a new connection to this `host:port`. A bare stream has none.
    #[doc(hidden)]
    pub fn carrier(&self, server: &str) -> io::Result<Option<Carrier>> {
        let tls = self.tls.clone().map(|config| {
            let host =
                server.rsplit_once(':').map_or(server, |(host, _)| host).trim_matches(['[', ']']);
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            ClientConnection::new(config, name).map_err(io::Error::other)
        });
        let (tls, host) = (tls.transpose()?, self.websocket.then_some(server));
        Ok((tls.is_some() || self.websocket).then(|| Carrier::client(tls, host)))
    }

    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but the link needs it anyway, and it builds wherever games do"
    )]
    fn trusting(self, roots: RootCertStore) -> Self {
        // As browsers do, it offers first what costs a server least.
        let mut provider = ring::default_provider();
        provider.kx_groups.sort_by_key(|it| it.name() != NamedGroup::X25519);
        provider
            .cipher_suites
            .sort_by_key(|it| it.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("ring has ciphers for both versions");
        Self {
            tls: Some(Arc::new(config.with_root_certificates(roots).with_no_client_auth())),
            ..self
        }
    }
}
