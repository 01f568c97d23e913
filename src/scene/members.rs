//! The players in a scene, under small numbers that are used again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use std::ops::{Index, IndexMut};

use bytes::Bytes;
use tickshard_proto::Time;
use tickshard_proto::moves::Motion;

use tickshard_proto::wire::Reason;

use super::Character;
use super::delivery::NpcSights;
use super::figure::{Figure, Glimpse};
use super::report::Odometer;
use crate::base::timing::Bucket;

/// A player's number in its scene, which clients know as its entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberId(pub u32);

impl MemberId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub struct Member {
    pub character: Character,
    /// Changed only through [`Members`], which keeps its glimpse in step.
    pub figure: Figure,
    pub npcs: NpcSights,

    /// Its client has loaded the scene.
    pub ready: bool,
    pub unready_since: Time,
    /// Its client has yet to be told that its view is complete.
    pub arriving: bool,
    pub odometer: Odometer,
    /// Why its last report was refused, until its client is told.
    pub correction: Option<Reason>,
    /// How many of its reports have been refused since it was last placed.
    pub corrections: u32,
    /// Encoded messages for its next send.
    pub mail: Vec<Bytes>,

    pub addressed: Bucket,
    pub overheard: Bucket,
}

/// The lowest free number is always used first, which keeps entities short on the wire.
#[derive(Default)]
pub struct Members {
    slots: Vec<Option<Member>>,
    glimpses: Vec<Glimpse>,
    free: BinaryHeap<Reverse<MemberId>>,
    /// Kept only for its capacity.
    packed: Vec<u8>,
}

impl Members {
    pub fn insert(&mut self, member: Member) -> MemberId {
        let id = self.free.pop().map_or(MemberId(self.slots.len() as u32), |Reverse(id)| id);
        if id.index() == self.slots.len() {
            self.slots.push(None);
            self.glimpses.push(Glimpse::default());
        }
        self.glimpses[id.index()] = Glimpse::new(&member.figure, &[]);
        self.slots[id.index()] = Some(member);
        id
    }

    pub fn remove(&mut self, id: MemberId) -> Member {
        self.free.push(Reverse(id));
        self.slots[id.index()].take().expect("a member is removed once")
    }

    /// True if that is a change.
    pub fn set_motion(&mut self, id: MemberId, motion: Motion) -> bool {
        self.packed.clear();
        motion.pack(id.0, self.glimpse(id).position, &mut self.packed);
        let is_change = self[id].figure.set(motion);
        if is_change {
            self.glimpses[id.index()] = Glimpse::new(&self[id].figure, &self.packed);
        }
        is_change
    }

    pub fn note_new_profile(&mut self, id: MemberId) {
        self[id].figure.changes.profiles += 1;
        self.glimpses[id.index()].changes = self[id].figure.changes;
    }

    pub fn glimpse(&self, id: MemberId) -> &Glimpse {
        &self.glimpses[id.index()]
    }

    /// One more than the highest number that has been used.
    pub fn span(&self) -> usize {
        self.slots.len()
    }

    pub fn contains(&self, id: MemberId) -> bool {
        self.slots.get(id.index()).is_some_and(Option::is_some)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Member> {
        self.slots.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        self.slots.iter_mut().flatten()
    }
}

impl Index<MemberId> for Members {
    type Output = Member;

    fn index(&self, id: MemberId) -> &Member {
        self.slots[id.index()].as_ref().expect("a member's id is not kept after it has gone")
    }
}

impl IndexMut<MemberId> for Members {
    fn index_mut(&mut self, id: MemberId) -> &mut Member {
        self.slots[id.index()].as_mut().expect("a member's id is not kept after it has gone")
    }
}
