//! What the tests of TLS and WebSockets share: a server with a certificate, and clients of each kind.

use tickshard::Config;
use tickshard::sim::Sim;
use tickshard_client::net::Options;

/// A server with this config that takes streams of every kind, and its clients' options: bare, WebSocket,
/// TLS, and both.
pub fn secured(config: &str) -> (Sim, [Options; 4]) {
    certified(&format!("tls.elsewhere = true\n{config}"))
}

/// The same with only a certificate added to the config.
pub fn certified(config: &str) -> (Sim, [Options; 4]) {
    let (folder, made) =
        (tempfile::tempdir().unwrap(), rcgen::generate_simple_self_signed(["sim".into()]).unwrap());
    let [chain, key] = ["chain.pem", "key.pem"].map(|name| folder.path().join(name));
    std::fs::write(&chain, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let config =
        Config::from_toml(&format!("tls.certificate = {chain:?}\ntls.key = {key:?}\n{config}"));
    let (bare, tls) =
        (Options::default(), Options::default().tls_trusting(made.cert.pem().as_bytes()).unwrap());
    (Sim::new(&config.unwrap()), [bare.clone(), bare.websocket(), tls.clone(), tls.websocket()])
}

/// The same, once for each of the four, which its peers then use.
pub fn with_each_carrier(config: &str, test: impl Fn(Sim)) {
    for (index, name) in ["bare", "WebSocket", "TLS", "WebSocket in TLS"].into_iter().enumerate() {
        println!("{name}");
        let (mut sim, options) = secured(config);
        sim.options = options[index].clone();
        test(sim);
    }
}
