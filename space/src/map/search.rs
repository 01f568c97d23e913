//! The search for a shortest path, which can be put down after any number of steps and taken up
//! again.
//!
//! This is Polyanya (Cui, Harabor and Grastien, 2017) on triangles. A shortest path is straight
//! except at the tips of obstacles. From each such *root*, the search pushes cones of sight across
//! the triangles, best first. A cone that sees another tip offers it as the next root.
//!
//! A cone only ever moves away from its root, and a tip becomes a root again only by a shorter way.
//! So the search ends on any mesh.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashMap};
use std::task::Poll;

use foldhash::fast::FixedState;
use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::Map;
use super::doors::Doors;
use super::face::Edge;
use super::layout::{Bend, Layout};
use super::mesh::{Mesh, Place, Turn};
use super::plane::Spot;
use super::rough::{RoughSearch, STEPS_PER_VISIT};

/// After this many steps a search settles for a rough path, which also bounds its memory.
const EXACT_STEPS: u32 = 500_000;
/// A step is one triangle crossed. Queueing a node takes about as long as this many.
const STEPS_PER_NODE: u32 = 3;

/// The start of the path, or a tip at which it bends.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Root {
    place: Place,
    /// The length of the path up to here.
    cost: f64,
    /// The root before this one. The start names itself.
    previous: u32,
}

/// What a root sees through an edge: all directions from `right` round to `left`, which differ.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cone {
    /// The edge belongs to the triangle that the cone is about to enter.
    edge: Edge,
    right: Spot,
    left: Spot,
}

/// Something that a root sees.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Sighting {
    Cone(Cone),
    /// The vertex that this edge leaves, seen in the edge's triangle.
    Tip(Edge),
    Goal,
}

#[derive(Serialize, Deserialize)]
struct Node {
    /// No path by way of this node is shorter than this.
    estimate: f64,
    /// The later node wins a tie, so that no result depends on how the heap is built.
    number: u32,
    root: u32,
    sighting: Sighting,
}

/// One search on one map. The doors must not change while it lasts.
#[derive(Serialize, Deserialize)]
pub struct Search {
    goal: Place,
    goal_triangles: Vec<u32>,
    /// Longer paths are not looked for.
    limit: f64,
    roots: Vec<Root>,
    /// For each vertex, the length of the shortest way that has been offered to it.
    offers: HashMap<u32, f64, FixedState>,
    open: BinaryHeap<Node>,
    steps: u32,
    /// How many of the steps have been taken from a budget.
    charged: u32,
    rough: Option<Box<RoughSearch>>,
}

/// What a search reads.
#[derive(Clone, Copy)]
struct Ground<'a> {
    mesh: &'a Mesh,
    layout: &'a Layout,
    doors: &'a Doors,
}

impl<'a> Ground<'a> {
    fn new(map: &'a Map, doors: &'a Doors) -> Self {
        Self { mesh: map.mesh(), layout: &map.0.layout, doors }
    }
}

impl Search {
    /// Begins to look for a path. Ways that are longer than `limit` millionths need not be tried.
    pub fn new(map: &Map, doors: &Doors, [from, to]: [Place; 2], limit: f64) -> Self {
        let ground @ Ground { mesh, layout, .. } = Ground::new(map, doors);
        let mut search = Self {
            goal: to,
            goal_triangles: mesh.touching(to, doors),
            limit,
            roots: vec![Root { place: from, cost: 0.0, previous: 0 }],
            offers: HashMap::default(),
            open: BinaryHeap::new(),
            steps: 10 * STEPS_PER_NODE,
            charged: 0,
            rough: None,
        };
        if !layout.connects(from.triangle, to.triangle, doors) {
            return search;
        }
        for triangle in mesh.touching(from, doors) {
            search.look_for_goal(0, triangle, |_| true);
            for edge in Edge::all_of(triangle) {
                let [right, left] = mesh.ends(edge).map(|end| end - from.spot);
                search.offer_tip(ground, 0, edge);
                search.offer_cone(ground, 0, search.cone(ground, edge, right, left));
            }
        }
        search
    }

    /// Goes on until the `budget` of steps is used up. A path is its places from start to goal, and
    /// is straight between them.
    pub fn run(&mut self, map: &Map, doors: &Doors, budget: &mut u32) -> Poll<Option<Vec<Place>>> {
        let ground = Ground::new(map, doors);
        loop {
            *budget = budget.saturating_sub(self.steps - self.charged);
            self.charged = self.steps;
            if self.steps > EXACT_STEPS {
                return self.run_roughly(ground, budget);
            }
            if self.open.is_empty() {
                return Poll::Ready(None);
            }
            let Some(Node { root, sighting, .. }) =
                (*budget > 0).then(|| self.open.pop()).flatten()
            else {
                return Poll::Pending;
            };
            match sighting {
                Sighting::Cone(cone) => self.follow_cone(ground, root, cone),
                Sighting::Tip(spoke) => self.round_tip(ground, root, spoke),
                Sighting::Goal => return Poll::Ready(Some(self.path(root))),
            }
        }
    }

    fn run_roughly(&mut self, ground: Ground<'_>, budget: &mut u32) -> Poll<Option<Vec<Place>>> {
        let rough = self.rough.get_or_insert_with(|| {
            (self.open, self.offers) = Default::default();
            Box::new(RoughSearch::new([self.roots[0].place, self.goal]))
        });
        while *budget > 0 {
            *budget = budget.saturating_sub(STEPS_PER_VISIT);
            if let Poll::Ready(path) = rough.visit(ground.mesh, ground.doors) {
                return Poll::Ready(path);
            }
        }
        Poll::Pending
    }

    /// Pushes a cone from triangle to triangle, until it forks or ends.
    fn follow_cone(&mut self, ground: Ground<'_>, root: u32, mut cone: Cone) {
        let eye = self.roots[root as usize].place.spot;
        loop {
            self.steps += 1;
            let Cone { edge, right, left } = cone;
            self.look_for_goal(root, edge.triangle(), |way| {
                right.cross(way) >= 0 && way.cross(left) >= 0
            });
            let (right_edge, left_edge) = (edge.next(), edge.previous());
            let apex = ground.mesh.start(left_edge) - eye;
            let onward = if left.cross(apex) > 0 {
                self.cone(ground, right_edge, right, left)
            } else if right.cross(apex) < 0 {
                self.cone(ground, left_edge, right, left)
            } else {
                self.offer_tip(ground, root, left_edge);
                match [
                    self.cone(ground, right_edge, right, apex),
                    self.cone(ground, left_edge, apex, left),
                ] {
                    [only, None] | [None, only] => only,
                    both => {
                        return both
                            .into_iter()
                            .for_each(|fork| self.offer_cone(ground, root, fork));
                    }
                }
            };
            let Some(onward) = onward else { return };
            cone = onward;
        }
    }

    /// Makes a tip a root, which sees what the tip hides from the root before it.
    fn round_tip(&mut self, ground: Ground<'_>, previous: u32, first: Edge) {
        let Ground { mesh, doors, .. } = ground;
        let (before, tip) = (self.roots[previous as usize], mesh.start(first));
        let cost = before.cost + before.place.spot.distance(tip);
        if cost > self.offers[&mesh.vertex(first)] {
            return;
        }
        let (root, ahead) = (self.roots.len() as u32, tip - before.place.spot);
        self.roots.push(Root {
            place: Place { triangle: first.triangle(), spot: tip },
            cost,
            previous,
        });

        // Each sweep starts from where the path has come, and sees nothing until it has turned
        // past straight ahead.
        for turn in [Turn::Left, Turn::Right] {
            let mut is_hidden = false;
            for spoke in mesh.spokes(first, turn, doors) {
                self.steps += 1;
                let [right, left] = mesh.ends(spoke.next()).map(|end| end - tip);
                let (right, left, far_vertex) = match (turn, is_hidden) {
                    (Turn::Left, true) => (right, left, spoke.previous()),
                    (Turn::Right, true) => (right, left, spoke.next()),
                    (Turn::Left, false) if ahead.cross(left) > 0 => (ahead, left, spoke.previous()),
                    (Turn::Right, false) if ahead.cross(right) < 0 => (right, ahead, spoke.next()),
                    _ => continue,
                };
                is_hidden = true;
                self.look_for_goal(root, spoke.triangle(), |_| true);
                self.offer_tip(ground, root, far_vertex);
                self.offer_cone(ground, root, self.cone(ground, spoke.next(), right, left));
            }
        }
    }

    /// The cone that leaves a triangle by `edge`, unless it has no width or can lead nowhere.
    #[inline]
    fn cone(&self, ground: Ground<'_>, edge: Edge, right: Spot, left: Spot) -> Option<Cone> {
        let twin = ground.mesh.across(edge, ground.doors)?;
        let leads_on = ground.layout.leads_on(edge.triangle(), twin.triangle(), self.goal.triangle);
        (leads_on && right.cross(left) > 0).then_some(Cone { edge: twin, right, left })
    }

    #[inline]
    fn look_for_goal(&mut self, root: u32, triangle: u32, sees: impl FnOnce(Spot) -> bool) {
        if self.goal_triangles.contains(&triangle) {
            let Root { place, cost, .. } = self.roots[root as usize];
            let length = cost + place.spot.distance(self.goal.spot);
            if length <= self.limit && sees(self.goal.spot - place.spot) {
                self.queue(length, root, Sighting::Goal);
                self.limit = length;
            }
        }
    }

    #[inline]
    fn offer_tip(&mut self, ground: Ground<'_>, root: u32, spoke: Edge) {
        let (vertex, tip) = (ground.mesh.vertex(spoke), ground.mesh.start(spoke));
        let Root { place: Place { spot: eye, .. }, cost, .. } = self.roots[root as usize];
        let can_bend = match ground.layout.bends[vertex as usize] {
            Bend::Never => false,
            Bend::Maybe => true,
            // A path that runs into the tip, with a wall on each side of it, could be made shorter.
            Bend::Round(walls) => {
                let side = |end: u32| ground.mesh.spots[end as usize].side_of([eye, tip]).signum();
                side(walls[0]) * side(walls[1]) >= 0
            }
        };
        if can_bend && tip != eye {
            let (cost, best) =
                (cost + eye.distance(tip), self.offers.entry(vertex).or_insert(f64::MAX));
            if cost < *best {
                *best = cost;
                self.queue(cost + tip.distance(self.goal.spot), root, Sighting::Tip(spoke));
            }
        }
    }

    fn offer_cone(&mut self, ground: Ground<'_>, root: u32, cone: Option<Cone>) {
        let Some(cone) = cone else { return };
        let Root { place: Place { spot: eye, .. }, cost, .. } = self.roots[root as usize];
        let edge = ground.mesh.ends(cone.edge).map(|end| end - eye);
        let estimate = cost + shortest_through(cone, edge, self.goal.spot - eye);
        self.queue(estimate, root, Sighting::Cone(cone));
    }

    fn queue(&mut self, estimate: f64, root: u32, sighting: Sighting) {
        self.steps += STEPS_PER_NODE;
        if estimate <= self.limit {
            self.open.push(Node { estimate, number: self.steps, root, sighting });
        }
    }

    fn path(&self, last: u32) -> Vec<Place> {
        let previous = |&root: &u32| (root != 0).then(|| self.roots[root as usize].previous);
        let roots = std::iter::successors(Some(last), previous);
        let mut path = vec![self.goal];
        path.extend(roots.map(|root| self.roots[root as usize].place));
        path.reverse();
        path
    }
}

/// The length of the shortest way from a cone's root, through the cone's part of its `edge`, to the
/// `goal`, if there were no more walls. All spots are relative to the root.
fn shortest_through(cone: Cone, [a, b]: [Spot; 2], goal: Spot) -> f64 {
    let vector = |spot: Spot| DVec2::new(spot.x as f64, spot.z as f64);
    let (a, edge, mut goal) = (vector(a), vector(b - a), vector(goal));
    // A way to a goal on the root's side is as long as the way to its mirror image.
    let beyond = edge.perp_dot(goal - a);
    if beyond < 0.0 {
        goal -= edge.perp() * (2.0 * beyond / edge.length_squared());
    }
    let border = match [cone.right, cone.left].map(vector) {
        [right, _] if right.perp_dot(goal) < 0.0 => right,
        [_, left] if left.perp_dot(goal) > 0.0 => left,
        _ => return goal.length(),
    };
    // The clamp holds where rounding spoils the division, at an edge that is seen end on.
    let share = (a.perp_dot(border) / border.perp_dot(edge)).clamp(0.0, 1.0);
    let end = a + edge * if share.is_nan() { 0.0 } else { share };
    end.length() + end.distance(goal)
}

/// The greatest node is the one to take next.
impl Ord for Node {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // The bits of numbers that are not negative sort as the numbers do.
        (other.estimate.to_bits(), self.number).cmp(&(self.estimate.to_bits(), other.number))
    }
}

impl PartialOrd for Node {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Node {}
