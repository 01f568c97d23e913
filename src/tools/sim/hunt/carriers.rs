//! What the hunt's streams are carried by: nothing, a WebSocket, TLS, or both.

use std::sync::LazyLock;

use tickshard_client::net::Options;

use crate::config::Tls;

/// Its key is Ed25519, whose signatures all have one size, so that a seed's handshakes take the same turns each time.
const CERTIFICATE: &str = include_str!("certificate.pem");

static SERVED: LazyLock<Tls> = LazyLock::new(|| {
    let file = tempfile::NamedTempFile::new().expect("there is a place for temporary files");
    std::fs::write(&file, CERTIFICATE).expect("it can be written");
    Tls::read(file.path().into(), file.path().into())
        .expect("the certificate and its key are sound")
});

static TRUSTING: LazyLock<Options> = LazyLock::new(|| {
    Options::default().tls_trusting(CERTIFICATE.as_bytes()).expect("the certificate is sound")
});

/// The server's certificate.
pub fn served() -> Tls {
    SERVED.clone()
}

/// A client's options, with each of the four as likely as the others.
pub fn any(random: &mut fastrand::Rng) -> Options {
    let options = if random.bool() { TRUSTING.clone() } else { Options::default() };
    if random.bool() { options.websocket() } else { options }
}
