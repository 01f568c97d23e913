//! `GET /v1/rooms/{id}/replay`.
//!
//! A single host streams the file. In a cluster, any host serves any replay part by part: from the
//! database, or from the room's host until the replay has been uploaded.

use std::io::{self, ErrorKind};

use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::{StreamExt, stream};
use tickshard_proto::RoomId;
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::api::Api;
use super::body::PathId;
use super::call::{CallError, Request, Response};
use super::problem::Problem;
use super::rooms::fetch;
use crate::store::cluster::shared_replays::{self, PART_BYTES, ReplayPart};

/// Download a room's replay
///
/// A running room's is up to a second old, with no spectators' delay.
#[utoipa::path(
    get,
    path = "/v1/rooms/{id}/replay",
    params(PathId),
    responses((status = 200, description = "The file.", content_type = "application/octet-stream")),
)]
pub async fn read_replay(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<impl IntoResponse, Problem> {
    let replay = match api.router {
        None => from_file(&api, RoomId(id)).await?,
        Some(_) => in_parts(api.clone(), RoomId(id)).await?,
    };
    let Some((len, body)) = replay else {
        return Err(match fetch(&api, id).await?.result {
            None => Problem::new(StatusCode::CONFLICT, "the room has no replay so far").at("id"),
            Some(_) => Problem::missing("replay of room", id),
        });
    };
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_LENGTH, len.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{id}.replay\"")),
    ];
    Ok((headers, body))
}

async fn from_file(api: &Api, id: RoomId) -> Result<Option<(u64, Body)>, CallError> {
    let failed = |error: io::Error| CallError::Store(error.to_string());
    let file = match tokio::fs::File::open(api.local.replay_path(id).await?).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file.map_err(failed)?,
    };
    let len = file.metadata().await.map_err(failed)?.len();
    Ok(Some((len, Body::from_stream(ReaderStream::with_capacity(file.take(len), 64 * 1024)))))
}

/// A replay only ever grows, so parts from different sources and moments fit together.
async fn in_parts(api: Api, id: RoomId) -> Result<Option<(u64, Body)>, CallError> {
    let Some(ReplayPart { total, bytes }) = part(&api, id, 0).await? else { return Ok(None) };
    let cut = move |number: u64, mut bytes: Vec<u8>| {
        bytes.truncate((total - number * PART_BYTES) as usize);
        bytes
    };
    let rest = stream::iter(1..total.div_ceil(PART_BYTES)).then(move |number| {
        let api = api.clone();
        async move {
            let part = part(&api, id, number).await.ok().flatten();
            part.map(|part| cut(number, part.bytes))
                .ok_or(io::Error::from(ErrorKind::UnexpectedEof))
        }
    });
    Ok(Some((total, Body::from_stream(stream::iter([Ok(cut(0, bytes))]).chain(rest)))))
}

async fn part(api: &Api, id: RoomId, number: u64) -> Result<Option<ReplayPart>, CallError> {
    let uploaded =
        || api.local.read_cluster(move |database| shared_replays::part(database, id, number));
    if let Ok(Some(part)) = uploaded().await {
        return Ok(Some(part));
    }
    match api.call(Request::ReplayPart(id, number)).await? {
        Response::ReplayPart(Some((total, base64))) => {
            let bytes = BASE64_STANDARD.decode(base64).map_err(|_| CallError::Unsupported)?;
            Ok(Some(ReplayPart { total, bytes }))
        }
        // The replay may have been uploaded meanwhile.
        _ => uploaded().await,
    }
}
