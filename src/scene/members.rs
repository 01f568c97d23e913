//! The players in a scene, under small numbers that are used again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use std::ops::{Index, IndexMut};

use bytes::Bytes;
use tickshard_proto::Time;

use tickshard_proto::wire::Reason;

use super::Character;
use super::delivery::NpcSights;
use super::figure::Figure;
use super::report::Odometer;
use crate::timing::Bucket;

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
    /// Encoded messages for its next send.
    pub mail: Vec<Bytes>,

    pub addressed: Bucket,
    pub overheard: Bucket,
}

/// The lowest free number is always used first, which keeps entities short on the wire.
#[derive(Default)]
pub struct Members {
    slots: Vec<Option<Member>>,
    free: BinaryHeap<Reverse<MemberId>>,
}

impl Members {
    pub fn insert(&mut self, member: Member) -> MemberId {
        let id = self.free.pop().map_or(MemberId(self.slots.len() as u32), |Reverse(id)| id);
        if id.index() == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[id.index()] = Some(member);
        id
    }

    pub fn remove(&mut self, id: MemberId) -> Member {
        self.free.push(Reverse(id));
        self.slots[id.index()].take().expect("a member is removed once")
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
