//! The search that takes over where the shortest path would cost too much, as on a very fine mesh.
//!
//! This is A* from triangle to triangle, through the middles of their edges, and so it visits each
//! triangle once at most. The path is then pulled straight, and can still be a fifth too long.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::task::Poll;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use super::doors::Doors;
use super::face::Edge;
use super::mesh::{Mesh, Place};
use super::trace::crossings;

/// Visiting a triangle takes about as long as this many steps of the exact search.
pub(super) const STEPS_PER_VISIT: u32 = 8;

/// A path is pulled straight this often from each end.
const PULLS: usize = 4;

/// The best way so far into one triangle.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    place: Place,
    cost: f64,
    previous: Option<u32>,
    is_visited: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RoughSearch {
    goal: Place,
    entries: HashMap<u32, Entry, FixedState>,
    /// The bits of each estimate, which sort as it does, with its triangle.
    open: BinaryHeap<Reverse<(u64, u32)>>,
}

impl RoughSearch {
    pub fn new([from, goal]: [Place; 2]) -> Self {
        let mut search = Self { goal, entries: HashMap::default(), open: BinaryHeap::new() };
        search.offer(Entry { place: from, cost: 0.0, previous: None, is_visited: false });
        search
    }

    /// Visits one more triangle.
    pub fn visit(&mut self, mesh: &Mesh, doors: &Doors) -> Poll<Option<Vec<Place>>> {
        let Some(Reverse((_, triangle))) = self.open.pop() else { return Poll::Ready(None) };
        if triangle == self.goal.triangle {
            return Poll::Ready(Some(tightened(mesh, doors, self.corridor())));
        }
        let entry = self.entries.get_mut(&triangle).expect("it has been offered");
        if !std::mem::replace(&mut entry.is_visited, true) {
            let Entry { place: from, cost, .. } = *entry;
            for twin in
                Edge::all_of(triangle).into_iter().filter_map(|edge| mesh.across(edge, doors))
            {
                let [a, b] = mesh.ends(twin);
                let place = mesh.clamp(twin.triangle(), (a + b).times(0.5));
                let cost = cost + from.spot.distance(place.spot);
                self.offer(Entry { place, cost, previous: Some(triangle), is_visited: false });
            }
        }
        Poll::Pending
    }

    fn offer(&mut self, entry: Entry) {
        let (triangle, rest) = (entry.place.triangle, entry.place.spot.distance(self.goal.spot));
        if self.entries.get(&triangle).is_none_or(|old| !old.is_visited && entry.cost < old.cost) {
            self.entries.insert(triangle, entry);
            self.open.push(Reverse(((entry.cost + rest).to_bits(), triangle)));
        }
    }

    fn corridor(&self) -> Vec<Place> {
        let previous = |entry: &Entry| entry.previous.map(|triangle| self.entries[&triangle]);
        let entries = std::iter::successors(Some(self.entries[&self.goal.triangle]), previous);
        let mut places = vec![self.goal];
        places.extend(entries.map(|entry| entry.place));
        places.reverse();
        places
    }
}

/// Each pull cuts the corners that the one from the other end has left.
fn tightened(mesh: &Mesh, doors: &Doors, corridor: Vec<Place>) -> Vec<Place> {
    (0..2 * PULLS).fold(straightened(mesh, doors, &corridor), |path, _| {
        let legs = path.windows(2).flat_map(|leg| {
            crossings(mesh, leg[0], leg[1].spot).map(|(_, place)| place).chain([leg[1]])
        });
        let mut places = Vec::from_iter([path[0]].into_iter().chain(legs));
        places.reverse();
        straightened(mesh, doors, &places)
    })
}

/// From each place, goes straight to a far one that is in sight. Strides that double and then halve
/// find that with few looks.
fn straightened(mesh: &Mesh, doors: &Doors, places: &[Place]) -> Vec<Place> {
    let (mut path, mut at) = (vec![places[0]], 0);
    while at + 1 < places.len() {
        let from = places[at];
        let sees =
            |next: usize| places.get(next).is_some_and(|&to| mesh.is_straight(from, to, doors));
        let mut stride = 1;
        at += 1;
        while sees(at + stride) {
            (at, stride) = (at + stride, 2 * stride);
        }
        for half in (0..stride.ilog2()).rev().map(|power| 1 << power) {
            at += if sees(at + half) { half } else { 0 };
        }
        path.push(places[at]);
    }
    path
}
