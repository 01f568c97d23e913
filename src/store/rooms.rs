//! The table `rooms`. A room's result is set once and it ends once, whatever is asked again.

use rusqlite::{Connection, OptionalExtension, Row};
use serde::Deserialize;
use tickshard_proto::RoomId;

use super::columns::{Json, Word};
use super::records::{Outline, Room, RoomResult, Seat, State, timestamp};
use super::{PRUNED, Result, Store};
use crate::config::EventKind;
use crate::room::Stage;
use crate::world::{Outcome, RoomRequest};

const OUTLINE: &str =
    "id, key, type, version, state, created_at, ended_at, iif(ended_at IS NULL, NULL, reason)";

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
    pub after: Option<i64>,
    pub newest_first: bool,
    pub limit: usize,
}

impl Store {
    pub fn room(&self, id: RoomId) -> Result<Option<Room>> {
        room(&self.read(), "id", id.0 as i64)
    }

    pub fn room_with_key(&self, key: &str) -> Result<Option<Room>> {
        room(&self.read(), "key", key)
    }

    pub fn rooms(
        &self,
        RoomFilter { state, after, newest_first, limit }: RoomFilter,
    ) -> Result<Vec<Outline>> {
        let state = match state {
            None => "true",
            Some(StateFilter::Waiting) => "state = 'waiting'",
            Some(StateFilter::Running) => "state = 'running'",
            Some(StateFilter::Settling) => "state = 'settling'",
            Some(StateFilter::Finished) => "state = 'finished'",
            Some(StateFilter::Aborted) => "state = 'aborted'",
            Some(StateFilter::Open) => "ended_at IS NULL",
            // The sign keeps it off the index, since nearly all have.
            Some(StateFilter::Ended) => "+ended_at IS NOT NULL",
        };
        let (beyond, order, start) =
            if newest_first { ("<", "DESC", i64::MAX) } else { (">", "ASC", -1) };
        let sql = format!(
            "SELECT {OUTLINE} FROM rooms WHERE {state} AND id {beyond} ? ORDER BY id {order} LIMIT ?"
        );
        self.read()
            .prepare_cached(&sql)?
            .query_map((after.unwrap_or(start), limit), outline)?
            .collect()
    }

    /// Shows a room's result, and makes the event of that.
    pub(super) fn end_room(&self, db: &Connection, at: i64, id: RoomId) -> Result<()> {
        let sql =
            "UPDATE rooms SET ended_at = ?, state = iif(reason = 'finished', 'finished', 'aborted')
                   WHERE id = ? AND ended_at IS NULL";
        let is_new = db.prepare_cached(sql)?.execute((at, id.0))? > 0;
        let Some(mut room) = room(db, "id", id.0)?.filter(|_| is_new) else { return Ok(()) };
        room.seats.iter_mut().for_each(|seat| seat.token = None);
        self.add_event(db, at, EventKind::RoomEnded, &room)
    }
}

pub fn create(
    db: &Connection,
    at: i64,
    id: RoomId,
    request: &RoomRequest,
    tokens: &[String],
) -> Result<Outcome> {
    let RoomRequest { key, room_type, version, seats } = request;
    let seats: Vec<_> =
        seats.iter().zip(tokens).map(|(seat, token)| Seat::new(*seat, token)).collect();
    let sql = "INSERT INTO rooms (id, key, type, version, state, created_at, seats)
               VALUES (?, ?, ?, ?, 'waiting', ?, ?) ON CONFLICT DO NOTHING";
    if db.prepare_cached(sql)?.execute((id.0, key, room_type, version, at, Json(&seats)))? > 0 {
        return Ok(Outcome::Stored);
    }
    let earlier =
        db.prepare_cached("SELECT id FROM rooms WHERE key = ?")?.query_row([key], |row| row.get(0));
    Ok(earlier
        .optional()?
        .map_or(Outcome::Failed("its id is taken".into()), |id| Outcome::Duplicate(RoomId(id))))
}

pub fn advance(db: &Connection, id: RoomId, stage: Stage) -> Result<()> {
    let state = match stage {
        Stage::Waiting => State::Waiting,
        Stage::Running => State::Running,
        Stage::Settling => State::Settling,
    };
    let sql = "UPDATE rooms SET state = ? WHERE id = ? AND ended_at IS NULL";
    db.prepare_cached(sql)?.execute((Word(state), id.0)).map(drop)
}

pub fn decide(db: &Connection, id: RoomId, result: &RoomResult) -> Result<()> {
    let sql = "UPDATE rooms SET reason = ?, result = ? WHERE id = ? AND result IS NULL";
    db.prepare_cached(sql)?.execute((&result.reason, Json(result), id.0)).map(drop)
}

pub fn prune(db: &Connection, before: i64) -> Result<()> {
    let sql = "DELETE FROM rooms WHERE id IN (SELECT id FROM rooms WHERE ended_at < ? LIMIT ?)";
    db.prepare_cached(sql)?.execute((before, PRUNED)).map(drop)
}

fn room(db: &Connection, column: &str, value: impl rusqlite::ToSql) -> Result<Option<Room>> {
    let sql = format!(
        "SELECT {OUTLINE}, seats, iif(ended_at IS NULL, NULL, result) FROM rooms WHERE {column} = ?"
    );
    let read = |row: &Row<'_>| {
        let (Json(seats), result): (_, Option<Json<_>>) = (row.get(8)?, row.get(9)?);
        Ok(Room { outline: outline(row)?, seats, result: result.map(|it| it.0) })
    };
    db.prepare_cached(&sql)?.query_row([value], read).optional()
}

fn outline(row: &Row<'_>) -> Result<Outline> {
    Ok(Outline {
        id: row.get::<_, u64>(0)?.to_string(),
        key: row.get(1)?,
        r#type: row.get(2)?,
        version: row.get(3)?,
        state: row.get::<_, Word<_>>(4)?.0,
        created_at: timestamp(row.get(5)?),
        ended_at: row.get::<_, Option<_>>(6)?.map(timestamp),
        reason: row.get(7)?,
    })
}
