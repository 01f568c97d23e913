//! The tables `bars` and `positions`.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Row};
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::{PlayerId, SceneId, ZoneId};

use super::{Result, Store, millis};
use crate::channel::Identity;
use crate::scene::Pose;
use crate::world::Spot;

impl Store {
    /// Who is barred, and for how much longer.
    pub fn bars(&self, since_1970: Duration) -> Result<Vec<(Identity, Duration)>> {
        let read = |row: &Row<'_>| {
            let player = PlayerId(row.get::<_, i64>(1)? as u64);
            Ok((Identity { zone: ZoneId(row.get(0)?), player }, Duration::from_millis(row.get(2)?)))
        };
        let sql = "SELECT zone, player, until - ?1 FROM bars WHERE until > ?1";
        self.read().prepare(sql)?.query_map([millis(since_1970)], read)?.collect()
    }

    pub fn positions(&self, players: &[Identity]) -> Result<Vec<Option<Spot>>> {
        let read = |row: &Row<'_>| {
            let position = Point { x: row.get(2)?, y: row.get(3)?, z: row.get(4)? };
            let pose = Pose { position, facing: Facing::round(row.get(5)?).unwrap_or_default() };
            Ok(Spot {
                scene: SceneId(row.get(0)?),
                line: row.get(1)?,
                pose,
                at: Duration::from_millis(row.get(6)?),
            })
        };
        let db = self.read();
        let mut query = db.prepare_cached(
            "SELECT scene, line, x, y, z, facing, at FROM positions WHERE zone = ? AND player = ?",
        )?;
        players
            .iter()
            .map(|it| query.query_row((it.zone.0, it.player.0 as i64), read).optional())
            .collect()
    }
}

pub fn bar(db: &Connection, Identity { zone, player }: Identity, until: i64) -> Result<()> {
    db.prepare_cached("REPLACE INTO bars VALUES (?, ?, ?)")?
        .execute((zone.0, player.0 as i64, until))
        .map(drop)
}

pub fn place(db: &Connection, Identity { zone, player }: Identity, spot: &Spot) -> Result<()> {
    let Pose { position: Point { x, y, z }, facing } = spot.pose;
    let row = (
        zone.0,
        player.0 as i64,
        spot.scene.0,
        spot.line,
        x,
        y,
        z,
        facing.degrees(),
        millis(spot.at),
    );
    db.prepare_cached("REPLACE INTO positions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(row)
        .map(drop)
}

pub fn prune(db: &Connection, now: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM bars WHERE until < ?")?.execute([now]).map(drop)
}
