//! What stops a shot or a look.

use glam::{DVec3, Vec3};

use super::Map;
use super::bvh::{Bvh, Extent};
use super::doors::Doors;
use super::face::Face;
use super::mesh::Mesh;
use super::plane::Spot;
use super::trace::trace;
use super::way::TOLERANCE;

/// A navigation mesh tends to float over the real floor, so for a shot its floors count as this
/// many units lower.
const FLOAT: f64 = 0.3;

/// What a map knows of its walls, beside the mesh that is walked on.
pub(super) enum Sight {
    /// Nothing more. The edges of that mesh are walls of any height.
    Mesh,
    /// The floors reach further than walkers do, who keep their radius from the walls.
    Floors(Mesh),
    /// The level's own geometry, so that a shot can pass over a low wall or a pit.
    Solids(Vec<Face>, Bvh),
}

impl Sight {
    pub fn of_solids(faces: Vec<Face>) -> Self {
        let bvh = Bvh::new(faces.iter().map(|face| Extent::around(face.corners)));
        Self::Solids(faces, bvh)
    }
}

pub(super) fn first_wall(map: &Map, doors: &Doors, from: Vec3, to: Vec3) -> Option<f32> {
    // A shot may be aimed at a point that is far beyond any map.
    let scale = (1e6 / f64::from(from.distance(to))).min(1.0);
    let from = from.as_dvec3().clamp(DVec3::splat(-1e6), DVec3::splat(1e6));
    let segment = [from, from.lerp(to.as_dvec3(), scale)];
    let share = match &map.0.sight {
        Sight::Mesh => first_on_mesh(map.mesh(), doors, segment),
        Sight::Floors(floors) => first_on_mesh(floors, doors, segment),
        Sight::Solids(faces, bvh) => first_face(bvh, segment, |number| {
            let face = faces[number as usize];
            face.door.is_none_or(|door| doors.is_shut(door)).then_some(face)
        }),
    };
    share.map(|share| (share * scale) as f32)
}

fn first_on_mesh(mesh: &Mesh, doors: &Doors, segment: [DVec3; 2]) -> Option<f64> {
    let [from, to] = segment.map(|end| Spot::at([end.x, end.z]));
    let start = mesh.nearest(from, (segment[0].y * 100.0) as i32);
    if start.spot.distance(from) > TOLERANCE {
        return Some(0.0);
    }
    let end = trace(mesh, start, to, doors).place.spot;
    let wall = (end.distance(to) > TOLERANCE).then(|| end.share_along([from, to]));
    if mesh.is_flat {
        return wall;
    }
    let lifted = segment.map(|end| end + DVec3::Y * FLOAT);
    let floor = first_face(&mesh.bvh, lifted, |triangle| Some(mesh.face(triangle)));
    wall.into_iter().chain(floor).reduce(f64::min)
}

/// The share of a segment before the first face that it meets. `face` gives each item of the tree
/// that counts.
pub fn first_face(
    bvh: &Bvh,
    segment: [DVec3; 2],
    face: impl Fn(u32) -> Option<Face>,
) -> Option<f64> {
    let (line, mut first) = (segment.map(|end| Spot::at([end.x, end.z])), None::<f64>);
    bvh.search(
        1.0,
        |extent| extent.entry(line, 1),
        |number| {
            let hit = face(number).and_then(|face| hit_face(segment, face));
            first = first.into_iter().chain(hit).reduce(f64::min);
            first.unwrap_or(1.0)
        },
    );
    first
}

/// The test of Möller and Trumbore. Each face is a hair larger, so that none is missed at a seam.
fn hit_face([from, to]: [DVec3; 2], face: Face) -> Option<f64> {
    const HAIR: f64 = 1e-9;
    let [a, b, c] = [0, 1, 2].map(|corner| {
        let [x, z] = face.corners[corner].units();
        DVec3::new(x, f64::from(face.heights[corner]) / 100.0, z)
    });
    let (way, offset) = (to - from, from - a);
    let (across, up) = (way.cross(c - a), offset.cross(b - a));
    let [u, v, share] =
        [offset.dot(across), way.dot(up), (c - a).dot(up)].map(|part| part / (b - a).dot(across));
    (u >= -HAIR && v >= -HAIR && u + v <= 1.0 + HAIR && share > 0.0 && share < 1.0).then_some(share)
}
