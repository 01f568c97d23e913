//! The script of a live arena: when its engine starts, when a new version takes over, and what the
//! replay needs of each.

use std::sync::Arc;

use tickshard_rules::engine::ArenaRunner;
use tickshard_script::{Script, ScriptedArena};

use crate::room::io::RoomIo;
use crate::room::log::RoomLog;

pub struct ArenaScript {
    first: Arc<Script>,
    seed: u64,
    has_engine: bool,
    /// A later version, and the tick from which it is to run.
    next: Option<(Arc<Script>, u32)>,
}

impl ArenaScript {
    pub fn new(script: Arc<Script>, seed: u64) -> Self {
        Self { first: script, seed, has_engine: false, next: None }
    }

    /// Call this when a seat joins. A room that nobody joins then has no engine, and the rooms that
    /// start in one tick do not all start theirs in it.
    pub fn start_engine(&mut self, runner: &mut ArenaRunner) {
        if !std::mem::replace(&mut self.has_engine, true) {
            runner.set_factory(&self.first.arena(self.seed));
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
            log.attach(self.first.replay_records().clone(), io);
        } else if let Some((script, _)) = self.next.take_if(|(_, from)| *from <= tick) {
            // Rules that fail here fail again in the tick, and the replay has to show why.
            if reload(runner, &script) != Ok(false) {
                log.attach(script.replay_records().clone(), io);
            }
        }
    }
}

/// Returns whether `script` has taken over from the one that `runner` has.
pub fn reload(
    runner: &mut ArenaRunner,
    script: &Arc<Script>,
) -> Result<bool, tickshard_rules::engine::Failure> {
    runner.call_as(|rules: &mut ScriptedArena, arena| rules.reload(arena, script))
}
