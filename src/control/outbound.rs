//! The HTTP requests that the world wants made: its rules' questions, and the tickets' keys.
//!
//! Each blocks a thread of a pool that nothing else uses, so a slow backend holds up no route. The
//! world bounds how many are under way.

use std::io;
use std::sync::Arc;

use tokio::sync::mpsc::UnboundedReceiver;
use ureq::tls::{RootCerts, TlsConfig};

use super::local::LocalHost;
use super::ticket_keys;
use super::webhook::Asker;
use crate::runtime::{OutboundCall, WorldInput, lower_priority};

/// An HTTP client that goes only where the config says: through no proxy, and after no redirect.
pub fn agent(idle_connections: usize) -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .max_idle_connections(idle_connections)
        .max_idle_connections_per_host(idle_connections)
        .user_agent(concat!("tickshard/", env!("CARGO_PKG_VERSION")))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
    config.build().into()
}

/// Starts a thread that has each call made, and the world told what came of it. The thread ends
/// with the world's.
pub fn spawn(local: LocalHost, mut calls: UnboundedReceiver<OutboundCall>) -> io::Result<()> {
    let asker = Asker::new(&local.config.webhook);
    let (config, world) = (local.config, local.world);
    let make = Arc::new(move |call| {
        world.send(match call {
            OutboundCall::Question(asked) => {
                let asker = asker.as_ref().expect("the world asks only if there is an address");
                WorldInput::Answer(asked.key, asker.ask(&asked))
            }
            OutboundCall::TicketKeys => WorldInput::TicketKeys(ticket_keys::fetch(&config)),
        })
    });
    std::thread::Builder::new().name("outbound".into()).spawn(move || {
        lower_priority();
        let pool = tokio::runtime::Builder::new_current_thread().thread_name("outbound").build();
        let pool = pool.expect("a runtime with no I/O and no timers needs nothing of the system");
        while let Some(call) = calls.blocking_recv() {
            let make = make.clone();
            pool.spawn_blocking(move || make(call));
        }
        pool.shutdown_background();
    })?;
    Ok(())
}
