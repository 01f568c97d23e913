//! What viewers are told of someone's moves, be it a player or an NPC.

use std::num::Wrapping;

use tickshard_proto::moves::Motion;

use super::Pose;

/// How often each part of someone has changed. Viewers only ask whether a count differs from what
/// they last saw, so wrapping is harmless.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Changes {
    pub motions: Wrapping<u32>,
    pub stops: Wrapping<u16>,
    pub profiles: Wrapping<u16>,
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

pub fn at_rest(Pose { position, facing }: Pose) -> Motion {
    Motion { position, facing, stopped: true, ..Motion::default() }
}
