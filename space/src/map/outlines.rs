//! A map's walls as lines, which is what a client predicts against and what a picture shows.

use std::collections::BTreeSet;

use tickshard_proto::moves::Point;
use tickshard_proto::walls::{Outline, Walls};

use super::Map;
use super::doors::Doors;
use super::face::Edge;
use super::mesh::{Mesh, Turn};
use super::sight::Sight;

pub(super) fn walls(map: &Map) -> Walls {
    let faces =
        if let Sight::Floors(floors) = &map.0.sight { outlines(floors) } else { Vec::new() };
    Walls { outlines: outlines(map.mesh()), faces, doors: map.doors().to_vec() }
}

fn outlines(mesh: &Mesh) -> Vec<Outline> {
    let (mut outlines, mut drawn) = (Vec::new(), BTreeSet::new());
    for edge in mesh.edges() {
        match mesh.across(edge, Doors::OPEN).map(|twin| mesh.door(twin.triangle())) {
            None if !drawn.contains(&edge) => {
                let ring = std::iter::successors(Some(edge), |&wall| Some(next_wall(mesh, wall)));
                let ring = Vec::from_iter(ring.take_while(|&wall| drawn.insert(wall)));
                let points = ring.iter().chain([&edge]).map(|&wall| point(mesh, wall));
                outlines.push(Outline { points: straightened(points), door: None });
            }
            Some(Some(door)) if mesh.door(edge.triangle()) != Some(door) => {
                let points = vec![point(mesh, edge), point(mesh, edge.next())];
                outlines.push(Outline { points, door: Some(door.index() as u32) });
            }
            _ => {}
        }
    }
    outlines
}

/// The wall that begins where this one ends.
fn next_wall(mesh: &Mesh, wall: Edge) -> Edge {
    mesh.spokes(wall.next(), Turn::Right, Doors::OPEN).last().unwrap_or(wall)
}

fn point(mesh: &Mesh, edge: Edge) -> Point {
    mesh.start(edge).point(mesh.triangles[edge.triangle() as usize].heights[edge.corner()])
}

/// Leaves out each point that lies exactly between its neighbours.
fn straightened(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let way = |a: Point, b: Point| [b.x - a.x, b.y - a.y, b.z - a.z].map(f64::from);
    let mut kept: Vec<Point> = Vec::new();
    for point in points {
        if let [.., before, last] = kept[..] {
            let [a, b] = [way(before, last), way(last, point)].map(glam::DVec3::from);
            kept.truncate(
                kept.len() - usize::from(a.cross(b) == glam::DVec3::ZERO && a.dot(b) >= 0.0),
            );
        }
        kept.push(point);
    }
    kept
}
