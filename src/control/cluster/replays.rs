//! Downloading a replay on any host, part by part: from the database, or until it is there, from its room's host.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures_util::{StreamExt, stream};
use tickshard_proto::RoomId;

use super::Relay;
use super::post::Http;
use crate::control::api::{Api, promise};
use crate::control::problem::Problem;
use crate::control::rooms;
use crate::store::cluster::{PART_BYTES, Part};

const TOTAL: &str = "replay-bytes";

/// What only another host calls.
pub fn routes() -> Router<Api> {
    Router::new().route("/cluster/replays/{id}/{part}", get(read_part))
}

async fn read_part(
    State(api): State<Api>,
    Path((id, part)): Path<(u64, u64)>,
) -> Result<impl IntoResponse, Problem> {
    let (reply, path) = promise();
    api.replays.call((RoomId(id), Box::new(|path| reply.send(path))));
    let (path, (reply, read)) = (path.get().await?, promise());
    tokio::task::spawn_blocking(move || {
        reply.send(File::open(path).and_then(|mut file| {
            let (total, mut bytes) = (file.metadata()?.len(), Vec::new());
            file.seek(SeekFrom::Start(part * PART_BYTES))?;
            file.take(PART_BYTES)
                .read_to_end(&mut bytes)
                .map(|_| ([(TOTAL, total.to_string())], bytes))
        }))
    });
    read.get().await?.map_err(|error| match error.kind() {
        ErrorKind::NotFound => Problem::missing("replay of room", id),
        _ => Problem::unavailable("store", error),
    })
}

impl Relay {
    /// A replay only ever grows, so parts from different sources and moments fit together.
    pub(super) async fn replay(self, id: RoomId) -> Result<Response, Problem> {
        let Some(Part { total, bytes }) = self.part(id, 0).await? else {
            return Err(rooms::no_replay(&self.api, id.0).await);
        };
        let cut = move |number: u64, mut bytes: Vec<u8>| {
            bytes.truncate((total - number * PART_BYTES) as usize);
            bytes
        };
        let rest = stream::iter(1..total.div_ceil(PART_BYTES)).then(move |number| {
            let relay = self.clone();
            async move {
                let part = relay.part(id, number).await.ok().flatten();
                part.map(|it| cut(number, it.bytes))
                    .ok_or(io::Error::from(ErrorKind::UnexpectedEof))
            }
        });
        Ok(rooms::download(
            id.0,
            total,
            Body::from_stream(stream::iter([Ok(cut(0, bytes))]).chain(rest)),
        ))
    }

    async fn part(&self, id: RoomId, number: u64) -> Result<Option<Part>, Problem> {
        let stored = || self.look_up(move |database| database.replay_part(id, number));
        if let Ok(Some(part)) = stored().await {
            return Ok(Some(part));
        }
        let Some(host) = self.host_of_room(id).await? else { return stored().await };
        let answer = self
            .on(Some(host), Http::request("GET", format!("/cluster/replays/{id}/{number}")))
            .await;
        match answer.headers.get(TOTAL).and_then(|it| it.parse().ok()) {
            Some(total) => Ok(Some(Part { total, bytes: answer.body.into() })),
            // It may have been stored meanwhile.
            None if answer.status == 404 => stored().await,
            None => Err(Problem::unavailable(
                "host_silent",
                answer.json()["detail"].as_str().unwrap_or_default(),
            )),
        }
    }
}
