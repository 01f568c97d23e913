//! `PUT` and `DELETE /v1/teams/{id}`.

use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{PlayerId, ZoneId};

use utoipa::ToSchema;

use super::api::{Api, promise};
use super::body::{Body, PathId};
use super::problem::Problem;
use super::values::Id;
use crate::scene::TeamId;
use crate::world::{Mount, Team, World};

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
    pub fn read(self) -> Result<Team, Problem> {
        let NewTeam { zone, leader, members, mounts } = self;
        if !(1..=Team::MOST_MEMBERS).contains(&members.len()) {
            return Err(Problem::invalid(
                "members",
                format!("expected 1 to {} players", Team::MOST_MEMBERS),
            ));
        }
        if let Some(index) = (0..members.len()).find(|&it| members[..it].contains(&members[it])) {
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
                on_foot.remove(on_foot.iter().position(|&it| it == rider).ok_or_else(wrong)?);
            }
        }
        let mount = |it: NewMount| Mount {
            driver: PlayerId(it.driver.0),
            passenger: PlayerId(it.passenger.0),
            driver_goes_alone: it.driver_goes_alone,
        };
        Ok(Team {
            zone: ZoneId(zone.unwrap_or(1)),
            leader: PlayerId(leader.0),
            members: members.into_iter().map(|id| PlayerId(id.0)).collect(),
            mounts: mounts.into_iter().map(mount).collect(),
        })
    }
}

/// A team stays in its zone, which is `now` if it exists.
pub fn check_zone(team: &Team, now: Option<ZoneId>) -> Result<(), Problem> {
    let Some(zone) = now.filter(|&zone| zone != team.zone) else { return Ok(()) };
    let detail = format!("a team of zone {zone} has this id; dissolve it first");
    Err(Problem::refused(Refusal::new(Reason::NotAllowed, detail), "zone"))
}

/// Create or replace a team
#[utoipa::path(put, path = "/v1/teams/{id}", params(PathId), request_body = NewTeam, responses((status = 204, description = "It is set.")))]
pub async fn put_team(
    State(api): State<Api>,
    PathId(id): PathId,
    Body(body): Body<NewTeam>,
) -> Result<StatusCode, Problem> {
    let team = body.read()?;
    change(&api, move |world| {
        check_zone(&team, world.zone_of_team(TeamId(id)))?;
        world.set_team(TeamId(id), team).map_err(|it| Problem::refused(it, "members"))
    })
    .await
}

/// Dissolve a team
#[utoipa::path(delete, path = "/v1/teams/{id}", params(PathId), responses((status = 204, description = "It is gone.")))]
pub async fn delete_team(
    State(api): State<Api>,
    PathId(id): PathId,
) -> Result<StatusCode, Problem> {
    change(&api, move |world| {
        world.remove_team(TeamId(id)).then_some(()).ok_or_else(|| Problem::missing("team", id))
    })
    .await
}

/// It answers once the change is stored.
async fn change(
    api: &Api,
    change: impl FnOnce(&mut World) -> Result<(), Problem> + Send + 'static,
) -> Result<StatusCode, Problem> {
    let changed =
        api.ask(
            |world, _| {
                if world.sends_all_on() { Err(Problem::zone_moving()) } else { change(world) }
            },
        );
    changed.await??;
    let (reply, stored) = promise();
    api.ask(|world, _| world.when_stored(|it| reply.send(it))).await?;
    let unstored =
        |why| Problem::unavailable("store", format!("it is changed, but not stored yet: {why}"));
    stored.get().await?.map_err(unstored)?;
    Ok(StatusCode::NO_CONTENT)
}
