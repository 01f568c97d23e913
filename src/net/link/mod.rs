//! The server's end of links. A link delivers a log each way, over UDP or on a stream.
//!
//! Each token has a [`LinkAcceptor`], which answers its handshakes and holds its [`ServerLink`].
//! All links of a shard share one [`Endpoint`], which collects what they send.

mod acceptor;
mod cookies;
mod endpoint;
mod server_link;

pub use acceptor::{Applicant, ClientVersion, Incoming, LinkAcceptor, LinkEvent};
pub use endpoint::{Challenge, Endpoint, Priority};
pub use server_link::{LinkStart, ServerLink};
