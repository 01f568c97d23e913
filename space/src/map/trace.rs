//! Going in a straight line over a mesh, from triangle to triangle, and sliding along its walls.

use super::doors::Doors;
use super::face::Edge;
use super::mesh::{Mesh, Place};
use super::plane::{HUNDREDTH, Spot};

/// A move slides along at most this many walls.
const SLIDES: usize = 8;
/// A slide ends this many millionths off its wall, so that rounding cannot take it into the wall.
const CLEARANCE: f64 = 4.0;

/// Where a line leaves a triangle.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    /// The edge that the line crosses, or ends at.
    edge: Edge,
    /// The triangle that the line goes on in, or the wall that stops it.
    next: Result<u32, Edge>,
}

/// How a straight walk has ended.
pub(super) struct Trace {
    pub place: Place,
    /// With none, the walk has arrived.
    pub wall: Option<Edge>,
}

/// Walks straight toward a spot, as far as the first wall. It passes a wall that it only grazes.
#[inline]
pub(super) fn trace(mesh: &Mesh, from: Place, to: Spot, doors: &Doors) -> Trace {
    let mut triangle = from.triangle;
    for exit in exits(mesh, from, to, doors) {
        match exit.next {
            Ok(next) => triangle = next,
            Err(wall) => {
                let spot = exit_place(mesh, exit, [from.spot, to]).1.spot;
                return Trace { place: mesh.clamp(wall.triangle(), spot), wall: Some(wall) };
            }
        }
    }
    Trace { place: Place { triangle, spot: to }, wall: None }
}

pub(super) fn is_straight(mesh: &Mesh, from: Place, to: Place, doors: &Doors) -> bool {
    let Trace { place, wall } = trace(mesh, from, to.spot, doors);
    wall.is_none() && (place == to || mesh.touching(place, doors).contains(&to.triangle))
}

#[inline]
pub(super) fn slide(mesh: &Mesh, from: Place, to: Spot, doors: &Doors) -> Place {
    let (mut at, mut goal) = (from, to);
    for _ in 0..SLIDES {
        let Trace { place, wall } = trace(mesh, at, goal, doors);
        at = place;
        let Some([a, b]) = wall.map(|wall| mesh.ends(wall)) else { break };
        let along = (b - a).times((goal - at.spot).dot(b - a) / (b - a).dot(b - a));
        if along.dot(to - from.spot) <= 0.0 {
            break;
        }
        let inward = Spot { x: a.z - b.z, z: b.x - a.x }.times(CLEARANCE / a.distance(b));
        goal = at.spot + along + inward;
    }
    at
}

pub(super) fn settle(mesh: &Mesh, place: Place, doors: &Doors) -> Place {
    let Spot { x, z } = place.spot;
    let low = Spot { x: x - x.rem_euclid(HUNDREDTH), z: z - z.rem_euclid(HUNDREDTH) };
    if low == place.spot {
        return place;
    }
    let mut spots = [[0, 0], [0, 1], [1, 0], [1, 1]]
        .map(|[x, z]| low + Spot { x: x * HUNDREDTH, z: z * HUNDREDTH });
    spots.sort_by_key(|&spot| place.spot.distance(spot).to_bits());
    let mut traces = spots.into_iter().map(|spot| trace(mesh, place, spot, doors));
    traces.find(|trace| trace.wall.is_none()).map_or(place, |trace| trace.place)
}

pub(super) fn along(mesh: &Mesh, from: Place, to: Place, share: f64) -> Place {
    let passed = exits(mesh, from, to.spot, Doors::OPEN)
        .take_while(|&exit| exit_place(mesh, exit, [from.spot, to.spot]).0 < share);
    let triangle = passed.filter_map(|exit| exit.next.ok()).last().unwrap_or(from.triangle);
    mesh.clamp(triangle, from.spot + (to.spot - from.spot).times(share))
}

/// Each place at which a straight walk leaves or enters a triangle, with the share of the walk
/// before it.
pub(super) fn crossings(mesh: &Mesh, from: Place, to: Spot) -> impl Iterator<Item = (f64, Place)> {
    exits(mesh, from, to, Doors::OPEN).flat_map(move |exit| {
        let (share, left) = exit_place(mesh, exit, [from.spot, to]);
        let entered = exit.next.ok().map(|triangle| mesh.clamp(triangle, left.spot));
        [left].into_iter().chain(entered).map(move |place| (share, place))
    })
}

/// Each exit lies further along the line than the one before, or at the same vertex once. So
/// this ends on any mesh.
#[inline]
fn exits<'a>(
    mesh: &'a Mesh,
    from: Place,
    to: Spot,
    doors: &'a Doors,
) -> impl Iterator<Item = Exit> + 'a {
    let mut triangle = Some(from.triangle);
    std::iter::from_fn(move || {
        let exit = exit(mesh, triangle?, [from.spot, to], doors)?;
        triangle = exit.next.ok();
        Some(exit)
    })
}

/// Returns `None` if the line ends in this triangle.
#[inline]
fn exit(mesh: &Mesh, triangle: u32, line @ [from, to]: [Spot; 2], doors: &Doors) -> Option<Exit> {
    let face = mesh.face(triangle);
    (0..3).filter(|&corner| to.side_of(face.edge(corner)) < 0).find_map(|corner| {
        let edge = Edge::new(triangle, corner);
        let next = match face.edge(corner).map(|end| end.side_of(line).signum()) {
            [-1, 1] => mesh.across(edge, doors).map(Edge::triangle).ok_or(edge),
            [0, _] => past_vertex(mesh, edge, to - from, doors),
            [_, 0] => past_vertex(mesh, edge.next(), to - from, doors),
            _ => return None,
        };
        Some(Exit { edge, next })
    })
}

/// The triangle in which a `way` goes on from the vertex of `spoke`. If there is none, this is
/// the wall at that vertex which leads off most nearly that way.
#[cold]
fn past_vertex(mesh: &Mesh, spoke: Edge, way: Spot, doors: &Doors) -> Result<u32, Edge> {
    let vertex = mesh.start(spoke);
    let mut best = (f64::NEG_INFINITY, spoke);
    for spoke in mesh.fan(spoke, doors) {
        let (right, left) = (mesh.start(spoke.next()), mesh.start(spoke.previous()));
        if (right - vertex).cross(way) >= 0 && way.cross(left - vertex) >= 0 {
            return Ok(spoke.triangle());
        }
        for (edge, end) in [(spoke, right), (spoke.previous(), left)] {
            let agreement = way.dot(end - vertex) / vertex.distance(end);
            if agreement > best.0 && mesh.across(edge, doors).is_none() {
                best = (agreement, edge);
            }
        }
    }
    Err(best.1)
}

fn exit_place(mesh: &Mesh, exit: Exit, [from, to]: [Spot; 2]) -> (f64, Place) {
    let [before, after] = [from, to].map(|spot| spot.side_of(mesh.ends(exit.edge)) as f64);
    let share = before / (before - after);
    (share, mesh.clamp(exit.edge.triangle(), from + (to - from).times(share)))
}
