//! What one client has been sent of the fields that snapshots do not carry, and the changes that
//! bring it up to date.
//!
//! Changes go into the link's log, so what was sent will arrive. A client that is behind is sent
//! nothing for a while, and then one change from what it has to what there is.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickshard_proto::EntityId;
use tickshard_proto::state::Value;
use tickshard_proto::wire::{FieldChange, FieldChanges, KindSchema, arena_event};
use tickshard_rules::engine::Values;

use super::events::EventLog;
use super::patch;
use super::view::View;

/// No further entity's changes are added while the client has yet to acknowledge this much.
const WINDOW_BYTES: u64 = 32 * 1024;

/// Makes the changes for all clients of a room. Most clients need the same one, so each is kept
/// for the rest of its tick.
#[derive(Default)]
pub struct ChangeWriter {
    pub schema: Vec<KindSchema>,
    /// These are by the addresses of the old value and the new.
    made: BTreeMap<[usize; 2], MadeChange>,
}

/// The old value and the new are kept with their change, so that no other gets their addresses.
type MadeChange = (FieldChange, [Option<Arc<Value>>; 2]);

impl ChangeWriter {
    pub fn next_tick(&mut self) {
        self.made.clear();
    }

    fn changes(&mut self, kind: u32, old: Option<&Values>, new: &Values) -> Vec<FieldChange> {
        let kind = self.schema.iter().find(|schema| schema.kind == kind);
        let fields = &kind.expect("only a declared kind has values").fields;
        let changes = new.fields.iter().enumerate().filter_map(|(index, new)| {
            let (old, new) = (old.and_then(|old| old.fields[index].as_ref()), new.as_ref()?);
            let addresses =
                [old, Some(new)].map(|value| value.map_or(0, |value| Arc::as_ptr(value).addr()));
            let make = || {
                let steps_per_unit = fields[index].steps_per_unit;
                let change = patch::change(index, old.map(|old| &**old), new, steps_per_unit);
                (change, [old.cloned(), Some(new.clone())])
            };
            (addresses[0] != addresses[1])
                .then(|| self.made.entry(addresses).or_insert_with(make).0.clone())
        });
        changes.collect()
    }
}

#[derive(Default)]
pub struct Mirror {
    /// What each entity was last sent as, and the last tick at which it was in view.
    sent: BTreeMap<EntityId, (Arc<Values>, u32)>,
    /// Entities take turns from this id on, so that busy ones cannot keep the others waiting.
    next: EntityId,
    is_synced: bool,
}

impl Mirror {
    /// Adds to `events` what the client needs to have `view`, as far as the window allows.
    pub fn update<'a>(
        &mut self,
        tick: u32,
        view: impl View<'a>,
        writer: &mut ChangeWriter,
        events: &mut EventLog,
    ) {
        let mut outdated = Vec::new();
        for (id, values) in view.values() {
            let sent = self.sent.get_mut(&id).map(|(sent, seen_at)| {
                *seen_at = tick;
                Arc::ptr_eq(sent, values)
            });
            outdated.extend((sent != Some(true)).then_some((id, values)));
        }
        self.sent.retain(|id, &mut (_, seen_at)| {
            if seen_at != tick {
                events.push_for_link(tick, arena_event::Body::Forget(id.0));
            }
            seen_at == tick
        });

        let first = outdated.partition_point(|&(id, _)| id < self.next);
        outdated.rotate_left(first);
        for (id, values) in outdated {
            if events.unacknowledged() >= WINDOW_BYTES {
                self.next = id;
                return;
            }
            let old = self.sent.insert(id, (values.clone(), tick));
            let kind = view.state(id).expect("what is in view exists").kind();
            let fields = writer.changes(kind, old.as_ref().map(|(old, _)| &**old), values);
            events.push_for_link(
                tick,
                arena_event::Body::Changes(FieldChanges { entity: id.0, fields, kind }),
            );
        }
        if !std::mem::replace(&mut self.is_synced, true) {
            events.push_for_link(tick, arena_event::Body::Synced(true));
        }
    }
}
