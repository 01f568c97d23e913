//! Named fields of every type for every audience, and random values for them.
//!
//! Wherever its type has space, a value carries a mark that says whom it is for. So a client's
//! value shows by itself whether it was meant for another.

use std::collections::BTreeMap;

use fastrand::Rng;
use tickshard_client::arena::Value;
use tickshard_proto::PlayerId;

use crate::rules::arena::{AnyField, Arena, Field, FieldValue, Holder, Rotation};

/// A large list has up to this many items, and large bytes four times as many.
const MOST_ITEMS: usize = 1200;
/// This is the default precision of a field.
pub const STEPS_PER_UNIT: f64 = 100.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    All,
    Side,
    Owner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark(u8);

impl Mark {
    /// A number that was never set has this mark too.
    pub const EVERYONE: Self = Self(0);
    pub const NOBODY: Self = Self(u8::MAX);

    pub fn of_side(side: u32) -> Self {
        Self(1 + side as u8)
    }

    pub fn of_player(player: PlayerId) -> Self {
        Self(10 + (player.0 % 200) as u8)
    }

    /// Whether all of `value` is for the holder of this mark, or for everyone.
    pub fn covers(self, value: &Value) -> bool {
        let mark = match value {
            Value::Int(int) => *int as u8,
            Value::Long(long) => *long as u8,
            Value::Float(float) => *float as u8,
            Value::Text(text) => text.chars().next().map_or(0, |first| first as u8),
            Value::Bytes(bytes) => bytes.first().copied().unwrap_or(0),
            Value::List(items) => return items.iter().all(|item| self.covers(item)),
            Value::Map(entries) => return entries.values().all(|item| self.covers(item)),
            _ => 0,
        };
        [self, Self::EVERYONE].contains(&Self(mark))
    }
}

/// A field of any type, as the random rules use it.
pub trait RandomField: Sync {
    fn name(&self) -> &'static str;
    fn audience(&self) -> Audience;
    fn declaration(&self) -> &dyn AnyField;
    /// The rules' own value, in the form in which a client gets it.
    fn value(&self, arena: &Arena, holder: Holder) -> Value;
    fn replace(&self, arena: &mut Arena, holder: Holder, mark: Mark, random: &mut Rng);
    fn edit(&self, arena: &mut Arena, holder: Holder, mark: Mark, random: &mut Rng);
}

struct TypedField<T> {
    name: &'static str,
    audience: Audience,
    field: Field<T>,
}

macro_rules! for_every_audience {
    ($($name:literal: $type:ty $(as $option:ident)?,)*) => {
        &[$(
            &TypedField {
                name: $name,
                audience: Audience::All,
                field: Field::<$type>::named($name)$(.$option())?,
            },
            &TypedField {
                name: concat!("side_", $name),
                audience: Audience::Side,
                field: Field::<$type>::named(concat!("side_", $name))$(.$option())?.for_side(),
            },
            &TypedField {
                name: concat!("own_", $name),
                audience: Audience::Owner,
                field: Field::<$type>::named(concat!("own_", $name))$(.$option())?.for_owner(),
            },
        )*]
    };
}

pub static FIELDS: &[&dyn RandomField] = for_every_audience! {
    "bool": bool,
    "int": i32,
    "long": i64,
    "float": f32,
    "smooth": f32 as interpolated,
    "rotation": Rotation,
    "text": String,
    "bytes": Vec<u8>,
    "list": Vec<i32>,
    "texts": Vec<String>,
    "map": BTreeMap<String, Vec<f32>>,
};

impl<T: RandomValue> RandomField for TypedField<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn audience(&self) -> Audience {
        self.audience
    }

    fn declaration(&self) -> &dyn AnyField {
        &self.field
    }

    fn value(&self, arena: &Arena, holder: Holder) -> Value {
        arena.get(holder, self.field).into_value(STEPS_PER_UNIT).expect("it was set")
    }

    fn replace(&self, arena: &mut Arena, holder: Holder, mark: Mark, random: &mut Rng) {
        let value = T::random(mark, random);
        arena.update(holder, self.field, |old| *old = value).expect("it is within the limits");
    }

    fn edit(&self, arena: &mut Arena, holder: Holder, mark: Mark, random: &mut Rng) {
        let edited = arena.update(holder, self.field, |value| value.edit(mark, random));
        edited.expect("it is within the limits");
    }
}

trait RandomValue: FieldValue {
    /// The longest that a list of these gets when it is made.
    const MOST_IN_LIST: usize = 5;

    fn random(mark: Mark, random: &mut Rng) -> Self;

    fn edit(&mut self, mark: Mark, random: &mut Rng) {
        *self = Self::random(mark, random);
    }
}

impl RandomValue for bool {
    fn random(_: Mark, random: &mut Rng) -> Self {
        random.bool()
    }
}

impl RandomValue for i32 {
    const MOST_IN_LIST: usize = MOST_ITEMS;

    fn random(mark: Mark, random: &mut Rng) -> Self {
        random.i32(..) >> random.u32(..32) << 8 | i32::from(mark.0)
    }
}

impl RandomValue for i64 {
    fn random(mark: Mark, random: &mut Rng) -> Self {
        random.i64(..) << 8 | i64::from(mark.0)
    }
}

impl RandomValue for f32 {
    fn random(mark: Mark, random: &mut Rng) -> Self {
        f32::from(mark.0) + random.f32() * 0.9
    }
}

impl RandomValue for Rotation {
    fn random(_: Mark, random: &mut Rng) -> Self {
        Self::new([(); 4].map(|()| random.f32() - 0.5))
    }
}

impl RandomValue for String {
    fn random(mark: Mark, random: &mut Rng) -> Self {
        let rest = (0..random.usize(..12)).map(|_| random.char(..));
        std::iter::once(char::from(mark.0)).chain(rest).collect()
    }
}

impl RandomValue for Vec<u8> {
    fn random(mark: Mark, random: &mut Rng) -> Self {
        let mut bytes = vec![0; length(4 * MOST_ITEMS, random)];
        random.fill(&mut bytes);
        bytes.iter_mut().take(1).for_each(|first| *first = mark.0);
        bytes
    }
}

impl<T: RandomValue> RandomValue for Vec<T> {
    fn random(mark: Mark, random: &mut Rng) -> Self {
        (0..length(T::MOST_IN_LIST, random)).map(|_| T::random(mark, random)).collect()
    }

    /// Makes a few splices, so that a patch has to keep what lies between them.
    fn edit(&mut self, mark: Mark, random: &mut Rng) {
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=self.len());
            let end = self.len().min(start + random.usize(..3));
            let items = (0..random.usize(..3)).map(|_| T::random(mark, random));
            self.splice(start..end, items);
        }
    }
}

impl<T: RandomValue> RandomValue for BTreeMap<String, T> {
    fn random(mark: Mark, random: &mut Rng) -> Self {
        (0..random.usize(..4)).map(|_| (key(random), T::random(mark, random))).collect()
    }

    fn edit(&mut self, mark: Mark, random: &mut Rng) {
        self.entry(key(random)).or_default().edit(mark, random);
        self.remove(&key(random));
    }
}

/// Most values are small, or a run would spend its time on the large ones.
fn length(most: usize, random: &mut Rng) -> usize {
    let most = if random.u32(..4) == 0 { most } else { 5 };
    random.usize(..=most)
}

fn key(random: &mut Rng) -> String {
    random.char('a'..='f').into()
}
