//! Seats that come and go in an arena.

use tickshard::rules::SeatId;
use tickshard::rules::arena::{Audience, EndReason, Presence};
use tickshard::sim::{Denied, Exit, Newcomer, Stage};
use tickshard_client::arena::Event;

use crate::arena_fields::{BAG, HAND, declare, ints};
use crate::battle::newcomer;
use crate::yard::{Yard, hero};
use crate::{ms, secs};

fn about_seats(yard: &mut Yard) -> Vec<String> {
    yard.log().into_iter().filter(|line| line.starts_with("seat")).collect()
}

#[test]
fn the_rules_and_the_players_hear_of_a_newcomer_and_the_replay_has_it() {
    let mut yard = Yard::set_up("", &[0], declare);
    yard.events(0);
    assert_eq!(yard.seat(Newcomer { side: Some(4), ..newcomer(50, None) }), Ok(1));
    yard.pass(secs(1));
    let phone = yard.enter(1);
    yard.pass(secs(1));
    assert_eq!(
        about_seats(&mut yard),
        ["seat 1 joined for None", "seat 1 Joining", "seat 1 Online"]
    );
    assert!(matches!(yard.events(0)[..], [
        Event::Seated { seat: SeatId(1), player, takes_over: false, .. },
        Event::Presence { presence: Presence::Joining, .. },
        Event::Presence { presence: Presence::Online, .. },
    ] if (player.player.0, player.side) == (50, 4)));
    assert_eq!(yard.fighter(phone).own().unwrap().side, Some(4));
    assert_eq!(yard.fighter(phone).entities().count(), 2);

    assert_eq!(yard.seat(newcomer(51, Some(0))), Ok(0));
    let id = yard.id;
    yard.backend().cancel_room(id, "");
    yard.pass(secs(1));
    let rerun = yard.rerun();
    assert_eq!(
        (rerun.failure, rerun.matched_tick, rerun.seatings.len()),
        (None, yard.result().frames, 2)
    );
}

#[test]
fn rules_can_refuse_a_newcomer_and_lock_the_room() {
    let mut yard = Yard::running("", &[0], &[]);
    let unwanted = Newcomer { data: r#"{"refuse":"level too low"}"#.into(), ..newcomer(50, None) };
    assert_eq!(yard.seat(unwanted), Err(Denied::Refused("level too low".into()).into()));
    assert_eq!(yard.seat(newcomer(50, None)), Ok(1));
    yard.once(|arena| arena.set_locked(true));
    assert_eq!(yard.seat(newcomer(51, None)), Err(Denied::Locked.into()));
    assert_eq!(yard.seat(newcomer(50, None)), Ok(1), "a repeat is no newcomer");
    yard.once(|arena| arena.set_locked(false));
    assert_eq!((yard.seat(newcomer(51, None)), yard.stage()), (Ok(2), Some(Stage::Running)));
}

#[test]
fn a_replacement_inherits_what_was_private_to_its_seat_and_a_stranger_nothing() {
    for takes_over in [true, false] {
        let mut yard = Yard::set_up("", &[0, 1], declare);
        yard.arena_peers[1].runs = false;
        yard.once(|arena| {
            arena.set(hero(1), BAG, vec![7]);
            arena.set(SeatId(1), HAND, vec![8]);
            arena.tell(Audience::Seat(SeatId(1)), 1, b"for the last player");
        });
        if !takes_over {
            yard.free(1);
        }
        assert_eq!(yard.seat(newcomer(50, takes_over.then_some(1))), Ok(1));
        let phone = yard.enter(1);
        yard.pass(secs(1));

        assert_eq!(yard.fighter(phone).own().unwrap().id == hero(1), takes_over);
        assert_eq!(yard.field(phone, hero(1), "bag"), ints([7]).filter(|_| takes_over));
        assert_eq!(yard.fighter(phone).room_field("hand"), ints(takes_over.then_some(8)));
        assert!(!yard.events(phone).iter().any(|event| matches!(event, Event::Game { .. })));
        assert_eq!(about_seats(&mut yard).contains(&"seat 1 Left".into()), !takes_over);
        assert_eq!(yard.former(), [(2, if takes_over { Exit::Replaced } else { Exit::Freed })]);
        // The last player's client hears only now, and is still told why it is out.
        yard.arena_peers[1].down.impairment = Default::default();
        yard.arena_peers[1].runs = true;
        yard.pass(secs(1));
        assert_eq!(yard.link_end(1), Some(EndReason::Kicked));
    }
}

#[test]
fn a_seat_that_is_added_before_the_start_is_there_when_the_rules_are_made() {
    let mut yard = Yard::created("", &[0]);
    yard.enter(0);
    assert_eq!(yard.seat(newcomer(50, None)), Ok(1));
    yard.pass(ms(500));
    assert_eq!(yard.stage(), Some(Stage::Waiting));
    let phone = yard.enter(1);
    yard.pass(ms(500));
    assert_eq!(yard.fighter(phone).own().map(|own| own.id), Some(hero(1)));
    assert!(about_seats(&mut yard).is_empty());
}
