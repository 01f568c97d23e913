//! The motion of a player or an NPC, with counters by which a viewer can tell what it has missed.

use std::num::Wrapping;

use tickshard_proto::moves::Motion;
use tickshard_space::Pose;

/// How often each part of a player or an NPC has changed. A viewer only compares these with the
/// counts that it was last sent, so it is harmless that they wrap.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Versions {
    pub motion: Wrapping<u32>,
    pub stop: Wrapping<u16>,
    pub profile: Wrapping<u16>,
}

impl Versions {
    /// All three as one number, which can be compared without a branch.
    #[inline]
    pub fn bits(self) -> u64 {
        u64::from(self.motion.0) | u64::from(self.stop.0) << 32 | u64::from(self.profile.0) << 48
    }
}

/// The present motion of a player or an NPC, and its last stop.
pub struct TrackedMotion {
    versions: Versions,
    /// An NPC's walk changes this without a new version, since viewers follow the path themselves.
    pub(super) current: Motion,
    last_stop: Motion,
}

impl TrackedMotion {
    /// Starts at rest.
    pub fn new(pose: Pose) -> Self {
        Self { versions: Versions::default(), current: at_rest(pose), last_stop: Motion::default() }
    }

    /// The counts of changes so far.
    #[inline]
    pub fn versions(&self) -> Versions {
        self.versions
    }

    /// The present motion.
    #[inline]
    pub fn current(&self) -> &Motion {
        &self.current
    }

    /// The last motion that was a stop. A viewer is sent it even if a later move has followed.
    #[inline]
    pub fn last_stop(&self) -> &Motion {
        &self.last_stop
    }

    /// The present position and facing.
    #[inline]
    pub fn pose(&self) -> Pose {
        Pose { position: self.current.position, facing: self.current.facing }
    }

    /// Replaces the motion, and returns whether that changed it.
    #[inline]
    pub fn set(&mut self, motion: Motion) -> bool {
        let differs = motion != self.current;
        if differs {
            self.versions.motion += 1;
            if motion.stopped {
                self.versions.stop += 1;
                self.last_stop.clone_from(&motion);
            }
            self.current = motion;
        }
        differs
    }

    /// Counts a change of the owner's profile, which viewers then have to be sent.
    pub fn note_new_profile(&mut self) {
        self.versions.profile += 1;
    }
}

/// The motion of someone who stands still.
pub fn at_rest(Pose { position, facing }: Pose) -> Motion {
    Motion { position, facing, stopped: true, ..Motion::default() }
}
