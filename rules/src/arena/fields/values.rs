//! The values of one entity's fields that have no slot.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickshard_proto::state::Value;

use super::{Access, Layout};

/// All such values of an entity that some seat may know, as they were at one moment.
///
/// A change makes a new one, and only for the seats that may know of it. So whoever keeps the last
/// one can tell by its address whether anything has changed, and learns nothing else.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Values {
    /// These are in the order of the schema. A field that was never set, or is private, has none.
    pub fields: Vec<Option<Arc<Value>>>,
    /// What they [weigh](Value::weight) together.
    pub weight: usize,
}

/// What an entity of a declared kind has beyond its slots.
#[derive(Serialize, Deserialize)]
pub struct NamedState {
    #[serde(skip)]
    pub layout: Arc<Layout>,
    /// There is one for each level of access, once a value has been set that the level may know.
    by_access: [Option<Arc<Values>>; 3],
}

impl NamedState {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { layout, by_access: Default::default() }
    }

    pub(in crate::arena) fn values(&self, access: Access) -> Option<&Arc<Values>> {
        self.by_access[access as usize].as_ref()
    }

    pub fn get(&self, index: usize) -> Option<&Value> {
        self.values(Access::Owner)?.fields[index].as_deref()
    }

    pub fn weight(&self) -> usize {
        self.values(Access::Owner).map_or(0, |values| values.weight)
    }

    pub(super) fn set(&mut self, index: usize, access: Access, value: Value) {
        let (removed, added) = (self.get(index).map_or(0, Value::weight), value.weight());
        let value = Arc::new(value);
        for values in &mut self.by_access[access as usize..] {
            // Whoever has kept the old values shares them, so this copies them first.
            let values = Arc::make_mut(values.get_or_insert_default());
            values.fields.resize(self.layout.len(), None);
            values.fields[index] = Some(value.clone());
            values.weight = values.weight + added - removed;
        }
    }

    /// Stored replays hold checksums of this, so what goes into it must not change.
    pub fn digest(&self, hasher: &mut crc32fast::Hasher) {
        for index in 0..self.layout.len() {
            if let Some(value) = self.get(index) {
                hasher.update(&[index as u8]);
                digest(value, hasher);
            }
        }
    }
}

fn digest(value: &Value, hasher: &mut crc32fast::Hasher) {
    let mut sized = |len: usize, bytes: &[u8]| {
        hasher.update(&(len as u32).to_le_bytes());
        hasher.update(bytes);
    };
    match value {
        Value::Long(long) => hasher.update(&long.to_le_bytes()),
        Value::Float(float) => hasher.update(&float.to_le_bytes()),
        Value::Text(text) => sized(text.len(), text.as_bytes()),
        Value::Bytes(bytes) => sized(bytes.len(), bytes),
        Value::List(items) => {
            sized(items.len(), &[]);
            items.iter().for_each(|item| digest(item, hasher));
        }
        Value::Map(entries) => {
            sized(entries.len(), &[]);
            for (key, value) in entries.iter() {
                hasher.update(key.as_bytes());
                digest(value, hasher);
            }
        }
        number => hasher.update(&number.to_slot(1.0).unwrap_or_default().to_le_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arena::Field;

    #[test]
    fn a_private_change_leaves_the_public_values_at_their_address() {
        let fields = ["name", "plan"].map(|name| Field::<String>::named(name).spec);
        let mut state = NamedState::new(Layout::new(&fields).unwrap().into());
        state.set(0, Access::Public, Value::Text("Ada".into()));
        let kept =
            [Access::Public, Access::Side].map(|access| state.values(access).unwrap().clone());
        state.set(1, Access::Side, Value::Text("rush".into()));
        assert!(Arc::ptr_eq(&kept[0], state.values(Access::Public).unwrap()));
        assert!(!Arc::ptr_eq(&kept[1], state.values(Access::Side).unwrap()));
        assert_eq!((kept[0].weight, state.weight()), (11, 23));
    }
}
