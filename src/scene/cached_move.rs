//! A member's latest move, packed once for all its viewers.

use std::num::Wrapping;

use tickshard_proto::moves::Point;
use tickshard_rules::engine::{TrackedMotion, Versions};

/// With so many bytes for the move, the whole cache entry takes 32.
const MOVE_BYTES: usize = 11;

/// All that a viewer needs of a member who has not moved, or has taken one plain step. Every send
/// reads these for a whole view, so they are small and lie together in one array.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct CachedMove {
    pub versions: Versions,
    pub position: Point,
    /// The latest move, packed as a step from the position before it.
    packed: [u8; MOVE_BYTES],
    /// The length of that move, or 0 if it does not fit.
    len: u8,
}

impl CachedMove {
    pub fn new(motion: &TrackedMotion, latest: &[u8]) -> Self {
        let latest = if latest.len() > MOVE_BYTES { &[] } else { latest };
        let mut packed = [0; MOVE_BYTES];
        packed[..latest.len()].copy_from_slice(latest);
        let (versions, position) = (motion.versions(), motion.current().position);
        Self { versions, position, packed, len: latest.len() as u8 }
    }

    /// Appends the move, if it is all that a viewer who has the `known` versions lacks. Returns
    /// whether it did.
    pub fn append_if_next(&self, known: Versions, out: &mut Vec<u8>) -> bool {
        let is_next = self.len > 0
            && known.motion + Wrapping(1) == self.versions.motion
            && known.profile == self.versions.profile;
        if is_next {
            // Copying the whole array is quicker, because a copy of a fixed size needs no call.
            let end = out.len() + usize::from(self.len);
            out.extend_from_slice(&self.packed);
            out.truncate(end);
        }
        is_next
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_move_serves_only_a_viewer_who_lacks_nothing_else() {
        let mut motion = TrackedMotion::new(Default::default());
        let known = motion.versions();
        let appended = |motion: &TrackedMotion, packed: &[u8]| {
            let mut out = Vec::new();
            CachedMove::new(motion, packed).append_if_next(known, &mut out).then_some(out)
        };
        assert_eq!(appended(&motion, b"step"), None);
        motion.set(Default::default());
        assert_eq!(appended(&motion, b"step"), Some(b"step".to_vec()));
        assert_eq!(appended(&motion, &[0; MOVE_BYTES + 1]), None);
        motion.note_new_profile();
        assert_eq!(appended(&motion, b"step"), None);
    }
}
