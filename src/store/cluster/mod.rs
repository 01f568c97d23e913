//! What only a cluster stores: leases, who has which zone, and all that one host tells another.

mod doubt;
mod hosts;
mod inheritance;
mod late_results;
mod letters;
mod news;
mod replays;
mod seats;
mod zones;

pub(super) use doubt::{Doubt, count_batch};
pub use hosts::{Host, LEASE, Report};
pub use letters::Letter;
pub use news::News;
pub(super) use news::announce;
pub(super) use replays::add_replay;
pub use replays::{PART_BYTES, Part};

use super::Result;
use super::postgres::LOCK;
use super::sql::{Sql, values};

/// What one host at a time sees to.
#[derive(Clone, Copy)]
pub(super) enum Chore {
    Rows = 1,
    Replays,
}

/// False if another host is at it. The turn lasts as long as the transaction.
pub(super) fn take_turn(db: &mut dyn Sql, chore: Chore) -> Result<bool> {
    db.one("SELECT pg_try_advisory_xact_lock($1)", &values![LOCK + chore as i64])
}
