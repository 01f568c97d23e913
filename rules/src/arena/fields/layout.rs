//! The declared fields of one kind of entity, and where each is kept.

use std::cmp::Reverse;

use tickshard_proto::snapshot::FIELDS;
use tickshard_proto::wire::{FieldAccess, FieldSchema};

use super::{Access, FieldSpec, Key};

const MAX_FIELDS: usize = 64;
const MAX_DEPTH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The field is this one of the numbers that snapshots carry.
    Slot(usize),
    /// The field has this index among its entity's `Values`.
    Value(usize),
}

/// The named fields of a kind, in the order of their declaration.
#[derive(Debug, Default)]
pub struct Layout(Vec<(FieldSpec, Storage)>);

impl Layout {
    /// Numbered fields keep their slots. The free slots go to the interpolated fields, and then to
    /// the other numbers for as long as they last.
    pub fn new(fields: &[FieldSpec]) -> Result<Self, String> {
        if fields.len() > MAX_FIELDS {
            return Err(format!("a kind has at most {MAX_FIELDS} fields"));
        }
        for (index, field) in fields.iter().enumerate() {
            if fields[..index].iter().any(|earlier| earlier.key == field.key) {
                return Err(format!("the field `{}` is there twice", field.key));
            } else if field.value_type.depth() > MAX_DEPTH {
                return Err(format!(
                    "the field `{}` is nested more than {MAX_DEPTH} deep",
                    field.key
                ));
            }
        }
        let is_free = |&slot: &usize| fields.iter().all(|field| field.key != Key::Slot(slot));
        let mut free = (0..FIELDS).filter(is_free);
        let named = fields.iter().filter(|field| matches!(field.key, Key::Name(_))).enumerate();
        let mut named = Vec::from_iter(named.map(|(index, &field)| (field, Storage::Value(index))));
        let mut numbers =
            Vec::from_iter(named.iter_mut().filter(|(field, _)| field.value_type.fits_slot()));
        numbers.sort_by_key(|(field, _)| Reverse(field.is_interpolated));
        for (field, storage) in numbers {
            match free.next() {
                Some(slot) => *storage = Storage::Slot(slot),
                None if field.is_interpolated => {
                    let limit = format!("{FIELDS} numbered or interpolated fields");
                    return Err(format!(
                        "the field `{}` is beyond the {limit} of a kind",
                        field.key
                    ));
                }
                None => {}
            }
        }
        Ok(Self(named))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The declaration of the field that has `key`, and where the field is kept.
    pub(in crate::arena) fn find(&self, key: Key) -> Option<&(FieldSpec, Storage)> {
        self.0.iter().find(|(field, _)| field.key == key)
    }

    /// The named field that has taken a slot.
    pub(super) fn in_slot(&self, slot: usize) -> Option<Key> {
        self.0
            .iter()
            .find(|&&(_, storage)| storage == Storage::Slot(slot))
            .map(|(field, _)| field.key)
    }

    pub(super) fn has_access(&self, access: Access) -> bool {
        self.0.iter().any(|(field, _)| field.access == access)
    }

    pub fn schema(&self) -> Vec<FieldSchema> {
        let describe = |&(field, storage): &(FieldSpec, Storage)| FieldSchema {
            name: field.key.to_string(),
            r#type: field.value_type.on_wire().into(),
            access: match field.access {
                Access::Public => FieldAccess::Public,
                Access::Side => FieldAccess::Side,
                Access::Owner => FieldAccess::Owner,
            }
            .into(),
            steps_per_unit: field.steps_per_unit,
            slot: if let Storage::Slot(slot) = storage { Some(slot as u32) } else { None },
            interpolated: field.is_interpolated,
        };
        self.0.iter().map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arena::Field;

    fn layout(numbered: usize, named: &[FieldSpec]) -> Result<Layout, String> {
        let numbered = (0..numbered).map(|index| Field::public(index).spec);
        Layout::new(&Vec::from_iter(named.iter().copied().chain(numbered)))
    }

    #[test]
    fn interpolated_fields_get_slots_first_and_other_numbers_overflow() {
        let named = [
            Field::<String>::named("name").spec,
            Field::<i32>::named("gold").spec,
            Field::<bool>::named("alive").spec,
            Field::<f32>::named("mana").interpolated().spec,
        ];
        let storage = Vec::from_iter(layout(14, &named).unwrap().0.iter().map(|field| field.1));
        assert_eq!(
            storage,
            [Storage::Value(0), Storage::Slot(15), Storage::Value(2), Storage::Slot(14)]
        );
        assert!(layout(16, &named).unwrap_err().contains("`mana`"));
        assert_eq!(layout(0, &[named[1]; 2]).unwrap_err(), "the field `gold` is there twice");
    }
}
