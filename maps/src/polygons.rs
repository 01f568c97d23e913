//! Flat shapes: cutting one out of another, growing them, and filling them with triangles.

use i_triangle::i_overlay::core::fill_rule::FillRule;
use i_triangle::i_overlay::core::overlay::Overlay;
use i_triangle::i_overlay::core::overlay_rule::OverlayRule;
use i_triangle::i_overlay::i_float::int::point::IntPoint;
use i_triangle::int::unchecked::IntUncheckedTriangulatable;
use tickshard_space::map::Spot;

/// A closed line. It goes round to the left about what it holds, and to the right about a hole.
pub type Ring = Vec<Spot>;
/// An outer ring, and then its holes.
pub type Shape = Vec<Ring>;

/// What the rings of `area` hold, and those of `cut` do not. The rings of each may overlap.
pub fn difference(area: &[Ring], cut: &[Ring]) -> Vec<Shape> {
    overlay(area, cut, OverlayRule::Difference, FillRule::NonZero)
}

/// What both hold.
pub fn intersection(area: &[Ring], other: &[Ring]) -> Vec<Shape> {
    overlay(area, other, OverlayRule::Intersect, FillRule::NonZero)
}

/// The rings of a polygon as a person has drawn it, which may go round either way or cross itself.
pub fn untangle(polygon: Ring) -> Vec<Ring> {
    overlay(&[polygon], &[], OverlayRule::Subject, FillRule::EvenOdd).concat()
}

/// Fills a shape that came from one of the functions above.
pub fn triangles(shape: &Shape) -> Vec<[Spot; 3]> {
    let filled = points(shape).uncheck_triangulate().into_delaunay();
    let corner = |index: u32| spot(filled.points()[index as usize]);
    filled
        .triangle_indices::<u32>()
        .as_chunks()
        .0
        .iter()
        .map(|corners| corners.map(corner))
        .collect()
}

/// The edges of a ring.
pub fn edges(ring: &[Spot]) -> impl Iterator<Item = [Spot; 2]> {
    ring.iter().zip(ring.iter().cycle().skip(1)).map(|(&from, &to)| [from, to])
}

/// How much further than `radius` the corners of [`grown`] can reach.
pub const OVERSHOOT: f64 = 1.09;

/// The convex ring that keeps at least `radius` from the spots and from all between them. Its
/// corners are those of an octagon, so the distance is exact along the axes and the diagonals.
pub fn grown(spots: &[Spot], radius: f64) -> Ring {
    let (far, near) = (radius as i64, (radius * (std::f64::consts::SQRT_2 - 1.0)) as i64);
    let signs = [[1, 1], [1, -1], [-1, 1], [-1, -1]];
    let octagon =
        signs.map(|[x, z]| [Spot { x: x * far, z: z * near }, Spot { x: x * near, z: z * far }]);
    let offsets = octagon.as_flattened();
    let mut all =
        Vec::from_iter(spots.iter().flat_map(|&at| offsets.iter().map(move |&by| at + by)));
    all.sort_unstable();

    // This is Andrew's monotone chain: the lower half of the hull, and then the upper.
    let mut hull = Ring::new();
    for _ in 0..2 {
        let done = hull.len();
        for &next in &all {
            while matches!(hull[done..], [.., a, b] if next.side_of([a, b]) <= 0) {
                hull.pop();
            }
            hull.push(next);
        }
        hull.pop();
        all.reverse();
    }
    hull
}

fn overlay(subject: &[Ring], clip: &[Ring], rule: OverlayRule, fill: FillRule) -> Vec<Shape> {
    let shapes = Overlay::from_subj_and_clip(&points(subject), &points(clip)).overlay(rule, fill);
    let ring = |ring: Vec<IntPoint<i64>>| ring.into_iter().map(spot).collect();
    shapes.into_iter().map(|shape| shape.into_iter().map(ring).collect()).collect()
}

fn points(rings: &[Ring]) -> Vec<Vec<IntPoint<i64>>> {
    rings.iter().map(|ring| ring.iter().map(|at| IntPoint::new(at.x, at.z)).collect()).collect()
}

fn spot(point: IntPoint<i64>) -> Spot {
    Spot { x: point.x, z: point.y }
}
