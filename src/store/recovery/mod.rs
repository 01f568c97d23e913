//! Finishes what a host left undone when it died. Every open room goes on or gets its one result,
//! and every login gets its logout. A single host does that when it starts again; in a cluster, another host does.

mod departed_host;
mod rebuilder;
mod restart;
mod stored_room;

pub use departed_host::clean_up_departed_host;
pub use rebuilder::{Prepared, Rebuilder};
pub(super) use restart::abort_open_rooms;
pub use restart::{
    LastRun, after_restart, after_restart_in_cluster, await_last_process, repair_replay,
};
pub use stored_room::StoredRoom;
