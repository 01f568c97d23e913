//! This host, as the control plane reaches it: its world, its store and its replays, none of which
//! may block the control plane's thread.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tickshard_proto::{RoomId, ZoneId};
use tokio::sync::oneshot;

use super::call::{CallError, Request, Response};
use super::cluster::Arrivals;
use super::webhook::Throttle;
use crate::base::store_error;
use crate::config::Config;
use crate::runtime::{Handle, ReplayCall, ReplyTo, WorldInput};
use crate::store::cluster::shared_replays::PART_BYTES;
use crate::store::cluster::zones;
use crate::store::{Postgres, Store};
use crate::world::command::CommandError;
use crate::world::{ClusterEvent, Status, ZoneHost};

/// How long a call waits for another thread.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct LocalHost {
    pub config: Arc<Config>,
    pub world: Handle<WorldInput>,
    pub replays: Handle<ReplayCall>,
    pub store: Arc<Store>,
    pub webhook_throttle: Arc<Throttle>,
    pub arrivals: Arc<Arrivals>,
}

impl LocalHost {
    /// Carries out a request. Another host's is not checked for a token, since that host has done so.
    pub async fn serve(&self, request: Request) -> Result<Response, CallError> {
        let command = match request {
            Request::Command(command) => command,
            Request::CommandInZone(zone, command) => {
                self.take_up_zone(zone).await.map(|()| command)?
            }
            Request::Reload => return self.reload().await.map(Response::Reloaded),
            Request::PrepareRooms(of, rooms) => {
                let arrivals = self.arrivals.clone();
                return blocking(move || arrivals.prepare(of, &rooms))
                    .await?
                    .map(Response::Refused);
            }
            Request::AdoptRooms(of, rooms) => {
                let arrivals = self.arrivals.clone();
                return blocking(move || arrivals.adopt(of, rooms)).await?.map(Response::Refused);
            }
            Request::ReplayPart(room, number) => {
                let path = self.replay_path(room).await?;
                let part = blocking(move || read_part(&path, number)).await?;
                return part
                    .map(Response::ReplayPart)
                    .map_err(|error| CallError::Store(error.to_string()));
            }
        };
        Ok(Response::Reply(self.ask(|reply_to| WorldInput::Command(command, reply_to)).await??))
    }

    pub async fn status(&self) -> Result<Status, CallError> {
        self.ask(WorldInput::Status).await
    }

    pub async fn has_zone(&self, zone: ZoneId) -> Result<bool, CallError> {
        self.ask(|reply_to| WorldInput::HasZone(zone, reply_to)).await
    }

    pub async fn has_room(&self, room: RoomId) -> Result<bool, CallError> {
        self.ask(|reply_to| WorldInput::HasRoom(room, reply_to)).await
    }

    /// Tells the world what it must not miss, waiting for room in its channel if need be.
    pub async fn tell(&self, event: ClusterEvent) -> Result<(), CallError> {
        let world = self.world.clone();
        blocking(move || world.send(WorldInput::Cluster(event))).await
    }

    /// Where a room's replay is, once all that the room has recorded so far is in that file.
    pub async fn replay_path(&self, room: RoomId) -> Result<PathBuf, CallError> {
        let (sender, answer) = oneshot::channel();
        self.replays.try_send((room, ReplyTo::Task(sender)));
        wait(answer).await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Store) -> store_error::Result<T> + Send + 'static,
    ) -> Result<T, CallError> {
        let store = self.store.clone();
        let answer = blocking(move || query(&store)).await?;
        answer.map_err(|error| CallError::Store(format!("the store cannot be read: {error}")))
    }

    /// Like [`read`](Self::read), for the tables that only a cluster has.
    pub async fn read_cluster<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Postgres) -> store_error::Result<T> + Send + 'static,
    ) -> Result<T, CallError> {
        self.read(|store| query(store.cluster().expect("a cluster's store is PostgreSQL"))).await
    }

    pub async fn ask<T>(
        &self,
        question: impl FnOnce(ReplyTo<T>) -> WorldInput,
    ) -> Result<T, CallError> {
        let (sender, answer) = oneshot::channel();
        self.world.try_send(question(ReplyTo::Task(sender)));
        wait(answer).await
    }

    async fn reload(&self) -> Result<Vec<String>, CallError> {
        // This comes first, since the webhook is to send again even if the config has a mistake.
        self.webhook_throttle.release();
        let config = self.config.clone();
        let reloaded = blocking(move || config.read_again()).await?;
        let reloaded = reloaded.map_err(|error| CallError::Config(error.to_string()))?;
        self.ask(|reply_to| WorldInput::Reload(Box::new(reloaded), reply_to)).await
    }

    /// A host takes up a zone that it has been given at the zone's first login, or here.
    async fn take_up_zone(&self, zone: ZoneId) -> Result<(), CallError> {
        if self.has_zone(zone).await? {
            return Ok(());
        }
        match self.read_cluster(move |database| zones::locate(database, zone)).await? {
            ZoneHost::Here(teams) => self.tell(ClusterEvent::ZoneAssigned(zone, teams)).await,
            ZoneHost::There(..) | ZoneHost::Unsettled => Err(CommandError::ZoneMoving.into()),
        }
    }
}

/// Runs `work` on a thread that may block.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, CallError> {
    wait(tokio::task::spawn_blocking(work)).await
}

/// A question that a swamped thread has dropped gets no answer.
async fn wait<T, Dropped>(
    answer: impl Future<Output = Result<T, Dropped>>,
) -> Result<T, CallError> {
    let answer = tokio::time::timeout(PATIENCE, answer).await;
    answer.map_err(|_| CallError::TimedOut("the server".into()))?.map_err(|_| CallError::Overloaded)
}

fn read_part(path: &Path, number: u64) -> io::Result<Option<(u64, String)>> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let (total, mut bytes) = (file.metadata()?.len(), Vec::new());
    file.seek(SeekFrom::Start(number * PART_BYTES))?;
    file.take(PART_BYTES).read_to_end(&mut bytes)?;
    Ok(Some((total, BASE64_STANDARD.encode(bytes))))
}
