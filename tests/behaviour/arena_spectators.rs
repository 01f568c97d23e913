//! An arena's spectator follows one seat, some seconds late, and sees no more than that seat did.

use tickshard::rules::SeatId;
use tickshard::rules::arena::{Audience, EndReason};
use tickshard::sim::{Denied, RoomError};
use tickshard_client::arena::Event;

use crate::arena_fields::{BAG, NAME, declare, ints, text};
use crate::battle::newcomer;
use crate::yard::{Yard, hero};
use crate::{ms, secs};

fn yard() -> Yard {
    Yard::set_up("spectator_delay_s = 2", &[0, 1, 1], declare)
}

fn follow(yard: &mut Yard, seat: u16) -> usize {
    let id = yard.id;
    let token = yard.add_spectator(id, Some(SeatId(seat))).unwrap();
    yard.join_arena(&token)
}

fn kinds(yard: &mut Yard, phone: usize) -> Vec<u32> {
    let kind = |event| if let Event::Game { kind, .. } = event { Some(kind) } else { None };
    yard.events(phone).into_iter().filter_map(kind).collect()
}

#[test]
fn a_spectator_gets_the_view_fields_and_events_of_its_seat_after_the_delay() {
    let mut yard = yard();
    let spectator = follow(&mut yard, 0);
    yard.pass(secs(3));
    assert!(yard.events(spectator).contains(&Event::Arrived));
    yard.once(|arena| {
        (0..2).for_each(|seat| arena.set(hero(seat), BAG, vec![7]));
        arena.set(hero(1), NAME, "Ben".into());
        arena.teleport(hero(2), [900.0, 0.0, 0.0]);
        (0..3).for_each(|seat| arena.tell(Audience::Seat(SeatId(seat)), seat.into(), b""));
    });
    yard.pass(ms(1900));
    assert_eq!(
        (yard.field(spectator, hero(0), "bag"), kinds(&mut yard, spectator)),
        (ints([]), vec![])
    );
    assert!(yard.fighter(spectator).latest(hero(2)).is_some());

    yard.pass(ms(200));
    assert_eq!(
        (yard.field(spectator, hero(0), "bag"), kinds(&mut yard, spectator)),
        (ints([7]), vec![0])
    );
    assert_eq!(
        ["name", "bag"].map(|name| yard.field(spectator, hero(1), name)),
        [text("Ben"), None]
    );
    assert!(yard.fighter(spectator).latest(hero(2)).is_none());
    assert_eq!(yard.fighter(spectator).own().unwrap().id, hero(0));
    assert!(yard.fighter(spectator).leave().is_err());
}

#[test]
fn a_spectator_sees_the_end_late_although_the_backend_has_the_result() {
    let mut yard = yard();
    let spectator = follow(&mut yard, 1);
    yard.once(|arena| arena.finish(b"won"));
    yard.pass(ms(1500));
    assert_eq!(
        (yard.stage(), yard.link_end(1), yard.link_end(spectator)),
        (None, Some(EndReason::Finished), None)
    );
    yard.pass(ms(1000));
    assert!(matches!(
        &yard.events(spectator)[..],
        [.., Event::Finished { result, .. }, Event::Ended { reason: EndReason::Finished, .. }] if result == b"won"
    ));
}

#[test]
fn a_spectator_does_not_go_on_to_follow_the_seats_next_player() {
    let mut yard = yard();
    let spectator = follow(&mut yard, 0);
    yard.pass(secs(1));
    yard.seat(newcomer(50, Some(0))).unwrap();
    let next = follow(&mut yard, 0);
    yard.once(|arena| arena.set(hero(0), BAG, vec![7]));
    yard.pass(secs(3));
    assert_eq!(
        (yard.link_end(spectator), yard.field(spectator, hero(0), "bag")),
        (Some(EndReason::Left), ints([]))
    );
    assert_eq!((yard.link_end(next), yard.field(next, hero(0), "bag")), (None, ints([7])));
}

#[test]
fn a_token_that_is_first_used_minutes_later_works() {
    let mut yard = Yard::set_up("spectator_delay_s = 2\nframe_hz = 5", &[0], declare);
    let id = yard.id;
    let token = yard.add_spectator(id, Some(SeatId(0))).unwrap();
    yard.step = ms(50);
    yard.pass(secs(90));
    let spectator = yard.join_arena(&token);
    yard.pass(secs(3));
    assert!(yard.events(spectator).contains(&Event::Arrived));
}

#[test]
fn a_spectator_has_to_name_a_seat_that_the_arena_has() {
    let mut yard = yard();
    let id = yard.id;
    assert_eq!(yard.add_spectator(id, None), Err(RoomError::FollowedSeat));
    let beyond = SeatId(3);
    assert_eq!(yard.add_spectator(id, Some(beyond)), Err(Denied::NoSuchSeat(beyond).into()));
}

#[test]
fn a_spectator_sees_nothing_from_after_its_player_was_put_out() {
    let mut yard = yard();
    let (id, early) = (yard.id, follow(&mut yard, 1));
    yard.pass(secs(3));
    yard.free_seat(id, SeatId(1)).unwrap();
    let late = follow(&mut yard, 1);
    yard.once(|arena| arena.tell(Audience::Side(1), 7, b""));
    yard.pass(secs(4));
    for spectator in [early, late] {
        let events = yard.events(spectator);
        assert!(!events.iter().any(|event| matches!(event, Event::Game { .. })));
        assert!(matches!(events.last(), Some(Event::Ended { reason: EndReason::Left, .. })));
    }
}
