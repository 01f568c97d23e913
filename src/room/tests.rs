//! A room through its own interface, for the orders whose effect depends on its life cycle.

use super::fixtures::{NOW, io, plan, proof};
use super::*;
use tickshard_proto::RoomId;

fn open(io: &mut RoomIo) -> Room {
    Room::open(plan(RoomId(1)), 0, &Rules::default(), io)
}

fn join(room: &mut Room, io: &mut RoomIo) {
    proof(io, |incoming, io| room.handle_incoming(NOW, SeatId(0), incoming, io).unwrap());
}

fn tick(room: &mut Room, io: &mut RoomIo) {
    room.handle_tick(room.due().unwrap(), true, io);
}

#[test]
fn a_room_has_no_ticks_and_no_replay_until_a_seat_joins() {
    let io = &mut io();
    let mut room = open(io);
    assert!(room.is_unjoined() && !room.needs_waking() && io.poll_replays().is_empty());
    join(&mut room, io);
    assert!(room.is_loading() && room.needs_waking());
    room.wake(NOW);
    tick(&mut room, io);
    assert!(matches!(io.poll_replays().front(), Some(ToReplays::Append { position: 0, .. })));
}

#[test]
fn a_stopped_room_tells_its_seats_only_once_its_one_result_is_stored() {
    let io = &mut io();
    let mut room = open(io);
    join(&mut room, io);
    room.wake(NOW);
    for reason in [EndReason::Cancelled, EndReason::Shutdown] {
        room.handle_order(NOW, RoomOrder::Stop(End::new(reason, "")), io);
    }
    let Some(RoomEvent::Result(result)) = io.poll_event() else { panic!("there is no result") };
    assert_eq!(result.end.reason(), EndReason::Cancelled);
    assert!(io.poll_event().is_none() && room.seats.all()[0].is_linked());

    room.handle_order(NOW, RoomOrder::TellResult { stored: true }, io);
    assert!(matches!(io.poll_event(), Some(RoomEvent::Ended)));
    tick(&mut room, io);
    assert!(room.due().is_none() && room.game.is_none());
    join(&mut room, io);
    assert!(!room.seats.all()[0].is_linked());
}

#[test]
fn a_room_ends_by_itself_when_the_store_does_not_answer() {
    let io = &mut io();
    let mut room = open(io);
    room.handle_order(NOW, RoomOrder::GiveUp, io);
    room.wake(NOW);
    while room.stage().is_some() {
        tick(&mut room, io);
    }
    assert_eq!(room.clock.age().as_secs(), STORE_TIMEOUT.as_secs());
}
