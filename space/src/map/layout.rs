//! What is worked out about a mesh once, so that each search has less to look at: which vertices a
//! path can bend at, which triangles are dead ends, and which floors are connected at all.

use std::ops::Range;

use super::doors::{DoorId, Doors};
use super::face::Edge;
use super::mesh::{Mesh, Turn};
use super::plane::Spot;

/// Whether a shortest path can bend at a vertex.
#[derive(Clone, Copy)]
pub(super) enum Bend {
    Never,
    /// The vertex is the tip of an obstacle, whose two walls lead to these vertices.
    Round([u32; 2]),
    /// The vertex is at a door, or its floor winds all the way round it, as a spiral stair does.
    Maybe,
}

/// Floors that are connected, and that all belong to the same door or to none.
struct Region {
    door: Option<DoorId>,
    neighbours: Vec<u32>,
}

pub(super) struct Layout {
    /// One for each vertex.
    pub bends: Vec<Bend>,
    /// A triangle in a dead end has a range of numbers, which holds the ranges of all the triangles
    /// behind it. Any other triangle has the range of all numbers.
    dead_ends: Vec<Range<u32>>,
    region_of: Vec<u32>,
    regions: Vec<Region>,
}

impl Layout {
    pub fn new(mesh: &Mesh) -> Self {
        let (region_of, regions) = regions(mesh);
        Self { bends: bends(mesh), dead_ends: dead_ends(mesh), region_of, regions }
    }

    /// Whether a step from one triangle to the next can be a part of a shortest path to `goal`.
    #[inline]
    pub fn leads_on(&self, from: u32, to: u32, goal: u32) -> bool {
        let behind = &self.dead_ends[to as usize];
        [goal, from].iter().any(|&other| behind.contains(&self.dead_ends[other as usize].start))
    }

    /// Whether any way leads from one triangle to another.
    pub fn connects(&self, from: u32, to: u32, doors: &Doors) -> bool {
        let [from, to] = [from, to].map(|triangle| self.region_of[triangle as usize]);
        from == to || self.regions_from(from, doors).contains(&to)
    }

    /// For each triangle, the number of its island. Doors count as open.
    pub fn islands(&self) -> Vec<u32> {
        let (mut island_of, mut count) = (vec![None; self.regions.len()], 0);
        for region in 0..self.regions.len() {
            if island_of[region].is_none() {
                let members = self.regions_from(region as u32, Doors::OPEN);
                members.into_iter().for_each(|member| island_of[member as usize] = Some(count));
                count += 1;
            }
        }
        self.region_of.iter().filter_map(|&region| island_of[region as usize]).collect()
    }

    fn regions_from(&self, first: u32, doors: &Doors) -> std::collections::BTreeSet<u32> {
        let (mut reached, mut pending) = (std::collections::BTreeSet::from([first]), vec![first]);
        while let Some(region) = pending.pop().map(|region| &self.regions[region as usize]) {
            pending.extend(region.neighbours.iter().filter(|&&next| {
                doors.allow(region.door, self.regions[next as usize].door) && reached.insert(next)
            }));
        }
        reached
    }
}

fn bends(mesh: &Mesh) -> Vec<Bend> {
    let mut bends = vec![Bend::Never; mesh.spots.len()];
    for wall in mesh.edges().filter(|&edge| mesh.across(edge, Doors::OPEN).is_none()) {
        let from_vertex = |edge: Edge| -> Spot { mesh.start(edge) - mesh.start(wall) };
        let bend = &mut bends[mesh.vertex(wall) as usize];
        // The floor at the vertex is swept from this wall round to the other.
        for far_end in mesh.spokes(wall, Turn::Left, Doors::OPEN).map(Edge::previous) {
            let is_past_half = from_vertex(wall.next()).cross(from_vertex(far_end)) < 0;
            *bend = match (*bend, is_past_half) {
                (Bend::Never, false) => Bend::Never,
                (Bend::Maybe, _) | (Bend::Round(_), false) => Bend::Maybe,
                (_, true) => Bend::Round([wall.next(), far_end].map(|end| mesh.vertex(end))),
            };
        }
    }
    // On a plane, a sweep round a vertex comes to the side of the greater spots only once.
    let mut rounds = vec![0; mesh.spots.len()];
    for edge in mesh.edges() {
        let [vertex, right, left] =
            [edge, edge.next(), edge.previous()].map(|edge| mesh.start(edge));
        rounds[mesh.vertex(edge) as usize] += u32::from(right < vertex && vertex < left);
    }
    for (bend, _) in bends.iter_mut().zip(rounds).filter(|&(_, rounds)| rounds > 1) {
        *bend = Bend::Maybe;
    }
    for edge in mesh.edges().filter(|edge| mesh.door(edge.triangle()).is_some()) {
        bends[mesh.vertex(edge) as usize] = Bend::Maybe;
    }
    bends
}

/// Peels off each triangle that has one neighbour left, until only those on loops remain.
fn dead_ends(mesh: &Mesh) -> Vec<Range<u32>> {
    let count = mesh.triangles.len();
    let neighbours = |triangle: usize| {
        mesh.triangles[triangle].twins.into_iter().flatten().map(|twin| twin.triangle() as usize)
    };
    let mut left = Vec::from_iter((0..count).map(|triangle| neighbours(triangle).count()));
    let mut pending = Vec::from_iter((0..count).filter(|&triangle| left[triangle] == 1));
    let (mut peeled, mut sizes) = (Vec::new(), vec![1; count]);
    while let Some(triangle) = pending.pop() {
        let Some(entrance) =
            neighbours(triangle).find(|&next| left[triangle] > 0 && left[next] > 0)
        else {
            continue;
        };
        (left[triangle], left[entrance]) = (0, left[entrance] - 1);
        sizes[entrance] += sizes[triangle];
        peeled.push((triangle, entrance));
        pending.extend((left[entrance] == 1).then_some(entrance));
    }

    // Each dead end takes its range from the end of what its entrance has not given away yet.
    let (mut ranges, mut unused) = (vec![0..u32::MAX; count], vec![None; count]);
    let mut unused_by_loops = u32::MAX;
    for (triangle, entrance) in peeled.into_iter().rev() {
        let end = unused[entrance].as_mut().unwrap_or(&mut unused_by_loops);
        ranges[triangle] = *end - sizes[triangle]..*end;
        *end = ranges[triangle].start;
        unused[triangle] = Some(ranges[triangle].end);
    }
    ranges
}

fn regions(mesh: &Mesh) -> (Vec<u32>, Vec<Region>) {
    const UNSET: u32 = u32::MAX;
    let (mut region_of, mut regions) = (vec![UNSET; mesh.triangles.len()], Vec::new());
    for first in 0..mesh.triangles.len() as u32 {
        if region_of[first as usize] != UNSET {
            continue;
        }
        let (door, mut pending) = (mesh.door(first), vec![first]);
        while let Some(triangle) = pending.pop() {
            if mesh.door(triangle) == door && region_of[triangle as usize] == UNSET {
                region_of[triangle as usize] = regions.len() as u32;
                let twins = mesh.triangles[triangle as usize].twins;
                pending.extend(twins.into_iter().flatten().map(Edge::triangle));
            }
        }
        regions.push(Region { door, neighbours: Vec::new() });
    }
    for (edge, twin) in
        mesh.edges().filter_map(|edge| Some((edge, mesh.across(edge, Doors::OPEN)?)))
    {
        let [from, to] = [edge, twin].map(|edge| region_of[edge.triangle() as usize]);
        regions[from as usize].neighbours.extend((from != to).then_some(to));
    }
    for region in &mut regions {
        region.neighbours.sort_unstable();
        region.neighbours.dedup();
    }
    (region_of, regions)
}
