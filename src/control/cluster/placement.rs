//! The calls that put something on a host: a room on the least loaded, and a team where its zone is or will be.

use std::time::Duration;

use tickshard_proto::ZoneId;
use tokio::time::Instant;

use super::Relay;
use super::post::{Http, Unanswered};
use crate::base::stats::SEAT_LOAD;
use crate::control::body::Body;
use crate::control::problem::Problem;
use crate::control::teams::{NewTeam, check_zone};
use crate::scene::TeamId;
use crate::world::{Home, HostId};

/// A host that has not collected a room by then is passed over.
const COLLECTING: Duration = Duration::from_secs(1);
/// How long a zone that is between hosts is waited for, and how often it is looked for.
const MOVING: Duration = Duration::from_secs(4);
const LOOKING: Duration = Duration::from_millis(100);

impl Relay {
    pub(super) async fn place_room(&self, call: Http) -> Http {
        if self.cluster.database().is_cut_off() {
            return Problem::cut_off().into();
        }
        let seats = call.json()["seats"].as_array().map_or(0, Vec::len);
        let mut tried = Vec::new();
        while let Some(host) = self.least_loaded(seats, &tried) {
            match self.try_on(host, call.clone(), COLLECTING).await {
                Ok(answer) if answer.is_unavailable(&["draining", "overloaded"]) => {}
                // A host of the release before has no route for the rules' rooms.
                Ok(answer) if answer.status == 404 => {}
                Ok(answer) => return answer,
                Err(Unanswered::Withdrawn(_)) => self.pass_over(host),
                Err(Unanswered::InDoubt(problem)) => return problem.into(),
            }
            tried.push(host);
        }
        // It says why not, or answers a repeat.
        self.on(None, call).await
    }

    pub(super) async fn put_team(&self, id: TeamId, call: Http) -> Result<Http, Problem> {
        // What is refused is to place no zone.
        let team = Body::<NewTeam>::parse(&call.body)?.0.read()?;
        check_zone(&team, self.look_up(move |database| database.zone_of_team(id)).await?)?;
        self.at_home(team.zone, call).await
    }

    pub(super) async fn delete_team(&self, id: TeamId, call: Http) -> Result<Http, Problem> {
        let zone = self.look_up(move |database| database.zone_of_team(id)).await?;
        self.at_home(zone.ok_or_else(|| Problem::missing("team", id.0))?, call).await
    }

    async fn at_home(&self, zone: ZoneId, call: Http) -> Result<Http, Problem> {
        let (call, deadline) = (Http { zone: Some(zone.0), ..call }, Instant::now() + MOVING);
        while Instant::now() < deadline {
            let host = match self.api.ask(move |world, _| world.has_zone(zone)).await? {
                true => Some(self.own()),
                false => match self.look_up(move |database| database.home(zone)).await? {
                    Home::Here(_) => Some(self.own()),
                    Home::There(host, _) => Some(host),
                    Home::Unsettled => None,
                },
            };
            if let Some(host) = host {
                let answer = self.on(Some(host), call.clone()).await;
                if !answer.is_unavailable(&["zone_moving"]) {
                    return Ok(answer);
                }
            }
            tokio::time::sleep(LOOKING).await;
        }
        Err(Problem::zone_moving())
    }

    /// The room counts toward its load at once, since the host's own word of that takes a second or two.
    fn least_loaded(&self, seats: usize, tried: &[HostId]) -> Option<HostId> {
        let mut hosts = self.cluster.hosts();
        let willing = hosts.iter_mut().filter(|it| it.takes_work() && !tried.contains(&it.id));
        let host = willing.min_by_key(|it| it.report.load)?;
        host.report.load += SEAT_LOAD * seats as u64 / host.shards as u64;
        Some(host.id)
    }

    /// Until the next renewal tells whether it has fallen silent.
    fn pass_over(&self, host: HostId) {
        self.cluster
            .hosts()
            .iter_mut()
            .filter(|it| it.id == host)
            .for_each(|it| it.report.load = u64::MAX / 2);
    }
}
