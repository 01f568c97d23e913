//! Which host answers each route. Those that are not named here read the store, or are about this host alone.

use axum::RequestExt;
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tickshard_proto::{InstanceId, RoomId, ZoneId};

use super::Relay;
use super::post::Http;
use crate::control::body::{self, PathId, Query, Who};
use crate::control::problem::Problem;
use crate::messages::Identity;
use crate::scene::TeamId;
use crate::world::HostId;

pub async fn dispatch(
    State(relay): State<Relay>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let method = request.method().clone();
    let answer = match (method.as_str(), route.as_str()) {
        ("POST", "/v1/rooms") => relay.place_room(read(request).await?).await,
        ("GET" | "HEAD", "/v1/rooms/{id}/replay") => {
            return relay.replay(RoomId(id(&mut request).await?)).await;
        }
        ("DELETE", "/v1/rooms/{id}") | (_, "/v1/rooms/{id}/spectators" | "/console/rooms/{id}") => {
            let host = relay.host_of_room(RoomId(id(&mut request).await?)).await?;
            relay.on(host, read(request).await?).await
        }
        ("POST", "/v1/players/{zone}/{id}/kick") => {
            let who: Who = request.extract_parts().await?;
            relay.kick(who.identity(), read(request).await?).await
        }
        (_, route) if route.starts_with("/v1/players/") => {
            let who: Who = request.extract_parts().await?;
            relay.on(relay.host_of_zone(who.identity().zone).await?, read(request).await?).await
        }
        (_, "/v1/scenes/{id}" | "/v1/scenes/{id}/message" | "/console/scenes/{id}") => {
            let host = HostId::of(InstanceId(id(&mut request).await?));
            let is_there = relay.cluster.hosts().iter().any(|it| it.id == host);
            relay.on(is_there.then_some(host), read(request).await?).await
        }
        ("PUT", "/v1/teams/{id}") => {
            relay.put_team(TeamId(id(&mut request).await?), read(request).await?).await?
        }
        ("DELETE", "/v1/teams/{id}") => {
            relay.delete_team(TeamId(id(&mut request).await?), read(request).await?).await?
        }
        ("GET", "/v1/scenes") => {
            let Query(listing) = request.extract_parts().await?;
            relay.list_scenes(listing, read(request).await?).await
        }
        ("GET", "/console/players") => relay.find_players(read(request).await?).await,
        ("GET", "/console/players/{zone}/{id}/rooms") => {
            relay.rooms_of_player(read(request).await?).await
        }
        ("POST", "/v1/reload") => relay.reload(read(request).await?).await,
        _ => return Ok(next.run(request).await),
    };
    Ok(answer.into_response())
}

async fn id(request: &mut Request) -> Result<u64, Problem> {
    request.extract_parts().await.map(|PathId(id)| id)
}

async fn read(request: Request) -> Result<Http, Problem> {
    let path = request.uri().path_and_query().map(ToString::to_string).unwrap_or_default();
    let call = Http::request(request.method().as_str(), path);
    Ok(Http { body: body::bytes(request).await?, ..call })
}

/// What this host has is answered without the database, and so in an outage too.
impl Relay {
    pub(super) async fn host_of_room(&self, id: RoomId) -> Result<Option<HostId>, Problem> {
        match self.api.ask(move |world, _| world.has_room(id)).await? {
            true => Ok(Some(self.own())),
            false => self.look_up(move |database| database.host_of_room(id)).await,
        }
    }

    async fn host_of_zone(&self, zone: ZoneId) -> Result<Option<HostId>, Problem> {
        match self.api.ask(move |world, _| world.has_zone(zone)).await? {
            true => Ok(Some(self.own())),
            false => self.look_up(move |database| database.host_of_zone(zone)).await,
        }
    }

    /// On the host of its zone, and then on those of its rooms. Its bar is stored even if none of them answers.
    async fn kick(&self, who: Identity, call: Http) -> Http {
        let (hosts, mut failure) =
            match self.look_up(move |database| database.hosts_of_player(who)).await {
                Ok(hosts) => (hosts, None),
                Err(problem) => (Vec::new(), Some(problem.into())),
            };
        let mut done = None;
        for host in hosts {
            let answer = self.on(Some(host), call.clone()).await;
            if answer.is_success() { &mut done } else { &mut failure }.get_or_insert(answer);
        }
        let done = match done {
            Some(done) => done,
            None => self.on(None, call).await,
        };
        failure.filter(|_| done.is_success()).unwrap_or(done)
    }
}
