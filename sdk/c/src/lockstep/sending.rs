//! What a player tells its lockstep room.

use std::ffi::c_void;

use super::Lockstep;
use super::frame::Actor;
use crate::borrowed::{self, bytes};
use crate::call::{Status, act};
use crate::values::Bool;

/// Shows the others how far this client has loaded, from 0 to 100.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_set_loaded(room: Option<&mut Lockstep>, percent: u32) -> Status {
    act(room, |room| borrowed::percent(percent).map(|loaded| room.connection.set_loaded(loaded)))
}

/// Says that this seat can start, with its loadout of up to 4 KiB. Only a seat's first counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tks_lockstep_ready(
    room: Option<&mut Lockstep>,
    loadout: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: the header asks for `size` bytes at `loadout`.
    act(room, |room| Ok(room.connection.ready(unsafe { bytes(loadout, size) }?)?))
}

/// Sends an input of up to 512 bytes, for an actor that this client hosts, or with a null `actor` for its
/// own character. It lands in exactly one frame, after those sent before it, or else the event
/// `INPUT_SKIPPED` names its `id`, which may be null. One that is `replaceable`, such as a joystick's
/// direction, gives way to a newer one of its kind and actor that is queued with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tks_lockstep_send_input(
    room: Option<&mut Lockstep>,
    actor: Option<&Actor>,
    kind: u32,
    data: *const c_void,
    size: usize,
    replaceable: Bool,
    id: Option<&mut u64>,
) -> Status {
    act(room, |Lockstep { connection, .. }| {
        // SAFETY: the header asks for `size` bytes at `data`.
        let data = unsafe { bytes(data, size) }?;
        let sent = match (actor.map(Actor::read).transpose()?, replaceable != 0) {
            (None, false) => connection.send_input(kind, data),
            (None, true) => connection.send_replaceable_input(kind, data),
            (Some(actor), false) => connection.send_input_as(actor, kind, data),
            (Some(actor), true) => connection.send_replaceable_input_as(actor, kind, data),
        }?;
        id.into_iter().for_each(|id| *id = sent.0);
        Ok(())
    })
}

/// Gives the checksum of the game's state after the frame that was taken last. It is compared with the
/// other clients' if that frame is checked.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_report_checksum(
    room: Option<&mut Lockstep>,
    checksum: u64,
) -> Status {
    act(room, |room| {
        room.connection.report_checksum(checksum);
        Ok(())
    })
}

/// Reports something that every client must see happen in the frame that was taken last, such as the
/// death (`kind`) of a monster (`value`). There can be 128 between two checked frames.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_report_fact(
    room: Option<&mut Lockstep>,
    kind: u32,
    value: u64,
) -> Status {
    act(room, |room| Ok(room.connection.report_fact(kind, value)?))
}

/// Reports how the game ended, in up to 4 KiB that are equal for all who agree. Only a seat's first
/// report counts. Keep running frames: the verdict comes in the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tks_lockstep_report_end(
    room: Option<&mut Lockstep>,
    result: *const c_void,
    size: usize,
) -> Status {
    // SAFETY: the header asks for `size` bytes at `result`.
    act(room, |room| Ok(room.connection.report_end(unsafe { bytes(result, size) }?)?))
}

/// Votes for a pause, or takes that vote back. The room is paused while more than half of each side's online
/// seats are for it, and its budget lasts. Every vote lapses when the pause ends.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_vote_pause(room: Option<&mut Lockstep>, is_for: Bool) -> Status {
    act(room, |room| Ok(room.connection.vote_pause(is_for != 0)?))
}

/// Gives the seat up for good, which also withdraws a report of the end from the last 10 s. Keep polling
/// until the event `ENDED`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_lockstep_leave(room: Option<&mut Lockstep>) -> Status {
    act(room, |room| Ok(room.connection.leave()?))
}
