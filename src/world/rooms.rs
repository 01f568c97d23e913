//! The directory of rooms: creating one exactly once, its tokens, and remembering how it ended.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;

use ahash::AHashMap;
use tickshard_proto::{RoomId, SeatAddress, SeatId, SeatToken, Secret, wire};

use super::shards::{Known, SEAT_LOAD, least_loaded};
use crate::channel::{Identity, ToShard};
use crate::config::{Config, RoomSettings};
use crate::entropy::Entropy;
use crate::room::{Occupant, RoomPlan, RoomResult, Stage};

/// Ended rooms are kept up to about this much memory, and the oldest forgotten first.
const ENDED_BYTES: usize = 64 * 1024 * 1024;

const TOLD_SEATS: usize = 8;

/// A room as the backend asked for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoomRequest {
    /// The same key again gives the same room.
    pub key: Option<String>,
    pub room_type: String,
    pub version: Option<String>,
    pub seats: Vec<Occupant>,
}

impl RoomRequest {
    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.seats.iter().map(|&Occupant { zone, player, .. }| Identity { zone, player })
    }
}

#[derive(Clone, Debug)]
pub enum RoomState {
    Open(Stage),
    Ended(Box<RoomResult>),
}

#[derive(Clone, Debug)]
pub struct RoomEntry {
    pub id: RoomId,
    pub request: RoomRequest,
    /// By seat.
    pub tokens: Vec<String>,
    pub state: RoomState,
    shard: usize,
    spectators: usize,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoomError {
    #[error("there is no such room type; this server has: {0}")]
    UnknownType(String),
    #[error("room {0} was created with this key and a different request")]
    KeyTaken(RoomId),
    #[error("the server has no room for another room; try again shortly")]
    Overloaded,
    #[error("there is no room {0}")]
    NotFound(RoomId),
    #[error("a room of this type has 1 to {0} seats")]
    Seats(usize),
    #[error("the room has ended")]
    Ended,
    #[error("the room has given out the {0} spectators' tokens that its type allows")]
    GalleryFull(u32),
}

/// Gets a room once it has ended.
pub type Waiter = Box<dyn FnOnce(&RoomEntry) + Send>;

pub struct Rooms {
    types: BTreeMap<String, Arc<RoomSettings>>,
    most_open: usize,
    /// The address in seat tokens.
    server: String,
    entropy: Entropy,
    rooms: BTreeMap<RoomId, RoomEntry>,
    waiters: AHashMap<RoomId, Vec<Waiter>>,
    keys: AHashMap<String, RoomId>,
    /// The seats in open rooms, oldest first.
    seats: AHashMap<Identity, Vec<(RoomId, SeatId)>>,
    /// Oldest first, each with its share of `ended_bytes`.
    ended: VecDeque<(RoomId, usize)>,
    ended_bytes: usize,
}

impl Rooms {
    pub fn new(config: &Config, server: String, entropy: Entropy) -> Self {
        Self {
            types: config.rooms.clone(),
            most_open: config.limits.open_rooms as usize,
            server,
            entropy,
            rooms: BTreeMap::new(),
            waiters: AHashMap::new(),
            keys: AHashMap::new(),
            seats: AHashMap::new(),
            ended: VecDeque::new(),
            ended_bytes: 0,
        }
    }

    pub fn get(&self, id: RoomId) -> Option<&RoomEntry> {
        self.rooms.get(&id)
    }

    /// In the order of their ids.
    pub fn after(&self, id: Option<RoomId>) -> impl Iterator<Item = &RoomEntry> {
        self.rooms
            .range((id.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
            .map(|it| it.1)
    }

    pub fn create(
        &mut self,
        request: RoomRequest,
        shards: &mut [Known],
    ) -> Result<&RoomEntry, RoomError> {
        if let Some(&id) = request.key.as_ref().and_then(|key| self.keys.get(key)) {
            return self
                .get(id)
                .filter(|room| room.request == request)
                .ok_or(RoomError::KeyTaken(id));
        }
        let settings = self.types.get(&request.room_type).cloned().ok_or_else(|| {
            RoomError::UnknownType(self.types.keys().cloned().collect::<Vec<_>>().join(", "))
        })?;
        if !(1..=settings.most_seats()).contains(&request.seats.len()) {
            return Err(RoomError::Seats(settings.most_seats()));
        }
        let has_room = self.rooms.len() - self.ended.len() < self.most_open;
        let shard = Some(least_loaded(shards))
            .filter(|&it| has_room && !shards[it].is_congested())
            .ok_or(RoomError::Overloaded)?;

        // Random, so that ids do not repeat after a restart; 63 bits, so that they fit any database.
        let id = RoomId(u64::from_le_bytes(self.entropy.bytes()) >> 1);
        let seats: Vec<_> =
            request.seats.iter().map(|&it| (it, Secret(self.entropy.bytes()))).collect();
        let tokens =
            (0..).map(SeatId).zip(&seats).map(|(seat, it)| self.token(shard, id, seat, it.1));
        let tokens = tokens.collect();
        shards[shard].estimate += SEAT_LOAD * seats.len() as f64;
        for (seat, identity) in (0..).map(SeatId).zip(request.identities()) {
            self.seats.entry(identity).or_default().push((id, seat));
        }
        shards[shard].orders.push_back(ToShard::OpenRoom(Box::new(RoomPlan {
            id,
            settings,
            game_version: request.version.clone(),
            seats,
        })));
        self.keys.extend(request.key.clone().map(|key| (key, id)));
        let state = RoomState::Open(Stage::Waiting);
        Ok(self.rooms.entry(id).or_insert(RoomEntry {
            id,
            request,
            tokens,
            state,
            shard,
            spectators: 0,
        }))
    }

    /// A token for one more spectator.
    pub fn add_spectator(&mut self, id: RoomId, shards: &mut [Known]) -> Result<String, RoomError> {
        let room = self.rooms.get_mut(&id).ok_or(RoomError::NotFound(id))?;
        let (settings, shard) = (&self.types[&room.request.room_type], room.shard);
        let most = if settings.rules.is_some() { 0 } else { settings.spectators };
        match room.state {
            RoomState::Ended(_) => return Err(RoomError::Ended),
            _ if room.spectators >= most as usize => return Err(RoomError::GalleryFull(most)),
            _ if shards[shard].is_congested() => return Err(RoomError::Overloaded),
            RoomState::Open(_) => room.spectators += 1,
        }
        let (seat, secret) = (SeatId::spectator(room.spectators - 1), Secret(self.entropy.bytes()));
        shards[shard].orders.push_back(ToShard::AddSpectator(id, secret));
        Ok(self.token(shard, id, seat, secret))
    }

    /// Has a room cancelled, unless it has ended. Either way `waiter` gets it once it has.
    pub fn stop(
        &mut self,
        id: RoomId,
        why: String,
        waiter: Waiter,
        shards: &mut [Known],
    ) -> Result<(), RoomError> {
        let room = self.rooms.get(&id).ok_or(RoomError::NotFound(id))?;
        if let RoomState::Ended(_) = room.state {
            waiter(room);
        } else if shards[room.shard].is_congested() {
            return Err(RoomError::Overloaded);
        } else {
            let end = wire::End::new(wire::EndReason::Cancelled, why);
            shards[room.shard].orders.push_back(ToShard::StopRoom(id, end));
            self.waiters.entry(id).or_default().push(waiter);
        }
        Ok(())
    }

    fn token(&self, shard: usize, room: RoomId, seat: SeatId, secret: Secret) -> String {
        let address = SeatAddress { shard: shard as u8, room, seat };
        SeatToken { server: self.server.clone(), address, secret }.encode()
    }

    /// A player's seats in open rooms, each with its room's shard.
    pub fn seat_addresses(
        &self,
        identity: Identity,
    ) -> impl Iterator<Item = (usize, RoomId, SeatId)> {
        self.seats
            .get(&identity)
            .into_iter()
            .flatten()
            .map(|&(room, seat)| (self.rooms[&room].shard, room, seat))
    }

    /// The newest few, which bounds what a login is sent.
    pub fn seats_of(&self, identity: Identity) -> Vec<wire::SeatNotice> {
        let seats = self.seats.get(&identity).map_or(&[][..], Vec::as_slice);
        let notice = |&(room, seat): &(RoomId, SeatId)| wire::SeatNotice {
            room: room.0,
            token: self.rooms[&room].tokens[seat.index()].clone(),
        };
        seats[seats.len().saturating_sub(TOLD_SEATS)..].iter().map(notice).collect()
    }

    pub fn advance(&mut self, id: RoomId, stage: Stage) {
        self.rooms.get_mut(&id).expect("an open room is kept").state = RoomState::Open(stage);
    }

    /// Takes a seat from its player, and says who that is.
    pub fn unseat(&mut self, id: RoomId, seat: SeatId) -> Identity {
        let Occupant { zone, player, .. } = self.rooms[&id].request.seats[seat.index()];
        let identity = Identity { zone, player };
        let seats = self.seats.entry(identity).or_default();
        seats.retain(|&(room, _)| room != id);
        if seats.is_empty() {
            self.seats.remove(&identity);
        }
        identity
    }

    /// Returns who had its seats.
    pub fn end(&mut self, id: RoomId, result: Box<RoomResult>) -> Vec<Identity> {
        let seats =
            (0..result.seats.len()).map(|seat| self.unseat(id, SeatId(seat as u16))).collect();
        let room = self.rooms.get_mut(&id).expect("an open room is kept");
        let bytes = 1024 + 256 * room.tokens.len() + result.bytes();
        room.state = RoomState::Ended(result);
        self.waiters.remove(&id).into_iter().flatten().for_each(|waiter| waiter(room));
        self.ended.push_back((id, bytes));
        self.ended_bytes += bytes;

        while self.ended_bytes > ENDED_BYTES
            && let Some((oldest, bytes)) = self.ended.pop_front()
        {
            self.ended_bytes -= bytes;
            if let Some(key) = self.rooms.remove(&oldest).and_then(|room| room.request.key) {
                self.keys.remove(&key);
            }
        }
        seats
    }
}
