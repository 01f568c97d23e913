//! An arena as its rules have it: its players and entities, time and chance, events, and the result.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::limits::PAYLOAD_BYTES;
use tickshard_proto::snapshot::{SUBTICKS, State};
use tickshard_proto::wire::{self, arena_event};

use super::bullets::Bullet;
use super::claims::Contest;
use super::entity::Circle;
use super::movement::{Ground, Pilot};
use super::rewind::Past;
use super::sight::Sights;
use super::{Act, Entity, Field, Presence, Spawn};
use crate::rules::{EntityId, PlayerId, SeatId, ZoneId};

const MOST_ENTITIES: usize = 100_000;

/// Who has a seat.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Player {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
    /// What its client sent with *ready*, once it has. Only the rules get it.
    pub loadout: Option<Vec<u8>>,
    pub presence: Presence,
}

/// Who is [told](Arena::tell) of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// Every seat.
    All,
    /// The seats of a side.
    Side(u32),
    /// One seat.
    Seat(SeatId),
    /// The seats that had this entity in view after the last tick.
    Seeing(EntityId),
}

/// The state of one room. A call that names an entity which is gone does nothing.
pub struct Arena {
    pub(super) hz: u32,
    pub(super) setup: wire::ArenaSetup,
    /// The one that is running, or that ran last.
    pub(crate) tick: u32,
    chance: u64,
    pub(super) players: Vec<Player>,
    pub(super) pilots: Vec<Pilot>,

    /// Entities have slots, which are used again, so that an index can know them by small numbers.
    pub(super) slots: Vec<Option<Entity>>,
    free_slots: Vec<u32>,
    pub(super) by_id: BTreeMap<EntityId, u32>,
    last_id: EntityId,

    pub(super) ground: Ground,
    pub(super) sights: Sights,
    pub(super) past: Past,
    pub(super) bullets: Vec<Bullet>,
    pub(super) contests: Vec<Contest>,

    pub(crate) events: Vec<(SeatId, arena_event::Body)>,
    pub(crate) result: Option<Bytes>,
}

impl Arena {
    pub(super) fn new(roster: &wire::Roster) -> Self {
        let players = roster.seats.iter().map(|seat| Player {
            zone: ZoneId(seat.zone),
            player: PlayerId(seat.player),
            side: seat.side,
            loadout: None,
            presence: Presence::Online,
        });
        let setup = roster.arena.clone().unwrap_or_default();
        Self {
            hz: roster.frame_hz,
            tick: 0,
            chance: setup.seed,
            setup,
            players: players.collect(),
            pilots: vec![Pilot::default(); roster.seats.len()],
            slots: Vec::new(),
            free_slots: Vec::new(),
            by_id: BTreeMap::new(),
            last_id: EntityId(0),
            ground: Ground::default(),
            sights: Sights::new(roster.seats.len()),
            past: Past::default(),
            bullets: Vec::new(),
            contests: Vec::new(),
            events: Vec::new(),
            result: None,
        }
    }

    /// The game's time at the end of this tick. It is zero while the rules are made.
    pub fn time(&self) -> Duration {
        self.time_at(self.tick * SUBTICKS)
    }

    /// The length of a tick, in seconds.
    pub fn step(&self) -> f32 {
        1.0 / self.hz as f32
    }

    /// A number below `bound`, which clients cannot foresee and a replay repeats.
    pub fn random(&mut self, bound: u32) -> u32 {
        // SplitMix64. Replays depend on it, so it is not left to a library that might change.
        self.chance = self.chance.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.chance ^ self.chance >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((((mixed ^ mixed >> 31) >> 32) * u64::from(bound)) >> 32) as u32
    }

    /// Every seat of the room, in order.
    pub fn seats(&self) -> impl ExactSizeIterator<Item = SeatId> + use<> {
        (0..self.players.len() as u16).map(SeatId)
    }

    /// Who has a seat.
    pub fn player(&self, seat: SeatId) -> &Player {
        &self.players[seat.index()]
    }

    /// Adds an entity, at the nearest point within the bounds. It panics at the 100,001st.
    pub fn spawn(&mut self, spawn: Spawn) -> EntityId {
        assert!(self.by_id.len() < MOST_ENTITIES, "an arena holds {MOST_ENTITIES} entities");
        let side = spawn.side.or(spawn.owner.map(|seat| self.player(seat).side));
        let mut state = State::new(spawn.kind, spawn.owner, side);
        state.set_position(self.ground.nearest(spawn.position));
        let id = EntityId(self.last_id.0.checked_add(1).expect("an arena's ids last"));
        let slot = self.free_slots.pop().unwrap_or(self.slots.len() as u32);
        self.slots.resize_with(self.slots.len().max(slot as usize + 1), || None);
        self.slots[slot as usize] = Some(Entity::new(id, state, spawn.relevance, self.tick));
        self.last_id = id;
        self.by_id.insert(id, slot);
        self.sights.index.insert(slot, state.position());
        self.set_shape(id, spawn.shape);
        self.set_relevance(id, spawn.relevance);
        id
    }

    /// Removes an entity.
    pub fn despawn(&mut self, id: EntityId) {
        let Some(slot) = self.by_id.remove(&id) else { return };
        let entity = self.slots[slot as usize].take().expect("an entity has its slot");
        self.sights.index.remove(slot, entity.state.position());
        self.sights.far_seen.remove(&slot);
        self.free_slots.push(slot);
        if let Some(seat) = entity.pilot {
            self.pilots[seat.index()].release();
        }
    }

    /// An entity, unless it is gone.
    pub fn entity(&self, id: EntityId) -> Option<&Entity> {
        self.slots[*self.by_id.get(&id)? as usize].as_ref()
    }

    /// Every entity, oldest first.
    pub fn entities(&self) -> impl Iterator<Item = &Entity> {
        self.by_id.values().flat_map(|&slot| &self.slots[slot as usize])
    }

    /// A field of an entity, or 0 if that is gone.
    pub fn get(&self, id: EntityId, field: Field) -> i32 {
        self.entity(id).map_or(0, |entity| entity.get(field))
    }

    /// Sets a field, and with it who is sent that field.
    pub fn set(&mut self, id: EntityId, field: Field, value: i32) {
        let tick = self.tick;
        if let Some(entity) = self.entity_mut(id) {
            entity.set(field, value, tick);
        }
    }

    /// Something that `entity` does now, for what the rules move themselves.
    pub fn act(&self, entity: EntityId) -> Act {
        let (seen, made) = (self.past.recorded * SUBTICKS, self.tick * SUBTICKS);
        Act { by: entity, seen, made, known: seen, target: None, command: None }
    }

    /// Sends a game-defined event of up to 4 KiB, or panics. Events arrive once and in order, and wait
    /// for a seat that has dropped.
    pub fn tell(&mut self, audience: Audience, kind: u32, data: &[u8]) {
        assert!(data.len() <= PAYLOAD_BYTES, "an event has at most {PAYLOAD_BYTES} bytes");
        let event = wire::GameEvent { kind, data: Bytes::copy_from_slice(data) };
        for seat in self.seats() {
            let hears = match audience {
                Audience::All => true,
                Audience::Side(side) => self.player(seat).side == side,
                Audience::Seat(one) => seat == one,
                Audience::Seeing(entity) => self.sees(seat, entity),
            };
            if hears {
                self.events.push((seat, arena_event::Body::Game(event.clone())));
            }
        }
    }

    /// Ends the match with this tick. The backend and every client get `result`, of up to 4 KiB.
    pub fn finish(&mut self, result: &[u8]) {
        assert!(result.len() <= PAYLOAD_BYTES, "a result has at most {PAYLOAD_BYTES} bytes");
        self.result.get_or_insert_with(|| Bytes::copy_from_slice(result));
    }

    pub(super) fn entity_mut(&mut self, id: EntityId) -> Option<&mut Entity> {
        self.slots[*self.by_id.get(&id)? as usize].as_mut()
    }

    pub(super) fn time_at(&self, subticks: u32) -> Duration {
        Duration::from_secs(subticks.into()) / (self.hz * SUBTICKS)
    }

    /// How many 256ths of a tick so many milliseconds are.
    pub(super) fn subticks(&self, millis: u32) -> u32 {
        (u64::from(millis) * u64::from(self.hz * SUBTICKS) / 1000) as u32
    }

    /// Of all that the rules have done, by which a replay can tell that it ran the same.
    pub(crate) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&self.chance.to_le_bytes());
        for entity in self.entities() {
            hasher.update(&entity.id.0.to_le_bytes());
            hasher.update(entity.shown_to(Circle::Owner).0.map(i32::to_le_bytes).as_flattened());
        }
        hasher.update(self.result.as_deref().unwrap_or_default());
        hasher.finalize()
    }
}
