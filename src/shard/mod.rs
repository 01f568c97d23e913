//! A shard: the scenes and rooms of one core, and the streams and links of their players. It is a
//! state machine with no sockets, threads or clock.
//!
//! [`Shard`] routes between four parts, each of which owns its state:
//!
//! | Part | Owns | Calls |
//! |---|---|---|
//! | `streams` | Every stream, with its login, time-outs and writes | |
//! | `rooms` | The rooms, their ticks, and the datagrams that wait for them | |
//! | `scenes` | The scenes, their ticks, and their rules | `streams`, to write views |
//! | `players` | Each player's session and transfer | `streams` and `scenes` |
//!
//! All four report to the world through the `outbox`. A driver connects the shard to a network by
//! the traits in [`io`].

#[cfg(test)]
mod fixtures;
mod gauge;
mod handle;
pub mod io;
mod outbox;
mod players;
mod rooms;
mod router;
mod scenes;
mod streams;

pub use router::{Shard, SocketEvent};
