//! The control plane: the backend's HTTP API, metrics and the console on one thread, and the webhook on another.
//!
//! It talks only to the world, the store and the replays. tokio stays inside this module.

mod api;
mod body;
mod certificate;
mod cluster;
mod connections;
mod console;
mod events;
mod guard;
mod metrics;
mod openapi;
mod players;
mod problem;
mod rooms;
mod routes;
mod scenes;
mod server;
mod teams;
mod values;
mod webhook;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::{oneshot, watch};

use crate::runtime::{Runtime, give_way};
use crate::store::Store;
use crate::{Config, Error};
use api::Api;
pub use cluster::OwnHost;

/// For reads of the store and of files.
const BLOCKING_THREADS: usize = 8;
/// A stopping server waits this long for a poll of its last results, and then for the answers under way.
const LAST_POLL: Duration = Duration::from_secs(5);
const LAST_ANSWERS: Duration = Duration::from_millis(50);

/// The running control plane. Dropping it stops it.
pub struct Control {
    pub address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    webhook: Option<webhook::Sender>,
    throttle: Arc<webhook::Throttle>,
}

impl Control {
    pub fn start(
        config: &Config,
        runtime: &Runtime,
        store: Arc<Store>,
        member: Option<&OwnHost>,
    ) -> Result<Self, Error> {
        Self::serve(config, runtime, store, member).map_err(|error| {
            Error::system(format!("cannot serve the API on {}", config.admin), error)
        })
    }

    pub fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, thread)| !thread.is_finished())
            && self.webhook.as_ref().is_none_or(webhook::Sender::is_running)
    }

    /// Has the webhook send again, whatever its receiver has asked.
    pub fn release_webhook(&self) {
        self.throttle.release();
    }

    fn serve(
        config: &Config,
        runtime: &Runtime,
        store: Arc<Store>,
        member: Option<&OwnHost>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind(config.admin)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let mut executor = tokio::runtime::Builder::new_current_thread();
        let executor = executor
            .enable_all()
            .max_blocking_threads(BLOCKING_THREADS)
            .thread_name("control")
            .build()?;
        let listener = {
            let _inside = executor.enter();
            tokio::net::TcpListener::from_std(listener)?
        };

        let cluster = member.map(|it| it.cluster.clone());
        let new_events = cluster.as_ref().map(|it| it.new_events.clone()).unwrap_or_default();
        let (events, (samples, history)) =
            (new_events.subscribe(), watch::channel(Default::default()));
        store.on_events(move || new_events.send_replace(()));
        let (world, replays) = (runtime.world.clone(), runtime.replays.clone());
        let (config, deliveries) = (Arc::new(config.clone()), Arc::default());
        let throttle = Arc::<webhook::Throttle>::default();
        let api = Api {
            io: runtime.io,
            config,
            world,
            replays,
            store,
            events,
            polled: Arc::new((-1).into()),
            deliveries,
            throttle: throttle.clone(),
            history,
            cluster,
        };
        let webhook = webhook::Sender::start(
            &api.config.webhook,
            &api.store,
            api.deliveries.clone(),
            throttle.clone(),
        )?;

        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("control".into()).spawn(move || {
            give_way();
            executor.spawn(console::record(api.clone(), samples));
            executor.spawn(certificate::watch(api.clone()));
            let (routes, relay) = routes::all(api.clone());
            if let Some(relay) = relay {
                executor.spawn(relay.clone().place_wanted_rooms());
                executor.spawn(relay.answer_others());
            }
            executor.spawn(connections::accept(listener, routes, api.config.limits.slow_reader));
            executor.block_on(async {
                stopped.await.ok();
                tokio::time::timeout(LAST_POLL, events::all_results_polled(&api)).await.ok();
                tokio::time::sleep(LAST_ANSWERS).await;
            });
            executor.shutdown_timeout(Duration::from_secs(1));
        })?;
        Ok(Self { address, running: Some((stop, thread)), webhook, throttle })
    }
}

impl Drop for Control {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // A thread that panicked has already said so.
            thread.join().ok();
        }
    }
}
