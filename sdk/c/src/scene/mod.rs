//! A player in a scene.

pub mod event;
pub mod lobby;
pub mod payloads;
pub mod profile;
pub mod requests;
pub mod types;
pub mod view;

use std::ffi::c_void;
use std::iter::from_fn;

use tickshard_client::net::SceneConnection;

use crate::borrowed::bytes;
use crate::call::{Handle, Status, act, free, give, open, required};
use crate::lent::Loan;
use crate::options::{self, Options};
use crate::values::{Bool, Text, micros, optional};
use event::SceneEvent;
use payloads::Team;
use profile::Profile;
use types::{Audience, Destination, Login, SceneMotion};

/// A player's stream. It resumes after a drop, and follows redirects, as long as it is polled.
pub struct Scene {
    pub(crate) connection: SceneConnection,
    event: Loan,
    state: Loan,
    view: Loan,
    pose: Loan,
    team: Loan,
    broken: bool,
}

impl Handle for Scene {
    fn broken(&mut self) -> &mut bool {
        &mut self.broken
    }
}

/// How a stream is doing.
#[repr(C)]
pub struct SceneState {
    /// What a login takes to resume this one, or null. Keep it as secret as a ticket.
    resume_token: Text,
    has_round_trip: Bool,
    /// Known from a second after ready.
    round_trip_us: u64,
    has_server_time: Bool,
    /// What the server's monotonic clock reads, as far as its pings tell.
    server_time_us: u64,
}

/// Connects to `server`, a host and port, and logs in. It blocks for the name's lookup and the TCP
/// handshake. The answer is the event `PLACED` or `REFUSED`. `options` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_connect(
    server: Text,
    login: Option<&Login>,
    options: Option<&Options>,
    out: Option<&mut *mut Scene>,
) -> Status {
    open(out, || {
        let (server, login) = (server.read("server")?, required("login", login)?.read()?);
        let connection = SceneConnection::connect_with(server, login, &options::read(options)?)?;
        let (event, state, view, pose, team) = Default::default();
        Ok(Scene { connection, event, state, view, pose, team, broken: false })
    })
}

/// Tries once to send what is waiting, and closes the stream. Without a logout the player stays for a while as dropped. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_free(scene: Option<Box<Scene>>) {
    free(scene, |scene| _ = scene.connection.poll());
}

/// Reads what has come and writes what is waiting. Call it once a frame or more often.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_poll(scene: Option<&mut Scene>) -> Status {
    act(scene, |scene| {
        scene.connection.poll();
        Ok(())
    })
}

/// Lends the oldest event not yet taken, or returns `TKS_NOTHING`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_next_event(
    scene: Option<&mut Scene>,
    out: Option<&mut *const SceneEvent>,
) -> Status {
    give(scene, out, |Scene { connection, event, .. }| {
        Ok(event.renew(|loan| {
            from_fn(|| Some(SceneEvent::lend(loan, connection.next_event()?, connection.walls())))
                .flatten()
                .next()
        }))
    })
}

/// Lends the stream's state.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_state(
    scene: Option<&mut Scene>,
    out: Option<&mut *const SceneState>,
) -> Status {
    give(scene, out, |Scene { connection, state, .. }| {
        let (has_round_trip, round_trip_us) = optional(connection.round_trip().map(micros));
        let (has_server_time, server_time_us) =
            optional(connection.server_time(connection.now()).map(micros));
        Ok(state.renew(|loan| {
            let token = connection.resume_token();
            Some(SceneState {
                resume_token: token.map_or(Text(std::ptr::null()), |token| loan.text(token)),
                has_round_trip,
                round_trip_us,
                has_server_time,
                server_time_us,
            })
        }))
    })
}

/// Lends the player's team as of the last poll, or returns `TKS_NOTHING` if the player is in none.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_team(
    scene: Option<&mut Scene>,
    out: Option<&mut *const Team>,
) -> Status {
    give(scene, out, |Scene { connection, team, .. }| {
        Ok(team.renew(|loan| connection.team().map(|known| Team::lend(loan, Some(known)))))
    })
}

/// Tries again after a refused login. The server allows 5 s from the refusal.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_log_in(scene: Option<&mut Scene>, login: Option<&Login>) -> Status {
    act(scene, |scene| {
        scene.connection.log_in(required("login", login)?.read()?);
        Ok(())
    })
}

/// Says that the scene is loaded. Everyone in view then appears, and reports count.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_ready(scene: Option<&mut Scene>) -> Status {
    act(scene, |scene| {
        scene.connection.ready();
        Ok(())
    })
}

/// Reports where the player is: at least once a second while it moves, and when it stops. Of over 60 a second, only the newest go.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_report(
    scene: Option<&mut Scene>,
    motion: Option<&SceneMotion>,
) -> Status {
    act(scene, |scene| Ok(scene.connection.report(&required("motion", motion)?.read()?)?))
}

/// Replaces the player's profile. What its ticket signed stays, and cannot be set to another value.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_set_profile(
    scene: Option<&mut Scene>,
    profile: Option<&Profile>,
) -> Status {
    act(scene, |scene| Ok(scene.connection.set_profile(required("profile", profile)?.read()?)?))
}

/// Sends a game-defined message of up to 4 KiB to a `TksAudience`. `player` is the id of the player or the NPC
/// that is the audience, and one of the other kind is an error. The message arrives once, or else `REFUSED`
/// or `UNDELIVERED` follows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tks_scene_send(
    scene: Option<&mut Scene>,
    audience: u32,
    player: u64,
    kind: u32,
    data: *const c_void,
    size: usize,
) -> Status {
    act(scene, |scene| {
        // SAFETY: the header asks for `size` bytes at `data`.
        let data = unsafe { bytes(data, size) }?;
        Ok(scene.connection.send(Audience::read(audience, player)?, kind, data)?)
    })
}

/// Asks to go elsewhere. The answer is the event `PLACED` or `JUMPED`, perhaps after `CASTING`, or else
/// `TRANSFER_REFUSED`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_transfer(
    scene: Option<&mut Scene>,
    destination: Option<&Destination>,
) -> Status {
    act(scene, |Scene { connection, .. }| {
        let destination = required("destination", destination)?;
        let to = destination.read()?;
        Ok(if destination.is_for_team() {
            connection.transfer_team(to)
        } else {
            connection.transfer(to)
        }?)
    })
}

/// Removes the player at once. Keep polling until the event `CLOSED`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_log_out(scene: Option<&mut Scene>) -> Status {
    act(scene, |scene| {
        scene.connection.log_out();
        Ok(())
    })
}
