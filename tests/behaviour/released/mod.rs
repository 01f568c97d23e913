//! What the client library of each release sent still has the same effects.
//!
//! Each test first records today's library, and then plays that tape and every released one to a new server.

mod tape;

use serde_json::json;
use tickshard::sim::Sim;
use tickshard_client::arena::{ArenaClient, Command};
use tickshard_client::lockstep::{Actor, FrameEvent, LockstepClient};
use tickshard_client::scene::{
    Attribute, Audience, Destination, Event, Login, Motion, Profile, SceneClient,
};
use tickshard_client::{MonsterId, PlayerId, RoomClient, SceneId, SeatId};
use tickshard_proto::wire::Agreement;

use crate::battle::{Battle, ROGUE};
use crate::city::City;
use crate::stream_tickets::{SECRET, ticket};
use crate::yard::{STEP, Yard, hero};
use tape::Tape;

/// The times of the turns, in milliseconds.
fn turns() -> impl Iterator<Item = u64> {
    (0..5000).step_by(4)
}

/// What a bystander sees of the stream that `subject` writes. It is given what the server has sent.
fn in_a_scene(mut subject: impl FnMut(&Sim, u64, Vec<u8>) -> Vec<u8>) -> Vec<String> {
    let scenes = "[{ id = 1, name = 'a', kind = 'main' }, { id = 2, name = 'b', kind = 'main' }]";
    let mut sim = crate::sim(&format!("ticket_secret = '{SECRET}'\nscenes = {scenes}"));
    let bystander = sim.log_in(Login::ticket(ticket(SECRET, json!({ "sub": "1" }))));
    sim.take(bystander);
    let pipe = sim.connect(Login::ticket(""));
    sim.peers[pipe].runs = false;
    for now_ms in turns() {
        let heard = std::mem::take(&mut sim.peers[pipe].unread);
        let bytes = subject(&sim, now_ms, heard);
        sim.peers[pipe].up.extend(bytes);
        sim.turn();
    }
    assert_eq!((&sim.details, sim.faults("stream_closed logged_out")), (&vec![], 1));
    let describe = |event| match event {
        Event::Appeared { profile, .. } | Event::ProfileChanged { profile, .. } => {
            format!("{} {:?}", profile.name, profile.attributes)
        }
        Event::Moved { motion: Motion { position, facing, stopped, path, speed, .. }, .. } => {
            format!("{position:?} {facing} {stopped} {path:?} {speed}")
        }
        Event::Message { kind, data, .. } => format!("{kind} {}", data.escape_ascii()),
        Event::Left { .. } => "left".into(),
        other => panic!("{other:?}"),
    };
    sim.take(bystander).into_iter().map(describe).collect()
}

#[test]
fn a_stream() {
    let profile = |value| Profile::default().with("hat", value);
    let login = Login::ticket(ticket(SECRET, json!({ "sub": "2", "name": "Ada" })));
    let (mut login, mut client) = (Some(login.profile(profile(Attribute::Integer(-3)))), None);
    let mut tape = Tape::default();
    in_a_scene(|sim, now_ms, heard| {
        let client = client.get_or_insert_with(|| SceneClient::new(sim.now, login.take().unwrap()));
        client.receive(sim.now, &heard);
        while let Some(event) = client.next_event() {
            if let Event::Placed { .. } = event {
                client.ready();
            }
        }
        match now_ms {
            200 => client.report(&Motion::moving([1.0, 2.0, 3.0], 90.0)),
            400 => client.report(&Motion::moving([2.0; 3], 0.0).along(vec![[5.0; 3]], 1.5)),
            600 => client.report(&Motion::stopped([-4.25, 0.0, 0.0], 180.0)),
            800 => client.send(Audience::View, 1, b"near"),
            900 => client.send(Audience::Player(PlayerId(1)), 2, b"you"),
            1000 => client.send(Audience::Scene, 3, b"all"),
            1200 => client.set_profile(profile(Attribute::Text("red".into()))),
            1400 => client.transfer(Destination::Scene(SceneId(2))),
            1700 => client.transfer(Destination::Line(SceneId(1), 1)),
            _ => Ok(()),
        }
        .unwrap();
        if now_ms == 2000 {
            client.log_out();
        }
        client.update(sim.now);
        let bytes = client.outgoing().to_vec();
        client.sent(bytes.len());
        tape.push(now_ms, &bytes);
        bytes
    });

    for mut tape in tape.and_released("stream.tape") {
        let seen = in_a_scene(|_, now_ms, _| tape.take_due(now_ms).unwrap_or_default());
        let expected = [
            r#"Ada {"hat": Integer(-3)}"#,
            "[1.0, 2.0, 3.0] 90 false [] 0",
            "[2.0, 2.0, 2.0] 0 false [[5.0, 5.0, 5.0]] 1.5",
            "[-4.25, 0.0, 0.0] 180 true [] 0",
            "1 near",
            "2 you",
            "3 all",
            r#"Ada {"hat": Text("red")}"#,
            "left",
            r#"Ada {"hat": Text("red")}"#,
            "left",
        ];
        assert_eq!(seen, expected);
    }
}

/// Has a client in seat 0 hear, `act` and send in each turn, and records that.
fn recording<'a, C: RoomClient + 'a>(
    tape: &'a mut Tape,
    join: impl Fn(&Battle) -> C + 'a,
    mut act: impl FnMut(&mut C, &Battle, u64) + 'a,
) -> impl FnMut(&mut Battle, u64) + 'a {
    let mut client = None;
    move |battle, now_ms| {
        let client = client.get_or_insert_with(|| {
            tape.push(0, battle.tokens[0].as_bytes());
            join(battle)
        });
        battle.sent_to(ROGUE).iter_mut().for_each(|it| client.receive(battle.now, it));
        act(client, battle, now_ms);
        let mut datagram = Vec::new();
        while now_ms < 2000 && client.transmit(battle.now, &mut datagram) {
            tape.push(now_ms, &datagram);
            battle.send_datagram(ROGUE, datagram.clone());
        }
    }
}

/// The other seat gives no checksum like the subject's, so that the result shows the subject's.
fn in_lockstep(mut subject: impl FnMut(&mut Battle, u64)) -> Battle {
    let mut sim = crate::sim("[rooms.test]\nmonster_groups = 1\ncheck_every_frames = 10");
    sim.game_version = Some("1.4".into());
    let mut battle = Battle::on(sim, "test", &[0, 1]);
    let other = battle.join_ready(1);
    battle.lockstep_peers[other].takes_frames = false;
    for now_ms in turns() {
        subject(&mut battle, now_ms);
        while let Some(frame) = battle.client(other).next_frame() {
            battle.client(other).report_checksum(1);
            battle.lockstep_peers[other].frames.push(frame);
        }
        if now_ms == 2500 {
            battle.client(other).report_end(b"won").ok();
        }
        battle.turn();
    }
    battle.advance(crate::secs(11));
    battle
}

#[test]
fn a_lockstep_link() {
    let mut tape = Tape::default();
    let join = |it: &Battle| LockstepClient::new(it.now, &it.tokens[0], "1.4", [5; 16]).unwrap();
    in_lockstep(recording(&mut tape, join, |client, _, now_ms| {
        while client.next_event().is_some() {}
        while client.next_frame().is_some() {
            client.report_checksum(0xabc);
        }
        match now_ms {
            100 => client.ready(b"sword").unwrap(),
            400 => _ = client.send_input(1, b"walk").unwrap(),
            500 => _ = client.send_replaceable_input(2, b"aim").unwrap(),
            600 => _ = client.send_input_as(Actor::Monster(MonsterId(9)), 3, b"bite").unwrap(),
            1500 => client.report_end(b"won").unwrap(),
            _ => {}
        }
    }));

    for tape in tape.and_released("lockstep.tape") {
        let battle = in_lockstep(tape.into_seat());
        let (_, FrameEvent::Start { loadouts, .. }) = &battle.frame_events(0)[0] else { panic!() };
        assert_eq!(loadouts[0].as_deref(), Some(&b"sword"[..]));
        let inputs = battle.frames(0).into_iter().flat_map(|frame| frame.inputs());
        let (own, monster) = (Actor::Seat(SeatId(0)), Actor::Monster(MonsterId(9)));
        assert_eq!(
            Vec::from_iter(inputs.map(|it| (it.actor, it.kind, it.data))),
            [(own, 1, &b"walk"[..]), (own, 2, b"aim"), (monster, 3, b"bite")]
        );
        let (result, verdict) = (battle.result(), battle.result().verdict.as_ref().unwrap());
        assert_eq!((verdict.agreement(), &verdict.result[..]), (Agreement::Agreed, &b"won"[..]));
        assert!(result.desyncs[0].camps.iter().any(|camp| camp.checksum == Some(0xabc)));
    }
}

fn in_an_arena(mut subject: impl FnMut(&mut Battle, u64)) -> Yard {
    let mut yard = Yard::running("", &[0, 1], &[]);
    yard.arena_peers[0].runs = false;
    for now_ms in turns() {
        subject(&mut yard, now_ms);
        yard.pass(crate::ms(4));
    }
    yard
}

#[test]
fn an_arena_link() {
    let mut tape = Tape::default();
    let join = |it: &Battle| ArenaClient::new(it.now, &it.tokens[0], "", [5; 16]).unwrap();
    in_an_arena(recording(&mut tape, join, |client, battle, now_ms| {
        client.advance(battle.now);
        let mut send = |command| _ = client.send_command(command).unwrap();
        match now_ms {
            500 => send(Command::new(b"shoot 10 0").hitting(hero(1))),
            700 => send(Command::new(b"claim 2")),
            900 | 1000 | 1100 => send(Command::new(b"up")),
            100 => client.ready(b"").unwrap(),
            1500 => client.leave().unwrap(),
            _ => {}
        }
    }));

    for tape in tape.and_released("arena.tape") {
        let mut yard = in_an_arena(tape.into_seat());
        let log = Vec::from_iter(yard.log().into_iter().filter(|it| !it.starts_with('e')));
        assert_eq!(log, ["hit 2", "won by 1", "seat 0 Left"]);
        assert_eq!(yard.position(hero(0)), [0.0, 0.0, 3.0 * STEP]);
    }
}
