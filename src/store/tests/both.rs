use tickshard_proto::SceneId;
use tickshard_proto::moves::{Facing, Point};

use super::*;
use crate::room::Stage;
use crate::scene::Pose;
use crate::store::deliveries::DeliveryQueue;
use crate::store::events::BadCursor;
use crate::store::players;
use crate::store::rooms::{self, RoomFilter, StateFilter};
use crate::world::{Lookup, SavedPosition};

on_both_engines!(
    a_room_has_one_key_one_result_and_one_end,
    events_are_paged_delivered_and_expire,
    positions_and_bars_come_back_as_they_were_last_stored,
    a_login_whose_logout_was_lost_gets_it_before_the_next,
);

fn a_room_has_one_key_one_result_and_one_end(store: &TestStore) {
    let key = "'; --$1{}\0é";
    let created = commit(
        store,
        NOW,
        [room(1, Some(key)), room(2, Some(key)), room(3, None), room(4, None), room(4, None)],
    );
    let taken = Outcome::Failed("its id is taken".into());
    assert_eq!(
        created.unwrap(),
        [Outcome::Stored, Outcome::Duplicate(RoomId(1)), Outcome::Stored, Outcome::Stored, taken]
    );
    commit(store, NOW, [Write::Stage(RoomId(3), Stage::Running), result(1, EndReason::Finished)])
        .unwrap();
    let read = || json!(rooms::with_key(store, key).unwrap());
    assert_eq!(
        json!([read()["version"], read()["reason"], read()["result"]]),
        json!([key, null, null])
    );

    let end = || Write::End(RoomId(1));
    commit(
        store,
        NOW,
        [result(1, EndReason::Cancelled), end(), end(), Write::Stage(RoomId(1), Stage::Running)],
    )
    .unwrap();
    assert_eq!(
        json!([read()["state"], read()["result"]["detail"], read()["seats"][0]["token"]]),
        json!(["finished", "'\0\u{1f3c1}", "token 1"])
    );
    assert_eq!(each(&all_events(store), "type"), json!(["room.started", "room.ended"]));

    let list = |state, after, newest_first| {
        let rooms =
            rooms::list(store, RoomFilter { state, after, newest_first, limit: 2 }).unwrap();
        Vec::from_iter(rooms.into_iter().map(|room| room.id)).join(" ")
    };
    assert_eq!(
        [list(None, None, false), list(None, Some(3), false), list(None, None, true)],
        ["1 3", "4", "4 3"]
    );
    let states =
        [StateFilter::Open, StateFilter::Ended, StateFilter::Running, StateFilter::Aborted];
    assert_eq!(states.map(|state| list(Some(state), None, false)), ["3 4", "1", "3", ""]);
    commit(store, NOW + 31 * DAY, []).unwrap();
    assert_eq!(list(None, None, false), "3 4");
    assert!(rooms::get(store, RoomId(u64::MAX)).unwrap().is_none());
}

fn events_are_paged_delivered_and_expire(store: &TestStore) {
    assert_eq!(page(store, 0, None, 10), (vec![], 0));
    commit(store, NOW, (0..150).map(login)).unwrap();
    commit(
        store,
        NOW + DAY,
        [room(1, None), result(1, EndReason::Finished), Write::End(RoomId(1)), login(150)],
    )
    .unwrap();
    let (ids, next) = page(store, 0, None, 1000);
    assert!(ids.len() == 152 && ids.is_sorted_by(|a, b| a < b) && next == ids[151]);
    // This gives the id of the nth event.
    let id = |nth: usize| ids[nth - 1];
    assert_eq!(page(store, id(7), None, 2), (vec![id(8), id(9)], id(9)));
    assert_eq!(page(store, 0, Some(EventKind::RoomEnded), 2), (vec![id(151)], id(152)));
    assert_eq!(
        events::page(store, id(149), None, 1).unwrap().unwrap().events[0].data["player"],
        "149"
    );
    assert_eq!(events::page(store, 2 * id(152), None, 1).unwrap().err(), Some(BadCursor::Unknown));

    let due = |queue, at| {
        Vec::from_iter(
            deliveries::due(store, queue, at, DAY, 3)
                .unwrap()
                .iter()
                .map(|due| (due.row, due.failures)),
        )
    };
    assert_eq!(
        [due(DeliveryQueue::Results, NOW), due(DeliveryQueue::Results, NOW + DAY)],
        [vec![], vec![(id(151), 0)]]
    );
    deliveries::record_attempts(
        store,
        &[(id(1), None), (id(2), Some(NOW + DAY)), (id(151), Some(NOW))],
    )
    .unwrap();
    assert_eq!(
        [due(DeliveryQueue::Results, NOW), due(DeliveryQueue::Players, NOW)],
        [vec![(id(151), 1)], vec![(id(3), 0), (id(4), 0), (id(5), 0)]]
    );
    assert_eq!(deliveries::lag(store, NOW + DAY).unwrap(), DAY);

    commit(store, NOW + 8 * DAY, []).unwrap();
    let rest = (vec![id(151), id(152)], id(152));
    assert_eq!([page(store, 0, None, 9), page(store, id(150), None, 9)], [rest.clone(), rest]);
    assert_eq!(events::page(store, id(149), None, 1).unwrap().err(), Some(BadCursor::Expired));
    assert_eq!(due(DeliveryQueue::Players, NOW + DAY), [(id(152), 0)]);
    commit(store, NOW + 9 * DAY, [login(151)]).unwrap();
    let (newest, next) = page(store, id(152), None, 9);
    assert_eq!((page(store, 0, None, 9), newest), ((vec![next], next), vec![next]));
}

fn a_login_whose_logout_was_lost_gets_it_before_the_next(store: &TestStore) {
    let logout = || event(EventKind::PlayerLogout, 1);
    commit(store, NOW, [login(1), logout(), login(1)]).unwrap();
    commit(store, NOW, [login(1), logout()]).unwrap();
    assert_eq!(player_events(store), ["player.login 1", "player.logout 1"].repeat(3));
}

fn positions_and_bars_come_back_as_they_were_last_stored(store: &TestStore) {
    let position = |x: i32| {
        let pose = Pose {
            position: Point { x, y: -1, z: 10_000_000 },
            facing: Facing::round(123.4).unwrap(),
        };
        SavedPosition { scene: SceneId(u32::MAX), line: 2, pose, at: NOW }
    };
    let players = Vec::from_iter((0..300).map(|index| who(u64::MAX - index)));
    for shift in [0, 1] {
        commit(
            store,
            NOW,
            (shift..).zip(&players).map(|(x, &who)| Write::Position(who, position(x))),
        )
        .unwrap();
    }
    let strangers = [who(1), Identity { zone: ZoneId(1), ..players[0] }];
    let asked = Lookup { logins: [&players[..], &strangers].concat(), ..Lookup::default() };
    assert_eq!(
        logins::look_up(store, NOW, &asked).unwrap().positions,
        (1..).zip(&players).map(|(x, &who)| (who, position(x))).collect()
    );

    let bars = [(players[0], DAY), (players[0], 2 * DAY), (who(1), DAY), (who(1), Duration::ZERO)];
    commit(store, NOW, bars.map(|(who, length)| Write::Bar(who, length))).unwrap();
    assert_eq!(
        [NOW + DAY, NOW + 2 * DAY].map(|at| players::active_bars(store, at).unwrap()),
        [vec![(players[0], DAY)], vec![]]
    );
}
