//! Where a segment first touches a shape, as a share of its length. One that starts inside touches at 0.

use glam::Vec3;

use super::Shape;

/// For a shape around the origin, grown by `margin`.
pub fn touch(from: Vec3, to: Vec3, shape: Shape, margin: f32) -> Option<f32> {
    match shape {
        Shape::None => None,
        Shape::Sphere(radius) => touch_sphere(from, to, radius + margin),
        Shape::Box(half) => {
            touch_box(from, to, -Vec3::from(half) - margin, Vec3::from(half) + margin)
        }
    }
}

/// How far a shape reaches from its centre.
pub fn extent(shape: Shape) -> f32 {
    match shape {
        Shape::None => 0.0,
        Shape::Sphere(radius) => radius,
        Shape::Box(half) => Vec3::from(half).length(),
    }
}

fn touch_sphere(from: Vec3, to: Vec3, radius: f32) -> Option<f32> {
    if from.length_squared() <= radius * radius {
        return Some(0.0);
    }
    // By way of the nearest point, which keeps its precision over a long shot where the quadratic does not.
    let way = to - from;
    let nearest = -from.dot(way) / way.length_squared();
    let depth = radius * radius - (from + way * nearest).length_squared();
    Some(nearest - (depth / way.length_squared()).sqrt())
        .filter(|share| (0.0..=1.0).contains(share))
}

pub fn touch_box(from: Vec3, to: Vec3, low: Vec3, high: Vec3) -> Option<f32> {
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
