//! A script as the rules of an arena. This is the way in, and `calls` is the way back out.

pub(crate) mod calls;
mod fields;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tickshard_rules::arena::{Arena, ArenaRules, Command, EndReason, Hit, Player, Presence};
use tickshard_rules::backend::{BackendError, Event, Question};
use tickshard_rules::{EntityId, Position, SeatId};

pub(crate) use fields::Declarations;

use crate::data::{Args, Data, Reply, values};
use crate::instance::Instance;
use crate::place;
use crate::script::Script;

/// The script's handles are swept once it has spawned this many entities, and as many as were alive.
const SWEEP_AFTER: u32 = 256;

/// One room's script.
pub struct ScriptedArena {
    /// A script can change its own state even while the arena is only read.
    instance: RefCell<Instance>,
    /// The time of the tick whose budget is being spent.
    tick: Duration,
    spawns_until_sweep: u32,
}

impl ScriptedArena {
    pub(crate) fn start(instance: Instance, arena: &mut Arena) -> Self {
        instance.definition.declarations.apply(arena);
        let mut rules =
            Self { instance: instance.into(), tick: arena.time(), spawns_until_sweep: SWEEP_AFTER };
        rules.enter(arena, "prepare", &[]);
        rules.enter(arena, "start", &[]);
        rules
    }

    /// Goes on with another version of the script, as a tick begins. Returns false if that version
    /// cannot take the state over, and then this one goes on.
    pub fn reload(&mut self, arena: &mut Arena, script: &Arc<Script>) -> bool {
        let instance = self.instance.get_mut();
        let has_reloaded = instance.reload(arena.time(), script);
        instance.take_log().iter().for_each(|line| arena.log(line));
        if has_reloaded {
            self.tell(arena, "reloaded", || []);
        }
        has_reloaded
    }

    /// Answers a call that a test makes of the arena between two ticks.
    pub(crate) fn answer(&mut self, arena: &mut Arena, name: &str, args: &mut Args) -> Reply {
        let instance = self.instance.get_mut();
        let definition = instance.definition.clone();
        instance.answer(arena.time(), name, args, &mut |name, args| {
            calls::change(arena, &definition.declarations, name, args)
        })
    }

    /// Calls a callback, if the script has it.
    fn tell<const N: usize>(
        &mut self,
        arena: &mut Arena,
        callback: &str,
        arguments: impl FnOnce() -> [Data; N],
    ) -> Data {
        let has_it = self.instance.get_mut().has(callback);
        if has_it { self.enter(arena, callback, &arguments()) } else { Data::Undefined }
    }

    fn enter(&mut self, arena: &mut Arena, entry: &str, arguments: &[Data]) -> Data {
        if std::mem::replace(&mut self.tick, arena.time()) != arena.time() {
            self.instance.get_mut().refill();
            if self.spawns_until_sweep == 0 {
                let living: u32 = self.enter(arena, "sweep", &[]).parse().unwrap_or_default();
                self.spawns_until_sweep = living.max(SWEEP_AFTER);
                self.instance.get_mut().refill();
            }
        }
        let (instance, spawns) = (self.instance.get_mut(), &mut self.spawns_until_sweep);
        let definition = instance.definition.clone();
        let reply = instance.call(self.tick, entry, arguments, &mut |name, args| {
            *spawns = spawns.saturating_sub((name == "spawn").into());
            calls::change(arena, &definition.declarations, name, args)
        });
        instance.take_log().iter().for_each(|line| arena.log(line));
        reply.unwrap_or_else(|why| instance.fail(why))
    }
}

impl ArenaRules for ScriptedArena {
    fn command(&mut self, arena: &mut Arena, command: &Command<'_>) {
        self.tell(arena, "command", || {
            let [seen, made, unlimited, target] = command.act(EntityId(0)).times_and_target();
            values![
                command.seat.0,
                command.number as f64,
                command.data,
                seen,
                made,
                unlimited,
                target
            ]
        });
    }

    fn tick(&mut self, arena: &mut Arena) {
        for timer in self.instance.get_mut().take_due_timers(arena.time()) {
            self.enter(arena, "timer", &values![timer as f64]);
        }
        self.tell(arena, "tick", || []);
    }

    fn presence(&mut self, arena: &mut Arena, seat: SeatId, presence: Presence) {
        self.tell(arena, "presence", || values![seat.0, presence]);
    }

    fn admit(
        &self,
        arena: &Arena,
        newcomer: &Player,
        replaces: Option<SeatId>,
    ) -> Result<(), String> {
        let mut instance = self.instance.borrow_mut();
        if !instance.has("admit") {
            let why = "they take only replacements, since they have no `admit`";
            return replaces.map(drop).ok_or_else(|| why.into());
        }
        instance.refill();
        let arguments = values![calls::occupant(newcomer), replaces.map(|seat| seat.0)];
        let definition = instance.definition.clone();
        let read = &mut |name: &str, args: &mut Args| {
            calls::read(arena, &definition.declarations, name, args)
        };
        let refusal = instance
            .call(arena.time(), "admit", &arguments, read)
            .and_then(Data::parse::<Option<String>>);
        refusal.unwrap_or_else(|why| instance.fail(why)).map_or(Ok(()), Err)
    }

    fn joined(&mut self, arena: &mut Arena, seat: SeatId, replaced: Option<&Player>) {
        self.tell(arena, "joined", || values![seat.0, replaced.map(calls::occupant)]);
    }

    fn ending(&mut self, arena: &mut Arena, reason: EndReason) {
        self.tell(arena, "ending", || values![reason]);
    }

    fn arrived(&mut self, arena: &mut Arena, entity: EntityId) {
        self.tell(arena, "arrived", || values![entity.0]);
    }

    fn unreachable(&mut self, arena: &mut Arena, entity: EntityId) {
        self.tell(arena, "unreachable", || values![entity.0]);
    }

    fn path_found(&mut self, arena: &mut Arena, token: u64, path: Option<&[Position]>) {
        self.tell(arena, "pathFound", || values![token as f64, place::path(path)]);
    }

    fn impact(&mut self, arena: &mut Arena, bullet: EntityId, shooter: EntityId, hit: Hit) {
        self.tell(arena, "impact", || values![bullet.0, shooter.0, calls::hit(hit)]);
    }

    fn claimed(&mut self, arena: &mut Arena, object: EntityId, winner: EntityId) {
        self.tell(arena, "claimed", || values![object.0, winner.0]);
    }

    fn entered_view(&mut self, arena: &mut Arena, seat: SeatId, entity: EntityId) {
        self.tell(arena, "enteredView", || values![seat.0, entity.0]);
    }

    fn exited_view(&mut self, arena: &mut Arena, seat: SeatId, entity: EntityId) {
        self.tell(arena, "exitedView", || values![seat.0, entity.0]);
    }

    fn stored(&mut self, arena: &mut Arena, event: &Event) {
        self.tell(arena, "stored", || [place::event(event)]);
    }

    fn not_stored(&mut self, arena: &mut Arena, event: &Event, why: BackendError) {
        self.tell(arena, "notStored", || [place::event(event), place::backend_error(&why)]);
    }

    fn answered(
        &mut self,
        arena: &mut Arena,
        question: &Question,
        answer: Result<Value, BackendError>,
    ) {
        self.tell(arena, "answered", || [place::question(question), place::answer(answer)]);
    }

    fn called(&mut self, arena: &mut Arena, kind: &str, data: &Value) -> Result<Value, String> {
        place::call_reply(self.tell(arena, "called", || values![kind, data]))
    }

    fn settings_changed(&mut self, arena: &mut Arena) {
        self.enter(arena, "settingsChanged", &[]);
    }

    fn save(&self) -> Option<Vec<u8>> {
        self.instance.borrow_mut().save()
    }

    fn restore(&mut self, saved: &[u8]) -> Result<(), String> {
        self.instance.get_mut().restore(saved)
    }
}
