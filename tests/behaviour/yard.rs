//! What the tests of arenas share: rules that a test scripts, and clients for them. Seat n has entity
//! n + 1, a ball of radius 0.5 at x = 10 n, and phone n.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickshard::Config;
use tickshard::rules::arena::{
    Arena, ArenaRules, Command, EndReason, Hit, Movement, Player, Presence, Shape, Spawn, Targets,
};
use tickshard::rules::{EntityId, Position, Rules, SeatId};
use tickshard::sim::{Impairment, Rerun, Sim};
use tickshard_client::arena::{self, ArenaClient, CommandId, Entity, Event};

use crate::battle::Battle;
use crate::ms;

pub const STEP: f32 = 0.25;

type Job = Box<dyn FnMut(&mut Arena) -> bool + Send>;

/// What the test and the rules share.
#[derive(Default)]
pub struct Script {
    /// Each runs every tick for as long as it returns true.
    jobs: Vec<Job>,
    /// What the rules were called with, and what came of shots.
    log: Vec<String>,
    /// It runs when the rules are made, after the heroes are spawned.
    setup: Option<fn(&mut Arena)>,
    last_word: Option<fn(&mut Arena)>,
}

struct Scripted(Arc<Mutex<Script>>);

impl Scripted {
    fn note(&self, line: String) {
        self.0.lock().unwrap().log.push(line);
    }
}

pub fn hero(seat: usize) -> EntityId {
    EntityId(seat as u32 + 1)
}

fn describe(hit: Option<Hit>) -> String {
    hit.map_or("miss".into(), |hit| hit.entity.map_or("wall".into(), |it| format!("hit {it}")))
}

impl ArenaRules for Scripted {
    /// Commands are words: `up`, `shoot X Z`, `launch X Z` with a velocity, `claim ID` and `panic`.
    fn command(&mut self, arena: &mut Arena, command: &Command) {
        let (me, text) = (hero(command.seat.index()), String::from_utf8_lossy(command.data));
        let (act, at) = (command.act(me), arena.entity(me).unwrap().position());
        let number = |index| text.split(' ').nth(index).unwrap().parse::<f32>().unwrap();
        match text.split(' ').next().unwrap() {
            "up" => _ = arena.move_to(me, [at[0], 0.0, at[2] + STEP]),
            "shoot" => self.note(describe(arena.shoot(
                act,
                at,
                [number(1), 0.0, number(2)],
                Targets::Enemies,
            ))),
            "launch" => {
                let bullet = arena.spawn(Spawn::new(9, at));
                arena.launch(
                    act,
                    bullet,
                    [number(1), 0.0, number(2)],
                    Duration::from_secs(1),
                    Targets::Enemies,
                );
            }
            "claim" => _ = arena.claim(act, EntityId(number(1) as u32), 30.0),
            "panic" => panic!("asked to"),
            _ => {}
        }
    }

    fn tick(&mut self, arena: &mut Arena) {
        let mut jobs = std::mem::take(&mut self.0.lock().unwrap().jobs);
        jobs.retain_mut(|job| job(arena));
        self.0.lock().unwrap().jobs = jobs;
    }

    fn presence(&mut self, _: &mut Arena, seat: SeatId, presence: Presence) {
        self.note(format!("seat {seat} {presence:?}"));
    }

    fn admit(&self, _: &Arena, newcomer: &Player, _: Option<SeatId>) -> Result<(), String> {
        newcomer.data["refuse"].as_str().map_or(Ok(()), |why| Err(why.into()))
    }

    fn joined(&mut self, arena: &mut Arena, seat: SeatId, replaced: Option<&Player>) {
        self.note(format!("seat {seat} joined for {:?}", replaced.map(|player| player.player.0)));
        if replaced.is_none() {
            spawn_hero(arena, seat);
        }
    }

    fn ending(&mut self, arena: &mut Arena, _: EndReason) {
        let last_word = self.0.lock().unwrap().last_word;
        last_word.into_iter().for_each(|say| say(arena));
    }

    fn impact(&mut self, _: &mut Arena, _: EntityId, _: EntityId, hit: Hit) {
        self.note(describe(Some(hit)));
    }

    fn claimed(&mut self, _: &mut Arena, _: EntityId, winner: EntityId) {
        self.note(format!("won by {winner}"));
    }

    fn entered_view(&mut self, _: &mut Arena, seat: SeatId, entity: EntityId) {
        self.note(format!("enter {entity} for {seat}"));
    }

    fn exited_view(&mut self, _: &mut Arena, seat: SeatId, entity: EntityId) {
        self.note(format!("exit {entity} for {seat}"));
    }
}

fn spawn_hero(arena: &mut Arena, seat: SeatId) {
    let spawn = Spawn::new(1, [10.0 * f32::from(seat.0), 0.0, 0.0]);
    let entity = arena.spawn(spawn.owner(seat).shape(Shape::Sphere(0.5)));
    arena.control(seat, entity, Movement::Rules);
}

pub fn rules(script: Arc<Mutex<Script>>, version: &str) -> Rules {
    Rules::default().arena("test", version, move |arena| {
        arena.seats().for_each(|seat| spawn_hero(arena, seat));
        let setup = script.lock().unwrap().setup;
        setup.into_iter().for_each(|setup| setup(arena));
        Scripted(script.clone())
    })
}

pub struct Yard {
    battle: Battle,
    script: Arc<Mutex<Script>>,
    pub busy_us: Arc<AtomicU64>,
}

impl Deref for Yard {
    type Target = Battle;

    fn deref(&self) -> &Battle {
        &self.battle
    }
}

impl DerefMut for Yard {
    fn deref_mut(&mut self) -> &mut Battle {
        &mut self.battle
    }
}

impl Yard {
    /// A room that nobody has joined.
    pub fn created(settings: &str, sides: &[u32]) -> Self {
        let (script, busy_us) = (Arc::default(), Arc::default());
        let config = Config::from_toml(&format!("[rooms.test]\n{settings}")).unwrap();
        let sim = Sim::with_rules(&config, rules(Arc::clone(&script), "1"), Arc::clone(&busy_us));
        Self { battle: Battle::on(sim, "test", sides), script, busy_us }
    }

    /// A room that has run for a second, with these one-way delays in milliseconds, by seat.
    pub fn running(settings: &str, sides: &[u32], delays: &[u64]) -> Self {
        let mut yard = Self::created(settings, sides);
        for seat in 0..sides.len() {
            let phone = yard.enter(seat);
            yard.arena_peers[phone].impair(Impairment {
                delay: ms(delays.get(seat).copied().unwrap_or(0)),
                ..Default::default()
            });
        }
        yard.pass(ms(2000));
        yard.log();
        yard
    }

    /// A room that has run for a second, whose rules have called `setup` as they were made.
    pub fn set_up(settings: &str, sides: &[u32], setup: fn(&mut Arena)) -> Self {
        let mut yard = Self::created(settings, sides);
        yard.script.lock().unwrap().setup = Some(setup);
        (0..sides.len()).for_each(|seat| _ = yard.enter(seat));
        yard.pass(ms(1000));
        yard.log();
        yard
    }

    pub fn set_last_word(&mut self, last_word: fn(&mut Arena)) {
        self.script.lock().unwrap().last_word = Some(last_word);
    }

    /// Runs the replay again, with the same setup and last word but none of the jobs.
    pub fn rerun(&self) -> Rerun {
        let Script { setup, last_word, .. } = *self.script.lock().unwrap();
        let script = Arc::new(Mutex::new(Script { setup, last_word, ..Script::default() }));
        Rerun::of(&std::fs::read(self.disk.path(self.id)).unwrap(), &rules(script, "1")).unwrap()
    }

    /// How a phone's link has ended.
    pub fn link_end(&self, phone: usize) -> Option<EndReason> {
        match self.arena_peers[phone].events.last() {
            Some(Event::Ended { reason, .. }) => Some(*reason),
            _ => None,
        }
    }

    /// A named field of an entity's newest state.
    pub fn field(&mut self, phone: usize, entity: EntityId, name: &str) -> Option<arena::Value> {
        let client = self.fighter(phone);
        client.field(&client.latest(entity)?, name)
    }

    /// A new client for a seat.
    pub fn enter(&mut self, seat: usize) -> usize {
        let token = self.tokens[seat].clone();
        let phone = self.join_arena(&token);
        self.fighter(phone).ready(&[]).unwrap();
        phone
    }

    pub fn fighter(&mut self, phone: usize) -> &mut ArenaClient {
        &mut self.arena_peers[phone].client
    }

    /// Lets time pass, with `game` called for each command that a client is to send.
    pub fn play(&mut self, span: Duration, mut game: impl FnMut(usize, &mut ArenaClient)) {
        let end = self.now + span;
        while self.now < end {
            self.turn();
            let now = self.now;
            for (index, phone) in self.arena_peers.iter_mut().enumerate().filter(|it| it.1.runs) {
                (0..phone.client.advance(now)).for_each(|_| game(index, &mut phone.client));
            }
        }
    }

    pub fn pass(&mut self, span: Duration) {
        self.play(span, |_, _| {});
    }

    pub fn send(&mut self, phone: usize, command: &str) -> CommandId {
        self.fighter(phone).send_command(arena::Command::new(command.as_bytes())).unwrap()
    }

    /// Has the rules do this in every tick from now on.
    pub fn always(&mut self, mut job: impl FnMut(&mut Arena) + Send + 'static) {
        self.script.lock().unwrap().jobs.push(Box::new(move |arena| (job(arena), true).1));
    }

    /// Has the rules do this in their next tick, and waits for that.
    pub fn once<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&mut Arena) -> T + Send + 'static,
    ) -> T {
        let ((sender, answer), mut job) = (std::sync::mpsc::channel(), Some(job));
        self.script
            .lock()
            .unwrap()
            .jobs
            .push(Box::new(move |arena| sender.send(job.take().unwrap()(arena)).is_err()));
        for _ in 0..1000 {
            self.pass(ms(1));
            if let Ok(answer) = answer.try_recv() {
                return answer;
            }
        }
        panic!("the rules do not tick")
    }

    pub fn position(&mut self, entity: EntityId) -> Position {
        self.once(move |arena| arena.entity(entity).unwrap().position())
    }

    /// How many of the rules exist. The test and the registry hold the script too.
    pub fn live_rules(&self) -> usize {
        Arc::strong_count(&self.script) - 2
    }

    pub fn log(&mut self) -> Vec<String> {
        std::mem::take(&mut self.script.lock().unwrap().log)
    }

    pub fn shown(&mut self, phone: usize, entity: EntityId) -> Option<Entity> {
        self.fighter(phone).entities().find(|it| it.id == entity)
    }

    pub fn events(&mut self, phone: usize) -> Vec<Event> {
        std::mem::take(&mut self.arena_peers[phone].events)
    }
}
