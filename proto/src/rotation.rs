//! A rotation in 32 bits, as the smallest three of its quaternion's four components.

use std::f32::consts::SQRT_2;

/// None of the smallest three components is beyond 1/√2, and that is 511 steps.
const STEPS_PER_UNIT: f32 = 511.0 * SQRT_2;

/// A full rotation, to about a quarter of a degree. The default is no rotation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Rotation(pub(crate) u32);

impl Rotation {
    /// Takes a quaternion's x, y, z and w, of any length. One that is zero or not finite counts as
    /// no rotation.
    pub fn new(quaternion: impl Into<[f32; 4]>) -> Self {
        let [x, y, z, w] = quaternion.into();
        let (parts, length) = ([w, x, y, z], (x * x + y * y + z * z + w * w).sqrt());
        if !length.is_normal() {
            return Self::default();
        }
        let larger =
            |best: usize, at: usize| if parts[at].abs() > parts[best].abs() { at } else { best };
        let largest = (1..4).fold(0, larger);
        // A quaternion and its negative are the same rotation, so the largest needs no sign.
        let scale = STEPS_PER_UNIT / length.copysign(parts[largest]);
        let others = (0..4).filter(|&at| at != largest);
        let steps = others.map(|at| (parts[at] * scale).round() as i32 as u32 & 0x3ff);
        Self(steps.rev().fold(largest as u32, |bits, steps| bits << 10 | steps))
    }

    /// The unit quaternion's x, y, z and w.
    pub fn quaternion(self) -> [f32; 4] {
        let (largest, mut parts) = ((self.0 >> 30) as usize, [0.0; 4]);
        for (shift, at) in [22, 12, 2].into_iter().zip((0..4).filter(|&at| at != largest)) {
            parts[at] = ((self.0 << shift) as i32 >> 22) as f32 / STEPS_PER_UNIT;
        }
        parts[largest] = (1.0 - parts.iter().map(|part| part * part).sum::<f32>()).max(0.0).sqrt();
        let [w, x, y, z] = parts;
        [x, y, z, w]
    }

    /// The rotation that is `share` of the short way to `other`.
    pub fn towards(self, other: Self, share: f32) -> Self {
        let (from, to) = (self.quaternion(), other.quaternion());
        let sign = (0..4).map(|at| from[at] * to[at]).sum::<f32>().signum();
        Self::new([0, 1, 2, 3].map(|at| from[at] + (to[at] * sign - from[at]) * share))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn degrees_between(a: [f32; 4], b: [f32; 4]) -> f64 {
        let dot = |a: [f32; 4], b: [f32; 4]| {
            (0..4).map(|at| f64::from(a[at]) * f64::from(b[at])).sum::<f64>()
        };
        2.0 * (dot(a, b).abs() / (dot(a, a) * dot(b, b)).sqrt()).min(1.0).acos().to_degrees()
    }

    #[test]
    fn any_rotation_comes_back_within_about_a_quarter_of_a_degree() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let quaternion = [(); 4].map(|()| random.f32() * 6.0 - 3.0);
            assert!(degrees_between(quaternion, Rotation::new(quaternion).quaternion()) < 0.28);
        }
        assert_eq!(Rotation::new([f32::NAN; 4]).quaternion(), [0.0, 0.0, 0.0, 1.0]);
    }

    #[test]
    fn interpolation_takes_the_short_way() {
        let about_y = |degrees: f32| {
            let (sin, cos) = (degrees / 2.0).to_radians().sin_cos();
            [0.0, sin, 0.0, cos]
        };
        let half = Rotation::new(about_y(260.0)).towards(Rotation::new(about_y(280.0)), 0.5);
        assert!(degrees_between(half.quaternion(), about_y(270.0)) < 0.3);
    }
}
