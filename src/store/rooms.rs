//! The table `rooms`. A room ends in two writes: [`set_result`] stores its result, hidden, and once
//! the players have heard it, [`end`] shows it to the backend. Each takes effect only once, however
//! often it is repeated.

use prost::Message;
use serde::Deserialize;
use tickshard_proto::wire::Presence;
use tickshard_proto::{PlayerId, RoomId, Secret, ZoneId};

use super::cluster::seats;
use super::events::NewEvent;
use super::handle::Store;
use super::newcomers;
use super::records::{Room, RoomResult, RoomSummary, Seat, State, presence_name, timestamp};
use super::sql::{EnumName, Json, PRUNE_LIMIT, Row, Sql, Value, values};
use super::transaction::Transaction;
use crate::base::store_error::Result;
use crate::config::EventKind;
use crate::room::{self, Occupant, Stage};
use crate::world::Outcome;
use crate::world::command::RoomRequest;

/// The columns that `read_summary` reads.
const SUMMARY: &str = "id, key, type, version, state, created_at, ended_at, CASE WHEN ended_at IS NOT NULL THEN reason END";
/// The columns that `read_room` reads after those.
const DETAILS: &str = "seats, CASE WHEN ended_at IS NOT NULL THEN result END, presence";

/// A state, or all that are `open` or `ended`.
#[derive(Clone, Copy, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StateFilter {
    Waiting,
    Running,
    Settling,
    Finished,
    Aborted,
    Open,
    Ended,
}

pub struct RoomFilter {
    pub state: Option<StateFilter>,
    /// The id of the last room of the page before.
    pub after: Option<i64>,
    pub newest_first: bool,
    pub limit: usize,
}

pub fn get(store: &Store, id: RoomId) -> Result<Option<Room>> {
    find_by(store, "id", id.0.into())
}

pub fn with_key(store: &Store, key: &str) -> Result<Option<Room>> {
    find_by(store, "key", key.into())
}

/// Whether a room was created by a request like this one. A room of release 0.1.0 has no digest of
/// its request, but it has no data either, and its seats never changed.
pub fn was_asked_by(store: &Store, room: &Room, request: &RoomRequest) -> Result<bool> {
    let (RoomSummary { id, r#type, version, .. }, seats) = (&room.summary, &room.seats);
    let id = values![id.parse::<u64>().unwrap_or_default()];
    let stored: Option<Vec<u8>> =
        store.read(|db| db.one("SELECT request FROM rooms WHERE id = $1", &id))?;
    let from_row = || {
        let occupant = |seat: &Seat| Occupant {
            zone: ZoneId(seat.zone),
            player: PlayerId(seat.player.parse().unwrap_or_default()),
            side: seat.side,
        };
        let (room_type, version, seats) =
            (r#type.clone(), version.clone(), seats.iter().map(occupant).collect());
        RoomRequest { room_type, version, seats, ..RoomRequest::default() }.digest()
    };
    Ok(stored.unwrap_or_else(from_row) == request.digest())
}

pub fn list(store: &Store, filter: RoomFilter) -> Result<Vec<RoomSummary>> {
    let state = match filter.state {
        None => "true",
        Some(StateFilter::Waiting) => "state = 'waiting'",
        Some(StateFilter::Running) => "state = 'running'",
        Some(StateFilter::Settling) => "state = 'settling'",
        Some(StateFilter::Finished) => "state = 'finished'",
        Some(StateFilter::Aborted) => "state = 'aborted'",
        Some(StateFilter::Open) => "ended_at IS NULL",
        // The `+` keeps SQLite from using the index on `ended_at`, which nearly all rooms match.
        Some(StateFilter::Ended) => "+ended_at IS NOT NULL",
    };
    let (beyond, order, start) =
        if filter.newest_first { ("<", "DESC", i64::MAX) } else { (">", "ASC", -1) };
    let sql = format!(
        "SELECT {SUMMARY} FROM rooms WHERE {state} AND id {beyond} $1 ORDER BY id {order} LIMIT $2"
    );
    let values = values![filter.after.unwrap_or(start), filter.limit];
    store.read(|db| db.query(&sql, &values)?.iter().map(read_summary).collect())
}

fn find_by(store: &Store, column: &str, value: Value) -> Result<Option<Room>> {
    let sql = format!("SELECT {SUMMARY}, {DETAILS} FROM rooms WHERE {column} = $1");
    store.read(|db| db.row(&sql, &[value])?.as_ref().map(read_room).transpose())
}

/// Adds a room, unless another has its key or its id. `tokens` has one token for each seat.
pub(super) fn create(
    tx: &mut Transaction,
    at: i64,
    id: RoomId,
    request: &RoomRequest,
    (tokens, secret): (&[String], &Secret),
) -> Result<Outcome> {
    let (key, version) = (request.key.as_deref(), request.version.as_deref());
    let records =
        request.seats.iter().zip(tokens).map(|(seat, token)| Seat::new(*seat, token, &tx.accounts));
    let (records, host) = (Json(Vec::from_iter(records)), tx.host.unwrap_or_default());
    let sql = "INSERT INTO rooms (id, key, type, version, state, created_at, seats, host, request, listing, secret, plan)
               VALUES ($1, $2, $3, $4, 'waiting', $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING RETURNING id";
    let (digest, listing) = (request.digest(), request.listing.as_ref().map(Json));
    let values = values![
        id.0,
        key,
        &*request.room_type,
        version,
        at,
        records,
        host.0,
        digest,
        listing,
        secret.0.to_vec(),
        Json(request)
    ];
    if tx.db.row(sql, &values)?.is_none() {
        return Ok(match tx.db.one("SELECT id FROM rooms WHERE key = $1", &values![key])? {
            Some(earlier) => Outcome::Duplicate(RoomId(earlier)),
            None => Outcome::Failed("its id is taken".into()),
        });
    }
    tx.changes.listings.extend(request.listing.is_some().then_some(id));
    if tx.host.is_some() {
        seats::add(tx, id, &request.seats, tokens)?;
    }
    Ok(Outcome::Stored)
}

/// A room that leaves its wait adds the event `room.started`.
pub(super) fn set_stage(tx: &mut Transaction, at: i64, id: RoomId, stage: Stage) -> Result<()> {
    let state = match stage {
        Stage::Waiting => State::Waiting,
        Stage::Running => State::Running,
        Stage::Settling => State::Settling,
    };
    let values = values![EnumName(state), id.0];
    let sql = format!(
        "UPDATE rooms SET state = $1, plan = NULL WHERE id = $2 AND state = 'waiting' RETURNING {SUMMARY}, {DETAILS}"
    );
    let Some(row) = tx.db.row(&sql, &values)? else {
        return tx
            .db
            .run("UPDATE rooms SET state = $1 WHERE id = $2 AND ended_at IS NULL", &values);
    };
    let mut room = read_room(&row)?;
    // The seats' presence is stored apart, and may still be that of the wait.
    room.seats.iter_mut().for_each(|seat| seat.presence.clear());
    tx.events.push(room_event(EventKind::RoomStarted, at, room));
    Ok(())
}

pub(super) fn count_seat_change(db: &mut dyn Sql, id: RoomId, number: u64) -> Result<()> {
    db.run("UPDATE rooms SET seat_changes = $2 WHERE id = $1", &values![id.0, number])
}

pub(super) fn set_presence(db: &mut dyn Sql, id: RoomId, seats: &[Presence]) -> Result<()> {
    let names = Vec::from_iter(seats.iter().copied().map(presence_name));
    db.run(
        "UPDATE rooms SET presence = $2 WHERE id = $1 AND ended_at IS NULL",
        &values![id.0, Json(names)],
    )
}

/// Gives a room the result that its shard made, unless the room has one.
pub(super) fn set_result(
    tx: &mut Transaction,
    id: RoomId,
    made: &room::RoomResult,
) -> Result<Outcome> {
    let sql = "UPDATE rooms SET reason = $2, result = $3, last_record = $4
               WHERE id = $1 AND result IS NULL RETURNING id";
    let (result, db) = (RoomResult::new(made, &tx.accounts), &mut *tx.db);
    let last_record = made.last_record.as_ref().map(Message::encode_to_vec);
    let values = values![id.0, &*result.reason, Json(&result), last_record];
    if db.row(sql, &values)?.is_some()
        || db.row("SELECT id FROM rooms WHERE id = $1", &values[..1])?.is_some()
    {
        return Ok(Outcome::Stored);
    }
    // The room was lost in a failover to a standby that was behind.
    tracing::error!(room = %id, result = %serde_json::json!(result), "a result could not be stored");
    Ok(Outcome::Failed("the store no longer has the room".into()))
}

/// Stores a result that a host still had when its lease was taken. If another host has aborted the
/// room as crashed, that result stays, and the true one becomes the event `room.late_result`.
pub(super) fn set_late_result(
    tx: &mut Transaction,
    at: i64,
    id: RoomId,
    made: &room::RoomResult,
) -> Result<()> {
    let sql = format!(
        "UPDATE rooms SET late_result = $2, last_record = $3
         WHERE id = $1 AND reason = 'crashed' AND late_result IS NULL RETURNING {SUMMARY}, seats, late_result, presence, result"
    );
    let result = RoomResult::new(made, &tx.accounts);
    let last_record = made.last_record.as_ref().map(Message::encode_to_vec);
    let Some(row) = tx.db.row(&sql, &values![id.0, Json(&result), last_record])? else {
        // If no host has given the room a result so far, this one is in time.
        return set_result(tx, id, made).map(drop);
    };
    tracing::warn!(
        room = %id,
        result = %serde_json::json!(result),
        "a room was given up as crashed while this host was cut off; its true result goes out as room.late_result",
    );
    // The event shows the room as it would have ended. Its former players went into the result
    // `crashed`, since the room's own host does not keep them.
    let mut room = read_room(&row)?;
    let Json(crashed): Json<serde_json::Value> = row.get(11)?;
    if let Some((late, former)) = room.result.as_mut().zip(crashed.get("former_seats")) {
        late["former_seats"] = former.clone();
    }
    room.summary.state = if made.verdict.is_some() { State::Finished } else { State::Aborted };
    room.summary.reason = Some(result.reason);
    tx.events.push(room_event(EventKind::RoomLateResult, at, room));
    Ok(())
}

/// Gives `result` to those of the rooms that have none. It is for rooms whose host has died.
pub(super) fn abort(db: &mut dyn Sql, ids: &[RoomId], result: &RoomResult) -> Result<()> {
    let sql = "UPDATE rooms SET reason = $1, result = $2 WHERE id IN ({}) AND result IS NULL";
    let ids = ids.iter().map(|id| values![id.0]);
    db.for_all(sql, &values![&*result.reason, Json(result)], ids).map(drop)
}

/// Shows the rooms' results to the backend, and adds the event `room.ended` for each.
pub(super) fn end(tx: &mut Transaction, at: i64, ids: &[RoomId]) -> Result<()> {
    newcomers::complete_results(tx.db, ids)?;
    // The `+` makes SQLite find the rooms by their ids, and not by the index on `ended_at`.
    let sql = format!(
        "UPDATE rooms SET ended_at = $1, plan = NULL, state = CASE reason WHEN 'finished' THEN 'finished' ELSE 'aborted' END
         WHERE id IN ({{}}) AND +ended_at IS NULL RETURNING {SUMMARY}, {DETAILS}, listing IS NOT NULL"
    );
    for row in tx.db.for_all(&sql, &values![at], ids.iter().map(|id| values![id.0]))? {
        tx.changes.listings.extend(row.get::<bool>(11)?.then_some(RoomId(row.get(0)?)));
        tx.events.push(room_event(EventKind::RoomEnded, at, read_room(&row)?));
    }
    if tx.host.is_some() { seats::remove_of_rooms(tx, ids) } else { Ok(()) }
}

/// Removes some of the rooms that ended before a time, and returns how many.
pub(super) fn prune(db: &mut dyn Sql, before: i64) -> Result<usize> {
    let sql = "SELECT id FROM rooms WHERE ended_at < $1 ORDER BY ended_at LIMIT $2";
    let old = db.query(sql, &values![before, PRUNE_LIMIT])?;
    let (count, ids) = (old.len(), old.iter().map(|row| row.0.clone()));
    // A host of an earlier release ends a crashed room without taking these in.
    db.for_all("DELETE FROM former_seats WHERE room IN ({})", &[], ids.clone())?;
    db.for_all("DELETE FROM rooms WHERE id IN ({})", &[], ids).map(|_| count)
}

/// A seat's token is for its player alone, so an event leaves the tokens out.
fn room_event(kind: EventKind, at: i64, mut room: Room) -> NewEvent {
    room.seats.iter_mut().for_each(|seat| seat.token = None);
    NewEvent::new(kind, at, &room)
}

fn read_room(row: &Row) -> Result<Room> {
    let (summary, Json(mut seats)): (_, Json<Vec<Seat>>) = (read_summary(row)?, row.get(8)?);
    let result = row.get::<Option<Json<serde_json::Value>>>(9)?.map(|json| json.0);
    let presence = row.get::<Option<Json<Vec<String>>>>(10)?.map(|json| json.0).unwrap_or_default();
    for (index, seat) in seats.iter_mut().enumerate() {
        let stored = presence.get(index).map(String::as_str);
        seat.presence = match (&result, summary.state) {
            (Some(result), _) => final_presence(&result["seats"][index], stored),
            // A room stores no presence for as long as all its seats are as these defaults say.
            (None, State::Waiting) => stored.unwrap_or("joining"),
            (None, _) => stored.unwrap_or("online"),
        }
        .into();
    }
    Ok(Room { summary, seats, result })
}

/// The result of a crashed room has no seats. All its players who had not left are offline.
fn final_presence<'a>(in_result: &'a serde_json::Value, stored: Option<&str>) -> &'a str {
    let after_crash = if stored == Some("left") { "left" } else { "offline" };
    in_result["presence"].as_str().unwrap_or(after_crash)
}

fn read_summary(row: &Row) -> Result<RoomSummary> {
    Ok(RoomSummary {
        id: row.get::<u64>(0)?.to_string(),
        key: RoomRequest::shown_key(row.get(1)?),
        r#type: row.get(2)?,
        version: row.get(3)?,
        state: row.get::<EnumName<_>>(4)?.0,
        created_at: timestamp(row.get(5)?),
        ended_at: row.get::<Option<_>>(6)?.map(timestamp),
        reason: row.get(7)?,
    })
}
