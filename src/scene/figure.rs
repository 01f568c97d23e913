//! What viewers are told of someone's moves, be it a player or an NPC.

use std::num::Wrapping;

use tickshard_proto::moves::{Motion, Point};

use super::Pose;

/// How often each part of someone has changed. Viewers only ask whether a count differs from what
/// they last saw, so wrapping is harmless.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Changes {
    pub motions: Wrapping<u32>,
    pub stops: Wrapping<u16>,
    pub profiles: Wrapping<u16>,
}

impl Changes {
    /// For comparing without a branch.
    pub fn bits(self) -> u64 {
        u64::from(self.motions.0) | u64::from(self.stops.0) << 32 | u64::from(self.profiles.0) << 48
    }
}

pub struct Figure {
    pub changes: Changes,
    pub motion: Motion,
    pub last_stop: Motion,
}

impl Figure {
    pub fn new(pose: Pose) -> Self {
        Self { changes: Changes::default(), motion: at_rest(pose), last_stop: Motion::default() }
    }

    pub fn pose(&self) -> Pose {
        Pose { position: self.motion.position, facing: self.motion.facing }
    }

    /// True if that is a change.
    pub fn set(&mut self, motion: Motion) -> bool {
        let differs = motion != self.motion;
        if differs {
            self.changes.motions += 1;
            if motion.stopped {
                self.changes.stops += 1;
                self.last_stop.clone_from(&motion);
            }
            self.motion = motion;
        }
        differs
    }
}

/// All that a viewer needs of a member who has not moved, or has taken one plain step. Every send looks
/// at a whole view's, so they are small and lie together.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Glimpse {
    pub changes: Changes,
    pub position: Point,
    /// The latest move, packed from the position before it. One that does not fit has a length of 0.
    step: [u8; STEP_BYTES],
    len: u8,
}

const STEP_BYTES: usize = 11;

impl Glimpse {
    pub fn new(figure: &Figure, packed: &[u8]) -> Self {
        let (mut step, packed) =
            ([0; STEP_BYTES], if packed.len() > STEP_BYTES { &[] } else { packed });
        step[..packed.len()].copy_from_slice(packed);
        Self {
            changes: figure.changes,
            position: figure.motion.position,
            step,
            len: packed.len() as u8,
        }
    }

    /// Appends the latest move, if that is all that a viewer who knows of `told` lacks.
    pub fn put_step(&self, told: Changes, out: &mut Vec<u8>) -> bool {
        let fits = self.len > 0
            && told.motions + Wrapping(1) == self.changes.motions
            && told.profiles == self.changes.profiles;
        if fits {
            // A copy of a fixed size takes no call.
            let end = out.len() + usize::from(self.len);
            out.extend_from_slice(&self.step);
            out.truncate(end);
        }
        fits
    }
}

pub fn at_rest(Pose { position, facing }: Pose) -> Motion {
    Motion { position, facing, stopped: true, ..Motion::default() }
}
