//! The fields in which rules keep the state that clients see.
//!
//! A field is a key. Its value is in one of its entity's sixteen slots, which snapshots carry, or
//! else among the entity's `Values`, whose changes go to each client reliably.

mod dynamic;
mod layout;
mod store;
mod types;
mod values;

use std::fmt;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use tickshard_proto::snapshot::FIELDS;
use tickshard_proto::state::Value;

pub use dynamic::{AnyValue, check_declarations};
pub(super) use layout::{Layout, Storage};
pub(super) use store::FieldStore;
pub use store::{Holder, StateError};
pub use types::{FieldValue, Type};
pub(super) use values::NamedState;
pub use values::Values;

/// How much a seat may know of an entity. Each level includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Access {
    Public,
    Side,
    Owner,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Slot(usize),
    Name(&'static str),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slot(index) => index.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// A [`Field`] of any type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldSpec {
    pub(super) key: Key,
    pub(super) access: Access,
    value_type: Type,
    steps_per_unit: f64,
    is_interpolated: bool,
}

impl FieldSpec {
    pub(super) fn read_slot(self, number: i32) -> Option<Value> {
        Value::from_slot(self.value_type.on_wire(), number, self.steps_per_unit)
    }
}

/// A part of the state of an entity or of the room: its name, its type `T`, and who is sent it.
///
/// ```
/// # use tickshard_rules::arena::Field;
/// const NAME: Field<String> = Field::named("name");
/// const MANA: Field<f32> = Field::named("mana").precision(0.1).interpolated().for_side();
/// const BAG: Field<Vec<String>> = Field::named("bag").for_owner();
/// ```
///
/// [Declare](super::Arena::declare) a named field before you set it. An `i32` can have a number in
/// place of a name, as in [`Field::public`], and then needs no declaration.
pub struct Field<T = i32> {
    pub(super) spec: FieldSpec,
    value: PhantomData<fn() -> T>,
}

impl Field {
    /// A numbered field for all who see the entity. The lowest numbers are the cheapest to send.
    pub const fn public(index: usize) -> Self {
        assert!(index < FIELDS, "an entity has the numbered fields 0 to 15");
        Self::with_key(Key::Slot(index))
    }

    /// A numbered field for the entity's side. Everyone else sees 0.
    pub const fn side(index: usize) -> Self {
        Self::public(index).for_side()
    }

    /// A numbered field for the entity's owner alone. Everyone else sees 0.
    pub const fn owner(index: usize) -> Self {
        Self::public(index).for_owner()
    }

    /// The index at which a client finds a numbered field. It panics for a named one.
    pub const fn index(self) -> usize {
        let Key::Slot(index) = self.spec.key else { panic!("a named field has no index") };
        index
    }
}

impl<T: FieldValue> Field<T> {
    /// A field for all who see its entity. Clients read it by this name, of 1 to 32 bytes.
    pub const fn named(name: &'static str) -> Self {
        assert!(!name.is_empty() && name.len() <= 32, "a field's name has 1 to 32 bytes");
        Self::with_key(Key::Name(name))
    }

    /// Only the entity's side and its owner are sent the field.
    pub const fn for_side(mut self) -> Self {
        self.spec.access = Access::Side;
        self
    }

    /// Only the entity's owner is sent the field.
    pub const fn for_owner(mut self) -> Self {
        self.spec.access = Access::Owner;
        self
    }

    /// Each float in the field is rounded to a multiple of `step`, which is otherwise 0.01. It can
    /// be up to two billion steps from zero.
    pub const fn precision(mut self, step: f64) -> Self {
        assert!(step >= 1e-9 && step <= 1e9, "a precision is from 1e-9 to 1e9");
        self.spec.steps_per_unit = 1.0 / step;
        self
    }

    /// Clients interpolate this float or rotation between ticks, as they do a position.
    pub const fn interpolated(mut self) -> Self {
        let can_be = matches!(T::TYPE, Type::Float | Type::Rotation);
        assert!(can_be, "only a float or a rotation can be interpolated");
        self.spec.is_interpolated = true;
        self
    }

    const fn with_key(key: Key) -> Self {
        let (access, value_type) = (Access::Public, T::TYPE);
        let spec =
            FieldSpec { key, access, value_type, steps_per_unit: 100.0, is_interpolated: false };
        Self { spec, value: PhantomData }
    }
}

// Deriving these would ask the same of `T`.

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}

impl<T> fmt::Debug for Field<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}

impl<T> PartialEq for Field<T> {
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec
    }
}

impl<T> Eq for Field<T> {}

/// Every [`Field`] is one, so that a declaration can list fields of different types.
pub trait AnyField {
    #[doc(hidden)]
    fn spec(&self) -> FieldSpec;
}

impl<T> AnyField for Field<T> {
    fn spec(&self) -> FieldSpec {
        self.spec
    }
}
