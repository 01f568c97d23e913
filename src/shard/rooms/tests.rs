use std::sync::Arc;

use tickshard_proto::link::handshake::Signer;
use tickshard_proto::{PlayerId, SeatAddress, Secret, ZoneId};

use super::*;
use crate::base::entropy::Entropy;
use crate::room::{Occupant, SeatPlan};
use crate::shard::fixtures::peer;

const ROOM: RoomId = RoomId(1);
const SECRET: Secret = Secret([7; 32]);

fn rooms() -> (Rooms, Outbox) {
    let io = RoomIo::new(Entropy::new([0; 32]), Arc::new(Duration::default));
    (Rooms::new(0, io), Outbox::new(u64::MAX))
}

fn open(rooms: &mut Rooms) {
    let occupant = Occupant { zone: ZoneId(1), player: PlayerId(1), side: 0 };
    let seats = vec![SeatPlan { account: None, occupant, data: String::new(), secret: SECRET }];
    let (settings, game_version, key, data) = Default::default();
    let plan = RoomPlan {
        id: ROOM,
        settings,
        game_version,
        key,
        data,
        seats,
        secret: SECRET,
        launch: None,
    };
    rooms.open(Time::ZERO, plan, &Rules::default());
}

#[test]
fn a_room_that_nobody_joins_has_no_ticks_and_is_given_up_later_after_a_stall() {
    let ((mut rooms, mut outbox), stall) = (rooms(), Duration::from_secs(9));
    open(&mut rooms);
    let deadline = rooms.due().unwrap();
    rooms.postpone(stall);
    rooms.handle_timeout(deadline, &mut outbox);
    assert!(outbox.messages().is_empty());
    assert_eq!((rooms.due(), rooms.live()), (Some(deadline + stall), (1, 1)));
    rooms.handle_timeout(deadline + stall, &mut outbox);
    assert!(matches!(outbox.messages().front(), Some(ToWorld::RoomResult(ROOM, _))));
}

#[test]
fn a_hello_for_an_unknown_seat_is_refused_only_if_no_room_has_opened_behind_it() {
    for opens in [false, true] {
        let ((mut rooms, mut outbox), mut hello) = (rooms(), Vec::new());
        let address = SeatAddress { shard: 0, room: ROOM, seat: SeatId(0) };
        Signer::new(&SECRET).put_hello(address, &Default::default(), 0, &mut hello);
        let route = Route { peer: peer(), local: None };
        rooms.handle_datagram(Time::ZERO, route, &mut hello, &mut outbox);
        let Some(ToWorld::StrayHello(stray)) = outbox.messages().pop_back() else { panic!() };
        assert_eq!(rooms.endpoint().poll_datagrams().bytes(), 0);
        if opens {
            open(&mut rooms);
        }
        rooms.handle_stray_hello(*stray);
        assert_eq!(rooms.endpoint().poll_datagrams().iter().count(), usize::from(!opens));
    }
}
