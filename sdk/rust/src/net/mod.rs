//! Puts the clients on the standard library's non-blocking sockets.
//!
//! Each connection dereferences to its client. Call `poll` at least once a frame, after the calls
//! whose messages should go out. Only creating a connection blocks.

mod options;
mod resolver;
mod room;
mod room_sockets;
mod scene;
#[allow(missing_docs)]
mod tcp;

use std::ops::{Deref, DerefMut};

pub use options::Options;
pub use room::{ArenaConnection, LockstepConnection};
pub use scene::SceneConnection;
#[doc(hidden)]
pub use tcp::TcpTransport;

use crate::arena::ArenaClient;
use crate::lockstep::LockstepClient;
use crate::scene::SceneClient;

/// A poll reads at most this many times, so that a backlog cannot hold up a frame for long.
const MAX_READS_PER_POLL: usize = 256;

macro_rules! deref_to_client {
    ($($connection:ty => $client:ty),*) => {$(
        impl Deref for $connection {
            type Target = $client;

            fn deref(&self) -> &$client {
                &self.client
            }
        }

        impl DerefMut for $connection {
            fn deref_mut(&mut self) -> &mut $client {
                &mut self.client
            }
        }
    )*};
}

deref_to_client!(
    SceneConnection => SceneClient,
    LockstepConnection => LockstepClient,
    ArenaConnection => ArenaClient
);
