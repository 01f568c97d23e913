//! What the matchmaker and the lobby read, and the listings of rooms that they read among it.

use tickshard_proto::RoomId;

use super::entries;
use super::handle::Store;
use super::sql::{Json, Row, values};
use super::transaction::Transaction;
use crate::base::store_error::Result;
use crate::world::command::Listing;
use crate::world::{MatchRead, MatchRows};

/// The `+` makes SQLite find rooms by their ids, and not by the index on `ended_at`.
const LISTINGS: &str =
    "SELECT id, listing FROM rooms WHERE id IN ({}) AND +ended_at IS NULL AND listing IS NOT NULL";
const LISTED: &str = "SELECT id FROM rooms WHERE ended_at IS NULL AND listing IS NOT NULL AND id > $1 ORDER BY id LIMIT $2";

pub fn read(store: &Store, asked: &MatchRead) -> Result<MatchRows> {
    let (mut rows, room) = (MatchRows::default(), |row: &Row| row.get(0).map(RoomId));
    store.read(|db| {
        match asked {
            MatchRead::EntriesOf(players) => rows.latest = entries::latest_of(db, players)?,
            MatchRead::OpenEntries { after } => rows.open = entries::open_after(db, *after)?,
            MatchRead::ListedRooms { after } => {
                let page = db.query(LISTED, &values![after.0, MatchRead::PAGE])?;
                rows.listed = page.iter().map(room).collect::<Result<_>>()?;
            }
            MatchRead::Listings(ids) => {
                for row in db.for_all(LISTINGS, &[], ids.iter().map(|id| values![id.0]))? {
                    rows.listings.insert(room(&row)?, row.get::<Json<_>>(1)?.0);
                }
            }
        }
        Ok(rows)
    })
}

pub(super) fn set_listing(tx: &mut Transaction, room: RoomId, listing: &Listing) -> Result<()> {
    tx.changes.listings.insert(room);
    tx.db.run("UPDATE rooms SET listing = $2 WHERE id = $1", &values![room.0, Json(listing)])
}
