//! The values that pass between a script and the server. Everything is copied, so no reference into
//! a room ever reaches a script.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use arrayvec::ArrayVec;
use serde::ser::{Error, Serialize, Serializer};
use serde_json::Value;
use tickshard_proto::wire::{EndReason, Presence};
use tickshard_rules::Position;

use crate::vm::BYTES_PER_STEP;

/// JavaScript's numbers hold every integer up to this one.
const SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// The most arguments of a call in either direction.
pub const MAX_ARGUMENTS: usize = 8;

/// A JavaScript value.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Data {
    #[default]
    Undefined,
    Null,
    Bool(bool),
    Number(f64),
    BigInt(i128),
    Text(Cow<'static, str>),
    Bytes(Vec<u8>),
    List(Vec<Data>),
    Object(Vec<(Cow<'static, str>, Data)>),
    /// Where something is. The script gets a frozen object, since changing it would move nothing.
    Whereabouts([f64; 3]),
}

/// The keys of a position.
pub const AXES: [&str; 3] = ["x", "y", "z"];

/// The answer to a call in either direction, or the text of the error.
pub type Reply = Result<Data, String>;

/// Makes an array of values that each turn into [`Data`].
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::data::Data::from($value)),*] };
}

/// Makes a JavaScript object.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::data::Data::Object(vec![$(($key.into(), $crate::data::Data::from($value))),*])
    };
}

pub(crate) use {object, values};

impl Data {
    pub fn parse<T: FromData>(self) -> Result<T, String> {
        T::from_data(self)
    }

    /// Takes a property out of an object.
    pub fn property<T: FromData>(&mut self, key: &str) -> Result<T, String> {
        let Self::Object(entries) = self else { return Err(self.mismatch("an object")) };
        let value = entries.iter_mut().find(|entry| entry.0 == key);
        let value = value.map(|entry| std::mem::take(&mut entry.1)).unwrap_or_default();
        value.parse().map_err(|problem| format!("`{key}`: {problem}"))
    }

    /// Takes a property that is false unless it is given.
    pub fn flag(&mut self, key: &str) -> Result<bool, String> {
        self.property(key).map(Option::unwrap_or_default)
    }

    /// Fails if an object still has a property, which is then one that nothing reads.
    pub fn finish(&self) -> Result<(), String> {
        let Self::Object(entries) = self else { return Err(self.mismatch("an object")) };
        let left = entries.iter().find(|entry| entry.1 != Self::Undefined);
        left.map_or(Ok(()), |(key, _)| Err(format!("there is no option `{key:.40}`")))
    }

    pub fn bytes(self) -> Result<Vec<u8>, String> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(self.mismatch("a Uint8Array")) }
    }

    /// Takes the one of `words` that this text is.
    pub fn word<T: Copy>(self, words: &[(&str, T)]) -> Result<T, String> {
        let found =
            words.iter().find(|(word, _)| matches!(&self, Self::Text(text) if text == word));
        let all = || Vec::from_iter(words.iter().map(|(word, _)| format!("'{word}'"))).join(" or ");
        found.map(|&(_, value)| value).ok_or_else(|| self.mismatch(&all()))
    }

    pub fn whereabouts(position: Position) -> Self {
        Self::Whereabouts(in_hundredths(position))
    }

    pub fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn entries<T: Into<Self>>(entries: impl IntoIterator<Item = (String, T)>) -> Self {
        Self::Object(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    pub fn mismatch(&self, expected: &str) -> String {
        format!("expected {expected}, not {self}")
    }
}

/// Names a value in an error, without quoting much of it.
impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undefined => f.write_str("undefined"),
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) if number.is_infinite() => f.write_str("Infinity"),
            Self::Number(number) if number.abs() >= 1e21 => write!(f, "{number:e}"),
            Self::Number(number) => number.fmt(f),
            Self::BigInt(number) => write!(f, "{number}n"),
            Self::Text(text) => write!(f, "the text '{text:.40}'"),
            Self::Bytes(_) => f.write_str("a Uint8Array"),
            Self::List(_) => f.write_str("an array"),
            Self::Object(_) | Self::Whereabouts(_) => f.write_str("an object"),
        }
    }
}

/// Writes what `JSON.stringify` would, but a bigint becomes a text, as ids are in the HTTP API, and
/// NaN is an error.
impl Serialize for Data {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Undefined | Self::Null => to.serialize_unit(),
            Self::Bool(flag) => to.serialize_bool(*flag),
            &Self::Number(number) if is_integer(number) => to.serialize_i64(number as i64),
            &Self::Number(number) if number.is_finite() => to.serialize_f64(number),
            Self::Number(_) | Self::Bytes(_) => Err(Error::custom(self.mismatch("JSON"))),
            Self::BigInt(number) => to.collect_str(number),
            Self::Text(text) => to.serialize_str(text),
            Self::List(items) => to.collect_seq(items),
            Self::Whereabouts(position) => to.collect_map(AXES.iter().zip(position)),
            Self::Object(entries) => {
                let defined = entries.iter().filter(|entry| entry.1 != Self::Undefined);
                to.collect_map(defined.map(|(key, value)| (key, value)))
            }
        }
    }
}

pub fn is_integer(number: f64) -> bool {
    number.fract() == 0.0 && number.abs() <= SAFE_INTEGER
}

/// The server keeps positions in hundredths, so this gives the very numbers that clients get.
fn in_hundredths(position: Position) -> [f64; 3] {
    position.map(|at| (f64::from(at) * 100.0).round() / 100.0)
}

macro_rules! into_data {
    ($($from:ty, |$value:pat_param| $data:expr;)*) => {$(
        impl From<$from> for Data {
            fn from($value: $from) -> Self {
                $data
            }
        }
    )*};
}

into_data! {
    (), |()| Self::Undefined;
    bool, |flag| Self::Bool(flag);
    f64, |number| Self::Number(number);
    u16, |number| Self::Number(number.into());
    u32, |number| Self::Number(number.into());
    u64, |id| Self::BigInt(id.into());
    Duration, |span| Self::Number(span.as_secs_f64());
    String, |text| Self::Text(text.into());
    &str, |text| Self::Text(text.to_owned().into());
    &[u8], |bytes| Self::Bytes(bytes.into());
    // These are spelled as in the HTTP API and the clients.
    Presence, |presence| presence.as_str_name().trim_start_matches("PRESENCE_").to_lowercase().into();
    EndReason, |reason| reason.as_str_name().trim_start_matches("END_REASON_").to_lowercase().into();
    Position, |position| {
        let [x, y, z] = in_hundredths(position);
        object! { "x": x, "y": y, "z": z }
    };
    &Value, |json| match json {
        Value::Null => Self::Null,
        Value::Bool(flag) => Self::Bool(*flag),
        Value::Number(number) => number.as_f64().into(),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Self::list(items),
        // A feature of serde_json changes its order, and a replay has to be the same in every build.
        Value::Object(entries) => {
            Self::entries(BTreeMap::from_iter(entries.iter().map(|(key, value)| (key.clone(), value))))
        }
    };
}

impl<T: Into<Self>> From<Option<T>> for Data {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Undefined, Into::into)
    }
}

/// What the server can take from a script. Nothing is coerced, and no number may be NaN.
pub trait FromData: Sized {
    fn from_data(data: Data) -> Result<Self, String>;
}

macro_rules! from_data {
    ($($to:ty, $expected:literal { $($pattern:pat $(if $guard:expr)? => $value:expr),* })*) => {$(
        impl FromData for $to {
            fn from_data(data: Data) -> Result<Self, String> {
                match data {
                    $($pattern $(if $guard)? => Ok($value),)*
                    other => Err(other.mismatch($expected)),
                }
            }
        }
    )*};
}

fn whole<T: TryFrom<i128>>(number: f64) -> Option<T> {
    T::try_from(number as i128).ok().filter(|_| is_integer(number))
}

from_data! {
    bool, "true or false" { Data::Bool(flag) => flag }
    f64, "a finite number" { Data::Number(number) if number.is_finite() => number }
    f32, "a finite number" { Data::Number(number) if (number as f32).is_finite() => number as f32 }
    i32, "a whole number of 32 bits" {
        Data::Number(number) if whole::<i32>(number).is_some() => number as i32
    }
    u32, "a whole number from 0 to 4294967295" {
        Data::Number(number) if whole::<u32>(number).is_some() => number as u32
    }
    i64, "a whole number of 64 bits" {
        Data::Number(number) if is_integer(number) => number as i64,
        Data::BigInt(number) if i64::try_from(number).is_ok() => number as i64
    }
    u64, "a whole number of 64 bits that is not negative" {
        Data::Number(number) if whole::<u64>(number).is_some() => number as u64,
        Data::BigInt(number) if u64::try_from(number).is_ok() => number as u64
    }
    Duration, "from 0 to a billion seconds" {
        Data::Number(seconds) if (0.0..=1e9).contains(&seconds) => Duration::from_secs_f64(seconds)
    }
    String, "a text" { Data::Text(text) => text.into_owned() }
}

impl FromData for Data {
    fn from_data(data: Data) -> Result<Self, String> {
        Ok(data)
    }
}

/// A game on flat ground may leave `y` out.
impl FromData for Position {
    fn from_data(mut data: Data) -> Result<Self, String> {
        let x = data.property("x")?;
        Ok([x, data.property::<Option<f32>>("y")?.unwrap_or_default(), data.property("z")?])
    }
}

impl FromData for Value {
    fn from_data(data: Data) -> Result<Self, String> {
        serde_json::to_value(data).map_err(|error| error.to_string())
    }
}

impl<T: FromData> FromData for Option<T> {
    fn from_data(data: Data) -> Result<Self, String> {
        if data == Data::Undefined { Ok(None) } else { data.parse().map(Some) }
    }
}

impl<T: FromData> FromData for Vec<T> {
    fn from_data(data: Data) -> Result<Self, String> {
        let Data::List(items) = data else { return Err(data.mismatch("an array")) };
        items.into_iter().map(Data::parse).collect()
    }
}

impl<A: FromData, B: FromData> FromData for (A, B) {
    fn from_data(data: Data) -> Result<Self, String> {
        let mut items = data.parse::<Vec<Data>>()?.into_iter();
        Ok((items.next().unwrap_or_default().parse()?, items.next().unwrap_or_default().parse()?))
    }
}

/// The bytes of an event, a message or a result: a `Uint8Array` as it is, and anything else as JSON.
pub struct Payload<const MOST: usize>(pub Vec<u8>);

impl<const MOST: usize> FromData for Payload<MOST> {
    fn from_data(data: Data) -> Result<Self, String> {
        let bytes = match data {
            Data::Undefined => Vec::new(),
            Data::Bytes(bytes) => bytes,
            json => serde_json::to_vec(&json).map_err(|error| error.to_string())?,
        };
        match bytes.len() {
            size if size > MOST => Err(format!("it has {size} bytes, and the limit is {MOST}")),
            _ => Ok(Self(bytes)),
        }
    }
}

/// The arguments of a script's call to the server, which are taken in order.
#[derive(Default)]
pub struct Args {
    all: ArrayVec<Data, MAX_ARGUMENTS>,
    taken: usize,
    extra_steps: u64,
}

impl Args {
    /// Any beyond the most are left out.
    pub fn push(&mut self, argument: Data) {
        self.all.try_push(argument).ok();
    }

    /// An error has the `name` by which the script's author knows this argument.
    pub fn take<T: FromData>(&mut self, name: &str) -> Result<T, String> {
        self.take_with(name, Data::parse)
    }

    pub fn position(&mut self, name: &str) -> Result<Position, String> {
        self.take(name)
    }

    pub fn word<T: Copy>(&mut self, name: &str, words: &[(&str, T)]) -> Result<T, String> {
        self.take_with(name, |data| data.word(words))
    }

    pub fn take_with<T>(
        &mut self,
        name: &str,
        read: impl FnOnce(Data) -> Result<T, String>,
    ) -> Result<T, String> {
        self.taken += 1;
        read(self.all.get_mut(self.taken - 1).map(std::mem::take).unwrap_or_default())
            .map_err(|problem| format!("`{name}`: {problem}"))
    }

    /// Has the script pay for so many copies of a payload, which the server has to keep.
    pub fn charge_copies(&mut self, copies: usize, payload: &[u8]) {
        self.extra_steps += (copies * (2 + payload.len() / BYTES_PER_STEP)) as u64;
    }

    pub fn extra_steps(&self) -> u64 {
        self.extra_steps
    }
}
