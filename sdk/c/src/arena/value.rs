//! The value of a named field, as a tree that C can walk with no further call.

use std::ptr;

use tickshard_client::arena::Value;

use crate::borrowed::array;
use crate::call::{Status, answer, invalid, required};
use crate::lent::Loan;
use crate::values::{Bool, Bytes, Text};

/// The type of a named field's value.
#[repr(u32)]
#[derive(PartialEq, Eq)]
pub enum FieldKind {
    /// There is no value that this library can read.
    None = 0,
    /// True or false.
    Flag = 1,
    /// An integer of 32 or 64 bits.
    Integer = 2,
    /// A float.
    Number = 3,
    /// A full rotation.
    Rotation = 4,
    /// A text.
    Text = 5,
    /// Game-defined data.
    Bytes = 6,
    /// Items in an order.
    List = 7,
    /// Items that each have a key.
    Map = 8,
}

/// A rotation, as a unit quaternion.
#[repr(C)]
pub struct Rotation {
    x: f32,
    y: f32,
    z: f32,
    w: f32,
}

/// The value of a named field, or an item within one. What belongs to other kinds is 0 or empty.
#[repr(C)]
pub struct FieldValue {
    /// Which of the members after `key` has the value.
    kind: FieldKind,
    /// Its key, if it is an item of a map.
    key: Text,
    flag: Bool,
    integer: i64,
    number: f64,
    rotation: Rotation,
    text: Text,
    bytes: Bytes,
    /// The items of a list, or those of a map in the order of their keys.
    items: *const FieldValue,
    items_count: usize,
    reserved: u64,
}

impl FieldValue {
    pub(super) fn lend(loan: &Loan, value: &Value) -> Self {
        let of = |kind| Self {
            kind,
            key: Text(c"".as_ptr()),
            flag: 0,
            integer: 0,
            number: 0.0,
            rotation: Rotation { x: 0.0, y: 0.0, z: 0.0, w: 0.0 },
            text: Text(c"".as_ptr()),
            bytes: loan.bytes(&[]),
            items: ptr::dangling(),
            items_count: 0,
            reserved: 0,
        };
        match *value {
            Value::Bool(flag) => Self { flag: flag.into(), ..of(FieldKind::Flag) },
            Value::Int(integer) => Self { integer: integer.into(), ..of(FieldKind::Integer) },
            Value::Long(integer) => Self { integer, ..of(FieldKind::Integer) },
            Value::Float(number) => Self { number, ..of(FieldKind::Number) },
            Value::Rotation(rotation) => {
                let [x, y, z, w] = rotation.quaternion();
                Self { rotation: Rotation { x, y, z, w }, ..of(FieldKind::Rotation) }
            }
            Value::Text(ref text) => Self { text: loan.text(text), ..of(FieldKind::Text) },
            Value::Bytes(ref bytes) => Self { bytes: loan.bytes(bytes), ..of(FieldKind::Bytes) },
            Value::List(ref list) => {
                let (items, items_count) =
                    loan.array(list.iter().map(|item| Self::lend(loan, item)));
                Self { items, items_count, ..of(FieldKind::List) }
            }
            Value::Map(ref map) => {
                let keyed = |(key, item): (&String, _)| Self {
                    key: loan.text(key),
                    ..Self::lend(loan, item)
                };
                let (items, items_count) = loan.array(map.iter().map(keyed));
                Self { items, items_count, ..of(FieldKind::Map) }
            }
            _ => of(FieldKind::None),
        }
    }
}

/// Finds the item with a key in a map that is still on loan, or returns `TKS_NOTHING`. The item lasts as
/// long as the map does.
#[unsafe(no_mangle)]
pub extern "C" fn tks_map_find(
    map: Option<&FieldValue>,
    key: Text,
    out: Option<&mut *const FieldValue>,
) -> Status {
    answer(out, || {
        let (map, key) = (required("map", map)?, key.read("key")?);
        if map.kind != FieldKind::Map {
            return Err(invalid("`map` is a value of another kind"));
        }
        let most = isize::MAX as usize / size_of::<FieldValue>();
        // SAFETY: the header asks for a map that is still on loan, and its count is then true.
        let items = unsafe { array("the number of items", map.items, map.items_count, most) }?;
        let has_key = |item: &&FieldValue| item.key.read("key").is_ok_and(|own| own == key);
        Ok(items.iter().find(has_key).map(ptr::from_ref))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::ffi::CStr;

    use super::*;

    fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
        Value::Map(BTreeMap::from(entries.map(|(key, value)| (key.into(), value))).into())
    }

    fn find<'a>(map: &'a FieldValue, key: &CStr) -> Option<&'a FieldValue> {
        let mut found = ptr::dangling();
        tks_map_find(Some(map), Text(key.as_ptr()), Some(&mut found));
        // SAFETY: it is null, or an item of the map.
        unsafe { found.as_ref() }
    }

    #[test]
    fn every_kind_is_found_at_depth() {
        let item = map([
            ("cursed", Value::Bool(true)),
            ("id", Value::Long(i64::MIN)),
            ("runes", Value::Bytes([0, 255].into())),
            ("weight", Value::Float(0.5)),
        ]);
        let loan = Loan::default();
        let value = map([("bag", Value::List([map([]), item].into()))]);
        let value = FieldValue::lend(&loan, &value);
        let bag = find(&value, c"bag").unwrap();
        // SAFETY: the loan lasts.
        let [empty, item] = (unsafe { std::slice::from_raw_parts(bag.items, bag.items_count) })
        else {
            panic!("the list has {} items", bag.items_count);
        };
        assert!(bag.kind == FieldKind::List && find(empty, c"id").is_none());
        assert_eq!(find(item, c"cursed").unwrap().flag, 1);
        assert_eq!(find(item, c"id").unwrap().integer, i64::MIN);
        assert_eq!(find(item, c"weight").unwrap().number, 0.5);
        let Bytes { data, size } = find(item, c"runes").unwrap().bytes;
        // SAFETY: the loan lasts.
        assert_eq!(unsafe { std::slice::from_raw_parts(data, size) }, [0, 255]);
    }
}
