//! The control plane: the backend's HTTP API, the metrics and the console on one thread, and the
//! webhook and a cluster's work on others.
//!
//! A route reads its request, sends the world a command or reads the store, and writes the reply.

mod accounts;
mod api;
mod body;
mod call;
mod certificate;
mod cluster;
mod connections;
mod console;
mod events;
mod guard;
mod load_history;
mod local;
mod matchmaking;
mod metrics;
mod openapi;
mod outbound;
mod players;
mod problem;
mod replays;
mod rooms;
mod routes;
mod rules_calls;
mod scenes;
mod seats;
mod server;
mod teams;
mod ticket_keys;
mod values;
mod webhook;
mod world_calls;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::{oneshot, watch};

use crate::base::error::ErrorKind;
use crate::runtime::{Runtime, lower_priority};
use crate::store::Store;
use crate::{Config, Error};
use api::Api;
pub use cluster::ClusterThreads;
use cluster::Router;
pub use guard::is_loopback;
use local::LocalHost;

/// These threads read the store and files.
const BLOCKING_THREADS: usize = 8;
/// How long a stopping server waits for a backend to poll its last results.
const LAST_POLL: Duration = Duration::from_secs(5);
/// How long it then waits for the answers that are under way.
const LAST_ANSWERS: Duration = Duration::from_millis(50);

/// The running control plane. Dropping it stops it.
pub struct Control {
    pub address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    webhook: Option<webhook::WebhookSender>,
    throttle: Arc<webhook::Throttle>,
}

impl Control {
    pub fn start(
        config: &Config,
        listener: TcpListener,
        runtime: &mut Runtime,
        store: Arc<Store>,
        cluster_threads: Option<&mut ClusterThreads>,
    ) -> Result<Self, Error> {
        Self::serve(config, listener, runtime, store, cluster_threads).map_err(|error| {
            Error::caused(
                ErrorKind::System,
                format!("cannot serve the API on {}", config.admin),
                error,
            )
        })
    }

    pub fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, thread)| !thread.is_finished())
            && self.webhook.as_ref().is_none_or(webhook::WebhookSender::is_running)
    }

    /// Stops without waiting for the backend's last poll, which the next process will answer.
    pub fn hand_over(mut self) {
        if let Some((stop, thread)) = self.running.take() {
            stop.send(()).ok();
            thread.join().ok();
        }
    }

    /// Has the webhook send again, whatever its receiver has asked.
    pub fn release_webhook(&self) {
        self.throttle.release();
    }

    fn serve(
        config: &Config,
        listener: TcpListener,
        runtime: &mut Runtime,
        store: Arc<Store>,
        cluster_threads: Option<&mut ClusterThreads>,
    ) -> io::Result<Self> {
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

        let cluster = cluster_threads.as_ref().map(|threads| threads.cluster.clone());
        let incoming_calls = cluster_threads.and_then(|threads| threads.incoming_calls.take());
        let cluster_calls = runtime.cluster_calls.take().expect("there is one control plane");
        let events = cluster.as_ref().map(|cluster| cluster.new_events.clone()).unwrap_or_default();
        let (new_events, (samples, load_history)) =
            (events.subscribe(), watch::channel(Default::default()));
        store.on_events(move || events.send_replace(()));
        let (throttle, webhook_attempts) = (Arc::<webhook::Throttle>::default(), Arc::default());
        let webhook = webhook::WebhookSender::start(
            &config.webhook,
            &store,
            Arc::clone(&webhook_attempts),
            throttle.clone(),
        )?;
        let local = LocalHost {
            config: Arc::new(config.clone()),
            world: runtime.world.clone(),
            replays: runtime.replays.clone(),
            arrivals: Arc::new(cluster::Arrivals::new(config, runtime, store.clone())),
            store,
            webhook_throttle: throttle.clone(),
        };
        let outbound_calls = runtime.outbound_calls.take().expect("there is one control plane");
        outbound::spawn(local.clone(), outbound_calls)?;
        let router = cluster.map(|cluster| Router { local: local.clone(), cluster });
        let (io, polled) = (runtime.io, Arc::new((-1).into()));
        let api = Api { local, router, io, new_events, polled, webhook_attempts, load_history };

        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("control".into()).spawn(move || {
            lower_priority();
            executor.spawn(load_history::record(api.local.clone(), samples));
            executor.spawn(certificate::watch(api.local.clone()));
            if let Some((router, calls)) = api.router.clone().zip(incoming_calls) {
                executor.spawn(cluster::move_rooms_away(router.clone()));
                executor.spawn(router.serve_peers(calls));
                executor.spawn(world_calls::route_all(api.clone(), cluster_calls));
            }
            let slow_reader = api.local.config.limits.slow_reader;
            executor.spawn(connections::accept(listener, routes::all(api.clone()), slow_reader));
            executor.block_on(async {
                let has_successor = stopped.await.is_ok();
                if !has_successor {
                    tokio::time::timeout(LAST_POLL, events::all_results_polled(&api)).await.ok();
                }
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
