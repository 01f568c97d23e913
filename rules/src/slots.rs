//! A table whose values can be found by id, and also by a small number that a spatial index holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Values by id. Each value has a slot, which is used again once the value is removed.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "K: Ord + Deserialize<'de>, V: Deserialize<'de>"))]
pub struct Slots<K, V> {
    values: Vec<Option<V>>,
    free: Vec<u32>,
    by_id: BTreeMap<K, u32>,
}

impl<K: Ord, V> Slots<K, V> {
    pub fn new() -> Self {
        Self { values: Vec::new(), free: Vec::new(), by_id: BTreeMap::new() }
    }

    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    /// One more than the highest slot that has ever been used.
    pub fn span(&self) -> usize {
        self.values.len()
    }

    /// Adds a value under a new id, and returns its slot.
    pub fn insert(&mut self, id: K, value: V) -> u32 {
        let slot = self.free.pop().unwrap_or(self.span() as u32);
        self.values.resize_with(self.span().max(slot as usize + 1), || None);
        self.values[slot as usize] = Some(value);
        self.by_id.insert(id, slot);
        slot
    }

    pub fn remove(&mut self, id: K) -> Option<(u32, V)> {
        let slot = self.by_id.remove(&id)?;
        self.free.push(slot);
        Some((slot, self.values[slot as usize].take()?))
    }

    pub fn get(&self, id: K) -> Option<&V> {
        self.at(*self.by_id.get(&id)?)
    }

    pub fn get_mut(&mut self, id: K) -> Option<(u32, &mut V)> {
        let slot = *self.by_id.get(&id)?;
        Some((slot, self.values[slot as usize].as_mut()?))
    }

    pub fn at(&self, slot: u32) -> Option<&V> {
        self.values[slot as usize].as_ref()
    }

    pub fn at_mut(&mut self, slot: u32) -> Option<&mut V> {
        self.values[slot as usize].as_mut()
    }

    /// The values in the order of their ids.
    pub fn by_id(&self) -> impl Iterator<Item = &V> {
        self.by_id.values().filter_map(|&slot| self.at(slot))
    }

    /// The values in the order of their slots, which is the quicker one.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &V)> {
        (0..).zip(&self.values).filter_map(|(slot, value)| Some((slot, value.as_ref()?)))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (u32, &mut V)> {
        (0..).zip(&mut self.values).filter_map(|(slot, value)| Some((slot, value.as_mut()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_used_again_and_the_order_of_ids_stays() {
        let mut slots = Slots::new();
        assert_eq!([slots.insert(1, 'a'), slots.insert(2, 'b')], [0, 1]);
        assert_eq!([slots.remove(1), slots.remove(1)], [Some((0, 'a')), None]);
        assert_eq!(slots.insert(3, 'c'), 0);
        assert_eq!((slots.get(1), slots.len(), slots.span()), (None, 2, 2));
        assert_eq!(String::from_iter(slots.by_id()), "bc");
        assert_eq!(Vec::from_iter(slots.iter()), [(0, &'c'), (1, &'b')]);
    }
}
