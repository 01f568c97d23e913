//! Which host of a cluster carries out each request.
//!
//! What this host has itself is found without the database, so it can be reached in an outage too.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tickshard_proto::{InstanceId, RoomId, TeamId, ZoneId};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;

use super::rpc::IncomingCall;
use super::state::Cluster;
use crate::base::stats::SEAT_LOAD;
use crate::base::sync::lock;
use crate::control::call::{CallError, Request, Response};
use crate::control::local::LocalHost;
use crate::messages::Identity;
use crate::room::Denied;
use crate::store::cluster::{routing, zones};
use crate::world::command::{
    Command, CommandError, InstanceDetails, Reply, RoomError, SearchResult,
};
use crate::world::{HostId, ZoneHost};

/// How long a call that only one host can answer waits for that host. It outlasts a short pause.
const ONLY_HOST: Duration = Duration::from_secs(8);
/// A host that has not collected a new room in this time is passed over.
const ANY_HOST: Duration = Duration::from_secs(1);
/// How long a zone, a room or the matchmaker is waited for while it is between hosts.
const MOVE: Duration = Duration::from_secs(4);
const MOVE_POLL: Duration = Duration::from_millis(100);
/// The most calls of other hosts that are carried out at once.
const CALLS_AT_ONCE: usize = 512;

type Outcome = Result<Response, CallError>;

#[derive(Clone)]
pub struct Router {
    pub local: LocalHost,
    pub cluster: Arc<Cluster>,
}

impl Router {
    /// Has a request carried out where it belongs. If no host has what the request names, this host
    /// answers, and so says why not.
    pub async fn route(&self, request: Request) -> Outcome {
        let deadline = Instant::now() + MOVE;
        loop {
            match self.route_once(request.clone()).await {
                Err(CallError::Command(CommandError::Room(RoomError::Denied(Denied::Moving))))
                    if Instant::now() < deadline => {}
                outcome => return outcome,
            }
            tokio::time::sleep(MOVE_POLL).await;
        }
    }

    async fn route_once(&self, request: Request) -> Outcome {
        let command = match &request {
            Request::PrepareRooms(..) | Request::AdoptRooms(..) => {
                return self.on(None, &request).await;
            }
            Request::Command(command) | Request::CommandInZone(_, command) => command,
            Request::Reload => return self.reload().await,
            Request::ReplayPart(room, _) => {
                return match self.host_of_room(*room).await? {
                    Some(host) => self.on(Some(host), &request).await,
                    // A file that a dead host has left is served only once it has been repaired.
                    None => Ok(Response::ReplayPart(None)),
                };
            }
        };
        let host = match command {
            Command::Locate(player)
            | Command::Transfer { player, .. }
            | Command::Tell { player, .. }
            | Command::SetTopSpeed(player, _)
            | Command::ChangeRights(player, _) => self.host_of_zone(player.zone).await?,
            Command::CloseInstance(instance)
            | Command::Announce { instance, .. }
            | Command::CallScene(instance, _)
            | Command::Walls(instance)
            | Command::MapInstance { instance, .. } => self.host_of_instance(*instance),
            Command::CancelRoom(room, _)
            | Command::AddSeat(room, _)
            | Command::FreeSeat(room, ..)
            | Command::PauseRoom(room, _)
            | Command::CallRoom(room, _)
            | Command::AddSpectator(room, _)
            | Command::InspectRoom(room) => self.host_of_room(*room).await?,
            // The other hosts learn of a lifted bar from the store.
            Command::LiftBar(_)
            | Command::MoveRoom(..)
            | Command::Flush
            | Command::Drain { .. } => None,

            Command::Kick { player, .. } => return self.kick(*player, &request).await,
            Command::CreateRoom(room) => return self.place_room(room.seats.len(), &request).await,
            Command::Matchmaking(_) => return self.on_matchmaker(&request).await,
            Command::SetTeam(id, team) => {
                // A team that is refused must not get its zone a host.
                team.check_zone(self.zone_of_team(*id).await?)?;
                return self.in_zone(team.zone, command).await;
            }
            Command::DissolveTeam(id) => {
                let missing = CommandError::Missing("team".into(), id.0);
                return self.in_zone(self.zone_of_team(*id).await?.ok_or(missing)?, command).await;
            }

            Command::ListInstances { after, limit } => {
                // An instance's id begins with its host's, so the hosts' pages follow each other.
                let pages: Vec<Vec<InstanceDetails>> =
                    self.gather(HostId::of(*after), &request).await?;
                let page = pages.into_iter().flatten().take(*limit).collect();
                return Ok(Response::Reply(Reply::Instances(page)));
            }
            Command::RoomsOf(_) => {
                let rooms: Vec<Vec<RoomId>> = self.gather(HostId::default(), &request).await?;
                return Ok(Response::Reply(Reply::Rooms(rooms.concat())));
            }
            Command::FindPlayers(..) => {
                let found = merge_searches(self.gather(HostId::default(), &request).await?);
                return Ok(Response::Reply(Reply::Search(found)));
            }
        };
        self.on(host, &request).await
    }

    /// Carries out the other hosts' calls, until the server stops.
    pub async fn serve_peers(self, mut calls: mpsc::Receiver<IncomingCall>) {
        let slots = Arc::new(Semaphore::new(CALLS_AT_ONCE));
        while let Ok(slot) = slots.clone().acquire_owned().await
            && let Some(IncomingCall { id, caller, request }) = calls.recv().await
        {
            let Self { local, cluster } = self.clone();
            tokio::spawn(async move {
                cluster.rpc.answer(id, caller, &local.serve(request).await);
                drop(slot);
            });
        }
    }

    pub(super) fn own(&self) -> HostId {
        self.cluster.database().host()
    }

    /// With no host, this one answers.
    async fn on(&self, host: Option<HostId>, request: &Request) -> Outcome {
        self.on_within(host.unwrap_or(self.own()), request, ONLY_HOST).await
    }

    pub(super) async fn on_within(
        &self,
        host: HostId,
        request: &Request,
        within: Duration,
    ) -> Outcome {
        match host == self.own() {
            true => self.local.serve(request.clone()).await,
            false => self.cluster.rpc.call(host, request, within).await,
        }
    }

    /// Asks this host, and those from `first` on that have not fallen silent. Returns their
    /// responses in the order of their ids, or the first failure.
    async fn on_all(&self, first: HostId, request: &Request) -> Result<Vec<Response>, CallError> {
        let heard = Vec::from_iter(
            self.cluster.hosts().iter().filter(|host| host.is_alive).map(|host| host.id),
        );
        let hosts =
            BTreeSet::from_iter(heard.into_iter().filter(|&id| id >= first).chain([self.own()]));
        let ask = async |host| {
            self.on(Some(host), request)
                .await
                .map_err(|error| CallError::OnHost(host, error.into()))
        };
        join_all(hosts.into_iter().map(ask)).await.into_iter().collect()
    }

    async fn gather<T: TryFrom<Reply>>(
        &self,
        first: HostId,
        request: &Request,
    ) -> Result<Vec<T>, CallError> {
        self.on_all(first, request).await?.into_iter().map(Response::into_reply).collect()
    }

    /// Each host reads its own files. The response has the keys that take a restart on any of them.
    async fn reload(&self) -> Outcome {
        let mut keys = BTreeSet::new();
        for response in self.on_all(HostId::default(), &Request::Reload).await? {
            if let Response::Reloaded(more) = response {
                keys.extend(more);
            }
        }
        Ok(Response::Reloaded(keys.into_iter().collect()))
    }

    /// Kicks a player on the host of its zone, and then on the hosts of its rooms. Its bar is stored
    /// even if none of them answers, and then the first failure is returned all the same.
    async fn kick(&self, player: Identity, request: &Request) -> Outcome {
        let hosts = self
            .local
            .read_cluster(move |database| routing::hosts_of_player(database, player))
            .await;
        let (hosts, mut failure) = match hosts {
            Ok(hosts) => (hosts, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let mut done = None;
        for host in hosts {
            match self.on(Some(host), request).await {
                Ok(response) => done = Some(response),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let done = match done {
            Some(done) => done,
            None => self.on(None, request).await?,
        };
        failure.map_or(Ok(done), Err)
    }

    /// Offers a room to the hosts in the order of their load, until one takes it or is in doubt.
    async fn place_room(&self, seats: usize, request: &Request) -> Outcome {
        let mut tried = Vec::new();
        while let Some(host) = self.least_loaded(seats, &tried) {
            match self.on_within(host, request, ANY_HOST).await {
                Err(CallError::Command(CommandError::Room(
                    RoomError::Draining | RoomError::Overloaded | RoomError::Busy,
                )))
                | Err(CallError::Overloaded | CallError::Unsupported) => {}
                Err(CallError::HostSilent(_)) => self.pass_over(host),
                outcome => return outcome,
            }
            tried.push(host);
        }
        self.on(None, request).await
    }

    /// The new room counts toward its host's load at once, since the host's own report of it takes
    /// a second or two.
    pub(super) fn least_loaded(&self, seats: usize, tried: &[HostId]) -> Option<HostId> {
        let mut hosts = self.cluster.hosts();
        let willing =
            hosts.iter_mut().filter(|host| host.takes_work() && !tried.contains(&host.id));
        let host = willing.min_by_key(|host| host.status.load)?;
        host.status.load += SEAT_LOAD * seats as u64 / host.shards as u64;
        Some(host.id)
    }

    /// Puts a host last, until the next renewal tells whether it has fallen silent.
    fn pass_over(&self, id: HostId) {
        if let Some(host) = self.cluster.hosts().iter_mut().find(|host| host.id == id) {
            host.status.load = u64::MAX / 2;
        }
    }

    /// Has a command carried out by the host of a zone, giving the zone a host if it has none.
    async fn in_zone(&self, zone: ZoneId, command: &Command) -> Outcome {
        let (request, deadline) =
            (Request::CommandInZone(zone, command.clone()), Instant::now() + MOVE);
        while Instant::now() < deadline {
            let host = match self.local.has_zone(zone).await? {
                true => Some(self.own()),
                false => match self
                    .local
                    .read_cluster(move |database| zones::locate(database, zone))
                    .await?
                {
                    ZoneHost::Here(_) => Some(self.own()),
                    ZoneHost::There(host, _) => Some(host),
                    ZoneHost::Unsettled => None,
                },
            };
            if host.is_some() {
                match self.on(host, &request).await {
                    Err(CallError::Command(CommandError::ZoneMoving)) => {}
                    outcome => return outcome,
                }
            }
            tokio::time::sleep(MOVE_POLL).await;
        }
        Err(CommandError::ZoneMoving.into())
    }

    async fn on_matchmaker(&self, request: &Request) -> Outcome {
        let deadline = Instant::now() + MOVE;
        while Instant::now() < deadline {
            let is_alive =
                |id| self.cluster.hosts().iter().any(|host| host.id == id && host.is_alive);
            let owner = *lock(&self.cluster.matchmaker);
            if let Some(host) = owner.filter(|&id| id == self.own() || is_alive(id)) {
                match self.on_within(host, request, MOVE).await {
                    Err(
                        CallError::Command(CommandError::MatchmakerMoving)
                        | CallError::HostSilent(_),
                    ) => {}
                    outcome => return outcome,
                }
            }
            tokio::time::sleep(MOVE_POLL).await;
        }
        Err(CommandError::MatchmakerMoving.into())
    }

    async fn host_of_zone(&self, zone: ZoneId) -> Result<Option<HostId>, CallError> {
        match self.local.has_zone(zone).await? {
            true => Ok(Some(self.own())),
            false => {
                self.local.read_cluster(move |database| routing::host_of_zone(database, zone)).await
            }
        }
    }

    async fn host_of_room(&self, room: RoomId) -> Result<Option<HostId>, CallError> {
        match self.local.has_room(room).await? {
            true => Ok(Some(self.own())),
            false => {
                self.local.read_cluster(move |database| routing::host_of_room(database, room)).await
            }
        }
    }

    fn host_of_instance(&self, instance: InstanceId) -> Option<HostId> {
        Some(HostId::of(instance))
            .filter(|&id| self.cluster.hosts().iter().any(|host| host.id == id))
    }

    async fn zone_of_team(&self, id: TeamId) -> Result<Option<ZoneId>, CallError> {
        self.local.read_cluster(move |database| routing::zone_of_team(database, id)).await
    }
}

/// A player may be in a scene on one host, and have seats on others.
fn merge_searches(searches: Vec<SearchResult>) -> SearchResult {
    let has_more = searches.iter().any(|search| search.has_more);
    let mut players = Vec::from_iter(searches.into_iter().flat_map(|search| search.players));
    players.sort_by_key(|player| (player.identity, player.instance.is_none()));
    players.dedup_by(|other, first| {
        let is_same = other.identity == first.identity;
        if is_same {
            first.rooms.append(&mut other.rooms);
        }
        is_same
    });
    SearchResult { players, has_more }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::{PlayerId, SceneId};

    use super::*;
    use crate::messages::Instance;
    use crate::world::command::FoundPlayer;

    #[test]
    fn a_player_who_is_found_on_two_hosts_is_listed_once_with_its_scene_and_all_its_rooms() {
        let identity = Identity { zone: ZoneId(1), player: PlayerId(7) };
        let city = Instance { id: InstanceId(1), zone: ZoneId(1), scene: SceneId(1), line: 1 };
        let found = |instance, room, has_more| SearchResult {
            players: vec![FoundPlayer {
                identity,
                name: String::new(),
                instance,
                rooms: vec![RoomId(room)],
            }],
            has_more,
        };
        let merged = merge_searches(vec![found(None, 1, true), found(Some(city), 2, false)]);
        let [player] = &merged.players[..] else { panic!("there is one player") };
        assert_eq!((player.instance, &player.rooms[..]), (Some(city), &[RoomId(2), RoomId(1)][..]));
        assert!(merged.has_more);
    }
}
