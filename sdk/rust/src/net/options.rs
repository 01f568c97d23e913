//! What a game's streams are wrapped in.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;

use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CipherSuite, ClientConfig, ClientConnection, NamedGroup, RootCertStore};
use tickshard_proto::carrier::Carrier;

#[derive(Clone, Default)]
enum Tls {
    #[default]
    BeyondLoopback,
    Always(Arc<ClientConfig>),
    Never,
}

/// How to reach a server. By default a stream uses TLS unless the server is on loopback, and a room
/// uses UDP with a stream to fall back on.
///
/// Give scenes and rooms the same, so that a room's stream is reached as the scene's is.
#[derive(Clone, Default)]
pub struct Options {
    tls: Tls,
    websocket: bool,
    pub(super) without_udp: bool,
}

impl Options {
    /// Streams use TLS also on loopback. As by default, they trust the authorities that Mozilla did when
    /// this library was built.
    pub fn tls(self) -> Self {
        Self { tls: Tls::Always(trusting_public_roots()), ..self }
    }

    /// Streams never use TLS, so whoever is on the way can read tickets and tokens. It is for a private
    /// network whose server has `tls.elsewhere = true`.
    pub fn without_tls(self) -> Self {
        Self { tls: Tls::Never, ..self }
    }

    /// Streams use TLS, and trust only the authorities whose certificates are in `pem`.
    pub fn tls_trusting(self, pem: &[u8]) -> io::Result<Self> {
        let mut roots = RootCertStore::empty();
        match roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem).flatten()) {
            (0, _) => Err(io::Error::new(ErrorKind::InvalidInput, "expected certificates in PEM")),
            _ => Ok(Self { tls: Tls::Always(trusting(roots)), ..self }),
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

    /// Whether a stream to this address would use TLS.
    #[doc(hidden)]
    pub fn uses_tls(&self, address: IpAddr) -> bool {
        // A connection to the wildcard address stays on this machine too.
        let is_local = address.to_canonical().is_loopback() || address.is_unspecified();
        match self.tls {
            Tls::BeyondLoopback => !is_local,
            Tls::Always(_) => true,
            Tls::Never => false,
        }
    }

    /// For a new connection to this `host:port`, which was found at `address`. A bare stream has none.
    #[doc(hidden)]
    pub fn carrier(&self, server: &str, address: IpAddr) -> io::Result<Option<Carrier>> {
        let tls = self.uses_tls(address).then(|| {
            let config = match &self.tls {
                Tls::Always(config) => config.clone(),
                _ => trusting_public_roots(),
            };
            let host =
                server.rsplit_once(':').map_or(server, |(host, _)| host).trim_matches(['[', ']']);
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            ClientConnection::new(config, name).map_err(io::Error::other)
        });
        let (tls, host) = (tls.transpose()?, self.websocket.then_some(server));
        Ok((tls.is_some() || self.websocket).then(|| Carrier::client(tls, host)))
    }
}

fn trusting_public_roots() -> Arc<ClientConfig> {
    trusting(webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect())
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but the link needs it anyway, and it builds wherever games do"
)]
fn trusting(roots: RootCertStore) -> Arc<ClientConfig> {
    // As browsers do, it offers first what costs a server least.
    let mut provider = ring::default_provider();
    provider.kx_groups.sort_by_key(|it| it.name() != NamedGroup::X25519);
    provider.cipher_suites.sort_by_key(|it| it.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("ring has ciphers for both versions");
    Arc::new(config.with_root_certificates(roots).with_no_client_auth())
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
