//! From a position to a place on a mesh.

use super::mesh::{Mesh, Place};
use super::plane::{Spot, UNIT};

/// A position belongs to a floor if it is from a unit under that to two units over it.
const STOREY: std::ops::RangeInclusive<i32> = -100..=200;
/// Any other floor counts as this much further away.
const OTHER_STOREY: f64 = 2.0 * UNIT;

pub(super) fn nearest(mesh: &Mesh, spot: Spot, y: i32) -> Place {
    let mut best = (f64::INFINITY, Place { triangle: u32::MAX, spot });
    mesh.bvh.search(
        f64::INFINITY,
        |extent| extent.distance(spot),
        |triangle| {
            let place = mesh.clamp(triangle, spot);
            let cost = spot.distance(place.spot) + height_cost(mesh, place, y);
            if (cost, triangle) < (best.0, best.1.triangle) {
                best = (cost, place);
            }
            best.0
        },
    );
    best.1
}

pub(super) fn near(mesh: &Mesh, spot: Spot, radius: f64) -> Vec<Place> {
    let mut places = Vec::new();
    mesh.bvh.search(
        radius,
        |extent| extent.distance(spot),
        |triangle| {
            let place = mesh.clamp(triangle, spot);
            places.extend((spot.distance(place.spot) <= radius).then_some(place));
            radius
        },
    );
    places.sort_by_key(|place| (spot.distance(place.spot).to_bits(), place.triangle));
    places
}

/// Among floors that are equally far over the ground, the nearest one under the position wins.
fn height_cost(mesh: &Mesh, place: Place, y: i32) -> f64 {
    if mesh.is_flat {
        return 0.0;
    }
    let over = y.saturating_sub(mesh.height(place));
    let tie = f64::from(over).abs() * if over < 0 { 4.0 } else { 1.0 };
    if STOREY.contains(&over) { tie } else { tie + OTHER_STOREY }
}
