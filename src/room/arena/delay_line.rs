//! One seat's view and events, recorded as they happen and played back some seconds later.
//!
//! The recording is made from what that seat's own client may be sent. So whoever is shown it can
//! learn no more than the seat did.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tickshard_proto::EntityId;
use tickshard_proto::snapshot::State;
use tickshard_proto::wire::{ArenaEvent, arena_event};
use tickshard_rules::engine::{SeatView, Values, VisibleEntity};

use super::view::View;
use crate::room::roster::Roster;

/// What an event counts for beside its data.
const EVENT_BYTES: usize = size_of::<ArenaEvent>();

/// All that the seat knew of an entity at one tick.
#[derive(Clone)]
struct Sighting {
    visible: VisibleEntity,
    state: State,
    values: Option<Arc<Values>>,
}

/// What changed for the seat in one tick.
#[derive(Default)]
struct Step {
    tick: u32,
    own: Option<EntityId>,
    /// `None` stands for an entity that has left the view.
    changes: Vec<(EntityId, Option<Sighting>)>,
    events: Vec<ArenaEvent>,
    /// The roster after these events, if they changed it.
    roster: Option<Box<Roster>>,
    bytes: usize,
}

pub struct DelayLine {
    /// The view as it was last recorded, and the tick of that.
    recorded: BTreeMap<EntityId, (Sighting, u32)>,
    /// The step that gathers the events of the coming tick.
    next: Step,
    steps: VecDeque<Step>,
    bytes: usize,

    // These are the view as it is played back.
    tick: u32,
    own: Option<EntityId>,
    entities: BTreeMap<EntityId, Sighting>,
    roster: Roster,
}

impl DelayLine {
    pub fn new(roster: Roster) -> Self {
        let (recorded, next, steps, bytes, tick, own, entities) = Default::default();
        Self { recorded, next, steps, bytes, tick, own, entities, roster }
    }

    /// About how much memory the steps that wait take.
    pub fn bytes(&self) -> usize {
        self.bytes + self.next.bytes
    }

    /// The tick that was played last, or 0.
    pub fn tick(&self) -> u32 {
        self.tick
    }

    /// The roster as of that tick.
    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn tell(&mut self, event: ArenaEvent) {
        let data = if let Some(arena_event::Body::Game(event)) = &event.body {
            event.data.len()
        } else {
            0
        };
        self.next.bytes += EVENT_BYTES + data;
        self.next.events.push(event);
    }

    /// Records a tick, with the events that were told since the last.
    pub fn record(&mut self, tick: u32, view: SeatView<'_>, roster: &Roster) {
        let mut step = Step { tick, own: view.controlled().0, ..std::mem::take(&mut self.next) };
        let mut all_values = view.values().peekable();
        for visible in view.entities() {
            let values = all_values.next_if(|&(id, _)| id == visible.id).map(|(_, values)| values);
            let last = self.recorded.get_mut(&visible.id).map(|(last, seen_at)| {
                *seen_at = tick;
                last
            });
            let last_values = last.as_ref().and_then(|last| last.values.as_ref());
            let has_new_values = last_values.map(Arc::as_ptr) != values.map(Arc::as_ptr);
            if has_new_values || last.is_none_or(|last| last.visible != visible) {
                let state = view.state(visible.id).expect("what is in view exists");
                let sighting = Sighting { visible, state, values: values.cloned() };
                step.bytes += values.filter(|_| has_new_values).map_or(0, |values| values.weight);
                step.changes.push((visible.id, Some(sighting.clone())));
                self.recorded.insert(visible.id, (sighting, tick));
            }
        }
        self.recorded.retain(|&id, &mut (_, seen_at)| {
            step.changes.extend((seen_at != tick).then_some((id, None)));
            seen_at == tick
        });
        let changes_roster = |event: &ArenaEvent| {
            matches!(
                event.body,
                Some(arena_event::Body::Presence(_) | arena_event::Body::Seating(_))
            )
        };
        if step.events.iter().any(changes_roster) {
            step.roster = Some(Box::new(roster.clone()));
            step.bytes += size_of_val(roster.entries());
        }
        step.bytes += size_of::<Step>() + size_of_val(&step.changes[..]);
        self.bytes += step.bytes;
        self.steps.push_back(step);
    }

    /// Plays the next step if its tick is no later than `until`, and returns its events.
    pub fn play(&mut self, until: u32) -> Option<Vec<ArenaEvent>> {
        self.steps.front().filter(|step| step.tick <= until)?;
        let Step { tick, own, changes, events, roster, bytes } = self.steps.pop_front()?;
        (self.tick, self.own, self.bytes) = (tick, own, self.bytes - bytes);
        for (id, sighting) in changes {
            match sighting {
                Some(sighting) => self.entities.insert(id, sighting),
                None => self.entities.remove(&id),
            };
        }
        roster.into_iter().for_each(|roster| self.roster = *roster);
        Some(events)
    }
}

impl<'a> View<'a> for &'a DelayLine {
    /// A spectator moves nothing, and so has no epoch.
    fn controlled(self) -> (Option<EntityId>, u32) {
        (self.own, 0)
    }

    fn entities(self) -> impl Iterator<Item = VisibleEntity> {
        self.entities.values().map(|sighting| sighting.visible)
    }

    fn state(self, id: EntityId) -> Option<State> {
        self.entities.get(&id).map(|sighting| sighting.state)
    }

    fn values(self) -> impl Iterator<Item = (EntityId, &'a Arc<Values>)> {
        self.entities.iter().filter_map(|(&id, sighting)| Some((id, sighting.values.as_ref()?)))
    }
}
