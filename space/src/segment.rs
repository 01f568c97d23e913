//! Where a segment first hits a shape, as a share of the segment's length from 0 to 1.
//!
//! A segment that starts inside the shape hits it at 0.

use glam::Vec3;

/// Tests a segment against a sphere around the origin.
#[inline]
pub fn hit_sphere(from: Vec3, to: Vec3, radius: f32) -> Option<f32> {
    if from.length_squared() <= radius * radius {
        return Some(0.0);
    }
    // Going by the nearest point keeps the precision over a long shot, where the usual quadratic
    // equation loses it.
    let way = to - from;
    let nearest = -from.dot(way) / way.length_squared();
    let depth = radius * radius - (from + way * nearest).length_squared();
    Some(nearest - (depth / way.length_squared()).sqrt())
        .filter(|share| (0.0..=1.0).contains(share))
}

/// Tests a segment against a box along the axes, whose corners are `low` and `high`.
#[inline]
pub fn hit_box(from: Vec3, to: Vec3, low: Vec3, high: Vec3) -> Option<f32> {
    let (mut enter, mut exit) = (0.0_f32, 1.0_f32);
    for axis in 0..3 {
        let (start, way) = (from[axis], to[axis] - from[axis]);
        if start.max(to[axis]) < low[axis] || start.min(to[axis]) > high[axis] {
            return None;
        }
        if way != 0.0 {
            let (a, b) = ((low[axis] - start) / way, (high[axis] - start) / way);
            (enter, exit) = (enter.max(a.min(b)), exit.min(a.max(b)));
        }
    }
    (enter <= exit).then_some(enter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_hits_where_it_enters_and_at_once_if_it_starts_inside() {
        let (left, right) = (Vec3::X * -4.0, Vec3::X * 4.0);
        let hits = |from, to| [hit_sphere(from, to, 1.0), hit_box(from, to, -Vec3::ONE, Vec3::ONE)];
        assert_eq!(hits(left, right), [Some(0.375); 2]);
        assert_eq!(hits(Vec3::ZERO, right), [Some(0.0); 2]);
        assert_eq!(hits(left, left / 2.0), [None; 2]);
        assert_eq!(hits(left + Vec3::Y * 1.5, right + Vec3::Y * 1.5), [None; 2]);
        assert_eq!(hits(left, left), [None; 2]);
    }
}
