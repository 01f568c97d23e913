//! What one client is known to have of its view, and the snapshots that bring it up to date.
//!
//! Each entity goes as its difference from the last state of it that was acknowledged. So nothing
//! is ever resent: what a lost snapshot had is simply part of the next difference.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use bytes::{Bytes, BytesMut};
use tickshard_proto::snapshot::{self, Head, State};
use tickshard_proto::{EntityId, Time};
use tickshard_rules::engine::VisibleEntity;

use super::view::View;

/// A client that has nothing yet gets snapshots as large as a datagram allows, for up to a second.
const FIRST_SNAPSHOT_BYTES: usize = 1000;
/// A client that has yet to acknowledge more removals than this is told to start afresh.
const MOST_REMOVALS: usize = 4096;
/// An entity that has just come into view counts as having waited for this many ticks.
const NEWCOMER_TICKS: u32 = 8;

/// What the snapshots of all seats of a room share: their tick, their size and their buffers.
#[derive(Default)]
pub struct SnapshotWriter {
    tick: u32,
    frame_hz: u32,
    budget: usize,
    packed: Vec<u8>,
    /// Each snapshot borrows its memory from this, which has it back once the snapshot is sent.
    shared: BytesMut,
}

impl SnapshotWriter {
    pub fn new(frame_hz: u32, snapshot_bytes: u32) -> Self {
        Self { frame_hz, budget: snapshot_bytes as usize, ..Self::default() }
    }

    /// The tick of the latest snapshots. It runs on past the rules' last while the room settles.
    pub fn tick(&self) -> u32 {
        self.tick
    }

    pub fn next_tick(&mut self) {
        self.tick += 1;
    }

    /// Returns the snapshot that brings `replica` closer to `view`, for the tick of `head`.
    pub fn write<'a>(
        &mut self,
        now: Time,
        replica: &mut Replica,
        view: impl View<'a>,
        head: Head,
    ) -> Bytes {
        let (own, epoch) = view.controlled();
        let head = Head { own, epoch, ..head };
        self.packed.clear();
        replica.write(now, view, head, self.frame_hz, self.budget, &mut self.packed);
        self.shared.extend_from_slice(&self.packed);
        self.shared.split().freeze()
    }
}

/// An entity in the client's view.
struct Tracked {
    id: EntityId,
    /// The tick at which it came into view. What was sent of it before may have been removed since.
    since: u32,
    /// The tick at which it was last sent, or 0.
    sent: u32,
    /// The last state of it that was acknowledged, and the tick of that state.
    base: Option<(u32, State)>,
}

/// An entity that has left the view, and that the client may still have.
struct Removal {
    since: u32,
    /// The tick at which the removal was last sent, or 0.
    sent: u32,
}

#[derive(Default)]
pub struct Replica {
    /// These are in the order of their ids.
    tracked: Vec<Tracked>,
    removed: BTreeMap<EntityId, Removal>,
    /// When this changes, the client forgets all that it has.
    era: u8,
    /// The tick before which snapshots may be large. The first snapshot sets it.
    large_until: Option<u32>,
    /// The last second's snapshots that are not acknowledged, and when each was sent.
    in_flight: VecDeque<(u32, Time)>,
    /// What those snapshots held, by tick. `None` stands for a removal.
    states_in_flight: VecDeque<(u32, EntityId, Option<State>)>,

    // These are kept between ticks only for their capacity.
    old_tracked: Vec<Tracked>,
    outdated: Vec<(Reverse<u32>, usize)>,
    removals: Vec<EntityId>,
}

impl Replica {
    /// The client has the snapshot `newest`, and those before it that the bits of `earlier` mark.
    /// It will take no other of them. Returns when `newest` was sent, the first time it is named.
    pub fn acknowledge(&mut self, newest: u32, earlier: u32) -> Option<Time> {
        let index = self.in_flight.iter().position(|&(tick, _)| tick == newest)?;
        let (_, sent) = self.in_flight.drain(..=index).next_back()?;
        self.large_until = Some(0);
        let answered = self.states_in_flight.partition_point(|&(tick, ..)| tick <= newest);
        for (tick, id, state) in self.states_in_flight.drain(..answered) {
            let has_arrived = tick == newest
                || earlier.checked_shr(newest - tick - 1).is_some_and(|bits| bits & 1 == 1);
            match state {
                _ if !has_arrived => {}
                Some(state) => {
                    if let Ok(index) = self.tracked.binary_search_by_key(&id, |entity| entity.id)
                        && tick >= self.tracked[index].since
                    {
                        self.tracked[index].base = Some((tick, state));
                    }
                }
                None if self.removed.get(&id).is_some_and(|removal| tick >= removal.since) => {
                    self.removed.remove(&id);
                }
                None => {}
            }
        }
        Some(sent)
    }

    /// Appends a snapshot. Within the budget, the seat's own entity goes first, and then the others
    /// by their nearness times their wait.
    fn write<'a>(
        &mut self,
        now: Time,
        view: impl View<'a>,
        mut head: Head,
        frame_hz: u32,
        budget: usize,
        out: &mut Vec<u8>,
    ) {
        let tick = head.tick;
        self.forget_unanswered(tick.saturating_sub(frame_hz));
        self.follow_view(view.entities(), &head);
        self.in_flight.push_back((tick, now));

        self.pick_removals(tick, budget / 8);
        (head.era, head.in_view) = (self.era, self.tracked.len() as u32);
        head.pack(&self.removals, out);

        let is_large = tick < *self.large_until.get_or_insert(tick + frame_hz);
        let budget = if is_large { FIRST_SNAPSHOT_BYTES } else { budget };
        self.outdated.sort_unstable();
        for &(_, index) in &self.outdated {
            let (entity, start) = (&mut self.tracked[index], out.len());
            let state = view.state(entity.id).expect("what is in view exists");
            let base = entity.base.as_ref().map(|(then, base)| (tick - then, base));
            snapshot::pack_update(entity.id, base, &state, out);
            if out.len() > budget {
                return out.truncate(start);
            }
            entity.sent = tick;
            self.states_in_flight.push_back((tick, entity.id, Some(state)));
        }
        if self.removals.len() == self.removed.len() {
            Head::mark_complete(out);
        }
    }

    /// Removals that were never sent go first, and then those that were sent longest ago.
    fn pick_removals(&mut self, tick: u32, most: usize) {
        self.removals.clear();
        self.removals.extend(self.removed.keys());
        if self.removals.len() > most {
            self.removals.select_nth_unstable_by_key(most, |id| (self.removed[id].sent, *id));
            self.removals.truncate(most);
        }
        for &id in &self.removals {
            self.removed.entry(id).and_modify(|removal| removal.sent = tick);
            self.states_in_flight.push_back((tick, id, None));
        }
    }

    /// Bounds what is kept for a client that does not answer.
    fn forget_unanswered(&mut self, before: u32) {
        self.in_flight.drain(..self.in_flight.partition_point(|&(tick, _)| tick < before));
        let too_old = self.states_in_flight.partition_point(|&(tick, ..)| tick < before);
        self.states_in_flight.drain(..too_old);
        if self.removed.len() > MOST_REMOVALS {
            let (era, large_until) = (self.era.wrapping_add(1), self.large_until);
            *self = Self { era, large_until, ..Self::default() };
        }
    }

    /// Tracks the entities that are `visible`, which come in the order of their ids. Those whose
    /// latest state the client may lack are listed in `outdated`, each with its priority.
    fn follow_view(&mut self, visible: impl Iterator<Item = VisibleEntity>, head: &Head) {
        std::mem::swap(&mut self.tracked, &mut self.old_tracked);
        self.outdated.clear();
        let mut old = self.old_tracked.drain(..).peekable();
        let removal = |entity: Tracked| {
            (entity.sent > 0).then_some((entity.id, Removal { since: head.tick, sent: 0 }))
        };
        for VisibleEntity { id, changed_at, nearness } in visible {
            let gone = std::iter::from_fn(|| old.next_if(|entity| entity.id < id));
            self.removed.extend(gone.filter_map(removal));
            let entity = old.next_if(|entity| entity.id == id).unwrap_or_else(|| {
                // The client may still have an entity that returns, and must hear if it goes again.
                let has_returned = self.removed.remove(&id).is_some();
                Tracked { id, since: head.tick, sent: has_returned.into(), base: None }
            });
            if entity.base.is_none_or(|(tick, _)| tick < changed_at) {
                let priority = match entity.sent {
                    _ if head.own == Some(id) => u32::MAX,
                    sent if sent < entity.since => {
                        (head.tick - entity.since + NEWCOMER_TICKS) * nearness
                    }
                    sent if sent < changed_at => (head.tick - sent) * nearness,
                    // The latest state is in flight, and will most likely arrive.
                    sent => (head.tick - sent) / 2,
                };
                self.outdated.push((Reverse(priority), self.tracked.len()));
            }
            self.tracked.push(entity);
        }
        self.removed.extend(old.filter_map(removal));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entity is given as its id and its nearness.
    fn follow(replica: &mut Replica, tick: u32, entities: &[(u32, u32)]) {
        let visible = entities.iter().map(|&(id, nearness)| VisibleEntity {
            id: EntityId(id),
            changed_at: 1,
            nearness,
        });
        replica.follow_view(visible, &Head { tick, own: Some(EntityId(3)), ..Head::default() });
    }

    #[test]
    fn the_own_entity_goes_first_and_then_the_nearest() {
        let mut replica = Replica::default();
        follow(&mut replica, 1, &[(1, 1), (2, 5), (3, 1)]);
        replica.outdated.sort_unstable();
        let order = replica.outdated.iter().map(|&(_, index)| replica.tracked[index].id.0);
        assert_eq!(Vec::from_iter(order), [3, 2, 1]);
    }

    #[test]
    fn a_removal_is_repeated_until_a_snapshot_with_it_is_acknowledged() {
        let mut replica = Replica::default();
        follow(&mut replica, 1, &[(1, 1), (2, 1)]);
        replica.tracked[0].sent = 1;
        for tick in [2, 3] {
            follow(&mut replica, tick, &[]);
            replica.in_flight.push_back((tick, Time::ZERO));
            replica.pick_removals(tick, 10);
            assert_eq!(replica.removals, [EntityId(1)]);
        }
        assert_eq!([3, 3].map(|tick| replica.acknowledge(tick, 0)), [Some(Time::ZERO), None]);
        assert!(replica.removed.is_empty());
    }
}
