//! Tickets: the JWTs with which a studio's backend vouches for a login. `claims` is what a ticket
//! says, and `verifier` decides whether to believe it.

mod claims;
mod forms;
mod verifier;

pub use claims::Claims;
pub use verifier::{FetchedKeys, TicketVerifier};
