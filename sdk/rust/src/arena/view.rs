//! The entities in view, each with its last few states: to decode differences by, and to interpolate.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tickshard_proto::Malformed;
use tickshard_proto::snapshot::{self, FIELDS, Head, SUBTICKS, State};

use super::Position;
use crate::{EntityId, SeatId};

/// More states of one entity than a room can have unacknowledged, and than are ever shown.
const SAMPLES: usize = 256;
/// More entities than a room can have.
const TRACKS: usize = 200_000;

/// Something in an arena, as far as this client may know it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Entity {
    pub id: EntityId,
    pub kind: u32,
    pub owner: Option<SeatId>,
    pub side: Option<u32>,
    pub position: Position,
    /// In degrees.
    pub facing: f32,
    /// One that is private to others is 0.
    pub fields: [i32; FIELDS],
    /// The room's time at which it is known to have been so.
    pub time: Duration,
}

struct Sample {
    tick: u32,
    /// The tick up to which the state before it is taken to have held.
    since: u32,
    state: State,
}

#[derive(Default)]
struct Track {
    /// Oldest first, and never empty.
    samples: VecDeque<Sample>,
    /// The tick that the last difference was from. The room never goes back to an earlier one.
    base: u32,
    gone_at: Option<u32>,
}

#[derive(Default)]
pub(super) struct View {
    /// Of the newest snapshot.
    pub head: Head,
    /// Bit n: the snapshot of n + 1 ticks before it was taken too.
    pub earlier: u32,
    /// The last tick at which nothing was left out, so that all the rest is known not to have changed.
    complete_at: u32,
    tracks: BTreeMap<EntityId, Track>,
}

impl View {
    /// Takes a snapshot, unless it has a newer. `kept_ticks` is how far back entities may yet be shown.
    pub fn take(&mut self, packed: &[u8], kept_ticks: u32) -> Result<bool, Malformed> {
        let (head, removed, updates) = snapshot::unpack(packed)?;
        let (tick, oldest) = (head.tick, head.tick.saturating_sub(kept_ticks));
        if tick <= self.head.tick {
            return Ok(false);
        }
        if head.era != self.head.era {
            self.tracks.clear();
        }
        for id in removed {
            self.tracks.entry(id).and_modify(|track| _ = track.gone_at.get_or_insert(tick));
        }
        self.tracks.retain(|_, track| track.gone_at.is_none_or(|gone_at| gone_at >= oldest));
        for update in updates {
            let (update, fits) = (update?, self.tracks.len() < TRACKS);
            let is_base = |sample: &&Sample| sample.tick == tick.wrapping_sub(update.age);
            let entry = self.tracks.entry(update.entity);
            let base = match &entry {
                _ if update.age == 0 => Some(State::default()),
                Entry::Occupied(it) => it.get().samples.iter().rfind(is_base).map(|it| it.state),
                Entry::Vacant(_) => None,
            };
            let state = update.applied_to(&base.filter(|_| fits).ok_or(Malformed("difference"))?);
            let track = entry.or_default();
            if track.gone_at.is_some() {
                *track = Track::default();
            }
            track.base = if update.age > 0 { tick - update.age } else { track.base };
            track.add(
                Sample { tick, since: self.complete_at.max(tick - (tick - oldest) / 2), state },
                oldest,
            );
        }
        let taken = u64::from(self.earlier) << 1 | u64::from(self.head.tick > 0);
        self.earlier = taken.checked_shl(tick - self.head.tick - 1).unwrap_or(0) as u32;
        self.complete_at = if head.complete { tick } else { self.complete_at };
        self.head = head;
        Ok(true)
    }

    /// Whether it has as many entities as are in view.
    pub fn is_whole(&self) -> bool {
        let present = self.tracks.values().filter(|track| track.gone_at.is_none());
        self.head.tick > 0 && present.count() >= self.head.in_view as usize
    }

    pub fn latest(&self, id: EntityId, hz: u32) -> Option<Entity> {
        let sample =
            self.tracks.get(&id).filter(|track| track.gone_at.is_none())?.samples.back()?;
        Some(entity(id, &sample.state, sample.tick.max(self.complete_at) * SUBTICKS, hz))
    }

    /// Every entity as it was at a moment, in 256ths of a tick.
    pub fn at(&self, moment: u32, hz: u32) -> impl Iterator<Item = Entity> {
        self.tracks.iter().filter_map(move |(&id, track)| track.at(id, moment, hz))
    }
}

impl Track {
    fn add(&mut self, mut sample: Sample, oldest: u32) {
        sample.since = self.samples.back().map_or(sample.tick, |last| last.tick.max(sample.since));
        self.samples.push_back(sample);
        while self.samples.get(1).is_some_and(|second| second.tick <= self.base.min(oldest)) {
            self.samples.pop_front();
        }
        if self.samples.len() > SAMPLES {
            self.samples.remove(usize::from(self.samples[0].tick == self.base));
        }
    }

    /// Between two states it is on its way, unless it jumped, and has the earlier one's fields.
    fn at(&self, id: EntityId, moment: u32, hz: u32) -> Option<Entity> {
        if self.gone_at.is_some_and(|gone_at| gone_at * SUBTICKS <= moment) {
            return None;
        }
        let index = self.samples.iter().rposition(|sample| sample.tick * SUBTICKS <= moment)?;
        let earlier = &self.samples[index].state;
        let mut shown = entity(id, earlier, moment, hz);
        if let Some(later) =
            self.samples.get(index + 1).filter(|it| it.state.jumps() == earlier.jumps())
        {
            let share = moment.saturating_sub(later.since * SUBTICKS) as f32
                / ((later.tick - later.since).max(1) * SUBTICKS) as f32;
            let to = Position::from(later.state.position());
            shown.position = [0, 1, 2]
                .map(|axis| shown.position[axis] + (to[axis] - shown.position[axis]) * share);
            let turn = (later.state.facing() - shown.facing + 180.0).rem_euclid(360.0) - 180.0;
            shown.facing = (shown.facing + turn * share).rem_euclid(360.0);
        }
        Some(shown)
    }
}

fn entity(id: EntityId, state: &State, moment: u32, hz: u32) -> Entity {
    Entity {
        id,
        kind: state.kind(),
        owner: state.owner(),
        side: state.side(),
        position: state.position().into(),
        facing: state.facing(),
        fields: state.fields().try_into().unwrap_or_default(),
        time: Duration::from_secs(moment.into()) / (hz * SUBTICKS),
    }
}
