//! The states of entities that snapshots have carried, and this tick's differences from them.
//!
//! All clients of a room share these. A client's base is only a tick, by which its state is found
//! here. Most clients have the same few bases, so each difference is packed once and then copied.

use std::collections::VecDeque;

use tickshard_proto::EntityId;
use tickshard_proto::snapshot::{self, State};

/// An update is packed for each client anew if its base is this many ticks old or more.
const SHARED_AGES: usize = 16;
const NONE: u32 = u32::MAX;

/// An entity was sent with one state from this tick on, until its next version.
#[derive(Clone, Copy)]
struct Version {
    since: u32,
    /// The number of the version before this one in `Deltas::replaced`, if there was one.
    previous: Option<u32>,
}

/// Where an update is in `Deltas::packed`: its start times 256, plus its length. It is 0 until the
/// update is packed.
#[derive(Clone, Copy, Default)]
struct Span(u32);

/// A packed update, followed by whatever was packed after it.
pub struct Update<'a> {
    bytes: &'a [u8],
    pub len: usize,
}

impl Update<'_> {
    #[inline]
    pub fn append_to(&self, out: &mut Vec<u8>) {
        let end = out.len() + self.len;
        // Copying too much is quicker, because a copy of a fixed size needs no call.
        match self.bytes.first_chunk::<16>().filter(|chunk| self.len <= chunk.len()) {
            Some(chunk) => out.extend_from_slice(chunk),
            None => out.extend_from_slice(&self.bytes[..self.len]),
        }
        out.truncate(end);
    }
}

/// One entity, as the clients with one level of access know it.
struct Variant {
    id: EntityId,
    /// The tick that `latest` and `updates` are for.
    tick: u32,
    /// These are by the age of their base.
    updates: [Span; SHARED_AGES],
    latest: Version,
    state: State,
}

#[derive(Default)]
pub struct Deltas {
    tick: u32,
    /// The variants that have ever been sent, which lie together however sparse their numbers are.
    variants: Vec<Variant>,
    /// For each number that a view gives a variant, its index in `variants`, or `NONE`.
    indexes: Vec<u32>,
    /// The versions that were replaced lately, each with the tick of that, oldest first.
    replaced: VecDeque<(u32, Version)>,
    /// Their states. These lie apart, so that the search for a base reads little memory.
    replaced_states: VecDeque<State>,
    /// The number of the first of those. The numbers wrap.
    first_replaced: u32,
    packed: Vec<u8>,
}

impl Deltas {
    /// Moves on to `tick`, and forgets the versions that were replaced over `kept_ticks` before it.
    pub fn advance(&mut self, tick: u32, kept_ticks: u32) {
        if std::mem::replace(&mut self.tick, tick) == tick {
            return;
        }
        self.packed.clear();
        while self.replaced.front().is_some_and(|&(until, _)| until + kept_ticks < tick) {
            self.replaced.pop_front();
            self.replaced_states.pop_front();
            self.first_replaced = self.first_replaced.wrapping_add(1);
        }
    }

    /// About how much memory this takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.variants[..])
            + size_of_val(&self.indexes[..])
            + self.replaced.len() * size_of::<(u32, Version, State)>()
    }

    /// Returns the update for a client that has the entity as it was sent at the tick `base`. If
    /// there is no base, or it has been forgotten, the update has the whole state.
    ///
    /// `state` gives the present state, and is called once a tick for each variant.
    #[inline]
    pub fn update(
        &mut self,
        (id, variant): (EntityId, u32),
        base: Option<u32>,
        state: impl FnOnce() -> State,
    ) -> Update<'_> {
        let (variant, age) = (variant as usize, base.map_or(0, |base| self.tick - base));
        let index = self.indexes.get(variant).map_or(NONE, |&index| index) as usize;
        let (index, shared) = match self.variants.get(index) {
            Some(known) if (known.id, known.tick) == (id, self.tick) => {
                (index, known.updates.get(age as usize).copied().filter(|span| span.0 > 0))
            }
            _ => (self.record(id, variant, state()), None),
        };
        let Span(span) = shared.unwrap_or_else(|| self.pack(index, age));
        Update { bytes: &self.packed[span as usize >> 8..], len: span as u8 as usize }
    }

    /// Returns the variant's index.
    fn record(&mut self, id: EntityId, variant: usize, state: State) -> usize {
        let (tick, updates) = (self.tick, Default::default());
        let version = Version { since: tick, previous: None };
        self.indexes.resize(self.indexes.len().max(variant + 1), NONE);
        if self.indexes[variant] == NONE {
            self.indexes[variant] = self.variants.len() as u32;
            self.variants.push(Variant { id, tick, updates, latest: version, state });
        }
        let known = &mut self.variants[self.indexes[variant] as usize];
        if known.id != id {
            known.latest = version;
        } else if known.state != state {
            let previous = Some(self.first_replaced.wrapping_add(self.replaced.len() as u32));
            self.replaced.push_back((tick, known.latest));
            self.replaced_states.push_back(known.state);
            known.latest = Version { previous, ..version };
        }
        (known.id, known.tick, known.updates, known.state) = (id, tick, updates, state);
        self.indexes[variant] as usize
    }

    fn pack(&mut self, index: usize, age: u32) -> Span {
        let known = &mut self.variants[index];
        let latest = (known.latest, &known.state);
        let mut versions = std::iter::successors(Some(latest), |(version, _)| {
            let index = version.previous?.wrapping_sub(self.first_replaced) as usize;
            let &(until, previous) = self.replaced.get(index)?;
            // Once the numbers have wrapped, a number that was forgotten names a later version.
            (until == version.since).then(|| (previous, &self.replaced_states[index]))
        });
        let base = versions.find(|(version, _)| version.since <= self.tick - age);
        let base = base.filter(|_| age > 0).map(|(_, state)| (age, state));
        let start = self.packed.len() as u32;
        snapshot::pack_update(known.id, base, &known.state, &mut self.packed);
        let span = Span(start << 8 | (self.packed.len() as u32 - start));
        if let Some(shared) = known.updates.get_mut(age as usize) {
            *shared = span;
        }
        span
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::moves::Point;

    use super::*;

    const KEPT_TICKS: u32 = 60;

    fn at(x: i32) -> State {
        let mut state = State::default();
        state.set_position(Point { x, y: 0, z: 0 });
        state
    }

    /// Sends entity `id` at `x`, and asserts that the update is from this age and x, or is whole.
    #[track_caller]
    fn send(
        deltas: &mut Deltas,
        (tick, id, x): (u32, u32, i32),
        base: Option<u32>,
        from: Option<(u32, i32)>,
    ) {
        let (mut expected, from) = (Vec::new(), from.map(|(age, x)| (age, at(x))));
        let from = from.as_ref().map(|(age, state)| (*age, state));
        snapshot::pack_update(EntityId(id), from, &at(x), &mut expected);
        deltas.advance(tick, KEPT_TICKS);
        let mut sent = Vec::new();
        deltas.update((EntityId(id), 4), base, || at(x)).append_to(&mut sent);
        assert_eq!(sent, expected);
    }

    #[test]
    fn each_client_gets_the_difference_from_what_was_sent_at_its_base() {
        let deltas = &mut Deltas::default();
        for (tick, x) in [(1, 10), (2, 10), (5, 20), (6, 35)] {
            send(deltas, (tick, 1, x), None, None);
        }
        for (base, x) in [(1, 10), (2, 10), (5, 20), (6, 35), (2, 10)] {
            send(deltas, (20, 1, 50), Some(base), Some((20 - base, x)));
        }
    }

    #[test]
    fn a_difference_is_packed_once_a_tick() {
        let deltas = &mut Deltas::default();
        send(deltas, (1, 1, 10), None, None);
        send(deltas, (2, 1, 20), Some(1), Some((1, 10)));
        let packed = deltas.packed.len();
        deltas.update((EntityId(1), 4), Some(1), || panic!("the state was read again"));
        assert_eq!(deltas.packed.len(), packed);
    }

    #[test]
    fn a_base_lasts_while_its_entity_rests_and_for_a_time_after_that() {
        let deltas = &mut Deltas::default();
        send(deltas, (1, 1, 10), None, None);
        send(deltas, (9000, 1, 20), Some(1), Some((8999, 10)));
        send(deltas, (9060, 1, 20), Some(1), Some((9059, 10)));
        send(deltas, (9061, 1, 20), Some(1), None);
        assert!(deltas.replaced.is_empty());
    }

    #[test]
    fn an_entity_inherits_no_base_from_the_last_one_of_its_variant() {
        let deltas = &mut Deltas::default();
        send(deltas, (1, 1, 10), None, None);
        send(deltas, (2, 2, 10), Some(1), None);
    }
}
