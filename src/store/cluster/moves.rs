//! Moves rooms between hosts. Their files go through the table `shipments`, and `rooms.host` says who may
//! run each.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tickshard_proto::wire::Relocation;
use tickshard_proto::{RoomId, SeatAddress, SeatToken, Secret};

use super::hosts::IS_ALIVE;
use super::shared_replays::PART_BYTES;
use crate::base::store_error::Result;
use crate::room::derive_secret;
use crate::store::handle::LeaseCheck;
use crate::store::players::read_identity;
use crate::store::postgres::Job;
use crate::store::recovery::StoredRoom;
use crate::store::sql::{Json, Sql, values};
use crate::store::transaction::Transaction;
use crate::store::{Postgres, Store, records, replays};
use crate::world::HostId;

const CHECKPOINT: i64 = -1;
const OFFER: i64 = -2;

/// One attempt to move some rooms. Its random id keeps a late step of it from touching the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Move {
    pub id: i64,
    pub from: HostId,
}

/// Stores what the replays have beyond the bytes that `shipped` counts, and their checkpoints the first
/// time. With `is_offer` the rooms are frozen, and another host may claim them from now on.
pub fn ship(
    pg: &Postgres,
    data: &Path,
    of: Move,
    shipped: &mut BTreeMap<RoomId, u64>,
    is_offer: bool,
) -> Result<()> {
    let (sql, mut small) = ("INSERT INTO shipments (move, room, at, bytes) VALUES {}", Vec::new());
    pg.transact(Job::Moves, |db| {
        for (&room, at) in shipped.iter_mut() {
            // The checkpoint is read first, so that the replay reaches it.
            if let Some(Ok(state)) =
                (*at == 0).then(|| std::fs::read(replays::checkpoint_path(data, room)))
            {
                db.for_all(sql, &[], [values![of.id, room.0, CHECKPOINT, state]])?;
            }
            let mut file = File::open(replays::path(data, room))?;
            file.seek(SeekFrom::Start(*at))?;
            loop {
                let mut bytes = Vec::new();
                let len = (&file).take(PART_BYTES).read_to_end(&mut bytes)? as u64;
                let row = (len > 0).then(|| values![of.id, room.0, *at, bytes]);
                *at += len;
                if len < PART_BYTES {
                    break small.extend(row);
                }
                db.for_all(sql, &[], row)?;
            }
            small.extend(is_offer.then(|| values![of.id, room.0, OFFER, Vec::<u8>::new()]));
        }
        db.for_all(sql, &[], small).map(drop)
    })
}

/// Takes the pieces that have been shipped, and adds them to the files in the folder `data`.
pub fn collect(pg: &Postgres, data: &Path, of: Move) -> Result<()> {
    const AT_ONCE: usize = 16;
    let sql = "DELETE FROM shipments WHERE move = $1 AND (room, at) IN (
                   SELECT room, at FROM shipments WHERE move = $1 AND at <> $2 ORDER BY room, at LIMIT $3
               ) RETURNING room, at, bytes";
    loop {
        let rows = pg.run(Job::Moves, |db| db.query(sql, &values![of.id, OFFER, AT_ONCE]))?;
        for row in &rows {
            let (room, at, bytes): (_, i64, Vec<u8>) =
                (RoomId(row.get(0)?), row.get(1)?, row.get(2)?);
            let path = if at == CHECKPOINT {
                replays::checkpoint_path(data, room)
            } else {
                replays::path(data, room)
            };
            OpenOptions::new()
                .write(true)
                .create(true)
                .truncate(false)
                .open(path)?
                .write_all_at(&bytes, at.max(0) as u64)?;
        }
        if rows.len() < AT_ONCE {
            return Ok(());
        }
    }
}

/// Makes this host the owner of those `rooms` that are still on offer, each on its shard, and returns all
/// that this move has brought it. So a call that has failed can be repeated.
pub fn claim(
    store: &Store,
    of: Move,
    address: &str,
    rooms: &BTreeMap<RoomId, u8>,
) -> Result<Vec<RoomId>> {
    let ids = || rooms.keys().map(|room| values![room.0]);
    Transaction::run(store, LeaseCheck::Required, |tx| {
        let sql = "WITH offers AS (DELETE FROM shipments WHERE move = $1 AND at = $2 AND room IN ({}) RETURNING room)
                   UPDATE rooms SET host = $4, move = $1 WHERE id IN (SELECT room FROM offers) AND host = $3 AND result IS NULL";
        tx.db.for_all(sql, &values![of.id, OFFER, of.from.0, store.host().0], ids())?;
        let sql = "SELECT id, seats FROM rooms WHERE host = $1 AND move = $2 AND id IN ({})";
        let mut claimed = Vec::new();
        for row in tx.db.for_all(sql, &values![store.host().0, of.id], ids())? {
            let (room, Json(seats)) = (RoomId(row.get(0)?), row.get(1)?);
            renew_tokens(tx, room, seats, (address, rooms[&room]))?;
            claimed.push(room);
        }
        Ok(claimed)
    })
}

/// Ends a move. Returns where each of `rooms` is that another host has claimed; the others stay here.
pub fn settle(pg: &Postgres, of: Move, rooms: &[RoomId]) -> Result<BTreeMap<RoomId, Relocation>> {
    // This waits for a claim that is under way.
    pg.run(Job::Moves, |db| db.run("DELETE FROM shipments WHERE move = $1", &values![of.id]))?;
    let sql = "SELECT id, seats FROM rooms WHERE host <> $1 AND id IN ({})";
    let rows = pg.run(Job::Moves, |db| {
        db.for_all(sql, &values![of.from.0], rooms.iter().map(|room| values![room.0]))
    })?;
    let place = |row: &crate::store::sql::Row| {
        let Json(seats): Json<Vec<records::Seat>> = row.get(1)?;
        let token = seats.iter().find_map(|seat| seat.token.as_ref()?.parse().ok());
        Ok((RoomId(row.get(0)?), token.map(relocation).unwrap_or_default()))
    };
    rows.iter().map(place).collect()
}

/// Takes the open rooms of this host's last process, unless its lease has been taken.
pub fn claim_from_last_run(store: &Store, address: &str) -> Result<Vec<RoomId>> {
    let sql = format!(
        "UPDATE rooms SET host = $1 WHERE ended_at IS NULL AND host IN (
             SELECT id FROM hosts WHERE address = $2 AND id <> $1 AND NOT {IS_ALIVE} FOR KEY SHARE
         ) RETURNING id"
    );
    let rows = store
        .transact(LeaseCheck::Required, |db| db.query(&sql, &values![store.host().0, address]))?;
    rows.iter().map(|row| row.get(0).map(RoomId)).collect()
}

/// Returns where a seat is and its secret, unless its room's host is gone.
pub fn locate(
    store: &Store,
    SeatAddress { room, seat, .. }: SeatAddress,
) -> Result<Option<(Relocation, Secret)>> {
    let pg = store.cluster().expect("only a cluster's rooms move");
    if super::routing::host_of_room(pg, room)?.is_none() {
        return Ok(None);
    }
    Ok(StoredRoom::read(store, room)?.and_then(|room| {
        let secret = match seat.spectator_index() {
            Some(index) => derive_secret(&room.secret?, true, index as u32),
            None => room.tokens.get(seat.index())?.secret,
        };
        Some((relocation(room.tokens.first()?.clone()), secret))
    }))
}

/// Removes what the hosts of a move have left by dying.
pub fn prune(pg: &Postgres) -> Result<()> {
    pg.transact(Job::Replays, |db| {
        db.run("DELETE FROM shipments WHERE sent_at < now() - interval '5 min'", &[])
    })
}

fn relocation(token: SeatToken) -> Relocation {
    Relocation { address: token.server, shard: token.address.shard.into() }
}

/// Has the tokens that are given out from now on name the room's new place.
fn renew_tokens(
    tx: &mut Transaction,
    room: RoomId,
    mut seats: Vec<records::Seat>,
    (server, shard): (&str, u8),
) -> Result<()> {
    let mut renewed = Vec::new();
    for text in seats.iter_mut().filter_map(|seat| seat.token.as_mut()) {
        let Ok(mut token) = text.parse::<SeatToken>() else { continue };
        token.other_hosts.retain(|host| host != server);
        (token.server, token.address.shard) = (server.into(), shard);
        let old = std::mem::replace(text, token.encode());
        renewed.push(values![&*old, &**text]);
    }
    let db: &mut dyn Sql = tx.db;
    db.run("UPDATE rooms SET seats = $2 WHERE id = $1", &values![room.0, Json(seats)])?;
    let sql = "UPDATE seats SET token = new FROM (VALUES {}) AS tokens (old, new) WHERE room = $1 AND token = old
               RETURNING zone, player";
    for row in db.for_all(sql, &values![room.0], renewed)? {
        tx.changed_players.insert(read_identity(&row)?);
    }
    Ok(())
}
