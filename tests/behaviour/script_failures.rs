//! A script that throws or overruns ends its own room or its own copy of a scene, and nothing else.

use tickshard::sim::Sim;
use tickshard_client::arena::{self, EndReason};
use tickshard_client::scene::{Audience, Event};

use crate::city::guest;
use crate::game::{Game, last_word, rerun, result, start};
use crate::secs;

#[test]
fn each_kind_of_runaway_ends_its_room_as_its_replay_does_and_the_others_tick_on() {
    for (body, cause) in [
        ("throw new Error('a secret')", "Error: a secret\n    at tick (wild.ts:2)"),
        ("for (;;) try { while (true); } catch {}", "over 1000000 steps"),
        ("for (let all = [0]; ; ) all = [...all, ...all]", "the script"),
        ("(function f() { f(); })()", "nested too deeply"),
    ] {
        let game = Game::new("rooms = { wild.script = 'wild.ts', calm.script = 'calm.ts' }");
        game.write("wild.ts", &format!("export default defineArena({{ tick(arena) {{ if (arena.time > 0.5) {{\n{body}\n}} }} }});"));
        game.write(
            "calm.ts",
            "export default defineArena({ ending: (arena) => arena.finish(arena.time > 2.5) });",
        );
        let mut sim = Sim::new(&game.config());
        let [calm, wild] = ["calm", "wild"].map(|room_type| start(&mut sim, room_type));
        sim.advance(secs(1));

        let end = result(&sim, wild).end;
        assert!(end.reason() == EndReason::RulesFailed && end.detail.contains(cause), "{end:?}");
        assert_eq!(rerun(&sim, wild).failure, Some(format!("at tick 16, {}", end.detail)));
        let told = sim.arena_peers[1].events.last();
        assert!(
            matches!(told, Some(arena::Event::Ended { detail, .. }) if !detail.contains("wild.ts"))
        );
        assert_eq!(last_word(&mut sim, calm), "true");
    }
}

#[test]
fn a_scenes_script_that_fails_closes_its_copy_and_the_message_is_not_delivered() {
    let game = Game::new("scenes = [{ id = 1, name = 'town', kind = 'main', script = 'town.ts' }]");
    game.write(
        "town.ts",
        "export default defineScene({ message(_, __, { kind }) { while (kind === 2); } });",
    );
    let mut sim = Sim::new(&game.config());
    let [sender, hearer] = [1, 2].map(|player| sim.connect(guest(player)));
    sim.advance(secs(1));
    let first = sim.instances().next().unwrap().instance.id;
    for kind in [1, 2, 3] {
        sim.peers[sender].client.send(Audience::Scene, kind, b"").unwrap();
        sim.advance(secs(1));
    }
    let kinds = sim.peers[hearer].events.iter().filter_map(|event| match event {
        Event::Message { kind, .. } => Some(*kind),
        _ => None,
    });
    assert_eq!(Vec::from_iter(kinds), [1, 3]);
    assert!(sim.instances().all(|open| open.instance.id != first));
    assert!(sim.details.iter().any(|detail| detail.contains("at message (town.ts:1)")));
}
