//! `/v1/teams/{id}`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use tickshard_proto::{TeamId, ZoneId};
use utoipa::ToSchema;

use super::api::Api;
use super::body::{Body, PathId};
use super::problem::Problem;
use crate::base::account::Account;
use crate::store::teams;
use crate::world::command::{Command, Mount, Team};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTeam {
    #[schema(default = 1)]
    zone: Option<u32>,
    /// The default is the first member.
    leader: Option<Account>,
    #[schema(min_items = 1, max_items = 10)]
    members: Vec<Account>,
    #[serde(default)]
    mounts: Vec<NewMount>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `driver` and `passenger`")]
struct NewMount {
    driver: Account,
    passenger: Account,
    #[serde(default)]
    driver_goes_alone: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Team)]
pub struct TeamResponse {
    id: String,
    zone: u32,
    leader: String,
    members: Vec<String>,
    mounts: Vec<MountResponse>,
    /// The code by which others join, if players have made the team.
    code: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Mount)]
struct MountResponse {
    driver: String,
    passenger: String,
    driver_goes_alone: bool,
}

impl NewTeam {
    async fn read(self, api: &Api) -> Result<Team, Problem> {
        let NewTeam { zone, leader, members, mounts } = self;
        if !(1..=Team::MOST_MEMBERS).contains(&members.len()) {
            return Err(Problem::invalid(
                "members",
                format!("expected 1 to {} players", Team::MOST_MEMBERS),
            ));
        }
        if let Some(index) =
            (0..members.len()).find(|&index| members[..index].contains(&members[index]))
        {
            return Err(Problem::invalid(
                format!("members[{index}]"),
                "this player is listed twice",
            ));
        }
        let leader = leader.unwrap_or_else(|| members[0].clone());
        if !members.contains(&leader) {
            return Err(Problem::invalid("leader", "expected one of `members`"));
        }
        let mut on_foot = members.clone();
        for (index, mount) in mounts.iter().enumerate() {
            for (field, rider) in [("driver", &mount.driver), ("passenger", &mount.passenger)] {
                let wrong = || {
                    Problem::invalid(
                        format!("mounts[{index}].{field}"),
                        "expected a member with no other seat on a mount",
                    )
                };
                on_foot
                    .remove(on_foot.iter().position(|member| member == rider).ok_or_else(wrong)?);
            }
        }
        let numbers = api.accounts().register(members.clone()).await?;
        let mount = |mount: NewMount| Mount {
            driver: numbers[&mount.driver],
            passenger: numbers[&mount.passenger],
            driver_goes_alone: mount.driver_goes_alone,
        };
        Ok(Team {
            zone: ZoneId(zone.unwrap_or(1)),
            leader: numbers[&leader],
            members: members.iter().map(|member| numbers[member]).collect(),
            mounts: mounts.into_iter().map(mount).collect(),
            code: None,
        })
    }
}

/// Read a team
#[utoipa::path(get, path = "/v1/teams/{id}", params(PathId), responses((status = 200, description = "The team.", body = TeamResponse)))]
pub async fn read_team(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<Json<TeamResponse>, Problem> {
    let team = api.local.read(move |store| teams::get(store, TeamId(id))).await?;
    let Team { zone, leader, members, mounts, code } =
        team.ok_or_else(|| Problem::missing("team", id))?;
    let accounts = api.accounts().accounts_of(members.clone()).await?;
    let mount = |Mount { driver, passenger, driver_goes_alone }| MountResponse {
        driver: accounts.of(driver),
        passenger: accounts.of(passenger),
        driver_goes_alone,
    };
    Ok(Json(TeamResponse {
        id: id.to_string(),
        zone: zone.0,
        leader: accounts.of(leader),
        members: members.into_iter().map(|member| accounts.of(member)).collect(),
        mounts: mounts.into_iter().map(mount).collect(),
        code: code.map(|code| code.to_string()),
    }))
}

/// Create or replace a team
#[utoipa::path(put, path = "/v1/teams/{id}", params(PathId), request_body = NewTeam, responses((status = 204, description = "It is set.")))]
pub async fn put_team(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<NewTeam>,
) -> Result<StatusCode, Problem> {
    api.send::<()>(Command::SetTeam(TeamId(id), body.read(&api).await?)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Dissolve a team
#[utoipa::path(delete, path = "/v1/teams/{id}", params(PathId), responses((status = 204, description = "It is gone.")))]
pub async fn delete_team(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<StatusCode, Problem> {
    api.send::<()>(Command::DissolveTeam(TeamId(id))).await?;
    Ok(StatusCode::NO_CONTENT)
}
