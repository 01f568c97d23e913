//! The patch that turns one value of a field into another. `Value::patched` is the reverse.

use imara_diff::{Algorithm, Diff, InternedInput};
use prost::Message;
use tickshard_proto::state::Value;
use tickshard_proto::wire::{FieldChange, ListPatch, MapPatch, Patch, Splice, patch};

/// Makes the change of the field with this index. With no `old` value, it has all of the new one.
pub fn change(field: usize, old: Option<&Value>, new: &Value, steps_per_unit: f64) -> FieldChange {
    let patch = between(old, new, steps_per_unit);
    // A patch that removes many keys can be larger than the value that is left.
    if old.is_some() && patch.encoded_len() > new.weight() {
        return change(field, None, new, steps_per_unit);
    }
    FieldChange { field: field as u32, patch: Some(patch), from_empty: old.is_none() }
}

fn between(old: Option<&Value>, new: &Value, steps_per_unit: f64) -> Patch {
    let number = || new.to_slot(steps_per_unit).unwrap_or_default();
    let body = match new {
        Value::Bool(flag) => patch::Body::Flag(*flag),
        Value::Long(long) => patch::Body::Long(*long),
        Value::Float(_) => patch::Body::Steps(number()),
        Value::Rotation(_) => patch::Body::Rotation(number() as u32),
        Value::Text(text) => patch::Body::Text(text.to_string()),
        Value::Bytes(bytes) => patch::Body::Data(bytes.to_vec().into()),
        Value::List(items) => {
            let old = old.and_then(Value::as_list).unwrap_or_default();
            patch::Body::List(ListPatch { splices: splices(old, items, steps_per_unit) })
        }
        Value::Map(entries) => {
            let old = old.and_then(Value::as_map);
            let put = entries.iter().filter_map(|(key, new)| {
                let old = old.and_then(|old| old.get(key));
                (old != Some(new)).then(|| (key.clone(), between(old, new, steps_per_unit)))
            });
            let old_keys = old.into_iter().flat_map(|old| old.keys());
            let remove = old_keys.filter(|&key| !entries.contains_key(key)).cloned().collect();
            patch::Body::Map(MapPatch { put: put.collect(), remove })
        }
        _ => patch::Body::Int(number()),
    };
    Patch { body: Some(body) }
}

fn splices(old: &[Value], new: &[Value], steps_per_unit: f64) -> Vec<Splice> {
    let whole = |item| between(None, item, steps_per_unit);
    // Most changes are in one place, and only what lies between the equal ends has to be encoded.
    let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[head..], &new[head..]);
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let (old, new) = (&old[..old.len() - tail], &new[..new.len() - tail]);
    if old.is_empty() || new.is_empty() {
        let insert = new.iter().map(whole).collect();
        return vec![Splice { keep: head as u32, remove: old.len() as u32, insert }];
    }

    let mut input = InternedInput::default();
    input.update_before(old.iter().map(|item| whole(item).encode_to_vec()));
    input.update_after(new.iter().map(|item| whole(item).encode_to_vec()));
    let (diff, mut done) = (Diff::compute(Algorithm::Myers, &input), 0);
    let splices = diff.hunks().map(|hunk| {
        let keep = head as u32 + hunk.before.start - done;
        done = head as u32 + hunk.before.end;
        let inserted = &new[hunk.after.start as usize..hunk.after.end as usize];
        Splice {
            keep,
            remove: hunk.before.len() as u32,
            insert: inserted.iter().map(whole).collect(),
        }
    });
    splices.collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn list(items: impl IntoIterator<Item = i32>) -> Value {
        Value::List(items.into_iter().map(Value::Int).collect())
    }

    /// Returns the size of the change, after checking that a client can follow it.
    fn follow(old: &Value, new: &Value) -> usize {
        let change = change(0, Some(old), new, 10.0);
        let base = Some(old).filter(|_| !change.from_empty);
        assert_eq!(Value::patched(base, change.patch.clone().unwrap(), 10.0).as_ref(), Ok(new));
        change.encoded_len()
    }

    #[test]
    fn a_long_list_costs_only_what_changed() {
        let old = list(0..5000);
        let scattered = (0..5000).map(|item| if item % 2000 == 7 { -1 } else { item });
        for new in [
            list(1..5001),
            list(0..5001),
            list((0..5000).filter(|&item| item != 99)),
            list(scattered),
        ] {
            assert!(follow(&old, &new) < 48);
        }
    }

    #[test]
    fn a_client_follows_any_change_of_a_map_of_lists() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut any = || {
            let entry = |_| {
                let item = |_| Value::Float(f64::from(random.i32(-2..2)) / 10.0);
                let mut items = Vec::from_iter((0..12).map(item));
                items.truncate(random.usize(0..12));
                (random.usize(0..6).to_string(), Value::List(items.into()))
            };
            Value::Map(BTreeMap::from_iter((0..4).map(entry)).into())
        };
        (0..1000).for_each(|_| _ = follow(&any(), &any()));
    }
}
