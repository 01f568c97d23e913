//! A seat in an arena, or a spectator of one.

pub mod event;
pub mod fields;
pub mod value;
pub mod view;

use std::ffi::c_void;
use std::iter::from_fn;

use tickshard_client::EntityId;
use tickshard_client::arena as client;
use tickshard_client::net::ArenaConnection;

use crate::borrowed::{self, bytes, unused};
use crate::call::{Handle, Result, Status, act, free, give, open, required};
use crate::lent::Loan;
use crate::options::{self, Options};
use crate::room::LinkSignal;
use crate::values::{Bool, Position, Text, micros};
use event::ArenaEvent;

/// A seat in an arena: the server runs the game, and this client sends commands and shows its state.
pub struct Arena {
    pub(crate) connection: ArenaConnection,
    event: Loan,
    state: Loan,
    view: Loan,
    latest: Loan,
    prediction: Loan,
    field: Loan,
    room_field: Loan,
    field_names: Loan,
    broken: bool,
}

impl Handle for Arena {
    fn broken(&mut self) -> &mut bool {
        &mut self.broken
    }
}

/// How a client is doing in an arena.
#[repr(C)]
pub struct ArenaState {
    /// This client's seat. A spectator's is none of the room's.
    seat: u16,
    /// This client only watches.
    is_spectator: Bool,
    /// The id of the entity that its seat controls, or that the followed seat does, or 0.
    own: u32,
    /// The room's time at the last advance, by a clock that is kept in step with it.
    room_time_us: u64,
    /// The id of the first command that the newest snapshot does not reflect.
    next_unsettled: u64,
    /// How the link is doing.
    signal: LinkSignal,
}

/// What a player does in one tick.
#[repr(C)]
pub struct Command {
    /// Up to 512 bytes, as the rules read them.
    data: *const c_void,
    size: usize,
    /// The entity that a shot in it hit on this client's screen, or 0.
    target: u32,
    /// It moves the own entity to `position` and `facing`, where the rules leave that to the client.
    moves: Bool,
    position: Position,
    facing: f32,
    reserved: u64,
}

impl Command {
    fn read(&self) -> Result<client::Command<'_>> {
        unused("command", self.reserved)?;
        // SAFETY: only C makes a command, and the header asks for `size` bytes at `data`.
        let mut command = client::Command::new(unsafe { bytes(self.data, self.size) }?);
        if self.target != 0 {
            command = command.hitting(EntityId(self.target));
        }
        if self.moves != 0 {
            command = command.moving_to(self.position.into(), self.facing);
        }
        Ok(command)
    }
}

/// Begins to join the seat of a token, which takes over from any earlier client with it. It blocks for the
/// lookup of the room's address. A room that was created with a version takes only that `game_version`.
/// `options` may be null. With a spectator's token the client gets the view of the seat that it follows, and
/// the calls that would send something return `TKS_OUT_OF_TURN`, but `tks_arena_ready` does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_join(
    token: Text,
    game_version: Text,
    options: Option<&Options>,
    out: Option<&mut *mut Arena>,
) -> Status {
    open(out, || {
        let (token, version) = (token.read("token")?, game_version.read("game_version")?);
        let connection = ArenaConnection::join_with(token, version, &options::read(options)?)?;
        let (event, state, view, latest, prediction) = Default::default();
        let (field, room_field, field_names) = Default::default();
        Ok(Arena {
            connection,
            event,
            state,
            view,
            latest,
            prediction,
            field,
            room_field,
            field_names,
            broken: false,
        })
    })
}

/// Tries once to send what is waiting, and drops the link. Unless it has left, the token can join again. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_free(room: Option<Box<Arena>>) {
    free(room, |room| room.connection.poll());
}

/// Reads what has come and sends what is due. Call it at the start of each frame, and after sending commands.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_poll(room: Option<&mut Arena>) -> Status {
    act(room, |room| {
        room.connection.poll();
        Ok(())
    })
}

/// Moves the room's time and the view on, and gives how many commands to send: one for each of the room's
/// ticks, and none before it starts or while a second's worth is unanswered. Take the events before
/// sending them, since it can bring a correction.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_advance(room: Option<&mut Arena>, out: Option<&mut u32>) -> Status {
    give(room, out, |room| Ok(Some(room.connection.advance() as u32)))
}

/// Lends the oldest event not yet taken, or returns `TKS_NOTHING`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_next_event(
    room: Option<&mut Arena>,
    out: Option<&mut *const ArenaEvent>,
) -> Status {
    give(room, out, |Arena { connection, event, .. }| {
        Ok(event.renew(|loan| {
            from_fn(|| Some(ArenaEvent::lend(loan, connection.next_event()?, connection.walls())))
                .flatten()
                .next()
        }))
    })
}

/// Lends the client's state.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_state(
    room: Option<&mut Arena>,
    out: Option<&mut *const ArenaState>,
) -> Status {
    give(room, out, |Arena { connection, state, .. }| {
        Ok(state.renew(|_| {
            Some(ArenaState {
                seat: connection.seat().0,
                is_spectator: connection.is_spectator().into(),
                own: connection.own().map_or(0, |own| own.id.0),
                room_time_us: micros(connection.room_time()),
                next_unsettled: connection.next_unsettled().0,
                signal: connection.signal(connection.now()).into(),
            })
        }))
    })
}

/// Shows the others how far this client has loaded, from 0 to 100.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_set_loaded(room: Option<&mut Arena>, percent: u32) -> Status {
    act(room, |room| borrowed::percent(percent).map(|loaded| room.connection.set_loaded(loaded)))
}

/// Says that this seat can start, with a loadout of up to 4 KiB for the rules. Only a seat's first counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tks_arena_ready(
    room: Option<&mut Arena>,
    loadout: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: the header asks for `size` bytes at `loadout`.
    act(room, |room| Ok(room.connection.ready(unsafe { bytes(loadout, size) }?)?))
}

/// Sends a command, as made at the last advance by a player who saw the view as it then was. Its `id`,
/// which may be null, counts from 0 and on through a rejoin.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_send_command(
    room: Option<&mut Arena>,
    command: Option<&Command>,
    id: Option<&mut u64>,
) -> Status {
    act(room, |room| {
        let sent = room.connection.send_command(required("command", command)?.read()?)?;
        id.into_iter().for_each(|id| *id = sent.0);
        Ok(())
    })
}

/// Gives the seat up for good. Keep polling until the event `ENDED`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_arena_leave(room: Option<&mut Arena>) -> Status {
    act(room, |room| Ok(room.connection.leave()?))
}
