//! Teams and their mounts, as the backend sets them. They do not depend on who is logged in.

use ahash::AHashMap;
use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{PlayerId, ZoneId};

use super::{Outcome, World, Write};
use crate::messages::{Identity, PlayerOrder, congested};
use crate::scene::TeamId;

const MOST_TEAMS: usize = 500_000;

#[derive(Clone)]
pub struct Team {
    pub zone: ZoneId,
    pub leader: PlayerId,
    /// The leader is one of them.
    pub members: Vec<PlayerId>,
    pub mounts: Vec<Mount>,
}

/// Two members who move together whenever they are in one instance.
#[derive(Clone, Copy)]
pub struct Mount {
    pub driver: PlayerId,
    pub passenger: PlayerId,
    /// The driver goes even if the passenger cannot.
    pub driver_goes_alone: bool,
}

impl Team {
    pub const MOST_MEMBERS: usize = 10;

    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.members.iter().map(|&player| Identity { zone: self.zone, player })
    }
}

#[derive(Default)]
pub struct Teams {
    teams: AHashMap<TeamId, Team>,
    of: AHashMap<Identity, TeamId>,
}

impl Teams {
    pub fn zone(&self, id: TeamId) -> Option<ZoneId> {
        self.teams.get(&id).map(|team| team.zone)
    }

    pub fn of(&self, identity: Identity) -> Option<(TeamId, &Team)> {
        self.of.get(&identity).map(|id| (*id, &self.teams[id]))
    }
}

impl World {
    pub fn team_of(&self, identity: Identity) -> Option<TeamId> {
        self.teams.of(identity).map(|(id, _)| id)
    }

    pub fn zone_of_team(&self, id: TeamId) -> Option<ZoneId> {
        self.teams.zone(id)
    }

    /// Creates or replaces a team.
    pub fn set_team(&mut self, id: TeamId, team: Team) -> Result<(), Refusal> {
        let taken = team
            .identities()
            .find_map(|it| Some((it, self.teams.of(it)?.0)).filter(|it| it.1 != id));
        if let Some((Identity { player, .. }, TeamId(other))) = taken {
            return Err(Refusal::new(
                Reason::NotAllowed,
                format!("player {player} is in team {other}"),
            ));
        }
        if self.journal.is_overfull() {
            return Err(congested());
        }
        if self.teams.zone(id).is_none() && self.teams.teams.len() >= MOST_TEAMS {
            return Err(Refusal::new(
                Reason::Overloaded,
                format!("there are {MOST_TEAMS} teams; delete some"),
            ));
        }
        self.store_then(Write::Team(id, Box::new(team.clone())), move |world, outcome| {
            if outcome == Outcome::Taken && world.take_team(id).is_some() {
                tracing::warn!(
                    team = id.0,
                    "a team is dissolved, since one of another zone has its id"
                );
            }
        });
        self.put_team(id, team);
        Ok(())
    }

    /// False if there is no such team.
    pub fn remove_team(&mut self, id: TeamId) -> bool {
        self.take_team(id).map(|team| self.store(Write::Disband(id, team.zone))).is_some()
    }

    /// Takes a team that the store has.
    pub fn put_team(&mut self, id: TeamId, team: Team) {
        self.take_team(id);
        for identity in team.identities() {
            self.teams.of.insert(identity, id);
            self.order(identity, PlayerOrder::Team(Some(id)));
        }
        self.teams.teams.insert(id, team);
    }

    fn take_team(&mut self, id: TeamId) -> Option<Team> {
        let team = self.teams.teams.remove(&id)?;
        for identity in team.identities() {
            self.teams.of.remove(&identity);
            self.to_review.insert(identity);
            self.order(identity, PlayerOrder::Team(None));
        }
        Some(team)
    }
}
