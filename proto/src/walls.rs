//! The walls of a map, as a client is sent them.

use prost::Message;
use prost::bytes::Bytes;

use crate::moves::Point;
use crate::pack::Malformed;
use crate::wire;

/// The walls are sent in pieces of this size.
const PIECE_BYTES: usize = 16 * 1024;

/// The walls of a map.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Walls {
    /// The lines that the middle of a player cannot cross. Each is a closed ring, or one side of a
    /// door.
    pub outlines: Vec<Outline>,
    /// If players keep a radius from the walls, these are the walls themselves, which stop shots.
    pub faces: Vec<Outline>,
    /// The doors' names, by their indexes.
    pub doors: Vec<String>,
}

/// A chain of walls, with the floor on its left. Left is the turn from x toward z.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// A ring's last point is its first.
    pub points: Vec<Point>,
    /// With this, the line is a wall only while the door of this index is shut.
    pub door: Option<u32>,
}

impl Walls {
    /// The bytes of a [`wire::Walls`].
    pub fn encode(&self) -> Bytes {
        let [outlines, faces] =
            [&self.outlines, &self.faces].map(|lines| lines.iter().map(Outline::encode).collect());
        wire::Walls { outlines, faces, doors: self.doors.clone() }.encode_to_vec().into()
    }

    /// Reads the bytes of a [`wire::Walls`].
    pub fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let wire::Walls { outlines, faces, doors } =
            wire::Walls::decode(bytes).or(Err(Malformed("walls")))?;
        let [outlines, faces] =
            [outlines, faces].map(|lines| lines.iter().map(Outline::decode).collect());
        Ok(Self { outlines, faces, doors })
    }
}

impl Outline {
    fn encode(&self) -> wire::Outline {
        let before = std::iter::once(Point::default()).chain(self.points.iter().copied());
        let steps = self.points.iter().zip(before).map(|(point, before)| point.minus(before));
        wire::Outline {
            points: steps.flat_map(|Point { x, y, z }| [x, y, z]).collect(),
            door: self.door,
        }
    }

    fn decode(outline: &wire::Outline) -> Self {
        let points =
            outline.points.as_chunks().0.iter().scan(Point::default(), |last, &[x, y, z]| {
                *last = last.plus(Point { x, y, z });
                Some(*last)
            });
        Self { points: points.collect(), door: outline.door }
    }
}

/// Takes the next piece off the front of encoded walls.
pub fn take_piece(unsent: &mut Bytes) -> wire::WallsPiece {
    let bytes = unsent.split_to(unsent.len().min(PIECE_BYTES));
    wire::WallsPiece { bytes, left: unsent.len() as u32 }
}
