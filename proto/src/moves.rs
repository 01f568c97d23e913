//! The packed moves of a scene. Each gives a position as its difference from the one that the
//! viewer was last sent.
//!
//! The move of a walking player takes 8 bytes, where a protobuf message with floats would take 26.

use crate::limits::{COORDINATE, PATH_POINTS};
use crate::pack::{Malformed, Reader, put_varint, put_zigzag};
use crate::wire::Vector;

// A move's 16-bit header has the facing in its low twelve bits, and these flags above them.
const FACING_MASK: u16 = 0x0fff;
const STOPPED: u16 = 1 << 12;
const HAS_Y: u16 = 1 << 13;
const HAS_PATH: u16 = 1 << 14;

/// A position in hundredths of a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Point {
    pub x: i32,
    pub y: i32,
    pub z: i32,
}

/// Rounds units to hundredths.
pub fn hundredths(units: f32) -> i32 {
    (f64::from(units) * 100.0).round() as i32
}

/// Turns hundredths into units.
pub fn units(hundredths: i32) -> f32 {
    (f64::from(hundredths) / 100.0) as f32
}

impl Point {
    /// Rounds to hundredths. Returns `None` unless every coordinate is finite and within
    /// [`COORDINATE`].
    pub fn round(Vector { x, y, z }: Vector) -> Option<Self> {
        let is_valid = [x, y, z].iter().all(|value| value.abs() <= COORDINATE);
        is_valid.then(|| Self { x: hundredths(x), y: hundredths(y), z: hundredths(z) })
    }

    /// The square of the distance over the ground (x and z), with the distance in hundredths.
    #[inline]
    pub fn distance_squared(self, other: Self) -> i64 {
        (i64::from(self.x) - i64::from(other.x)).pow(2)
            + (i64::from(self.z) - i64::from(other.z)).pow(2)
    }

    /// Returns this point moved by `step`. The sum wraps, since a step may come off the wire.
    pub fn plus(self, step: Self) -> Self {
        Self {
            x: self.x.wrapping_add(step.x),
            y: self.y.wrapping_add(step.y),
            z: self.z.wrapping_add(step.z),
        }
    }

    pub(crate) fn minus(self, from: Self) -> Self {
        Self { x: self.x - from.x, y: self.y - from.y, z: self.z - from.z }
    }
}

impl From<[f32; 3]> for Vector {
    fn from([x, y, z]: [f32; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<Point> for [f32; 3] {
    fn from(point: Point) -> Self {
        [point.x, point.y, point.z].map(units)
    }
}

impl From<Point> for Vector {
    fn from(point: Point) -> Self {
        Self { x: units(point.x), y: units(point.y), z: units(point.z) }
    }
}

/// A direction in tenths of a degree, from 0 to 3,599.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Facing(u16);

impl Facing {
    /// Rounds to tenths of a degree. Returns `None` unless `degrees` is finite.
    pub fn round(degrees: f32) -> Option<Self> {
        let tenths = (f64::from(degrees) * 10.0).round().rem_euclid(3600.0);
        degrees.is_finite().then_some(Self(tenths as u16))
    }

    /// The direction in tenths of a degree, from 0 to 3,599.
    pub fn tenths(self) -> u16 {
        self.0
    }

    /// The direction in degrees, at least 0 and below 360.
    pub fn degrees(self) -> f32 {
        f32::from(self.0) / 10.0
    }
}

/// Where a player or an NPC is, and how it is moving.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Motion {
    pub position: Point,
    pub facing: Facing,
    pub stopped: bool,
    /// The points still to walk.
    pub path: Vec<Point>,
    /// The speed along the path, in hundredths a second.
    pub speed: u32,
}

impl Motion {
    /// Appends this motion as the move of an entity that the viewer last saw at `from`.
    pub fn pack(&self, entity: u32, from: Point, out: &mut Vec<u8>) {
        let step = self.position.minus(from);
        let flag = |on: bool, bit: u16| if on { bit } else { 0 };
        let head = self.facing.0
            | flag(self.stopped, STOPPED)
            | flag(step.y != 0, HAS_Y)
            | flag(!self.path.is_empty(), HAS_PATH);
        put_varint(out, entity.into());
        out.extend_from_slice(&head.to_le_bytes());
        put_step(out, step, step.y != 0);
        if !self.path.is_empty() {
            put_varint(out, self.speed.into());
            put_varint(out, self.path.len() as u64);
            let mut last = self.position;
            for &point in &self.path {
                put_step(out, point.minus(last), true);
                last = point;
            }
        }
    }

    /// Takes one move off the front of `bytes`, and returns its entity and motion. Every point of
    /// the motion is relative to where the viewer last saw that entity.
    pub fn unpack(bytes: &mut &[u8]) -> Result<(u32, Self), Malformed> {
        let mut reader = Reader(bytes);
        let unpacked = read_move(&mut reader).ok_or(Malformed("move"));
        *bytes = reader.0;
        unpacked
    }
}

fn put_step(out: &mut Vec<u8>, step: Point, with_y: bool) {
    put_zigzag(out, step.x);
    if with_y {
        put_zigzag(out, step.y);
    }
    put_zigzag(out, step.z);
}

fn read_step(reader: &mut Reader<'_>, with_y: bool) -> Option<Point> {
    let x = reader.zigzag()?;
    let y = if with_y { reader.zigzag()? } else { 0 };
    Some(Point { x, y, z: reader.zigzag()? })
}

fn read_move(reader: &mut Reader<'_>) -> Option<(u32, Motion)> {
    let entity = reader.varint()?;
    let head = u16::from_le_bytes(reader.array()?);
    let mut motion = Motion {
        position: read_step(reader, head & HAS_Y != 0)?,
        facing: Facing(head & FACING_MASK),
        stopped: head & STOPPED != 0,
        ..Motion::default()
    };
    if head & HAS_PATH != 0 {
        motion.speed = reader.varint()?;
        let count = reader.varint().filter(|&count: &usize| count <= PATH_POINTS)?;
        let mut last = motion.position;
        for _ in 0..count {
            last = last.plus(read_step(reader, true)?);
            motion.path.push(last);
        }
    }
    Some((entity, motion))
}
