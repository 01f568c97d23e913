//! What the rules and a client both know of the game: its entities and its controls.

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

/// A position that is so far from another over the ground, at the same height.
pub fn beside([x, y, z]: Position, way: Vec2) -> Position {
    [x + way.x, y, z + way.y]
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

    /// How far the fighter walks in so many `seconds`, if no wall is in its way.
    pub fn stride(self, seconds: f32) -> Vec2 {
        (Vec2::from(self.steer.map(f32::from)) / 127.0).clamp_length_max(1.0) * SPEED * seconds
    }

    pub fn direction(self) -> Vec2 {
        Vec2::from_angle(f32::from(self.aim) / 65_536.0 * std::f32::consts::TAU)
    }
}
