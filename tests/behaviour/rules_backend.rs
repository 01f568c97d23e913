//! What passes between rules and the backend: settings, events, and questions.

use std::sync::Arc;

use tickshard::Config;
use tickshard::rules::Rules;
use tickshard::rules::arena::{Arena, ArenaRules, Command, EndReason};
use tickshard::rules::backend::{BackendError, Event, Question};
use tickshard::rules::serde_json::{self, Value, json};
use tickshard::sim::{Rerun, Sim};
use tickshard_client::arena;

use crate::battle::Battle;
use crate::{ms, secs};

/// Each command is a word. What comes of it goes into the result.
struct Ogre(Vec<Value>);

impl ArenaRules for Ogre {
    fn command(&mut self, arena: &mut Arena, command: &Command<'_>) {
        match command.data {
            b"provoke" => self.0.push(arena.settings()["ogre"].clone()),
            b"loot" => arena.emit("loot", "the club", &json!(self.0.len())).unwrap(),
            b"ask" => _ = arena.ask("gold", &Value::Null).unwrap(),
            _ => {}
        }
    }

    fn settings_changed(&mut self, _: &mut Arena) {
        self.0.push(json!("changed"));
    }

    fn stored(&mut self, _: &mut Arena, event: &Event) {
        self.0.push(json!(["stored", event.data]));
    }

    fn not_stored(&mut self, _: &mut Arena, event: &Event, why: BackendError) {
        self.0.push(json!([format!("{why:?}"), event.data]));
    }

    fn answered(&mut self, _: &mut Arena, _: &Question, answer: Result<Value, BackendError>) {
        self.0.push(answer.unwrap_or_else(|error| json!(format!("{error:?}"))));
    }

    fn ending(&mut self, arena: &mut Arena, _: EndReason) {
        arena.set_result_data(&json!(self.0)).unwrap();
        arena.finish(b"over");
    }
}

fn rules() -> Rules {
    Rules::default().arena("ogre", "1", |_| Ogre(Vec::new()))
}

fn config(damage: u32) -> Config {
    let text = format!(
        "webhook = {{ ask_url = 'http://backend.invalid', ask_timeout_ms = 1000 }}
         settings.ogre = {{ damage = 1, reach = 2 }}
         rooms.ogre.settings.ogre.damage = {damage}"
    );
    Config::from_toml(&text).unwrap()
}

fn running() -> Battle {
    let mut battle = Battle::on(Sim::with_rules(&config(5), rules(), Arc::default()), "ogre", &[0]);
    let token = battle.tokens[0].clone();
    battle.join_arena(&token);
    battle.arena_peers[0].client.ready(&[]).unwrap();
    battle.advance(secs(1));
    battle
}

fn send(battle: &mut Battle, word: &str) {
    let (now, client) = (battle.now, &mut battle.arena_peers[0].client);
    client.advance(now);
    client.send_command(arena::Command::new(word.as_bytes())).unwrap();
    battle.advance(ms(300));
}

/// Ends the room, checks that its replay comes to the same, and returns what the rules have heard.
fn heard(mut battle: Battle) -> Value {
    let id = battle.id;
    battle.backend().cancel_room(id, "");
    battle.advance(secs(3));
    let rerun = Rerun::of(&std::fs::read(battle.disk.path(id)).unwrap(), &rules()).unwrap();
    let result = battle.result();
    assert_eq!((rerun.matched_tick, &rerun.result_data), (result.frames, &result.data));
    serde_json::from_str(&result.data).unwrap()
}

#[test]
fn a_reload_changes_a_monsters_damage_in_a_running_arena_whose_replay_then_verifies() {
    let mut battle = running();
    for damage in [5, 9] {
        battle.reload(&config(damage));
        send(&mut battle, "wait");
        send(&mut battle, "provoke");
    }
    let ogre = |damage| json!({ "damage": damage, "reach": 2 });
    assert_eq!(heard(battle), json!([ogre(5), "changed", ogre(9)]));
}

#[test]
fn an_event_waits_out_a_failing_store_and_only_the_first_with_its_key_counts() {
    let mut battle = running();
    battle.store.fails_until = battle.now + secs(2);
    ["loot", "provoke", "loot"].into_iter().for_each(|word| send(&mut battle, word));
    assert!(battle.store.game_events.is_empty());
    battle.advance(secs(4));
    assert_eq!(battle.store.game_events["the club"].content.data, "0");
    assert_eq!(
        heard(battle).as_array().unwrap()[1..],
        [json!(["stored", 0]), json!(["Duplicate", 1])]
    );
}

#[test]
fn a_question_has_one_outcome_however_late_and_often_it_is_answered() {
    let mut battle = running();
    for delay in [ms(0), secs(1)] {
        send(&mut battle, "ask");
        let asked = battle.world.poll_question().unwrap();
        battle.advance(delay);
        for gold in ["12", "13"] {
            battle.world.handle_answer(asked.key, Ok(gold.into()));
        }
        battle.advance(ms(200));
    }
    assert_eq!(heard(battle), json!([12, "TimedOut"]));
}

#[test]
fn a_backend_that_never_answers_gets_only_so_many_questions_and_each_times_out() {
    let mut battle = running();
    let mut sent = 0;
    for _ in 0..80 {
        send(&mut battle, "ask");
        sent += std::iter::from_fn(|| battle.world.poll_question()).count();
    }
    battle.advance(secs(2));
    assert_eq!((sent, heard(battle)), (64, json!(vec!["TimedOut"; 80])));
}
