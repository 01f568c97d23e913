//! An arena's map, and leading entities over it.

use std::fmt;

use tickshard_proto::wire::{self, arena_event};
use tickshard_space::map::Place;

use super::entities::Entities;
use super::footing::Footing;
use super::{Arena, ArenaRules};
use crate::EntityId;
use crate::engine::{Loader, Saver};
use crate::map::navigator::{Goal, Navigator, News, is_speed};
use crate::map::{Atlas, Terrain};

/// The config has no map of this name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownMap(String);

impl fmt::Display for UnknownMap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "there is no map {:?}; the config names its maps under [maps]", self.0)
    }
}

impl std::error::Error for UnknownMap {}

/// An arena's map, and all that is under way on it.
#[derive(Default)]
pub(crate) struct Ground {
    atlas: Atlas,
    /// The name of each map that has been set, since a replay needs them all. The last is in use.
    pub names: Vec<String>,
    pub terrain: Terrain,
    pub(super) navigator: Navigator<EntityId, EntityId>,
    /// The count of the doors' changes that the seats have been told of.
    told_changes: u64,
}

impl Ground {
    pub fn new(atlas: Atlas) -> Self {
        Self { atlas, ..Self::default() }
    }

    pub fn set(&mut self, name: &str) -> Result<(), UnknownMap> {
        let key = name.to_lowercase();
        let map = self.atlas.get(&key).ok_or_else(|| UnknownMap(name.into()))?;
        self.names.retain(|earlier| *earlier != key);
        self.names.push(key);
        (self.terrain, self.navigator) = (Terrain::new(Some(map.clone())), Navigator::default());
        Ok(())
    }

    pub fn save(&self, to: &mut Saver) {
        to.put(&(self.terrain.doors(), self.terrain.changes(), &self.navigator));
    }

    pub fn restore(&mut self, from: &mut Loader<'_>) -> Result<(), String> {
        let doors;
        (doors, self.told_changes, self.navigator) = from.take()?;
        self.terrain.restore(doors, self.told_changes);
        Ok(())
    }

    /// The event that tells a client which doors are shut, unless none has ever been.
    pub fn doors_event(&self) -> Option<arena_event::Body> {
        let doors = self.terrain.doors().shut().collect();
        (self.terrain.changes() > 0).then_some(arena_event::Body::Doors(wire::ShutDoors { doors }))
    }

    /// The same, if that has changed since the last call.
    pub fn take_doors_event(&mut self) -> Option<arena_event::Body> {
        let told = std::mem::replace(&mut self.told_changes, self.terrain.changes());
        (told != self.told_changes).then(|| self.doors_event()).flatten()
    }
}

pub(super) fn lead(arena: &mut Arena, id: EntityId, goal: Goal<EntityId>, speed: f32) -> bool {
    let from = locate(&arena.entities, arena.map(), id).filter(|_| is_speed(speed));
    let (time, Ground { navigator, terrain, .. }) = (arena.time(), &mut arena.ground);
    from.map(|from| navigator.send(terrain, time, (id, from), goal, speed)).is_some()
}

/// Searches for this tick's share of paths, moves the walkers, and tells `rules` of the outcomes.
pub(super) fn navigate(arena: &mut Arena, rules: &mut dyn ArenaRules) {
    let (time, Ground { navigator, terrain, .. }) = (arena.time(), &mut arena.ground);
    let news = navigator.tick(terrain, time, &|target| locate(&arena.entities, terrain, target));
    let ended = news.iter().filter_map(|item| match *item {
        News::Ended { walker, place, .. } => Some((walker, place)),
        _ => None,
    });
    for (id, place) in navigator.places(terrain, time).into_iter().chain(ended) {
        let (mesh, doors) = (arena.map().map().mesh(), arena.map().doors());
        let mut footing = Footing::at(arena.map(), mesh.settle(place, doors), i32::MIN);
        footing.point = arena.level.nearest(footing.point.into());
        footing.place.take_if(|_| arena.entity(id).is_none_or(|entity| entity.place.is_none()));
        arena.overrule(id, footing, false);
    }
    for item in news {
        match item {
            News::Course(..) => {}
            News::Ended { walker, has_arrived: true, .. } => rules.arrived(arena, walker),
            News::Ended { walker, .. } => rules.unreachable(arena, walker),
            News::Path(token, path) => rules.path_found(arena, token, path.as_deref()),
        }
    }
}

fn locate(entities: &Entities, terrain: &Terrain, id: EntityId) -> Option<Place> {
    let entity = entities.get(id)?;
    Some(entity.place.unwrap_or_else(|| terrain.map().place(entity.point())))
}
