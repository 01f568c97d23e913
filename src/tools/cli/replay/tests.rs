//! What the summary shows of a room's data, its newcomers, its pauses and its result's data.

use std::time::Duration;

use serde_json::{Value, json};
use tickshard_proto::{PlayerId, RoomId, SeatId, ZoneId};

use super::summarize_replay;
use super::summary::data;
use crate::Config;
use crate::rules::Rules;
use crate::rules::arena::{Arena, ArenaRules, Command, EndReason};
use crate::tools::sim::{Newcomer, Occupant, RoomRequest, Sim};

const HALF_SECOND: Duration = Duration::from_millis(500);

struct Loot;

impl ArenaRules for Loot {
    fn command(&mut self, _: &mut Arena, _: &Command<'_>) {}

    fn ending(&mut self, arena: &mut Arena, _: EndReason) {
        arena.set_result_data(&json!({ "gold": 7 })).unwrap();
    }
}

fn rules() -> Rules {
    Rules::default().arena("loot", "1", |_| Loot)
}

fn create_room(room_type: &str) -> (Sim, RoomId, String) {
    let config = Config::from_toml("[rooms.lockstep]\n[rooms.loot]").unwrap();
    let mut sim = Sim::with_rules(&config, rules(), Default::default());
    let (id, mut tokens) = sim.create_room_as(RoomRequest {
        room_type: room_type.into(),
        seats: vec![Occupant { zone: ZoneId(1), player: PlayerId(1), side: 0 }],
        data: json!({ "map": "crypt\nend: forged" }).to_string(),
        seat_data: [(SeatId(0), "[1]".into())].into(),
        ..Default::default()
    });
    (sim, id, tokens.remove(0))
}

fn newcomer(replaces: Option<SeatId>) -> Newcomer {
    Newcomer {
        zone: ZoneId(1),
        player: PlayerId(2),
        account: None,
        side: None,
        data: "[2]".into(),
        replaces,
    }
}

/// Cancels the room, and checks that the data of the room and of its first seat is shown.
fn summary(mut sim: Sim, id: RoomId) -> (Value, String) {
    sim.backend().cancel_room(id, "");
    sim.advance(HALF_SECOND);
    let file = std::fs::read(sim.disk.path(id)).unwrap();
    let summary = summarize_replay(file, &rules(), false).unwrap();
    assert_eq!(summary.problems(), [""; 0]);
    let (text, json) = (summary.text(), summary.json().parse::<Value>().unwrap());
    assert_eq!(json["room"]["data"], json!({ "map": "crypt\nend: forged" }));
    assert_eq!(json["seats"][0]["data"], json!([1]));
    assert!(text.contains(r#"data {"map":"crypt\nend: forged"}"#), "{text}");
    (json, text)
}

fn events(summary: &Value, of_type: &str, keys: &[&str]) -> Value {
    let events = summary["events"].as_array().unwrap().iter();
    let events = events.filter(|event| event["type"] == of_type);
    events.map(|event| Value::from_iter(keys.iter().map(|&key| event[key].clone()))).collect()
}

#[test]
fn a_lockstep_replay_shows_its_data_a_newcomer_and_both_ends_of_a_pause() {
    let (mut sim, id, token) = create_room("lockstep");
    let peer = sim.join(&token);
    sim.lockstep_peers[peer].client.ready(b"").unwrap();
    for is_paused in [true, false] {
        sim.advance(HALF_SECOND);
        sim.set_paused(id, is_paused).unwrap();
    }
    sim.add_seat(id, newcomer(None)).unwrap();
    let (json, text) = summary(sim, id);
    let seated = events(&json, "seated", &["seat", "player", "data", "takes_over"]);
    assert_eq!(seated, json!([[1, "2", [2], false]]));
    assert_eq!(
        (&json["seats"][1]["player"], &json["seats"][1]["inputs"]),
        (&json!("2"), &json!(0))
    );
    assert_eq!(
        events(&json, "pause", &["paused", "by_backend"]),
        json!([[true, true], [false, false]])
    );
    assert_eq!(text.matches(" pause: ").count(), 2, "{text}");
}

#[test]
fn an_arenas_replay_shows_its_data_a_replacement_and_the_results_data() {
    let (mut sim, id, token) = create_room("loot");
    let peer = sim.join_arena(&token);
    sim.arena_peers[peer].client.ready(b"").unwrap();
    sim.advance(HALF_SECOND);
    sim.add_seat(id, newcomer(Some(SeatId(0)))).unwrap();
    let (json, text) = summary(sim, id);
    let seated = events(&json, "seated", &["seat", "player", "data", "takes_over"]);
    assert_eq!(seated, json!([[0, "2", [2], true]]));
    assert_eq!(json["rerun"]["result_data"], json!({ "gold": 7 }));
    assert!(text.contains(r#"result_data {"gold":7}"#) && !text.contains("key null"), "{text}");
}

#[test]
fn forged_data_is_shown_as_a_text() {
    let too_deep = "[".repeat(127) + &"]".repeat(127);
    assert_eq!(["", "{", &too_deep].map(data), [Value::Null, "{".into(), too_deep.as_str().into()]);
}
