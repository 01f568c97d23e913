//! The routes of matchmaking. An entry in an answer is always read from the store.

pub mod joins;
mod players;
pub mod queues;

use tickshard_proto::EntryId;

use super::api::Api;
use super::problem::Problem;
use crate::store::entries;
use crate::world::command::StoredEntry;

/// Reads an entry that has just been made, so a failure must not pass for a refusal.
async fn fetch_new(api: &Api, id: EntryId) -> Result<StoredEntry, Problem> {
    let stored = api.local.read(move |store| entries::get(store, id)).await;
    stored.ok().flatten().ok_or_else(|| {
        Problem::unavailable(
            "timed_out",
            format!("entry {id} was made, but the store cannot be read now"),
        )
    })
}
