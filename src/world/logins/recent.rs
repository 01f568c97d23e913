//! Where players were when they last logged out, so that most logins need not ask the store.

use ahash::AHashMap;
use tickshard_proto::Time;

use crate::config::SceneKind;
use crate::messages::Identity;
use crate::scene::Pose;
use crate::world::directory::{Directory, Place, REENTRY};
use crate::world::journal::SavedPosition;

/// Between this many players and twice as many are remembered. The store has the others.
const GENERATION: usize = 500_000;

/// What a player's next login goes by.
#[derive(Clone, Copy, Default)]
pub struct LastSeen {
    pub last_main: Option<SavedPosition>,
    pub reentry: Option<Reentry>,
}

/// A player's right to return to the instance that it dropped out of.
#[derive(Clone, Copy)]
pub struct Reentry {
    pub place: Place,
    pub pose: Pose,
    pub until: Time,
}

impl Reentry {
    /// Only a scene of the kind `instance` takes back a player who has dropped out.
    pub fn to(directory: &Directory, now: Time, place: Place, pose: Pose) -> Option<Self> {
        let kind = directory.instances[place.instance].settings.kind;
        (kind == SceneKind::Instance).then_some(Self { place, pose, until: now + REENTRY })
    }
}

/// Two generations, the newer first. The older one is forgotten when the newer one is full.
#[derive(Default)]
pub struct RecentPlayers([AHashMap<Identity, LastSeen>; 2]);

impl RecentPlayers {
    pub fn get(&self, identity: Identity) -> Option<LastSeen> {
        self.0.iter().find_map(|generation| generation.get(&identity)).copied()
    }

    /// Takes a position from the store. What has been remembered meanwhile is newer.
    pub fn load(&mut self, identity: Identity, position: SavedPosition) {
        if self.get(identity).is_none() {
            self.insert(identity, LastSeen { last_main: Some(position), reentry: None });
        }
    }

    /// Takes the position in a pass, unless a newer one is known. A pass can be used twice, and can
    /// come from a server that its player only called at.
    pub fn update(&mut self, identity: Identity, position: SavedPosition) {
        let known = self.get(identity).and_then(|seen| seen.last_main);
        if known.is_none_or(|known| known.at < position.at) {
            self.insert(identity, LastSeen { last_main: Some(position), reentry: None });
        }
    }

    pub fn insert(&mut self, identity: Identity, seen: LastSeen) {
        if self.0[0].len() >= GENERATION {
            self.0[1] = std::mem::take(&mut self.0[0]);
        }
        self.0[0].insert(identity, seen);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::world::fixture::{CITY, player};

    #[test]
    fn neither_the_store_nor_a_pass_replaces_a_newer_position() {
        let at = |seconds| SavedPosition {
            scene: CITY,
            line: 1,
            pose: Pose::default(),
            at: Duration::from_secs(seconds),
        };
        let mut recent = RecentPlayers::default();
        recent.load(player(1), at(10));
        recent.update(player(1), at(20));
        recent.update(player(1), at(15));
        recent.load(player(1), at(10));
        assert_eq!(recent.get(player(1)).unwrap().last_main, Some(at(20)));
    }
}
