//! `/v1/queues`.

use axum::Json;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use tickshard_proto::EntryId;
use tickshard_proto::wire::Reason;
use utoipa::{IntoParams, ToSchema};

use super::fetch_new;
use super::players::{NewEntrant, read_request};
use crate::base::account::Account;
use crate::control::api::Api;
use crate::control::body::{self, Body};
use crate::control::call::CallError;
use crate::control::problem::Problem;
use crate::control::values::{Id, ShortText};
use crate::store::entries;
use crate::store::records::Entry;
use crate::world::command::{
    CommandError, Entered, Goal, MatchCommand, QueueStatus, StoredEntry, Values,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewEntry {
    /// These play on one side.
    #[schema(min_items = 1, max_items = 10)]
    players: Vec<NewEntrant>,
    /// Those of the queue's `equal` that the players' `attrs` do not have.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
    values: Values,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EntryCancellation {
    /// For its clients.
    detail: Option<ShortText>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// By default all the entry's players accept.
    player: Option<Account>,
}

#[derive(Serialize, ToSchema)]
pub struct Queues {
    queues: Vec<Queue>,
}

/// The counts of ended entries are since the matchmaker last started or moved.
#[derive(Serialize, ToSchema)]
struct Queue {
    name: String,
    /// The type of its rooms.
    room: String,
    /// How many entries and players wait.
    entries: u64,
    players: u64,
    matched: u64,
    cancelled: u64,
    expired: u64,
    /// How long the latest entries waited for their matches.
    typical_wait_ms: Option<u64>,
    /// How far apart the highest and the lowest rating of the latest matches were.
    typical_rating_gap: Option<f64>,
}

/// The `{name}` of a path.
#[derive(IntoParams)]
#[into_params(names("name"), parameter_in = Path)]
pub struct QueuePath(#[param(example = "duel")] String);

impl<S: Send + Sync> FromRequestParts<S> for QueuePath {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::<String>::from_request_parts(parts, state).await;
        Ok(Self(path.map(|Path(name)| name).unwrap_or_default()))
    }
}

/// The `{name}` and `{id}` of a path.
#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
pub struct EntryPath {
    #[param(example = "duel")]
    name: String,
    #[param(value_type = Id)]
    id: EntryId,
}

impl<S: Send + Sync> FromRequestParts<S> for EntryPath {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::<(String, String)>::from_request_parts(parts, state).await;
        let (name, id) = path.map(|Path(pair)| pair).unwrap_or_default();
        Ok(Self { name, id: EntryId(body::id(&id)?) })
    }
}

/// List the queues, and how each is doing
#[utoipa::path(get, path = "/v1/queues", responses((status = 200, description = "All queues.", body = Queues)))]
pub async fn list_queues(State(api): State<Api>) -> Result<Json<Queues>, Problem> {
    let statuses: Vec<QueueStatus> = api.send(MatchCommand::ListQueues.into()).await?;
    let queue = |status: QueueStatus| Queue {
        name: status.name,
        room: status.room_type,
        entries: status.entries,
        players: status.players,
        matched: status.matched,
        cancelled: status.cancelled,
        expired: status.expired,
        typical_wait_ms: status.typical_wait.map(|wait| wait.as_millis() as u64),
        typical_rating_gap: status.typical_gap,
    };
    Ok(Json(Queues { queues: statuses.into_iter().map(queue).collect() }))
}

/// Enter a player or a team into a queue
///
/// It answers once the entry is stored, so the entry will end exactly once. While the entry waits,
/// the same request again gives the same entry.
#[utoipa::path(
    post,
    path = "/v1/queues/{name}/entries",
    params(QueuePath),
    request_body = NewEntry,
    responses((status = 201, description = "The entry.", body = Entry)),
)]
pub async fn create_entry(
    State(api): State<Api>,
    QueuePath(name): QueuePath,
    Body(NewEntry { players, values }): Body<NewEntry>,
) -> Result<impl IntoResponse, Problem> {
    let request = read_request(&api, Goal::Queue(name.clone()), values, players).await?;
    let Entered { id, .. } = api.send(MatchCommand::Enter(request).into()).await?;
    let location = [(header::LOCATION, format!("/v1/queues/{name}/entries/{id}"))];
    Ok((StatusCode::CREATED, location, Json(Entry::from(&fetch_new(&api, id).await?))))
}

/// Read an entry
#[utoipa::path(
    get,
    path = "/v1/queues/{name}/entries/{id}",
    params(EntryPath),
    responses((status = 200, description = "The entry.", body = Entry)),
)]
pub async fn read_entry(State(api): State<Api>, path: EntryPath) -> Result<Json<Entry>, Problem> {
    Ok(Json(Entry::from(&fetch(&api, &path).await?)))
}

/// Cancel an entry
///
/// No seat follows a cancel that is granted. An entry that has been matched is answered with 409.
#[utoipa::path(
    delete,
    path = "/v1/queues/{name}/entries/{id}",
    params(EntryPath),
    request_body = Option<EntryCancellation>,
    responses((status = 200, description = "The entry, which has ended with no room.", body = Entry)),
)]
pub async fn cancel_entry(
    State(api): State<Api>,
    path: EntryPath,
    Body(body): Body<EntryCancellation>,
) -> Result<Json<Entry>, Problem> {
    fetch(&api, &path).await?;
    let why = body.detail.map_or_else(|| "the backend has cancelled it".into(), |text| text.0);
    match api.send::<()>(MatchCommand::Cancel(path.id, why).into()).await {
        Err(CallError::Command(CommandError::Refused(why, _))) if why.reason() == Reason::Gone => {
            Err(Problem::conflict("matched", why.detail).at("id"))
        }
        Err(error) => Err(error.into()),
        Ok(()) => Ok(Json(Entry::from(&fetch(&api, &path).await?))),
    }
}

/// Accept an entry's match
#[utoipa::path(
    post,
    path = "/v1/queues/{name}/entries/{id}/accept",
    params(EntryPath),
    request_body = Option<Acceptance>,
    responses((status = 204, description = "The match goes on once all have accepted.")),
)]
pub async fn accept_match(
    State(api): State<Api>,
    path: EntryPath,
    Body(body): Body<Acceptance>,
) -> Result<StatusCode, Problem> {
    let StoredEntry { entry, .. } = fetch(&api, &path).await?;
    let mut player = None;
    if let Some(account) = body.player {
        let number = api.accounts().number_of(account).await?;
        let absent = || Problem::invalid("player", "expected one of the entry's players");
        player = Some(entry.identities().find(|one| one.player == number).ok_or_else(absent)?);
    }
    api.send::<()>(MatchCommand::Accept { entry: path.id, player, proposal: None }.into()).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn fetch(api: &Api, &EntryPath { ref name, id }: &EntryPath) -> Result<StoredEntry, Problem> {
    let stored = api.local.read(move |store| entries::get(store, id)).await?;
    let stored = stored.filter(|stored| stored.entry.queue() == Some(name));
    stored.ok_or_else(|| Problem::missing("entry in this queue with the id", id.0))
}
