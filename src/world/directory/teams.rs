//! The teams, and which one each player is in. Teams do not depend on who is logged in.

use ahash::AHashMap;
use tickshard_proto::wire::{self, Reason};
use tickshard_proto::{TeamId, ZoneId};

use crate::messages::Identity;
use crate::world::command::{Code, CommandError, Field, Team};

const MOST_TEAMS: usize = 500_000;

#[derive(Default)]
pub struct Teams {
    teams: AHashMap<TeamId, Team>,
    by_member: AHashMap<Identity, TeamId>,
    by_code: AHashMap<(ZoneId, Code), TeamId>,
}

impl Teams {
    pub fn id_of(&self, member: Identity) -> Option<TeamId> {
        self.by_member.get(&member).copied()
    }

    pub fn of(&self, member: Identity) -> Option<&Team> {
        self.id_of(member).map(|id| &self.teams[&id])
    }

    pub fn with_code(&self, zone: ZoneId, code: Code) -> Option<(TeamId, &Team)> {
        self.by_code.get(&(zone, code)).map(|id| (*id, &self.teams[id]))
    }

    /// What a player's client is told of its team.
    pub fn notice_for(&self, member: Identity) -> Option<wire::Team> {
        self.id_of(member).map(|id| self.teams[&id].notice(id))
    }

    pub fn zone(&self, id: TeamId) -> Option<ZoneId> {
        self.teams.get(&id).map(|team| team.zone)
    }

    /// Whether `team` may be created, or replace the team that has its id.
    pub fn check(&self, id: TeamId, team: &Team) -> Result<(), CommandError> {
        let refuse = |reason, detail| Err(CommandError::refused(reason, Field::Members, detail));
        team.check_zone(self.zone(id))?;
        for member in team.identities() {
            if let Some(other) = self.id_of(member).filter(|&other| other != id) {
                let detail = format!("player {} is in team {other}", member.player);
                return refuse(Reason::NotAllowed, detail);
            }
        }
        if self.zone(id).is_none() && self.teams.len() >= MOST_TEAMS {
            return refuse(
                Reason::Overloaded,
                format!("there are {MOST_TEAMS} teams; delete some"),
            );
        }
        Ok(())
    }

    /// Adds a team whose id is not in use.
    pub fn insert(&mut self, id: TeamId, team: Team) {
        self.by_member.extend(team.identities().map(|member| (member, id)));
        self.by_code.extend(team.code.map(|code| ((team.zone, code), id)));
        self.teams.insert(id, team);
    }

    pub fn remove(&mut self, id: TeamId) -> Option<Team> {
        let team = self.teams.remove(&id)?;
        team.identities().for_each(|member| _ = self.by_member.remove(&member));
        team.code.map(|code| self.by_code.remove(&(team.zone, code)));
        Some(team)
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::PlayerId;

    use super::*;

    fn team(zone: u32, members: &[u64]) -> Team {
        let members = Vec::from_iter(members.iter().copied().map(PlayerId));
        Team { zone: ZoneId(zone), leader: members[0], members, mounts: Vec::new(), code: None }
    }

    #[test]
    fn a_player_is_in_one_team_and_a_team_stays_in_its_zone() {
        let mut teams = Teams::default();
        teams.insert(TeamId(1), team(1, &[1, 2]));
        let cause = |teams: &Teams, id, team| match teams.check(TeamId(id), &team) {
            Err(CommandError::Refused(_, field)) => Some(field),
            _ => None,
        };
        assert_eq!(cause(&teams, 1, team(1, &[2, 3])), None);
        assert_eq!(cause(&teams, 2, team(1, &[2, 3])), Some(Field::Members));
        assert_eq!(cause(&teams, 1, team(2, &[5])), Some(Field::Zone));

        teams.remove(TeamId(1));
        assert_eq!(cause(&teams, 2, team(1, &[2, 3])), None);
    }
}
