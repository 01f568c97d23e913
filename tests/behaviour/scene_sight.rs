//! Who appears and leaves, as clients see it.

use tickshard_client::scene::{Event, Login, Motion};
use tickshard_client::{PlayerId, ZoneId};

use crate::city::{City, NOTHING, SEND, guest, scene};
use crate::secs;

#[test]
fn a_player_who_teleports_beside_another_is_seen_at_the_next_send() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(1000.0, 1000.0), (-500.0, -500.0)]);
    sim.walk(a, -501.0, -501.0);
    sim.advance(SEND);
    assert_eq!([sim.news(a), sim.news(b)], [["appear 1"], ["appear 0"]]);
}

#[test]
fn walking_out_of_range_in_any_direction_gives_each_side_one_leave() {
    for (dx, dz) in [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)] {
        let mut sim = scene("");
        let [a, b] = sim.populate([(-15.0, 15.0), (-15.0, 15.0)]);
        for step in 1..=60 {
            sim.walk(b, -15.0 + (2 * step * dx) as f32, 15.0 + (2 * step * dz) as f32);
            sim.advance(SEND);
        }
        let news = sim.news(a);
        // In range up to 75 units from the middle of a cell, and 3 more of margin.
        assert!((38..=39).contains(&(news.len() - 1)), "{dx} {dz}: {news:?}");
        assert_eq!(news.last().unwrap(), "leave 1");
        assert_eq!(sim.news(b), ["leave 0"]);
    }
}

#[test]
fn stepping_back_and_forth_over_the_edge_of_the_range_is_one_appear_and_no_leave() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(15.0, 15.0), (120.0, 15.0)]);
    for x in [91.0, 89.0, 91.0, 89.0, 92.5, 89.0, 91.0] {
        sim.walk(b, x, 15.0);
        sim.advance(SEND);
    }
    assert_eq!(sim.news(b), ["appear 0"]);
    assert_eq!(
        sim.news(a).into_iter().filter(|it| it != "move 1").collect::<Vec<_>>(),
        ["appear 1"]
    );
}

#[test]
fn the_range_can_be_three_by_three() {
    let mut sim = scene("reach = 1");
    let [a, b] = sim.populate([(15.0, 15.0), (70.0, 15.0)]);
    sim.walk(b, 59.0, 15.0);
    sim.advance(SEND);
    assert_eq!(sim.news(a), ["appear 1"]);
}

#[test]
fn joining_and_quitting_are_enter_and_exit() {
    let mut sim = scene("");
    let [a] = sim.populate([(5.0, 5.0)]);
    let b = sim.log_in(guest(1));
    assert_eq!(sim.news(b), ["line 1", "appear 0"]);
    sim.peers[b].client.log_out();
    sim.advance(SEND);
    assert_eq!(sim.news(a), ["enter 1", "exit 1"]);
    assert_eq!(sim.news(b), ["closed LoggedOut"]);
}

#[test]
fn a_newcomer_who_takes_the_entity_of_one_who_quit_is_not_mistaken_for_it() {
    let mut sim = scene("send_hz = 1");
    let [a, b] = sim.populate([(5.0, 5.0), (9.0, 9.0)]);
    sim.advance(secs(1));
    sim.take(a);
    sim.peers[b].client.log_out();
    let c = sim.log_in(guest(2));
    sim.advance(secs(1));
    sim.walk(c, 1.0, 1.0);
    sim.advance(secs(1));
    assert_eq!(sim.news(a), ["exit 1", "enter 2", "move 2"]);
}

#[test]
fn an_appear_carries_the_path_being_walked() {
    let mut sim = scene("");
    let [a, b] = sim.populate([(500.0, 0.0), (0.0, 0.0)]);
    let walking =
        Motion::moving([1.0, 2.0, 3.0], 45.0).along(vec![[10.0, 2.0, 3.0], [10.0, 4.0, -8.5]], 5.5);
    sim.peers[b].client.report(&walking).unwrap();
    sim.advance(SEND);
    sim.walk(a, 0.0, 0.0);
    sim.advance(SEND);
    assert!(matches!(&sim.take(a)[..], [Event::Appeared { motion, .. }] if *motion == walking));
}

#[test]
fn one_who_arrives_among_full_views_sees_half_a_cap_though_nobody_moves() {
    let mut sim = scene("");
    sim.populate([(0.0, 0.0); 31]);
    let newcomer = sim.log_in(guest(31));
    sim.advance(secs(1));
    let seen = sim.news(newcomer).iter().filter(|it| it.starts_with("appear")).count();
    assert!((15..=30).contains(&seen), "{seen}");
}

#[test]
fn in_a_whole_scene_everyone_sees_everyone_however_many_and_far() {
    let mut sim = scene("interest = 'whole'");
    sim.populate::<199>(std::array::from_fn(|it| (it as f32 * 400.0, 0.0)));
    let last = sim.log_in(guest(199));
    assert_eq!(sim.news(last).len(), 1 + 199);
    let next = sim.log_in(guest(200));
    assert_eq!(sim.news(next), ["line 2"]);
}

#[test]
fn zones_share_no_scene_and_can_override_its_settings() {
    let mut sim = scene("[[scenes]]\nid = 1\nzone = 2\nview_cap = 8");
    let [a] = sim.populate([(0.0, 0.0)]);
    let b = sim.log_in(Login::development(ZoneId(2), PlayerId(0)));
    assert!(matches!(
        &sim.take(b)[..],
        [Event::Placed {
            interest: tickshard_client::scene::Interest::Grid { view_cap: 8, .. },
            ..
        }]
    ));
    assert_eq!(sim.news(a), NOTHING);
}

#[test]
fn a_quadtree_scene_sees_within_its_radius_and_keeps_sight_for_a_tenth_more() {
    let mut sim = scene("interest = 'quadtree'\nradius = 50");
    let [_, b] = sim.populate([(0.0, 0.0), (40.0, 40.0)]);
    let news = [50.5, 49.5, 54.5, 49.5, 55.5, 50.5].map(|x| {
        sim.walk(b, x, 0.0);
        sim.advance(SEND);
        sim.news(b).concat()
    });
    assert_eq!(news, ["", "appear 0", "", "", "leave 0", ""]);
}
