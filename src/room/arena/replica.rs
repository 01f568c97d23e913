//! What one client is known to have of its view, and the snapshots that bring it up to date.
//!
//! Each entity goes as its difference from the last state of it that was acknowledged. So nothing
//! is ever resent: what a lost snapshot had is simply part of the next difference.

use std::collections::{BTreeMap, VecDeque};
use std::hint::{black_box, select_unpredictable};

use bytes::{Bytes, BytesMut};
use tickshard_proto::snapshot::Head;
use tickshard_proto::{EntityId, Time};
use tickshard_rules::engine::VisibleEntity;

use super::deltas::Deltas;
use super::in_flight::{Acknowledgement, InFlight};
use super::view::View;

/// A client that has nothing yet gets snapshots as large as a datagram allows, for up to a second.
const FIRST_SNAPSHOT_BYTES: usize = 1000;
/// An update has an id, an age and a mask.
const LEAST_UPDATE_BYTES: usize = 3;
/// A client that has yet to acknowledge more removals than this is told to start afresh.
const MOST_REMOVALS: usize = 4096;
/// An entity that has just come into view counts as having waited for this many ticks.
const NEWCOMER_TICKS: u32 = 8;
/// A state can be a base for this long after its entity has changed.
const BASE_SECONDS: u32 = 2;

/// What the snapshots of all seats of a room share: their tick, their size and their buffers.
#[derive(Default)]
pub struct SnapshotWriter {
    tick: u32,
    frame_hz: u32,
    budget: usize,
    visible: Vec<VisibleEntity>,
    /// A replica writes its new list of entities here, and leaves its old one for the next replica.
    tracked: Vec<Tracked>,
    outdated: Vec<Rank>,
    removals: Vec<EntityId>,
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

    pub fn set_tick(&mut self, tick: u32) {
        self.tick = tick;
    }

    pub fn next_tick(&mut self) {
        self.tick += 1;
    }

    /// Returns the snapshot that brings `replica` closer to `view`, for the tick of `head`.
    pub fn write<'a>(
        &mut self,
        now: Time,
        replica: &mut Replica,
        (view, deltas): (impl View<'a>, &mut Deltas),
        head: Head,
    ) -> Bytes {
        let (tick, (own, epoch)) = (head.tick, view.controlled());
        self.visible.clear();
        view.entities().for_each(|visible| self.visible.push(visible));
        replica.begin_snapshot(now, tick, self.frame_hz);
        replica.follow_view(&self.visible, tick, &mut self.tracked);
        let head =
            Head { own, epoch, era: replica.era, in_view: self.visible.len() as u32, ..head };
        replica.rank(&self.visible, &head, &mut self.outdated);
        replica.pick_removals(tick, self.budget / 8, &mut self.removals);

        self.packed.clear();
        head.pack(&self.removals, &mut self.packed);
        deltas.advance(tick, BASE_SECONDS * self.frame_hz);
        let has_all_updates = self.pack_updates(tick, replica, view, deltas);
        if has_all_updates && self.removals.len() == replica.removed.len() {
            Head::mark_complete(&mut self.packed);
        }
        self.shared.extend_from_slice(&self.packed);
        self.shared.split().freeze()
    }

    /// Packs the outdated entities by their rank, and returns whether all were within the budget.
    fn pack_updates<'a>(
        &mut self,
        tick: u32,
        replica: &mut Replica,
        view: impl View<'a>,
        deltas: &mut Deltas,
    ) -> bool {
        let is_large = tick < *replica.large_until.get_or_insert(tick + self.frame_hz);
        let budget = if is_large { FIRST_SNAPSHOT_BYTES } else { self.budget };
        // No more than these can fit, so the rest of a large view needs no order.
        let most = budget / LEAST_UPDATE_BYTES + 1;
        if self.outdated.len() > 2 * most {
            self.outdated.select_nth_unstable(most);
            self.outdated.truncate(most);
        }
        self.outdated.sort_unstable();
        self.outdated.iter().all(|rank| {
            let entity = &mut replica.tracked[rank.index()];
            let state = || view.state(entity.id).expect("what is in view exists");
            let base = Some(entity.base).filter(|&base| base > 0);
            let update = deltas.update((entity.id, entity.variant), base, state);
            let fits = self.packed.len() + update.len <= budget;
            if fits {
                update.append_to(&mut self.packed);
                (entity.delivery, entity.waiting_since) = (Delivery::Sent, tick);
                entity.in_flight.insert(tick);
            }
            fits
        })
    }
}

/// An outdated entity's place in the queue for a snapshot: the highest priority comes first, and
/// then the lowest index. Both are in one number, which sorts without a branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank(u64);

impl Rank {
    fn new(priority: u32, index: usize) -> Self {
        Self(u64::from(!priority) << 32 | index as u64)
    }

    fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

/// An entity in the client's view.
#[derive(Clone, Copy)]
struct Tracked {
    id: EntityId,
    variant: u32,
    delivery: Delivery,
    /// The tick at which it was last sent, or else at which it came into view.
    waiting_since: u32,
    in_flight: InFlight,
    /// The tick of the last state of it that was acknowledged, or 0.
    base: u32,
}

/// Whether an entity has been sent since it came into view.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    Unsent,
    /// It has not, but the client may still have it from before, and must hear if it goes again.
    Returned,
    Sent,
}

impl Tracked {
    fn new(
        VisibleEntity { id, variant, .. }: VisibleEntity,
        has_returned: bool,
        tick: u32,
    ) -> Self {
        let delivery = if has_returned { Delivery::Returned } else { Delivery::Unsent };
        Self { id, variant, delivery, waiting_since: tick, in_flight: InFlight::default(), base: 0 }
    }

    /// An entity's priority is its nearness times its wait.
    fn priority(&self, tick: u32, visible: VisibleEntity) -> u32 {
        let wait = tick - self.waiting_since;
        if self.delivery != Delivery::Sent {
            return (wait + NEWCOMER_TICKS) * visible.nearness;
        }
        // If the latest state is in flight, it will most likely arrive.
        let is_in_flight = self.waiting_since >= visible.changed_at;
        select_unpredictable(is_in_flight, wait / 2, wait * visible.nearness)
    }
}

/// An entity that has left the view, and that the client may still have.
#[derive(Default)]
struct Removal {
    /// The tick at which the removal was last sent, or 0.
    sent: u32,
    in_flight: InFlight,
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
    unanswered: VecDeque<(u32, Time)>,
    ack: Acknowledgement,
}

impl Replica {
    /// The client has the snapshot `newest`, and those before it that the bits of `earlier` mark.
    /// It will take no other of them. Returns when `newest` was sent, the first time it is named.
    pub fn acknowledge(&mut self, newest: u32, earlier: u32) -> Option<Time> {
        let index = self.unanswered.iter().position(|&(tick, _)| tick == newest)?;
        let (_, sent) = self.unanswered.drain(..=index).next_back()?;
        (self.ack, self.large_until) = (Acknowledgement::new(newest, earlier), Some(0));
        Some(sent)
    }

    pub fn prefetch(&self) {
        black_box((self.unanswered.front().copied(), self.tracked.len(), self.era));
    }

    /// Forgets the removals that have arrived, and bounds what is kept for a client that does not
    /// answer.
    fn begin_snapshot(&mut self, now: Time, tick: u32, frame_hz: u32) {
        while self.unanswered.front().is_some_and(|&(sent, _)| sent + frame_hz < tick) {
            self.unanswered.pop_front();
        }
        if !self.removed.is_empty() {
            self.removed.retain(|_, removal| removal.in_flight.settle(self.ack).is_none());
        }
        if self.removed.len() > MOST_REMOVALS {
            let (era, large_until) = (self.era.wrapping_add(1), self.large_until);
            *self = Self { era, large_until, ..Self::default() };
        }
        self.unanswered.push_back((tick, now));
    }

    /// Tracks the entities that are `visible`, which come in the order of their ids, and no others.
    fn follow_view(&mut self, visible: &[VisibleEntity], tick: u32, spare: &mut Vec<Tracked>) {
        let (mut old, mut new) = (&self.tracked[..], visible);
        let mut same = common_start(old, new);
        if same == old.len().max(new.len()) {
            return;
        }
        spare.clear();
        loop {
            spare.extend_from_slice(&old[..same]);
            (old, new) = (&old[same..], &new[same..]);
            // An entity whose variant has changed goes, and then returns.
            let next_id = new.first().map(|next| next.id);
            if let Some(gone) = old.first().filter(|gone| next_id.is_none_or(|id| gone.id <= id)) {
                if gone.delivery != Delivery::Unsent {
                    self.removed.insert(gone.id, Removal::default());
                }
                old = &old[1..];
            } else if let Some(&entered) = new.split_off_first() {
                let has_returned = self.removed.remove(&entered.id).is_some();
                spare.push(Tracked::new(entered, has_returned, tick));
            } else {
                return std::mem::swap(&mut self.tracked, spare);
            }
            same = common_start(old, new);
        }
    }

    /// Takes what the client has acknowledged as the new bases. The entities whose latest state it
    /// may still lack are ranked in `outdated`, with the seat's `own` first.
    fn rank(&mut self, visible: &[VisibleEntity], head: &Head, outdated: &mut Vec<Rank>) {
        outdated.resize(visible.len(), Rank(0));
        let (ranks, ack, tick, mut count) = (&mut outdated[..], self.ack, head.tick, 0);
        let own = head.own.unwrap_or_default();
        // The processor could not guess which are outdated, so this loop does not branch on it.
        for (index, (entity, &visible)) in self.tracked.iter_mut().zip(visible).enumerate() {
            entity.base = entity.base.max(entity.in_flight.settle(ack).unwrap_or(0));
            let priority = entity.priority(tick, visible);
            ranks[count] = Rank::new(if entity.id == own { u32::MAX } else { priority }, index);
            count += usize::from(entity.base < visible.changed_at.max(1));
        }
        outdated.truncate(count);
    }

    /// Removals that were never sent go first, and then those that were sent longest ago.
    fn pick_removals(&mut self, tick: u32, most: usize, picked: &mut Vec<EntityId>) {
        picked.clear();
        picked.extend(self.removed.keys());
        if picked.len() > most {
            picked.select_nth_unstable_by_key(most, |id| (self.removed[id].sent, *id));
            picked.truncate(most);
        }
        for id in picked {
            self.removed.entry(*id).and_modify(|removal| {
                removal.sent = tick;
                removal.in_flight.insert(tick);
            });
        }
    }
}

/// How many entities are the same at the start of both lists.
fn common_start(old: &[Tracked], new: &[VisibleEntity]) -> usize {
    let is_same =
        |(old, new): &(&Tracked, &VisibleEntity)| (old.id, old.variant) == (new.id, new.variant);
    old.iter().zip(new).take_while(is_same).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entity is given as its id, its nearness and its variant. Returns the outdated ones in
    /// order, and the removals.
    fn follow(replica: &mut Replica, tick: u32, entities: &[[u32; 3]]) -> [Vec<u32>; 2] {
        let visible = entities.iter().map(|&[id, nearness, variant]| VisibleEntity {
            id: EntityId(id),
            variant,
            changed_at: 1,
            nearness,
        });
        let (visible, mut outdated, mut removals) = (Vec::from_iter(visible), vec![], vec![]);
        replica.begin_snapshot(Time::ZERO, tick, 30);
        replica.follow_view(&visible, tick, &mut Vec::new());
        replica.rank(
            &visible,
            &Head { tick, own: Some(EntityId(3)), ..Head::default() },
            &mut outdated,
        );
        replica.pick_removals(tick, 10, &mut removals);
        outdated.sort_unstable();
        let outdated = outdated.iter().map(|rank| replica.tracked[rank.index()].id.0);
        [outdated.collect(), removals.iter().map(|id| id.0).collect()]
    }

    /// A replica that has been sent entity 1 in tick 1, and has not been sent entity 2.
    fn with_one_sent() -> Replica {
        let mut replica = Replica::default();
        follow(&mut replica, 1, &[[1, 1, 0], [2, 1, 3]]);
        replica.tracked[0].delivery = Delivery::Sent;
        replica.tracked[0].in_flight.insert(1);
        replica
    }

    #[test]
    fn the_own_entity_goes_first_and_then_the_nearest() {
        let [order, _] = follow(&mut Replica::default(), 1, &[[1, 1, 0], [2, 5, 3], [3, 1, 6]]);
        assert_eq!(order, [3, 2, 1]);
    }

    #[test]
    fn a_removal_is_repeated_until_a_snapshot_with_it_is_acknowledged() {
        let mut replica = with_one_sent();
        for tick in [2, 3] {
            assert_eq!(follow(&mut replica, tick, &[])[1], [1]);
        }
        assert_eq!([3, 3].map(|tick| replica.acknowledge(tick, 0)), [Some(Time::ZERO), None]);
        assert!(follow(&mut replica, 4, &[])[1].is_empty());
    }

    #[test]
    fn a_change_of_access_drops_the_base_and_removes_nothing() {
        let mut replica = with_one_sent();
        replica.acknowledge(1, 0);
        assert_eq!(follow(&mut replica, 2, &[[1, 1, 0]]), [Vec::<u32>::new(), vec![]]);
        assert_eq!(follow(&mut replica, 3, &[[1, 1, 2]]), [vec![1], vec![]]);
        assert_eq!(follow(&mut replica, 4, &[]), [vec![], vec![1]]);
    }
}
