//! What is done with a path once it is found.

use super::doors::DoorId;
use super::mesh::{Mesh, Place};
use super::trace::crossings;

/// A walker may be this many hundredths over or under the floor between two places of its path.
const SAG: f64 = 10.0;

/// The length of a path over the ground, in millionths.
pub fn length(path: &[Place]) -> f64 {
    path.windows(2).map(|leg| leg[0].spot.distance(leg[1].spot)).sum()
}

pub(super) fn doors_entered(mesh: &Mesh, path: &[Place]) -> Vec<DoorId> {
    let legs = path.windows(2).flat_map(|leg| crossings(mesh, leg[0], leg[1].spot));
    let places = path[..1].iter().copied().chain(legs.map(|(_, place)| place));
    let mut doors = Vec::from_iter(places.map(|place| mesh.door(place.triangle)));
    doors.dedup();
    doors.into_iter().skip(1).flatten().collect()
}

pub(super) fn drape(mesh: &Mesh, path: Vec<Place>) -> Vec<Place> {
    if mesh.is_flat {
        return path;
    }
    let mut draped = path[..1].to_vec();
    for leg in path.windows(2) {
        // These are the slopes that a line from the last place can have, and still pass near
        // the floor at each crossing so far.
        let any = (f64::NEG_INFINITY, f64::INFINITY);
        let (mut last, mut before, mut slopes) = ((0.0, leg[0]), (0.0, leg[0]), any);
        for (share, place) in crossings(mesh, leg[0], leg[1].spot).chain([(1.0, leg[1])]) {
            let rise = |start: Place| f64::from(mesh.height(place) - mesh.height(start));
            let fits = |(from, start): (f64, Place), (least, most): (f64, f64)| match share > from {
                true => (least..=most).contains(&(rise(start) / (share - from))),
                false => rise(start).abs() <= SAG,
            };
            // At a step the line has to bend twice: at its foot, and at its top.
            for bend in [before, (share, place)] {
                if !fits(last, slopes) {
                    draped.push(bend.1);
                    (last, slopes) = (bend, any);
                }
            }
            if share > last.0 {
                let [least, most] = [-SAG, SAG].map(|sag| (rise(last.1) + sag) / (share - last.0));
                slopes = (slopes.0.max(least), slopes.1.min(most));
            }
            before = (share, place);
        }
        draped.push(leg[1]);
    }
    draped.dedup();
    draped
}
