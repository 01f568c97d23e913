//! Turns the faces that a tool has saved into floors that fit together exactly.
//!
//! Tools repeat vertices with other rounding, wind faces either way, leave slivers, and end one
//! face's edge in the middle of another's. Each of those would leave a crack, and a crack is a wall.

use std::collections::{BTreeSet, HashMap};

use tickshard_space::map::{Bvh, Extent, Face, Spot, twins};

/// Vertices that are this many millionths apart along both axes are the same vertex.
const WELD: i64 = 1000;
/// A vertex that is this near to an edge is on it.
const SEAM: f64 = 2.0 * WELD as f64;
/// A face that is thinner than this is no floor at all.
const HAIRLINE: f64 = 4.0;

/// Floors that meet are joined if they are at most `step` hundredths apart in height.
pub fn floors(mut faces: Vec<Face>, step: i32) -> Vec<Face> {
    weld(&mut faces);
    let usual_turn = faces.iter().map(Face::double_area).sum::<i128>().signum();
    let mut seen = BTreeSet::new();
    faces.retain_mut(|face| {
        // A sliver that goes round the other way has been folded over its neighbours by rounding.
        let is_usual = face.double_area().signum() == usual_turn;
        if face.double_area() < 0 {
            face.corners.swap(1, 2);
            face.heights.swap(1, 2);
        }
        let mut corners = [0, 1, 2].map(|corner| (face.corners[corner], face.heights[corner]));
        corners.sort();
        width(face) > if is_usual { HAIRLINE } else { WELD as f64 } && seen.insert(corners)
    });
    close_seams(faces, step)
}

/// The width of a face across its longest edge. It is negative if the face goes round to the right.
fn width(face: &Face) -> f64 {
    let lengths = [0, 1, 2].map(|corner| face.edge(corner)).map(|[a, b]| a.distance(b));
    face.double_area() as f64 / lengths.into_iter().fold(1.0, f64::max)
}

/// Moves each corner to the first one that is near it on the ground.
fn weld(faces: &mut [Face]) {
    let mut firsts: HashMap<[i64; 2], Spot> = HashMap::new();
    for corner in faces.iter_mut().flat_map(|face| &mut face.corners) {
        let [x, z] = [corner.x, corner.z].map(|at| at.div_euclid(WELD));
        let cells = [0, -1, 1].into_iter().flat_map(|dx| [0, -1, 1].map(|dz| [x + dx, z + dz]));
        let is_near =
            |first: &Spot| (first.x - corner.x).abs().max((first.z - corner.z).abs()) <= WELD;
        let first = cells.filter_map(|cell| firsts.get(&cell).copied()).find(is_near);
        *corner = first.unwrap_or_else(|| *firsts.entry([x, z]).or_insert(*corner));
    }
}

/// Splits each edge that has no twin at the vertices that lie on it.
fn close_seams(faces: Vec<Face>, step: i32) -> Vec<Face> {
    let twins = twins(&faces, step);
    let loose = faces.iter().zip(&twins).flat_map(|(face, twins)| {
        let ends =
            (0..3).filter(|&corner| twins[corner].is_none()).flat_map(|at| [at, (at + 1) % 3]);
        ends.map(|corner| (face.corners[corner], face.heights[corner]))
    });
    let loose = Vec::from_iter(BTreeSet::from_iter(loose));
    let bvh = Bvh::new(loose.iter().map(|&(spot, _)| Extent::around([spot])));
    let cuts_of = |face: &Face, corner: usize| {
        let (edge, mut cuts) = (face.edge(corner), Vec::new());
        bvh.search(
            1.0,
            |extent| extent.entry(edge, SEAM as i64),
            |vertex| {
                let (spot, height) = loose[vertex as usize];
                let (share, own_height) =
                    (spot.share_along(edge), face.height_at(spot.nearest_on(edge)));
                let is_on_edge = share > 0.0 && share < 1.0 && spot.distance_to(edge) <= SEAM;
                if is_on_edge
                    && !face.corners.contains(&spot)
                    && (height - own_height).abs() <= step
                {
                    cuts.push((share.to_bits(), spot, own_height));
                }
                1.0
            },
        );
        cuts.sort_unstable();
        cuts.dedup();
        Vec::from_iter(cuts.into_iter().map(|(_, spot, height)| (spot, height)))
    };
    let mut floors = Vec::with_capacity(faces.len());
    for (face, twins) in faces.iter().zip(twins) {
        let cuts =
            [0, 1, 2].map(|at| if twins[at].is_none() { cuts_of(face, at) } else { Vec::new() });
        split(*face, cuts.each_ref().map(Vec::as_slice), &mut floors);
    }
    floors
}

/// Splits a face at the `cuts` on each of its edges, which are in order along the edge.
fn split(face: Face, cuts: [&[(Spot, i32)]; 3], floors: &mut Vec<Face>) {
    let Some(from) = (0..3).find(|&corner| !cuts[corner].is_empty()) else {
        return floors.extend((face.double_area() > 0).then_some(face));
    };
    let (to, middle) = ((from + 1) % 3, cuts[from].len() / 2);
    // Each half has the cut in place of one end of the edge, and a new edge across the face.
    for (replaced, across, along) in
        [(to, to, 0..middle), (from, (from + 2) % 3, middle + 1..cuts[from].len())]
    {
        let (mut half, mut own_cuts) = (face, cuts);
        (half.corners[replaced], half.heights[replaced]) = cuts[from][middle];
        (own_cuts[from], own_cuts[across]) = (&cuts[from][along], &[]);
        split(half, own_cuts, floors);
    }
}
