//! The server's end of links, and the handshakes that open them.

pub use crate::room::{Arrival as Incoming, Challenge, Endpoint};
