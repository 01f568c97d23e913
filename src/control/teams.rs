//! `PUT` and `DELETE /v1/teams/{id}`.

use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use tickshard_proto::{PlayerId, TeamId, ZoneId};
use utoipa::ToSchema;

use super::api::Api;
use super::body::{Body, PathId};
use super::problem::Problem;
use super::values::Id;
use crate::world::command::{Command, Mount, Team};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTeam {
    #[schema(default = 1)]
    zone: Option<u32>,
    /// The default is the first member.
    leader: Option<Id>,
    #[schema(min_items = 1, max_items = 10)]
    members: Vec<Id>,
    #[serde(default)]
    mounts: Vec<NewMount>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `driver` and `passenger`")]
struct NewMount {
    driver: Id,
    passenger: Id,
    #[serde(default)]
    driver_goes_alone: bool,
}

impl NewTeam {
    fn read(self) -> Result<Team, Problem> {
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
        let leader = leader.unwrap_or(members[0]);
        if !members.contains(&leader) {
            return Err(Problem::invalid("leader", "expected one of `members`"));
        }
        let mut on_foot = members.clone();
        for (index, mount) in mounts.iter().enumerate() {
            for (field, rider) in [("driver", mount.driver), ("passenger", mount.passenger)] {
                let wrong = || {
                    Problem::invalid(
                        format!("mounts[{index}].{field}"),
                        "expected a member with no other seat on a mount",
                    )
                };
                on_foot
                    .remove(on_foot.iter().position(|&member| member == rider).ok_or_else(wrong)?);
            }
        }
        let mount = |mount: NewMount| Mount {
            driver: PlayerId(mount.driver.0),
            passenger: PlayerId(mount.passenger.0),
            driver_goes_alone: mount.driver_goes_alone,
        };
        Ok(Team {
            zone: ZoneId(zone.unwrap_or(1)),
            leader: PlayerId(leader.0),
            members: members.into_iter().map(|id| PlayerId(id.0)).collect(),
            mounts: mounts.into_iter().map(mount).collect(),
        })
    }
}

/// Create or replace a team
#[utoipa::path(put, path = "/v1/teams/{id}", params(PathId), request_body = NewTeam, responses((status = 204, description = "It is set.")))]
pub async fn put_team(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<NewTeam>,
) -> Result<StatusCode, Problem> {
    api.send::<()>(Command::SetTeam(TeamId(id), body.read()?)).await?;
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
