//! Runs a file of tests. A test and the rules that it tries share one engine, so the test can read
//! their state. Each step of a trial is a call of the host, which calls back into that engine.

mod arena;
mod backend;
mod scene;

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tickshard_rules::engine::{Atlas, Failure, panic_text};
use tickshard_rules::map::Map;

use crate::arena::ScriptedArena;
use crate::compile::{self, Problem, off_thread};
use crate::data::{Args, Data, Reply, values};
use crate::instance::{Instance, Services, Started, nowhere};
use crate::program::Program;
use crate::scene::ScriptedScene;
use crate::vm::Limits;

/// Each step of a trial starts another budget, so a test that steps for ever needs this limit too.
const PATIENCE: Duration = Duration::from_secs(60);

/// How one test has gone.
pub struct TestOutcome {
    /// The name that the test was given.
    pub name: String,
    /// What the test and its rules have logged.
    pub log: Vec<String>,
    /// The error and its stack, unless the test has passed.
    pub failure: Option<String>,
}

/// Runs the tests of a `file` in the `game`'s folder, whose trials can use the `maps`.
pub fn run_tests(
    game: &Path,
    file: &Path,
    maps: &Atlas,
    limits: Limits,
) -> Result<Vec<TestOutcome>, Problem> {
    let (folder, main) = compile::locate(game, file)?;
    off_thread(|| {
        let shown = |problem: Problem| Problem {
            file: folder.path(&problem.file.to_string_lossy()),
            ..problem
        };
        let program = Arc::new(
            Program::compile(compile::bundle(&folder, main.clone(), true)?).map_err(shown)?,
        );
        let load = || Started::load(&program, limits, Services::new(0));
        let names = load()
            .and_then(|mut started| started.call(Duration::ZERO, "listTests", &[], &mut nowhere));
        let names = names.and_then(Data::parse::<Vec<String>>);
        let names = names.map_err(|failure| shown(Problem::of_failure(&main, &failure)))?;
        let run = |(index, name): (u32, String)| {
            let mut log = Vec::new();
            let failure =
                load().and_then(|started| Test::run(started, maps, index, &mut log)).err();
            TestOutcome { name, log, failure }
        };
        Ok((0..).zip(names).map(run).collect())
    })
}

enum Trial {
    None,
    Arena(Box<tickshard_rules::arena::Trial<ScriptedArena>>),
    Scene(Box<tickshard_rules::scene::Trial<ScriptedScene>>),
}

struct Test<'a> {
    started: Started,
    maps: &'a Atlas,
    trial: Trial,
    began: Instant,
    /// The last failure of the rules. Its stack is of more use than that of the step which met it.
    failure: Option<String>,
}

impl<'a> Test<'a> {
    fn run(
        started: Started,
        maps: &'a Atlas,
        index: u32,
        log: &mut Vec<String>,
    ) -> Result<(), String> {
        let vm = started.vm.clone();
        let mut test =
            Self { started, maps, trial: Trial::None, began: Instant::now(), failure: None };
        let outcome = vm.call("runTest", &values![index], &mut |name, args| {
            let reply = test.answer(name, args);
            log.append(&mut test.started.services.log);
            log.extend(match &mut test.trial {
                Trial::None => Vec::new(),
                Trial::Arena(trial) => trial.log(),
                Trial::Scene(trial) => trial.log(),
            });
            reply
        });
        let is_cause = |error: &str, failure: &str| {
            failure
                .lines()
                .next()
                .is_some_and(|first| error.contains(first.get(..100).unwrap_or(first)))
        };
        outcome.map(drop).map_err(|error| {
            test.failure.filter(|failure| is_cause(&error, failure)).unwrap_or(error)
        })
    }

    fn answer(&mut self, name: &str, args: &mut Args) -> Reply {
        let Some(step) = name.strip_prefix("trial.") else {
            return match &mut self.trial {
                Trial::Arena(trial) if name != "log" => {
                    trial.rules.answer(&mut trial.arena, name, args)
                }
                Trial::Scene(trial) if name != "log" => {
                    trial.call(|rules, scene| rules.answer(scene, name, args))
                }
                _ => self.started.services.call(Duration::ZERO, name, args, &mut nowhere),
            };
        };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.step(step, args)));
        self.started.vm.refill();
        outcome.unwrap_or_else(|payload| match payload.downcast_ref() {
            Some(Failure::Error(why)) => Err(self.failure.insert(why.clone()).clone()),
            _ => Err(panic_text(&*payload).into()),
        })
    }

    fn step(&mut self, step: &str, args: &mut Args) -> Reply {
        let began = self.began;
        let go_on = move || {
            (began.elapsed() < PATIENCE).then_some(()).ok_or("the test has run for a minute")
        };
        go_on()?;
        match (step, &mut self.trial) {
            ("arena" | "scene", _) => self.start(step, args.take("options")?).map(Data::from),
            ("advance", trial) => {
                let mut left: Duration = args.take("seconds")?;
                while !left.is_zero() {
                    let span = left.min(Duration::from_secs(10));
                    match trial {
                        Trial::Arena(trial) => trial.advance(span),
                        Trial::Scene(trial) => trial.advance(span),
                        Trial::None => break,
                    }
                    left -= span;
                    go_on()?;
                }
                Ok(Data::Undefined)
            }
            (_, Trial::Arena(trial)) => arena::step(trial, step, args),
            (_, Trial::Scene(trial)) => scene::step(trial, step, args),
            (_, Trial::None) => Err("the trial has not started".into()),
        }
    }

    fn start(&mut self, kind: &str, mut options: Data) -> Result<(), String> {
        self.trial = Trial::None;
        let mut started = Started { vm: self.started.vm.clone(), services: Services::new(1) };
        let definition = started.describe()?;
        let instance = Instance::for_trial(started, definition);
        let settings = options.property::<Option<Value>>("settings")?.unwrap_or(json!({}));
        let map: Option<(&str, &Map)> = match options.property::<Option<String>>("map")? {
            None => None,
            Some(name) => {
                let found = self.maps.get_key_value(&name.to_lowercase());
                Some(
                    found
                        .map(|(name, map)| (&**name, map))
                        .ok_or(format!("the config has no map {name:?}"))?,
                )
            }
        };
        self.trial = match kind {
            "arena" => {
                Trial::Arena(arena::start(instance, (map, self.maps), &settings, options)?.into())
            }
            _ => Trial::Scene(
                scene::start(instance, map.map(|map| map.1), &settings, options)?.into(),
            ),
        };
        Ok(())
    }
}
