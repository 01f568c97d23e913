//! Finds the host that a command must go to. These queries only read, and place nothing.

use tickshard_proto::{RoomId, ZoneId};

use crate::base::store_error::Result;
use crate::messages::Identity;
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::values;
use crate::world::HostId;
use tickshard_proto::TeamId;

pub fn host_of_zone(pg: &Postgres, zone: ZoneId) -> Result<Option<HostId>> {
    let sql = "SELECT host FROM zones WHERE zone = $1";
    Ok(pg.run(Job::Read, |db| db.one::<Option<_>>(sql, &values![zone.0]))?.map(HostId))
}

pub fn zone_of_team(pg: &Postgres, team: TeamId) -> Result<Option<ZoneId>> {
    let sql = "SELECT zone FROM teams WHERE id = $1";
    Ok(pg.run(Job::Read, |db| db.one::<Option<_>>(sql, &values![team.0]))?.map(ZoneId))
}

/// Returns the host that runs a room or ran it, if that host still has its lease.
pub fn host_of_room(pg: &Postgres, room: RoomId) -> Result<Option<HostId>> {
    let sql = "SELECT host FROM rooms JOIN hosts ON hosts.id = host WHERE rooms.id = $1";
    Ok(pg.run(Job::Read, |db| db.one::<Option<_>>(sql, &values![room.0]))?.map(HostId))
}

/// Returns the host of a player's zone first, and then the hosts of the rooms where it has seats.
pub fn hosts_of_player(pg: &Postgres, who: Identity) -> Result<Vec<HostId>> {
    let sql = "SELECT host FROM (
                   SELECT host, 0 AS rank FROM zones WHERE zone = $1 UNION ALL
                   SELECT host, 1 FROM seats JOIN rooms ON rooms.id = room JOIN hosts ON hosts.id = host
                   WHERE zone = $1 AND player = $2
               ) AS found GROUP BY host ORDER BY min(rank)";
    let rows = pg.run(Job::Read, |db| db.query(sql, &values![who.zone.0, who.player.0]))?;
    rows.iter().map(|row| row.get(0).map(HostId)).collect()
}
