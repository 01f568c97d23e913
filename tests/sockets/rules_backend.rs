//! Rules and a backend that speak HTTP: calls, events and questions. Also who sees what of a player.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tickshard::rules::backend::{BackendError, Question};
use tickshard::rules::scene::{Scene, SceneRules};
use tickshard::rules::{PlayerId, Rules};
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Attribute, Event, Login, Profile, Who};

use crate::listener::listen;
use crate::rooms::{Room, each, why};
use crate::served::{guest, news, wait_for};
use crate::studio::Studio;

/// Scene rules that do what each call says.
#[derive(Default)]
struct Clerk {
    answers: Vec<Value>,
}

impl SceneRules for Clerk {
    fn called(&mut self, scene: &mut Scene, kind: &str, data: &Value) -> Result<Value, String> {
        let player = || data.as_str().and_then(|id| scene.player_of(id)).unwrap_or(PlayerId(0));
        Ok(match kind {
            "emit" => json!(scene.emit("drop", data["key"].as_str().unwrap(), data).is_ok()),
            "ask" => json!(scene.ask("gold", data).is_ok()),
            "answers" => json!(std::mem::take(&mut self.answers)),
            "place" => json!([scene.instance().to_string(), scene.line()]),
            "karma" => json!([scene.account(player()), scene.signed(player(), "karma")]),
            _ => return Err("what?".into()),
        })
    }

    fn answered(&mut self, _: &mut Scene, _: &Question, answer: Result<Value, BackendError>) {
        self.answers.push(answer.unwrap_or_else(|error| json!(error.to_string())));
    }
}

fn start(keys: &str) -> Studio {
    let scenes = "scenes = [{ id = 1, name = 'town', kind = 'main', rules = 'clerk' },
                            { id = 2, name = 'temple', kind = 'main', requires = 'karma >= 5' }]";
    Studio::start_with(
        &format!("{keys}\n{scenes}"),
        Rules::default().scene("clerk", |_| Clerk::default()),
    )
}

fn enter(studio: &Studio, login: Login) -> SceneConnection {
    let mut player = SceneConnection::connect(studio.server.listen_address(), login).unwrap();
    assert!(matches!(news(&mut player), Event::Placed { .. }));
    player.ready();
    player.poll();
    player
}

/// A server in development mode checks no signature.
fn ticket(mut claims: Value) -> Login {
    claims["exp"] = json!(4_000_000_000_u64);
    let key = jsonwebtoken::EncodingKey::from_secret(b"any").unwrap();
    Login::ticket(jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap())
}

fn call(studio: &Studio, kind: &str, data: Value) -> (u16, Value) {
    let town = studio.api.json("GET", "/v1/scenes", "").1["scenes"][0]["instance"].take();
    let path = format!("/v1/scenes/{}/call", town.as_str().unwrap());
    studio.api.call("POST", &path, json!({ "kind": kind, "data": data }))
}

#[test]
fn a_call_gets_the_reply_or_the_refusal_of_a_scenes_rules_and_their_event_is_polled_once() {
    let studio = start("");
    let _player = enter(&studio, guest(1));
    let instance = studio.api.json("GET", "/v1/players/1/1", "").1["instance"].take();
    assert_eq!(call(&studio, "place", Value::Null), (200, json!([instance, 1])));
    let (status, refusal) = call(&studio, "dance", Value::Null);
    assert_eq!((status, &refusal["reason"]), (409, &json!("refused")));
    assert!(refusal["detail"].as_str().unwrap().contains("what?"));
    assert_eq!(call(&studio, "emit", json!("x".repeat(70_000))).0, 400);
    assert_eq!(studio.api.call("POST", "/v1/scenes/9/call", json!({ "kind": "place" })).0, 404);

    for (key, gold) in [("a", 1), ("a", 2), ("b", 3)] {
        assert_eq!(call(&studio, "emit", json!({ "key": key, "gold": gold })).1, true);
    }
    let events = wait_for("the events", || {
        Some(each(&json!(studio.api.events("&type=game.event")), "data"))
            .filter(|all| all[1].is_object())
    });
    assert_eq!(each(&each(&events, "data"), "gold"), json!([1, 3]));
    assert_eq!(
        json!([events[0]["kind"], events[0]["key"], events[0]["scene"]["line"]]),
        json!(["drop", "a", 1])
    );
}

#[test]
fn an_arena_takes_calls_while_it_runs_and_a_lockstep_room_takes_none() {
    let studio = Studio::start_with("rooms.lockstep = {}", Rules::default());
    let create =
        |kind| Room::create(&studio.api, json!({ "type": kind, "seats": [{ "player": "a" }] }));
    let call = |room: &Room| room.call("POST", "/call", json!({ "kind": "echo", "data": [1] }));
    let arena = create("echo");
    assert_eq!(why(call(&create("lockstep")))[1], "no_rules");
    assert_eq!(why(call(&arena))[1], "not_started");
    let _players = arena.start_arena();
    assert_eq!(call(&arena), (200, json!({ "data": [1], "account": "a" })));
    arena.cancel();
    assert_eq!(why(call(&arena))[1], "ended");
}

#[test]
fn an_answer_that_is_an_error_or_not_json_or_too_large_or_late_is_a_failure() {
    let hold = Arc::new(Mutex::new(()));
    let (_held, shared) = (hold.lock().unwrap(), hold.clone());
    let url = listen(move |body| {
        let question: Value = serde_json::from_slice(body).unwrap();
        match question["data"]["data"].as_str().unwrap() {
            "good" => (200, json!([question["type"], question["data"]["kind"]]).to_string()),
            "error" => (500, "12".into()),
            "page" => (200, "<html>".into()),
            "large" => (200, json!("x".repeat(70_000)).to_string()),
            _ => (200, shared.lock().is_ok().to_string()),
        }
    });
    let secret = format!("whsec_{}", "A".repeat(32));
    let studio = start(&format!(
        "webhook = {{ ask_url = '{url}', secret = '{secret}', ask_timeout_ms = 3000 }}"
    ));
    let _player = enter(&studio, guest(1));
    for (question, expected) in [
        ("good", r#"["game.question","gold"]"#),
        ("error", "answered 500"),
        ("page", "not JSON"),
        ("large", "65536"),
        ("late", "did not answer in time"),
    ] {
        call(&studio, "ask", json!(question));
        let heard =
            wait_for("the outcome", || call(&studio, "answers", Value::Null).1.get(0).cloned());
        assert!(heard.to_string().contains(expected), "{question}: {heard}");
    }
}

#[test]
fn conditions_and_rules_read_private_attributes_and_other_players_see_neither_them_nor_accounts() {
    let studio = start("");
    let mut watcher = enter(&studio, guest(7));
    let claims = json!({ "sub": "007", "attrs": { "level": 4 }, "private": { "karma": 1 } });
    let _agent = enter(&studio, ticket(claims));
    let Event::Appeared { who: Who::Player(number), profile, .. } = news(&mut watcher) else {
        panic!()
    };
    assert_eq!(profile, Profile::default().with("level", Attribute::Integer(4)));
    assert_eq!(studio.api.json("GET", "/v1/players/1/007", "").1["number"], number.to_string());
    assert_eq!(call(&studio, "karma", json!("007")).1, json!(["007", 1]));

    let to_temple = || studio.api.call("POST", "/v1/players/1/007/transfer", json!({ "scene": 2 }));
    assert_eq!(to_temple().1["reason"], "condition");
    let patch = json!({ "private": { "karma": 9 }, "attrs": { "level": 5 } });
    assert_eq!(studio.api.call("PATCH", "/v1/players/1/007/profile", patch).0, 204);
    let Event::ProfileChanged { profile, .. } = news(&mut watcher) else { panic!() };
    assert_eq!(profile, Profile::default().with("level", Attribute::Integer(5)));
    assert_eq!(call(&studio, "karma", json!("007")).1, json!(["007", 9]));
    assert_eq!(to_temple().1["players"], json!(["007"]));
}

#[test]
fn a_client_is_told_its_team_and_each_change_and_the_backend_reads_it_back() {
    let studio = start("");
    let put =
        |members: Value| studio.api.call("PUT", "/v1/teams/3", json!({ "members": members })).0;
    assert_eq!(put(json!(["ada", "1"])), 204);
    let mut player = enter(&studio, guest(1));
    let mut next_size = || {
        assert!(matches!(news(&mut player), Event::TeamChanged { .. }));
        player.team().map(|team| team.members.len())
    };
    assert_eq!(next_size(), Some(2));
    assert_eq!(put(json!(["ada", "1", "ben"])), 204);
    assert_eq!(next_size(), Some(3));
    let team = studio.api.json("GET", "/v1/teams/3", "").1;
    assert_eq!(json!([team["leader"], team["members"]]), json!(["ada", ["ada", "1", "ben"]]));
    assert_eq!(studio.api.call("DELETE", "/v1/teams/3", json!({})).0, 204);
    assert_eq!((next_size(), studio.api.json("GET", "/v1/teams/3", "").0), (None, 404));
}
