//! Seats that go to newcomers in an open room. The room's row has the last player of each seat.
//! The players before them wait in the table `former_seats`, until the room ends and its result
//! takes them in.

use std::collections::BTreeMap;

use serde_json::Value;
use tickshard_proto::RoomId;

use super::cluster::seats;
use super::records::{Seat, SeatResult};
use super::sql::{Json, Sql, values};
use super::transaction::Transaction;
use crate::base::store_error::Result;
use crate::world::SeatWrite;

/// Puts a newcomer into its room's row, and keeps the result of the player who had its seat.
pub fn seat(tx: &mut Transaction, room: RoomId, write: &SeatWrite) -> Result<()> {
    let sql = "SELECT seats FROM rooms WHERE id = $1 AND ended_at IS NULL";
    // The room may have been lost in a failover to a standby that was behind.
    let Some(Json(mut all)) = tx.db.one::<Option<Json<Vec<Seat>>>>(sql, &values![room.0])? else {
        return Ok(());
    };
    let seat = Seat::new(write.occupant, &write.token, &tx.accounts);
    match all.get_mut(write.seat.index()) {
        Some(last) => *last = seat,
        None => all.push(seat),
    }
    tx.db.run(
        "UPDATE rooms SET seats = $2, seat_changes = $3 WHERE id = $1",
        &values![room.0, Json(all), write.change_number],
    )?;
    if let Some(former) = &write.former {
        let values = values![
            room.0,
            write.number,
            Json(SeatResult::new(write.seat.0, former, &tx.accounts))
        ];
        tx.db.run("INSERT INTO former_seats VALUES ($1, $2, $3)", &values)?;
    }
    if tx.host.is_none() {
        return Ok(());
    }
    seats::add(tx, room, &[write.occupant], std::slice::from_ref(&write.token))
}

/// Moves the former players of these rooms into the rooms' results. Each room must have its result.
pub fn complete_results(db: &mut dyn Sql, rooms: &[RoomId]) -> Result<()> {
    let mut by_room = BTreeMap::<u64, BTreeMap<u32, Value>>::new();
    let sql = "DELETE FROM former_seats WHERE room IN ({}) RETURNING room, number, seat";
    for row in db.for_all(sql, &[], rooms.iter().map(|room| values![room.0]))? {
        by_room.entry(row.get(0)?).or_default().insert(row.get(1)?, row.get::<Json<_>>(2)?.0);
    }
    for (room, former) in by_room {
        let Json(mut result): Json<Value> =
            db.one("SELECT result FROM rooms WHERE id = $1", &values![room])?;
        result["former_seats"] = former.into_values().collect();
        db.run("UPDATE rooms SET result = $2 WHERE id = $1", &values![room, Json(result)])?;
    }
    Ok(())
}
