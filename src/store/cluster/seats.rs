//! The table `seats`, by which the host of a player's zone learns of its rooms on other hosts.

use std::collections::BTreeMap;

use tickshard_proto::RoomId;
use tickshard_proto::wire::SeatNotice;

use crate::messages::Identity;
use crate::room::Occupant;
use crate::store::postgres::{Job, Postgres};
use crate::store::sql::{Sql, values};
use crate::store::writes::Writes;
use crate::store::{Result, players};
use crate::world::HostId;

impl Postgres {
    /// The host that runs a room, or ran it, unless that has gone.
    pub fn host_of_room(&self, id: RoomId) -> Result<Option<HostId>> {
        let sql = "SELECT host FROM rooms JOIN hosts ON hosts.id = host WHERE rooms.id = $1";
        Ok(self.run(Job::Read, |db| db.one::<Option<_>>(sql, &values![id.0]))?.map(HostId))
    }

    /// The hosts of a player's zone and then of its rooms.
    pub fn hosts_of_player(&self, Identity { zone, player }: Identity) -> Result<Vec<HostId>> {
        let sql = "SELECT host FROM (
                       SELECT host, 0 AS rank FROM zones WHERE zone = $1 UNION ALL
                       SELECT host, 1 FROM seats JOIN rooms ON rooms.id = room JOIN hosts ON hosts.id = host
                       WHERE zone = $1 AND player = $2
                   ) AS found GROUP BY host ORDER BY min(rank)";
        let rows = self.run(Job::Read, |db| db.query(sql, &values![zone.0, player.0]))?;
        rows.iter().map(|row| row.get(0).map(HostId)).collect()
    }
}

impl Writes<'_> {
    pub(in crate::store) fn add_seats(
        &mut self,
        id: RoomId,
        seats: &[Occupant],
        tokens: &[String],
    ) -> Result<()> {
        self.changed.extend(seats.iter().map(|&seat| Identity::from(seat)));
        let rows = seats
            .iter()
            .zip(tokens)
            .map(|(it, token)| values![id.0, it.zone.0, it.player.0, &**token]);
        self.db.for_all("INSERT INTO seats VALUES {}", &[], rows).map(drop)
    }

    pub(in crate::store) fn remove_seat(&mut self, id: RoomId, who: Identity) -> Result<()> {
        self.changed.insert(who);
        let sql = "DELETE FROM seats WHERE room = $1 AND zone = $2 AND player = $3";
        self.db.run(sql, &values![id.0, who.zone.0, who.player.0])
    }

    pub(in crate::store) fn remove_seats(&mut self, rooms: &[RoomId]) -> Result<()> {
        let sql = "DELETE FROM seats WHERE room IN ({}) RETURNING zone, player";
        for row in self.db.for_all(sql, &[], rooms.iter().map(|id| values![id.0]))? {
            self.changed.insert(players::identity(&row)?);
        }
        Ok(())
    }
}

/// These players' seats on hosts other than `host`.
pub fn elsewhere(
    db: &mut dyn Sql,
    host: HostId,
    players: &[Identity],
) -> Result<BTreeMap<Identity, Vec<SeatNotice>>> {
    let sql =
        "SELECT zone, player, room, token FROM seats JOIN rooms ON id = room WHERE host <> $1 AND";
    let mut seats = BTreeMap::<_, Vec<_>>::new();
    for row in players::about(db, sql, &values![host.0], players)? {
        let notice = SeatNotice { room: row.get(2)?, token: row.get(3)? };
        seats.entry(players::identity(&row)?).or_default().push(notice);
    }
    Ok(seats)
}
