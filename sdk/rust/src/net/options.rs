//! The options that choose a connection's transport: TLS, a WebSocket, and whether rooms use UDP.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::{Arc, LazyLock};

use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CipherSuite, ClientConfig, ClientConnection, NamedGroup, RootCertStore};
use tickshard_proto::carrier::Carrier;

/// The configuration that trusts the public authorities. It is built once, since it holds a copy of
/// all their certificates.
static PUBLIC_ROOTS_CONFIG: LazyLock<Arc<ClientConfig>> =
    LazyLock::new(|| config_trusting(webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect()));

#[derive(Clone, Default)]
enum TlsMode {
    #[default]
    BeyondLoopback,
    Always(Arc<ClientConfig>),
    Never,
}

/// How to reach a server. By default a stream uses TLS unless the server is on loopback, and a room
/// uses UDP with a stream to fall back on.
///
/// Use the same options for scenes and rooms, so that a room's fallback stream takes the same route
/// as the scene's stream.
#[derive(Clone, Default)]
pub struct Options {
    tls: TlsMode,
    websocket: bool,
    pub(super) without_udp: bool,
}

impl Options {
    /// Makes streams use TLS even on loopback. As by default, they trust the authorities that
    /// Mozilla trusted when this library was built.
    pub fn tls(self) -> Self {
        Self { tls: TlsMode::Always(PUBLIC_ROOTS_CONFIG.clone()), ..self }
    }

    /// Makes streams never use TLS, so anyone on the path can read tickets and tokens. Use it only
    /// on a private network, with a server that has `tls.elsewhere = true`.
    pub fn without_tls(self) -> Self {
        Self { tls: TlsMode::Never, ..self }
    }

    /// Makes streams use TLS, and trust only the authorities whose certificates are in `pem`.
    pub fn tls_trusting(self, pem: &[u8]) -> io::Result<Self> {
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten()) {
            (0, _) => Err(io::Error::new(ErrorKind::InvalidInput, "expected certificates in PEM")),
            _ => Ok(Self { tls: TlsMode::Always(config_trusting(roots)), ..self }),
        }
    }

    /// Makes streams WebSockets, for a load balancer that passes only HTTP.
    pub fn websocket(self) -> Self {
        Self { websocket: true, ..self }
    }

    /// Makes rooms use a stream from the start, without trying UDP.
    pub fn without_udp(self) -> Self {
        Self { without_udp: true, ..self }
    }

    /// Whether a stream to this address would use TLS.
    #[doc(hidden)]
    pub fn uses_tls(&self, address: IpAddr) -> bool {
        // A connection to the wildcard address stays on this machine too.
        let is_local = address.to_canonical().is_loopback() || address.is_unspecified();
        match self.tls {
            TlsMode::BeyondLoopback => !is_local,
            TlsMode::Always(_) => true,
            TlsMode::Never => false,
        }
    }

    /// Makes the carrier for a new connection to the `host:port` in `server`, which resolved to
    /// `address`. A bare stream has none.
    #[doc(hidden)]
    pub fn carrier(&self, server: &str, address: IpAddr) -> io::Result<Option<Carrier>> {
        let tls = self.uses_tls(address).then(|| {
            let host =
                server.rsplit_once(':').map_or(server, |(host, _)| host).trim_matches(['[', ']']);
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            ClientConnection::new(self.tls_config(), name).map_err(io::Error::other)
        });
        let (tls, host) = (tls.transpose()?, self.websocket.then_some(server));
        Ok((tls.is_some() || self.websocket).then(|| Carrier::client(tls, host)))
    }

    fn tls_config(&self) -> Arc<ClientConfig> {
        let TlsMode::Always(config) = &self.tls else { return PUBLIC_ROOTS_CONFIG.clone() };
        config.clone()
    }
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but the link needs it anyway, and it builds wherever games do"
)]
fn config_trusting(roots: RootCertStore) -> Arc<ClientConfig> {
    // Like a browser, the client first offers the algorithms that cost a server least.
    let mut provider = ring::default_provider();
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    let cheapest = CipherSuite::TLS13_AES_128_GCM_SHA256;
    provider.cipher_suites.sort_by_key(|suite| suite.suite() != cheapest);
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("ring has ciphers for both versions");
    let mut config = config.with_root_certificates(roots).with_no_client_auth();
    // The config is shared, and one player's connection must not resume another's session.
    config.resumption = rustls::client::Resumption::disabled();
    Arc::new(config)
}

#[cfg(test)]
mod tests {
    use tickshard_proto::carrier::TLS_BYTE;

    use super::*;

    fn opens_with_tls(options: &Options, address: &str) -> bool {
        let carrier = options.carrier("play.example.com:7400", address.parse().unwrap()).unwrap();
        carrier.is_some_and(|carrier| carrier.wire.first() == Some(&TLS_BYTE))
    }

    #[test]
    fn all_connections_that_trust_the_public_roots_share_one_configuration() {
        let [default, forced] = [Options::default(), Options::default().tls()];
        assert!(Arc::ptr_eq(&default.tls_config(), &Options::default().tls_config()));
        assert!(Arc::ptr_eq(&default.tls_config(), &forced.tls_config()));
    }

    #[test]
    fn a_stream_uses_tls_beyond_loopback_unless_it_is_told_not_to() {
        for options in [Options::default(), Options::default().websocket()] {
            for far in ["192.0.2.1", "10.0.0.1", "2001:db8::1"] {
                assert!(opens_with_tls(&options, far), "{far}");
                assert!(!opens_with_tls(&options.clone().without_tls(), far), "{far}");
            }
            for near in ["127.0.0.2", "::1", "::ffff:127.0.0.1", "0.0.0.0"] {
                assert!(!opens_with_tls(&options, near), "{near}");
                assert!(opens_with_tls(&options.clone().tls(), near), "{near}");
            }
        }
    }
}
