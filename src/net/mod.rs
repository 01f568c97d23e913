//! The server's end of every connection: streams with their carriers, and links with their
//! handshakes.
//!
//! These are state machines with no sockets or clock. They know nothing of scenes or rooms.

mod datagrams;
pub mod link;
pub mod stream;

pub use datagrams::{Datagrams, Route};
