//! The players in a scene, under small numbers that are used again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Index, IndexMut};

use ahash::AHashMap;
use tickshard_proto::moves::Motion;
use tickshard_proto::{PlayerId, Time};
use tickshard_rules::engine::TrackedMotion;
use tickshard_rules::map::Terrain;
use tickshard_space::Pose;

use super::cached_move::CachedMove;
use super::character::Character;
use super::known_map::KnownMap;
use super::known_npcs::KnownNpcs;
use super::report::ReportCheck;
use crate::base::account::Account;
use crate::base::timing::Bucket;

/// A player's number in its scene, which clients know as its entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberId(pub u32);

impl MemberId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How much of the scene a member's client has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientState {
    /// The client is loading the scene, or is gone. It is sent no view.
    NotReady { since: Time },
    /// The client is being sent its view, and will be told when that is complete.
    Arriving,
    /// The client is sent what changes in its view.
    Playing,
}

pub struct Member {
    pub character: Character,
    /// Only [`Members`] changes this, which keeps the cached move in step.
    motion: TrackedMotion,
    pub client: ClientState,
    pub known_npcs: KnownNpcs,
    pub known_map: KnownMap,
    pub reports: ReportCheck,
    /// The top speed that the rules have given the member, in hundredths a second.
    pub top_speed: Option<f64>,
    /// Limits what all senders together address to this member.
    pub addressed_rate: Bucket,
    /// Limits what this member hears from its view.
    pub view_rate: Bucket,
}

impl Member {
    pub fn motion(&self) -> &TrackedMotion {
        &self.motion
    }

    pub fn is_ready(&self) -> bool {
        !matches!(self.client, ClientState::NotReady { .. })
    }
}

#[derive(Default)]
pub struct Members {
    slots: Vec<Option<Member>>,
    cached_moves: Vec<CachedMove>,
    /// The lowest free number is used first, which keeps entities short on the wire.
    free: BinaryHeap<Reverse<MemberId>>,
    by_player: AHashMap<PlayerId, MemberId>,
    /// The players whose accounts are not their numbers.
    by_account: AHashMap<Account, PlayerId>,
    /// A buffer for packing moves, which is kept so that a move allocates nothing.
    packed: Vec<u8>,
}

impl Members {
    pub fn insert(
        &mut self,
        now: Time,
        mut character: Character,
        pose: Pose,
        terrain: &Terrain,
    ) -> MemberId {
        let id = self.free.pop().map_or(MemberId(self.slots.len() as u32), |Reverse(id)| id);
        if id.index() == self.slots.len() {
            self.slots.push(None);
            self.cached_moves.push(CachedMove::default());
        }
        let twin = self.by_player.insert(character.player, id);
        assert!(twin.is_none(), "the world lets a player in once");
        self.by_account
            .extend(character.profile.account().map(|own| (own.clone(), character.player)));
        character.login.get_or_insert(now);
        let motion = TrackedMotion::new(pose);
        self.cached_moves[id.index()] = CachedMove::new(&motion, &[]);
        self.slots[id.index()] = Some(Member {
            character,
            motion,
            client: ClientState::NotReady { since: now },
            known_npcs: KnownNpcs::default(),
            known_map: KnownMap::default(),
            reports: ReportCheck::new(now, terrain, pose.position),
            top_speed: None,
            addressed_rate: Bucket::default(),
            view_rate: Bucket::default(),
        });
        id
    }

    pub fn remove(&mut self, id: MemberId) -> Character {
        let member = self.slots[id.index()].take().expect("a member is removed once");
        self.free.push(Reverse(id));
        self.by_player.remove(&member.character.player);
        if let Some(account) = member.character.profile.account() {
            self.by_account.remove(account);
        }
        member.character
    }

    pub fn player_of(&self, account: &Account) -> Option<PlayerId> {
        let own = account.own_number().filter(|player| self.by_player.contains_key(player));
        own.or_else(|| self.by_account.get(account).copied())
    }

    /// Replaces a member's motion, and returns whether that changed it.
    pub fn set_motion(&mut self, id: MemberId, motion: Motion) -> bool {
        self.packed.clear();
        motion.pack(id.0, self.cached_move(id).position, &mut self.packed);
        let is_change = self[id].motion.set(motion);
        if is_change {
            self.cached_moves[id.index()] = CachedMove::new(&self[id].motion, &self.packed);
        }
        is_change
    }

    pub fn note_new_profile(&mut self, id: MemberId) {
        self[id].motion.note_new_profile();
        self.cached_moves[id.index()].versions = self[id].motion.versions();
    }

    pub fn cached_move(&self, id: MemberId) -> &CachedMove {
        &self.cached_moves[id.index()]
    }

    pub fn count(&self) -> usize {
        self.by_player.len()
    }

    /// One more than the highest number that has ever been used.
    pub fn span(&self) -> usize {
        self.slots.len()
    }

    pub fn find(&self, player: PlayerId) -> Option<MemberId> {
        self.by_player.get(&player).copied()
    }

    pub fn get_mut(&mut self, id: MemberId) -> Option<&mut Member> {
        self.slots.get_mut(id.index())?.as_mut()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_gets_the_lowest_free_number() {
        let mut members = Members::default();
        let enter = |members: &mut Members, player| {
            let character = Character::new(PlayerId(player), Default::default(), None);
            members.insert(Time::ZERO, character, Default::default(), &Terrain::default()).0
        };
        assert_eq!([1, 2, 3].map(|player| enter(&mut members, player)), [0, 1, 2]);
        members.remove(MemberId(0));
        members.remove(MemberId(2));
        assert_eq!((members.count(), members.find(PlayerId(1))), (1, None));
        assert_eq!([4, 5, 6].map(|player| enter(&mut members, player)), [0, 2, 3]);
    }
}
