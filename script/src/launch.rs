//! The start of one engine, which takes about a millisecond and so is best kept off the shards.

use std::sync::{Arc, OnceLock};

use tickshard_rules::engine::{ArenaFactory, RefereeFactory, SceneFactory};

use crate::arena::ScriptedArena;
use crate::instance::{self, Instance, Started};
use crate::lockstep::ScriptedReferee;
use crate::scene::ScriptedScene;
use crate::script::Script;

/// The engine that one room, or one copy of a scene, is going to need. Another thread may
/// [`prepare`](Self::prepare) it. That only saves time: the engine is the same whoever starts it.
pub struct Launch {
    script: Arc<Script>,
    seed: u64,
    prepared: OnceLock<Result<Started, String>>,
}

impl Launch {
    /// The script's `Math.random` will follow from `seed`.
    pub fn new(script: &Arc<Script>, seed: u64) -> Self {
        Self { script: script.clone(), seed, prepared: OnceLock::new() }
    }

    /// The version that the engine runs.
    pub fn script(&self) -> &Arc<Script> {
        &self.script
    }

    /// What it was made with.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Starts the engine, and returns its memory in bytes. Returns `None` if that has been done.
    pub fn prepare(&self) -> Option<usize> {
        let started = self.prepared.get().is_none().then(|| self.start())?;
        let bytes = started.as_ref().map_or(0, |started| started.vm.memory_bytes());
        self.prepared.set(started).ok().map(|()| bytes)
    }

    /// Makes the engine the rules of an arena. If it is not prepared yet, this starts one itself.
    pub fn arena(&self) -> ArenaFactory {
        let instance = self.instance();
        ArenaFactory::new(self.script.hash(), move |arena| ScriptedArena::start(instance(), arena))
    }

    /// The same, for a lockstep room.
    pub fn referee(&self) -> RefereeFactory {
        let instance = self.instance();
        let hash = self.script.hash();
        RefereeFactory::new(hash, move |game| ScriptedReferee::start(instance(), game))
    }

    /// The same, for a copy of a scene.
    pub fn scene(&self) -> SceneFactory {
        let instance = self.instance();
        SceneFactory::new(move |scene| ScriptedScene::start(instance(), scene))
    }

    fn start(&self) -> Result<Started, String> {
        Started::new(&self.script.program, self.script.limits, self.seed)
    }

    /// A failure is held back until the rules are made, where it ends the room like any other.
    fn instance(&self) -> impl Fn() -> Instance + use<> {
        let started = self.prepared.get().cloned().unwrap_or_else(|| self.start());
        let script = self.script.clone();
        move || match started.clone() {
            Ok(started) => Instance::of(&script, started),
            Err(failure) => instance::fail(&script.cost, failure),
        }
    }
}
