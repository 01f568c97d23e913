//! The packed snapshots of an arena. Each gives an entity as its difference from a state that the
//! client has acknowledged.
//!
//! A walking entity takes about 7 bytes.

use crate::moves::{Facing, Point};
use crate::pack::{Malformed, Reader, put_varint, put_zigzag};
use crate::{EntityId, SeatId};

/// How many game-defined numbers an entity has.
pub const FIELDS: usize = 16;
/// A time that falls between two ticks is given in this many parts of a tick.
pub const SUBTICKS: u32 = 256;

// These are the indexes into a `State`. The values that change most come first, so that the mask of
// a plain move takes one byte.
const X: usize = 0;
const Z: usize = 1;
const FACING: usize = 2;
const Y: usize = 3;
const FIELD: usize = 4;
const KIND: usize = FIELD + FIELDS;
const OWNER: usize = KIND + 1;
const SIDE: usize = KIND + 2;
const JUMPS: usize = KIND + 3;

/// All that a client can know of an entity at one tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct State(pub [i32; JUMPS + 1]);

#[allow(missing_docs)]
impl State {
    pub fn new(kind: u32, owner: Option<SeatId>, side: Option<u32>) -> Self {
        let mut state = Self::default();
        state.0[KIND] = kind as i32;
        state.set_owner(owner);
        state.0[SIDE] = side.map_or(0, |side| side.wrapping_add(1) as i32);
        state
    }

    pub fn kind(&self) -> u32 {
        self.0[KIND] as u32
    }

    pub fn owner(&self) -> Option<SeatId> {
        Some(SeatId(u16::try_from(self.0[OWNER]).ok()?.checked_sub(1)?))
    }

    pub fn set_owner(&mut self, owner: Option<SeatId>) {
        self.0[OWNER] = owner.map_or(0, |seat| i32::from(seat.0) + 1);
    }

    pub fn side(&self) -> Option<u32> {
        (self.0[SIDE] as u32).checked_sub(1)
    }

    pub fn position(&self) -> Point {
        Point { x: self.0[X], y: self.0[Y], z: self.0[Z] }
    }

    pub fn set_position(&mut self, Point { x, y, z }: Point) {
        (self.0[X], self.0[Y], self.0[Z]) = (x, y, z);
    }

    /// The facing in degrees.
    pub fn facing(&self) -> f32 {
        self.0[FACING] as f32 / 10.0
    }

    pub fn set_facing(&mut self, facing: Facing) {
        self.0[FACING] = facing.tenths().into();
    }

    pub fn fields(&self) -> &[i32] {
        &self.0[FIELD..KIND]
    }

    pub fn fields_mut(&mut self) -> &mut [i32] {
        &mut self.0[FIELD..KIND]
    }

    /// How often the entity has teleported. A client must not interpolate between two states that
    /// differ in this count.
    pub fn jumps(&self) -> i32 {
        self.0[JUMPS]
    }

    pub fn jump(&mut self) {
        self.0[JUMPS] = self.0[JUMPS].wrapping_add(1);
    }
}

/// The header of a snapshot, which comes before the entities.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The room's tick, counted from 1.
    pub tick: u32,
    /// When the era changes, the client forgets every entity.
    pub era: u8,
    /// Whether every change fitted into the datagram.
    pub complete: bool,
    /// The room has named fields, whose schema and other values come in its log.
    pub has_fields: bool,
    /// The shortest recent round trip, without the time that either end waited to send.
    pub round_trip_ms: u32,
    /// How many of the seat's commands have been applied or dropped.
    pub commands: u64,
    /// The entity that the seat controls.
    pub own: Option<EntityId>,
    /// This is 0 unless the client moves its own entity. It changes whenever the room overrules the
    /// client's position.
    pub epoch: u32,
    /// How many entities are in view.
    pub in_view: u32,
}

impl Head {
    /// Appends this header, and the ids of the entities that have left the view.
    pub fn pack(&self, removed: &[EntityId], out: &mut Vec<u8>) {
        put_varint(out, self.tick.into());
        out.extend([self.era, u8::from(self.complete) | u8::from(self.has_fields) << 1]);
        let own = self.own.map_or(0, |entity| entity.0);
        let rest = [own, self.epoch, self.in_view, removed.len() as u32];
        put_varint(out, self.round_trip_ms.into());
        put_varint(out, self.commands);
        let words = rest.into_iter().chain(removed.iter().map(|entity| entity.0));
        words.for_each(|word| put_varint(out, word.into()));
    }

    /// Sets `complete` in a packed snapshot. The header is written before it is known whether all
    /// updates fit.
    pub fn mark_complete(packed: &mut [u8]) {
        let tick_bytes = packed.iter().take_while(|&&byte| byte >= 0x80).count() + 1;
        packed[tick_bytes + 1] |= 1;
    }
}

/// Appends an entity's state as its difference from `base`, which is an earlier state and its age
/// in ticks. With no base, the difference is from all zeros.
pub fn pack_update(
    entity: EntityId,
    base: Option<(u32, &State)>,
    state: &State,
    out: &mut Vec<u8>,
) {
    let (age, base) = base.unwrap_or((0, &State([0; JUMPS + 1])));
    let deltas: [i32; JUMPS + 1] =
        std::array::from_fn(|slot| state.0[slot].wrapping_sub(base.0[slot]));
    let bit = |(slot, &delta): (usize, &i32)| u32::from(delta != 0) << slot;
    let mut mask = deltas.iter().enumerate().map(bit).fold(0, |mask, bit| mask | bit);
    for word in [entity.0, age, mask] {
        put_varint(out, word.into());
    }
    while mask != 0 {
        put_zigzag(out, deltas[mask.trailing_zeros() as usize]);
        mask &= mask - 1;
    }
}

/// An entity's difference from its state of `age` ticks before. With an age of 0, the difference is
/// from all zeros.
#[allow(missing_docs)]
pub struct Update {
    pub entity: EntityId,
    pub age: u32,
    deltas: State,
}

impl Update {
    /// Returns the state that results from adding this difference to `base`.
    pub fn applied_to(&self, base: &State) -> State {
        State(std::array::from_fn(|slot| base.0[slot].wrapping_add(self.deltas.0[slot])))
    }
}

/// The updates of a snapshot.
pub struct Updates<'a>(Reader<'a>);

impl Iterator for Updates<'_> {
    type Item = Result<Update, Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| read_update(&mut self.0).ok_or(Malformed("snapshot")))
    }
}

/// Reads a snapshot into its header, the entities that have left the view, and the updates.
pub fn unpack(bytes: &[u8]) -> Result<(Head, Vec<EntityId>, Updates<'_>), Malformed> {
    let mut reader = Reader(bytes);
    let (head, removed) = read_head(&mut reader).ok_or(Malformed("snapshot"))?;
    Ok((head, removed, Updates(reader)))
}

fn read_head(reader: &mut Reader<'_>) -> Option<(Head, Vec<EntityId>)> {
    let tick = reader.varint().filter(|tick| (1..u32::MAX / SUBTICKS).contains(tick))?;
    let [era, flags] = reader.array()?;
    let head = Head {
        tick,
        era,
        complete: flags & 1 != 0,
        has_fields: flags & 2 != 0,
        round_trip_ms: reader.varint()?,
        commands: reader.varint()?,
        own: Some(reader.varint()?).filter(|&id| id != 0).map(EntityId),
        epoch: reader.varint()?,
        in_view: reader.varint()?,
    };
    let removed = (0..reader.varint::<u32>()?).map(|_| reader.varint().map(EntityId));
    Some((head, removed.collect::<Option<_>>()?))
}

fn read_update(reader: &mut Reader<'_>) -> Option<Update> {
    let (entity, age) = (EntityId(reader.varint()?), reader.varint()?);
    let mut mask = reader.varint::<u32>().filter(|mask| mask >> (JUMPS + 1) == 0)?;
    let mut deltas = State::default();
    while mask != 0 {
        deltas.0[mask.trailing_zeros() as usize] = reader.zigzag()?;
        mask &= mask - 1;
    }
    Some(Update { entity, age, deltas })
}
