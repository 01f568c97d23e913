//! A script's room goes on in the next process from a checkpoint, with no help from the script.

use tickshard::sim::Sim;

use crate::game::{Game, last_word, start};
use crate::secs;

/// Returns the script's last word after a minute with restarts, and whether its room had a checkpoint.
fn through_restarts(script: &str, restarts: bool) -> (String, bool) {
    let game = Game::new("rooms.game.script = 'game.ts'");
    game.write("game.ts", script);
    let mut sim = Sim::new(&game.config());
    sim.disk.keep_wal();
    let id = start(&mut sim, "game");
    for _ in 0..3 {
        sim.advance(secs(19));
        if restarts {
            sim.restart();
        }
    }
    sim.advance(secs(10));
    let has_checkpoint = sim.disk.folder.path().join(format!("checkpoints/{id}")).exists();
    (last_word(&mut sim, id), has_checkpoint)
}

#[test]
fn its_state_its_timers_and_its_top_level_variables_are_saved() {
    let script = "
        const Spark = defineKind(1, { heat: field.int() });
        const fields = { notes: field.list(field.text()).forSide() };
        let total = 0;
        const seen = new Map();
        class Game { sparks = []; last() { return this.sparks.at(-1); } }
        function beat(arena, game) {
            if (arena.time > 60) return;
            if (game.sparks.length > 3) game.sparks.shift().despawn();
            game.sparks.push(arena.spawn(Spark, { x: Math.random() * 9, z: 0 }));
            game.last().heat = ++total;
            seen.set(total % 7, game.last());
        }
        export default defineArena({
            kinds: [Spark], fields,
            start: (arena) => (arena.every(0.5, beat), new Game()),
            ending: (arena, game) => arena.finish([total, game.last().heat, seen.get(total % 7) === game.last()]),
        });";
    let [plain, restarted] = [false, true].map(|restarts| through_restarts(script, restarts));
    assert!(plain.0.ends_with("true]") && plain.1, "{plain:?}");
    assert_eq!(restarted, plain);
}

#[test]
fn state_that_cannot_be_saved_is_made_again_from_the_first_tick() {
    let script = "
        const next = ((count) => () => ++count)(0);
        export default defineArena({
            tick(arena) { if (arena.time < 60) next(); },
            ending: (arena) => arena.finish(next()),
        });";
    let [plain, restarted] = [false, true].map(|restarts| through_restarts(script, restarts));
    assert_eq!((&restarted, plain.1), (&plain, false));
}
