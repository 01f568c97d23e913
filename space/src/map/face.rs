//! Loose triangles, which are what a map is made from, and the edges at which they meet.

use serde::{Deserialize, Serialize};

use super::doors::DoorId;
use super::plane::Spot;

/// Two edges whose heights are this near, in hundredths, are joined before any that make a step.
const LEVEL: i32 = 2;

/// One triangle of floor, or of a level's solid geometry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Face {
    /// A floor's corners go round to the left.
    pub corners: [Spot; 3],
    /// The corners' heights, in hundredths.
    pub heights: [i32; 3],
    /// The door that this is a part of.
    pub door: Option<DoorId>,
}

impl Face {
    /// Twice the area on the ground. It is negative if the corners go round to the right.
    pub fn double_area(&self) -> i128 {
        let [a, b, c] = self.corners;
        c.side_of([a, b])
    }

    /// The edge that leaves a corner.
    #[inline]
    pub fn edge(&self, corner: usize) -> [Spot; 2] {
        [self.corners[corner], self.corners[(corner + 1) % 3]]
    }

    /// Whether a spot is on a floor, or on its edge.
    #[inline]
    pub fn holds(&self, spot: Spot) -> bool {
        (0..3).all(|corner| spot.side_of(self.edge(corner)) >= 0)
    }

    /// The height of a floor's plane over a spot.
    #[inline]
    pub fn height_at(&self, spot: Spot) -> i32 {
        let [first, second, third] = self.heights;
        if first == second && first == third {
            return first;
        }
        let [b, c, at] = [self.corners[1], self.corners[2], spot].map(|at| at - self.corners[0]);
        let cross = |a: Spot, b: Spot| a.x as f64 * b.z as f64 - a.z as f64 * b.x as f64;
        let rise =
            cross(at, c) * f64::from(second - first) + cross(b, at) * f64::from(third - first);
        // In a sliver the rounding could throw the result far out.
        let [low, high] = [first.min(second).min(third), first.max(second).max(third)];
        first.saturating_add((rise / cross(b, c)).round() as i32).clamp(low, high)
    }
}

/// The edge that leaves one corner of one triangle. The triangle lies on its left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Edge(std::num::NonZeroU32);

impl Edge {
    /// Names an edge by the numbers of its triangle and of its corner.
    #[inline]
    pub fn new(triangle: u32, corner: usize) -> Self {
        Self(std::num::NonZeroU32::MIN.saturating_add(triangle * 4 + corner as u32))
    }

    /// The three edges of a triangle.
    #[inline]
    pub fn all_of(triangle: u32) -> [Self; 3] {
        [0, 1, 2].map(|corner| Self::new(triangle, corner))
    }

    /// The number of its triangle.
    #[inline]
    pub fn triangle(self) -> u32 {
        self.0.get() / 4
    }

    /// The corner that it leaves, from 0 to 2.
    #[inline]
    pub fn corner(self) -> usize {
        self.0.get() as usize % 4 - 1
    }

    #[inline]
    pub(super) fn next(self) -> Self {
        Self::new(self.triangle(), (self.corner() + 1) % 3)
    }

    #[inline]
    pub(super) fn previous(self) -> Self {
        Self::new(self.triangle(), (self.corner() + 2) % 3)
    }
}

/// For each edge of each floor, finds its twin: the edge that runs the other way between the same
/// spots, at most `step` hundredths higher or lower. An edge with no twin is a wall.
///
/// Stored maps are joined again by this, so its results must never change.
pub fn twins(floors: &[Face], step: i32) -> Vec<[Option<Edge>; 3]> {
    let mut edges = Vec::with_capacity(3 * floors.len());
    for (triangle, floor) in (0..).zip(floors) {
        for corner in 0..3 {
            let mut ends =
                [corner, (corner + 1) % 3].map(|at| (floor.corners[at], floor.heights[at]));
            let is_forward = ends[0] < ends[1];
            ends.sort();
            let (spots, heights) = (ends.map(|end| end.0), ends.map(|end| end.1));
            edges.push((spots, heights, is_forward, Edge::new(triangle, corner)));
        }
    }
    edges.sort_unstable();

    let mut twins = vec![[None; 3]; floors.len()];
    let slot = |edge: Edge| (edge.triangle() as usize, edge.corner());
    for tolerance in [LEVEL.min(step), step] {
        let mut unjoined = Vec::new();
        for edge @ (spots, heights, is_forward, id) in edges {
            let fits = |other: &mut ([Spot; 2], [i32; 2], bool, Edge)| {
                (other.0, other.2) == (spots, !is_forward)
                    && (0..2).all(|end| (other.1[end] - heights[end]).abs() <= tolerance)
            };
            match unjoined.pop_if(fits) {
                Some((.., other)) => [(slot(id), other), (slot(other), id)]
                    .into_iter()
                    .for_each(|((triangle, corner), twin)| twins[triangle][corner] = Some(twin)),
                None => unjoined.push(edge),
            }
        }
        edges = unjoined;
    }
    twins
}
