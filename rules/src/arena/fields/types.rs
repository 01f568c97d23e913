//! The Rust types that a field can have, and how each becomes a [`Value`] and comes back.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickshard_proto::state::{Rotation, Value};
use tickshard_proto::wire::FieldType;

/// The type of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Type {
    Bool,
    Int,
    Long,
    Float,
    Rotation,
    Text,
    Bytes,
    List(&'static Type),
    Map(&'static Type),
}

impl Type {
    /// Whether a value of this type can be one of a snapshot's numbers.
    pub fn fits_slot(self) -> bool {
        matches!(self, Self::Bool | Self::Int | Self::Float | Self::Rotation)
    }

    /// How many lists and maps are inside each other.
    pub fn depth(self) -> usize {
        if let Self::List(item) | Self::Map(item) = self { 1 + item.depth() } else { 0 }
    }

    pub(super) fn on_wire(self) -> FieldType {
        match self {
            Self::Bool => FieldType::Bool,
            Self::Int => FieldType::Int,
            Self::Long => FieldType::Long,
            Self::Float => FieldType::Float,
            Self::Rotation => FieldType::Rotation,
            Self::Text => FieldType::Text,
            Self::Bytes => FieldType::Bytes,
            Self::List(_) => FieldType::List,
            Self::Map(_) => FieldType::Map,
        }
    }
}

/// A type that a field can have: `bool`, `i32`, `i64`, `f32`, [`Rotation`], `String`, `Vec<u8>`, and
/// a `Vec` or a `BTreeMap<String, _>` of any such type.
pub trait FieldValue: Default + Sized {
    #[doc(hidden)]
    const TYPE: Type;

    /// Rounds each float to its steps. Returns `None` if one is not finite or has too many.
    #[doc(hidden)]
    fn into_value(self, steps_per_unit: f64) -> Option<Value>;

    #[doc(hidden)]
    fn from_value(value: &Value) -> Option<Self>;
}

macro_rules! plain_values {
    ($($rust:ty => $variant:ident, $read:expr;)*) => {$(
        impl FieldValue for $rust {
            const TYPE: Type = Type::$variant;

            #[inline]
            fn into_value(self, _: f64) -> Option<Value> {
                Some(Value::$variant(self.into()))
            }

            #[inline]
            fn from_value(value: &Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some($read(inner)) } else { None }
            }
        }
    )*};
}

plain_values! {
    bool => Bool, Clone::clone;
    i32 => Int, Clone::clone;
    i64 => Long, Clone::clone;
    Rotation => Rotation, Clone::clone;
    String => Text, ToString::to_string;
    Vec<u8> => Bytes, <[u8]>::to_vec;
}

pub fn round_float(float: f64, steps_per_unit: f64) -> Option<Value> {
    let steps = (float * steps_per_unit).round();
    let fits = steps.abs() <= i32::MAX.into();
    Value::from_slot(FieldType::Float, steps as i32, steps_per_unit).filter(|_| fits)
}

impl FieldValue for f32 {
    const TYPE: Type = Type::Float;

    fn into_value(self, steps_per_unit: f64) -> Option<Value> {
        round_float(self.into(), steps_per_unit)
    }

    fn from_value(value: &Value) -> Option<Self> {
        value.as_float().map(|float| float as f32)
    }
}

impl<T: FieldValue> FieldValue for Vec<T> {
    const TYPE: Type = Type::List(&T::TYPE);

    fn into_value(self, steps_per_unit: f64) -> Option<Value> {
        let items = self.into_iter().map(|item| item.into_value(steps_per_unit));
        items.collect::<Option<_>>().map(Value::List)
    }

    fn from_value(value: &Value) -> Option<Self> {
        value.as_list()?.iter().map(T::from_value).collect()
    }
}

impl<T: FieldValue> FieldValue for BTreeMap<String, T> {
    const TYPE: Type = Type::Map(&T::TYPE);

    fn into_value(self, steps_per_unit: f64) -> Option<Value> {
        let entry = |(key, value): (String, T)| Some((key, value.into_value(steps_per_unit)?));
        self.into_iter().map(entry).collect::<Option<_>>().map(Arc::new).map(Value::Map)
    }

    fn from_value(value: &Value) -> Option<Self> {
        let entry = |(key, value): (&String, _)| Some((key.clone(), T::from_value(value)?));
        value.as_map()?.iter().map(entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_rounded_at_any_depth_and_one_that_cannot_be_sent_spoils_the_whole() {
        let stats = |float: f32| BTreeMap::from([("speed".to_string(), vec![1.0, float])]);
        let value = stats(0.26).into_value(10.0).unwrap();
        assert_eq!(FieldValue::from_value(&value), Some(stats(0.3)));
        for bad in [f32::NAN, f32::INFINITY, 3e8] {
            assert_eq!(stats(bad).into_value(10.0), None);
        }
    }
}
