//! What a game draws of an arena, and what it predicts its own entity from.

use tickshard_client::EntityId;
use tickshard_client::arena as client;

use super::Arena;
use crate::call::{Status, give};
use crate::values::{Bool, Bytes, Position, micros, optional};

/// Something in an arena, as far as this client may know it.
#[repr(C)]
pub struct ArenaEntity {
    /// Counted from 1, and never used again.
    pub(super) id: u32,
    /// As the game defines it.
    kind: u32,
    pub(super) has_owner: Bool,
    pub(super) has_side: Bool,
    /// The seat that owns it.
    pub(super) owner: u16,
    /// The side that it is on.
    pub(super) side: u32,
    /// Where it is.
    position: Position,
    /// In degrees.
    facing: f32,
    /// The numbered fields. One that is private to others is 0. `tks_arena_field` reads a named one.
    pub(super) fields: [i32; 16],
    /// The room's time at which it is known to have been so.
    pub(super) time_us: u64,
    reserved: u64,
}

impl From<client::Entity> for ArenaEntity {
    fn from(entity: client::Entity) -> Self {
        let (has_owner, owner) = optional(entity.owner.map(|seat| seat.0));
        let (has_side, side) = optional(entity.side);
        Self {
            id: entity.id.0,
            kind: entity.kind,
            has_owner,
            has_side,
            owner,
            side,
            position: entity.position.into(),
            facing: entity.facing,
            fields: entity.fields,
            time_us: micros(entity.time),
            reserved: 0,
        }
    }
}

/// The entities in view, moving smoothly a little in the past.
#[repr(C)]
pub struct ArenaView {
    /// Oldest first.
    entities: *const ArenaEntity,
    entities_count: usize,
}

/// A command that the newest snapshot does not reflect.
#[repr(C)]
pub struct PendingCommand {
    /// As it was sent.
    data: Bytes,
    /// It moves the own entity to `position` and `facing` before its step.
    moves: Bool,
    position: Position,
    facing: f32,
    reserved: u64,
}

/// Copy `own`, and run the rules' movement step on it for each command. That gives the own entity as it
/// will be once the room has them, and whatever the room decides otherwise corrects it.
#[repr(C)]
pub struct Prediction {
    /// The entity that this seat controls, as the room last gave it.
    own: ArenaEntity,
    /// Oldest first.
    commands: *const PendingCommand,
    commands_count: usize,
}

/// Lends the entities as of the last advance. This is what to draw, and what the room tests this client's
/// shots against.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_view(
    room: Option<&mut Arena>,
    out: Option<&mut *const ArenaView>,
) -> Status {
    give(room, out, |Arena { connection, view, .. }| {
        Ok(view.renew(|loan| {
            let (entities, entities_count) = loan.array(connection.entities().map(Into::into));
            Some(ArenaView { entities, entities_count })
        }))
    })
}

/// Lends an entity as the room last gave it, or returns `TKS_NOTHING` if it is not in view.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_latest(
    room: Option<&mut Arena>,
    entity: u32,
    out: Option<&mut *const ArenaEntity>,
) -> Status {
    give(room, out, |Arena { connection, latest, .. }| {
        Ok(latest.renew(|_| connection.latest(EntityId(entity)).map(Into::into)))
    })
}

/// Lends the own entity and the commands under way, or returns `TKS_NOTHING` if the seat controls none.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_prediction(
    room: Option<&mut Arena>,
    out: Option<&mut *const Prediction>,
) -> Status {
    give(room, out, |Arena { connection, prediction, .. }| {
        Ok(prediction.renew(|loan| {
            let own = connection.own()?.into();
            let (commands, commands_count) = loan.array(connection.pending().map(|(data, to)| {
                let (moves, (position, facing)) = optional(to);
                let (data, position) = (loan.bytes(data), position.into());
                PendingCommand { data, moves, position, facing, reserved: 0 }
            }));
            Some(Prediction { own, commands, commands_count })
        }))
    })
}
