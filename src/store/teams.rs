//! The table `teams`. A single host reads all of it when it starts. A cluster's host reads a zone's
//! teams when it is given the zone.

use serde::{Deserialize, Serialize};
use tickshard_proto::{PlayerId, ZoneId};

use super::handle::Store;
use super::sql::{Json, Row, Sql, values};
use crate::base::store_error::Result;
use crate::world::Outcome;
use crate::world::command::{Code, Mount, Team};
use tickshard_proto::TeamId;

/// The JSON in the column `team`.
#[derive(Deserialize, Serialize)]
struct StoredTeam {
    leader: u64,
    members: Vec<u64>,
    /// Each mount is its driver, its passenger, and whether the driver goes alone.
    mounts: Vec<(u64, u64, bool)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    code: Option<Code>,
}

pub fn all(store: &Store) -> Result<Vec<(TeamId, Team)>> {
    let sql = "SELECT id, zone, team FROM teams ORDER BY id";
    store.read(|db| db.query(sql, &[])?.iter().map(read_team).collect())
}

pub fn get(store: &Store, id: TeamId) -> Result<Option<Team>> {
    let row = store
        .read(|db| db.row("SELECT id, zone, team FROM teams WHERE id = $1", &values![id.0]))?;
    row.map(|row| Ok(read_team(&row)?.1)).transpose()
}

pub(super) fn of_zone(db: &mut dyn Sql, zone: ZoneId) -> Result<Vec<(TeamId, Team)>> {
    let sql = "SELECT id, zone, team FROM teams WHERE zone = $1 ORDER BY id";
    db.query(sql, &values![zone.0])?.iter().map(read_team).collect()
}

/// Adds or replaces a team, unless a team of another zone has its id.
pub(super) fn set(db: &mut dyn Sql, id: TeamId, team: &Team) -> Result<Outcome> {
    let mount = |mount: &Mount| (mount.driver.0, mount.passenger.0, mount.driver_goes_alone);
    let stored = StoredTeam {
        leader: team.leader.0,
        members: team.members.iter().map(|member| member.0).collect(),
        mounts: team.mounts.iter().map(mount).collect(),
        code: team.code,
    };
    let sql = "INSERT INTO teams VALUES ($1, $2, $3)
               ON CONFLICT (id) DO UPDATE SET team = $3 WHERE teams.zone = $2 RETURNING id";
    let row = db.row(sql, &values![id.0, team.zone.0, Json(stored)])?;
    Ok(if row.is_some() { Outcome::Stored } else { Outcome::Taken })
}

pub(super) fn remove(db: &mut dyn Sql, id: TeamId, zone: ZoneId) -> Result<()> {
    db.run("DELETE FROM teams WHERE id = $1 AND zone = $2", &values![id.0, zone.0])
}

fn read_team(row: &Row) -> Result<(TeamId, Team)> {
    let Json(StoredTeam { leader, members, mounts, code }) = row.get(2)?;
    let mount = |(driver, passenger, driver_goes_alone)| Mount {
        driver: PlayerId(driver),
        passenger: PlayerId(passenger),
        driver_goes_alone,
    };
    let team = Team {
        zone: ZoneId(row.get(1)?),
        leader: PlayerId(leader),
        members: members.into_iter().map(PlayerId).collect(),
        mounts: mounts.into_iter().map(mount).collect(),
        code,
    };
    Ok((TeamId(row.get(0)?), team))
}
