//! Queues: who meets whom, and how an entry ends.

use tickshard::Config;
use tickshard::sim::Command;
use tickshard_client::scene::EntryState::{Accepting, Cancelled, Expired, Matched, Waiting};
use tickshard_client::scene::{Destination, Event, Login, Reason, Request, Search};
use tickshard_client::{SceneId, SeatId};
use tickshard_proto::profile::Attribute;

use crate::lobby::Lobby;
use crate::{ms, secs};

fn config(keys: &str) -> String {
    format!(
        "[teams]\nby_players = true\n[rooms.lockstep]\nmax_seats = 10\n[queues.q]\nroom = 'lockstep'\n{keys}"
    )
}

fn lobby(keys: &str, players: usize) -> Lobby {
    Lobby::new(&config(keys), players)
}

fn rated(keys: &str, ratings: &[i64]) -> Lobby {
    let mut lobby = lobby(&format!("rating = 'mmr'\n{keys}"), ratings.len());
    (0..)
        .zip(ratings)
        .for_each(|(peer, &rating)| lobby.sign(peer, "mmr", Attribute::Integer(rating)));
    lobby
}

fn search() -> Search {
    Search::queue("q")
}

#[test]
fn players_with_no_scene_see_nobody_and_meet_in_a_queue() {
    let mut lobby = lobby("", 2);
    lobby.grant(0, search());
    lobby.pass(5100);
    assert_eq!(Vec::from_iter(lobby.told(0).iter().map(|entry| entry.waited.as_secs())), [0, 5]);
    assert_eq!(lobby.entry(0).players_waiting, 1);

    lobby.grant(1, search());
    let room = lobby.room(0);
    assert_eq!((lobby.seats(0), lobby.seats(1)), (vec![room], vec![room]));
    assert_eq!(lobby.occupants(room), [(0, 0), (1, 1)]);

    lobby.0.peers[0].client.transfer(Destination::Scene(SceneId(1))).unwrap();
    lobby.pass(100);
    let events = &lobby.0.peers[0].events;
    assert!(matches!(events[0], Event::Placed { scene: SceneId(0), .. }));
    assert!(matches!(events.last(), Some(Event::TransferRefused { .. })));
    assert!(!events.iter().any(|event| matches!(event, Event::Appeared { .. })));
}

#[test]
fn the_window_widens_as_both_wait() {
    let mut lobby = rated("", &[1500, 1680]);
    lobby.grant(0, search());
    lobby.pass(20_000);
    lobby.grant(1, search());
    lobby.pass(7600);
    assert_eq!(lobby.states([0, 1]), [Waiting; 2]);
    lobby.pass(400);
    assert_eq!(lobby.states([0, 1]), [Matched; 2]);
}

#[test]
fn the_oldest_entry_that_fits_is_served_first() {
    let mut lobby = rated("widen_per_s = 0", &[1400, 1510, 1490]);
    (0..3).for_each(|peer| lobby.grant(peer, search()));
    assert_eq!(lobby.states([0, 1, 2]), [Matched, Waiting, Matched]);
}

#[test]
fn a_client_cannot_choose_its_rating_nor_a_value_that_is_signed() {
    let mut lobby = rated("equal = ['region']", &[1500, 1500]);
    lobby.sign(0, "region", Attribute::Text("us".into()));
    let (reason, detail) = lobby.ask(0, search().value("mmr", "9000")).unwrap_err();
    assert!(reason == Reason::NotAllowed && detail.contains("`mmr`"), "{detail}");
    (0..2).for_each(|peer| lobby.grant(peer, search().value("region", "eu")));
    assert_eq!(lobby.states([0, 1]), [Waiting; 2]);

    let mut unrated = self::lobby("rating = 'mmr'", 1);
    assert!(unrated.ask(0, search()).unwrap_err().1.contains("signed `mmr`"));
}

#[test]
fn sides_are_balanced() {
    let mut lobby = rated("side_size = 2\nrating_window = 1000", &[1000, 1100, 1500, 1600]);
    (0..4).for_each(|peer| lobby.grant(peer, search()));
    assert_eq!(lobby.occupants(lobby.room(0)), [(0, 0), (1, 1), (2, 1), (3, 0)]);
}

#[test]
fn a_team_stays_on_one_side_and_goes_before_younger_players() {
    let mut lobby = lobby("side_size = 3", 8);
    lobby.form_team(&[0, 1]);
    lobby.grant(0, search().with_team());
    (2..8).for_each(|peer| lobby.grant(peer, search()));
    let sides = lobby.occupants(lobby.room(1));
    assert_eq!((sides.len(), sides[0], sides[1]), (6, (0, 0), (1, 0)));
    assert_eq!(lobby.states([6, 7]), [Waiting; 2]);
}

#[test]
fn a_team_that_fills_a_match_by_itself_is_told_and_never_meets_itself() {
    let mut alone = lobby("sides = 1\nside_size = 2", 2);
    alone.form_team(&[0, 1]);
    alone.grant(0, search().with_team());
    assert_eq!((alone.seats(0), alone.seats(1)), (vec![alone.room(0)], vec![alone.room(1)]));

    let mut duel = lobby("", 2);
    duel.form_team(&[0, 1]);
    assert_eq!(duel.refusal(0, search().with_team()), Reason::Full);
    assert!(duel.0.store.rooms.is_empty());
}

#[test]
fn a_player_who_queues_twice_has_one_entry() {
    let mut lobby = lobby("equal = ['mode']", 1);
    lobby.send(0, search());
    lobby.grant(0, search());
    assert_eq!(lobby.refusal(0, search().value("mode", "other")), Reason::Busy);
    let second = lobby.log_in_again(0);
    assert_eq!((lobby.entry(second).id, lobby.entry(second).state), (lobby.entry(0).id, Waiting));
    lobby.grant(second, search());
    assert_eq!((lobby.0.store.entries.rows.len(), lobby.0.store.rooms.len()), (1, 0));
}

#[test]
fn the_entry_of_a_player_who_falls_silent_or_waits_too_long_ends() {
    let mut lobby = lobby("side_size = 2\ntimeout_s = 100", 2);
    (0..2).for_each(|peer| lobby.grant(peer, search()));
    (lobby.0.peers[0].reads, lobby.0.peers[0].delivers) = (false, false);
    lobby.pass(95_000);
    let ends = Vec::from_iter(lobby.0.store.entries.rows.values().map(|row| row.state.as_told()));
    assert_eq!(ends, [Cancelled, Waiting]);
    lobby.pass(5000);
    assert_eq!(lobby.states([1]), [Expired]);
}

#[test]
fn a_cancel_that_is_granted_is_followed_by_no_seat_whenever_it_comes() {
    let mut outcomes = Vec::new();
    for delay in 0..8 {
        let mut lobby = lobby("", 2);
        lobby.grant(0, search());
        lobby.send(1, search());
        lobby.pass(4 * delay);
        let is_granted = lobby.ask(0, Request::Cancel).is_ok();
        assert_eq!(
            lobby.states([0, 1]),
            if is_granted { [Cancelled, Waiting] } else { [Matched; 2] }
        );
        assert_eq!(lobby.seats(0).is_empty(), is_granted);
        outcomes.push(is_granted);
    }
    assert!(outcomes.contains(&true) && outcomes.contains(&false));
}

#[test]
fn a_search_whose_answer_is_lost_is_carried_out_once() {
    let mut lobby = lobby("sides = 1", 1);
    lobby.send(0, search());
    lobby.0.turn();
    lobby.0.turn();
    lobby.0.peers[0].reads = false;
    lobby.pass(200);
    let now = lobby.0.now;
    lobby.0.peers[0].cut(now, true);
    lobby.0.peers[0].reads = true;
    lobby.pass(2000);
    assert_eq!(
        (lobby.answers(0), lobby.states([0]), lobby.0.store.rooms.len()),
        (vec![Ok(())], [Matched], 1)
    );
}

#[test]
fn whoever_declines_or_stays_silent_is_out_and_the_others_keep_their_places() {
    let mut lobby = lobby("accept_s = 5", 5);
    (0..2).for_each(|peer| lobby.grant(peer, search()));
    assert_eq!(lobby.states([0, 1]), [Accepting; 2]);
    lobby.grant(2, search());
    lobby.grant(0, Request::Accept);
    lobby.grant(1, Request::Cancel);
    assert_eq!(lobby.states([0, 1, 2]), [Accepting, Cancelled, Accepting]);

    lobby.grant(0, Request::Accept);
    lobby.pass(5000);
    assert_eq!(lobby.states([0, 2]), [Waiting, Expired]);
    lobby.grant(3, search());
    [0, 3].into_iter().for_each(|peer| lobby.grant(peer, Request::Accept));
    assert_eq!(lobby.occupants(lobby.room(0)), [(0, 0), (3, 1)]);
}

#[test]
fn all_who_accept_a_match_that_cannot_start_are_told_why_and_keep_their_places() {
    let mut lobby =
        Lobby::new(&format!("[limits]\nopen_rooms = 1\n{}", config("accept_s = 10")), 3);
    let (blocker, _) = lobby.0.create_room_from(100, "lockstep", &[0]);
    (0..3).for_each(|peer| lobby.grant(peer, search()));
    (0..2).for_each(|peer| lobby.grant(peer, Request::Accept));
    for entry in [lobby.entry(0), lobby.entry(1)] {
        assert!(
            entry.state == Waiting && entry.why.unwrap().1.contains("no room for another room")
        );
    }
    lobby.0.backend().cancel_room(blocker, "");
    lobby.pass(2000);
    assert_eq!(lobby.states([0, 1, 2]), [Accepting, Accepting, Waiting]);
}

#[test]
fn a_smaller_match_is_made_after_a_wait_and_is_filled_before_a_new_one() {
    let mut lobby =
        lobby("side_size = 2\nmin_side_size = 1\nsmaller_after_s = 10\nbackfill = true", 6);
    (0..2).for_each(|peer| lobby.grant(peer, search()));
    lobby.pass(9000);
    assert_eq!(lobby.states([0, 1]), [Waiting; 2]);
    lobby.pass(1000);
    let room = lobby.room(0);
    (2..5).for_each(|peer| lobby.grant(peer, search()));
    assert_eq!(
        (lobby.occupants(room), lobby.states([4])),
        (vec![(0, 0), (1, 1), (2, 0), (3, 1)], [Waiting])
    );

    lobby.0.backend().send(Command::FreeSeat(room, SeatId(1), None));
    lobby.pass(200);
    assert_eq!(
        (lobby.occupants(room), lobby.seats(4)),
        (vec![(0, 0), (2, 0), (3, 1), (4, 1)], vec![room])
    );
}

#[test]
fn a_teams_entry_is_cancelled_when_a_member_leaves() {
    let mut lobby = lobby("side_size = 2", 2);
    lobby.form_team(&[0, 1]);
    assert_eq!(lobby.refusal(1, search().with_team()), Reason::NotAllowed);
    lobby.grant(0, search().with_team());
    lobby.grant(1, Request::LeaveTeam);
    assert_eq!(lobby.states([0, 1]), [Cancelled; 2]);
}

#[test]
fn requests_wait_for_a_store_that_fails() {
    let mut lobby = lobby("", 2);
    lobby.0.store.fails_until = lobby.0.now + secs(3);
    (0..2).for_each(|peer| lobby.send(peer, search()));
    lobby.pass(5000);
    assert_eq!((lobby.answers(0), lobby.states([0, 1])), (vec![Ok(())], [Matched; 2]));
    assert_eq!(lobby.0.store.entries.rows.len(), 2);
}

#[test]
fn a_reload_that_removes_a_queue_and_a_drain_cancel_its_entries() {
    let mut reloaded = lobby("", 1);
    reloaded.grant(0, search());
    reloaded.0.reload(&Config::from_toml("[rooms.lockstep]").unwrap());
    reloaded.pass(100);
    assert_eq!(reloaded.entry(0).why.unwrap().0, Reason::NotFound);

    let mut drained = lobby("", 1);
    drained.grant(0, search());
    drained.0.backend().drain(ms(0), None).unwrap();
    drained.pass(4000);
    assert!(
        drained.0.is_drained()
            && drained.0.store.entries.rows.values().all(|row| row.state.as_told() == Cancelled)
    );
}

#[test]
fn with_no_scenes_every_login_has_none() {
    let mut sim = crate::sim("scenes = []");
    let identity = crate::lobby::identity(0);
    sim.connect(Login::development(identity.zone, identity.player));
    sim.advance(ms(100));
    assert!(matches!(sim.peers[0].events[0], Event::Placed { scene: SceneId(0), .. }));
}

#[test]
fn backfill_leaves_a_team_that_has_waited_the_players_that_it_needs() {
    let mut lobby = lobby("side_size = 2\nbackfill = true", 9);
    (0..4).for_each(|peer| lobby.grant(peer, search()));
    let room = lobby.room(0);
    lobby.form_team(&[4, 5]);
    lobby.grant(4, search().with_team());
    lobby.0.backend().send(Command::FreeSeat(room, SeatId(0), None));
    lobby.pass(10_000);
    (6..9).for_each(|peer| lobby.grant(peer, search()));
    assert_eq!(
        (lobby.occupants(lobby.room(4)), lobby.room(8)),
        (vec![(4, 0), (5, 0), (6, 1), (7, 1)], room)
    );
}

#[test]
fn a_player_is_not_backfilled_into_the_match_that_it_has_left() {
    let mut lobby = lobby("backfill = true", 3);
    (0..2).for_each(|peer| lobby.grant(peer, search()));
    let room = lobby.room(0);
    lobby.0.join(&lobby.0.store.tokens[&room][0].clone());
    lobby.pass(500);
    lobby.0.backend().send(Command::FreeSeat(room, SeatId(0), None));
    lobby.pass(200);
    [0, 2].into_iter().for_each(|peer| lobby.grant(peer, search()));
    assert_eq!((lobby.states([0]), lobby.room(2)), ([Waiting], room));
}

#[test]
fn a_reload_cancels_the_entries_that_their_queue_would_now_take_otherwise() {
    for (keys, states) in [
        ("side_size = 1", [Cancelled, Waiting]),
        ("side_size = 3\nequal = ['mode']", [Cancelled; 2]),
    ] {
        let mut lobby = lobby("side_size = 3", 3);
        lobby.form_team(&[0, 1]);
        [0, 2].into_iter().for_each(|peer| lobby.grant(peer, search().with_team()));
        lobby.0.reload(&Config::from_toml(&config(keys)).unwrap());
        lobby.pass(100);
        assert_eq!(lobby.states([0, 2]), states);
    }
}

#[test]
fn a_second_logins_first_search_is_not_taken_for_a_repeat_of_the_first_logins() {
    let mut lobby = lobby("equal = ['mode']", 1);
    lobby.grant(0, search());
    lobby.0.store.hangs_until = lobby.0.now + secs(1);
    let second = lobby.log_in_again(0);
    lobby.send(second, search().value("mode", "other"));
    lobby.pass(2000);
    assert_eq!(lobby.answers(second).pop().unwrap().unwrap_err().0, Reason::Busy);
}
