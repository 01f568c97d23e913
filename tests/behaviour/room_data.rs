//! The data that a room and its seats are created with.

use std::sync::{Arc, Mutex};

use tickshard::Config;
use tickshard::rules::Rules;
use tickshard::rules::arena::{Arena, ArenaRules, Command};
use tickshard::rules::scene::{Order, Scene, SceneRules};
use tickshard::rules::serde_json::json;
use tickshard::sim::{Occupant, Rerun, RoomRequest, Sim};
use tickshard_client::lockstep::{EndReason, Event, LockstepClient};
use tickshard_client::scene::Login;
use tickshard_proto::{PlayerId, SeatId, ZoneId};

use crate::battle::{Battle, Rogue, newcomer};
use crate::{ms, secs};

fn request(room_type: &str, data: &str, seat_data: &[String]) -> RoomRequest {
    let occupant = |player| Occupant { zone: ZoneId(1), player: PlayerId(player), side: 0 };
    RoomRequest {
        entries: Vec::new(),
        listing: None,
        key: Some("m-17".into()),
        room_type: room_type.into(),
        version: None,
        seats: (1..=seat_data.len() as u64).map(occupant).collect(),
        data: data.into(),
        seat_data: (0..).map(SeatId).zip(seat_data.iter().cloned()).collect(),
    }
}

fn data_of(events: &[Event]) -> (Option<String>, Vec<Option<String>>) {
    let [Event::Joined { data, seat_data, .. }, ..] = events else { panic!("{events:?}") };
    (data.clone(), seat_data.clone())
}

#[test]
fn a_lockstep_client_has_the_most_data_before_it_is_ready_and_so_has_a_replay() {
    let mut sim = crate::sim("[rooms.test]\nhistory_kib = 512\nready_timeout_s = 8");
    let json = |letter: u8, bytes: usize| {
        format!("\"{}\"", char::from(letter).to_string().repeat(bytes - 2))
    };
    let mut seats = Vec::from_iter((0..64).map(|seat| json(b'a' + seat % 26, 16 * 1024)));
    seats[5].clear();
    let (id, tokens) = sim.create_room_as(request("test", &json(b'R', 64 * 1024), &seats));
    let expected = (
        Some(json(b'R', 64 * 1024)),
        seats.into_iter().map(|data| Some(data).filter(|data| !data.is_empty())).collect(),
    );
    let phone = sim.join(&tokens[63]);
    sim.advance(secs(6));
    assert!(data_of(&sim.lockstep_peers[phone].events) == expected);

    sim.lockstep_peers[phone].client.ready(b"").unwrap();
    sim.advance(secs(4));
    assert!(!sim.lockstep_peers[phone].frames.is_empty());
    let mut replay = LockstepClient::replay(std::fs::read(sim.disk.path(id)).unwrap()).unwrap();
    assert!(data_of(&[replay.next_event().unwrap()]) == expected);
}

#[test]
fn newcomers_with_much_data_before_anyone_has_joined_do_not_lose_the_log() {
    let mut battle = Battle::created("history_kib = 512", &[0]);
    for player in 50..100 {
        let data = format!("\"{}\"", "x".repeat(16_000));
        battle.seat(tickshard::sim::Newcomer { data, ..newcomer(player, Some(0)) }).unwrap();
        battle.turn();
    }
    let phone = battle.join_ready(0);
    battle.advance(secs(5));
    assert!(!battle.frames(phone).is_empty() && battle.log.is_empty(), "{:?}", battle.details);
}

#[test]
fn a_client_from_before_data_is_refused_by_a_lockstep_room_that_has_some() {
    let mut battle = Battle::created("", &[0]);
    battle.tokens = battle.create_room_as(request("test", "1", &[String::new()])).1;
    battle.turn();
    assert_eq!(
        Rogue::join(&mut battle, 0).exchange(&mut battle),
        Some(EndReason::UnsupportedVersion)
    );
}

/// Rules that finish at once, with all that they know as their result's data.
struct Echo;

impl ArenaRules for Echo {
    fn command(&mut self, _: &mut Arena, _: &Command<'_>) {}

    fn tick(&mut self, arena: &mut Arena) {
        let known = json!([arena.id().0, arena.key(), arena.data(), arena.player(SeatId(0)).data]);
        arena.set_result_data(&known).unwrap();
        arena.finish(b"");
    }
}

#[test]
fn in_an_arena_only_the_rules_get_the_data_and_the_key() {
    let rules = Rules::default().arena("echo", "1", |_| Echo);
    let sim = Sim::with_rules(&Config::from_toml("").unwrap(), rules.clone(), Arc::default());
    let mut battle = Battle::on(sim, "lockstep", &[0]);
    (battle.id, battle.tokens) =
        battle.create_room_as(request("echo", r#""crypt""#, &[r#"["axe"]"#.into()]));
    battle.turn();
    let mut client = Rogue::join(&mut battle, 0);
    client.append(tickshard_proto::wire::seat_record::Body::Ready(Default::default()));
    assert_eq!(client.exchange(&mut battle), Some(EndReason::Finished));

    let expected = json!([battle.id.0, "m-17", "crypt", ["axe"]]).to_string();
    let heard = String::from_utf8_lossy(&client.heard.concat()).into_owned();
    assert!(
        heard.contains("echo")
            && ["m-17", "crypt", "axe"].iter().all(|secret| !heard.contains(secret))
    );
    let rerun = Rerun::of(&std::fs::read(battle.disk.path(battle.id)).unwrap(), &rules).unwrap();
    assert_eq!([&battle.result().data, &rerun.result_data], [&expected; 2]);
}

/// A scene that opens a room for whoever enters, with as much data for its seat as its id says.
struct Gate(Arc<Mutex<Vec<String>>>);

impl SceneRules for Gate {
    fn entered(&mut self, scene: &mut Scene<'_>, player: PlayerId) {
        let order = Order::open_room("lockstep", [(player, 0)]).with_data(json!({ "map": 3 }));
        scene.order(order.with_seat_data(player, json!("x".repeat(player.0 as usize))));
    }

    fn refused(&mut self, _: &mut Scene<'_>, _: &Order, why: &str) {
        self.0.lock().unwrap().push(why.into());
    }
}

#[test]
fn a_scenes_rules_give_data_too_and_hear_if_it_is_too_much() {
    let refusals = Arc::<Mutex<Vec<String>>>::default();
    let heard = refusals.clone();
    let rules = Rules::default().scene("gate", move |_| Gate(heard.clone()));
    let config = "[[scenes]]\nid = 1\nname = 'city'\nkind = 'main'\nrules = 'gate'";
    let mut sim = Sim::with_rules(&Config::from_toml(config).unwrap(), rules, Arc::default());
    [2, 20_000]
        .into_iter()
        .for_each(|player| _ = sim.connect(Login::development(ZoneId(1), PlayerId(player))));
    sim.advance(secs(1));
    let tokens = Vec::from_iter(sim.store.tokens.values().flatten().cloned());
    let phone = sim.join(&tokens[0]);
    sim.advance(ms(300));
    let expected = (Some(r#"{"map":3}"#.into()), vec![Some(r#""xx""#.into())]);
    assert_eq!((tokens.len(), data_of(&sim.lockstep_peers[phone].events)), (1, expected));
    let too_much = "player 20000: the data is 20002 bytes of JSON, and the limit is 16384";
    assert_eq!(*refusals.lock().unwrap(), [too_much]);
}
