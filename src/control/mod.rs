//! The control plane: the backend's HTTP API, health and metrics, on a thread of its own.
//!
//! It talks only to the world and the replays. tokio stays inside this module.

mod body;
mod guard;
mod metrics;
mod page;
mod players;
mod problem;
mod results;
mod rooms;
mod scenes;
mod teams;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::{delete, get, patch, post, put};
use axum::{Router, middleware};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tickshard_proto::Time;
use tokio::sync::{Semaphore, oneshot};

use crate::Error;
use crate::config::{Config, Io};
use crate::runtime::{Handle, ReplayCall};
use crate::world::{Call, World};
use guard::Tokens;
use problem::Problem;

const BODY_BYTES: usize = 1024 * 1024;
/// Connections need no token and share their descriptors with players, so they are few and cannot idle.
const CONNECTIONS: usize = 512;
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// What is settled when the server starts.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub io: Io,
}

#[derive(Clone)]
struct Api {
    facts: Facts,
    config: Arc<Config>,
    world: Handle<Call>,
    replays: Handle<ReplayCall>,
}

impl Api {
    /// Has the world's thread answer a question.
    async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut World, Time) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let (reply, answer) = oneshot::channel();
        self.world.call(Box::new(move |world, now| drop(reply.send(question(world, now)))));
        answer.await.map_err(Problem::busy)
    }
}

/// The running control plane. Dropping it stops it.
pub struct Control {
    pub address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Control {
    pub fn start(
        config: &Config,
        facts: Facts,
        world: Handle<Call>,
        replays: Handle<ReplayCall>,
    ) -> Result<Self, Error> {
        let api = Api { facts, config: Arc::new(config.clone()), world, replays };
        Self::serve(config.admin, routes(api, Tokens::new(&config.admin_tokens))).map_err(|error| {
            Error::system(format!("cannot serve the API on {}", config.admin), error)
        })
    }

    pub fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, thread)| !thread.is_finished())
    }

    fn serve(address: SocketAddr, routes: Router) -> io::Result<Self> {
        let listener = TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = executor.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("control".into()).spawn(move || {
            executor.spawn(accept(listener, routes));
            executor.block_on(stopped).ok();
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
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

async fn accept(mut listener: tokio::net::TcpListener, routes: Router) {
    let slots = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        let connection = hyper::server::conn::http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .serve_connection(TokioIo::new(socket), TowerToHyperService::new(routes.clone()));
        tokio::spawn(async move { drop((connection.await, slot)) });
    }
}

fn routes(api: Api, tokens: Tokens) -> Router {
    Router::new()
        .route("/v1/rooms", post(rooms::create).get(rooms::list))
        .route("/v1/rooms/{id}", get(rooms::read).delete(rooms::stop))
        .route("/v1/rooms/{id}/replay", get(rooms::replay))
        .route("/v1/rooms/{id}/spectators", post(rooms::add_spectator))
        .route("/v1/players/{zone}/{id}", get(players::read))
        .route("/v1/players/{zone}/{id}/transfer", post(players::transfer))
        .route("/v1/players/{zone}/{id}/message", post(players::message))
        .route("/v1/players/{zone}/{id}/kick", post(players::kick))
        .route("/v1/players/{zone}/{id}/profile", patch(players::patch_profile))
        .route("/v1/scenes", get(scenes::list))
        .route("/v1/scenes/{id}", delete(scenes::close))
        .route("/v1/scenes/{id}/message", post(scenes::announce))
        .route("/v1/teams/{id}", put(teams::put).delete(teams::delete))
        .route("/v1/reload", post(scenes::reload))
        .route("/metrics", get(metrics::scrape))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route does not take this method")
        })
        .layer(DefaultBodyLimit::max(BODY_BYTES))
        .layer(middleware::from_fn_with_state(tokens, guard::guard))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async |State(api): State<Api>| api.ask(|_, _| "ok\n").await))
        .with_state(api)
}
