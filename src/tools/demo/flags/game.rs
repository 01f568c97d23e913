//! What the rules and a client both know of the game: its entities, its controls, and its map.

use glam::Vec2;
use tickshard::rules::arena::Field;
use tickshard::rules::{EntityId, Position};

// The kinds of entity.
pub const FIGHTER: u32 = 1;
pub const FLAG: u32 = 2;
pub const SUPPLIES: u32 = 3;
pub const ROCKET: u32 = 4;

// The fields of a fighter.
pub const ALIVE: Field = Field::public(0);
pub const HEALTH: Field = Field::side(1);
pub const ROCKETS: Field = Field::owner(2);
/// How often the fighter has fired its rifle. Other clients draw a shot when this changes.
pub const SHOTS: Field = Field::public(6);

// The fields of a flag.
/// The fighter that carries the flag, or 0.
pub const CARRIER: Field = Field::public(3);
/// This is 1 while the flag is away from its base.
pub const TAKEN: Field = Field::public(4);
/// The captures that the flag's side has made.
pub const SCORE: Field = Field::public(5);

// The kinds of event. The data of each is a row of 32-bit words.
/// A shooter is told the number of its command, and whom it hit or 0.
pub const SHOT: u32 = 1;
/// Everyone is told the killer and the victim.
pub const KILL: u32 = 2;
/// Everyone is told the side that scored.
pub const CAPTURE: u32 = 3;
/// Everyone is told how many players have a vote to end the match, and then the fighters of those
/// who have given it. This is sent at each change, and each second while there is any vote.
pub const VOTES: u32 = 4;

pub const RADIUS: f32 = 0.6;
pub const SPEED: f32 = 8.0;
pub const VIEW: f32 = 35.0;
pub const RANGE: f32 = 18.0;
pub const REACH: f32 = 2.0;
/// The commands that a fighter has to wait after a shot of either weapon.
pub const RELOAD: u32 = 8;
/// Each side is filled up with bots to the larger one's size, and at least to this.
const LEAST_SIDE: usize = 3;

pub fn flat([x, _, z]: Position) -> Vec2 {
    Vec2::new(x, z)
}

pub fn upright(at: Vec2) -> Position {
    [at.x, 0.0, at.y]
}

/// How many fighters each of the two sides has, if the seats are on these `sides`. An even side
/// counts as side 0, and an odd one as side 1.
pub fn side_size(sides: impl Iterator<Item = u32>) -> usize {
    let mut seats = [0; 2];
    sides.for_each(|side| seats[side as usize % 2] += 1);
    LEAST_SIDE.max(seats[0]).max(seats[1])
}

/// What a player does in one command.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Controls {
    /// The velocity along x and z, in 127ths of full speed.
    pub steer: [i8; 2],
    /// The direction in 65,536ths of a turn, from x toward z.
    pub aim: u16,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Action {
    #[default]
    None,
    Rifle,
    Rocket,
    Grab(EntityId),
    /// The match ends early once every player has asked for that.
    VoteToEnd,
}

impl Controls {
    pub fn write(self) -> Vec<u8> {
        let mut bytes = [self.steer.map(i8::cast_unsigned), self.aim.to_le_bytes()].concat();
        match self.action {
            Action::None => {}
            Action::Rifle => bytes.push(1),
            Action::Rocket => bytes.push(2),
            Action::Grab(object) => bytes.extend([3].into_iter().chain(object.0.to_le_bytes())),
            Action::VoteToEnd => bytes.push(4),
        }
        bytes
    }

    pub fn read(bytes: &[u8]) -> Option<Self> {
        let (&[x, z, low, high], rest) = bytes.split_first_chunk()?;
        let action = match rest {
            [] => Action::None,
            [1] => Action::Rifle,
            [2] => Action::Rocket,
            [3, object @ ..] => Action::Grab(EntityId(u32::from_le_bytes(object.try_into().ok()?))),
            [4] => Action::VoteToEnd,
            _ => return None,
        };
        Some(Self {
            steer: [x, z].map(u8::cast_signed),
            aim: u16::from_le_bytes([low, high]),
            action,
        })
    }

    pub fn direction(self) -> Vec2 {
        Vec2::from_angle(f32::from(self.aim) / 65_536.0 * std::f32::consts::TAU)
    }
}

#[derive(Clone, Copy)]
pub struct Wall {
    pub centre: Vec2,
    pub half: Vec2,
}

impl Wall {
    /// How far along a segment, as a share of it, this wall begins if it is thicker by `margin`.
    pub fn crossing(self, from: Vec2, to: Vec2, margin: f32) -> Option<f32> {
        let (low, high) = (self.centre - self.half - margin, self.centre + self.half + margin);
        if from.max(to).cmplt(low).any() || from.min(to).cmpgt(high).any() {
            return None;
        }
        let (a, b) = ((low - from) / (to - from), (high - from) / (to - from));
        let (enter, exit) = (a.min(b).max_element().max(0.0), a.max(b).min_element().min(1.0));
        (enter <= exit).then_some(enter)
    }
}

/// A field that grows with the sides, and is the same seen from either base.
pub struct Map {
    pub half: Vec2,
    pub walls: Vec<Wall>,
}

impl Map {
    pub fn new(side_size: usize) -> Self {
        let half = Vec2::new(25.0 + side_size as f32, 14.0 + 0.6 * side_size as f32).round();
        let (columns, rows) = ((half.x / 12.0) as i32 - 1, ((half.y - 5.0) / 12.0) as i32);
        let blocks = (0..=columns).flat_map(|column| (-rows..=rows).map(move |row| (column, row)));
        let walls = blocks.flat_map(|(column, row)| {
            let half =
                if (column + row) % 2 == 0 { Vec2::new(1.0, 2.5) } else { Vec2::new(2.5, 1.0) };
            [-1.0, 1.0].map(|side| Wall {
                centre: Vec2::new(side * (6 + 12 * column) as f32, (12 * row) as f32),
                half,
            })
        });
        Self { half, walls: walls.collect() }
    }

    pub fn base(&self, side: u32) -> Vec2 {
        Vec2::new(if side == 0 { 2.0 - self.half.x } else { self.half.x - 2.0 }, 0.0)
    }

    pub fn is_free(&self, at: Vec2) -> bool {
        let clears = |wall: &Wall| (at - wall.centre).abs().cmpge(wall.half + RADIUS).any();
        at.abs().cmple(self.half - RADIUS).all() && self.walls.iter().all(clears)
    }

    /// Where one command takes a fighter, sliding along walls. It is rounded as the arena rounds,
    /// so that a client predicts it exactly.
    pub fn walk(&self, from: Vec2, controls: Controls, step: f32) -> Vec2 {
        let way = (Vec2::from(controls.steer.map(f32::from)) / 127.0).clamp_length_max(1.0)
            * SPEED
            * step;
        let rounded = |at: Vec2| {
            Vec2::from(
                at.to_array().map(|units| ((f64::from(units) * 100.0).round() / 100.0) as f32),
            )
        };
        let mut tries =
            [way, way.with_y(0.0), way.with_x(0.0)].into_iter().map(|way| rounded(from + way));
        tries.find(|&to| self.is_free(to)).unwrap_or(from)
    }

    /// The first wall on a segment, and the share of the segment before it.
    pub fn first_wall(&self, from: Vec2, to: Vec2, margin: f32) -> Option<(f32, Wall)> {
        let crossings =
            self.walls.iter().filter_map(|&wall| Some((wall.crossing(from, to, margin)?, wall)));
        crossings.min_by(|a, b| a.0.total_cmp(&b.0))
    }
}
