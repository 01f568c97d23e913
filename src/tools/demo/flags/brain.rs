//! How a bot plays. It goes only by what a player in its place would see, so it serves both the
//! rules and the clients of a load test.

use glam::Vec2;
use serde::{Deserialize, Serialize};
use tickshard::rules::arena;
use tickshard::rules::map::Terrain;
use tickshard::rules::{EntityId, Position};

use super::field::Field;
use super::game::*;

/// A bot's aim is off by up to this many radians.
const SWAY: f32 = 0.15;
/// A bot turns aside for supplies that are this near.
const DETOUR: f32 = 9.0;
/// A bot asks for a new path once in this many commands.
const PATH_COMMANDS: u32 = 12;
/// It has passed a corner of its path once it is this near.
const CORNER: f32 = 0.2;

/// The field that a bot plays on, and its map.
#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub field: &'a Field,
    pub map: &'a Terrain,
}

/// An entity that matters to a bot: a living fighter, a flag or supplies.
#[derive(Clone, Copy)]
pub struct Thing {
    pub id: EntityId,
    pub kind: u32,
    pub side: Option<u32>,
    pub at: Vec2,
    pub height: f32,
    /// The fighter that carries it, if it is a flag.
    pub carrier: Option<EntityId>,
    pub taken: bool,
}

impl Thing {
    /// Returns `None` for a dead fighter or a rocket.
    pub fn new(
        id: EntityId,
        kind: u32,
        side: Option<u32>,
        position: Position,
        field: impl Fn(arena::Field) -> i32,
    ) -> Option<Self> {
        let carrier = Some(EntityId(field(CARRIER) as u32)).filter(|carrier| carrier.0 != 0);
        let thing = Self {
            id,
            kind,
            side,
            at: flat(position),
            height: position[1],
            carrier,
            taken: field(TAKEN) == 1,
        };
        (kind == FLAG || kind == SUPPLIES || field(ALIVE) == 1).then_some(thing)
    }

    pub fn position(self) -> Position {
        [self.at.x, self.height, self.at.y]
    }
}

#[derive(Serialize, Deserialize)]
pub struct Brain {
    random: u32,
    defends: bool,
    reloading: u32,
    /// How far the bot keeps to one side of its goal, so that bots do not walk in single file. The
    /// number counts the commands until the bot picks a new offset.
    offset: (Vec2, u32),
    /// The corners on the way to the goal, the next one last.
    corners: Vec<Vec2>,
    commands: u32,
    /// The ends of the path that the bot wants next.
    wanted_path: Option<[Position; 2]>,
}

impl Brain {
    /// Every third bot, by its `number`, stays back to defend.
    pub fn new(seed: u32, number: usize) -> Self {
        let (reloading, offset, corners, wanted_path) = Default::default();
        let (defends, commands) = (number % 3 == 2, number as u32);
        Self { random: seed, defends, reloading, offset, corners, commands, wanted_path }
    }

    /// Takes the ends of the path that the bot wants, if it wants one. Answer with [`Self::follow`].
    pub fn take_wanted_path(&mut self) -> Option<[Position; 2]> {
        self.wanted_path.take()
    }

    /// Takes the points of a path, with the goal last. The bot heads for that wherever it is by then.
    pub fn follow(&mut self, path: &[Position]) {
        self.corners = path.iter().rev().skip(1).copied().map(flat).collect();
    }

    /// Whether the next call of [`Self::think`] is the first in which the bot can act again.
    pub fn has_just_reloaded(&self) -> bool {
        self.reloading == 1
    }

    pub fn think(
        &mut self,
        ground: Ground<'_>,
        me: Thing,
        rockets: i32,
        things: &[Thing],
    ) -> Controls {
        self.reloading = self.reloading.saturating_sub(1);
        self.offset.1 = self.offset.1.saturating_sub(1);
        if self.offset.1 == 0 {
            self.offset =
                (Vec2::new(self.roll(), self.roll()), 60 + (self.roll() * 60.0).abs() as u32);
        }
        let (goal, object) = self.goal(ground.field, me, things);
        let way = (self.waypoint(ground, me, goal) - me.at).clamp_length_max(1.0);
        let enemy = nearest_enemy(ground, me, things);
        let angle = enemy.map_or(way, |enemy| enemy - me.at).to_angle()
            + self.roll() * SWAY * f32::from(enemy.is_some());

        let action = match object.filter(|object| object.at.distance(me.at) < REACH * 0.8) {
            _ if self.reloading > 0 => Action::None,
            Some(object) => Action::Grab(object.id),
            None if enemy.is_none() => Action::None,
            None if rockets > 0 && self.roll() > 0.7 => Action::Rocket,
            None => Action::Rifle,
        };
        if action != Action::None {
            self.reloading = RELOAD + 2;
        }
        let aim = (angle / std::f32::consts::TAU * 65_536.0) as i32 as u16;
        Controls { steer: (way * 127.0).to_array().map(|share| share as i8), aim, action }
    }

    /// Where to head for, on the way to a goal.
    fn waypoint(&mut self, ground: Ground<'_>, me: Thing, goal: Vec2) -> Vec2 {
        if let Some(blocks) = &ground.field.blocks {
            return blocks.waypoint(me.at, goal);
        }
        self.commands += 1;
        if self.commands.is_multiple_of(PATH_COMMANDS) {
            self.wanted_path =
                Some([me.position(), ground.map.nearest([goal.x, me.height, goal.y])]);
        }
        while self.corners.pop_if(|corner| corner.distance(me.at) < CORNER).is_some() {}
        // A bot slows down for its goal, but not for a corner.
        self.corners.last().map_or(goal, |&corner| me.at + (corner - me.at).normalize())
    }

    /// Where to go, and what to grab there.
    fn goal(&self, field: &Field, me: Thing, things: &[Thing]) -> (Vec2, Option<Thing>) {
        let flag = |own: bool| {
            things
                .iter()
                .copied()
                .find(|thing| thing.kind == FLAG && (thing.side == me.side) == own)
        };
        let (Some(ours), Some(theirs)) = (flag(true), flag(false)) else { return (me.at, None) };
        let home = field.base(me.side.unwrap_or_default());
        let near = |thing: &Thing| thing.at.distance(me.at) < DETOUR;
        let beside = |at: Vec2, spread: f32| field.inside(at + self.offset.0 * spread);

        if theirs.carrier == Some(me.id) {
            (home, None)
        } else if ours.taken && (self.defends || near(&ours)) {
            (ours.at, Some(ours).filter(|thing| thing.carrier.is_none()))
        } else if let Some(&supplies) =
            things.iter().find(|thing| thing.kind == SUPPLIES && near(thing))
        {
            (supplies.at, Some(supplies))
        } else if self.defends {
            (beside(field.centre() + (home - field.centre()) * 0.6, field.half().y * 0.6), None)
        } else if theirs.carrier.is_some() {
            (beside(theirs.at, 6.0), None)
        } else {
            // The bot takes a lane of its own, which narrows toward the flag.
            let lane = ((theirs.at.x - me.at.x).abs() - 4.0).max(0.0) * self.offset.0.y;
            (field.inside(theirs.at + Vec2::Y * lane).with_x(theirs.at.x), Some(theirs))
        }
    }

    /// A random number from -1 to 1.
    fn roll(&mut self) -> f32 {
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        f32::from((self.random >> 16) as i16) / 32_768.0
    }
}

fn nearest_enemy(ground: Ground<'_>, me: Thing, things: &[Thing]) -> Option<Vec2> {
    let enemies = things.iter().filter(|thing| thing.kind == FIGHTER && thing.side != me.side);
    let is_in_sight = |enemy: &Thing| match &ground.field.blocks {
        None => ground.map.is_clear(me.position(), enemy.position()),
        Some(blocks) => blocks.is_clear(me.at, enemy.at),
    };
    let nearest = enemies.fold((None, RANGE), |(best, range), enemy| {
        let distance = enemy.at.distance(me.at);
        if distance < range && is_in_sight(enemy) {
            (Some(enemy.at), distance)
        } else {
            (best, range)
        }
    });
    nearest.0
}
