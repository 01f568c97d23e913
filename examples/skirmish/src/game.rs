//! The game: heroes hunt monsters and each other for 900 frames, and the side with the most points
//! wins.
//!
//! The game must depend on nothing but its frames. So it uses no floats, no clock and no hash map,
//! and its only randomness is the frames' seeds. It also checks every input, since any client can
//! send anything.

use tickshard_client::lockstep::{Actor, Frame, FrameEvent, Input, Seat};
use tickshard_client::{MonsterId, SeatId};

pub const LAST_FRAME: u32 = 900;
/// This input sets a unit's heading until the next one. It has one byte for x and one for y: 0 is
/// back, 1 is still, and 2 is forward.
pub const STEER: u32 = 1;
/// This input hits the nearest enemy within reach. It has no data.
pub const STRIKE: u32 = 2;
pub const REACH: i32 = 60;

const FIELD: i32 = 1000;
const MONSTERS: u32 = 10;
const REST_FRAMES: u32 = 10;

#[derive(Clone, Copy)]
pub struct Unit {
    pub actor: Actor,
    /// A monster has no side.
    pub side: Option<u32>,
    pub at: [i32; 2],
    pub heading: [i32; 2],
    pub rests_until: u32,
    health: i32,
    power: i32,
    points: u32,
}

pub struct Game {
    pub frame: u32,
    /// The heroes by seat, and then the monsters.
    pub units: Vec<Unit>,
}

impl Game {
    pub fn new(seats: &[Seat]) -> Self {
        let heroes = (0..).zip(seats).map(|(id, seat)| (Actor::Seat(SeatId(id)), Some(seat.side)));
        let monsters = (0..MONSTERS).map(|id| (Actor::Monster(MonsterId(id)), None));
        let unit = |(actor, side)| Unit {
            actor,
            side,
            at: [0; 2],
            heading: [0; 2],
            rests_until: 0,
            health: 0,
            power: 4,
            points: 0,
        };
        Self { frame: 0, units: heroes.chain(monsters).map(unit).collect() }
    }

    /// Runs one frame, and returns the monsters that died in it.
    pub fn run(&mut self, frame: &Frame) -> Vec<MonsterId> {
        if self.frame == LAST_FRAME {
            return Vec::new();
        }
        self.frame = frame.index.0;
        if let Some(FrameEvent::Start { loadouts, .. }) = frame.events.first() {
            for (hero, loadout) in self.units.iter_mut().zip(loadouts) {
                hero.power = if loadout.as_deref() == Some(b"axe") { 12 } else { 10 };
            }
        }
        let mut chance = frame.seed;
        for unit in self.units.iter_mut().filter(|unit| unit.health <= 0) {
            unit.at = [(); 2].map(|()| roll(&mut chance, FIELD));
            unit.health = if unit.side.is_some() { 100 } else { 30 };
        }
        let deaths = frame.inputs().filter_map(|input| self.apply(input, &mut chance)).collect();
        for unit in &mut self.units {
            let speed = if unit.side.is_some() { 5 } else { 2 };
            unit.at =
                [0, 1].map(|axis| (unit.at[axis] + unit.heading[axis] * speed).clamp(0, FIELD));
        }
        deaths
    }

    /// The index of the nearest living enemy of a unit, and how far off it is.
    pub fn nearest_enemy(&self, of: &Unit) -> Option<(usize, i32)> {
        let distance = |at: [i32; 2]| (at[0] - of.at[0]).abs().max((at[1] - of.at[1]).abs());
        let units = self.units.iter().enumerate();
        let enemies = units.filter(|(_, unit)| unit.side != of.side && unit.health > 0);
        enemies.map(|(index, enemy)| (index, distance(enemy.at))).min_by_key(|&(_, far)| far)
    }

    /// Hashes all state that can change, with FNV-1a. The standard library's hasher will not do,
    /// since it may differ between builds.
    pub fn checksum(&self) -> u64 {
        let words = self.units.iter().flat_map(|unit| {
            let counters = [unit.rests_until as i32, unit.points as i32];
            [unit.at, unit.heading, [unit.health, unit.power], counters]
        });
        let bytes = words.flatten().flat_map(i32::to_le_bytes);
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        })
    }

    /// The result, which the backend gets: each side's points.
    pub fn result(&self) -> String {
        let mut points = std::collections::BTreeMap::<u32, u32>::new();
        for unit in &self.units {
            unit.side.into_iter().for_each(|side| *points.entry(side).or_default() += unit.points);
        }
        let sides = points.iter().map(|(side, points)| format!("side {side} has {points}"));
        sides.collect::<Vec<_>>().join(", ")
    }

    /// Applies one input. The server has checked only that the sender hosts the actor, so the rest
    /// is checked here.
    fn apply(&mut self, input: Input<'_>, chance: &mut u32) -> Option<MonsterId> {
        let index = self.units.iter().position(|unit| unit.actor == input.actor)?;
        let unit = Some(self.units[index]).filter(|unit| unit.health > 0)?;
        match (input.kind, input.data) {
            (STEER, &[x @ 0..=2, y @ 0..=2]) => {
                self.units[index].heading = [x, y].map(|byte| i32::from(byte) - 1)
            }
            (STRIKE, []) if self.frame >= unit.rests_until => {
                self.units[index].rests_until = self.frame + REST_FRAMES;
                let (victim, _) = self.nearest_enemy(&unit).filter(|&(_, far)| far <= REACH)?;
                self.units[victim].health -= unit.power + roll(chance, 4);
                match Some(self.units[victim]).filter(|victim| victim.health <= 0)?.actor {
                    Actor::Seat(_) => self.units[index].points += 3,
                    Actor::Monster(monster) => {
                        self.units[index].points += 1;
                        return Some(monster);
                    }
                }
            }
            _ => {}
        }
        None
    }
}

/// Returns a pseudo-random number below `bound`.
fn roll(chance: &mut u32, bound: i32) -> i32 {
    *chance = chance.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    (*chance >> 16) as i32 % bound
}
