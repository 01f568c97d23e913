//! What is stored of a room between its creation and its end: newcomers, presence and events.

use super::*;
use crate::room::Stage;
use crate::store::{recovery, rooms};
use crate::world::SeatEvent;

on_both_engines!(
    the_result_takes_in_its_own_former_players_in_their_order,
    presence_is_assumed_until_it_is_stored_and_is_final_in_the_result,
    a_crashed_room_names_everyone_who_sat,
    a_room_starts_once_and_no_event_has_a_token,
    a_request_is_known_again_by_all_of_its_data_after_its_seats_have_changed,
);

fn count_former_seats(store: &Store) -> u32 {
    store.read(|db| db.one("SELECT count(*) FROM former_seats", &[])).unwrap()
}

fn presence(room: u64, seats: &[Presence]) -> Write {
    Write::Presence(RoomId(room), seats.into())
}

fn the_result_takes_in_its_own_former_players_in_their_order(store: &TestStore) {
    commit(store, NOW, [room(1, None), room(2, None), newcomer(1, 0, 1, 100, None)]).unwrap();
    let passing =
        |number: u32| newcomer(1, number, 1, 100 + u64::from(number), Some(99 + u64::from(number)));
    commit(store, NOW, (1..=70).map(passing).chain([newcomer(2, 0, 0, 9, Some(2))])).unwrap();
    let seats = &read_room(store, 1)["seats"];
    assert_eq!(each(seats, "player"), json!(["1", "170"]));
    assert_eq!(each(seats, "token"), json!(["token 1", "token 170"]));

    let data = json!({ "loot": ["'\0", u64::MAX, 2.0] });
    let made = RoomResult {
        cut_short_by: Some(EndReason::TimeLimit),
        data: data.to_string(),
        ..Default::default()
    };
    let end = || Write::End(RoomId(1));
    commit(store, NOW, [Write::Result(RoomId(1), made.into()), end(), end()]).unwrap();
    let ended = read_room(store, 1);
    let (result, former) = (&ended["result"], &ended["result"]["former_seats"]);
    assert_eq!((&result["data"], &result["cut_short_by"]), (&data, &json!("time_limit")));
    assert_eq!(each(former, "player"), (100..170).map(|id| id.to_string()).collect::<Value>());
    assert_eq!(
        json!([former[0]["seat"], former[0]["zone"], former[0]["exit"]]),
        json!([1, u32::MAX, { "how": "replaced", "frame": 1 }])
    );
    assert_eq!(each(&each(&all_events(store), "data"), "result"), json!([result]));
    assert_eq!(count_former_seats(store), 1);

    commit(store, NOW, [newcomer(1, 71, 0, 5, Some(1)), newcomer(404, 0, 0, 5, Some(1))]).unwrap();
    assert_eq!((read_room(store, 1), count_former_seats(store)), (ended, 1));
}

fn presence_is_assumed_until_it_is_stored_and_is_final_in_the_result(store: &TestStore) {
    let after = |write| {
        commit(store, NOW, [write]).unwrap();
        read_room(store, 1)["seats"][0]["presence"].take()
    };
    assert_eq!(after(room(1, None)), "joining");
    assert_eq!(after(Write::Stage(RoomId(1), Stage::Running)), "online");
    assert_eq!(after(presence(1, &[Presence::Away])), "away");
    let seats = vec![SeatResult { presence: Presence::Dropped, ..Default::default() }];
    let made = RoomResult { seats, ..Default::default() };
    assert_eq!(after(Write::Result(RoomId(1), made.into())), "away");
    assert_eq!(after(Write::End(RoomId(1))), "dropped");
    assert_eq!(after(presence(1, &[Presence::Online])), "dropped");
}

fn a_crashed_room_names_everyone_who_sat(store: &TestStore) {
    let seated = [room(1, None), newcomer(1, 0, 0, 2, Some(1)), newcomer(1, 1, 1, 3, None)];
    commit(store, NOW, seated).unwrap();
    commit(store, NOW, [presence(1, &[Presence::Online, Presence::Left])]).unwrap();
    if let Some(cluster) = store.cluster() {
        hosts::leave(cluster).unwrap();
        hosts::join(cluster, "localhost:1", 1).unwrap();
        while recovery::clean_up_departed_host(store, NOW).unwrap() {}
    } else {
        recovery::after_restart(store, NOW).unwrap();
    }
    let room = read_room(store, 1);
    assert_eq!(room["reason"], "crashed");
    assert_eq!(each(&room["result"]["former_seats"], "player"), json!(["1"]));
    assert_eq!(each(&room["seats"], "player"), json!(["2", "3"]));
    assert_eq!(each(&room["seats"], "presence"), json!(["offline", "left"]));
    assert_eq!(count_former_seats(store), 0);
}

fn a_room_starts_once_and_no_event_has_a_token(store: &TestStore) {
    let stage = |stage| Write::Stage(RoomId(1), stage);
    let (key, seat) = (Some("k".into()), SeatId(0));
    let left = SeatEvent { room: RoomId(1), key, seat, occupant: occupant(1), change_number: 1 };
    let writes = [
        room(1, Some("k")),
        stage(Stage::Running),
        Write::SeatEvent(EventKind::SeatLeft, left.into()),
        stage(Stage::Settling),
        result(1, EndReason::Finished),
        Write::End(RoomId(1)),
    ];
    commit(store, NOW, writes).unwrap();
    let events = all_events(store);
    assert_eq!(each(&events, "type"), json!(["room.started", "seat.left", "room.ended"]));
    let started = &events[0]["data"];
    assert_eq!(
        json!([started["state"], started["seats"]]),
        json!(["running", [{ "zone": u32::MAX, "player": "1", "side": 0 }]])
    );
    assert_eq!(
        events[1]["data"],
        json!({ "room": "1", "key": "k", "seat": 0, "zone": u32::MAX, "player": "1", "side": 0 })
    );
    assert!(!events.to_string().contains("token"));
}

fn a_request_is_known_again_by_all_of_its_data_after_its_seats_have_changed(store: &TestStore) {
    let request = |data: &str, of_seat: &str| RoomRequest {
        seats: vec![occupant(1)],
        data: data.into(),
        seat_data: [(SeatId(0), of_seat.into())].into(),
        ..Default::default()
    };
    let created = Write::Room(RoomId(1), request("1", "2").into(), vec!["token".into()], SECRET);
    commit(store, NOW, [created, newcomer(1, 0, 0, 2, Some(1))]).unwrap();
    let room = rooms::get(store, RoomId(1)).unwrap().unwrap();
    let as_it_is_now = RoomRequest { seats: vec![occupant(2)], ..request("1", "2") };
    let requests =
        [request("1", "2"), request("1", ""), request("", "2"), request("2", "1"), as_it_is_now];
    let answers = requests.map(|request| rooms::was_asked_by(store, &room, &request).unwrap());
    assert_eq!(answers, [true, false, false, false, false]);
}
