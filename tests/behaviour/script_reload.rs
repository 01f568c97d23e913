//! New versions of a script: who takes them, and what they keep.

use tickshard::sim::Sim;
use tickshard_client::scene::Event;

use crate::battle::newcomer;
use crate::city::guest;
use crate::game::{Game, last_word, rerun, start};
use crate::secs;

const TYPES: &str =
    "rooms = { hot = { script = 'a.ts', hot_reload = true }, cold.script = 'a.ts' }";

/// Writes `a.ts`, with `VERSION` in it replaced.
fn version(game: &Game, script: &str, number: u32) -> tickshard::Config {
    game.write("a.ts", &script.replace("VERSION", &number.to_string())).config()
}

#[test]
fn new_rooms_and_those_whose_type_asks_take_the_new_code_and_a_repeating_timer_keeps_its_rate() {
    let script = "function beat(_, beats) { beats.push(VERSION); }
        export default defineArena({
          start(arena) { arena.every(1, beat); return []; },
          reloaded(arena) { arena.every(1, beat); },
          ending: (arena, beats) => arena.finish(beats.slice(0, 5).join('') + ' ' + (beats.length === Math.floor(arena.time))),
        });";
    let game = Game::new(TYPES);
    let mut sim = Sim::new(&version(&game, script, 1));
    let [cold, hot] = ["cold", "hot"].map(|room_type| start(&mut sim, room_type));
    sim.advance(crate::ms(1500));
    (0..2).for_each(|_| sim.reload(&version(&game, script, 2)));
    let late = start(&mut sim, "cold");
    sim.advance(secs(5));
    let words = [cold, hot, late].map(|id| last_word(&mut sim, id));
    assert_eq!(words, [r#""11111 true""#, r#""11222 true""#, r#""22222 true""#]);
    assert_eq!([cold, hot].map(|id| rerun(&sim, id).scripts.len()), [1, 2]);
}

#[test]
fn every_sort_of_value_in_the_state_is_carried_over() {
    let script = "const Orc = defineKind(1, { rage: field.int() });
        class Unit { hits = 2; get power() { return this.hits * VERSION; } }
        class Boss extends Unit {}
        class Bag extends Array { owner = 'me'; }
        const think = () => VERSION;
        export default defineArena({
          kinds: [Orc],
          fields: { score: field.int() },
          start(arena) {
            const [orc, gone] = [0, 1].map((x) => arena.spawn(Orc, { x, z: 0 }));
            gone.despawn();
            const bytes = Uint8Array.of(1, 2, 3);
            const state = { orc, gone, byOrc: new Map([[orc, new Set([7n])]]), boss: new Boss(), think, kind: Orc,
              odd: [NaN, -0, undefined, null, -Infinity], bytes, tail: bytes.subarray(1), word: /a+/gi,
              bag: Bag.of(4), holes: [, 1, , ], room: arena.fields, ...JSON.parse('{\"__proto__\": 5}') };
            state.self = state;
            return state;
          },
          ending(arena, s) {
            s.bytes[2] = s.orc.rage = s.room.score = 9;
            arena.finish([s.self === s, s.orc === arena.entities(s.kind)[0], s.gone.exists, s.byOrc.get(s.orc).has(7n),
              s.boss instanceof Unit, s.boss.power, s.think(), s.odd.map((odd) => Object.is(odd, -0) ? '-0' : String(odd)).join(),
              s.tail.join(), String(s.word), s.orc.rage + arena.fields.score, s.__proto__,
              s.bag instanceof Bag && s.bag.owner + s.bag, Object.keys(s.holes) + '/' + s.holes.length]);
          },
        });";
    let game = Game::new(TYPES);
    let mut sim = Sim::new(&version(&game, script, 1));
    let hot = start(&mut sim, "hot");
    sim.reload(&version(&game, script, 3));
    sim.advance(secs(1));
    let expected = r#"[true,true,false,true,true,6,3,"NaN,-0,undefined,null,-Infinity","2,9","/a+/gi",18,5,"me4","1/3"]"#;
    assert_eq!(last_word(&mut sim, hot), expected);
}

#[test]
fn a_room_whose_state_cannot_be_carried_over_goes_on_with_the_old_version() {
    for (first, state) in [
        ("", "[() => 1]"),
        ("", "({ get one() { return 1; } })"),
        ("", "({ [Symbol()]: 1 })"),
        ("function beatVERSION() {}", "arena.every(1, beatVERSION)"),
        ("class Secret { #key = 1; }", "new Secret()"),
        ("class OnlyVERSION {}", "new OnlyVERSION()"),
        ("const Orc = defineKind(1, { fieldVERSION: field.int() });", "0"),
        (
            "",
            "(() => { const all = []; for (let i = 0; i < 5e4; i++) all.push({ a: [], b: i }); return all; })()",
        ),
    ] {
        let kinds = if first.contains("Orc") { "kinds: [Orc]," } else { "" };
        let script = format!(
            "{first} export default defineArena({{ {kinds} start: (arena) => {state}, ending: (arena) => arena.finish(VERSION) }});"
        );
        let game = Game::new(TYPES);
        let mut sim = Sim::new(&version(&game, &script, 1));
        let hot = start(&mut sim, "hot");
        sim.reload(&version(&game, &script, 2));
        sim.advance(secs(1));
        assert_eq!(last_word(&mut sim, hot), "1", "{first} {state}");
    }
}

#[test]
fn what_admit_does_to_the_state_is_in_the_replay() {
    let script = "export default defineArena({ start: () => [], admit: (_, rolls) => void rolls.push(Math.random()),
        ending: (arena, rolls) => arena.finish(rolls) });";
    let game = Game::new(TYPES);
    let mut sim = Sim::new(&version(&game, script, 1));
    let cold = start(&mut sim, "cold");
    sim.add_seat(cold, newcomer(9, None)).unwrap();
    assert!(last_word(&mut sim, cold).starts_with("[0."));
}

#[test]
fn a_scene_changes_under_its_players_and_keeps_its_handles_and_timers() {
    let script = "function greet(scene, state, player) { player.tell(VERSION * 100 + state.get(player), scene.npcs.length); }
        export default defineScene({
          start(scene) { scene.spawnNpc({}, { x: 0, z: 0 }); return new Map(); },
          entered(scene, state, player) { state.set(player, 7); [0.5, 2].forEach((after) => scene.after(after, greet, player)); },
        });";
    let game = Game::new("scenes = [{ id = 1, name = 'town', kind = 'main', script = 'a.ts' }]");
    let mut sim = Sim::new(&version(&game, script, 1));
    let peer = sim.connect(guest(1));
    sim.advance(secs(1));
    sim.reload(&version(&game, script, 2));
    sim.advance(secs(2));
    let news = sim.peers[peer].events.iter().filter(|event| crate::is_news(event)).skip(1);
    let told = news.map(|event| match event {
        Event::Message { kind, data, .. } => (*kind, data.to_vec()),
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(told), [(107, b"1".to_vec()), (207, b"1".to_vec())]);
}
