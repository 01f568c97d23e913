//! Adding, replacing and freeing the seats of an open room.

use std::net::UdpSocket;
use std::time::Duration;

use serde_json::{Value, json};
use tickshard_client::lockstep::{EndReason, FrameEvent};
use tickshard_proto::SeatToken;
use tickshard_proto::link::handshake::Signer;

use crate::rooms::{Player, Room, each, serve, why};
use crate::served::{Api, wait_for};
use crate::studio::Studio;

fn duel<'a>(api: &'a Api, room_type: &str) -> Room<'a> {
    let seats = json!([{ "player": "1" }, { "player": "2", "side": 1 }]);
    Room::create(api, json!({ "type": room_type, "seats": seats }))
}

#[test]
fn a_newcomer_to_a_running_room_gets_one_seat_however_often_it_is_asked_for_and_plays() {
    let server = serve("");
    let room = Room::create(&server, json!({ "type": "lockstep", "seats": [{ "player": "1" }] }));
    let mut first = Player::join(&room.seats[0]);
    first.plays_until("a frame", |player| player.frames > 0);

    let request = json!({ "zone": 2, "player": "9007199254740993", "side": 1, "data": [7] });
    let answers = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| room.seat(request.clone())))
            .map(|call| call.join().unwrap())
    });
    let (seat, token) = (&answers[0], &answers[0]["token"]);
    assert!(answers.iter().all(|answer| answer == seat));
    let mut expected =
        json!({ "seat": 1, "zone": 2, "player": "9007199254740993", "side": 1, "token": token });
    assert_eq!(*seat, expected);
    expected.as_object_mut().unwrap().remove("seat");
    expected["presence"] = json!("joining");
    assert_eq!(room.get()["seats"].as_array().unwrap()[1..], [expected]);

    let told = wait_for("the newcomer's frame", || {
        first.poll();
        first.frame_events.drain(..).find_map(|event| match event {
            FrameEvent::Seated { seat, player, data, .. } => Some((seat.0, player.side, data)),
            _ => None,
        })
    });
    assert_eq!(told, (1, 1, Some("[7]".into())));
    Player::join(seat).plays_until("both to be online", |_| {
        first.poll();
        room.presence() == json!(["online", "online"])
    });
    assert_eq!(room.seat(request), *seat);
}

#[test]
fn a_seat_is_replaced_freed_and_used_again_and_the_result_names_everyone_who_sat() {
    let server = serve("[rooms.lockstep]\nmax_seats = 2");
    let room = duel(&server, "lockstep");
    let [mut stayer, mut replaced] = [0, 1].map(|seat| Player::join(&room.seats[seat]));
    stayer.plays_until("a frame", |player| {
        replaced.poll();
        player.frames > 0
    });

    let request = json!({ "player": "3", "replaces": 1 });
    let third = room.seat(request.clone());
    assert_eq!(json!([third["seat"], third["side"]]), json!([1, 1]));
    assert_eq!(room.seat(request), third);
    let (reason, detail) = replaced.end();
    assert!(reason == EndReason::Kicked && detail.contains("another player"), "{detail}");
    assert_eq!(Player::join(&room.seats[1]).end().0, EndReason::BadToken);

    // A late repeat for the last player, or a call for another zone, leaves the newcomer seated.
    room.free(1, json!({ "player": "2" }));
    room.free(1, json!({ "zone": 2, "player": "3" }));
    let mut freed = Player::join(&third);
    freed.plays_until("its presence", |_| room.presence()[1] == "online");
    for _ in 0..2 {
        room.free(1, json!({ "player": "3" }));
        assert_eq!(room.presence()[1], "left");
    }
    for client in [&mut freed, &mut Player::join(&third)] {
        assert_eq!(client.end(), (EndReason::Kicked, "the backend freed this seat".into()));
    }

    let again = room.seat(json!({ "player": "3" }));
    assert_eq!(json!([again["seat"], again["side"]]), json!([1, 0]));
    assert_ne!(again["token"], third["token"]);
    room.free(1, Value::Null);

    let result = room.cancel();
    let (seats, former) = (&result["seats"], &result["former_seats"]);
    assert_eq!(
        json!([each(seats, "seat"), each(seats, "player"), seats[1]["exit"]["how"]]),
        json!([[0, 1], ["1", "3"], "freed"])
    );
    assert_eq!(
        ["seat", "player", "side", "presence"].map(|field| each(former, field)),
        [json!([1, 1]), json!(["2", "3"]), json!([1, 1]), json!(["left", "left"])]
    );
    assert_eq!(each(&each(former, "exit"), "how"), json!(["replaced", "freed"]));
}

#[test]
fn a_request_about_a_seat_that_is_wrong_or_refused_says_why_and_changes_nothing() {
    let server = serve("[rooms.lockstep]\nmax_seats = 3");
    let room = duel(&server, "lockstep");
    room.seat(json!({ "player": "3", "data": "axe" }));
    let before = room.get();
    let seated = json!([409, "already_seated", "player"]);
    for (newcomer, expected) in [
        (json!({}), json!([400, null, "player"])),
        (json!({ "player": 4 }), json!([400, null, "player"])),
        (json!({ "player": "4", "seat": 1 }), json!([400, null, "seat"])),
        (json!({ "player": "4", "replaces": "2" }), json!([400, null, "replaces"])),
        (json!({ "player": "4", "replaces": 65_536 }), json!([400, null, "replaces"])),
        (json!({ "player": "4", "replaces": 3 }), json!([404, null, "replaces"])),
        (json!({ "player": "4", "replaces": 1024 }), json!([404, null, "replaces"])),
        (json!({ "player": "4", "replaces": 1, "side": 0 }), json!([409, "other_side", "side"])),
        (json!({ "player": "4" }), json!([409, "full", "id"])),
        (json!({ "player": "3", "data": "bow" }), seated.clone()),
        (json!({ "player": "2", "side": 0 }), seated.clone()),
        (json!({ "player": "2", "replaces": 0 }), seated),
    ] {
        assert_eq!(room.refusal_of(newcomer.clone()), expected, "{newcomer}");
    }
    for (seat, holder, status, field) in [
        ("3", json!({}), 404, "seat"),
        ("65536", json!({}), 400, "seat"),
        ("first", json!({}), 400, "seat"),
        ("0", json!({ "player": 1 }), 400, "player"),
        ("0", json!({ "zone": 2 }), 400, "player"),
        ("0?player=2", json!({}), 400, "player"),
    ] {
        let answer = room.call("DELETE", &format!("/seats/{seat}"), holder);
        assert_eq!(why(answer), json!([status, null, field]), "{seat}");
    }
    assert_eq!(room.get(), before);

    let four: Value = (1..=4).map(|player| json!({ "player": player.to_string() })).collect();
    let too_large = server.call("POST", "/v1/rooms", json!({ "type": "lockstep", "seats": four }));
    assert_eq!(why(too_large), json!([400, null, "seats"]));
    room.cancel();
    for (method, rest) in [("POST", "/seats"), ("DELETE", "/seats/0")] {
        let player = json!({ "player": "1" });
        assert_eq!(why(room.call(method, rest, player.clone())), json!([409, "ended", "id"]));
        let unknown = server.call(method, &format!("/v1/rooms/5{rest}"), player);
        assert_eq!(why(unknown), json!([404, null, "id"]));
    }
}

#[test]
fn a_draining_server_seats_no_newcomer_but_answers_a_repeat_and_frees_a_seat() {
    let server = serve("");
    let room = duel(&server, "lockstep");
    let seat = room.seat(json!({ "player": "3" }));
    assert_eq!(server.call("POST", "/v1/drain", json!({ "deadline_s": 600 })).0, 202);
    assert_eq!(room.refusal_of(json!({ "player": "4" })), json!([503, "draining", null]));
    assert_eq!(room.seat(json!({ "player": "3" })), seat);
    room.free(2, Value::Null);
}

#[test]
fn rules_refuse_a_newcomer_in_their_own_words_and_lock_their_room() {
    let studio = Studio::start();
    let mut room = Room::create(&studio.api, json!({ "type": "echo" }));
    assert_eq!(room.seats, json!([]));
    room.seats = json!([room.seat(json!({ "player": "1" }))]);
    let _player = room.start_arena();

    let data = json!({ "refusal": format!("too young{}", "é".repeat(1000)) });
    let answer = room.call("POST", "/seats", json!({ "player": "2", "data": data }));
    let detail = answer.1["detail"].as_str().unwrap();
    assert!(detail.contains("too young") && detail.chars().count() < 300, "{detail}");
    assert_eq!(why(answer), json!([409, "refused", "player"]));

    let locker = json!({ "player": "2", "data": { "locks": true } });
    let seat = room.seat(locker.clone());
    assert_eq!(room.refusal_of(json!({ "player": "3" })), json!([409, "locked", "id"]));
    assert_eq!(room.seat(locker), seat);
}

#[test]
fn a_room_with_a_client_of_the_first_release_takes_only_that_clients_replacement() {
    let server = serve("");
    let room = duel(&server, "lockstep");
    let token: SeatToken = room.seats[0]["token"].as_str().unwrap().parse().unwrap();
    let (signer, socket) = (Signer::new(&token.secret), UdpSocket::bind("127.0.0.1:0").unwrap());
    socket.connect(server.listen).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let (mut hello, mut echo, mut answer) = (Vec::new(), Vec::new(), [0; 1500]);
    signer.put_hello(token.address, &Default::default(), 0, &mut hello);
    // The room is in the store a moment before its shard has it, and until then a hello is refused.
    let (random, cookie) = wait_for("a cookie", || {
        let length = socket.send(&hello).and_then(|_| socket.recv(&mut answer)).unwrap();
        signer.read_signed(&answer[..length]).map(|(random, cookie, _)| (random, cookie))
    });
    signer.put_echo(token.address, &random, &cookie, "", &mut echo);
    socket.send(&echo).unwrap();
    wait_for("the join", || server.events("&type=seat.joined").pop());

    for newcomer in [json!({ "player": "3" }), json!({ "player": "3", "replaces": 1 })] {
        assert_eq!(room.refusal_of(newcomer), json!([409, "old_client", "id"]));
    }
    room.seat(json!({ "player": "3", "replaces": 0 }));
}

#[test]
fn after_a_kill_a_room_still_names_all_who_were_given_a_seat() {
    let server = serve("");
    let room = duel(&server, "lockstep");
    let [mut first, mut second] = [0, 1].map(|seat| Player::join(&room.seats[seat]));
    first.plays_until("a frame", |player| {
        second.poll();
        player.frames > 0
    });
    room.seat(json!({ "player": "3", "replaces": 1 }));
    room.seat(json!({ "player": "4", "replaces": 1 }));
    room.seat(json!({ "player": "5" }));
    room.free(0, Value::Null);
    let id = room.id;

    let server = server.reboot("").restart("");
    let (room, events) = (server.room(&id), server.events("&type=room.ended"));
    assert_eq!(room["reason"], "crashed");
    assert_eq!(each(&room["result"]["former_seats"], "player"), json!(["2", "3"]));
    assert_eq!(each(&room["seats"], "player"), json!(["1", "4", "5"]));
    assert_eq!(each(&room["seats"], "presence"), json!(["left", "offline", "offline"]));
    assert!(matches!(&events[..], [event] if event["data"]["result"] == room["result"]));
}
