//! The walls of a map, for a client to predict against.

use tickshard_proto::Malformed;
use tickshard_proto::limits::WALLS_BYTES;
use tickshard_proto::walls::{self, Outline};
use tickshard_proto::wire;

use crate::scene::Position;

/// A slide keeps this far from each wall.
const CLEARANCE: f64 = 0.002;
/// A position that is this far inside a wall is only there by rounding.
const ROUNDING: f64 = 0.02;
/// A wall is on another floor if its foot is this much higher or lower than half a unit under the
/// player. That allows for a jump of two units.
const STOREY: f32 = 1.6;
/// A move slides along at most this many walls.
const SLIDES: usize = 8;

/// One straight wall. Turn the way from its start to its end by a right angle, from x toward z, and
/// it points to the floor.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Wall {
    /// Its start, at the height of the floor.
    pub from: Position,
    /// Its end.
    pub to: Position,
    /// If it is one side of a door, this is the door's index in [`Walls::doors`].
    pub door: Option<usize>,
}

/// The walls of the map that a player is on, with the present state of its doors.
#[derive(Debug)]
pub struct Walls {
    lines: Vec<Wall>,
    faces: Vec<Wall>,
    doors: Vec<String>,
    is_shut: Vec<bool>,
    is_flat: bool,
}

impl Walls {
    /// The lines that the middle of a player cannot cross. A door's count only while it is shut.
    pub fn lines(&self) -> &[Wall] {
        &self.lines
    }

    /// The walls themselves, which stop shots. They are the [`lines`](Self::lines), unless players
    /// keep a radius from them.
    pub fn faces(&self) -> &[Wall] {
        if self.faces.is_empty() { &self.lines } else { &self.faces }
    }

    /// The doors' names.
    pub fn doors(&self) -> &[String] {
        &self.doors
    }

    /// Whether the door of this index is shut.
    pub fn is_shut(&self, door: usize) -> bool {
        self.is_shut.get(door) == Some(&true)
    }

    /// Where a move ends if it slides along the walls, as the server's do. The height of `from`
    /// says which floor it is on, and that of `to` is kept.
    pub fn slide(&self, from: Position, to: Position) -> Position {
        let (mut at, way) = (Flat::of(from), Flat::of(to).minus(Flat::of(from)));
        let near = self.near(&self.lines, from, way.length() + 2.0 * ROUNDING);
        // The server may have left the player on a wall, or by rounding just inside one.
        for line in &near {
            let (along, beside) = line.locate(at);
            if (-ROUNDING..=line.length + ROUNDING).contains(&along)
                && (-ROUNDING..CLEARANCE / 2.0).contains(&beside)
            {
                at = at.plus(line.along.left(), CLEARANCE - beside);
            }
        }
        let mut rest = way;
        for _ in 0..SLIDES {
            let Some((_, line)) = first(&near, at, rest) else {
                at = at.plus(rest, 1.0);
                break;
            };
            let share = ((line.locate(at).1 - CLEARANCE) / -line.along.left().dot(rest)).max(0.0);
            at = at.plus(rest, share);
            rest = Flat::ZERO.plus(line.along, line.along.dot(rest) * (1.0 - share));
            if rest.dot(way) <= 0.0 {
                break;
            }
        }
        [at.0 as f32, to[1], at.1 as f32]
    }

    /// The share of a shot that lies before the first of the [`faces`](Self::faces), if it meets one.
    pub fn first_wall(&self, from: Position, to: Position) -> Option<f32> {
        let (at, way) = (Flat::of(from), Flat::of(to).minus(Flat::of(from)));
        first(&self.near(self.faces(), from, way.length()), at, way).map(|(share, _)| share as f32)
    }

    /// The walls that count now, on the floor of a position and perhaps within `reach` of it.
    fn near(&self, walls: &[Wall], [x, y, z]: Position, reach: f64) -> Vec<Line> {
        let is_near = |wall: &&Wall| {
            let meets = |axis: usize, at: f32, margin: f32| {
                let (a, b) = (wall.from[axis], wall.to[axis]);
                a.min(b) - margin <= at && at <= a.max(b) + margin
            };
            meets(0, x, reach as f32)
                && meets(2, z, reach as f32)
                && (self.is_flat || meets(1, y - 0.5, STOREY))
        };
        let counts = |wall: &&Wall| wall.door.is_none_or(|door| self.is_shut(door));
        walls.iter().filter(is_near).filter(counts).filter_map(Line::of).collect()
    }

    fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let walls::Walls { outlines, faces, doors } = walls::Walls::decode(bytes)?;
        let [lines, faces] = [outlines, faces].map(|outlines| {
            Vec::from_iter(outlines.iter().flat_map(|Outline { points, door }| {
                let door = door.map(|door| door as usize);
                points.windows(2).map(move |ends| Wall {
                    from: ends[0].into(),
                    to: ends[1].into(),
                    door,
                })
            }))
        });
        let is_flat = lines.iter().all(|wall| wall.from[1] == lines[0].from[1]);
        Ok(Self { lines, faces, is_shut: vec![false; doors.len()], doors, is_flat })
    }
}

/// Puts the walls together from the pieces that the server sends.
#[derive(Default)]
pub(crate) struct WallsReceiver {
    pub walls: Option<Walls>,
    pieces: Vec<u8>,
    /// These may come before the walls do.
    shut: Vec<u32>,
}

impl WallsReceiver {
    /// Returns whether the walls are whole now. An empty piece says that there are none.
    pub fn on_piece(&mut self, piece: &wire::WallsPiece) -> Result<bool, Malformed> {
        if self.pieces.len() + piece.bytes.len() > WALLS_BYTES {
            return Err(Malformed("walls"));
        }
        self.pieces.extend_from_slice(&piece.bytes);
        if piece.left > 0 || self.pieces.is_empty() {
            return Ok(false);
        }
        self.walls = Some(Walls::decode(&std::mem::take(&mut self.pieces))?);
        let shut = std::mem::take(&mut self.shut);
        Ok(self.on_doors(shut))
    }

    /// Returns whether there are walls that this concerns.
    pub fn on_doors(&mut self, shut: Vec<u32>) -> bool {
        if let Some(Walls { is_shut, .. }) = &mut self.walls {
            is_shut.fill(false);
            shut.iter().for_each(|&door| {
                is_shut.get_mut(door as usize).into_iter().for_each(|is| *is = true)
            });
        }
        self.shut = shut;
        self.walls.is_some()
    }

    /// The walls will be sent from their start again, if they are not whole.
    pub fn forget_pieces(&mut self) {
        self.pieces.clear();
    }

    /// The player is on the same map anew, where all doors are open until it is told otherwise.
    pub fn restart(&mut self) {
        self.pieces.clear();
        self.on_doors(Vec::new());
    }
}

/// x and z.
#[derive(Clone, Copy)]
struct Flat(f64, f64);

impl Flat {
    const ZERO: Self = Self(0.0, 0.0);

    fn of([x, _, z]: Position) -> Self {
        Self(x.into(), z.into())
    }

    fn plus(self, other: Self, times: f64) -> Self {
        Self(self.0 + other.0 * times, self.1 + other.1 * times)
    }

    fn minus(self, other: Self) -> Self {
        self.plus(other, -1.0)
    }

    fn dot(self, other: Self) -> f64 {
        self.0 * other.0 + self.1 * other.1
    }

    fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    fn left(self) -> Self {
        Self(-self.1, self.0)
    }
}

struct Line {
    start: Flat,
    /// Its direction, one unit long.
    along: Flat,
    length: f64,
}

impl Line {
    fn of(wall: &Wall) -> Option<Self> {
        let (start, way) = (Flat::of(wall.from), Flat::of(wall.to).minus(Flat::of(wall.from)));
        let length = Some(way.length()).filter(|&length| length > 0.0)?;
        Some(Self { start, along: Flat::ZERO.plus(way, 1.0 / length), length })
    }

    /// How far a spot is along the wall, and how far in front of it.
    fn locate(&self, at: Flat) -> (f64, f64) {
        (self.along.dot(at.minus(self.start)), self.along.left().dot(at.minus(self.start)))
    }
}

/// The first wall that a `way` enters from the front, and the share of the way before it.
fn first(lines: &[Line], at: Flat, way: Flat) -> Option<(f64, &Line)> {
    const HAIR: f64 = 1e-6;
    let entries = lines.iter().filter_map(|line| {
        let (before, after) = (line.locate(at), line.locate(at.plus(way, 1.0)));
        let share = before.1 / (before.1 - after.1);
        let along = before.0 + (after.0 - before.0) * share;
        let enters =
            before.1 >= 0.0 && after.1 < 0.0 && (-HAIR..=line.length + HAIR).contains(&along);
        enters.then_some((share, line))
    });
    entries.min_by(|a, b| a.0.total_cmp(&b.0))
}
