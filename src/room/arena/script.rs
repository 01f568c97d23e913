//! The script of a live arena: when its engine starts, when a new version takes over, and what the
//! replay needs of each.

use std::sync::Arc;

use tickshard_rules::engine::ArenaRunner;
use tickshard_script::{Launch, Script, ScriptedArena};

use crate::room::io::RoomIo;
use crate::room::log::RoomLog;

pub struct ArenaScript {
    first: Arc<Script>,
    /// The version that has taken over from the first, if one has.
    reloaded: Option<Arc<Script>>,
    /// This is taken when the room gets its engine.
    launch: Option<Arc<Launch>>,
    /// A later version, and the tick from which it is to run.
    next: Option<(Arc<Script>, u32)>,
}

impl ArenaScript {
    pub fn new(launch: Arc<Launch>) -> Self {
        Self { first: launch.script().clone(), reloaded: None, launch: Some(launch), next: None }
    }

    /// Call this when a seat joins. The rooms that start in one tick then do not all start their
    /// engines in it, even if none of those is prepared.
    pub fn start_engine(&mut self, runner: &mut ArenaRunner) {
        if let Some(launch) = self.launch.take() {
            runner.set_factory(&launch.arena());
        }
    }

    pub fn reload(&mut self, script: Arc<Script>, from_tick: u32) {
        self.next = Some((script, from_tick));
    }

    /// Call this before each tick's record.
    pub fn begin_tick(&mut self, runner: &mut ArenaRunner, log: &mut RoomLog, io: &mut RoomIo) {
        let tick = runner.ticks() + 1;
        if tick == 1 {
            self.start_engine(runner);
            log.keep_script(&self.first, io);
        } else if let Some((script, _)) = self.next.take_if(|(_, from)| *from <= tick) {
            // Rules that fail here fail again in the tick, and the replay has to show why.
            if reload(runner, &script) != Ok(false) {
                log.keep_script(&script, io);
                self.reloaded = Some(script);
            }
        }
    }

    pub fn current(&self) -> &Arc<Script> {
        self.reloaded.as_ref().unwrap_or(&self.first)
    }

    /// The records of the version that runs, unless that is the first.
    pub fn reloaded_records(&self) -> &[u8] {
        self.reloaded.as_ref().map_or(&[], |script| script.replay_records())
    }

    /// In a rebuild, has the version run that the room's log names.
    pub fn replay(&mut self, script: Arc<Script>, runner: &mut ArenaRunner) -> Result<(), String> {
        if let Some(launch) = self.launch.take().filter(|_| runner.ticks() == 0) {
            runner.set_factory(&Launch::new(&script, launch.seed()).arena());
            self.first = script;
            return Ok(());
        }
        // Rules that fail here fail again in the tick.
        if reload(runner, &script) == Ok(false) {
            return Err("a version of its script does not take over as it did".into());
        }
        self.reloaded = Some(script);
        Ok(())
    }
}

/// Returns whether `script` has taken over from the one that `runner` has.
pub fn reload(
    runner: &mut ArenaRunner,
    script: &Arc<Script>,
) -> Result<bool, tickshard_rules::engine::Failure> {
    runner.call_as(|rules: &mut ScriptedArena, arena| rules.reload(arena, script))
}
