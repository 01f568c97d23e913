//! What the player port asks of a new connection, before anyone has logged in on it.

use std::net::SocketAddr;
use std::sync::Arc;

use ipnet::IpNet;
use rustls::ServerConfig;
use tickshard_proto::carrier::Origins;

use crate::config::Config;

/// The player port's settings, of which each shard has a copy.
pub struct Listener {
    /// Streams from these networks begin with a PROXY header.
    proxies: Vec<IpNet>,
    pub certificate: Option<Arc<ServerConfig>>,
    /// A proxy or a private network protects the streams that have no TLS.
    has_tls_elsewhere: bool,
    pub(super) origins: Origins,
}

impl Listener {
    pub fn new(config: &Config) -> Self {
        // With tickets a foreign page gains nothing, since the server reads no cookie.
        let origins = match config.is_development() {
            true => Origins::LoopbackAnd(config.development_origins.as_slice().into()),
            false => Origins::Any,
        };
        Self {
            proxies: config.proxies.clone(),
            certificate: config.tls.as_ref().map(|tls| tls.served.clone()),
            has_tls_elsewhere: config.tls_elsewhere,
            origins,
        }
    }

    pub fn is_proxy(&self, peer: SocketAddr) -> bool {
        self.proxies.iter().any(|network| network.contains(&peer.ip().to_canonical()))
    }

    /// Whether a stream that has come from this address, or by way of it, must have TLS.
    pub(super) fn requires_tls_of(&self, peer: SocketAddr) -> bool {
        self.certificate.is_some()
            && !self.has_tls_elsewhere
            && !peer.ip().to_canonical().is_loopback()
    }
}
