use super::*;
use crate::messages::CallId;
use crate::room::Occupant;
use crate::world::command::CommandError;
use crate::world::fixture::{config, context, player};

/// Asks for a room with one seat, and returns the id that it has while it is being stored.
fn ask(rooms: &mut Rooms, cx: &mut Context) -> Result<RoomId, RoomError> {
    let seat = Occupant { zone: player(1).zone, player: player(1).player, side: 0 };
    let request = RoomRequest {
        key: None,
        room_type: "duel".into(),
        version: None,
        seats: vec![seat],
        ..Default::default()
    };
    rooms.create(cx, request, Caller::Api(CallId(1)), false).map(|()| rooms.last_id)
}

#[test]
fn only_a_room_that_the_store_has_taken_is_opened() {
    let (cx, sessions) = (&mut context(), &mut Sessions::default());
    let mut rooms = Rooms::new(&config(), String::new(), u64::MAX);
    let [lost, repeated, stored] = [(); 3].map(|()| ask(&mut rooms, cx).unwrap());
    assert!(cx.shards.orders(0).is_empty() && cx.replies.is_empty());

    rooms.handle_stored(cx, sessions, lost, Outcome::Failed("the disk is full".into()));
    rooms.handle_stored(cx, sessions, stored, Outcome::Stored);
    rooms.handle_stored(cx, sessions, repeated, Outcome::Duplicate(stored));
    let replies = Vec::from_iter(cx.replies.drain(..).map(|(_, reply)| reply));
    assert!(matches!(
        replies[..],
        [Err(CommandError::Room(RoomError::Unstored(_))), Ok(Reply::Room(a)), Ok(Reply::Room(b))]
            if [a, b] == [stored; 2]
    ));
    assert_eq!((rooms.count(), cx.shards.orders(0).len()), (1, 1));
    assert_eq!(Vec::from_iter(rooms.seats().of(player(1)).map(|seat| seat.room)), [stored]);
}

#[test]
fn a_room_is_told_to_stop_once() {
    let (cx, sessions) = (&mut context(), &mut Sessions::default());
    let mut rooms = Rooms::new(&config(), String::new(), u64::MAX);
    let id = ask(&mut rooms, cx).unwrap();
    rooms.handle_stored(cx, sessions, id, Outcome::Stored);
    cx.shards.orders(0).clear();

    rooms.cancel(cx, id, "first".into(), Caller::Api(CallId(2)));
    rooms.cancel(cx, id, "second".into(), Caller::Api(CallId(3)));
    rooms.stop_all(cx, "draining");
    let orders = cx.shards.orders(0).make_contiguous();
    assert!(
        matches!(orders, [ToShard::Room(_, RoomOrder::Stop(end))] if end.reason() == EndReason::Cancelled)
    );
}

#[test]
fn rooms_leave_half_of_the_open_files_to_logins() {
    let (cx, mut rooms) = (&mut context(), Rooms::new(&config(), String::new(), 4));
    let asked = [(); 3].map(|()| ask(&mut rooms, cx).err());
    assert_eq!(asked, [None, None, Some(RoomError::Overloaded)]);
}
