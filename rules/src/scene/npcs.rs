//! A scene's NPCs, and their walks.
//!
//! The rules change them, and the server's scene reads them to send each to the players in range.

use std::time::Duration;

use tickshard_proto::moves::{Facing, Motion, Point};
use tickshard_proto::{NpcId, Time, wire};
use tickshard_space::{CellPosition, Index, Pose, Range};

use super::motion::{TrackedMotion, at_rest};
use crate::slots::Slots;

const MAX_NPCS: usize = 10_000;
/// Looking at this many NPCs is quicker than looking up the cells in range.
const FEW_NPCS: usize = 64;
/// On the wire, NPCs' entities count on from here, which is above the entity of any player.
const FIRST_ENTITY: u32 = 1 << 17;

/// One NPC. Only [`Npcs`] changes it.
#[allow(missing_docs)]
pub struct Npc {
    pub id: NpcId,
    pub profile: wire::Profile,
    pub motion: TrackedMotion,
    pub position: CellPosition,
    /// Where and when it set out for the first point of its path.
    leg: (Point, Time),
}

impl Npc {
    /// The number by which clients know an NPC.
    #[inline]
    pub fn entity(id: NpcId) -> u32 {
        FIRST_ENTITY + id.0
    }

    /// Walks as far along the path as the NPC has come by `now`.
    fn advance(&mut self, now: Time) {
        let motion = &mut self.motion.current;
        while let Some(&to) = motion.path.first() {
            let (from, began) = self.leg;
            let length = (from.distance_squared(to) as f64).sqrt();
            let takes = Duration::from_secs_f64(length / f64::from(motion.speed));
            motion.facing = heading(Pose { position: from, facing: motion.facing }, to);
            if now - began < takes {
                let share = (now - began).div_duration_f64(takes);
                let along = |from: i32, to: i32| from + (f64::from(to - from) * share) as i32;
                motion.position = Point {
                    x: along(from.x, to.x),
                    y: along(from.y, to.y),
                    z: along(from.z, to.z),
                };
                return;
            }
            (motion.position, self.leg) = (motion.path.remove(0), (to, began + takes));
        }
    }
}

/// The NPCs of one copy of a scene.
pub struct Npcs {
    range: Range,
    slots: Slots<NpcId, Npc>,
    index: Index,
    last_id: NpcId,
    version: u64,
}

impl Npcs {
    /// No NPCs, in a scene whose players see as far as `range`.
    pub fn new(range: Range) -> Self {
        Self { range, slots: Slots::new(), index: range.index(), last_id: NpcId(0), version: 0 }
    }

    /// Counts every change to any NPC, so that a viewer among still NPCs need not look at them.
    #[inline]
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The id of the NPC that was spawned last. Ids only grow.
    #[inline]
    pub fn last_id(&self) -> NpcId {
        self.last_id
    }

    /// Every NPC.
    pub fn iter(&self) -> impl Iterator<Item = &Npc> {
        self.slots.iter().map(|(_, npc)| npc)
    }

    /// An NPC, unless it has been removed.
    #[inline]
    pub fn get(&self, id: NpcId) -> Option<&Npc> {
        self.slots.get(id)
    }

    /// Visits the NPCs that are near enough to come into the view of someone at `viewer`.
    pub fn for_each_in_range(&self, viewer: &CellPosition, mut visit: impl FnMut(&Npc)) {
        let mut test = |npc: &Npc| {
            if self.range.reaches(viewer, &npc.position) {
                visit(npc);
            }
        };
        if self.slots.span() <= FEW_NPCS {
            self.iter().for_each(test);
        } else {
            let rect = self.range.surroundings(viewer);
            self.index.for_each(rect, |slot| self.slots.at(slot).into_iter().for_each(&mut test));
        }
    }

    pub(super) fn spawn(&mut self, profile: wire::Profile, pose: Pose) -> NpcId {
        assert!(self.slots.len() < MAX_NPCS, "a scene has {MAX_NPCS} NPCs at most");
        assert!(self.last_id.0 < u32::MAX - FIRST_ENTITY, "the scene has used up its NPC ids");
        self.last_id.0 += 1;
        self.version += 1;
        let (id, position) = (self.last_id, self.range.locate(pose.position));
        let (motion, leg) = (TrackedMotion::new(pose), (pose.position, Time::ZERO));
        let slot = self.slots.insert(id, Npc { id, profile, motion, position, leg });
        self.index.insert(slot, pose.position);
        id
    }

    pub(super) fn remove(&mut self, id: NpcId) {
        let Some((slot, npc)) = self.slots.remove(id) else { return };
        self.index.remove(slot, npc.position.point);
        self.version += 1;
    }

    pub(super) fn set_profile(&mut self, id: NpcId, profile: wire::Profile) {
        if let Some((_, npc)) = self.slots.get_mut(id).filter(|(_, npc)| npc.profile != profile) {
            npc.profile = profile;
            npc.motion.note_new_profile();
            self.version += 1;
        }
    }

    /// Has an NPC walk a path at `speed` hundredths a second, or stop if the path is empty. Returns
    /// false if there is no such NPC.
    pub(super) fn walk(&mut self, now: Time, id: NpcId, path: Vec<Point>, speed: u32) -> bool {
        let Some((_, npc)) = self.slots.get_mut(id) else { return false };
        let pose = npc.motion.pose();
        npc.leg = (pose.position, now);
        self.version += 1;
        npc.motion.set(match path.first().map(|&next| heading(pose, next)) {
            None => at_rest(pose),
            Some(facing) => Motion { position: pose.position, facing, stopped: false, path, speed },
        });
        true
    }

    /// Moves the walking NPCs on, and returns those that have come to the end of their paths.
    pub(super) fn advance(&mut self, now: Time) -> Vec<NpcId> {
        let mut arrived = Vec::new();
        for (slot, npc) in self.slots.iter_mut().filter(|(_, npc)| !npc.motion.current.stopped) {
            npc.advance(now);
            self.version += 1;
            let pose = npc.motion.pose();
            if npc.motion.current.path.is_empty() {
                npc.motion.set(at_rest(pose));
                arrived.push(npc.id);
            }
            self.index.relocate(slot, npc.position.point, pose.position);
            npc.position = self.range.follow(npc.position, pose.position);
        }
        arrived
    }
}

/// The direction to a point, where 0° is along z and 90° along x. With no way to go, it stays.
fn heading(from: Pose, to: Point) -> Facing {
    let (x, z) = ((to.x - from.position.x) as f32, (to.z - from.position.z) as f32);
    Facing::round(x.atan2(z).to_degrees()).filter(|_| (x, z) != (0.0, 0.0)).unwrap_or(from.facing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_rounds_its_corners_on_time_and_only_its_start_and_stop_are_new_versions() {
        let (mut npcs, at) = (Npcs::new(Range::WHOLE), |x, z| Point { x, y: 0, z });
        let id = npcs.spawn(wire::Profile::default(), Pose::default());
        assert!(npcs.walk(Time::ZERO, id, vec![at(100, 0), at(100, 100)], 100));
        let mut after = |millis| {
            let arrived = npcs.advance(Time::ZERO + Duration::from_millis(millis));
            let motion = &npcs.get(id).unwrap().motion;
            let Pose { position, facing } = motion.pose();
            (position, facing.degrees(), motion.versions().motion.0, arrived)
        };
        assert_eq!(after(500), (at(50, 0), 90.0, 1, vec![]));
        assert_eq!(after(1500), (at(100, 50), 0.0, 1, vec![]));
        assert_eq!(after(9000), (at(100, 100), 0.0, 2, vec![id]));
        assert_eq!(after(9500).3, []);
    }

    #[test]
    fn the_same_npcs_are_in_range_whether_there_are_few_or_many() {
        for count in [10, 200] {
            let range = Range::Radius(450);
            let mut npcs = Npcs::new(range);
            for x in 0..count {
                let position = Point { x: x * 100, y: 0, z: 0 };
                npcs.spawn(wire::Profile::default(), Pose { position, ..Pose::default() });
            }
            npcs.remove(NpcId(2));
            let mut found = Vec::new();
            npcs.for_each_in_range(&range.locate(Point::default()), |npc| found.push(npc.id.0));
            found.sort_unstable();
            assert_eq!(found, [1, 3, 4, 5]);
        }
    }
}
