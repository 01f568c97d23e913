//! One room's arena together with its rules, as a live room and a replay drive it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::{self, arena_event};

use super::boundary::{Boundary, Budget, Failure};
use super::checkpoint::{Loader, Saver};
use crate::SeatId;
use crate::arena::outcome::Outcome;
use crate::arena::views::SeatView;
use crate::arena::{Arena, ArenaRules, Refusal, StateError, tick};
use crate::backend::exchange::{CallReply, Outgoing};
use crate::map::Atlas;
use crate::registry::{ArenaFactory, MakeArena};

/// An arena and its rules. Its state follows from the records of the room's log alone,
/// which is why a replay of those comes to the same result.
pub struct ArenaRunner {
    arena: Arena,
    rules: Boundary<MakeArena, dyn ArenaRules>,
}

impl ArenaRunner {
    /// An empty arena, which needs a [factory](Self::set_factory) before its first tick.
    pub fn new(roster: &wire::Roster, atlas: Atlas, budget: Budget) -> Self {
        Self { arena: Arena::new(roster, atlas), rules: Boundary::new(budget) }
    }

    /// Says what makes the rules. The first tick does that, so that they can read the loadouts.
    pub fn set_factory(&mut self, factory: &ArenaFactory) {
        self.rules.set_factory(factory);
    }

    /// Calls rules that are known to be an `R`. Like [`seat`](Self::seat), this begins a tick.
    pub fn call_as<R: ArenaRules, T>(
        &mut self,
        call: impl FnOnce(&mut R, &mut Arena) -> T,
    ) -> Result<T, Failure> {
        self.rules.call(&mut self.arena, |rules, arena| {
            tick::open(arena);
            call((rules as &mut dyn Any).downcast_mut().expect("the rules are an `R`"), arena)
        })
    }

    /// Stores what a seat's client sent with *ready*.
    pub fn set_loadout(&mut self, seat: SeatId, loadout: &[u8]) {
        self.arena.player_mut(seat).loadout = Some(loadout.into());
    }

    /// Stores the data and the account of one of the roster's seats.
    pub fn set_seat_data(&mut self, record: &wire::SeatData) {
        self.arena.player_mut(SeatId(record.seat as u16)).describe(&record.account, &record.data);
    }

    /// Asks whether a newcomer may have a seat. Before the first tick there are no rules to object.
    pub fn admit(&mut self, seating: &wire::Seating) -> Result<Result<(), Refusal>, Failure> {
        if self.ticks() == 0 {
            return Ok(Ok(()));
        }
        self.rules.call(&mut self.arena, |rules, arena| tick::admit(arena, rules, seating))
    }

    /// Gives a newcomer its seat. Once the room runs, this begins a tick, and [`tick`](Self::tick)
    /// has to follow before any client is sent the state.
    pub fn seat(&mut self, seating: &wire::Seating) -> Result<(), Failure> {
        if self.ticks() == 0 || self.rules.has_failed() {
            self.arena.seat_player(seating);
            return Ok(());
        }
        self.rules.call(&mut self.arena, |rules, arena| tick::seat(arena, rules, seating))
    }

    /// Tells the rules of an input from the backend, and returns their reply if it is a call. Like
    /// [`seat`](Self::seat), this begins a tick. Before the first tick, only settings are of use.
    pub fn deliver(&mut self, input: &wire::BackendInput) -> Result<Option<CallReply>, Failure> {
        if self.ticks() == 0 {
            self.arena.exchange.receive(input);
            return Ok(None);
        }
        self.rules.call(&mut self.arena, |rules, arena| tick::deliver(arena, rules, input))
    }

    /// Takes the events and the questions that the rules have made. Call it after a tick that has
    /// not failed.
    pub fn take_outgoing(&mut self) -> Vec<Arc<Outgoing>> {
        std::mem::take(&mut self.arena.exchange.unsent)
    }

    /// The events and the questions whose outcomes the rules have yet to hear.
    pub fn waiting(&self) -> impl Iterator<Item = &Arc<Outgoing>> {
        self.arena.exchange.waiting()
    }

    /// Saves the arena and its rules between two ticks. Returns false if the rules cannot be saved.
    pub fn save(&mut self, to: &mut Saver) -> bool {
        let Ok(Some(saved)) = self.rules.call(&mut self.arena, |rules, _| rules.save()) else {
            return false;
        };
        self.arena.save(to);
        to.put(&bytes::Bytes::from(saved));
        true
    }

    /// Takes that into a runner which has run the same room's first tick.
    pub fn restore(&mut self, from: &mut Loader<'_>) -> Result<(), String> {
        self.arena.restore(from)?;
        let saved = from.take()?;
        let restored = self.rules.call(&mut self.arena, |rules, _| rules.restore(saved));
        restored.map_err(|failure| failure.to_string())?
    }

    /// Takes the lines that the rules have logged.
    pub fn take_log(&mut self) -> Vec<String> {
        self.arena.logbook.take()
    }

    /// Runs one tick, as one call into the rules. After a failure the room has to be aborted.
    pub fn tick(&mut self, record: &wire::ArenaTick) -> Result<(), Failure> {
        self.rules.call(&mut self.arena, |rules, arena| tick::run(arena, rules, record))
    }

    /// How long the last tick took, if that was over the budget.
    pub fn take_overrun(&mut self) -> Option<Duration> {
        self.rules.take_overrun()
    }

    /// Takes the first error that the rules have had from `set` since the last call.
    pub fn take_error(&mut self) -> Option<StateError> {
        self.arena.error.take()
    }

    /// The kinds for which the rules have declared named fields.
    pub fn schema(&self) -> Vec<wire::KindSchema> {
        self.arena.fields.schema()
    }

    /// The name of each map that the rules have had. The last is the one in use.
    pub fn map_names(&self) -> &[String] {
        &self.arena.ground.names
    }

    /// The event that tells a client which doors are shut, unless none has ever been.
    pub fn doors_event(&self) -> Option<arena_event::Body> {
        self.arena.ground.doors_event()
    }

    /// The same, if a door has changed since the last call.
    pub fn take_doors_event(&mut self) -> Option<arena_event::Body> {
        self.arena.ground.take_doors_event()
    }

    /// Takes the events that the ticks have made, each with the seat that is to get it.
    pub fn drain_events(&mut self) -> impl Iterator<Item = (SeatId, arena_event::Body)> {
        self.arena.events.drain(..)
    }

    /// How many ticks have run.
    pub fn ticks(&self) -> u32 {
        self.arena.clock.closed_ticks()
    }

    /// Whether the rules have locked the room, and the JSON that they have published.
    pub fn notice(&self) -> (bool, &str) {
        (self.arena.is_locked, &self.arena.published)
    }

    /// What the rules have given as the outcome so far.
    pub fn outcome(&self) -> &Outcome {
        &self.arena.outcome
    }

    /// A checksum of the state, by which a replay can tell that it ran the same.
    pub fn checksum(&self) -> u32 {
        self.arena.checksum()
    }

    /// The arena, as the rules can read it.
    pub fn arena(&self) -> &Arena {
        &self.arena
    }

    /// What a seat's client may be sent.
    #[inline]
    pub fn seat_view(&self, seat: SeatId) -> SeatView<'_> {
        self.arena.seat_view(seat)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;
    use crate::Rules;
    use crate::arena::Command;

    /// Rules that run a function at each tick, and panic when they are dropped.
    struct EachTick(fn(&mut Arena));

    impl ArenaRules for EachTick {
        fn command(&mut self, _: &mut Arena, _: &Command<'_>) {}

        fn tick(&mut self, arena: &mut Arena) {
            self.0(arena);
        }
    }

    impl Drop for EachTick {
        fn drop(&mut self) {
            panic!("dropped");
        }
    }

    fn runner(each_tick: fn(&mut Arena), budget: Budget) -> ArenaRunner {
        let rules = Rules::default().arena("test", "7", move |_| EachTick(each_tick));
        let roster = wire::Roster { frame_hz: 30, ..Default::default() };
        let mut runner = ArenaRunner::new(&roster, Atlas::default(), budget);
        runner.set_factory(ArenaFactory::find(&rules, "test").unwrap());
        runner
    }

    #[test]
    fn rules_that_have_panicked_are_not_called_again() {
        let mut runner = runner(|_| panic!("{}", "x".repeat(500)), Budget::unlimited());
        let failure = runner.tick(&Default::default()).unwrap_err();
        assert_eq!(failure.to_string(), format!("the rules panicked: {}", "x".repeat(120)));
        assert_eq!(runner.tick(&Default::default()), Err(failure));
        assert_eq!(runner.ticks(), 1);
    }

    #[test]
    fn a_raised_failure_keeps_its_type() {
        let mut runner = runner(|_| Failure::Error("no".into()).raise(), Budget::unlimited());
        assert_eq!(runner.tick(&Default::default()), Err(Failure::Error("no".into())));
    }

    #[test]
    fn a_tick_over_the_budget_counts_and_is_reported_once() {
        let millis = AtomicU64::new(0);
        let stopwatch =
            Arc::new(move || Duration::from_millis(millis.fetch_add(50, Ordering::Relaxed)));
        let budget = Budget::new(stopwatch, Duration::from_millis(33));
        let mut runner = runner(|arena| arena.finish(b"done"), budget);
        assert_eq!(runner.tick(&Default::default()), Ok(()));
        assert_eq!(runner.outcome().result.as_deref(), Some(&b"done"[..]));
        let overruns = [runner.take_overrun(), runner.take_overrun()];
        assert_eq!(overruns, [Some(Duration::from_millis(50)), None]);
    }
}
