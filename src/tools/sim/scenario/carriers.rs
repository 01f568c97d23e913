//! The transports of the scenario's streams: bare TCP, a WebSocket, TLS, or a WebSocket in TLS.

use std::sync::LazyLock;

use tickshard_client::net::Options;

use crate::config::Tls;

/// The key is Ed25519, whose signatures all have the same size. So a seed's handshakes take the
/// same number of turns in every run.
const CERTIFICATE: &str = include_str!("certificate.pem");

static SERVER_TLS: LazyLock<Tls> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().expect("there is a place for temporary files");
    std::fs::write(&file, CERTIFICATE).expect("it can be written");
    Tls::read(file.path().into(), file.path().into())
        .expect("the certificate and its key are sound")
});

static TLS_CLIENT: LazyLock<Options> = LazyLock::new(|| {
    Options::default().tls_trusting(CERTIFICATE.as_bytes()).expect("the certificate is sound")
});

/// The server's certificate.
pub fn server_tls() -> Tls {
    SERVER_TLS.clone()
}

/// Chooses one of the four transports, each as likely as the others.
pub fn random_options(random: &mut fastrand::Rng) -> Options {
    let options = if random.bool() { TLS_CLIENT.clone() } else { Options::default() };
    if random.bool() { options.websocket() } else { options }
}
