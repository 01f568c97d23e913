//! The clients on non-blocking sockets of the standard library.
//!
//! Each connection dereferences to its client. Call `poll` once a frame or more often, after the
//! calls whose messages should go out. Only making one blocks.

mod options;
#[allow(missing_docs)]
mod pipe;
mod port;
mod resolver;
mod room;
mod scene;

use std::ops::{Deref, DerefMut};

pub use options::Options;
#[doc(hidden)]
pub use pipe::Pipe;
pub use room::{ArenaConnection, LockstepConnection};
pub use scene::SceneConnection;

use crate::arena::ArenaClient;
use crate::lockstep::LockstepClient;
use crate::scene::SceneClient;

/// A poll reads at most this many times, so that a backlog cannot hold up a frame for long.
const READS: usize = 256;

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
