//! The world's own invariants, which the simulator checks as it goes.

use tickshard_proto::InstanceId;

use super::World;
use crate::messages::Identity;

impl World {
    /// Every place belongs to a player who is in that instance or bound for it, every such player has
    /// its place, and no instance is over its capacity.
    pub fn audit(&self) -> Result<(), String> {
        let mut places = 0;
        for entry in self.instances.after(InstanceId(0)) {
            let id = entry.instance.id;
            if entry.places.len() > entry.settings.capacity as usize {
                return Err(format!("instance {id} is over its capacity"));
            }
            for &player in &entry.places {
                let holder = self.players.get(&Identity { zone: entry.instance.zone, player });
                if !holder.is_some_and(|it| {
                    it.instance == id || it.transit.as_ref().is_some_and(|it| it.to == id)
                }) {
                    return Err(format!(
                        "instance {id} keeps a place for player {player}, who has no use for it"
                    ));
                }
            }
            places += entry.places.len();
        }
        let held = self
            .players
            .values()
            .filter(|it| it.transit.as_ref().is_some_and(|to| to.to != it.instance));
        if places != self.players.len() + held.count() {
            return Err("a player has no place".into());
        }
        Ok(())
    }

    /// The books of an instance, for a test to falsify.
    #[cfg(test)]
    pub fn entry_mut(&mut self, id: InstanceId) -> Option<&mut super::Entry> {
        self.instances.get_mut(id)
    }

    /// The instance that a player is in, unless it is in transit or not logged in.
    pub fn settled_in(&self, identity: Identity) -> Option<InstanceId> {
        self.players
            .get(&identity)
            .filter(|player| player.transit.is_none())
            .map(|player| player.instance)
    }
}
