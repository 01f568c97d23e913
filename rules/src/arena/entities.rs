//! All entities of an arena, by id and by place.

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::Point;
use tickshard_proto::snapshot::State;
use tickshard_space::{Index, Rect};

use super::entity::{Entity, Relevance};
use super::footing::Footing;
use crate::EntityId;
use crate::slots::Slots;

const MAX_ENTITIES: usize = 100_000;

/// All that most views need to know of the entity in a slot. Every seat goes through these in every
/// tick, so they are small and lie together.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Outline {
    /// This is 0 for a free slot.
    pub id: EntityId,
    pub point: Point,
    pub relevance: Relevance,
}

/// The entities, with their outlines and a spatial index of their slots. Positions and relevance
/// change only here, so that those stay in step.
#[derive(Serialize, Deserialize)]
pub struct Entities {
    slots: Slots<EntityId, Entity>,
    outlines: Vec<Outline>,
    index: Index,
    /// Ids are never used again, so the order of ids is the order of age.
    last_id: EntityId,
}

impl Entities {
    pub fn new(index: Index) -> Self {
        Self { slots: Slots::new(), outlines: Vec::new(), index, last_id: EntityId(0) }
    }

    pub fn insert(&mut self, state: State, tick: u32) -> EntityId {
        assert!(self.slots.len() < MAX_ENTITIES, "an arena holds {MAX_ENTITIES} entities");
        self.last_id.0 = self.last_id.0.checked_add(1).expect("an arena's ids last");
        let slot = self.slots.insert(self.last_id, Entity::new(self.last_id, state, tick));
        let (point, relevance) = (state.position(), Relevance::Near);
        self.outlines.resize(self.slots.span(), Outline::default());
        self.outlines[slot as usize] = Outline { id: self.last_id, point, relevance };
        self.index.insert(slot, point);
        self.last_id
    }

    /// Returns the entity, and the slot that it had.
    pub fn remove(&mut self, id: EntityId) -> Option<(u32, Entity)> {
        let (slot, entity) = self.slots.remove(id)?;
        self.index.remove(slot, entity.point());
        self.outlines[slot as usize] = Outline::default();
        Some((slot, entity))
    }

    #[inline]
    pub fn get(&self, id: EntityId) -> Option<&Entity> {
        self.slots.get(id)
    }

    /// Returns the entity with its slot.
    pub fn get_mut(&mut self, id: EntityId) -> Option<(u32, &mut Entity)> {
        self.slots.get_mut(id)
    }

    #[inline]
    pub fn at(&self, slot: u32) -> Option<&Entity> {
        self.slots.at(slot)
    }

    /// There is one for each slot that has ever been used.
    #[inline]
    pub fn outlines(&self) -> &[Outline] {
        &self.outlines
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    pub fn oldest_first(&self) -> impl Iterator<Item = &Entity> {
        self.slots.by_id()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entity> {
        self.slots.iter_mut().map(|(_, entity)| entity)
    }

    /// Moves an entity, and returns it unless it was there already.
    pub fn relocate(
        &mut self,
        id: EntityId,
        to: Footing,
        jumps: bool,
        tick: u32,
    ) -> Option<&Entity> {
        let (slot, entity) = self.slots.get_mut(id)?;
        entity.place = to.place;
        let to = Some(to.point).filter(|&to| to != entity.point())?;
        self.index.relocate(slot, entity.point(), to);
        self.outlines[slot as usize].point = to;
        entity.set_point(to, jumps, tick);
        Some(entity)
    }

    /// Returns the entity's slot.
    pub fn set_relevance(&mut self, id: EntityId, relevance: Relevance) -> Option<u32> {
        let (slot, _) = self.slots.get_mut(id)?;
        self.outlines[slot as usize].relevance = relevance;
        Some(slot)
    }

    /// Visits every entity in `rect`, and perhaps some that are near it, each with its slot.
    #[inline]
    pub fn for_each_near<'a>(&'a self, rect: Rect, mut visit: impl FnMut(u32, &'a Entity)) {
        let entity = |slot| self.at(slot).expect("a slot in the index is in use");
        self.index.for_each(rect, |slot| visit(slot, entity(slot)));
    }

    /// Replaces the index by an empty one of another kind, and fills that.
    pub fn reindex(&mut self, index: Index) {
        self.index = index;
        self.slots.iter().for_each(|(slot, entity)| self.index.insert(slot, entity.point()));
    }
}
