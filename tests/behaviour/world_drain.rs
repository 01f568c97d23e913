//! Draining a server, and following its redirects.

use tickshard::sim::RightsChange;
use tickshard::sim::{Authority, Choice, Identity, Sim, Stage};
use tickshard_client::lockstep::EndReason;
use tickshard_client::scene::{Event, Login, Profile, Reason, SceneClient};
use tickshard_client::{PlayerId, SceneId, ZoneId};

use crate::battle::Battle;
use crate::city::{City, SEND, guest};
use crate::realm::Realm;
use crate::{ms, secs};

fn who(player: usize) -> Identity {
    Identity { zone: ZoneId(1), player: PlayerId(player as u64) }
}

fn drain(sim: &mut Sim, within_s: u64, redirect: Option<&str>) {
    sim.backend().drain(secs(within_s), redirect.map(Into::into)).unwrap();
}

/// Takes a peer's client away as soon as it is redirected.
fn redirected(sim: &mut Sim, peer: usize) -> SceneClient {
    for _ in 0..100 {
        sim.turn();
        if sim.peers[peer].client.redirected_to() == Some("next:7400") {
            sim.peers[peer].hung_up = true;
            return std::mem::replace(
                &mut sim.peers[peer].client,
                SceneClient::new(sim.now, guest(0)),
            );
        }
    }
    panic!("not redirected: {:?}", sim.peers[peer].events)
}

fn arrive(next: &mut Sim, client: SceneClient) -> usize {
    let peer = next.connect(guest(0));
    next.peers[peer].client = client;
    next.advance(SEND * 2);
    peer
}

#[test]
fn players_are_saved_and_told_why_and_new_logins_and_rooms_are_refused() {
    let mut sim = crate::sim("");
    let [stays, dropped] = sim.populate([(7.0, 8.0), (1.0, 2.0)]);
    sim.peers[dropped].hung_up = true;
    sim.advance(SEND);
    drain(&mut sim, 60, None);
    let late = sim.log_in(guest(2));
    assert_eq!([stays, late].map(|peer| sim.closed(peer)), [Some(Reason::Shutdown); 2]);
    sim.advance(secs(3));
    assert_eq!(
        [stays, dropped].map(|it| sim.store.positions[&who(it)].pose.position.x),
        [700, 100]
    );
    assert!(sim.is_drained());
    sim.audit().unwrap();
}

#[test]
fn rooms_play_on_and_take_rejoins_until_the_deadline_and_are_then_stored_as_aborted() {
    let mut battle = Battle::running("", &[0, 1]);
    drain(&mut battle, 10, None);
    drain(&mut battle, 600, None);
    let back = battle.join_ready(1);
    battle.advance(secs(9));
    battle.assert_same_frames(0, back);
    assert!(battle.stage() == Some(Stage::Running) && !battle.is_drained());

    battle.store.hangs_until = battle.now + secs(20);
    battle.advance(secs(19));
    assert!(battle.ended(0).unwrap().0 == EndReason::Shutdown && !battle.is_drained());
    battle.advance(secs(2));
    assert!(battle.result().end.reason() == EndReason::Shutdown && battle.is_drained());
}

#[test]
fn a_redirected_player_goes_on_where_it_stood_with_its_profile_and_no_reload() {
    let (mut sim, mut next) = (crate::sim(""), crate::sim(""));
    let [peer] = sim.populate([(7.0, 8.0)]);
    sim.peers[peer].client.set_profile(Profile::named("Ann")).unwrap();
    sim.backend().change_rights(who(peer), [RightsChange::Guild(Some(5))]).unwrap();
    drain(&mut sim, 60, Some("next:7400"));
    let client = redirected(&mut sim, peer);
    assert!(
        matches!(sim.take(peer).last(), Some(Event::Redirected { address, .. }) if address == "next:7400")
    );

    let watcher = next.log_in(guest(9));
    let peer = arrive(&mut next, client);
    assert!(matches!(
        next.take(peer)[0],
        Event::Placed { player: PlayerId(0), position: [7.0, 0.0, 8.0], load: false, .. }
    ));
    assert!(
        next.take(watcher)
            .iter()
            .any(|it| matches!(it, Event::Appeared { profile, .. } if profile.name == "Ann"))
    );
    assert_eq!(next.world.directory().sessions[who(0)].rights.guild, Some(5));

    next.peers[peer].cut(next.now, true);
    next.advance(SEND * 2);
    assert!(next.take(peer).iter().any(|it| matches!(it, Event::Placed { resumed: Some(_), .. })));
}

#[test]
fn a_new_login_and_one_in_a_transfer_are_sent_on_too_but_not_one_who_was_kicked() {
    let (mut sim, mut next) = (crate::sim(""), crate::sim(""));
    let [moving, kicked] = sim.populate([(7.0, 8.0); 2]);
    let choice = Choice { scene: SceneId(2), ..Default::default() };
    sim.backend().transfer(who(moving), Some(choice), false, Authority::Forced).unwrap();
    drain(&mut sim, 60, Some("next:7400"));
    sim.backend().kick(who(kicked), "out", Some(secs(0)));
    let client = redirected(&mut sim, moving);
    let peer = arrive(&mut next, client);
    assert!(matches!(
        next.take(peer)[0],
        Event::Placed { scene: SceneId(1), position: [7.0, 0.0, 8.0], .. }
    ));

    let late = sim.connect(guest(2).scene(SceneId(1)).line(3));
    let client = redirected(&mut sim, late);
    let peer = arrive(&mut next, client);
    assert!(matches!(next.take(peer)[0], Event::Placed { player: PlayerId(2), line: 3, .. }));
    assert_eq!(sim.closed(kicked), Some(Reason::Kicked));
    sim.audit().unwrap();
}

#[test]
fn a_redirected_player_is_let_in_by_a_full_shard() {
    let (mut sim, mut next) = (crate::sim(""), crate::sim("shards = 1"));
    crate::world_overload::keep_busy(&mut next, 100);
    sim.advance(next.now - sim.now);
    let [peer] = sim.populate([(7.0, 8.0)]);
    drain(&mut sim, 60, Some("next:7400"));
    let client = redirected(&mut sim, peer);
    let (newcomer, peer) = (next.log_in(guest(9)), arrive(&mut next, client));
    assert_eq!(next.answer(newcomer).err(), Some(Reason::Overloaded));
    assert!(matches!(next.take(peer)[0], Event::Placed { .. }));
}

#[test]
fn a_pass_is_refused_by_a_server_with_another_secret_and_once_it_is_old() {
    let mut old = crate::sim("");
    old.since_1970 += secs(121);
    let stranger = crate::sim(&format!("ticket_secret = '{}'", "s".repeat(32)));
    for (mut next, reason) in [(stranger, Reason::BadTicket), (old, Reason::TicketExpired)] {
        let mut sim = crate::sim("");
        drain(&mut sim, 60, Some("next:7400"));
        let peer = sim.connect(guest(0));
        let peer = arrive(&mut next, redirected(&mut sim, peer));
        assert_eq!(next.closed(peer), Some(reason));
    }
}

#[test]
fn a_server_that_redirects_to_itself_is_given_up_on() {
    let mut sim = crate::sim("");
    drain(&mut sim, 60, Some("sim:7400"));
    let peer = sim.connect(Login::development(ZoneId(1), PlayerId(1)));
    sim.advance(ms(1000));
    assert_eq!((sim.closed(peer), sim.peers[peer].events.len()), (Some(Reason::Shutdown), 9));
}

#[test]
fn a_player_whose_stream_was_lost_is_redirected_when_it_resumes() {
    let (mut sim, mut next) = (crate::sim(""), crate::sim(""));
    let [peer] = sim.populate([(7.0, 8.0)]);
    sim.peers[peer].hung_up = true;
    sim.advance(SEND);
    drain(&mut sim, 60, Some("next:7400"));
    sim.advance(secs(2));
    sim.peers[peer].hung_up = false;
    let peer = arrive(&mut next, redirected(&mut sim, peer));
    assert!(matches!(next.take(peer)[0], Event::Placed { position: [7.0, 0.0, 8.0], .. }));
}

#[test]
fn a_pass_does_not_put_a_player_back_to_an_older_position() {
    for (later, x) in [(true, 20.0), (false, 7.0)] {
        let mut sims = [crate::sim(""), crate::sim("")];
        sims[usize::from(later)].since_1970 += secs(60);
        for (sim, x) in sims.iter_mut().zip([7.0, 20.0]) {
            let [peer] = sim.populate([(x, 0.0)]);
            sim.peers[peer].client.log_out();
            sim.advance(secs(1));
        }
        let ([mut sim, before], mut next) = (sims, crate::sim(""));
        next.store.positions = before.store.positions;
        drain(&mut sim, 60, Some("next:7400"));
        let peer = sim.connect(guest(0));
        let peer = arrive(&mut next, redirected(&mut sim, peer));
        assert!(matches!(next.take(peer)[0], Event::Placed { position, .. } if position[0] == x));
    }
}

#[test]
fn logins_that_keep_coming_do_not_hold_a_drain_up() {
    let mut sim = crate::sim("");
    drain(&mut sim, 60, None);
    (0..30).for_each(|player| _ = sim.log_in(guest(player)));
    assert!(sim.is_drained());
}
