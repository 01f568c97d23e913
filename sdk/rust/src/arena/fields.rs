//! The named fields of the entities in view: their schema, the values that snapshots do not carry,
//! and which of them have changed since the game was last told.

use std::collections::{BTreeMap, BTreeSet};

use tickshard_proto::Malformed;
use tickshard_proto::snapshot::{FIELDS, SUBTICKS, State};
use tickshard_proto::state::{ROOM_KIND, Value};
use tickshard_proto::wire::{self, FieldAccess, FieldSchema};

use super::event::Event;
use super::view::{ArenaView, MAX_ENTITIES};
use crate::{EntityId, SeatId};

/// One entity's values that came as changes.
#[derive(Default)]
struct Values {
    by_index: BTreeMap<usize, Value>,
    /// The tick from which they are not the entity's, because it has left the view.
    forgotten_at: Option<u32>,
    /// They came over an earlier link, and the present one has yet to send them.
    is_in_doubt: bool,
}

#[derive(Default)]
pub(super) struct Fields {
    kinds: BTreeMap<u32, Vec<FieldSchema>>,
    /// The seat whose view this is, and its side.
    viewer: (SeatId, u32),
    values: BTreeMap<EntityId, Values>,
    /// Each is an entity and the index of its field.
    changed: BTreeSet<(EntityId, usize)>,
    is_synced: bool,
}

impl Fields {
    /// Whether the room has sent all values of the view once.
    pub fn is_synced(&self) -> bool {
        self.is_synced
    }

    pub fn on_schema(&mut self, schema: wire::Schema, view: &ArenaView) -> Result<(), Malformed> {
        let is_sound = |field: &FieldSchema| {
            field.slot.is_none_or(|slot| (slot as usize) < FIELDS)
                && field.steps_per_unit.is_normal()
        };
        if !schema.kinds.iter().flat_map(|kind| &kind.fields).all(is_sound) {
            return Err(Malformed("schema"));
        }
        // A resumed link sends the schema and all values again.
        if !self.kinds.is_empty() {
            self.values.values_mut().for_each(|values| values.is_in_doubt = true);
            return Ok(());
        }
        self.kinds = schema.kinds.into_iter().map(|kind| (kind.kind, kind.fields)).collect();
        self.viewer = (SeatId(schema.seat as u16), schema.side);
        view.latest_states().for_each(|(id, state)| self.on_state(id, None, state));
        Ok(())
    }

    /// Notes which fields a snapshot has changed. With no `old` state, the entity is new in view.
    pub fn on_state(&mut self, id: EntityId, old: Option<&State>, new: &State) {
        let Some(fields) = self.kinds.get(&new.kind()) else { return };
        let values = self.values.get(&id).filter(|values| values.forgotten_at.is_none());
        for (index, field) in fields.iter().enumerate() {
            let has_changed = match field.slot.map(|slot| slot as usize) {
                Some(slot) => old.map_or(0, |old| old.fields()[slot]) != new.fields()[slot],
                None => {
                    old.is_none()
                        && values.is_some_and(|values| values.by_index.contains_key(&index))
                }
            };
            self.changed.extend(has_changed.then_some((id, index)));
        }
    }

    pub fn on_changes(&mut self, changes: wire::FieldChanges) -> Result<(), Malformed> {
        let (id, fits) = (EntityId(changes.entity), self.values.len() < MAX_ENTITIES);
        let fields = self.kinds.get(&changes.kind).filter(|_| fits).ok_or(Malformed("change"))?;
        let values = self.values.entry(id).or_default();
        if values.forgotten_at.is_some() {
            *values = Values::default();
        }
        let before =
            std::mem::take(&mut values.is_in_doubt).then(|| std::mem::take(&mut values.by_index));
        for change in changes.fields {
            let index = change.field as usize;
            let (patch, field) = change.patch.zip(fields.get(index)).ok_or(Malformed("change"))?;
            let old = values.by_index.get(&index).filter(|_| !change.from_empty);
            let new = Value::patched(old, patch, field.steps_per_unit)?;
            if before.as_ref().and_then(|before| before.get(&index)) != Some(&new) {
                self.changed.insert((id, index));
            }
            values.by_index.insert(index, new);
        }
        Ok(())
    }

    pub fn on_forget(&mut self, id: EntityId, tick: u32) {
        self.values.entry(id).and_modify(|values| values.forgotten_at = Some(tick));
    }

    pub fn on_synced(&mut self) {
        self.is_synced = true;
        self.values.retain(|_, values| !values.is_in_doubt);
    }

    /// Frees what belongs to entities that are no longer drawn at the tick `oldest`.
    pub fn prune(&mut self, oldest: u32, view: &ArenaView) {
        self.values.retain(|_, values| values.forgotten_at.is_none_or(|tick| tick >= oldest));
        self.changed.retain(|&(id, _)| view.latest_state(id).is_some());
    }

    /// Takes the next change that the game has not been told of.
    pub fn next_change(&mut self, view: &ArenaView) -> Option<Event> {
        while let Some((id, index)) = self.changed.pop_first() {
            // The change of an entity that has yet to come is noted again when it does.
            let Some(state) = view.latest_state(id) else { continue };
            let field = self.kinds.get(&state.kind()).and_then(|fields| fields.get(index));
            let value =
                field.and_then(|field| self.read((id, state.fields(), u32::MAX), index, field));
            if let Some((field, value)) = field.zip(value) {
                let entity = (state.kind() != ROOM_KIND).then_some(id);
                return Some(Event::Changed { entity, field: field.name.clone(), value });
            }
        }
        None
    }

    /// The names of the fields of a kind, in the order of their declaration.
    pub fn names(&self, kind: u32) -> impl Iterator<Item = &str> {
        self.kinds.get(&kind).into_iter().flatten().map(|field| &*field.name)
    }

    /// Reads a field of an entity with this `state`, at a time in 256ths of a tick.
    pub fn get(
        &self,
        id: EntityId,
        state: &State,
        subticks: u32,
        name: &str,
        view: &ArenaView,
    ) -> Option<Value> {
        let fields = self.kinds.get(&state.kind())?;
        let (index, field) = fields.iter().enumerate().find(|(_, field)| field.name == name)?;
        let is_owner = state.owner() == Some(self.viewer.0);
        let is_sent = match field.access() {
            FieldAccess::Public => true,
            FieldAccess::Side => is_owner || state.side() == Some(self.viewer.1),
            FieldAccess::Owner => is_owner,
        };
        let earlier =
            self.read((id, state.fields(), subticks), index, field).filter(|_| is_sent)?;
        let Some((later, share)) = view.next_state(id, subticks).filter(|_| field.interpolated)
        else {
            return Some(earlier);
        };
        Some(match (earlier, self.read((id, later.fields(), subticks), index, field)?) {
            (Value::Float(from), Value::Float(to)) => {
                Value::Float(from + (to - from) * f64::from(share))
            }
            (Value::Rotation(from), Value::Rotation(to)) if from != to => {
                Value::Rotation(from.towards(to, share))
            }
            (earlier, _) => earlier,
        })
    }

    /// Reads a field of the room, which keeps its fields for all, for a side and for a seat in one
    /// entity each. Only an interpolated field is read as it was at `shown`.
    pub fn get_of_room(&self, name: &str, shown: u32, view: &ArenaView) -> Option<Value> {
        let field = self.kinds.get(&ROOM_KIND)?.iter().find(|field| field.name == name)?;
        let access_of = |state: &State| match (state.owner(), state.side()) {
            (Some(_), _) => FieldAccess::Owner,
            (None, Some(_)) => FieldAccess::Side,
            (None, None) => FieldAccess::Public,
        };
        let mut holders = view.latest_states().filter(|(_, state)| state.kind() == ROOM_KIND);
        let (id, latest) = holders.find(|(_, state)| access_of(state) == field.access())?;
        match view.state_before(id, shown).filter(|_| field.interpolated) {
            Some(state) => self.get(id, state, shown, name, view),
            None => self.get(id, latest, u32::MAX, name, view),
        }
    }

    fn read(
        &self,
        (id, slots, subticks): (EntityId, &[i32], u32),
        index: usize,
        field: &FieldSchema,
    ) -> Option<Value> {
        if let Some(slot) = field.slot {
            return Value::from_slot(field.r#type(), slots[slot as usize], field.steps_per_unit);
        }
        let is_current =
            |values: &&Values| values.forgotten_at.is_none_or(|tick| subticks / SUBTICKS < tick);
        let value =
            self.values.get(&id).filter(is_current).and_then(|values| values.by_index.get(&index));
        value.cloned().or(Value::empty(field.r#type()))
    }
}
