//! From what was asked for to a target: which copy of which scene, and where in it.
//!
//! Nothing here changes the directory, so a refusal leaves no trace.

use std::task::Poll;

use tickshard_proto::SceneId;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::wire::Reason;
use tickshard_space::is_within;
use tickshard_space::map::{Doors, Search, TOLERANCE, UNIT};

use super::admission::Applicant;
use super::command::{Authority, Choice, CommandError, Field, Label};
use super::directory::{Directory, Selector};
use crate::base::entropy::Entropy;
use crate::config::{Ground, PortalKind, SceneKind, SceneSettings};
use crate::messages::{Identity, Standpoint};
use crate::scene::TargetPose;

/// The search for the way to a portal may take this many steps.
const REACH_STEPS: u32 = 20_000;

pub struct Target {
    pub scene: SceneId,
    pub selector: Selector,
    pub arrival: Arrival,
}

/// Where in the copy a player is to stand.
#[derive(Clone, Copy)]
pub enum Arrival {
    Exact(TargetPose),
    /// What is `None` is taken from the copy's spawn. That is known only once the copy is chosen,
    /// since the copy may be older than the tables.
    Scattered {
        centre: Option<Point>,
        facing: Option<Option<Facing>>,
    },
}

impl Arrival {
    pub fn at_spawn(facing: Option<Facing>) -> Self {
        Self::Scattered { centre: None, facing: facing.map(Some) }
    }

    /// Picks the position. This is the one place that scatters players.
    pub fn landing(self, settings: &SceneSettings, entropy: &mut Entropy) -> TargetPose {
        let (centre, facing) = match self {
            Self::Exact(landing) => return landing,
            Self::Scattered { centre, facing } => {
                (centre.unwrap_or(settings.spawn), facing.unwrap_or(settings.spawn_facing))
            }
        };
        let radius = i64::from(settings.spawn_radius);
        if let Some(map) = settings.ground.map() {
            // Nobody is scattered through a door, since the copy may have that shut.
            let (doors, around) = (
                Doors::all_shut(map.doors().len()),
                (map.place(centre), radius as f64 * UNIT / 100.0),
            );
            let mut below = |bound| u32::from_le_bytes(entropy.bytes()) % bound;
            let draws =
                (0..4).map(|_| map.mesh().point(map.random_place_near(&doors, around, &mut below)));
            let inside = { draws }.find(|&point| settings.ground.bounds.contains(point));
            return TargetPose { position: inside.or(Some(centre)), facing };
        }
        let mut offset =
            || (u64::from_le_bytes(entropy.bytes()) % (2 * radius as u64 + 1)) as i64 - radius;
        let mut offsets = std::iter::repeat_with(|| (offset(), offset()));
        let (x, z) = offsets.find(|(x, z)| x * x + z * z <= radius * radius).unwrap_or_default();
        TargetPose { position: Some(centre.plus(Point { x: x as i32, y: 0, z: z as i32 })), facing }
    }
}

/// Where a player sets out from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The player is in no scene, or its present scene is to be ignored.
    Outside,
    Scene,
    /// The player takes its team along, so a phase is the team's.
    SceneWithTeam,
}

impl Target {
    pub fn exact(scene: SceneId, selector: Selector, landing: TargetPose) -> Self {
        Self { scene, selector, arrival: Arrival::Exact(landing) }
    }

    /// The target of a request that names a scene.
    pub fn chosen(
        directory: &Directory,
        applicant: Applicant<'_>,
        origin: Origin,
        choice: &Choice,
        authority: Authority,
    ) -> Result<Self, CommandError> {
        let (identity, &Choice { scene, position, facing, .. }) = (applicant.identity, choice);
        let settings = directory.instances.settings(identity.zone, scene)?;
        for (is_given, field, kind) in [
            (choice.line != 0, Field::Line, SceneKind::Main),
            (choice.guild.is_some(), Field::Guild, SceneKind::Guild),
            (choice.key.is_some(), Field::Key, SceneKind::Instance),
        ] {
            if is_given && settings.kind != kind {
                let detail =
                    format!("`{}` is for a scene of the kind {}", field.name(), kind.word());
                return Err(CommandError::refused(Reason::NotAllowed, field, detail));
            }
        }
        let selector = select(directory, applicant, origin, choice, settings.kind, authority)
            .map_err(|why| CommandError::refused(Reason::NotAllowed, Field::Scene, why))?;
        if position.is_some_and(|position| !settings.ground.bounds.contains(position)) {
            let detail = format!("the position is outside scene {scene}");
            return Err(CommandError::refused(Reason::OutOfBounds, Field::Position, detail));
        }
        let stays_on_its_map = match settings.kind {
            SceneKind::Phase => true,
            SceneKind::Main => origin != Origin::Outside && directory.map_of(identity) == scene,
            SceneKind::Guild | SceneKind::Instance | SceneKind::Lobby => false,
        };
        if position.is_some() || stays_on_its_map {
            return Ok(Self::exact(scene, selector, TargetPose { position, facing }));
        }
        Ok(Self { scene, selector, arrival: Arrival::at_spawn(facing) })
    }

    /// The target of a portal, from the tables that the player's instance was opened with.
    pub fn through_portal(
        directory: &Directory,
        applicant: Applicant<'_>,
        id: u32,
        standpoint: &Standpoint,
    ) -> Result<Self, CommandError> {
        let refusal = |reason, detail| CommandError::refused(reason, Field::Scene, detail);
        let from = directory.instance_of(applicant.identity);
        let portal = from.tables.portal(id).filter(|portal| portal.scene == from.instance.scene);
        let portal = portal
            .ok_or_else(|| refusal(Reason::NotFound, format!("this scene has no portal {id}")))?;
        let is_within_reach =
            |at: Point| is_within_reach(&from.settings.ground, standpoint, at, portal.reach);
        if portal.kind != PortalKind::Minimap && !portal.position.is_some_and(is_within_reach) {
            let detail = format!("the player does not stand at portal {id}");
            return Err(refusal(Reason::OutOfReach, detail));
        }
        let selector = if portal.to_scene == portal.scene {
            Selector::Labelled(from.label.clone())
        } else {
            let choice = Choice { scene: portal.to_scene, ..Choice::default() };
            Self::chosen(directory, applicant, Origin::Scene, &choice, Authority::Client)?.selector
        };
        let arrival = Arrival::Scattered { centre: portal.to_position, facing: portal.to_facing };
        Ok(Self { scene: portal.to_scene, selector, arrival })
    }

    /// Where a player goes home to: its last position in a main scene, and failing that the first
    /// scene's spawn. One that the player may not enter is left out.
    pub fn homes(directory: &Directory, applicant: Applicant<'_>) -> Vec<Self> {
        let (from, tables) =
            (directory.instance_of(applicant.identity), &directory.instances.tables);
        let last_main = directory.sessions[applicant.identity].last_main;
        let at = |scene, line, landing| Self::exact(scene, Selector::AnyLine(vec![line]), landing);
        let last = match from.settings.kind {
            SceneKind::Main => {
                Some(at(from.instance.scene, from.instance.line, TargetPose::default()))
            }
            SceneKind::Phase => {
                last_main.map(|last| at(last.scene, last.line, TargetPose::default()))
            }
            _ => last_main.map(|last| at(last.scene, last.line, TargetPose::at(last.pose))),
        };
        let first = Choice { scene: tables.first(), ..Choice::default() };
        let first = Self::chosen(directory, applicant, Origin::Outside, &first, Authority::Forced);
        let homes = last.into_iter().chain(first);
        homes.filter(|home| applicant.may_return(tables, home.scene)).collect()
    }
}

/// On a map, reach is measured along the way there, so that no portal works through a wall.
fn is_within_reach(ground: &Ground, from: &Standpoint, portal: Point, reach: i32) -> bool {
    is_within(from.position, portal, reach)
        && ground.map().is_none_or(|map| {
            let (ends, limit) = (
                [from.position, portal].map(|end| map.place(end)),
                f64::from(reach) * UNIT / 100.0,
            );
            let mut search = Search::new(map, &from.doors, ends, limit + TOLERANCE);
            matches!(search.run(map, &from.doors, &mut { REACH_STEPS }), Poll::Ready(Some(_)))
        })
}

/// Which copy of a scene of this `kind` a choice means, or why it means none.
fn select(
    directory: &Directory,
    Applicant { identity, rights, team }: Applicant<'_>,
    origin: Origin,
    choice: &Choice,
    kind: SceneKind,
    authority: Authority,
) -> Result<Selector, &'static str> {
    // A player who has lost its team on the way out of that team's copy is not sent back into it.
    let is_foreign = |label: &Label| matches!(*label, Label::Team(owner) if Some(owner) != team);
    let from = (origin != Origin::Outside).then(|| directory.instance_of(identity));
    let here = from.filter(|from| {
        from.instance.scene == choice.scene && !from.is_closing() && !is_foreign(&from.label)
    });
    let (here_label, team_label) = (here.map(|here| here.label.clone()), team.map(Label::Team));
    Ok(match kind {
        SceneKind::Main if choice.line != 0 => Selector::Labelled(Label::Line(choice.line)),
        SceneKind::Main => {
            let own_line = here.map(|here| here.instance.line).into_iter();
            Selector::AnyLine(
                own_line.chain(team_lines(directory, identity, choice.scene)).collect(),
            )
        }
        SceneKind::Guild => match choice.guild.or(rights.guild) {
            None => return Err("this player is in no guild"),
            Some(guild) if authority == Authority::Client && !rights.may_visit(guild) => {
                return Err("this player is neither in that guild nor its guest");
            }
            Some(guild) => Selector::Labelled(Label::Guild(guild)),
        },
        SceneKind::Lobby => return Err("only a login leads to no scene"),
        _ if authority == Authority::Client => return Err("only the backend sends players there"),
        SceneKind::Instance => {
            let label = choice.key.clone().map(Label::Key).or(here_label).or(team_label);
            label.map_or(Selector::New, Selector::Labelled)
        }
        SceneKind::Phase => {
            let label = team_label.filter(|_| origin == Origin::SceneWithTeam).or(here_label);
            Selector::Labelled(label.unwrap_or(Label::Player(identity.player)))
        }
    })
}

/// The lines of `scene` that a player's team mates are in or are bound for.
fn team_lines(
    directory: &Directory,
    identity: Identity,
    scene: SceneId,
) -> impl Iterator<Item = u32> {
    let members = directory.teams.of(identity).into_iter().flat_map(|team| team.identities());
    let mates = members.filter(move |&member| member != identity);
    let online = mates.filter_map(|mate| directory.sessions.get(mate));
    let instances = online.map(|mate| directory.instances[mate.destination().instance].instance);
    instances.filter(move |instance| instance.scene == scene).map(|instance| instance.line)
}
