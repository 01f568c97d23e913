//! A script as it runs for one room or one copy of a scene: its engine, and what outlasts that engine
//! in a reload.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tickshard_rules::engine::{Failure, Loader, Random, Saver};

use crate::cost::{Cost, Meter};
use crate::data::{Args, Data, Reply, values};
use crate::definition::Definition;
use crate::program::Program;
use crate::script::Script;
use crate::timers::Timers;
use crate::vm::{Host, Limits, Vm};

/// A call keeps so many lines for the log, which is more than the room's own limit lets through.
const MAX_LINES: usize = 1000;
const LINE_CHARS: usize = 2000;
/// A larger heap would take too much of a tick to save, and too much of its own limit.
const MOST_SAVED_BYTES: usize = 4 << 20;
/// After a checkpoint has failed, this many are left out.
const SAVES_SKIPPED: u32 = 30;

/// The part of the host that is the same for every kind of rules.
#[derive(Clone)]
pub struct Services {
    random: Random,
    timers: Timers,
    pub log: Vec<String>,
}

impl Services {
    pub fn new(seed: u64) -> Self {
        // The room's own numbers come from the same seed, and must not be repeated here.
        Self { random: Random::new(!seed), timers: Timers::default(), log: Vec::new() }
    }

    /// Answers a script's call at the game's time `now`, or passes it on to `place`.
    pub fn call(
        &mut self,
        now: Duration,
        name: &str,
        args: &mut Args,
        place: &mut Host<'_>,
    ) -> Reply {
        Ok(match name {
            "mathRandom" => ((self.random.bits() >> 11) as f64 / (1u64 << 53) as f64).into(),
            "log" => {
                let line = args.take::<String>("line")?.chars().take(LINE_CHARS).collect();
                self.log.extend((self.log.len() < MAX_LINES).then_some(line)).into()
            }
            "encode" => Data::Bytes(args.take::<String>("text")?.into()),
            "decode" => {
                String::from_utf8_lossy(&args.take_with("bytes", Data::bytes)?).into_owned().into()
            }
            "parse" => {
                let json = serde_json::from_slice::<Value>(&args.take_with("bytes", Data::bytes)?);
                json.ok().as_ref().into()
            }
            "setTimer" => {
                let (id, span) = (args.take("timer")?, args.take("seconds")?);
                self.timers.set(now, id, span, args.take("repeats")?)?.into()
            }
            "cancelTimer" => self.timers.cancel(args.take("timer")?).into(),
            _ => return place(name, args),
        })
    }
}

/// The host of a script that has no arena or scene to act on.
pub fn nowhere(_: &str, _: &mut Args) -> Reply {
    Err("this can only be called from a callback of an arena or a scene".into())
}

/// An engine whose first lines have run, and whose rules have yet to start.
#[derive(Clone)]
pub struct Started {
    pub vm: Arc<Vm>,
    pub services: Services,
}

impl Started {
    pub fn new(program: &Arc<Program>, limits: Limits, seed: u64) -> Result<Self, String> {
        let mut started = Self::load(program, limits, Services::new(seed))?;
        started.call(Duration::ZERO, "choose", &[], &mut nowhere)?;
        Ok(started)
    }

    /// Runs the first lines, and does not yet look for rules among the exports.
    pub fn load(
        program: &Arc<Program>,
        limits: Limits,
        mut services: Services,
    ) -> Result<Self, String> {
        let host = &mut |name: &str, args: &mut Args| {
            services.call(Duration::ZERO, name, args, &mut nowhere)
        };
        Ok(Self { vm: Arc::new(Vm::start(program, limits, host)?), services })
    }

    pub fn describe(&mut self) -> Result<Definition, String> {
        self.call(Duration::ZERO, "describe", &[], &mut nowhere)?.parse()
    }

    pub fn call(
        &mut self,
        now: Duration,
        entry: &str,
        arguments: &[Data],
        place: &mut Host<'_>,
    ) -> Reply {
        self.vm.call(entry, arguments, &mut |name, args| self.services.call(now, name, args, place))
    }
}

pub struct Instance {
    started: Started,
    pub definition: Arc<Definition>,
    meter: Meter,
    saves_to_skip: u32,
    /// A version is listed for as long as something holds it. A trial has none.
    _script: Option<Arc<Script>>,
}

impl Instance {
    pub fn of(script: &Arc<Script>, started: Started) -> Self {
        let (definition, meter) = (script.definition.clone(), Meter::new(script.cost.clone()));
        Self { started, definition, meter, saves_to_skip: 0, _script: Some(script.clone()) }
    }

    pub fn for_trial(started: Started, definition: Definition) -> Self {
        Self {
            started,
            definition: definition.into(),
            meter: Meter::new(Arc::default()),
            saves_to_skip: 0,
            _script: None,
        }
    }

    pub fn has(&self, callback: &str) -> bool {
        self.definition.callbacks.contains(callback)
    }

    /// Gives the script another budget.
    pub fn refill(&mut self) {
        self.started.vm.refill();
        self.meter.report(self.started.vm.memory_bytes());
    }

    /// Calls the script. Pass an error to [`fail`](Self::fail) once the log has been taken.
    pub fn call(
        &mut self,
        now: Duration,
        entry: &str,
        arguments: &[Data],
        place: &mut Host<'_>,
    ) -> Reply {
        let began = Instant::now();
        let reply = self.started.call(now, entry, arguments, place);
        self.meter.time += began.elapsed();
        reply
    }

    /// Answers a call that has reached the host of a test, and not that of these rules.
    pub fn answer(
        &mut self,
        now: Duration,
        name: &str,
        args: &mut Args,
        place: &mut Host<'_>,
    ) -> Reply {
        self.started.services.call(now, name, args, place)
    }

    pub fn take_log(&mut self) -> Vec<String> {
        std::mem::take(&mut self.started.services.log)
    }

    pub fn take_due_timers(&mut self, now: Duration) -> Vec<u64> {
        self.started.services.timers.take_due(now)
    }

    /// Ends the room, or the copy of the scene.
    pub fn fail(&self, why: String) -> ! {
        fail(&self.meter.cost, why)
    }

    /// Moves the state and the timers into an engine that runs `script`. If they cannot be moved, this
    /// version goes on, the log says why, and this returns false.
    pub fn reload(&mut self, now: Duration, script: &Arc<Script>) -> bool {
        self.refill();
        let (version, outcome) = (&script.hash()[..8], self.successor(now, script));
        let has_reloaded = outcome.is_ok();
        match outcome {
            Ok(started) => *self = Self::of(script, started),
            Err(why) if self.started.vm.pardon() => {
                let line =
                    format!("version {version} of {} cannot take over here: {why}", script.name());
                script.cost.note_refusal(&line);
                self.started.services.log.push(line);
            }
            Err(why) => self.fail(why),
        }
        self.refill();
        has_reloaded
    }

    /// Returns all that the script has changed since its first lines ran. If that cannot be done, the
    /// log says why.
    pub fn save(&mut self) -> Option<Vec<u8>> {
        if self.saves_to_skip > 0 {
            self.saves_to_skip -= 1;
            return None;
        }
        self.refill();
        let json = match self.started.vm.memory_bytes() {
            ..MOST_SAVED_BYTES => self.call(Duration::ZERO, "checkpoint", &[], &mut nowhere),
            _ => Err("it has over 4 MiB".into()),
        };
        let (json, mut saver) = (json.and_then(Data::parse::<String>), Saver::default());
        match &json {
            Ok(json) => {
                saver.put(&(json, &self.started.services.random, &self.started.services.timers))
            }
            Err(why) if self.started.vm.pardon() => {
                let line =
                    format!("a rebuild would be slow, since the script cannot be saved: {why}");
                self.started.services.log.push(line);
                self.saves_to_skip = SAVES_SKIPPED;
            }
            Err(why) => self.fail(why.clone()),
        }
        self.refill();
        json.is_ok().then_some(saver.0)
    }

    /// Takes that into an engine which runs the same script.
    pub fn restore(&mut self, saved: &[u8]) -> Result<(), String> {
        let (json, services): (&str, _);
        services = &mut self.started.services;
        (json, services.random, services.timers) = Loader(saved).take()?;
        self.refill();
        self.call(Duration::ZERO, "fromCheckpoint", &values![json], &mut nowhere)?;
        self.refill();
        Ok(())
    }

    fn successor(&mut self, now: Duration, script: &Script) -> Result<Started, String> {
        if !script.definition.declarations.is_like(&self.definition.declarations) {
            return Err("it has other kinds or fields, and the clients have been told these".into());
        }
        let saved = self.call(now, "save", &[], &mut nowhere)?;
        let mut next =
            Started::load(&script.program, script.limits, self.started.services.clone())?;
        for (entry, arguments) in
            [("choose", &[][..]), ("prepare", &[]), ("restore", &values![saved])]
        {
            next.call(now, entry, arguments, &mut nowhere)?;
        }
        Ok(next)
    }
}

pub fn fail(cost: &Cost, why: String) -> ! {
    cost.note_failure(&why);
    Failure::Error(why).raise()
}
