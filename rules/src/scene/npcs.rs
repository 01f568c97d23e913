//! A scene's NPCs, and their walks.
//!
//! The rules change them, and the server's scene reads them to send each to the players in range.
//! A walk is a function of time, so a tick leaves most walkers alone. Each takes a step only now
//! and then, which is what brings it into and out of views, and its exact position is worked out
//! for whoever asks.

use std::time::Duration;

use tickshard_proto::moves::{Facing, Motion, Point};
use tickshard_proto::{NpcId, Time, wire};
use tickshard_space::{CellPosition, ChangeMap, Index, Pose, Range};

use super::motion::{TrackedMotion, at_rest};
use crate::slots::Slots;

const MAX_NPCS: usize = 10_000;
/// Looking at this many NPCs is quicker than looking up the cells in range.
const FEW_NPCS: usize = 64;
/// On the wire, NPCs' entities count on from here, which is above the entity of any player.
const FIRST_ENTITY: u32 = 1 << 17;
/// A walker takes a step at least this often, and at least ten for each cell that it crosses.
const LONGEST_STEP: Duration = Duration::from_millis(500);

/// One NPC. Only [`Npcs`] changes it.
#[allow(missing_docs)]
pub struct Npc {
    pub id: NpcId,
    pub profile: wire::Profile,
    /// A walker's position in this is out of date until [`Self::catch_up`].
    pub motion: TrackedMotion,
    /// Where it was at its last step. This decides who sees it.
    pub position: CellPosition,
    leg: Leg,
}

/// The way to the first point of a path.
#[derive(Clone, Copy, Default)]
struct Leg {
    from: Point,
    began: Time,
    takes: Duration,
}

impl Npc {
    /// The number by which clients know an NPC.
    #[inline]
    pub fn entity(id: NpcId) -> u32 {
        FIRST_ENTITY + id.0
    }

    /// Where the NPC is at the time of the last tick, which is [`Npcs::time`].
    pub fn point_at(&self, time: Time) -> Point {
        let (Leg { from, began, takes }, motion) = (self.leg, &self.motion.current);
        let Some(&to) = motion.path.first() else { return motion.position };
        let share = (time - began).div_duration_f64(takes).min(1.0);
        let along = |from: i32, to: i32| from + (f64::from(to - from) * share) as i32;
        Point { x: along(from.x, to.x), y: along(from.y, to.y), z: along(from.z, to.z) }
    }

    /// Puts [that point](Self::point_at) into the NPC's motion, from where a client follows the path.
    pub fn catch_up(&mut self, time: Time) {
        self.motion.current.position = self.point_at(time);
    }

    /// Sets out from where the NPC is for the first point of its path, if there is one.
    fn begin_leg(&mut self, began: Time) {
        let (pose, motion) = (self.motion.pose(), &mut self.motion.current);
        let Some(&to) = motion.path.first() else { return };
        let length = (pose.position.distance_squared(to) as f64).sqrt();
        let takes = Duration::from_secs_f64(length / f64::from(motion.speed));
        (self.leg, motion.facing) = (Leg { from: pose.position, began, takes }, heading(pose, to));
    }

    /// Walks as far along the path as the NPC has come by `now`.
    fn advance(&mut self, now: Time) {
        while !self.motion.current.path.is_empty() && now >= self.leg.ends() {
            self.motion.current.position = self.motion.current.path.remove(0);
            self.begin_leg(self.leg.ends());
        }
        self.catch_up(now);
    }

    /// When a walker takes its next step. One that has stopped takes none.
    fn next_step(&self, now: Time, range: Range) -> Option<Time> {
        let speed = Some(self.motion.current.speed).filter(|_| !self.motion.current.stopped)?;
        let cell_time = |size: i32| Duration::from_secs_f32(size as f32 / speed as f32);
        let stride = range.grain().map_or(LONGEST_STEP, |size| cell_time(size) / 10);
        Some(self.leg.ends().min(now + stride.min(LONGEST_STEP)))
    }
}

impl Leg {
    fn ends(self) -> Time {
        self.began + self.takes
    }
}

/// The NPCs of one copy of a scene. Each has a slot, which is a small number that finds it quickly.
pub struct Npcs {
    range: Range,
    slots: Slots<NpcId, Npc>,
    /// For each slot, when its NPC takes its next step.
    next_steps: Vec<Option<Time>>,
    index: Index,
    changes: ChangeMap,
    last_id: NpcId,
    time: Time,
}

impl Npcs {
    /// No NPCs, in a scene whose players see as far as `range`.
    pub fn new(range: Range) -> Self {
        Self {
            range,
            slots: Slots::new(),
            next_steps: Vec::new(),
            index: range.index(),
            changes: ChangeMap::new(range),
            last_id: NpcId(0),
            time: Time::ZERO,
        }
    }

    /// Has each change that a viewer may have to be told of. A walk along a known path is none.
    #[inline]
    pub fn changes(&self) -> &ChangeMap {
        &self.changes
    }

    /// The time of the last tick.
    #[inline]
    pub fn time(&self) -> Time {
        self.time
    }

    /// The id of the NPC that was spawned last. Ids only grow.
    #[inline]
    pub fn last_id(&self) -> NpcId {
        self.last_id
    }

    /// Where each NPC was at the last tick.
    pub fn points(&self) -> impl Iterator<Item = Point> {
        self.slots.iter().map(|(_, npc)| npc.point_at(self.time))
    }

    /// An NPC, unless it has been removed.
    #[inline]
    pub fn get(&self, id: NpcId) -> Option<&Npc> {
        self.slots.get(id)
    }

    /// The same, for an NPC whose slot is known.
    #[inline]
    pub fn get_in_slot(&mut self, id: NpcId, slot: u32) -> Option<&mut Npc> {
        self.slots.at_mut(slot).filter(|npc| npc.id == id)
    }

    /// Visits the NPCs that are near enough to come into the view of someone at `viewer`, each with
    /// its slot.
    pub fn for_each_in_range(
        &mut self,
        viewer: &CellPosition,
        mut visit: impl FnMut(u32, &mut Npc),
    ) {
        let Self { range, slots, index, .. } = self;
        let span = slots.span();
        let test = |slot: u32| {
            if let Some(npc) = slots.at_mut(slot).filter(|npc| range.reaches(viewer, &npc.position))
            {
                visit(slot, npc);
            }
        };
        if span <= FEW_NPCS {
            (0..span as u32).for_each(test);
        } else {
            index.for_each(range.surroundings(viewer), test);
        }
    }

    pub(super) fn spawn(&mut self, profile: wire::Profile, pose: Pose) -> NpcId {
        assert!(self.slots.len() < MAX_NPCS, "a scene has {MAX_NPCS} NPCs at most");
        assert!(self.last_id.0 < u32::MAX - FIRST_ENTITY, "the scene has used up its NPC ids");
        self.last_id.0 += 1;
        let (id, position) = (self.last_id, self.range.locate(pose.position));
        let (motion, leg) = (TrackedMotion::new(pose), Leg::default());
        let slot = self.slots.insert(id, Npc { id, profile, motion, position, leg });
        self.next_steps.resize(self.slots.span(), None);
        self.index.insert(slot, pose.position);
        self.changes.note(&position, self.next_steps.len());
        id
    }

    pub(super) fn remove(&mut self, id: NpcId) {
        let Some((slot, npc)) = self.slots.remove(id) else { return };
        self.next_steps[slot as usize] = None;
        self.index.remove(slot, npc.position.point);
        self.changes.note(&npc.position, self.next_steps.len());
    }

    pub(super) fn set_profile(&mut self, id: NpcId, profile: wire::Profile) {
        if let Some((_, npc)) = self.slots.get_mut(id).filter(|(_, npc)| npc.profile != profile) {
            npc.profile = profile;
            npc.motion.note_new_profile();
            self.changes.note(&npc.position, self.next_steps.len());
        }
    }

    /// Has an NPC walk a path at `speed` hundredths a second, or stop if the path is empty. It sets
    /// out `from` a point, or else from where it is. Returns false if there is no such NPC.
    pub(super) fn walk(
        &mut self,
        now: Time,
        id: NpcId,
        from: Option<Point>,
        path: Vec<Point>,
        speed: u32,
    ) -> bool {
        let Some((slot, npc)) = self.slots.get_mut(id) else { return false };
        npc.catch_up(self.time);
        let pose =
            Pose { position: from.unwrap_or(npc.motion.pose().position), ..npc.motion.pose() };
        npc.motion.set(match path.first().map(|&next| heading(pose, next)) {
            None => at_rest(pose),
            Some(facing) => Motion { position: pose.position, facing, stopped: false, path, speed },
        });
        npc.begin_leg(now);
        self.finish_step(now, slot, true);
        true
    }

    /// Has the walkers take the steps that are due, and returns those that have come to the end of
    /// their paths.
    pub(super) fn advance(&mut self, now: Time) -> Vec<NpcId> {
        self.time = now;
        let (mut arrived, mut next) = (Vec::new(), 0);
        let is_due = |step: &Option<Time>| step.is_some_and(|due| due <= now);
        while let Some(skipped) = self.next_steps[next..].iter().position(is_due) {
            let slot = (next + skipped) as u32;
            let npc = self.slots.at_mut(slot).expect("only an NPC has a step");
            npc.advance(now);
            let has_arrived = npc.motion.current.path.is_empty();
            if has_arrived {
                npc.motion.set(at_rest(npc.motion.pose()));
                arrived.push(npc.id);
            }
            self.finish_step(now, slot, has_arrived);
            next = slot as usize + 1;
        }
        arrived
    }

    /// Has an NPC count as being where its motion is, and plans its next step.
    fn finish_step(&mut self, now: Time, slot: u32, has_new_motion: bool) {
        let npc = self.slots.at_mut(slot).expect("it has just moved");
        let (from, point) = (npc.position, npc.motion.current.position);
        npc.position = self.range.follow(from, point);
        self.index.relocate(slot, from.point, point);
        self.next_steps[slot as usize] = npc.next_step(now, self.range);
        if has_new_motion || self.range.effects(&from, &npc.position) != (false, false) {
            [from, npc.position].iter().for_each(|at| self.changes.note(at, self.next_steps.len()));
        }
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
        assert!(npcs.walk(Time::ZERO, id, None, vec![at(100, 0), at(100, 100)], 100));
        let mut after = |millis| {
            let arrived = npcs.advance(Time::ZERO + Duration::from_millis(millis));
            let (time, npc) = (npcs.time(), npcs.get_in_slot(id, 0).unwrap());
            npc.catch_up(time);
            let motion = &npc.motion;
            let Pose { position, facing } = motion.pose();
            (position, facing.degrees(), motion.versions().motion.0, arrived)
        };
        assert_eq!(after(100), (at(10, 0), 90.0, 1, vec![]));
        assert_eq!(after(500), (at(50, 0), 90.0, 1, vec![]));
        assert_eq!(after(1500), (at(100, 50), 0.0, 1, vec![]));
        assert_eq!(after(9000), (at(100, 100), 0.0, 2, vec![id]));
        assert_eq!(after(9500).3, []);
    }

    #[test]
    fn a_walker_is_news_only_where_and_when_it_changes_cell() {
        let (range, at) =
            (Range::Cells { size: Some(1000), reach: 1 }, |x| Point { x, y: 0, z: 0 });
        let mut npcs = Npcs::new(range);
        let id = npcs.spawn(wire::Profile::default(), Pose::default());
        npcs.walk(Time::ZERO, id, None, vec![at(2000)], 100);
        let since = npcs.changes().count();
        let mut news_after = |seconds| {
            npcs.advance(Time::ZERO + Duration::from_secs(seconds));
            [2500, 3500].map(|x| npcs.changes().has_changed(&range.locate(at(x)), since))
        };
        assert_eq!([9, 10].map(&mut news_after), [[false, false], [true, false]]);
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
            npcs.for_each_in_range(&range.locate(Point::default()), |_, npc| found.push(npc.id.0));
            found.sort_unstable();
            assert_eq!(found, [1, 3, 4, 5]);
        }
    }
}
