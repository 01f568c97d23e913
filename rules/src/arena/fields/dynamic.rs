//! Fields whose names and types are known only when the server runs, as a script's are.

use std::marker::PhantomData;
use std::sync::Arc;

use tickshard_proto::snapshot::FIELDS;
use tickshard_proto::state::Value;
use tickshard_proto::wire::{FieldAccess, FieldSchema};

use super::types::{Type, round_float};
use super::{Access, AnyField, Field, FieldSpec, FieldStore, FieldValue, Key};

/// The value of such a field, or `None` if it was never set. Whoever sets one has to give it the
/// type that the field was made with.
#[derive(Default)]
pub struct AnyValue(pub Option<Value>);

impl AnyValue {
    /// Makes a field as `schema` describes it, but for its `name` and its type. One that has a slot
    /// is a numbered field.
    pub fn field(
        name: &'static str,
        value_type: Type,
        schema: &FieldSchema,
    ) -> Result<Field<Self>, &'static str> {
        let key = match schema.slot.map(|slot| slot as usize) {
            Some(slot) if slot < FIELDS && value_type == Type::Int => Key::Slot(slot),
            Some(_) => return Err("a numbered field is an int, with a number from 0 to 15"),
            None if (1..=32).contains(&name.len()) => Key::Name(name),
            None => return Err("a field's name has 1 to 32 bytes"),
        };
        if schema.interpolated && !matches!(value_type, Type::Float | Type::Rotation) {
            return Err("only a float or a rotation can be interpolated");
        } else if !(1e-9..=1e9).contains(&schema.steps_per_unit) {
            return Err("a precision is from 1e-9 to 1e9");
        }
        let access = match schema.access() {
            FieldAccess::Side => Access::Side,
            FieldAccess::Owner => Access::Owner,
            _ => Access::Public,
        };
        let (steps_per_unit, is_interpolated) = (schema.steps_per_unit, schema.interpolated);
        let spec = FieldSpec { key, access, value_type, steps_per_unit, is_interpolated };
        Ok(Field { spec, value: PhantomData })
    }
}

impl FieldValue for AnyValue {
    /// Nothing reads this, since [`AnyValue::field`] takes the type.
    const TYPE: Type = Type::Int;

    fn into_value(self, steps_per_unit: f64) -> Option<Value> {
        round_floats(&self.0?, steps_per_unit)
    }

    fn from_value(value: &Value) -> Option<Self> {
        Some(Self(Some(value.clone())))
    }
}

/// Finds what an arena would panic at if it were given these kinds, before any room is.
pub fn check_declarations<'a>(
    kinds: impl IntoIterator<Item = (u32, Vec<&'a dyn AnyField>)>,
) -> Result<(), String> {
    let mut store = FieldStore::default();
    kinds.into_iter().try_for_each(|(kind, fields)| {
        let specs = Vec::from_iter(fields.iter().map(|field| field.spec()));
        store.declare(kind, &specs).map(drop).map_err(|problem| format!("kind {kind}: {problem}"))
    })
}

fn round_floats(value: &Value, steps_per_unit: f64) -> Option<Value> {
    let round = |value| round_floats(value, steps_per_unit);
    match value {
        Value::Float(float) => round_float(*float, steps_per_unit),
        Value::List(items) => items.iter().map(round).collect::<Option<_>>().map(Value::List),
        Value::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| Some((key.clone(), round(value)?)));
            entries.collect::<Option<_>>().map(Arc::new).map(Value::Map)
        }
        other => Some(other.clone()),
    }
}
