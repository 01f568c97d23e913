//! What every route is given, and how a route sends a command without knowing which host takes it.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use tickshard_proto::RoomId;
use tokio::sync::watch;

use super::accounts::AccountBook;
use super::call::{CallError, Request, Response};
use super::cluster::Router;
use super::load_history::LoadHistory;
use super::local::LocalHost;
use super::webhook::AttemptCounts;
use crate::config::Io;
use crate::store::rooms;
use crate::world::command::{Command, Reply, RoomRequest};

#[derive(Clone)]
pub struct Api {
    pub local: LocalHost,
    /// `None` on a single host.
    pub router: Option<Router>,
    pub io: Io,
    /// Changes when events are added to the store.
    pub new_events: watch::Receiver<()>,
    /// The newest event that a backend has polled past, or -1 before the first poll.
    pub polled: Arc<AtomicI64>,
    pub webhook_attempts: Arc<AttemptCounts>,
    pub load_history: watch::Receiver<LoadHistory>,
}

impl Api {
    /// Has a command carried out on the host that it concerns. `T` is the reply that it promises.
    pub async fn send<T: TryFrom<Reply>>(&self, command: Command) -> Result<T, CallError> {
        match self.call(Request::Command(command)).await {
            Ok(response) => response.into_reply(),
            Err(error) => Err(self.accounts().name_accounts(error).await),
        }
    }

    pub fn accounts(&self) -> AccountBook<'_> {
        AccountBook(&self.local)
    }

    pub async fn call(&self, request: Request) -> Result<Response, CallError> {
        match &self.router {
            Some(router) => router.route(request).await,
            None => self.local.serve(request).await,
        }
    }

    /// Creates a room, or finds the earlier one with its key. So a repeat is answered even by a
    /// server that takes no new rooms.
    pub async fn create_room(&self, request: RoomRequest) -> Result<RoomId, CallError> {
        if self.local.store.cluster().is_some_and(|database| database.is_cut_off()) {
            return Err(CallError::cut_off());
        }
        if let Some(key) = request.key.clone()
            && let Some(earlier) =
                self.local.read(move |store| rooms::with_key(store, &key)).await?
        {
            return Ok(RoomId(earlier.summary.id.parse().expect("a room's id is a number")));
        }
        self.send(Command::CreateRoom(request)).await
    }
}
