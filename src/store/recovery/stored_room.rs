//! What the store has of a room that is to be rebuilt.

use std::collections::BTreeSet;

use prost::Message;
use serde::Deserialize;
use tickshard_proto::wire::{End, EndReason, RoomRecord};
use tickshard_proto::{RoomId, SeatId, SeatToken, Secret};

use crate::base::account::Accounts;
use crate::base::store_error::Result;
use crate::config::RoomTypes;
use crate::room::{RebuiltRoom, RoomPlan, RoomResult, SeatPlan};
use crate::store::handle::Store;
use crate::store::replays::ExpectedEnd;
use crate::store::sql::{Json, Row, values};
use crate::store::{accounts, records};
use crate::world::command::{Listing, RoomRequest};
use crate::world::{Arrival, launch_of};

#[derive(Clone, Default)]
pub struct StoredRoom {
    pub id: RoomId,
    pub room_type: String,
    pub key: Option<String>,
    /// The token of each seat's last player.
    pub tokens: Vec<SeatToken>,
    /// A room of release 0.1.0 has none.
    pub secret: Option<Secret>,
    /// The request that created the room and the accounts of its players, until it has started.
    pub request: Option<(RoomRequest, Accounts)>,
    pub seat_changes: u64,
    pub listing: Option<Listing>,
    pub result: Option<ExpectedEnd>,
    /// The backend has yet to be shown a result.
    pub is_open: bool,
}

/// The fields of a stored result that say how its replay must end.
#[derive(Deserialize)]
struct StoredEnd {
    reason: String,
    detail: String,
    frames: u32,
}

impl StoredRoom {
    pub fn read(store: &Store, id: RoomId) -> Result<Option<Self>> {
        let sql = "SELECT coalesce(late_result, result), last_record, type, key, seats, secret, plan, seat_changes,
                   listing, ended_at IS NULL FROM rooms WHERE id = $1";
        let Some(row) = store.read(|db| db.row(sql, &values![id.0]))? else { return Ok(None) };
        let Json(seats): Json<Vec<records::Seat>> = row.get(4)?;
        let with_accounts = |Json(request): Json<RoomRequest>| {
            let players = Vec::from_iter(request.seats.iter().map(|seat| seat.player));
            accounts::of_players(store, &players).map(|accounts| (request, accounts))
        };
        Ok(Some(Self {
            id,
            room_type: row.get(2)?,
            key: RoomRequest::shown_key(row.get(3)?),
            tokens: seats.iter().map_while(|seat| seat.token.as_ref()?.parse().ok()).collect(),
            secret: row
                .get::<Option<Vec<u8>>>(5)?
                .and_then(|bytes| bytes.try_into().ok())
                .map(Secret),
            request: row.get::<Option<_>>(6)?.map(with_accounts).transpose()?,
            seat_changes: row.get(7)?,
            listing: row.get::<Option<Json<_>>>(8)?.map(|json| json.0),
            result: read_result(&row)?,
            is_open: row.get(9)?,
        }))
    }

    /// Reads the rooms that have no result, but for the `known` ones.
    pub fn read_undecided(store: &Store, known: &BTreeSet<RoomId>) -> Result<Vec<Self>> {
        let sql = "SELECT id FROM rooms WHERE ended_at IS NULL AND result IS NULL";
        let mut rooms = Vec::new();
        for row in store.read(|db| db.query(sql, &[]))? {
            let id = RoomId(row.get(0)?);
            if !known.contains(&id) {
                rooms.extend(Self::read(store, id)?);
            }
        }
        Ok(rooms)
    }

    /// The shard that the room's tokens name.
    pub fn shard(&self) -> Option<u8> {
        self.tokens.first().map(|token| token.address.shard)
    }

    pub fn arrival(
        self,
        shard: u8,
        room: Option<RebuiltRoom>,
        failure: Option<RoomResult>,
    ) -> Arrival {
        let Self { id, room_type, key, listing, is_open, .. } = self;
        let (shard, room, failure) = (shard.into(), room.map(Box::new), failure.map(Box::new));
        Arrival { id, room_type, key, listing, is_open, shard, room, failure }
    }

    /// Plans the room as it was created, as far as the store still knows that. Its seats have their
    /// last secrets.
    pub fn plan(&self, types: &RoomTypes, seed: u64) -> std::result::Result<RoomPlan, String> {
        let settings =
            types.get(&self.room_type).ok_or("the config no longer has its type")?.clone();
        let (request, accounts) = self.request.clone().unwrap_or_default();
        let seat = |(seat, token): (u16, &SeatToken)| {
            let occupant = request.seats.get(usize::from(seat)).copied().unwrap_or_default();
            let data = request.seat_data.get(&SeatId(seat)).cloned().unwrap_or_default();
            SeatPlan {
                occupant,
                account: accounts.0.get(&occupant.player).cloned(),
                data,
                secret: token.secret,
            }
        };
        Ok(RoomPlan {
            id: self.id,
            launch: launch_of(self.id, &settings, || seed),
            settings,
            key: self.key.clone(),
            seats: (0..).zip(&self.tokens).map(seat).collect(),
            game_version: request.version,
            data: request.data,
            secret: self.secret.ok_or("an earlier release has opened it")?,
        })
    }
}

fn read_result(row: &Row) -> Result<Option<ExpectedEnd>> {
    let Some(Json(StoredEnd { reason, detail, frames })) = row.get(0)? else { return Ok(None) };
    let reason = EndReason::from_str_name(&format!("END_REASON_{}", reason.to_uppercase()));
    let last_record =
        row.get::<Option<Vec<u8>>>(1)?.and_then(|bytes| RoomRecord::decode(&*bytes).ok());
    Ok(reason.map(|reason| ExpectedEnd { end: End::new(reason, detail), frames, last_record }))
}
