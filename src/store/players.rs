//! The tables `bars` and `positions`.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::{PlayerId, SceneId, ZoneId};

use super::records::timestamp;
use super::sql::{Row, Sql, Value, values};
use super::writes::Writes;
use super::{Result, Store, millis};
use crate::messages::Identity;
use crate::scene::Pose;
use crate::world::{Recall, Recalled, Spot};

impl Store {
    /// Who is barred, and for how much longer.
    pub fn bars(&self, since_1970: Duration) -> Result<Vec<(Identity, Duration)>> {
        let sql = "SELECT zone, player, until - $1 FROM bars WHERE until > $1";
        let rows = self.read(|db| db.query(sql, &values![millis(since_1970)]))?;
        rows.iter().map(bar).collect()
    }

    /// The bars of a zone, of a player's id, of both or of all, each with the time of its end. The latest end is first.
    pub fn find_bars(
        &self,
        since_1970: Duration,
        zone: Option<ZoneId>,
        player: Option<PlayerId>,
        limit: usize,
    ) -> Result<Vec<(Identity, String)>> {
        let mut sql = String::from("SELECT zone, player, until FROM bars WHERE until > $1");
        let mut values = Vec::from(values![millis(since_1970)]);
        let filters =
            [("zone", zone.map(|zone| zone.0.into())), ("player", player.map(|id| id.0.into()))];
        for (column, value) in filters {
            let Some(value) = value else { continue };
            values.push(value);
            sql += &format!(" AND {column} = ${}", values.len());
        }
        sql += &format!(" ORDER BY until DESC, zone, player LIMIT {limit}");
        let rows = self.read(|db| db.query(&sql, &values))?;
        rows.iter().map(|row| Ok((identity(row)?, timestamp(row.get(2)?)))).collect()
    }

    pub fn recall(&self, since_1970: Duration, asked: &Recall) -> Result<Recalled> {
        match self.cluster() {
            Some(cluster) => cluster.recall(since_1970, asked),
            None => self.read(|db| {
                Ok(Recalled { spots: spots(db, &asked.logins)?, ..Recalled::default() })
            }),
        }
    }
}

impl Writes<'_> {
    pub fn bar(&mut self, who: Identity, until: i64) -> Result<()> {
        self.changed.insert(who);
        let sql = "INSERT INTO bars VALUES ($1, $2, $3) ON CONFLICT (zone, player) DO UPDATE SET until = $3";
        self.db.run(sql, &values![who.zone.0, who.player.0, until])
    }
}

/// Runs a query that ends in `WHERE` or `AND`, for these players.
pub fn about(
    db: &mut dyn Sql,
    sql: &str,
    values: &[Value],
    players: &[Identity],
) -> Result<Vec<Row>> {
    let sql = format!("{sql} zone = ${} AND player IN ({{}})", values.len() + 1);
    let (mut players, mut rows) = (players.to_vec(), Vec::new());
    players.sort_unstable();
    for zone in players.chunk_by(|a, b| a.zone == b.zone) {
        let values = [values, &values![zone[0].zone.0]].concat();
        rows.extend(db.for_all(&sql, &values, zone.iter().map(|it| values![it.player.0]))?);
    }
    Ok(rows)
}

/// From a row that begins with `zone, player`.
pub fn identity(row: &Row) -> Result<Identity> {
    Ok(Identity { zone: ZoneId(row.get(0)?), player: PlayerId(row.get(1)?) })
}

/// For how much longer.
pub fn bars(
    db: &mut dyn Sql,
    since_1970: Duration,
    players: &[Identity],
) -> Result<BTreeMap<Identity, Duration>> {
    let sql = "SELECT zone, player, until - $1 FROM bars WHERE until > $1 AND";
    about(db, sql, &values![millis(since_1970)], players)?.iter().map(bar).collect()
}

fn bar(row: &Row) -> Result<(Identity, Duration)> {
    Ok((identity(row)?, Duration::from_millis(row.get(2)?)))
}

pub fn spots(db: &mut dyn Sql, players: &[Identity]) -> Result<BTreeMap<Identity, Spot>> {
    let read = |row: &Row| {
        let position = Point { x: row.get(4)?, y: row.get(5)?, z: row.get(6)? };
        let pose = Pose { position, facing: Facing::round(row.get(7)?).unwrap_or_default() };
        let (scene, at) = (SceneId(row.get(2)?), Duration::from_millis(row.get(8)?));
        Ok((identity(row)?, Spot { scene, line: row.get(3)?, pose, at }))
    };
    let sql = "SELECT zone, player, scene, line, x, y, z, facing, at FROM positions WHERE";
    about(db, sql, &[], players)?.iter().map(read).collect()
}

pub fn place(db: &mut dyn Sql, spots: BTreeMap<Identity, Spot>) -> Result<()> {
    let row = |(Identity { zone, player }, Spot { scene, line, pose, at })| {
        let Pose { position: Point { x, y, z }, facing } = pose;
        values![zone.0, player.0, scene.0, line, x, y, z, facing.degrees(), millis(at)]
    };
    let sql = "INSERT INTO positions VALUES {} ON CONFLICT (zone, player) DO UPDATE SET
               scene = excluded.scene, line = excluded.line, x = excluded.x, y = excluded.y, z = excluded.z,
               facing = excluded.facing, at = excluded.at";
    db.for_all(sql, &[], spots.into_iter().map(row)).map(drop)
}

pub fn prune(db: &mut dyn Sql, now: i64) -> Result<()> {
    db.run("DELETE FROM bars WHERE until < $1", &values![now])
}
