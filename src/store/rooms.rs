//! The table `rooms`. A room's result is set once and it ends once, whatever is asked again.

use prost::Message;
use serde::Deserialize;
use tickshard_proto::RoomId;

use super::events::NewEvent;
use super::records::{Room, RoomResult, RoomSummary, Seat, State, timestamp};
use super::sql::{Json, Row, Sql, Value, Word, values};
use super::writes::Writes;
use super::{PRUNED, Result, Store};
use crate::config::EventKind;
use crate::room::{self, Occupant, Stage};
use crate::world::{Outcome, RoomRequest};

/// No backend's key is longer. A room that rules open in a cluster has a key that is, which makes it safe to ask for
/// again. The backend gave that room no key, and is shown none.
pub const BACKEND_KEY_BYTES: usize = 200;

pub(super) const OUTLINE: &str = "id, key, type, version, state, created_at, ended_at, CASE WHEN ended_at IS NOT NULL THEN reason END";
const REST: &str = "seats, CASE WHEN ended_at IS NOT NULL THEN result END";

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
        self.room_by("id", id.0.into())
    }

    pub fn room_with_key(&self, key: &str) -> Result<Option<Room>> {
        self.room_by("key", key.into())
    }

    pub fn rooms(
        &self,
        RoomFilter { state, after, newest_first, limit }: RoomFilter,
    ) -> Result<Vec<RoomSummary>> {
        let state = match state {
            None => "true",
            Some(StateFilter::Waiting) => "state = 'waiting'",
            Some(StateFilter::Running) => "state = 'running'",
            Some(StateFilter::Settling) => "state = 'settling'",
            Some(StateFilter::Finished) => "state = 'finished'",
            Some(StateFilter::Aborted) => "state = 'aborted'",
            Some(StateFilter::Open) => "ended_at IS NULL",
            // The sign keeps SQLite off the index, since nearly all have.
            Some(StateFilter::Ended) => "+ended_at IS NOT NULL",
        };
        let (beyond, order, start) =
            if newest_first { ("<", "DESC", i64::MAX) } else { (">", "ASC", -1) };
        let sql = format!(
            "SELECT {OUTLINE} FROM rooms WHERE {state} AND id {beyond} $1 ORDER BY id {order} LIMIT $2"
        );
        let values = values![after.unwrap_or(start), limit];
        self.read(|db| db.query(&sql, &values)?.iter().map(outline).collect())
    }

    fn room_by(&self, column: &str, value: Value) -> Result<Option<Room>> {
        let sql = format!("SELECT {OUTLINE}, {REST} FROM rooms WHERE {column} = $1");
        self.read(|db| db.row(&sql, &[value])?.as_ref().map(room).transpose())
    }
}

impl Writes<'_> {
    pub fn create_room(
        &mut self,
        at: i64,
        id: RoomId,
        request: &RoomRequest,
        tokens: &[String],
    ) -> Result<Outcome> {
        let RoomRequest { key, room_type, version, seats } = request;
        let records: Vec<_> =
            seats.iter().zip(tokens).map(|(seat, token)| Seat::new(*seat, token)).collect();
        let sql = "INSERT INTO rooms (id, key, type, version, state, created_at, seats, host)
                   VALUES ($1, $2, $3, $4, 'waiting', $5, $6, $7) ON CONFLICT DO NOTHING RETURNING id";
        let host = self.host.unwrap_or_default().0;
        let values = values![
            id.0,
            key.as_deref(),
            &**room_type,
            version.as_deref(),
            at,
            Json(records),
            host
        ];
        if self.db.row(sql, &values)?.is_none() {
            let earlier: Option<_> =
                self.db.one("SELECT id FROM rooms WHERE key = $1", &values![key.as_deref()])?;
            return Ok(earlier.map_or(Outcome::Failed("its id is taken".into()), |id| {
                Outcome::Duplicate(RoomId(id))
            }));
        }
        if self.host.is_some() {
            self.add_seats(id, seats, tokens)?;
        }
        Ok(Outcome::Stored)
    }

    pub fn advance_room(&mut self, id: RoomId, stage: Stage) -> Result<()> {
        let state = match stage {
            Stage::Waiting => State::Waiting,
            Stage::Running => State::Running,
            Stage::Settling => State::Settling,
        };
        self.db.run(
            "UPDATE rooms SET state = $1 WHERE id = $2 AND ended_at IS NULL",
            &values![Word(state), id.0],
        )
    }

    /// Gives a room the result that its shard made, unless it has one.
    pub fn decide_room(
        &mut self,
        id: RoomId,
        made: &room::RoomResult,
        seats: &[Occupant],
    ) -> Result<Outcome> {
        let sql = "UPDATE rooms SET reason = $2, result = $3, last_record = $4
                   WHERE id = $1 AND result IS NULL RETURNING id";
        let result = RoomResult::new(made, seats);
        let last_record = made.last_record.as_ref().map(Message::encode_to_vec);
        let values = values![id.0, &*result.reason, Json(&result), last_record];
        if self.db.row(sql, &values)?.is_some()
            || self.db.row("SELECT id FROM rooms WHERE id = $1", &values[..1])?.is_some()
        {
            return Ok(Outcome::Stored);
        }
        // A failover to a standby that was behind has lost the room.
        tracing::error!(room = %id, result = %serde_json::json!(result), "a result could not be stored");
        Ok(Outcome::Failed("the store no longer has the room".into()))
    }

    /// Gives a result to those that have none, for a host that has died.
    pub fn abort_rooms(&mut self, ids: &[RoomId], result: &RoomResult) -> Result<()> {
        let sql = "UPDATE rooms SET reason = $1, result = $2 WHERE id IN ({}) AND result IS NULL";
        let ids = ids.iter().map(|id| values![id.0]);
        self.db.for_all(sql, &values![&*result.reason, Json(result)], ids).map(drop)
    }

    /// Shows their results, and makes the events of that.
    pub fn end_rooms(&mut self, at: i64, ids: &[RoomId]) -> Result<()> {
        // As in a list, the sign keeps SQLite off the wrong index.
        let sql = format!(
            "UPDATE rooms SET ended_at = $1, state = CASE reason WHEN 'finished' THEN 'finished' ELSE 'aborted' END
             WHERE id IN ({{}}) AND +ended_at IS NULL RETURNING {OUTLINE}, {REST}"
        );
        for row in self.db.for_all(&sql, &values![at], ids.iter().map(|id| values![id.0]))? {
            self.add_room_event(EventKind::RoomEnded, at, room(&row)?);
        }
        if self.host.is_some() { self.remove_seats(ids) } else { Ok(()) }
    }

    pub fn add_room_event(&mut self, kind: EventKind, at: i64, mut room: Room) {
        room.seats.iter_mut().for_each(|seat| seat.token = None);
        self.events.push(NewEvent::new(kind, at, &room));
    }
}

/// Returns how many it removed.
pub fn prune(db: &mut dyn Sql, before: i64) -> Result<usize> {
    let sql = "SELECT id FROM rooms WHERE ended_at < $1 ORDER BY ended_at LIMIT $2";
    let old = db.query(sql, &values![before, PRUNED])?;
    let count = old.len();
    db.for_all("DELETE FROM rooms WHERE id IN ({})", &[], old.into_iter().map(|row| row.0))
        .map(|_| count)
}

/// From the columns of `OUTLINE`, and then the seats and the result.
pub fn room(row: &Row) -> Result<Room> {
    let (Json(seats), result): (_, Option<Json<_>>) = (row.get(8)?, row.get(9)?);
    Ok(Room { outline: outline(row)?, seats, result: result.map(|it| it.0) })
}

fn outline(row: &Row) -> Result<RoomSummary> {
    Ok(RoomSummary {
        id: row.get::<u64>(0)?.to_string(),
        key: row.get::<Option<String>>(1)?.filter(|key| key.len() <= BACKEND_KEY_BYTES),
        r#type: row.get(2)?,
        version: row.get(3)?,
        state: row.get::<Word<_>>(4)?.0,
        created_at: timestamp(row.get(5)?),
        ended_at: row.get::<Option<_>>(6)?.map(timestamp),
        reason: row.get(7)?,
    })
}
