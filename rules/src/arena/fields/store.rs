//! An arena's declarations, and the check of each value that its rules set.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickshard_proto::limits::ENTITY_STATE_BYTES;
use tickshard_proto::state::{ROOM_KIND, Value};
use tickshard_proto::wire::KindSchema;

use super::{Access, FieldSpec, FieldValue, Key, Layout, Storage};
use crate::arena::entity::Entity;
use crate::engine::{Loader, Saver};
use crate::{EntityId, SeatId};

/// The most named fields of all kinds together, which keeps the schema small.
const MAX_FIELDS: usize = 1024;
const MAX_KINDS: usize = 256;
const ROOM_STATE_BYTES: usize = 16 << 20;

/// What has a field. An [`EntityId`] and a [`SeatId`] each turn into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Holder {
    /// An entity has the fields of its kind.
    Entity(EntityId),
    /// The room has those of its fields that are for all.
    Room,
    /// Each side has its own value of the room's fields that are for a side.
    Side(u32),
    /// Each seat has its own value of the room's fields that are for an owner.
    Seat(SeatId),
}

impl From<EntityId> for Holder {
    fn from(id: EntityId) -> Self {
        Self::Entity(id)
    }
}

impl From<SeatId> for Holder {
    fn from(seat: SeatId) -> Self {
        Self::Seat(seat)
    }
}

impl Holder {
    /// The access of the room's fields that this holds.
    fn access(self) -> Option<Access> {
        match self {
            Self::Entity(_) => None,
            Self::Room => Some(Access::Public),
            Self::Side(_) => Some(Access::Side),
            Self::Seat(_) => Some(Access::Owner),
        }
    }
}

/// Why a field was not set. It keeps the value that it had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateError {
    holder: Holder,
    field: Key,
    problem: String,
}

impl fmt::Display for StateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot set the field `{}` of ", self.field)?;
        match self.holder {
            Holder::Entity(id) => write!(f, "entity {id}"),
            Holder::Room => write!(f, "the room"),
            Holder::Side(side) => write!(f, "side {side}"),
            Holder::Seat(seat) => write!(f, "seat {seat}"),
        }?;
        write!(f, ": {}", self.problem)
    }
}

impl std::error::Error for StateError {}

#[derive(Default)]
pub struct FieldStore {
    layouts: BTreeMap<u32, Arc<Layout>>,
    /// The entities in which the room, its sides and its seats keep their fields.
    holders: BTreeMap<Holder, EntityId>,
    /// What the values of all entities weigh together.
    weight: usize,
}

impl FieldStore {
    pub fn declare(&mut self, kind: u32, fields: &[FieldSpec]) -> Result<Arc<Layout>, String> {
        let layout = Arc::new(Layout::new(fields)?);
        let declared: usize = self.layouts.values().map(|layout| layout.len()).sum();
        if self.layouts.contains_key(&kind) {
            return Err("it has been declared already".into());
        } else if declared + layout.len() > MAX_FIELDS || self.layouts.len() == MAX_KINDS {
            return Err(format!("an arena has at most {MAX_KINDS} kinds and {MAX_FIELDS} fields"));
        }
        self.layouts.insert(kind, layout.clone());
        Ok(layout)
    }

    pub fn is_empty(&self) -> bool {
        self.layouts.is_empty()
    }

    pub fn layout(&self, kind: u32) -> Option<&Arc<Layout>> {
        self.layouts.get(&kind)
    }

    pub fn save(&self, to: &mut Saver) {
        to.put(&(&self.holders, self.weight));
    }

    /// Also gives the restored `entities` their layouts, which the rules have declared anew.
    pub fn restore<'a>(
        &mut self,
        from: &mut Loader<'_>,
        entities: impl Iterator<Item = &'a mut Entity>,
    ) -> Result<(), String> {
        (self.holders, self.weight) = from.take()?;
        for entity in entities {
            if let Some((layout, named)) = self.layout(entity.kind()).zip(entity.named.as_mut()) {
                named.layout = layout.clone();
            }
        }
        Ok(())
    }

    /// The kinds that have named fields.
    pub fn schema(&self) -> Vec<KindSchema> {
        let kinds = self.layouts.iter().filter(|(_, layout)| layout.len() > 0);
        kinds.map(|(&kind, layout)| KindSchema { kind, fields: layout.schema() }).collect()
    }

    #[inline]
    pub fn entity_of(&self, holder: Holder) -> Option<EntityId> {
        if let Holder::Entity(id) = holder { Some(id) } else { self.holders.get(&holder).copied() }
    }

    /// Whether the room has fields for `holder`, and no entity yet to keep them in.
    pub fn lacks_entity(&self, holder: Holder) -> bool {
        let room = self.layout(ROOM_KIND).zip(holder.access());
        room.is_some_and(|(layout, access)| layout.has_access(access))
            && !self.holders.contains_key(&holder)
    }

    pub fn add_holder(&mut self, holder: Holder, entity: EntityId) {
        self.holders.insert(holder, entity);
    }

    /// The sides that have fields, each with the entity that keeps those.
    pub fn sides(&self) -> impl Iterator<Item = (u32, EntityId)> {
        self.holders.iter().filter_map(|(holder, &entity)| match *holder {
            Holder::Side(side) => Some((side, entity)),
            _ => None,
        })
    }

    pub fn remove_holder(&mut self, holder: Holder) -> Option<EntityId> {
        self.holders.remove(&holder)
    }

    pub fn note_despawn(&mut self, entity: &Entity) {
        self.weight -= entity.named.as_ref().map_or(0, |named| named.weight());
    }

    /// Sets a field of `holder`, which keeps its fields in `entity`. An entity that is gone is no
    /// error.
    #[inline]
    pub fn set<T: FieldValue>(
        &mut self,
        (holder, entity): (Holder, Option<&mut Entity>),
        field: FieldSpec,
        value: T,
        tick: u32,
    ) -> Result<(), StateError> {
        let outcome = match (entity, value.into_value(field.steps_per_unit)) {
            (None, _) if holder.access().is_none() => Ok(()),
            _ if holder.access().is_some_and(|access| access != field.access) => Err(
                "the room holds the fields for all, a side those for a side, and a seat those for \
                 an owner"
                    .into(),
            ),
            (None, _) => Err("there is no such seat, or the room was not declared with it".into()),
            (_, None) => Err("a float is not finite, or is too large for its precision".into()),
            (Some(entity), Some(value)) => self.store(entity, field, value, tick),
        };
        outcome.map_err(|problem| StateError { holder, field: field.key, problem })
    }

    #[inline]
    fn store(
        &mut self,
        entity: &mut Entity,
        field: FieldSpec,
        value: Value,
        tick: u32,
    ) -> Result<(), String> {
        match storage_of(entity, field)? {
            Storage::Slot(slot) => {
                let number = value.to_slot(field.steps_per_unit).expect("its type fits a slot");
                entity.set_slot(slot, field.access, number, tick);
                Ok(())
            }
            Storage::Value(index) => self.store_value(entity, index, field.access, value),
        }
    }

    fn store_value(
        &mut self,
        entity: &mut Entity,
        index: usize,
        access: Access,
        value: Value,
    ) -> Result<(), String> {
        let named = entity.named.as_mut().expect("only a declared kind has values");
        let (removed, added) = (named.get(index).map_or(0, Value::weight), value.weight());
        let (own, all) = (named.weight() + added - removed, self.weight + added - removed);
        if own > ENTITY_STATE_BYTES {
            return Err(format!(
                "its fields would have {own} bytes, and the limit is {ENTITY_STATE_BYTES}"
            ));
        } else if all > ROOM_STATE_BYTES {
            return Err(format!("the arena's fields would have over {ROOM_STATE_BYTES} bytes"));
        } else if named.get(index) != Some(&value) {
            named.set(index, access, value);
            self.weight = all;
        }
        Ok(())
    }
}

#[inline]
fn storage_of(entity: &Entity, field: FieldSpec) -> Result<Storage, String> {
    let layout = entity.named.as_ref().map(|named| &named.layout);
    if let Key::Slot(slot) = field.key {
        return match layout.and_then(|layout| layout.in_slot(slot)) {
            None => Ok(Storage::Slot(slot)),
            Some(other) => Err(format!("`{other}` has its place; declare the two together")),
        };
    }
    match layout.and_then(|layout| layout.find(field.key)) {
        Some(&(declared, storage)) if declared == field => Ok(storage),
        Some((declared, _)) if declared.value_type != field.value_type => {
            Err(format!("it was declared as {:?}, not {:?}", declared.value_type, field.value_type))
        }
        Some(_) => Err("it was declared with another audience, precision or interpolation".into()),
        None if entity.kind() == ROOM_KIND => Err("the room was not declared with it".into()),
        None => Err(format!("its kind {} was not declared with it", entity.kind())),
    }
}
