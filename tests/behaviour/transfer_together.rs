//! Teams and mounts.

use tickshard::sim::{Authority, Choice, Mount};
use tickshard_client::PlayerId;
use tickshard_client::scene::{Destination, Reason};

use crate::city::{City, SEND, guest, scene};
use crate::realm::{CITY, DREAM, FIELD, HALL, PEAK, Realm, realm, to, who};
use crate::secs;

#[test]
fn a_leader_moves_all_who_are_online_to_one_line_or_none() {
    let mut sim = realm();
    let [leader, mate, third] = [10, 10, 9].map(|level| sim.hero(level, 1));
    sim.log_in(guest(3).scene(FIELD));
    sim.team_up(&[leader, mate, third, 99], vec![]);
    let mut lead = |peer: usize, to| {
        sim.peers[peer].client.transfer_team(to).unwrap();
        sim.advance(SEND * 2);
        [peer, third].map(|peer| sim.answer(peer).map(|place| (place.scene, place.line)))
    };
    assert_eq!(lead(mate, Destination::Scene(FIELD))[0], Err(Reason::NotAllowed));
    assert_eq!(
        lead(leader, Destination::Scene(PEAK)),
        [Err(Reason::Condition), Err(Reason::Unknown)]
    );
    assert_eq!(
        lead(leader, Destination::Line(FIELD, 1)),
        [Err(Reason::Full), Err(Reason::Unknown)]
    );
    assert_eq!(lead(leader, Destination::Scene(FIELD)), [Ok((FIELD, 2)); 2]);
    assert_eq!(sim.places(), [0, 1, 3]);
}

#[test]
fn a_player_goes_to_its_teams_line_before_the_fullest_and_a_team_survives_a_relog() {
    let mut sim = realm();
    sim.team_up(&[0, 3], vec![]);
    for line in [2, 1, 1] {
        sim.log_in(guest(sim.peers.len()).scene(FIELD).line(line));
    }
    for _ in 0..2 {
        let late = sim.log_in(guest(3).scene(FIELD));
        assert_eq!(sim.answer(late).unwrap().line, 2);
    }
}

#[test]
fn driver_and_passenger_move_together_unless_the_driver_may_go_alone() {
    for driver_goes_alone in [false, true] {
        let mut sim = realm();
        let [driver, passenger] = [10, 9].map(|level| sim.hero(level, 1));
        sim.team_up(
            &[driver, passenger],
            vec![Mount { driver: PlayerId(0), passenger: PlayerId(1), driver_goes_alone }],
        );
        assert_eq!(sim.go(passenger, Destination::Scene(FIELD)), Err(Reason::NotAllowed));
        assert_eq!(
            sim.go(driver, Destination::Scene(FIELD)).unwrap(),
            sim.answer(passenger).unwrap()
        );

        sim.peers[driver].client.transfer(Destination::Scene(PEAK)).unwrap();
        sim.advance(secs(3));
        let expected = if driver_goes_alone { Ok(PEAK) } else { Err(Reason::Condition) };
        assert_eq!(
            (sim.answer(driver).map(|it| it.scene), sim.answer(passenger)),
            (expected, Err(Reason::Unknown))
        );
    }
}

#[test]
fn team_mates_in_a_crowd_see_each_other_before_strangers() {
    let mut sim = scene("view_cap = 4");
    sim.populate([(0.0, 0.0); 60]);
    sim.team_up(&[0, 30, 59], vec![]);
    let late = sim.log_in(guest(59));
    let news = sim.news(late);
    assert!(
        ["appear 0", "appear 30"].iter().all(|it| news.iter().any(|seen| seen == it)),
        "{news:?}"
    );
}

#[test]
fn a_leader_lends_its_mates_neither_its_guild_nor_its_way_home() {
    let mut sim = realm();
    let [leader, mate] = [(10, 1), (1, 2)].map(|(level, guild)| sim.hero(level, guild));
    sim.team_up(&[leader, mate], vec![]);
    sim.send(leader, to(PEAK), Authority::Forced).unwrap();
    sim.go(leader, Destination::Scene(HALL)).unwrap();
    for (to, expected) in
        [(Destination::Scene(HALL), Reason::NotAllowed), (Destination::Back, Reason::Condition)]
    {
        sim.peers[leader].client.transfer_team(to).unwrap();
        sim.advance(SEND);
        assert_eq!(sim.answer(leader), Err(expected));
    }
}

#[test]
fn a_team_enters_a_phase_only_from_one_map_and_each_keeps_its_position() {
    let mut sim = realm();
    let [leader, mate, away] = sim.populate([(1.0, 0.0), (2.0, 0.0), (3.0, 0.0)]);
    sim.go(away, Destination::Scene(FIELD)).unwrap();
    sim.team_up(&[leader, away], vec![]);
    assert!(sim.backend().transfer(who(leader), to(DREAM), true, Authority::Forced).is_err());
    sim.team_up(&[leader, mate], vec![]);
    sim.send(leader, to(DREAM), Authority::Backend).unwrap();
    sim.backend().transfer(who(leader), to(DREAM), true, Authority::Backend).unwrap();
    sim.advance(SEND);
    assert_eq!([leader, mate].map(|peer| sim.answer(peer).unwrap().position[0]), [1.0, 2.0]);
}

#[test]
fn when_a_team_changes_line_a_mate_from_another_map_is_scattered_around_the_spawn() {
    let mut sim = realm();
    let [leader, mate] = sim.populate([(0.0, 0.0); 2]);
    sim.team_up(&[leader, mate], vec![]);
    sim.go(leader, Destination::Scene(FIELD)).unwrap();
    sim.walk(leader, 7.0, 7.0);
    sim.peers[leader].client.transfer_team(Destination::Line(FIELD, 2)).unwrap();
    sim.advance(SEND);
    let [kept, [x, _, z]] = [leader, mate].map(|peer| sim.answer(peer).unwrap().position);
    assert_eq!(kept, [7.0, 0.0, 7.0]);
    assert!((0.01..=5.01).contains(&(x - 100.0).hypot(z)), "{x} {z}");
}

#[test]
fn a_driver_and_a_passenger_who_are_apart_each_go_alone() {
    let mut sim = realm();
    let [driver, passenger] = [1, 2].map(|line| sim.log_in(guest(line as usize - 1).line(line)));
    let mount = Mount { driver: PlayerId(0), passenger: PlayerId(1), driver_goes_alone: false };
    sim.team_up(&[driver, passenger], vec![mount]);
    sim.take(passenger);
    assert_eq!(sim.go(driver, Destination::Scene(FIELD)).unwrap().scene, FIELD);
    assert_eq!(sim.answer(passenger), Err(Reason::Unknown));
    assert_eq!(sim.go(passenger, Destination::Line(CITY, 3)).unwrap().line, 3);
}

#[test]
fn a_mate_of_another_guild_stays_in_a_hall_that_the_backend_sent_it_to_and_cannot_be_led_in() {
    let mut sim = realm();
    let [leader, mate] = [1, 2].map(|guild| sim.hero(1, guild));
    sim.team_up(&[leader, mate], vec![]);
    for (guild, expected) in [(2, Err(Reason::NotAllowed)), (1, Ok(HALL))] {
        let hall = Choice { guild: Some(guild), ..to(HALL).unwrap() };
        sim.send(mate, Some(hall), Authority::Backend).unwrap();
        sim.peers[leader].client.transfer_team(Destination::Scene(HALL)).unwrap();
        sim.advance(SEND);
        assert_eq!(sim.answer(leader).map(|it| it.scene), expected);
    }
}
