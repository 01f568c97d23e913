//! The entities in view, each with its last few states. Snapshots give differences from those
//! states, and drawing interpolates between them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tickshard_proto::Malformed;
use tickshard_proto::snapshot::{self, FIELDS, Head, SUBTICKS, State};
use tickshard_proto::state::ROOM_KIND;

use crate::scene::Position;
use crate::{EntityId, SeatId};

/// This is more states of one entity than a room can have unacknowledged, and more than drawing
/// needs.
const MAX_SAMPLES: usize = 256;
/// This is more entities than a room can have, so it only bounds what a broken server can cost.
pub(super) const MAX_ENTITIES: usize = 200_000;

/// An object in an arena, as far as this client is allowed to know it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Entity {
    pub id: EntityId,
    pub kind: u32,
    pub owner: Option<SeatId>,
    pub side: Option<u32>,
    pub position: Position,
    /// The direction that the entity faces, in degrees.
    pub facing: f32,
    /// The numbered fields. One that is hidden from this client reads as 0. For a named field, see
    /// [`ArenaClient::field`](super::ArenaClient::field).
    pub fields: [i32; FIELDS],
    /// The room's time at which the entity had this state.
    pub time: Duration,
}

struct Sample {
    tick: u32,
    /// The previous state is taken to have held until this tick, and interpolation starts there. So
    /// an entity that stood for long does not seem to have crept all that while.
    since: u32,
    state: State,
}

#[derive(Default)]
struct History {
    /// The states, oldest first. There is always at least one.
    samples: VecDeque<Sample>,
    /// The tick of the state that the last difference was based on. The room never uses an earlier
    /// one again.
    base_tick: u32,
    removed_at: Option<u32>,
    /// The entity was in view on an earlier link, and the present one has yet to send it.
    is_in_doubt: bool,
}

#[derive(Default)]
pub(super) struct ArenaView {
    /// The header of the newest snapshot.
    pub head: Head,
    /// Bit n is set if the snapshot of n + 1 ticks before the newest was received too.
    pub ack_bits: u32,
    /// The tick of the last snapshot that left out no change. An entity with no newer update is
    /// known to have been unchanged until then.
    complete_at: u32,
    has_doubts: bool,
    histories: BTreeMap<EntityId, History>,
}

impl ArenaView {
    /// Applies a snapshot, or returns false if a newer one has been applied. `kept_ticks` is how
    /// far back entities may still be drawn. `on_state` is given each entity's last state, if it
    /// was in view, and its new one.
    pub fn on_snapshot(
        &mut self,
        packed: &[u8],
        kept_ticks: u32,
        mut on_state: impl FnMut(EntityId, Option<&State>, &State),
    ) -> Result<bool, Malformed> {
        let (head, removed, updates) = snapshot::unpack(packed)?;
        let (tick, oldest) = (head.tick, head.tick.saturating_sub(kept_ticks));
        if tick <= self.head.tick {
            return Ok(false);
        }
        if head.era != self.head.era {
            self.histories.clear();
        }
        for id in removed {
            self.histories.entry(id).and_modify(|known| _ = known.removed_at.get_or_insert(tick));
        }
        self.histories.retain(|_, history| history.removed_at.is_none_or(|at| at >= oldest));
        for update in updates {
            let (update, fits) = (update?, self.histories.len() < MAX_ENTITIES);
            let base_tick = tick.wrapping_sub(update.age);
            let base = match update.age {
                0 => Some(State::default()),
                _ => self.histories.get(&update.entity).and_then(|known| known.state_at(base_tick)),
            };
            let state = update.applied_to(&base.filter(|_| fits).ok_or(Malformed("difference"))?);
            let history = self.histories.entry(update.entity).or_default();
            if history.removed_at.is_some() {
                *history = History::default();
            }
            on_state(update.entity, history.samples.back().map(|last| &last.state), &state);
            history.is_in_doubt = false;
            history.base_tick = if update.age > 0 { base_tick } else { history.base_tick };
            let since = self.complete_at.max(tick - (tick - oldest) / 2);
            history.add(Sample { tick, since, state }, oldest);
        }
        let received = u64::from(self.ack_bits) << 1 | u64::from(self.head.tick > 0);
        self.ack_bits = received.checked_shl(tick - self.head.tick - 1).unwrap_or(0) as u32;
        self.complete_at = if head.complete { tick } else { self.complete_at };
        self.head = head;
        if self.has_doubts {
            self.settle_doubts();
        }
        Ok(true)
    }

    /// A resumed link sends the whole view again, and does not know what has left it meanwhile.
    pub fn doubt_all(&mut self) {
        self.histories.values_mut().for_each(|history| history.is_in_doubt = true);
        self.has_doubts = true;
    }

    /// Once all of the view has come, removes the entities that were not part of it.
    fn settle_doubts(&mut self) {
        let is_sure = |history: &&History| !history.is_in_doubt && history.removed_at.is_none();
        if self.histories.values().filter(is_sure).count() >= self.head.in_view as usize {
            for history in self.histories.values_mut().filter(|history| history.is_in_doubt) {
                history.removed_at.get_or_insert(self.head.tick);
            }
            self.has_doubts = false;
        }
    }

    /// Whether the client has as many entities as the room says are in view.
    pub fn has_all_entities(&self) -> bool {
        let present = self.histories.values().filter(|history| history.removed_at.is_none());
        self.head.tick > 0 && present.count() >= self.head.in_view as usize
    }

    pub fn latest_state(&self, id: EntityId) -> Option<&State> {
        self.histories.get(&id)?.latest()
    }

    pub fn latest_states(&self) -> impl Iterator<Item = (EntityId, &State)> {
        self.histories.iter().filter_map(|(&id, history)| Some((id, history.latest()?)))
    }

    /// An entity's last state at or before a time.
    pub fn state_before(&self, id: EntityId, subticks: u32) -> Option<&State> {
        Some(self.histories.get(&id)?.around(subticks)?.0)
    }

    /// The state that an entity is on its way to at a time, and how much of that way it has come.
    pub fn next_state(&self, id: EntityId, subticks: u32) -> Option<(&State, f32)> {
        self.histories.get(&id)?.around(subticks)?.1
    }

    pub fn latest(&self, id: EntityId, hz: u32) -> Option<Entity> {
        let history = self.histories.get(&id).filter(|history| history.removed_at.is_none())?;
        let sample = history.samples.back().filter(|sample| self.is_shown(sample.state.kind()))?;
        Some(entity(id, &sample.state, sample.tick.max(self.complete_at) * SUBTICKS, hz))
    }

    /// Every entity as it was at a time that is given in 256ths of a tick.
    pub fn at(&self, subticks: u32, hz: u32) -> impl Iterator<Item = Entity> {
        self.histories
            .iter()
            .filter_map(move |(&id, history)| history.at(id, subticks, hz))
            .filter(|entity| self.is_shown(entity.kind))
    }

    /// The entities that only hold the room's fields are not.
    fn is_shown(&self, kind: u32) -> bool {
        kind != ROOM_KIND || !self.head.has_fields
    }
}

impl History {
    fn latest(&self) -> Option<&State> {
        self.samples.back().filter(|_| self.removed_at.is_none()).map(|sample| &sample.state)
    }

    /// Returns the state at or before a time. Unless the entity teleports next, the state after
    /// that comes too, with the share of the way to it.
    fn around(&self, subticks: u32) -> Option<(&State, Option<(&State, f32)>)> {
        let index = self.samples.iter().rposition(|sample| sample.tick * SUBTICKS <= subticks)?;
        let earlier = &self.samples[index].state;
        let later =
            self.samples.get(index + 1).filter(|later| later.state.jumps() == earlier.jumps());
        let later = later.map(|later| {
            let share = subticks.saturating_sub(later.since * SUBTICKS) as f32
                / ((later.tick - later.since).max(1) * SUBTICKS) as f32;
            (&later.state, share)
        });
        Some((earlier, later))
    }

    fn state_at(&self, tick: u32) -> Option<State> {
        self.samples.iter().rfind(|sample| sample.tick == tick).map(|sample| sample.state)
    }

    fn add(&mut self, mut sample: Sample, oldest: u32) {
        sample.since = self.samples.back().map_or(sample.tick, |last| last.tick.max(sample.since));
        self.samples.push_back(sample);
        while self.samples.get(1).is_some_and(|second| second.tick <= self.base_tick.min(oldest)) {
            self.samples.pop_front();
        }
        if self.samples.len() > MAX_SAMPLES {
            self.samples.remove(usize::from(self.samples[0].tick == self.base_tick));
        }
    }

    /// Interpolates the position and the facing between two states, unless the entity teleported
    /// between them. All other values are those of the earlier state.
    fn at(&self, id: EntityId, subticks: u32, hz: u32) -> Option<Entity> {
        if self.removed_at.is_some_and(|removed_at| removed_at * SUBTICKS <= subticks) {
            return None;
        }
        let (earlier, later) = self.around(subticks)?;
        let mut shown = entity(id, earlier, subticks, hz);
        if let Some((later, share)) = later {
            let to = Position::from(later.position());
            shown.position = [0, 1, 2]
                .map(|axis| shown.position[axis] + (to[axis] - shown.position[axis]) * share);
            let turn = (later.facing() - shown.facing + 180.0).rem_euclid(360.0) - 180.0;
            shown.facing = (shown.facing + turn * share).rem_euclid(360.0);
        }
        Some(shown)
    }
}

fn entity(id: EntityId, state: &State, subticks: u32, hz: u32) -> Entity {
    Entity {
        id,
        kind: state.kind(),
        owner: state.owner(),
        side: state.side(),
        position: state.position().into(),
        facing: state.facing(),
        fields: state.fields().try_into().unwrap_or_default(),
        time: Duration::from_secs(subticks.into()) / (hz * SUBTICKS),
    }
}
