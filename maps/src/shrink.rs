//! Takes a strip off a navmesh along each wall, for a walker that has a radius.

use std::collections::BTreeSet;

use tickshard_space::map::{Edge, Face, UNIT, twins};

use crate::mend;
use crate::polygons::{self, OVERSHOOT};

/// The walls and the triangles that are near each other may make this many pairs.
const MOST_PAIRS: usize = 5_000_000;
/// A floor rises by at most this much for each unit over the ground.
const STEEPEST: f64 = 2.0;

/// A wall takes its strip only off the floors that are connected to it nearby. So it leaves the
/// floors above and below it as they are.
pub fn floors(whole: &[Face], step: i32, radius: f64) -> Result<Vec<Face>, String> {
    let (twins, mut pairs) = (twins(whole, step), 0);
    let ends = |edge: Edge| whole[edge.triangle() as usize].edge(edge.corner());
    let twin = |edge: Edge| twins[edge.triangle() as usize][edge.corner()];
    // Whether an end of one edge is near the other. A stair may pass far under a wall that it leads to.
    let reaches = |first: Edge, second: Edge| {
        let ([face, other], line) =
            ([first, second].map(|edge| &whole[edge.triangle() as usize]), ends(second));
        ends(first).into_iter().any(|end| {
            let rise = face.height_at(end) - other.height_at(end.nearest_on(line));
            end.distance_to(line) <= radius * OVERSHOOT
                && f64::from(rise.abs() - step) / 100.0 * UNIT <= STEEPEST * radius
        })
    };
    let mut walls_near = vec![Vec::new(); whole.len()];
    for wall in (0..whole.len() as u32).flat_map(Edge::all_of).filter(|&edge| twin(edge).is_none())
    {
        let (mut reached, mut pending) = (BTreeSet::from([wall.triangle()]), vec![wall.triangle()]);
        while let Some(triangle) = pending.pop() {
            walls_near[triangle as usize].push(wall);
            let is_near = |edge: &Edge| reaches(wall, *edge) || reaches(*edge, wall);
            let beyond = Edge::all_of(triangle).into_iter().filter(is_near).filter_map(twin);
            pending.extend(beyond.map(Edge::triangle).filter(|&next| reached.insert(next)));
        }
        pairs += reached.len();
        if pairs > MOST_PAIRS {
            return Err("the mesh is too fine to be shrunk by so large a radius".into());
        }
    }

    let mut floors = Vec::new();
    for (face, walls) in whole.iter().zip(walls_near) {
        let strips =
            Vec::from_iter(walls.into_iter().map(|wall| polygons::grown(&ends(wall), radius)));
        let left = polygons::difference(&[face.corners.into()], &strips);
        floors.extend(left.iter().flat_map(polygons::triangles).map(|corners| Face {
            corners,
            heights: corners.map(|corner| face.height_at(corner)),
            door: face.door,
        }));
    }
    Ok(mend::floors(floors, step))
}
