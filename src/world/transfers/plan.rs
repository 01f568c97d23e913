//! Planning a transfer: who goes along, which copy takes them all, and whether each may enter.
//!
//! Planning changes nothing, so either everyone gets a place or nobody does.

use tickshard_proto::wire::{self, Reason, transfer::Destination};
use tickshard_proto::{PlayerId, SceneId};

use crate::config::SceneKind;
use crate::messages::Identity;
use crate::messages::Standpoint;
use crate::world::admission::{Applicant, Grant, Requirement};
use crate::world::command::{Authority, Choice, CommandError, Field};
use crate::world::directory::{Directory, Vacancy};
use crate::world::shards::Shards;
use crate::world::targets::{Arrival, Origin, Target};

/// A transfer that has passed every check.
pub struct Plan {
    pub vacancy: Vacancy,
    pub arrival: Arrival,
    /// Who goes. The player who asked comes first.
    pub movers: Vec<(Identity, Grant)>,
    /// The first mover is a driver who goes even if its passenger cannot.
    pub may_go_alone: bool,
    pub authority: Authority,
}

/// Plans one transfer, which `leader` has asked for or has been ordered to make.
pub struct Planner<'a> {
    pub directory: &'a Directory,
    pub shards: &'a Shards,
    pub leader: Identity,
    pub with_team: bool,
    pub authority: Authority,
}

type Planned = Result<Plan, CommandError>;

impl Planner<'_> {
    /// Plans what a client asks for, `from` where it stands.
    pub fn requested(&self, destination: Option<Destination>, from: &Standpoint) -> Planned {
        let (leader, team) = (self.leader.player, self.directory.teams.of(self.leader));
        if self.with_team && team.is_none_or(|team| team.leader != leader) {
            return refuse(Reason::NotAllowed, Field::Id, "only a team's leader can move it");
        }
        let ride = team.and_then(|team| team.mounts.iter().find(|mount| mount.passenger == leader));
        if !self.with_team && ride.is_some_and(|mount| self.is_with_leader(mount.driver)) {
            return refuse(Reason::NotAllowed, Field::Id, "a passenger goes where its driver does");
        }
        match destination {
            None => refuse(Reason::NotFound, Field::Scene, "the request names no destination"),
            Some(Destination::Back(_)) => self.back(),
            Some(Destination::Portal(id)) => {
                let leader = self.applicant(self.leader);
                self.with_company(Target::through_portal(self.directory, leader, id, from)?, false)
            }
            Some(Destination::Scene(wire::SceneChoice { scene, line, guild })) => {
                let here = self.directory.instance_of(self.leader).instance.scene;
                let scene = if scene == 0 { here } else { SceneId(scene) };
                self.chosen(&Choice { scene, line, guild, ..Choice::default() })
            }
        }
    }

    pub fn chosen(&self, choice: &Choice) -> Planned {
        let origin = if self.with_team { Origin::SceneWithTeam } else { Origin::Scene };
        let leader = self.applicant(self.leader);
        let target = Target::chosen(self.directory, leader, origin, choice, self.authority)?;
        self.with_company(target, false)
    }

    /// Plans the way back to the leader's last main scene or, if that is full, to the first scene.
    pub fn back(&self) -> Planned {
        if self.directory.instance_of(self.leader).settings.kind == SceneKind::Main {
            return refuse(
                Reason::NotAllowed,
                Field::Back,
                "the player is in a main scene already",
            );
        }
        let detail = "the player meets the conditions of neither its last main scene nor the first";
        let mut plan = refuse(Reason::Condition, Field::Back, detail);
        for home in self.homes() {
            plan = self.with_company(home, true);
            match &mut plan {
                Err(CommandError::Refused(refusal, field)) if refusal.reason() != Reason::Busy => {
                    *field = Field::Back;
                    if refusal.reason() != Reason::Full {
                        break;
                    }
                }
                _ => break,
            }
        }
        plan
    }

    /// Plans the way home for the leader alone, who cannot stay where it is.
    pub fn eviction(&self) -> Option<Plan> {
        self.homes().into_iter().find_map(|home| self.plan(&home, &[self.leader.player], true).ok())
    }

    /// Plans for the leader and for those who go with it: its team, or its passenger.
    fn with_company(&self, target: Target, goes_home: bool) -> Planned {
        let (mut movers, mut may_go_alone) = (vec![self.leader.player], false);
        match self.directory.teams.of(self.leader) {
            None => {}
            Some(team) if self.with_team => {
                let is_online_mate = |mate: &Identity| {
                    *mate != self.leader
                        && self.directory.sessions.contains(*mate)
                        && self.directory.instance_of(*mate).settings.kind != SceneKind::Lobby
                };
                movers.extend(team.identities().filter(is_online_mate).map(|mate| mate.player));
            }
            Some(team) => {
                if let Some(mount) = team.mounts.iter().find(|mount| mount.driver == movers[0]) {
                    movers
                        .extend(Some(mount.passenger).filter(|&rider| self.is_with_leader(rider)));
                    may_go_alone = mount.driver_goes_alone;
                }
            }
        }
        let plan = match self.plan(&target, &movers, goes_home) {
            Err(_) if may_go_alone => self.plan(&target, &movers[..1], goes_home),
            plan => plan,
        };
        Ok(Plan { may_go_alone, ..plan? })
    }

    fn plan(&self, target: &Target, players: &[PlayerId], goes_home: bool) -> Planned {
        let (zone, instances) = (self.leader.zone, &self.directory.instances);
        let vacancy =
            instances.find(self.shards, (zone, target.scene), &target.selector, players)?;
        let movers = players.iter().map(|&player| Identity { zone, player });
        let movers = movers.map(|mover| Ok((mover, self.check_mover(mover, &vacancy, goes_home)?)));
        let movers = movers.collect::<Result<_, CommandError>>()?;
        let (arrival, authority) = (target.arrival, self.authority);
        Ok(Plan { vacancy, arrival, movers, may_go_alone: false, authority })
    }

    /// Whether one player may go where the leader is going. Nobody's rights are lent to another.
    fn check_mover(
        &self,
        mover: Identity,
        to: &Vacancy,
        goes_home: bool,
    ) -> Result<Grant, CommandError> {
        let Self { directory, leader, authority, .. } = *self;
        let (session, from) = (&directory.sessions[mover], directory.instance_of(mover));
        if from.settings.kind == SceneKind::Lobby {
            let detail = format!("player {} has logged in with no scene", mover.player);
            return refuse(Reason::NotAllowed, Field::Id, detail);
        }
        let is_on_leaders_map = matches!(from.settings.kind, SceneKind::Main | SceneKind::Phase)
            && directory.map_of(mover) == directory.map_of(leader);
        if to.settings.kind == SceneKind::Phase && !is_on_leaders_map {
            let what = "is not in the main scene that the phase is entered from";
            return refuse(
                Reason::NotAllowed,
                Field::Scene,
                format!("player {} {what}", mover.player),
            );
        }
        if authority != Authority::Forced && session.transfer.is_under_way() {
            return refuse(
                Reason::Busy,
                Field::Id,
                format!("player {} is in a transfer", mover.player),
            );
        }
        let is_in_scene = from.instance.scene == to.scene;
        // The leader's homes have been checked already.
        let returns = goes_home && (mover == leader || session.rights.waived == Some(to.scene));
        let requirement = Requirement::Entry {
            is_clients_choice: authority == Authority::Client
                && !(is_in_scene && from.label == to.label),
            has_conditions: authority != Authority::Forced && !returns && !is_in_scene,
        };
        let grant = self.applicant(mover).admit(&to.label, &to.settings, requirement);
        grant.map_err(|refusal| CommandError::Refused(refusal, Field::Scene))
    }

    fn homes(&self) -> Vec<Target> {
        Target::homes(self.directory, self.applicant(self.leader))
    }

    fn applicant(&self, identity: Identity) -> Applicant<'_> {
        self.directory.applicant(identity, &self.directory.sessions[identity].rights)
    }

    fn is_with_leader(&self, player: PlayerId) -> bool {
        let sessions = &self.directory.sessions;
        let other = sessions.get(Identity { player, ..self.leader });
        other.is_some_and(|other| other.place.instance == sessions[self.leader].place.instance)
    }
}

fn refuse<T>(reason: Reason, field: Field, detail: impl Into<String>) -> Result<T, CommandError> {
    Err(CommandError::refused(reason, field, detail))
}
