//! A navigation mesh: triangles of floor that know their neighbours.
//!
//! Floors may lie above each other. So a [`Place`] names its triangle, and nothing here finds one
//! by x and z alone.

use std::iter::successors;

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::Point;

use super::bvh::{Bvh, Extent};
use super::doors::{DoorId, Doors};
use super::face::{Edge, Face, twins};
use super::plane::Spot;
use super::{locate, path, trace};

/// A spot on one triangle of a mesh. The triangle's edges belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub(super) triangle: u32,
    /// Where it is on the ground.
    pub spot: Spot,
}

impl Place {
    /// The number of its triangle, in the order of [`Mesh::faces`].
    pub fn triangle(self) -> u32 {
        self.triangle
    }
}

/// A way to turn about a vertex.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    Left,
    Right,
}

pub(super) struct Triangle {
    /// Triangles share a vertex only if one can walk round it from one to the other. So two walls
    /// that touch in a spot leave no way between them.
    pub vertices: [u32; 3],
    pub twins: [Option<Edge>; 3],
    pub heights: [i32; 3],
    pub door: Option<DoorId>,
}

/// The floors of a map, on which a walker is a point.
pub struct Mesh {
    pub(super) spots: Vec<Spot>,
    pub(super) triangles: Vec<Triangle>,
    pub(super) bvh: Bvh,
    /// Every floor is at the same height.
    pub(super) is_flat: bool,
}

impl Mesh {
    /// Joins floors that share an edge, or that are at most `step` hundredths apart in height there.
    /// There has to be a floor, and each has to have an area.
    pub(super) fn new(floors: &[Face], step: i32) -> Self {
        const UNSET: u32 = u32::MAX;
        let triangles = floors.iter().zip(twins(floors, step)).map(|(floor, twins)| Triangle {
            vertices: [UNSET; 3],
            twins,
            heights: floor.heights,
            door: floor.door,
        });
        let mut mesh = Self {
            spots: Vec::new(),
            triangles: triangles.collect(),
            bvh: Bvh::new(floors.iter().map(|floor| Extent::around(floor.corners))),
            is_flat: floors.iter().all(|floor| floor.heights == [floors[0].heights[0]; 3]),
        };
        for edge in (0..floors.len() as u32).flat_map(Edge::all_of) {
            if mesh.vertex(edge) == UNSET {
                let vertex = mesh.spots.len() as u32;
                mesh.spots.push(floors[edge.triangle() as usize].corners[edge.corner()]);
                for spoke in Vec::from_iter(mesh.fan(edge, Doors::OPEN)) {
                    mesh.triangles[spoke.triangle() as usize].vertices[spoke.corner()] = vertex;
                }
            }
        }
        mesh
    }

    /// The triangles, as they were given.
    pub fn faces(&self) -> impl ExactSizeIterator<Item = Face> {
        (0..self.triangles.len() as u32).map(|triangle| self.face(triangle))
    }

    /// The box that holds every floor.
    pub fn extent(&self) -> Extent {
        self.bvh.extent()
    }

    /// The height of the floor at a place, in hundredths.
    #[inline]
    pub fn height(&self, place: Place) -> i32 {
        self.face(place.triangle).height_at(place.spot)
    }

    /// The point on the floor that is nearest to a place.
    pub fn point(&self, place: Place) -> Point {
        place.spot.point(self.height(place))
    }

    /// The place that is nearest to a spot at the height `y`, in hundredths.
    ///
    /// The distance over the ground counts most. So a position that is just inside a wall stays on
    /// its own storey, and one whose height fits no floor lands straight above or below.
    pub fn nearest(&self, spot: Spot, y: i32) -> Place {
        locate::nearest(self, spot, y)
    }

    /// For each triangle within `radius` millionths of a spot, its nearest place, the nearest first.
    pub fn near(&self, spot: Spot, radius: f64) -> Vec<Place> {
        locate::near(self, spot, radius)
    }

    /// Whether a straight walk leads from one place to the other, and not only to its x and z.
    pub fn is_straight(&self, from: Place, to: Place, doors: &Doors) -> bool {
        trace::is_straight(self, from, to, doors)
    }

    /// Walks toward a spot, and slides along each wall that is in the way.
    #[inline]
    pub fn slide(&self, from: Place, to: Spot, doors: &Doors) -> Place {
        trace::slide(self, from, to, doors)
    }

    /// Moves a place to the nearest whole hundredths that are on the mesh. If there are none within
    /// a hundredth, it stays.
    pub fn settle(&self, place: Place, doors: &Doors) -> Place {
        trace::settle(self, place, doors)
    }

    /// The place at a `share` of the straight walk between two places, whatever the doors.
    pub fn along(&self, from: Place, to: Place, share: f64) -> Place {
        trace::along(self, from, to, share)
    }

    /// The doors that a path enters, in order.
    pub fn doors_entered(&self, path: &[Place]) -> Vec<DoorId> {
        path::doors_entered(self, path)
    }

    /// Adds a place wherever the floor's slope changes, so that a straight line from each place to
    /// the next follows the floor.
    pub fn drape(&self, path: Vec<Place>) -> Vec<Place> {
        path::drape(self, path)
    }

    #[inline]
    pub(super) fn face(&self, triangle: u32) -> Face {
        let &Triangle { vertices, heights, door, .. } = &self.triangles[triangle as usize];
        Face { corners: vertices.map(|vertex| self.spots[vertex as usize]), heights, door }
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = Edge> + use<> {
        (0..self.triangles.len() as u32).flat_map(Edge::all_of)
    }

    /// The vertex that an edge leaves.
    #[inline]
    pub(super) fn vertex(&self, edge: Edge) -> u32 {
        self.triangles[edge.triangle() as usize].vertices[edge.corner()]
    }

    #[inline]
    pub(super) fn start(&self, edge: Edge) -> Spot {
        self.spots[self.vertex(edge) as usize]
    }

    #[inline]
    pub(super) fn ends(&self, edge: Edge) -> [Spot; 2] {
        [self.start(edge), self.start(edge.next())]
    }

    #[inline]
    pub(super) fn door(&self, triangle: u32) -> Option<DoorId> {
        self.triangles[triangle as usize].door
    }

    /// The twin of an edge, unless a wall or a shut door is there.
    #[inline]
    pub(super) fn across(&self, edge: Edge, doors: &Doors) -> Option<Edge> {
        let from = &self.triangles[edge.triangle() as usize];
        from.twins[edge.corner()].filter(|twin| doors.allow(from.door, self.door(twin.triangle())))
    }

    /// The edges that leave the same vertex as `spoke`, one for each triangle, from `spoke` on as
    /// far as one can turn.
    #[inline]
    pub(super) fn spokes<'a>(
        &'a self,
        spoke: Edge,
        turn: Turn,
        doors: &'a Doors,
    ) -> impl Iterator<Item = Edge> + 'a {
        successors(Some(spoke), move |&last| {
            let next = match turn {
                Turn::Left => self.across(last.previous(), doors),
                Turn::Right => self.across(last, doors).map(Edge::next),
            };
            next.filter(|&next| next != spoke)
        })
    }

    /// The same in both directions. Around a vertex that touches no wall, each comes twice.
    pub(super) fn fan<'a>(
        &'a self,
        spoke: Edge,
        doors: &'a Doors,
    ) -> impl Iterator<Item = Edge> + 'a {
        self.spokes(spoke, Turn::Left, doors).chain(self.spokes(spoke, Turn::Right, doors).skip(1))
    }

    /// The triangles that hold a place, of which there are several if it is on an edge.
    pub(super) fn touching(&self, place: Place, doors: &Doors) -> Vec<u32> {
        let edges = Edge::all_of(place.triangle).into_iter();
        let mut triangles = vec![place.triangle];
        for edge in edges.filter(|&edge| place.spot.side_of(self.ends(edge)) == 0) {
            match self.start(edge) == place.spot {
                true => triangles.extend(self.fan(edge, doors).map(Edge::triangle)),
                false => triangles.extend(self.across(edge, doors).map(Edge::triangle)),
            }
        }
        triangles.sort_unstable();
        triangles.dedup();
        triangles
    }

    /// The place in a triangle that is nearest to a spot.
    pub(super) fn clamp(&self, triangle: u32, spot: Spot) -> Place {
        let face = self.face(triangle);
        if face.holds(spot) {
            return Place { triangle, spot };
        }
        let nearest = |spots: [Spot; 3]| {
            let nearer = |a: Spot, b: Spot| if spot.distance(b) < spot.distance(a) { b } else { a };
            nearer(nearer(spots[0], spots[1]), spots[2])
        };
        // A spot on a slanting edge has been rounded, and may have fallen just outside.
        let on_edge = nearest([0, 1, 2].map(|corner| spot.nearest_on(face.edge(corner))));
        let beside = [0, -1, 1].into_iter().flat_map(|x| [0, -1, 1].map(|z| Spot { x, z }));
        let inside = beside.map(|step| on_edge + step).find(|&spot| face.holds(spot));
        Place { triangle, spot: inside.unwrap_or_else(|| nearest(face.corners)) }
    }
}
