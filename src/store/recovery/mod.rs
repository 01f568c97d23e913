//! Finishes what a host left undone when it died. Every open room gets its one result, and every
//! login its logout. A single host does that when it starts again; in a cluster, another host does.

mod departed_host;
mod restart;

pub use departed_host::clean_up_departed_host;
pub(super) use restart::abort_open_rooms;
pub use restart::{after_restart, repair_replay};
