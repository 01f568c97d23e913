//! The tables `bars` and `positions`: who may not log in, and where each player was last. The other
//! tables that are keyed by zone and player share the two helpers at the end.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::{PlayerId, SceneId, ZoneId};

use super::handle::Store;
use super::records::timestamp;
use super::sql::{Row, Sql, Value, millis, values};
use super::transaction::Transaction;
use crate::base::store_error::Result;
use crate::messages::Identity;
use crate::scene::Pose;
use crate::world::SavedPosition;

/// Returns every player who is barred, and for how much longer.
pub fn active_bars(store: &Store, since_1970: Duration) -> Result<Vec<(Identity, Duration)>> {
    let sql = "SELECT zone, player, until - $1 FROM bars WHERE until > $1";
    store.read(|db| db.query(sql, &values![millis(since_1970)]))?.iter().map(read_bar).collect()
}

/// Returns the bars that match `zone` and `player`, where those are given. Each comes with the time
/// at which it ends, and the one that ends last is first.
pub fn find_bars(
    store: &Store,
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
    let rows = store.read(|db| db.query(&sql, &values))?;
    rows.iter().map(|row| Ok((read_identity(row)?, timestamp(row.get(2)?)))).collect()
}

/// Returns those of `players` who are barred, and for how much longer.
pub(super) fn bars_of(
    db: &mut dyn Sql,
    since_1970: Duration,
    players: &[Identity],
) -> Result<BTreeMap<Identity, Duration>> {
    let sql = "SELECT zone, player, until - $1 FROM bars WHERE until > $1 AND {players}";
    query_for(db, sql, &values![millis(since_1970)], players)?.iter().map(read_bar).collect()
}

/// Replaces any bar that the player has, so a time in the past lifts it.
pub(super) fn set_bar(tx: &mut Transaction, who: Identity, until: i64) -> Result<()> {
    tx.changed_players.insert(who);
    let sql =
        "INSERT INTO bars VALUES ($1, $2, $3) ON CONFLICT (zone, player) DO UPDATE SET until = $3";
    tx.db.run(sql, &values![who.zone.0, who.player.0, until])
}

pub(super) fn prune_bars(db: &mut dyn Sql, now: i64) -> Result<()> {
    db.run("DELETE FROM bars WHERE until < $1", &values![now])
}

fn read_bar(row: &Row) -> Result<(Identity, Duration)> {
    Ok((read_identity(row)?, Duration::from_millis(row.get(2)?)))
}

pub(super) fn positions_of(
    db: &mut dyn Sql,
    who: &[Identity],
) -> Result<BTreeMap<Identity, SavedPosition>> {
    let read = |row: &Row| {
        let position = Point { x: row.get(4)?, y: row.get(5)?, z: row.get(6)? };
        let pose = Pose { position, facing: Facing::round(row.get(7)?).unwrap_or_default() };
        let (scene, at) = (SceneId(row.get(2)?), Duration::from_millis(row.get(8)?));
        Ok((read_identity(row)?, SavedPosition { scene, line: row.get(3)?, pose, at }))
    };
    let sql =
        "SELECT zone, player, scene, line, x, y, z, facing, at FROM positions WHERE {players}";
    query_for(db, sql, &[], who)?.iter().map(read).collect()
}

pub(super) fn save_positions(
    db: &mut dyn Sql,
    positions: BTreeMap<Identity, SavedPosition>,
) -> Result<()> {
    let row = |(Identity { zone, player }, SavedPosition { scene, line, pose, at })| {
        let Pose { position: Point { x, y, z }, facing } = pose;
        values![zone.0, player.0, scene.0, line, x, y, z, facing.degrees(), millis(at)]
    };
    let sql = "INSERT INTO positions VALUES {} ON CONFLICT (zone, player) DO UPDATE SET
               scene = excluded.scene, line = excluded.line, x = excluded.x, y = excluded.y, z = excluded.z,
               facing = excluded.facing, at = excluded.at";
    db.for_all(sql, &[], positions.into_iter().map(row)).map(drop)
}

/// Runs a statement in which `{players}` stands for the condition that a row is about one of
/// `players`. It runs zone by zone, and returns the rows of all zones.
pub(super) fn query_for(
    db: &mut dyn Sql,
    sql: &str,
    values: &[Value],
    players: &[Identity],
) -> Result<Vec<Row>> {
    let condition = format!("zone = ${} AND player IN ({{}})", values.len() + 1);
    let sql = sql.replace("{players}", &condition);
    let (mut players, mut rows) = (players.to_vec(), Vec::new());
    players.sort_unstable();
    players.dedup();
    for in_zone in players.chunk_by(|a, b| a.zone == b.zone) {
        let values = [values, &values![in_zone[0].zone.0]].concat();
        rows.extend(db.for_all(&sql, &values, in_zone.iter().map(|who| values![who.player.0]))?);
    }
    Ok(rows)
}

/// Reads a row that begins with `zone, player`.
pub(super) fn read_identity(row: &Row) -> Result<Identity> {
    Ok(Identity { zone: ZoneId(row.get(0)?), player: PlayerId(row.get(1)?) })
}
