//! How a bot plays. It goes only by what a player in its place would see, so it serves both the
//! rules and the clients of a load test.

use glam::Vec2;
use tickshard::rules::arena::Field;
use tickshard::rules::{EntityId, Position};

use super::game::*;

/// A bot's aim is off by up to this many radians.
const SWAY: f32 = 0.15;
/// A bot turns aside for supplies that are this near.
const DETOUR: f32 = 9.0;

/// An entity that matters to a bot: a living fighter, a flag or supplies.
#[derive(Clone, Copy)]
pub struct Thing {
    pub id: EntityId,
    pub kind: u32,
    pub side: Option<u32>,
    pub at: Vec2,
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
        field: impl Fn(Field) -> i32,
    ) -> Option<Self> {
        let carrier = Some(EntityId(field(CARRIER) as u32)).filter(|carrier| carrier.0 != 0);
        let thing = Self { id, kind, side, at: flat(position), carrier, taken: field(TAKEN) == 1 };
        (kind == FLAG || kind == SUPPLIES || field(ALIVE) == 1).then_some(thing)
    }
}

pub struct Brain {
    random: u32,
    defends: bool,
    reloading: u32,
    /// How far the bot keeps to one side of its goal, so that bots do not walk in single file. The
    /// number counts the commands until the bot picks a new offset.
    offset: (Vec2, u32),
}

impl Brain {
    /// Every third bot, by its `number`, stays back to defend.
    pub fn new(seed: u32, number: usize) -> Self {
        Self { random: seed, defends: number % 3 == 2, reloading: 0, offset: (Vec2::ZERO, 0) }
    }

    /// Whether the next call of [`Self::think`] is the first in which the bot can act again.
    pub fn has_just_reloaded(&self) -> bool {
        self.reloading == 1
    }

    pub fn think(&mut self, map: &Map, me: Thing, rockets: i32, things: &[Thing]) -> Controls {
        self.reloading = self.reloading.saturating_sub(1);
        self.offset.1 = self.offset.1.saturating_sub(1);
        if self.offset.1 == 0 {
            self.offset =
                (Vec2::new(self.roll(), self.roll()), 60 + (self.roll() * 60.0).abs() as u32);
        }
        let (goal, object) = self.goal(map, me, things);
        let way = (around_walls(map, me.at, goal) - me.at).clamp_length_max(1.0);
        let enemy = nearest_enemy(map, me, things);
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

    /// Where to go, and what to grab there.
    fn goal(&self, map: &Map, me: Thing, things: &[Thing]) -> (Vec2, Option<Thing>) {
        let flag = |own: bool| {
            things
                .iter()
                .copied()
                .find(|thing| thing.kind == FLAG && (thing.side == me.side) == own)
        };
        let (Some(ours), Some(theirs)) = (flag(true), flag(false)) else { return (me.at, None) };
        let home = map.base(me.side.unwrap_or_default());
        let near = |thing: &Thing| thing.at.distance(me.at) < DETOUR;
        let beside = |at: Vec2, spread: f32| {
            (at + self.offset.0 * spread).clamp(2.0 - map.half, map.half - 2.0)
        };

        if theirs.carrier == Some(me.id) {
            (home, None)
        } else if ours.taken && (self.defends || near(&ours)) {
            (ours.at, Some(ours).filter(|thing| thing.carrier.is_none()))
        } else if let Some(&supplies) =
            things.iter().find(|thing| thing.kind == SUPPLIES && near(thing))
        {
            (supplies.at, Some(supplies))
        } else if self.defends {
            (beside(home * 0.6, map.half.y * 0.6), None)
        } else if theirs.carrier.is_some() {
            (beside(theirs.at, 6.0), None)
        } else {
            // The bot takes a lane of its own, which narrows toward the flag.
            let lane = ((theirs.at.x - me.at.x).abs() - 4.0).max(0.0) * self.offset.0.y;
            (
                Vec2::new(
                    theirs.at.x,
                    (theirs.at.y + lane).clamp(2.0 - map.half.y, map.half.y - 2.0),
                ),
                Some(theirs),
            )
        }
    }

    /// A random number from -1 to 1.
    fn roll(&mut self) -> f32 {
        self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        f32::from((self.random >> 16) as i16) / 32_768.0
    }
}

fn nearest_enemy(map: &Map, me: Thing, things: &[Thing]) -> Option<Vec2> {
    let enemies = things.iter().filter(|thing| thing.kind == FIGHTER && thing.side != me.side);
    let nearest = enemies.fold((None, RANGE), |(best, range), enemy| {
        let distance = enemy.at.distance(me.at);
        let is_better = distance < range && map.first_wall(me.at, enemy.at, 0.0).is_none();
        if is_better { (Some(enemy.at), distance) } else { (best, range) }
    });
    nearest.0
}

/// Where to head for: the goal, or if a wall is in the way, the corner that is the shortest way
/// round it.
fn around_walls(map: &Map, from: Vec2, goal: Vec2) -> Vec2 {
    let margin = RADIUS * 0.9;
    let Some((_, wall)) = map.first_wall(from, goal, margin) else { return goal };
    let corners = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
        .map(|signs| wall.centre + (wall.half + 2.0 * RADIUS) * Vec2::from(signs));
    let open = corners
        .into_iter()
        .filter(|&at| at.distance(from) > RADIUS && wall.crossing(from, at, margin).is_none());
    let length = |corner: &Vec2| {
        from.distance(*corner)
            + corner.distance(goal)
            + wall.crossing(*corner, goal, margin).map_or(0.0, |_| 4.0)
    };
    open.min_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or(goal)
}
