//! What the tests of scripts share: a game's folder, and a simulated server that runs it.

use tempfile::TempDir;
use tickshard::Config;
use tickshard::rules::Rules;
use tickshard::sim::{Rerun, RoomResult, RoomState, Sim};
use tickshard_proto::RoomId;

use crate::secs;

pub struct Game(TempDir);

impl Game {
    pub fn new(config: &str) -> Self {
        let game = Self(tempfile::tempdir().unwrap());
        std::fs::write(game.0.path().join("tickshard.toml"), config).unwrap();
        game
    }

    /// The script can use all that `tickshard` exports for arenas and scenes, from its first line on.
    pub fn write(&self, name: &str, script: &str) -> &Self {
        let import = "import { defineArena, defineKind, defineLockstep, defineScene, field } from 'tickshard';";
        std::fs::write(self.0.path().join(name), format!("{import} {script}")).unwrap();
        self
    }

    pub fn config(&self) -> Config {
        Config::load(self.0.path().join("tickshard.toml")).unwrap()
    }
}

/// Starts an arena of one seat, and lets it run for a second.
pub fn start(sim: &mut Sim, room_type: &str) -> RoomId {
    let (id, tokens) = sim.create_room(room_type, &[0]);
    let peer = sim.join_arena(&tokens[0]);
    sim.arena_peers[peer].client.ready(&[]).unwrap();
    sim.advance(secs(1));
    id
}

pub fn result(sim: &Sim, id: RoomId) -> RoomResult {
    let RoomState::Ended(result) = sim.room(id) else { panic!("the room has not ended") };
    RoomResult::clone(result)
}

/// Runs a room's replay in a program that has no rules.
pub fn rerun(sim: &Sim, id: RoomId) -> Rerun {
    Rerun::of(&std::fs::read(sim.disk.path(id)).unwrap(), &Rules::default()).unwrap()
}

/// Cancels an arena, checks that its replay comes to the same, and returns the rules' last word.
pub fn last_word(sim: &mut Sim, id: RoomId) -> String {
    sim.backend().cancel_room(id, "");
    sim.advance(secs(2));
    let (result, rerun) = (result(sim, id), rerun(sim, id));
    let word = result.verdict.unwrap_or_else(|| panic!("{:?}", result.end)).result.to_vec();
    assert_eq!(
        (rerun.failure, rerun.matched_tick, rerun.result.as_ref()),
        (None, result.frames, Some(&word))
    );
    String::from_utf8(word).unwrap()
}
