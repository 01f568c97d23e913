//! The results that a host still had when its lease was taken. A room that another host has given up as crashed keeps
//! that result, and the backend gets the true one as the event `room.late_result`.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Duration;

use prost::Message;
use tickshard_proto::RoomId;

use crate::config::EventKind;
use crate::room::{self, Occupant};
use crate::store::records::{RoomResult, State};
use crate::store::replays;
use crate::store::rooms::{self, OUTLINE};
use crate::store::sql::{Json, values};
use crate::store::writes::{Lease, Writes};
use crate::store::{Result, Store, millis};
use crate::world::{Batch, Outcome, Receipt, Write};

impl Store {
    /// Stores a batch of late results, which takes no lease. Storing one again changes nothing.
    pub(in crate::store) fn commit_late(
        &self,
        since_1970: Duration,
        batch: &Batch,
    ) -> Result<Receipt> {
        let cluster = self.cluster().expect("only a cluster's host loses its lease");
        let results = || {
            batch.iter().filter_map(|(_, write)| match write {
                Write::LateResult(id, result, seats) => Some((*id, &**result, &seats[..])),
                _ => None,
            })
        };
        // A backend that gets the event may ask for the replay at once. One that is not on the disk has been stored,
        // and one that fails here is tried again with all others.
        for (id, ..) in results() {
            if let Ok(file) = File::open(replays::path(&self.folder, id)) {
                cluster.add_replay(since_1970, id, file).ok();
            }
        }
        self.transact(Lease::NotNeeded, |writes| {
            // This waits for a host that is seeing to what this one left, and has the next take the new deliveries over.
            let sql = "INSERT INTO departed VALUES ($1) ON CONFLICT (host) DO UPDATE SET host = $1";
            writes.db.run(sql, &values![cluster.host().0])?;
            results().try_for_each(|(id, result, seats)| {
                writes.add_late_result(millis(since_1970), id, result, seats)
            })
        })?;
        let outcomes = vec![Outcome::Stored; batch.len()];
        Ok(Receipt { outcomes, is_short_of_space: false, bars: BTreeMap::new() })
    }
}

impl Writes<'_> {
    fn add_late_result(
        &mut self,
        at: i64,
        id: RoomId,
        made: &room::RoomResult,
        seats: &[Occupant],
    ) -> Result<()> {
        let sql = format!(
            "UPDATE rooms SET late_result = $2, last_record = $3
             WHERE id = $1 AND reason = 'crashed' AND late_result IS NULL RETURNING {OUTLINE}, seats, late_result"
        );
        let result = RoomResult::new(made, seats);
        let last_record = made.last_record.as_ref().map(Message::encode_to_vec);
        let Some(row) = self.db.row(&sql, &values![id.0, Json(&result), last_record])? else {
            // If no host has given the room a result so far, this one is in time.
            return self.decide_room(id, made, seats).map(drop);
        };
        tracing::warn!(
            room = %id,
            result = %serde_json::json!(result),
            "a room was given up as crashed while this host was cut off; its true result goes out as room.late_result",
        );
        // The event has the room as it would have ended.
        let mut room = rooms::room(&row)?;
        room.outline.state = if made.verdict.is_some() { State::Finished } else { State::Aborted };
        room.outline.reason = Some(result.reason);
        self.add_room_event(EventKind::RoomLateResult, at, room);
        Ok(())
    }
}
