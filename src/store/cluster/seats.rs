//! The table `seats` has the seats of all open rooms. From it, the host of a player's zone learns
//! of the player's rooms on other hosts.

use std::collections::BTreeMap;

use tickshard_proto::RoomId;
use tickshard_proto::wire::SeatNotice;

use crate::base::store_error::Result;
use crate::messages::Identity;
use crate::room::Occupant;
use crate::store::players::{query_for, read_identity};
use crate::store::sql::{Sql, values};
use crate::store::transaction::Transaction;
use crate::world::HostId;

pub fn add(
    tx: &mut Transaction,
    room: RoomId,
    seats: &[Occupant],
    tokens: &[String],
) -> Result<()> {
    tx.changed_players.extend(seats.iter().map(|&seat| Identity::from(seat)));
    let seats = seats.iter().zip(tokens);
    let rows = seats.map(|(seat, token)| values![room.0, seat.zone.0, seat.player.0, &**token]);
    // After a failover to a standby that was behind, a player who comes back may still have a row.
    // An error here would be tried again for ever, and hold up all of this host's writes.
    let sql = "INSERT INTO seats VALUES {}
               ON CONFLICT (room, zone, player) DO UPDATE SET token = excluded.token";
    tx.db.for_all(sql, &[], rows).map(drop)
}

pub fn remove(tx: &mut Transaction, room: RoomId, who: Identity) -> Result<()> {
    tx.changed_players.insert(who);
    let sql = "DELETE FROM seats WHERE room = $1 AND zone = $2 AND player = $3";
    tx.db.run(sql, &values![room.0, who.zone.0, who.player.0])
}

pub fn remove_of_rooms(tx: &mut Transaction, rooms: &[RoomId]) -> Result<()> {
    let sql = "DELETE FROM seats WHERE room IN ({}) RETURNING zone, player";
    for row in tx.db.for_all(sql, &[], rooms.iter().map(|room| values![room.0]))? {
        tx.changed_players.insert(read_identity(&row)?);
    }
    Ok(())
}

/// Returns the seats that these players have in rooms that `host` does not run.
pub fn on_other_hosts(
    db: &mut dyn Sql,
    host: HostId,
    players: &[Identity],
) -> Result<BTreeMap<Identity, Vec<SeatNotice>>> {
    let sql = "SELECT zone, player, room, token FROM seats JOIN rooms ON id = room WHERE host <> $1 AND {players}";
    let mut seats = BTreeMap::<_, Vec<_>>::new();
    for row in query_for(db, sql, &values![host.0], players)? {
        let notice = SeatNotice { room: row.get(2)?, token: row.get(3)? };
        seats.entry(read_identity(&row)?).or_default().push(notice);
    }
    Ok(seats)
}
