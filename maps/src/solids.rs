//! What the winding of a level's faces says: which of them are ceilings, and what is inside a solid.

use tickshard_space::Vec3;
use tickshard_space::map::{Bvh, Extent, Face, Spot, first_face};

/// A solid is looked for this many units away at most.
const REACH: f32 = 1000.0;

pub struct Solids<'a> {
    faces: &'a [Face],
    bvh: Bvh,
    is_wound_right: bool,
}

impl<'a> Solids<'a> {
    pub fn new(faces: &'a [Face]) -> Self {
        let bvh = Bvh::new(faces.iter().map(|face| Extent::around(face.corners)));
        Self { faces, is_wound_right: is_wound_right(faces, &bvh), bvh }
    }

    pub fn is_ceiling(&self, face: &Face) -> bool {
        self.is_wound_right && !faces_up(face)
    }

    /// Whether an `eye` so high over a floor sees the back of a face, upward and to every side.
    pub fn enclose(&self, floor: &Face, eye: f64) -> bool {
        let ([x, z], y) =
            (middle(floor).units(), f64::from(floor.height_at(middle(floor))) / 100.0);
        let eye = Vec3::from([x, y + eye, z].map(|at| at as f32));
        let sees_a_back = |way: Vec3| {
            let segment = [eye, eye + way * REACH].map(|end| end.as_dvec3());
            let [back, front] = [true, false].map(|is_back| {
                let counts = |face: &Face| (normal(face).dot(way) > 0.0) == is_back;
                first_face(&self.bvh, segment, |number| {
                    Some(self.faces[number as usize]).filter(counts)
                })
            });
            back.is_some_and(|back| front.is_none_or(|front| back + 1e-6 < front))
        };
        self.is_wound_right
            && [Vec3::Y, Vec3::X, Vec3::Z, -Vec3::X, -Vec3::Z].into_iter().all(sees_a_back)
    }
}

/// The corners of a face, in units.
pub fn corners(face: &Face) -> [Vec3; 3] {
    [0, 1, 2].map(|corner| {
        let [x, z] = face.corners[corner].units();
        Vec3::new(x as f32, face.heights[corner] as f32 / 100.0, z as f32)
    })
}

/// The angle of a face to the ground in degrees, whichever way it goes round.
pub fn slope(face: &Face) -> f64 {
    f64::from(normal(face).y.abs() / normal(face).length()).acos().to_degrees()
}

fn normal(face: &Face) -> Vec3 {
    let [a, b, c] = corners(face);
    (b - a).cross(c - a)
}

fn middle(face: &Face) -> Spot {
    (face.corners[0] + face.corners[1] + face.corners[2]).times(1.0 / 3.0)
}

/// Seen from above, such a face goes round against the clock, which is to the right.
fn faces_up(face: &Face) -> bool {
    face.double_area() < 0
}

/// Whether nearly everywhere the lowest face points up, as in a room, or the highest, as on a block.
/// Otherwise the winding says nothing, and a face can be walked on either way.
fn is_wound_right(faces: &[Face], bvh: &Bvh) -> bool {
    const SAMPLES: usize = 1000;
    let (mut up, mut all) = (0, 0);
    for face in faces.iter().step_by(faces.len().div_ceil(SAMPLES).max(1)) {
        let spot = middle(face);
        let mut layers = Vec::new();
        bvh.search(
            0.0,
            |extent| extent.distance(spot),
            |number| {
                let other = &faces[number as usize];
                let sides = [0, 1, 2].map(|corner| spot.side_of(other.edge(corner)).signum());
                if sides.contains(&1) != sides.contains(&-1) {
                    layers.push((other.height_at(spot), !faces_up(other)));
                }
                0.0
            },
        );
        let weight = if layers.is_empty() { 0 } else { face.double_area().abs() };
        let outermost =
            [layers.iter().min(), layers.iter().max_by_key(|&&(y, is_down)| (y, !is_down))];
        let is_right = outermost.into_iter().flatten().any(|&(_, is_down)| !is_down);
        (up, all) = (up + weight * i128::from(is_right), all + weight);
    }
    up * 10 >= all * 9
}
