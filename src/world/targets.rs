//! From what was asked for to a target: which copy of which scene, and where in it. Nothing here
//! changes anything, so a refusal leaves no trace.

use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{InstanceId, SceneId};

use super::World;
use super::instances::{Entry, Label, Wanted};
use super::players::{Player, Rights};
use crate::config::{PortalKind, SceneKind};
use crate::messages::Identity;
use crate::scene::{Landing, Pose};

/// Who wants a transfer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    Client,
    /// It may also send players into instances, phases and any guild's scene.
    Backend,
    /// As the backend, for the rules of the player's own instance, which are not asked about it.
    Rules,
    /// As the backend, and it skips conditions and overrides a transfer that is under way.
    Forced,
}

/// A scene that was asked for, and what was said of the copy and the spot.
#[derive(Clone, Default)]
pub struct Choice {
    pub scene: SceneId,
    /// 0: any.
    pub line: u32,
    pub guild: Option<u64>,
    pub key: Option<String>,
    pub position: Option<Point>,
    pub facing: Option<Facing>,
    /// A phase is then the team's.
    pub for_team: bool,
}

pub struct Target {
    pub scene: SceneId,
    pub wanted: Wanted,
    pub arrival: Arrival,
}

impl Target {
    pub fn exact(scene: SceneId, wanted: Wanted, landing: Landing) -> Self {
        Self { scene, wanted, arrival: Arrival::Exact(landing) }
    }
}

#[derive(Clone, Copy)]
pub enum Arrival {
    Exact(Landing),
    /// What is `None` is the spawn's. That is known only with the copy, which may be older than the tables.
    Scattered {
        centre: Option<Point>,
        facing: Option<Option<Facing>>,
    },
}

impl Arrival {
    pub fn at_spawn(facing: Option<Facing>) -> Self {
        Self::Scattered { centre: None, facing: facing.map(Some) }
    }
}

impl World {
    /// `from` is `None` for a login.
    pub(super) fn target(
        &self,
        identity: Identity,
        rights: &Rights,
        from: Option<&Entry>,
        choice: &Choice,
        authority: Authority,
    ) -> Result<Target, Refusal> {
        let (scene, settings) =
            (choice.scene, self.instances.settings(identity.zone, choice.scene)?);
        let refuse = |detail: &str| Err(Refusal::new(Reason::NotAllowed, detail));
        let team = self.team_of(identity).map(Label::Team);
        // One who has lost its team on the way out of that team's copy is not sent back into it.
        let is_foreign =
            |label: &Label| matches!(label, Label::Team(_)) && Some(label) != team.as_ref();
        let here = from.filter(|entry| {
            entry.instance.scene == scene && !entry.closing && !is_foreign(&entry.label)
        });
        for (given, field, kind) in [
            (choice.line != 0, "line", SceneKind::Main),
            (choice.guild.is_some(), "guild", SceneKind::Guild),
            (choice.key.is_some(), "key", SceneKind::Instance),
        ] {
            if given && settings.kind != kind {
                return refuse(&format!("`{field}` is for a scene of the kind {}", kind.word()));
            }
        }

        let wanted = match settings.kind {
            SceneKind::Main if choice.line != 0 => Wanted::Labelled(Label::Line(choice.line)),
            SceneKind::Main => {
                let lines = here.map(|entry| entry.instance.line).into_iter();
                Wanted::AnyLine(lines.chain(self.team_lines(identity, scene)).collect())
            }
            SceneKind::Guild => match choice.guild.or(rights.guild) {
                None => return refuse("this player is in no guild"),
                Some(guild) if authority == Authority::Client && !rights.may_visit(guild) => {
                    return refuse("this player is neither in that guild nor its guest");
                }
                Some(guild) => Wanted::Labelled(Label::Guild(guild)),
            },
            _ if authority == Authority::Client => {
                return refuse("only the backend sends players there");
            }
            SceneKind::Instance => {
                let label =
                    choice.key.clone().map(Label::Key).or(here.map(|it| it.label.clone())).or(team);
                label.map_or(Wanted::New, Wanted::Labelled)
            }
            SceneKind::Phase => {
                let label = team.filter(|_| choice.for_team).or(here.map(|it| it.label.clone()));
                Wanted::Labelled(label.unwrap_or(Label::Player(identity.player)))
            }
        };

        let Choice { position, facing, .. } = *choice;
        if position.is_some_and(|position| !settings.bounds.contain(position)) {
            return Err(Refusal::new(
                Reason::OutOfBounds,
                format!("the position is outside scene {scene}"),
            ));
        }
        let same_map = settings.kind == SceneKind::Phase
            || settings.kind == SceneKind::Main && from.is_some() && self.map_of(identity) == scene;
        if position.is_some() || same_map {
            return Ok(Target::exact(scene, wanted, Landing { position, facing }));
        }
        Ok(Target { scene, wanted, arrival: Arrival::at_spawn(facing) })
    }

    /// Through a portal of the tables that the player's instance was opened with.
    pub(super) fn portal_target(
        &self,
        identity: Identity,
        id: u32,
        pose: Pose,
    ) -> Result<Target, Refusal> {
        let player = &self.players[&identity];
        let from = self.instances.held(player.instance);
        let missing = || Refusal::new(Reason::NotFound, format!("this scene has no portal {id}"));
        let portal = from
            .tables
            .portal(id)
            .filter(|it| it.scene == from.instance.scene)
            .ok_or_else(missing)?;
        let within_reach =
            |at: Point| at.distance_squared(pose.position) <= i64::from(portal.reach).pow(2);
        if portal.kind != PortalKind::Minimap && !portal.position.is_some_and(within_reach) {
            return Err(Refusal::new(
                Reason::OutOfReach,
                format!("the player does not stand at portal {id}"),
            ));
        }
        let wanted = if portal.to_scene == portal.scene {
            Wanted::Labelled(from.label.clone())
        } else {
            let choice = Choice { scene: portal.to_scene, ..Choice::default() };
            self.target(identity, &player.rights, Some(from), &choice, Authority::Client)?.wanted
        };
        let arrival = Arrival::Scattered { centre: portal.to_position, facing: portal.to_facing };
        Ok(Target { scene: portal.to_scene, wanted, arrival })
    }

    /// The player's last main scene, position and facing, and failing that the first scene's spawn: those of
    /// the two that it may enter.
    pub(super) fn homes(&self, identity: Identity) -> Vec<Target> {
        let Player { instance, last_main, rights, .. } = &self.players[&identity];
        let from = self.instances.held(*instance);
        let at = |scene, line, landing| Target::exact(scene, Wanted::AnyLine(vec![line]), landing);
        let last = match from.settings.kind {
            SceneKind::Main => {
                Some(at(from.instance.scene, from.instance.line, Landing::default()))
            }
            SceneKind::Phase => last_main.map(|spot| at(spot.scene, spot.line, Landing::default())),
            _ => last_main.map(|spot| at(spot.scene, spot.line, Landing::at(spot.pose))),
        };
        let first = Choice { scene: self.instances.tables.first(), ..Choice::default() };
        last.into_iter()
            .chain(self.target(identity, rights, None, &first, Authority::Forced))
            .filter(|home| self.may_return(identity, rights, home.scene))
            .collect()
    }

    /// Where one arrival lands. This is the one place that scatters.
    pub(super) fn landing(&mut self, arrival: Arrival, instance: InstanceId) -> Landing {
        let settings = &self.instances.held(instance).settings;
        let (centre, facing) = match arrival {
            Arrival::Exact(landing) => return landing,
            Arrival::Scattered { centre, facing } => {
                (centre.unwrap_or(settings.spawn), facing.unwrap_or(settings.spawn_facing))
            }
        };
        let radius = i64::from(settings.spawn_radius);
        let mut offset =
            || (u64::from_le_bytes(self.entropy.bytes()) % (2 * radius as u64 + 1)) as i64 - radius;
        let mut offsets = std::iter::repeat_with(|| (offset(), offset()));
        let (x, z) = offsets.find(|(x, z)| x * x + z * z <= radius * radius).unwrap_or_default();
        Landing { position: Some(centre.plus(Point { x: x as i32, y: 0, z: z as i32 })), facing }
    }

    /// The lines of `scene` that a player's team mates are in or are bound for.
    fn team_lines(&self, identity: Identity, scene: SceneId) -> impl Iterator<Item = u32> {
        let mates = self.teams.of(identity).into_iter().flat_map(|(_, team)| team.identities());
        let online =
            mates.filter(move |&mate| mate != identity).filter_map(|mate| self.players.get(&mate));
        let instances = online.map(|mate| self.instances.held(mate.bound_for()).instance);
        instances.filter(move |instance| instance.scene == scene).map(|instance| instance.line)
    }
}
