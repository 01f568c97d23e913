//! Drop-in rooms, the list of rooms, and private rooms.

use tickshard_client::RoomId;
use tickshard_client::scene::EntryState::{Cancelled, Matched};
use tickshard_client::scene::{Event, ListedRoom, Reason, Request, RoomQuery, Search};

use crate::lobby::Lobby;

const BRAWL: &str =
    "[teams]\nby_players = true\n[rooms.closed]\n[rooms.brawl]\nstart_with_first = true
    drop_in = true\nlisted = true\nprivate = true\nequal = ['mode']\n";

fn lobby(keys: &str, players: usize) -> Lobby {
    Lobby::new(&format!("{BRAWL}{keys}"), players)
}

fn drop_in() -> Search {
    Search::drop_in("brawl")
}

fn list(lobby: &mut Lobby, query: RoomQuery) -> (Vec<ListedRoom>, Option<RoomId>) {
    lobby.send(0, query);
    lobby.pass(200);
    let Some(Event::Rooms { rooms, next, .. }) = lobby.0.peers[0].events.pop() else {
        panic!("no page")
    };
    (rooms, next)
}

#[test]
fn a_thousand_players_who_come_at_once_or_in_waves_fill_the_fewest_rooms() {
    for wave in [1000, 37] {
        let mut lobby = lobby("max_seats = 7", 1000);
        lobby.0.store.hangs_until = lobby.0.now + crate::ms(20);
        for peer in 0..1000 {
            lobby.send(peer, drop_in());
            if peer % wave == 0 {
                lobby.0.turn();
            }
        }
        lobby.pass(1000);
        assert!((0..1000).all(|peer| lobby.seats(peer) == [lobby.room(peer)]));
        assert_eq!(lobby.0.store.rooms.len(), 1000_usize.div_ceil(7));
    }
}

#[test]
fn players_drop_into_a_room_with_their_values_on_the_side_that_has_the_fewest() {
    let mut lobby = lobby("max_seats = 4\nsides = 2", 5);
    lobby.form_team(&[1, 2]);
    lobby.grant(0, drop_in());
    lobby.grant(1, drop_in().with_team());
    lobby.grant(3, drop_in().value("mode", "flags"));
    lobby.grant(4, drop_in());
    assert_eq!(lobby.occupants(lobby.room(0)), [(0, 0), (1, 1), (2, 1), (4, 0)]);
    assert_eq!(lobby.0.store.requests[&lobby.room(3)].data, r#"{"values":{"mode":"flags"}}"#);

    let again = lobby.log_in_again(4);
    lobby.grant(again, drop_in());
    assert_eq!((lobby.room(again), lobby.0.store.rooms.len()), (lobby.room(0), 2));
}

#[test]
fn a_code_leads_to_its_room_however_it_is_typed_and_that_room_is_found_in_no_other_way() {
    let mut lobby = lobby("max_seats = 2", 3);
    lobby.grant(0, Search::create_private("brawl"));
    let (room, code) = (lobby.room(0), lobby.entry(0).code.unwrap());
    assert!(list(&mut lobby, RoomQuery::of_type("brawl")).0.is_empty());
    assert_eq!(lobby.refusal(1, Search::room(room)), Reason::NotFound);

    let typed = code.replace('0', "O").replace('1', "l").replace('-', " ").to_lowercase();
    lobby.grant(1, Search::code(typed));
    assert_eq!(lobby.seats(1), [room]);
    lobby.grant(2, Search::code(code));
    assert_eq!((lobby.states([2]), lobby.entry(2).why.unwrap().0), ([Cancelled], Reason::Full));
}

#[test]
fn after_ten_wrong_codes_even_a_new_login_has_to_wait() {
    let mut lobby = lobby("", 2);
    lobby.grant(0, Search::create_private("brawl"));
    let code = lobby.entry(0).code.unwrap();
    (0..10).for_each(|_| assert_eq!(lobby.refusal(1, Search::code("AAAA-AAAA")), Reason::NotFound));
    let again = lobby.log_in_again(1);
    assert_eq!(lobby.refusal(again, Search::code(&code)), Reason::RateLimited);
    lobby.pass(10_000);
    lobby.grant(again, Search::code(&code));
}

#[test]
fn a_player_who_leaves_while_it_is_being_seated_and_comes_again_leaves_no_ghost_and_no_extra_room()
{
    for turns in 0..10 {
        let mut lobby = lobby("max_seats = 2", 2);
        lobby.grant(0, drop_in());
        lobby.send(1, drop_in());
        lobby.pass(4 * turns);
        lobby.0.peers[1].client.log_out();
        lobby.pass(40);
        let again = lobby.log_in_again(1);
        lobby.grant(again, drop_in());
        assert_eq!((lobby.states([again]), lobby.0.store.rooms.len()), ([Matched], 1), "{turns}");
        assert_eq!(lobby.occupants(lobby.room(0)), [(0, 0), (1, 0)]);
    }
}

#[test]
fn the_list_has_pages_of_twenty_and_takes_values() {
    let mut lobby = lobby("max_seats = 3", 26);
    for peer in 1..26 {
        lobby.grant(peer, Search::create_public("brawl").value("mode", ["a", "b"][peer % 2]));
    }
    let (first, next) = list(&mut lobby, RoomQuery::of_type("brawl"));
    let (second, end) = list(&mut lobby, RoomQuery::of_type("brawl").after(next.unwrap()));
    let listed = Vec::from_iter(first.iter().chain(&second).map(|listed| listed.room));
    assert_eq!(
        (first.len(), listed, end),
        (20, (1..26).map(|peer| lobby.room(peer)).collect(), None)
    );

    lobby.grant(0, Search::room(lobby.room(2)));
    let (of_mode, _) = list(&mut lobby, RoomQuery::of_type("brawl").value("mode", "a"));
    assert_eq!((of_mode.len(), of_mode[0].players, of_mode[0].seats), (12, 2, 3));
}

#[test]
fn a_client_does_only_what_the_type_allows_and_within_the_limits() {
    let mut lobby = lobby("max_rooms = 4", 2);
    for (search, key) in [
        (Search::drop_in("closed"), "drop_in"),
        (Search::create_public("closed"), "listed"),
        (Search::create_private("closed"), "private"),
    ] {
        assert!(lobby.ask(0, search).unwrap_err().1.contains(&format!("`{key} = true`")));
    }
    assert_eq!(lobby.refusal(0, RoomQuery::of_type("closed")), Reason::NotAllowed);

    (0..3).for_each(|_| lobby.grant(0, Search::create_private("brawl")));
    assert_eq!(lobby.refusal(0, Search::create_private("brawl")), Reason::Busy);
    (0..2).for_each(|_| lobby.grant(1, Search::create_private("brawl")));
    assert!(lobby.entry(1).why.unwrap().1.contains("`max_rooms`"));
}

#[test]
fn a_player_who_opens_one_room_after_another_has_to_wait() {
    let mut lobby = lobby("", 1);
    let granted = (0..30).filter(|_| {
        let is_granted = lobby.ask(0, Search::create_private("brawl")).is_ok();
        let room = lobby.room(0);
        lobby.0.backend().cancel_room(room, "");
        lobby.pass(50);
        is_granted
    });
    assert_eq!(granted.count(), 20);
}

#[test]
fn a_team_that_is_withdrawn_while_it_is_being_seated_loses_only_its_new_seats() {
    for turns in 0..12 {
        let mut lobby = lobby("", 3);
        lobby.form_team(&[0, 1, 2]);
        lobby.grant(0, drop_in());
        let room = lobby.room(0);
        lobby.send(0, drop_in().with_team());
        lobby.pass(4 * turns);
        lobby.grant(2, Request::LeaveTeam);
        let seated = if lobby.entry(0).state == Matched {
            lobby.0.store.entries.rows[&lobby.entry(0).id].entry.players.len()
        } else {
            1
        };
        assert_eq!(lobby.occupants(room), [(0, 0), (1, 0), (2, 0)][..seated], "{turns}");
    }
}
