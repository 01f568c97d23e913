//! What every route has, and how it reaches the world and the store without blocking.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::time::Duration;

use tickshard_proto::Time;
use tokio::sync::{oneshot, watch};

use super::cluster::Cluster;
use super::console::History;
use super::problem::Problem;
use super::webhook::{Counts, Throttle};
use crate::config::{Config, Io};
use crate::runtime::{Handle, ReplayCall};
use crate::store::{self, Store};
use crate::world::{Call, World};

/// How long a route waits for another thread.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Api {
    pub io: Io,
    pub config: Arc<Config>,
    pub world: Handle<Call>,
    pub replays: Handle<ReplayCall>,
    pub store: Arc<Store>,
    /// Changes when events are added.
    pub events: watch::Receiver<()>,
    /// The newest event that has been polled past, or -1 before the first poll.
    pub polled: Arc<AtomicI64>,
    pub deliveries: Arc<Counts>,
    /// What holds the webhook back.
    pub throttle: Arc<Throttle>,
    pub history: watch::Receiver<History>,
    /// `None` on a single host.
    pub cluster: Option<Arc<Cluster>>,
}

/// Takes an answer that comes later, on another thread.
pub struct Reply<T>(oneshot::Sender<T>);

pub struct Answer<T>(oneshot::Receiver<T>);

pub fn promise<T>() -> (Reply<T>, Answer<T>) {
    let (reply, answer) = oneshot::channel();
    (Reply(reply), Answer(answer))
}

impl<T> Reply<T> {
    /// The caller may have hung up.
    pub fn send(self, answer: T) {
        self.0.send(answer).ok();
    }
}

impl<T> Answer<T> {
    pub async fn get(self) -> Result<T, Problem> {
        let late = "the server has not answered in 20 s, and may yet do what was asked";
        let answer = tokio::time::timeout(PATIENCE, self.0)
            .await
            .map_err(|_| Problem::unavailable("timed_out", late))?;
        answer.map_err(|_| Problem::unavailable("overloaded", "the server is too busy"))
    }
}

impl Api {
    /// Has the world's thread answer a question.
    pub async fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut World, Time) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let (reply, answer) = promise();
        self.world.call(Box::new(move |world, now| reply.send(question(world, now))));
        answer.get().await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Store) -> store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let ((reply, answer), store) = (promise(), self.store.clone());
        tokio::task::spawn_blocking(move || reply.send(query(&store)));
        answer.get().await?.map_err(|error| {
            Problem::unavailable("store", format!("the store cannot be read: {error}"))
        })
    }
}
