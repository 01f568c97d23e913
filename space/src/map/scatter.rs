//! Random places on a map.
//!
//! Each function takes its randomness from `below`, which returns a number under its argument.

use std::task::Poll;

use super::Map;
use super::doors::Doors;
use super::layout::Layout;
use super::mesh::{Mesh, Place};
use super::plane::Spot;
use super::search::Search;
use super::trace::{Trace, trace};

/// A place near another is drawn this often at most.
const DRAWS: usize = 8;
/// All searches for one such place may take this many steps.
const STEPS: u32 = 1000;
/// The way to it may be this many times as long as the radius.
const LONGEST_WAY: f64 = 1.5;

/// An island that is this many hundredths over another may be its roof.
const STOREY: i128 = 150;

/// The main island of a mesh. That is the largest, unless one of at least half its size lies a storey
/// lower, since a building's roof is larger than its floor.
pub(super) struct Mainland {
    /// Its triangles, each with the area of all up to and including it.
    triangles: Vec<(u32, f64)>,
    pub middle: Place,
}

impl Mainland {
    pub fn new(mesh: &Mesh, layout: &Layout) -> Self {
        let (islands, mut sums) = (layout.islands(), vec![(0, 0); mesh.triangles.len()]);
        for (&island, face) in islands.iter().zip(mesh.faces()) {
            let (area, volume) = &mut sums[island as usize];
            *area += face.double_area();
            *volume += face.double_area() * face.heights.map(i128::from).iter().sum::<i128>() / 3;
        }
        let (number, &(largest, volume)) =
            (0..).zip(&sums).max_by_key(|(_, (area, _))| area).expect("a map has a floor");
        let rivals = (0..).zip(&sums).filter(|(_, (area, _))| 2 * area >= largest);
        let lowest = rivals.map(|(island, (area, volume))| (volume / area, island)).min();
        let main = lowest.filter(|(height, _)| volume / largest - height > STOREY);
        let main = main.map_or(number, |(_, island)| island);
        let members = (0..).zip(islands).filter(|&(_, island)| island == main);
        let triangles = members.scan(0.0, |sum, (triangle, _)| {
            *sum += mesh.face(triangle).double_area() as f64;
            Some((triangle, *sum))
        });
        let (triangles, extent) = (Vec::from_iter(triangles), mesh.extent());
        let middle = (extent.low + extent.high).times(0.5);
        let places = triangles.iter().map(|&(triangle, _)| mesh.clamp(triangle, middle));
        let nearest = places.min_by_key(|place| middle.distance(place.spot).to_bits());
        Self { middle: mesh.settle(nearest.expect("a map has a floor"), Doors::OPEN), triangles }
    }
}

pub(super) fn random_place(map: &Map, below: &mut dyn FnMut(u32) -> u32) -> Place {
    let (mesh, triangles) = (map.mesh(), &map.0.mainland.triangles);
    let area = share(below) * triangles[triangles.len() - 1].1;
    let triangle = triangles[triangles.partition_point(|&(_, sum)| sum < area)].0;
    let ([a, b, c], [u, v]) = (mesh.face(triangle).corners, [share(below), share(below)]);
    // The far half of the parallelogram is folded back onto the triangle.
    let [u, v] = if u + v > 1.0 { [1.0 - u, 1.0 - v] } else { [u, v] };
    mesh.settle(mesh.clamp(triangle, a + (b - a).times(u) + (c - a).times(v)), Doors::OPEN)
}

pub(super) fn random_place_near(
    map: &Map,
    doors: &Doors,
    (centre, radius): (Place, f64),
    below: &mut dyn FnMut(u32) -> u32,
) -> Place {
    let (mesh, mut budget, mut short) = (map.mesh(), STEPS, centre);
    for _ in 0..DRAWS {
        let mut offsets = std::iter::repeat_with(|| [(); 2].map(|()| 2.0 * share(below) - 1.0));
        let [x, z] = offsets.find(|[x, z]| x * x + z * z <= 1.0).unwrap_or_default();
        let spot = centre.spot + Spot { x: (x * radius) as i64, z: (z * radius) as i64 };
        let Trace { place: end, wall } = trace(mesh, centre, spot, doors);
        let is_near = |place: &Place| {
            let mut search = Search::new(map, doors, [centre, *place], LONGEST_WAY * radius);
            matches!(search.run(map, doors, &mut budget), Poll::Ready(Some(_)))
        };
        let round_a_corner = || mesh.near(spot, 0.0).into_iter().find(is_near);
        if let Some(place) = wall.is_none().then_some(end).or_else(round_a_corner) {
            return mesh.settle(place, doors);
        }
        short = trace(mesh, centre, (centre.spot + end.spot).times(0.5), doors).place;
    }
    // In a narrow passage most draws are in the walls. Halfway to one is still a fresh place.
    mesh.settle(short, doors)
}

/// A random number from 0 to just under 1.
fn share(below: &mut dyn FnMut(u32) -> u32) -> f64 {
    f64::from(below(u32::MAX)) / f64::from(u32::MAX)
}
