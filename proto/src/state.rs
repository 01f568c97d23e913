//! The values of an arena's named fields, and how a client reads them from a slot or a patch.

use std::collections::BTreeMap;
use std::sync::Arc;

pub use crate::rotation::Rotation;

use crate::Malformed;
use crate::wire::{FieldType, ListPatch, MapPatch, Patch, patch};

/// The kind of the entities that hold the room's own fields. Neither rules nor games are shown them.
pub const ROOM_KIND: u32 = u32::MAX;

/// What each value and each key weighs beside its text or bytes.
const ITEM_BYTES: usize = 8;

/// The value of a named field. Cloning it copies no text, list or map.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value {
    Bool(bool),
    Int(i32),
    Long(i64),
    Float(f64),
    Rotation(Rotation),
    Text(Arc<str>),
    Bytes(Arc<[u8]>),
    List(Arc<[Value]>),
    Map(Arc<BTreeMap<String, Value>>),
}

/// Each of these gives the value, if it is of that type.
#[allow(missing_docs)]
impl Value {
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = *self { Some(flag) } else { None }
    }

    /// Both `Int` and `Long` count.
    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Int(int) => Some(int.into()),
            Self::Long(long) => Some(long),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(float) = *self { Some(float) } else { None }
    }

    pub fn as_rotation(&self) -> Option<Rotation> {
        if let Self::Rotation(rotation) = *self { Some(rotation) } else { None }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_map(&self) -> Option<&BTreeMap<String, Value>> {
        if let Self::Map(entries) = self { Some(entries) } else { None }
    }
}

/// The server and the client library use these. A game has no need of them.
#[doc(hidden)]
impl Value {
    /// What a field has until it is set. A type that this client does not know has nothing.
    pub fn empty(of: FieldType) -> Option<Self> {
        match of {
            FieldType::Long => Some(Self::Long(0)),
            FieldType::Text => Some(Self::Text(Arc::default())),
            FieldType::Bytes => Some(Self::Bytes(Arc::default())),
            FieldType::List => Some(Self::List(Arc::default())),
            FieldType::Map => Some(Self::Map(Arc::default())),
            _ => Self::from_slot(of, 0, 1.0),
        }
    }

    /// Reads one of a snapshot's numbers, if the type is one that fits there.
    pub fn from_slot(of: FieldType, number: i32, steps_per_unit: f64) -> Option<Self> {
        match of {
            FieldType::Bool => Some(Self::Bool(number != 0)),
            FieldType::Int => Some(Self::Int(number)),
            FieldType::Float => Some(Self::Float(f64::from(number) / steps_per_unit)),
            FieldType::Rotation => Some(Self::Rotation(Rotation(number as u32))),
            _ => None,
        }
    }

    /// The reverse of `from_slot`.
    pub fn to_slot(&self, steps_per_unit: f64) -> Option<i32> {
        match *self {
            Self::Bool(flag) => Some(flag.into()),
            Self::Int(int) => Some(int),
            Self::Float(float) => Some((float * steps_per_unit).round() as i32),
            Self::Rotation(rotation) => Some(rotation.0 as i32),
            _ => None,
        }
    }

    /// What the value counts for against the limits: its text and bytes, and 8 bytes for each
    /// value and each key in it.
    pub fn weight(&self) -> usize {
        ITEM_BYTES
            + match self {
                Self::Text(text) => text.len(),
                Self::Bytes(bytes) => bytes.len(),
                Self::List(items) => items.iter().map(Self::weight).sum(),
                Self::Map(entries) => {
                    entries.iter().map(|(key, value)| ITEM_BYTES + key.len() + value.weight()).sum()
                }
                _ => 0,
            }
    }

    /// Returns what `patch` makes of `old`. With no old value, it patches an empty one.
    pub fn patched(
        old: Option<&Self>,
        patch: Patch,
        steps_per_unit: f64,
    ) -> Result<Self, Malformed> {
        Ok(match patch.body.ok_or(Malformed("patch"))? {
            patch::Body::Flag(flag) => Self::Bool(flag),
            patch::Body::Int(int) => Self::Int(int),
            patch::Body::Long(long) => Self::Long(long),
            patch::Body::Steps(steps) => Self::Float(f64::from(steps) / steps_per_unit),
            patch::Body::Rotation(bits) => Self::Rotation(Rotation(bits)),
            patch::Body::Text(text) => Self::Text(text.into()),
            patch::Body::Data(bytes) => Self::Bytes(bytes[..].into()),
            patch::Body::List(ListPatch { splices }) => {
                let (mut rest, mut items) =
                    (old.and_then(Self::as_list).unwrap_or_default(), Vec::new());
                for splice in splices {
                    let mut take =
                        |count| rest.split_off(..count as usize).ok_or(Malformed("splice"));
                    items.extend_from_slice(take(splice.keep)?);
                    take(splice.remove)?;
                    for item in splice.insert {
                        items.push(Self::patched(None, item, steps_per_unit)?);
                    }
                }
                items.extend_from_slice(rest);
                Self::List(items.into())
            }
            patch::Body::Map(MapPatch { put, remove }) => {
                let mut entries = old.and_then(Self::as_map).cloned().unwrap_or_default();
                remove.iter().for_each(|key| _ = entries.remove(key));
                for (key, patch) in put {
                    let value = Self::patched(entries.get(&key), patch, steps_per_unit)?;
                    entries.insert(key, value);
                }
                Self::Map(entries.into())
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Splice;

    #[test]
    fn a_splice_beyond_the_end_of_the_list_is_malformed() {
        let old = Value::List([1, 2, 3].map(Value::Int).into());
        let splice = |keep, remove| {
            let insert = vec![Patch { body: Some(patch::Body::Int(9)) }];
            let list = ListPatch { splices: vec![Splice { keep, remove, insert }] };
            Value::patched(Some(&old), Patch { body: Some(patch::Body::List(list)) }, 1.0)
        };
        assert_eq!(splice(1, 1), Ok(Value::List([1, 9, 3].map(Value::Int).into())));
        assert_eq!(splice(3, 1), Err(Malformed("splice")));
    }
}
