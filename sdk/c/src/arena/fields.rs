//! The named fields of an arena's entities, and of the room itself.

use std::time::Duration;

use tickshard_client::arena::{self as client, ArenaClient};
use tickshard_client::{EntityId, SeatId};

use super::Arena;
use super::value::FieldValue;
use super::view::ArenaEntity;
use crate::call::{Status, give, required};
use crate::values::Text;

/// The fields that the rules have declared for a kind of entity.
#[repr(C)]
pub struct FieldNames {
    /// In the order of their declaration.
    names: *const Text,
    names_count: usize,
}

/// Turns an entity that C was lent, and may have copied or predicted, back into the client's own.
/// Only the client can make one, so this starts from whichever state of it the client still has.
fn read_entity(arena: &ArenaClient, given: &ArenaEntity) -> Option<client::Entity> {
    let id = EntityId(given.id);
    let mut entity = arena.latest(id).or_else(|| arena.entities().find(|drawn| drawn.id == id))?;
    entity.owner = (given.has_owner != 0).then_some(SeatId(given.owner));
    entity.side = (given.has_side != 0).then_some(given.side);
    (entity.fields, entity.time) = (given.fields, Duration::from_micros(given.time_us));
    Some(entity)
}

/// Lends a named field of an entity that this handle has lent, or of a copy of one. A number is as it was at
/// the entity's time, and is interpolated if its field says so. A text, a list or a map is the newest that
/// has come. It returns `TKS_NOTHING` if the entity is no longer in view, if its kind has no such field, or
/// if this client is not sent the field.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_field(
    room: Option<&mut Arena>,
    entity: Option<&ArenaEntity>,
    name: Text,
    out: Option<&mut *const FieldValue>,
) -> Status {
    give(room, out, |Arena { connection, field, .. }| {
        let (entity, name) = (required("entity", entity)?, name.read("name")?);
        let entity = read_entity(connection, entity);
        let value = entity.and_then(|entity| connection.field(&entity, name));
        Ok(field.renew(|loan| Some(FieldValue::lend(loan, &value?))))
    })
}

/// Lends a named field of the room, or returns `TKS_NOTHING` if it has none of that name, or none yet. Of a
/// field for a side or an owner, this is the value of this client's side or seat. An interpolated field is
/// as old as the view, and any other is the newest that has come.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_room_field(
    room: Option<&mut Arena>,
    name: Text,
    out: Option<&mut *const FieldValue>,
) -> Status {
    give(room, out, |Arena { connection, room_field, .. }| {
        let value = connection.room_field(name.read("name")?);
        Ok(room_field.renew(|loan| Some(FieldValue::lend(loan, &value?))))
    })
}

/// Lends the names of the fields of a kind of entity. They are known from the event `ARRIVED` on.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_field_names(
    room: Option<&mut Arena>,
    kind: u32,
    out: Option<&mut *const FieldNames>,
) -> Status {
    give(room, out, |Arena { connection, field_names, .. }| {
        Ok(field_names.renew(|loan| {
            let names = connection.field_names(kind).map(|name| loan.text(name));
            let (names, names_count) = loan.array(names);
            Some(FieldNames { names, names_count })
        }))
    })
}
