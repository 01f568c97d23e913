//! A scene's NPCs, and their walks. Each is seen by all who are in range of it, outside the cap on views.

use std::collections::BTreeMap;
use std::time::Duration;

use tickshard_proto::moves::{Facing, Motion, Point};
use tickshard_proto::{NpcId, Time, wire};

use super::Pose;
use super::figure::{Figure, at_rest};
use tickshard_space::{Index, Range, Spot};

pub const MOST_NPCS: usize = 10_000;
/// Looking at so many is quicker than looking up the cells in range.
const FEW_NPCS: usize = 64;
/// The entities of NPCs count on from here, which is above that of any member.
pub const FIRST_NPC_ENTITY: u32 = 1 << 17;

pub struct Npc {
    pub id: NpcId,
    pub profile: wire::Profile,
    pub figure: Figure,
    pub spot: Spot,
    /// Where and when it set out for the first point of its path.
    leg: (Point, Time),
}

pub struct Npcs {
    range: Range,
    slots: Vec<Option<Npc>>,
    free_slots: Vec<u32>,
    by_id: BTreeMap<NpcId, u32>,
    index: Index,
    pub last_id: NpcId,
    /// Counts all changes, so that a viewer who stands among still NPCs costs nothing.
    pub changes: u64,
}

impl Npcs {
    pub fn new(range: Range) -> Self {
        let (slots, free_slots, by_id, last_id) = Default::default();
        Self { range, slots, free_slots, by_id, index: range.index(), last_id, changes: 0 }
    }

    pub fn count(&self) -> usize {
        self.by_id.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Npc> {
        self.slots.iter().flatten()
    }

    pub fn get(&self, id: NpcId) -> Option<&Npc> {
        self.slots[*self.by_id.get(&id)? as usize].as_ref()
    }

    /// Passes on those that someone at `spot` can come to see.
    pub fn reached_from(&self, spot: &Spot, mut visit: impl FnMut(&Npc)) {
        let mut look = |slot: u32| {
            self.slots[slot as usize]
                .iter()
                .filter(|npc| self.range.reaches(spot, &npc.spot))
                .for_each(&mut visit)
        };
        if self.slots.len() <= FEW_NPCS {
            (0..self.slots.len() as u32).for_each(&mut look);
        } else {
            self.index.for_each(self.range.surroundings(spot), &mut look);
        }
    }

    pub fn spawn(&mut self, profile: wire::Profile, pose: Pose) -> NpcId {
        assert!(self.last_id.0 < u32::MAX - FIRST_NPC_ENTITY, "the scene has used up its NPC ids");
        self.last_id.0 += 1;
        self.changes += 1;
        let slot = self.free_slots.pop().unwrap_or(self.slots.len() as u32);
        self.slots.resize_with(self.slots.len().max(slot as usize + 1), || None);
        let (id, figure, spot) = (self.last_id, Figure::new(pose), self.range.spot(pose.position));
        self.slots[slot as usize] =
            Some(Npc { id, profile, figure, spot, leg: (pose.position, Time::ZERO) });
        self.by_id.insert(id, slot);
        self.index.insert(slot, pose.position);
        id
    }

    pub fn remove(&mut self, id: NpcId) {
        let Some(slot) = self.by_id.remove(&id) else { return };
        let npc = self.slots[slot as usize].take().expect("an NPC has its slot");
        self.index.remove(slot, npc.spot.position);
        self.free_slots.push(slot);
        self.changes += 1;
    }

    pub fn set_profile(&mut self, id: NpcId, profile: wire::Profile) {
        if let Some(npc) = self.by_id.get(&id).and_then(|&slot| self.slots[slot as usize].as_mut())
        {
            npc.figure.changes.profiles += u16::from(npc.profile != profile);
            npc.profile = profile;
            self.changes += 1;
        }
    }

    /// Has an NPC walk from where it is at `speed`, in hundredths a second, or with no path stop.
    pub fn walk(&mut self, now: Time, id: NpcId, path: Vec<Point>, speed: u32) -> bool {
        let Some(npc) = self.by_id.get(&id).and_then(|&slot| self.slots[slot as usize].as_mut())
        else {
            return false;
        };
        let pose = npc.figure.pose();
        npc.leg = (pose.position, now);
        self.changes += 1;
        npc.figure.set(match path.first() {
            None => at_rest(pose),
            Some(&next) => Motion {
                position: pose.position,
                facing: heading(pose, next),
                stopped: false,
                path,
                speed,
            },
        });
        true
    }

    /// Moves the walkers on, and lists those that arrive. Viewers have the paths, and hear only of the stops.
    pub fn advance(&mut self, now: Time, arrived: &mut Vec<NpcId>) {
        for (slot, npc) in (0..).zip(&mut self.slots) {
            let Some(npc) = npc.as_mut().filter(|npc| !npc.figure.motion.stopped) else { continue };
            npc.advance(now);
            self.changes += 1;
            if npc.figure.motion.path.is_empty() {
                npc.figure.set(at_rest(npc.figure.pose()));
                arrived.push(npc.id);
            }
            self.index.relocate(slot, npc.spot.position, npc.figure.motion.position);
            npc.spot = self.range.follow(npc.spot, npc.figure.motion.position);
        }
    }
}

impl Npc {
    fn advance(&mut self, now: Time) {
        let motion = &mut self.figure.motion;
        while let Some(&to) = motion.path.first() {
            let (from, began) = self.leg;
            let takes = Duration::from_secs_f64(
                (from.distance_squared(to) as f64).sqrt() / f64::from(motion.speed),
            );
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

/// 0° is along z, and 90° along x.
fn heading(from: Pose, to: Point) -> Facing {
    let (x, z) = ((to.x - from.position.x) as f32, (to.z - from.position.z) as f32);
    Facing::round(x.atan2(z).to_degrees()).filter(|_| (x, z) != (0.0, 0.0)).unwrap_or(from.facing)
}
