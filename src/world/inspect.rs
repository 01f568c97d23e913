//! Questions from the console, which are rationed so that no number of them weighs on a shard.

use std::sync::Arc;

use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{InstanceId, PlayerId, RoomId, Time};

use super::World;
use crate::base::timing::Rate;
use crate::config::{SceneSettings, Tables};
use crate::messages::{Asker, Identity, Instance, ToShard};
use crate::room::RoomInspection;
use crate::scene::Map;

/// For each shard.
const QUESTIONS: Rate = Rate { per_s: 20, burst: 40 };

/// A player who is logged in, or has a seat.
pub struct Found {
    pub identity: Identity,
    /// As it is signed.
    pub name: String,
    pub instance: Option<Instance>,
    pub rooms: Vec<RoomId>,
}

impl World {
    pub fn tables(&self) -> Arc<Tables> {
        self.instances.tables.clone()
    }

    pub fn map_scene(
        &mut self,
        now: Time,
        id: InstanceId,
        viewer: Option<PlayerId>,
        asker: Asker<Map>,
    ) -> Result<(Instance, Arc<SceneSettings>), Refusal> {
        let missing = || Refusal::new(Reason::NotFound, format!("there is no instance {id}"));
        let entry = self.instances.get(id).ok_or_else(missing)?;
        let (shard, scene) = (entry.shard, (entry.instance, entry.settings.clone()));
        self.question(now, shard, ToShard::MapScene(id, viewer, asker)).map(|()| scene)
    }

    pub fn glance_at(
        &mut self,
        now: Time,
        id: RoomId,
        asker: Asker<RoomInspection>,
    ) -> Result<(), Refusal> {
        let missing = || Refusal::new(Reason::NotFound, format!("room {id} is not open"));
        self.question(
            now,
            self.rooms.shard_of(id).ok_or_else(missing)?,
            ToShard::GlanceAt(id, asker),
        )
    }

    /// Up to `most` players: those with this id in any zone, and then those whose names have this in them, in any letter case.
    pub fn find_players(&self, text: &str, most: usize) -> Vec<Found> {
        let (id, text) = (text.parse().ok().map(PlayerId), text.to_lowercase());
        let everyone = self
            .players
            .keys()
            .copied()
            .chain(self.rooms.seated().filter(|it| !self.players.contains_key(it)));
        let named = self.players.iter().filter(|(it, player)| {
            Some(it.player) != id && player.rights.signed.name.to_lowercase().contains(&text)
        });
        let found = everyone.filter(|it| Some(it.player) == id).chain(named.map(|(&it, _)| it));
        let mut found = Vec::from_iter(found);
        // The same ones are left out each time, whatever order the maps are in.
        let rank = |identity: &Identity| (Some(identity.player) != id, *identity);
        if found.len() > most {
            found.select_nth_unstable_by_key(most, rank);
            found.truncate(most);
        }
        found.sort_unstable_by_key(rank);
        let describe = |identity| {
            let player = self.players.get(&identity);
            Found {
                identity,
                name: player.map(|it| it.rights.signed.name.clone()).unwrap_or_default(),
                instance: player.map(|it| self.instances.held(it.instance).instance),
                rooms: self.rooms_of(identity),
            }
        };
        found.into_iter().map(describe).collect()
    }

    /// This host's open rooms in which a player has a seat.
    pub fn rooms_of(&self, identity: Identity) -> Vec<RoomId> {
        self.rooms.seat_addresses(identity).map(|(_, room, _)| room).collect()
    }

    fn question(&mut self, now: Time, shard: usize, question: ToShard) -> Result<(), Refusal> {
        let shard = &mut self.shards[shard];
        if shard.is_congested() || !shard.questions.take(now, QUESTIONS, 1) {
            return Err(Refusal::new(
                Reason::RateLimited,
                "too many consoles are watching this shard",
            ));
        }
        shard.orders.push_back(question);
        Ok(())
    }
}
