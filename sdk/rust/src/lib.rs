//! The client for tickshard's scenes, lockstep battles and arenas.
//!
//! [`scene::SceneClient`], [`lockstep::LockstepClient`] and [`arena::ArenaClient`] are state
//! machines with no socket, thread or clock. You give them received bytes and the time, and take
//! bytes to send and events from them. [`net`] puts each on non-blocking sockets, for a game to
//! poll once a frame.
//!
//! ```no_run
//! use tickshard_client::net::SceneConnection;
//! use tickshard_client::scene::{Event, Login};
//!
//! let mut city = SceneConnection::connect("127.0.0.1:7400", Login::ticket("eyJ..."))?;
//! loop {
//!     city.poll();
//!     while let Some(event) = city.next_event() {
//!         match event {
//!             Event::Placed { load: true, .. } => city.ready(),
//!             Event::Closed { detail, .. } => return Err(detail.into()),
//!             other => println!("{other:?}"),
//!         }
//!     }
//! #   break;
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod arena;
mod batches;
mod jitter_buffer;
mod link;
pub mod lockstep;
pub mod net;
mod room;
pub mod scene;
mod walls;

pub use link::{SecondStream, Signal};
pub use room::RoomClient;
pub use tickshard_proto::{
    EntityId, EntryId, FrameIndex, InstanceId, MonsterId, NpcId, PlayerId, RoomId, SceneId, SeatId,
    TeamId, Time, ZoneId,
};
pub use walls::{Wall, Walls};

/// Why a call did nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data is over the protocol's limit.
    #[error("{what} is over the limit of {limit}")]
    TooLarge {
        /// What was measured.
        what: &'static str,
        /// The largest size that is allowed.
        limit: usize,
    },
    /// The text is not a seat's or a spectator's token.
    #[error("not a seat token: pass one of the `token` strings that the API returned")]
    BadToken,
    /// Too much is waiting for the network, or for the server's answer. Try again later.
    #[error("too much is waiting to be sent")]
    Backlog,
    /// The call has no meaning in the present state.
    #[error("out of turn: {0}")]
    OutOfTurn(&'static str),
}

fn at_most(what: &'static str, size: usize, limit: usize) -> Result<(), Error> {
    if size <= limit { Ok(()) } else { Err(Error::TooLarge { what, limit }) }
}
