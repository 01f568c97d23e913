//! A lockstep room, as a player, a spectator or a replay has it.

pub mod event;
pub mod frame;
pub mod sending;

use std::iter::from_fn;

use tickshard_client::lockstep::Event;
use tickshard_client::net::LockstepConnection;

use crate::call::{Handle, Status, act, free, give, open, required};
use crate::lent::Loan;
use crate::options::{self, Options};
use crate::room::LinkSignal;
use crate::values::{Bool, Text, optional};
use event::LockstepEvent;
use frame::{Actor, Frame};

/// A lockstep room, as a player, a spectator or a replay has it.
pub struct Lockstep {
    connection: LockstepConnection,
    event: Loan,
    frame: Loan,
    state: Loan,
    setup: Loan,
    /// The room's data and its seats', once the event that brings them has been taken.
    data: Option<(Option<String>, Vec<Option<String>>)>,
    broken: bool,
}

impl Lockstep {
    fn new(connection: LockstepConnection) -> Self {
        let (event, frame, state, setup) = Default::default();
        Self { connection, event, frame, state, setup, data: None, broken: false }
    }
}

impl Handle for Lockstep {
    fn broken(&mut self) -> &mut bool {
        &mut self.broken
    }
}

/// How a client is doing in a lockstep room.
#[repr(C)]
pub struct LockstepState {
    has_seat: Bool,
    /// A spectator or a replay has none.
    seat: u16,
    /// The frames that are known to exist and have not been taken. It suits a progress bar.
    frames_behind: u32,
    /// How many of this client's inputs have been in a frame that it took, or were skipped.
    settled_inputs: u64,
    has_signal: Bool,
    /// For as long as there is a link.
    signal: LinkSignal,
    has_damaged_at: Bool,
    /// Once a replay has turned out not to be whole, the byte before which it is sound.
    damaged_at: u64,
}

/// What the backend created a lockstep room with. Each text is JSON, or empty if none was given.
#[repr(C)]
pub struct LockstepSetup {
    /// The room's data.
    data: Text,
    /// By seat. A newcomer's comes with its event.
    seat_data: *const Text,
    seat_data_count: usize,
}

/// Begins to join with a seat's or a spectator's token, which takes over from any earlier client with it,
/// and gets the room from frame 1. It blocks for the lookup of the room's address. A room that was created
/// with a version takes only that `game_version`. `options` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_join(
    token: Text,
    game_version: Text,
    options: Option<&Options>,
    out: Option<&mut *mut Lockstep>,
) -> Status {
    open(out, || {
        let (token, version) = (token.read("token")?, game_version.read("game_version")?);
        Ok(Lockstep::new(LockstepConnection::join_with(token, version, &options::read(options)?)?))
    })
}

/// Reads a replay file, which then plays as a room does. One that is cut short or damaged gives every
/// whole frame before that.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_replay(path: Text, out: Option<&mut *mut Lockstep>) -> Status {
    open(out, || Ok(Lockstep::new(LockstepConnection::replay(path.read("path")?)?)))
}

/// Tries once to send what is waiting, and drops the link. Unless it has left, the token can join again. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_free(room: Option<Box<Lockstep>>) {
    free(room, |room| room.connection.poll());
}

/// Reads what has come and sends what is due. Call it at the start of each tick, and after sending inputs.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_poll(room: Option<&mut Lockstep>) -> Status {
    act(room, |room| {
        room.connection.poll();
        Ok(())
    })
}

/// Lends the oldest event not yet taken, or returns `TKS_NOTHING`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_next_event(
    room: Option<&mut Lockstep>,
    out: Option<&mut *const LockstepEvent>,
) -> Status {
    give(room, out, |Lockstep { connection, event, data: kept, .. }| {
        let mut events = from_fn(|| connection.next_event()).inspect(|event| {
            if let Event::Joined { data, seat_data, .. } = event {
                *kept = Some((data.clone(), seat_data.clone()));
            }
        });
        Ok(event.renew(|loan| events.find_map(|event| LockstepEvent::lend(loan, event))))
    })
}

/// Lends the room's data and its seats', or returns `TKS_NOTHING` until the event `JOINED` has been taken.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_setup(
    room: Option<&mut Lockstep>,
    out: Option<&mut *const LockstepSetup>,
) -> Status {
    give(room, out, |Lockstep { setup, data, .. }| {
        Ok(setup.renew(|loan| {
            let (data, seat_data) = data.as_ref()?;
            let lend = |json: &Option<String>| loan.text(json.as_deref().unwrap_or_default());
            let (seat_data, seat_data_count) = loan.array(seat_data.iter().map(lend));
            Some(LockstepSetup { data: lend(data), seat_data, seat_data_count })
        }))
    })
}

/// Gives how many frames to run in this tick of the game: one for each frame's time, held back by as much
/// as the network has lately needed, and after a gap up to 256. A game may run fewer, or more.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_frames_to_run(
    room: Option<&mut Lockstep>,
    out: Option<&mut u32>,
) -> Status {
    give(room, out, |room| Ok(Some(room.connection.frames_to_run() as u32)))
}

/// Lends the next frame, or returns `TKS_NOTHING`. The room is told that the game has run it.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_next_frame(
    room: Option<&mut Lockstep>,
    out: Option<&mut *const Frame>,
) -> Status {
    give(room, out, |Lockstep { connection, frame, .. }| {
        Ok(frame.renew(|loan| Some(Frame::lend(loan, &connection.next_frame()?))))
    })
}

/// Gives whether the game should send inputs for `actor` now: this client hosts it as of the last frame
/// taken, and is not catching up. A seat hosts its own character unless it is away.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_hosts(
    room: Option<&mut Lockstep>,
    actor: Option<&Actor>,
    out: Option<&mut Bool>,
) -> Status {
    give(room, out, |room| {
        Ok(Some(room.connection.hosts(required("actor", actor)?.read()?).into()))
    })
}

/// Lends the client's state.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_state(
    room: Option<&mut Lockstep>,
    out: Option<&mut *const LockstepState>,
) -> Status {
    give(room, out, |Lockstep { connection, state, .. }| {
        let (has_seat, seat) = optional(connection.seat().map(|seat| seat.0));
        let (has_signal, signal) =
            optional(connection.signal(connection.now()).map(LinkSignal::from));
        let (has_damaged_at, damaged_at) = optional(connection.damaged_at().map(|at| at as u64));
        Ok(state.renew(|_| {
            Some(LockstepState {
                has_seat,
                seat,
                frames_behind: connection.frames_behind(),
                settled_inputs: connection.settled_inputs(),
                has_signal,
                signal,
                has_damaged_at,
                damaged_at,
            })
        }))
    })
}
