//! What one client is known to have of its view, and the snapshots that bring it up to date.
//!
//! Each entity goes as its difference from the last state of it that was acknowledged. So nothing is
//! ever resent: what a lost snapshot had is simply part of the next difference.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use tickshard_proto::snapshot::{self, Head, State};
use tickshard_proto::{EntityId, Time};
use tickshard_rules::engine::{SeatView, VisibleEntity};

use super::FIRST_SNAPSHOT_BYTES;
use crate::config::RoomSettings;

/// A client that has yet to acknowledge more removals than this is told to start afresh.
const REMOVALS: usize = 4096;
/// An entity that has come into view counts as having waited so many ticks.
const NEWCOMER_TICKS: u32 = 8;

struct Entry {
    id: EntityId,
    /// The tick at which it came into view. What was sent of it before may have been removed since.
    since: u32,
    /// The tick at which it was last sent, or 0.
    sent: u32,
    base: Option<(u32, State)>,
}

/// An entity that the client may have, and should not.
struct Removal {
    since: u32,
    /// The tick at which it was last sent, or 0.
    sent: u32,
}

#[derive(Default)]
pub struct Replica {
    /// In the order of ids.
    entries: Vec<Entry>,
    removed: BTreeMap<EntityId, Removal>,
    era: u8,
    /// The tick before which snapshots may be large, once there has been one.
    large_until: Option<u32>,
    /// The last second's snapshots that are not acknowledged, and their states. `None` is a removal.
    sent: VecDeque<(u32, Time)>,
    states: VecDeque<(u32, EntityId, Option<State>)>,

    // Kept between ticks only for their capacity.
    old_entries: Vec<Entry>,
    wanted: Vec<(Reverse<u32>, usize)>,
    removals: Vec<EntityId>,
}

impl Replica {
    /// The client has the snapshot `newest`, and those before it that `earlier` marks; it will take no
    /// other of them. Returns when `newest` was sent, if this is news.
    pub fn acknowledge(&mut self, newest: u32, earlier: u32) -> Option<Time> {
        let at = self.sent.iter().position(|sent| sent.0 == newest)?;
        let (_, sent) = self.sent.drain(..=at).next_back()?;
        self.large_until = Some(0);
        for (tick, id, state) in
            self.states.drain(..self.states.partition_point(|it| it.0 <= newest))
        {
            let taken = tick == newest
                || earlier.checked_shr(newest - tick - 1).is_some_and(|it| it & 1 == 1);
            match state {
                _ if !taken => {}
                Some(state) => {
                    if let Ok(index) = self.entries.binary_search_by_key(&id, |entry| entry.id)
                        && tick >= self.entries[index].since
                    {
                        self.entries[index].base = Some((tick, state));
                    }
                }
                None if self.removed.get(&id).is_some_and(|it| tick >= it.since) => {
                    self.removed.remove(&id);
                }
                None => {}
            }
        }
        Some(sent)
    }

    /// Appends a snapshot. Within the budget, the seat's own entity goes first, and then the others by
    /// their nearness times their wait.
    pub fn write(
        &mut self,
        now: Time,
        view: SeatView<'_>,
        mut head: Head,
        settings: &RoomSettings,
        out: &mut Vec<u8>,
    ) {
        let tick = head.tick;
        self.forget_unanswered(tick.saturating_sub(settings.frame_hz));
        self.follow_view(view, &head);
        self.sent.push_back((tick, now));

        let budget = settings.snapshot_bytes as usize;
        self.pick_removals(tick, budget / 8);
        (head.era, head.in_view) = (self.era, self.entries.len() as u32);
        head.pack(&self.removals, out);

        let large = tick < *self.large_until.get_or_insert(tick + settings.frame_hz);
        let budget = if large { FIRST_SNAPSHOT_BYTES } else { budget };
        self.wanted.sort_unstable();
        for &(_, index) in &self.wanted {
            let (entry, start) = (&mut self.entries[index], out.len());
            let state = view.state(entry.id).expect("what is in view exists");
            let base = entry.base.as_ref().map(|(then, base)| (tick - then, base));
            snapshot::pack_update(entry.id, base, &state, out);
            if out.len() > budget {
                return out.truncate(start);
            }
            entry.sent = tick;
            self.states.push_back((tick, entry.id, Some(state)));
        }
        if self.removals.len() == self.removed.len() {
            Head::mark_complete(out);
        }
    }

    /// Those that were never sent go first, and then those that were sent longest ago.
    fn pick_removals(&mut self, tick: u32, most: usize) {
        self.removals.clear();
        self.removals.extend(self.removed.keys());
        if self.removals.len() > most {
            self.removals.select_nth_unstable_by_key(most, |id| (self.removed[id].sent, *id));
            self.removals.truncate(most);
        }
        for &id in &self.removals {
            self.removed.entry(id).and_modify(|removal| removal.sent = tick);
            self.states.push_back((tick, id, None));
        }
    }

    fn forget_unanswered(&mut self, before: u32) {
        self.sent.drain(..self.sent.partition_point(|it| it.0 < before));
        self.states.drain(..self.states.partition_point(|it| it.0 < before));
        if self.removed.len() > REMOVALS {
            let (era, large_until) = (self.era.wrapping_add(1), self.large_until);
            *self = Self { era, large_until, ..Self::default() };
        }
    }

    /// Makes the entries those of the view, and lists the ones that the client may lack something of.
    fn follow_view(&mut self, view: SeatView<'_>, head: &Head) {
        std::mem::swap(&mut self.entries, &mut self.old_entries);
        self.wanted.clear();
        let mut old = self.old_entries.drain(..).peekable();
        let removal = |entry: Entry| {
            (entry.sent > 0).then_some((entry.id, Removal { since: head.tick, sent: 0 }))
        };
        for VisibleEntity { id, changed_at: changed, nearness } in view.entities() {
            self.removed
                .extend(std::iter::from_fn(|| old.next_if(|it| it.id < id)).filter_map(removal));
            let entry = old.next_if(|it| it.id == id).unwrap_or_else(|| {
                // The client may still have it, and so has to hear if it goes again.
                let returns = self.removed.remove(&id).is_some();
                Entry { id, since: head.tick, sent: returns.into(), base: None }
            });
            if entry.base.is_none_or(|(tick, _)| tick < changed) {
                let priority = match entry.sent {
                    _ if head.own == Some(id) => u32::MAX,
                    sent if sent < entry.since => {
                        (head.tick - entry.since + NEWCOMER_TICKS) * nearness
                    }
                    sent if sent < changed => (head.tick - sent) * nearness,
                    // It is under way, and most likely arrives.
                    sent => (head.tick - sent) / 2,
                };
                self.wanted.push((Reverse(priority), self.entries.len()));
            }
            self.entries.push(entry);
        }
        self.removed.extend(old.filter_map(removal));
    }
}
