//! Of two who claim one thing, the one who acted first wins.

use tickshard::rules::arena::{Relevance, Spawn};
use tickshard_client::arena::{ClaimOutcome, Event};
use tickshard_proto::wire::{self, seat_record::Body};

use crate::battle::{Rogue, TUNNEL};
use crate::ms;
use crate::yard::Yard;

const TICK: u32 = tickshard_proto::snapshot::SUBTICKS;

/// Two seats with these delays, and entity 3 between them.
fn with_prize(settings: &str, delays: [u64; 2]) -> Yard {
    let mut yard = Yard::running(settings, &[0, 1], &delays);
    yard.once(|arena| arena.spawn(Spawn::new(2, [5.0, 0.0, 0.0])));
    yard.pass(ms(500));
    yard.log();
    yard
}

fn outcomes(yard: &mut Yard, phone: usize) -> Vec<ClaimOutcome> {
    let outcome =
        |event| if let Event::Claim { outcome, .. } = event { Some(outcome) } else { None };
    yard.events(phone).into_iter().filter_map(outcome).collect()
}

fn race(yard: &mut Yard, first: usize, lead: u64) -> [Vec<ClaimOutcome>; 2] {
    yard.send(first, "claim 3");
    yard.pass(ms(lead));
    yard.send(1 - first, "claim 3");
    yard.pass(ms(700));
    [0, 1].map(|phone| outcomes(yard, phone))
}

#[test]
fn the_earlier_claim_wins_over_the_shorter_cable_and_the_loser_is_told() {
    use ClaimOutcome::{Lost, Won};
    let mut yard = with_prize("", [8, 90]);
    for _ in 0..10 {
        assert_eq!(race(&mut yard, 1, 12), [[Lost], [Won]]);
        assert_eq!(race(&mut yard, 0, 12), [[Won], [Lost]]);
        assert_eq!(yard.log(), ["won by 2", "won by 1"]);
    }
}

#[test]
fn a_claim_that_arrives_after_the_window_has_lost() {
    let mut yard = with_prize("", [0, 200]);
    assert_eq!(race(&mut yard, 1, 20), [[ClaimOutcome::Won], [ClaimOutcome::Late]]);
    assert_eq!(yard.log(), ["won by 1"]);
}

#[test]
fn a_claim_that_the_network_held_up_for_longer_than_the_rewind_opens_no_second_contest() {
    use ClaimOutcome::{Late, Won};
    let mut yard = with_prize("", [0, 0]);
    yard.arena_peers[1].impair(TUNNEL);
    assert_eq!(race(&mut yard, 1, 20), [vec![Won], vec![]]);
    yard.arena_peers[1].impair(Default::default());
    yard.pass(ms(1000));
    assert_eq!((outcomes(&mut yard, 1), yard.log()), (vec![Late], vec!["won by 1".into()]));

    yard.send(1, "claim 3");
    yard.pass(ms(300));
    assert_eq!(outcomes(&mut yard, 1), [Won], "by now it has seen the outcome");
}

#[test]
fn a_claim_from_further_back_than_the_rewind_limit_counts_as_made_at_that_limit() {
    use ClaimOutcome::{Lost, Won};
    let mut yard = with_prize("rewind_ms = 100\nclaim_window_ms = 300", [0, 160]);
    assert_eq!(race(&mut yard, 1, 130), [[Lost], [Won]]);
    assert_eq!(race(&mut yard, 1, 20), [[Won], [Lost]]);
}

#[test]
fn a_tie_breaks_the_same_way_whichever_arrives_first() {
    use tickshard::rules::arena::{Arena, ArenaRules, Command, Trial};
    use tickshard::rules::{EntityId, SeatId};
    struct Tie(Vec<EntityId>);
    impl ArenaRules for Tie {
        fn command(&mut self, arena: &mut Arena, command: &Command) {
            assert!(arena.claim(
                command.act(EntityId(u32::from(command.seat.0) + 1)),
                EntityId(3),
                1.0
            ));
        }
        fn claimed(&mut self, _: &mut Arena, _: EntityId, winner: EntityId) {
            self.0.push(winner);
        }
    }
    for order in [[0, 1, 1], [1, 1, 0]] {
        let mut trial = Trial::new(&[0, 1], |arena| {
            (0..3).for_each(|_| {
                _ = arena.spawn(Spawn::new(1, [0.0; 3]).relevance(Relevance::Always))
            });
            Tie(Vec::new())
        });
        trial.advance(ms(100));
        order.into_iter().for_each(|seat| trial.command(SeatId(seat), b""));
        trial.advance(ms(500));
        assert_eq!(trial.rules.0, [EntityId(1)]);
    }
}

#[test]
fn a_claim_on_something_out_of_reach_behind_a_wall_unseen_or_not_there_gains_nothing() {
    use ClaimOutcome::{Late, OutOfReach};
    let mut yard = with_prize("", [0, 0]);
    yard.once(|arena| {
        arena.add_wall([2.0, -1.0, -1.0], [3.0, 1.0, 1.0]);
        arena.spawn(Spawn::new(2, [-30.1, 0.0, 0.0]));
        arena.spawn(Spawn::new(2, [900.0, 0.0, 0.0]));
        arena.spawn(Spawn::new(2, [-1.0, 0.0, 0.0]).side(1).relevance(Relevance::Hidden));
    });
    yard.pass(ms(200));
    ["claim 3", "claim 4", "claim 5", "claim 6", "claim 99"]
        .into_iter()
        .for_each(|it| _ = yard.send(0, it));
    yard.pass(ms(500));
    assert_eq!(outcomes(&mut yard, 0), [OutOfReach, OutOfReach, Late, Late, Late]);
    assert!(!yard.log().iter().any(|line| line.starts_with("won")));
}

#[test]
fn a_claim_that_is_backdated_beyond_its_senders_delay_does_not_get_ahead() {
    for backdated_ticks in [7, 3000] {
        let mut yard = with_prize("", [0, 0]);
        let mut rogue = Rogue::join(&mut yard, 1);
        rogue.exchange(&mut yard);
        yard.send(0, "claim 3");
        yard.pass(ms(70));
        let now = (yard.fighter(0).room_time().as_secs_f32() * 30.0 * 256.0) as u32;
        let made = now.saturating_sub(backdated_ticks * 256 - 256);
        rogue.append(Body::Command(wire::Command {
            data: "claim 3".into(),
            made,
            seen: now,
            ..Default::default()
        }));
        rogue.exchange(&mut yard);
        assert_eq!(yard.log(), ["won by 1"]);
    }
}

/// The room's time in 256ths of a tick, by seat 0's clock.
fn moment(yard: &mut Yard) -> u32 {
    (yard.fighter(0).room_time().as_secs_f32() * 30.0 * TICK as f32) as u32
}

fn claim_at(rogue: &mut Rogue, made: u32, seen: u32) {
    let claim = wire::Command { data: "claim 3".into(), made, seen, ..Default::default() };
    rogue.append(Body::Command(claim));
}

/// Seat 0 claims, and `lead_ms` later a rogue that has made its round trip look 14 ticks long.
fn race_a_rogue(
    settings: &str,
    honest_at_first: bool,
    lead_ms: u64,
    made: fn(u32) -> u32,
) -> String {
    let mut yard = with_prize(settings, [0, 0]);
    let mut rogue = Rogue::join(&mut yard, 1);
    for round in 0..5 {
        rogue.acknowledges_late = if honest_at_first && round == 0 { 0 } else { 14 };
        rogue.exchange(&mut yard);
    }
    yard.pass(ms(1));
    yard.send(0, "claim 3");
    yard.pass(ms(lead_ms));
    let made = made(moment(&mut yard));
    claim_at(&mut rogue, made, made.saturating_sub(8 * TICK));
    rogue.exchange(&mut yard);
    yard.log().into_iter().filter(|line| line.starts_with("won")).collect()
}

#[test]
fn a_time_that_cannot_be_true_earns_no_credit_however_long_the_round_trip_looks() {
    assert_eq!(race_a_rogue("", false, 66, |_| 0), "won by 1");
}

#[test]
fn a_claim_is_credited_half_of_the_lowest_round_trip_from_its_arrival_and_not_of_the_latest() {
    for lead_ms in [24, 66] {
        assert_eq!(race_a_rogue("", true, lead_ms, |now| now - 7 * TICK), "won by 1");
    }
}

#[test]
fn a_claim_is_never_credited_more_than_the_claim_window() {
    // A window of 40 ms closes two ticks after the first claim, so the second is still in it.
    assert_eq!(race_a_rogue("claim_window_ms = 40", false, 56, |now| now - 7 * TICK), "won by 1");
}

#[test]
fn a_claim_by_one_who_says_that_it_has_seen_the_future_is_late_once_the_contest_is_decided() {
    let mut yard = with_prize("", [0, 0]);
    let mut rogue = Rogue::join(&mut yard, 1);
    rogue.exchange(&mut yard);
    yard.send(0, "claim 3");
    yard.pass(ms(300));
    let now = moment(&mut yard);
    claim_at(&mut rogue, now, u32::MAX);
    rogue.exchange(&mut yard);
    assert_eq!(yard.log(), ["won by 1"]);
}
