//! A scene's rules: what they hear, veto and order, their NPCs, and their failures.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tickshard::Config;
use tickshard::rules::scene::{Attribute, Message, Order, Passage, Profile, Scene, SceneRules};
use tickshard::rules::{NpcId, PlayerId, Rules, SceneId, ZoneId};
use tickshard::sim::{Authority, Choice, Identity, Mount, Sim, Team, TeamId};
use tickshard_client::scene::{Audience, Destination, Event, Reason, Who};

use crate::city::{City, SEND, guest};
use crate::realm::Realm;
use crate::{ms, secs};

type Job = Box<dyn FnOnce(&mut Scene) + Send>;

#[derive(Default)]
pub struct Script {
    jobs: Vec<Job>,
    log: Vec<String>,
    pub keeps_players: bool,
    keeps_only: Option<PlayerId>,
    panics_on_entry: Option<PlayerId>,
    pub panics_on_transfer: bool,
    pub welcomes: bool,
    trapped: Option<SceneId>,
}

#[derive(Clone, Default)]
pub struct Scripted(Arc<Mutex<Script>>, Arc<AtomicU64>);

impl Scripted {
    pub fn with<T>(&self, look: impl FnOnce(&mut Script) -> T) -> T {
        look(&mut self.0.lock().unwrap())
    }

    fn note(&self, line: String) {
        self.with(|script| script.log.push(line));
    }

    fn log(&self) -> Vec<String> {
        self.with(|script| std::mem::take(&mut script.log))
    }

    fn run(&self, sim: &mut Sim, job: impl FnOnce(&mut Scene) + Send + 'static) {
        self.with(|script| script.jobs.push(Box::new(job)));
        sim.advance(SEND * 2);
    }
}

impl SceneRules for Scripted {
    fn entered(&mut self, scene: &mut Scene, player: PlayerId) {
        if self.with(|script| script.welcomes) {
            scene.tell(player, 7, b"welcome");
        }
        assert_ne!(self.with(|script| script.panics_on_entry), Some(player));
        self.note(format!("entered {player}"));
    }

    fn exited(&mut self, _: &mut Scene, player: PlayerId) {
        self.note(format!("exited {player}"));
    }

    fn message(&mut self, _: &mut Scene, message: &Message) -> Passage {
        self.note(format!("message {} {:?}", message.sender, message.to.map(|it| it.0)));
        [Passage::Deliver, Passage::Keep, Passage::Veto("rude".into())][message.kind as usize]
            .clone()
    }

    fn transfer(&mut self, _: &mut Scene, player: PlayerId, to: SceneId) -> Result<(), String> {
        assert!(!self.with(|script| script.panics_on_transfer));
        if self.with(|script| script.keeps_players || script.keeps_only == Some(player)) {
            Err(format!("not to {to}"))
        } else {
            Ok(())
        }
    }

    fn timer(&mut self, scene: &mut Scene, token: u64) {
        if token > 0 {
            return self.note(format!("timer {token}"));
        }
        assert_ne!(Some(scene.id().1), self.with(|script| script.trapped), "a trap");
        scene.set_timer(ms(1), 0);
        self.with(|script| std::mem::take(&mut script.jobs)).into_iter().for_each(|job| job(scene));
    }

    fn arrived(&mut self, _: &mut Scene, npc: NpcId) {
        self.note(format!("arrived {npc}"));
    }

    fn refused(&mut self, _: &mut Scene, _: &Order, why: &str) {
        self.note(format!("refused: {why}"));
    }
}

/// Scene 1 has the rules and these settings; 2 is a main scene for level 5, 3 an instance with the rules too,
/// and 4 a main scene for all.
pub fn scripted(settings: &str) -> (Sim, Scripted) {
    let script = Scripted::default();
    let shared = script.clone();
    let rules = Rules::default().scene("Test", move |scene| {
        scene.set_timer(ms(1), 0);
        shared.clone()
    });
    let scenes = "[[scenes]]\nid = 2\nname = 'peak'\nkind = 'main'\nrequires = 'level >= 5'\n\
                  [[scenes]]\nid = 3\nname = 'crypt'\nkind = 'instance'\nrules = 'test'\n\
                  [[scenes]]\nid = 4\nname = 'field'\nkind = 'main'";
    let config = format!(
        "[[scenes]]\nid = 1\nname = 'city'\nkind = 'main'\nrules = 'TEST'\n{settings}\n{scenes}"
    );
    (Sim::with_rules(&Config::from_toml(&config).unwrap(), rules, script.1.clone()), script)
}

fn who(player: usize) -> Identity {
    Identity { zone: ZoneId(1), player: PlayerId(player as u64) }
}

fn npc_news(sim: &mut Sim, peer: usize) -> Vec<String> {
    let describe = |event| match event {
        Event::Appeared { who: Who::Npc(npc), entered, motion, .. } => Some(format!(
            "{} {npc} at {} with {} to go",
            if entered { "enter" } else { "appear" },
            motion.position[0].round(),
            motion.path.len()
        )),
        Event::Moved { who: Who::Npc(npc), motion, .. } => Some(format!(
            "move {npc} at {} with {} to go",
            motion.position[0].round(),
            motion.path.len()
        )),
        Event::Left { who: Who::Npc(npc), exited, .. } => {
            Some(format!("{} {npc}", if exited { "exit" } else { "leave" }))
        }
        Event::ProfileChanged { who: Who::Npc(npc), profile, .. } => {
            Some(format!("{npc} is {}", profile.name))
        }
        _ => None,
    };
    sim.peers[peer].events.drain(..).filter_map(describe).collect()
}

#[test]
fn they_hear_of_players_messages_and_timers_and_may_keep_or_veto_a_message() {
    let (mut sim, script) = scripted("");
    let [a, b] = sim.populate([(0.0, 0.0); 2]);
    sim.peers[a].client.send(Audience::Player(PlayerId(1)), 0, b"").unwrap();
    (1..3).for_each(|kind| sim.peers[a].client.send(Audience::View, kind, b"").unwrap());
    script.run(&mut sim, |scene| {
        scene.set_timer(ms(500), 7);
        scene.tell(PlayerId(0), 5, b"to one");
        scene.announce(6, b"to all");
    });
    let kinds = |sim: &Sim, peer: usize| -> Vec<u32> {
        sim.peers[peer]
            .events
            .iter()
            .filter_map(|it| if let Event::Message { kind, .. } = it { Some(*kind) } else { None })
            .collect()
    };
    assert_eq!([a, b].map(|peer| kinds(&sim, peer)), [[5, 6], [0, 6]]);
    assert!(sim.take(a).iter().any(
        |it| matches!(it, Event::Refused { reason: Reason::Vetoed, detail, .. } if detail == "rude")
    ));
    sim.peers[b].client.log_out();
    sim.advance(ms(400));
    assert_eq!(
        script.log(),
        [
            "entered 0",
            "entered 1",
            "message 0 Some(1)",
            "message 0 None",
            "message 0 None",
            "exited 1",
            "timer 7"
        ]
    );
}

#[test]
fn a_veto_keeps_the_player_and_frees_the_held_place_unless_the_transfer_is_forced() {
    let (mut sim, script) = scripted("");
    let [a] = sim.populate([(0.0, 0.0)]);
    script.with(|script| script.keeps_players = true);
    sim.peers[a].client.transfer(Destination::Line(SceneId(1), 2)).unwrap();
    sim.advance(SEND);
    assert!(
        matches!(&sim.take(a)[..], [Event::TransferRefused { reason: Reason::Vetoed, detail, .. }] if detail == "not to 1")
    );
    assert_eq!(sim.instances().map(|it| it.places.len()).sum::<usize>(), 1);

    let crypt = || Some(Choice { scene: SceneId(3), ..Default::default() });
    sim.backend().transfer(who(a), crypt(), false, Authority::Backend).unwrap();
    sim.advance(SEND);
    assert!(matches!(&sim.take(a)[..], [Event::TransferRefused { reason: Reason::Vetoed, .. }]));
    // The force comes while the veto is on its way.
    sim.backend().transfer(who(a), crypt(), false, Authority::Backend).unwrap();
    sim.backend().transfer(who(a), crypt(), false, Authority::Forced).unwrap();
    sim.advance(SEND);
    assert!(matches!(sim.take(a).last(), Some(Event::Placed { scene: SceneId(3), .. })));
    sim.audit().unwrap();
}

/// Players 0 to 2 are a team on lines 1, 2 and 3, and the leader has just asked to move it to line 3.
fn team_under_way(kept: Option<u64>) -> Sim {
    let (mut sim, script) = scripted("");
    let team = [0, 1, 2].map(|player| sim.log_in(guest(player).line(player as u32 + 1)));
    sim.team_up(&team, vec![]);
    script.with(|script| script.keeps_only = kept.map(PlayerId));
    sim.peers[0].client.transfer_team(Destination::Line(SceneId(1), 3)).unwrap();
    sim
}

#[test]
fn a_veto_of_any_member_on_any_shard_keeps_the_whole_team_and_its_leader_is_told() {
    for kept in [Some(0), Some(1), Some(2), None] {
        let mut sim = team_under_way(kept);
        sim.advance(SEND);
        let expected = kept.map_or((Ok(3), vec![0, 0, 3]), |_| (Err(Reason::Vetoed), vec![1; 3]));
        assert_eq!((sim.answer(0).map(|place| place.line), sim.places()), expected, "{kept:?}");
        assert!((0..3).all(|player| sim.settled_in(who(player)).is_some()));
        assert!(sim.go(0, Destination::Line(SceneId(1), 4)).err() != Some(Reason::Busy));
    }
}

#[test]
fn a_team_that_waits_for_the_rules_is_not_held_up_by_a_member_who_goes_or_is_forced_away() {
    for (turns, forced) in (0..4).flat_map(|turns| [(turns, false), (turns, true)]) {
        let mut sim = team_under_way(None);
        let slow = sim.peers[1].shard.unwrap();
        // It is removed before its shard is asked, so no answer ever comes.
        if !forced {
            sim.backend().kick(who(1), "bye", None);
        }
        sim.drivers[slow].stalled_until = sim.now + ms(50);
        (0..=turns).for_each(|_| sim.turn());
        if forced {
            let crypt = Some(Choice { scene: SceneId(3), ..Default::default() });
            sim.backend().transfer(who(1), crypt, false, Authority::Forced).unwrap();
        }
        sim.advance(SEND);
        assert_eq!(sim.places(), [0, 0, 2, 1][..3 + usize::from(forced)]);
    }
}

#[test]
fn two_teams_that_wait_for_the_rules_at_once_each_get_their_own_answer() {
    let (mut sim, script) = scripted("");
    sim.populate([(0.0, 0.0); 4]);
    for first in [0, 2] {
        let members = vec![PlayerId(first), PlayerId(first + 1)];
        let team =
            Team { code: None, zone: ZoneId(1), leader: members[0], members, mounts: vec![] };
        sim.backend().set_team(TeamId(first), team).unwrap();
        sim.peers[first as usize].client.transfer_team(Destination::Line(SceneId(1), 2)).unwrap();
    }
    script.with(|script| script.keeps_only = Some(PlayerId(1)));
    sim.advance(SEND);
    let lines = [0, 1, 2, 3].map(|peer| sim.answer(peer).map(|place| place.line));
    assert_eq!(lines, [Err(Reason::Vetoed), Err(Reason::Vetoed), Ok(2), Ok(2)]);
}

#[test]
fn a_veto_parts_a_mount_only_by_keeping_the_passenger_of_a_driver_who_may_go_alone() {
    for (kept, driver_goes_alone, places) in
        [(0, false, [2, 0]), (0, true, [2, 0]), (1, false, [2, 0]), (1, true, [1, 1])]
    {
        let (mut sim, script) = scripted("");
        let riders = sim.populate([(0.0, 0.0); 2]);
        let (driver, passenger) = (PlayerId(0), PlayerId(1));
        sim.team_up(&riders, vec![Mount { driver, passenger, driver_goes_alone }]);
        script.with(|script| script.keeps_only = Some(PlayerId(kept)));
        let has_gone = sim.go(0, Destination::Line(SceneId(1), 2)).is_ok();
        assert_eq!((has_gone, sim.places()), (places[1] == 1, places.into()), "{kept}");
    }
}

#[test]
fn they_set_attributes_form_teams_move_players_and_open_rooms_or_hear_why_not() {
    let (mut sim, script) = scripted("");
    let peers = sim.populate([(0.0, 0.0); 2]);
    let [a, b] = [PlayerId(0), PlayerId(1)];
    let to_peak = move || Order::transfer(a, SceneId(2));
    script.log();
    script.run(&mut sim, move |scene| {
        scene.order(to_peak());
        scene.order(Order::open_room("chess", [(a, 0)]));
        scene.order(Order::open_room("lockstep", [(a, 0), (b, 1)]));
        scene.order(Order::form_team(9, [a, b]));
        for player in [a, b] {
            scene.order(Order::set_attribute(player, "level", Some(Attribute::Integer(5))));
        }
    });
    let log = script.log();
    assert!(
        log.len() == 2 && log[0].contains("needs level") && log[1].contains("no such room type"),
        "{log:?}"
    );
    assert_eq!(sim.team_of(who(1)), Some(TeamId(9)));
    script.run(&mut sim, move |scene| {
        assert_eq!(scene.signed(a, "level"), Some(Attribute::Integer(5)));
        scene.order(to_peak().with_team());
    });
    for peer in peers {
        let events = sim.take(peer);
        assert!(
            events.iter().any(|it| matches!(it, Event::Seated { .. }))
                && events.iter().any(|it| matches!(it, Event::Placed { scene: SceneId(2), .. }))
        );
    }
}

#[test]
fn npcs_come_through_the_same_events_by_range_and_walk_their_paths() {
    for settings in ["", "interest = 'quadtree'\nradius = 80"] {
        let (mut sim, script) = scripted(settings);
        let [near, far] = sim.populate([(0.0, 0.0), (200.0, 0.0)]);
        script.run(&mut sim, |scene| {
            _ = scene.spawn_npc(Profile::named("Ann"), [10.0, 0.0, 0.0], 0.0)
        });
        script.run(&mut sim, |scene| {
            let bad = [f32::NAN, f32::INFINITY, 1e30]
                .map(|x| scene.walk_npc(NpcId(1), &[[x, 0.0, 0.0]], 1.0));
            assert_eq!((bad, scene.walk_npc(NpcId(1), &[[1.0; 3]], f32::NAN)), ([false; 3], false));
            scene.walk_npc(NpcId(1), &[[100.0, 0.0, 0.0], [190.0, 0.0, 0.0]], 10.0);
        });
        sim.advance(secs(19));
        script.run(&mut sim, |scene| scene.set_npc_profile(NpcId(1), Profile::named("Bea")));
        script.run(&mut sim, |scene| scene.remove_npc(NpcId(1)));
        assert_eq!(
            npc_news(&mut sim, near),
            ["enter 1 at 10 with 0 to go", "move 1 at 10 with 2 to go", "leave 1"]
        );
        let news = npc_news(&mut sim, far);
        assert!(news[0].starts_with("appear 1 at 12") && news[0].ends_with("1 to go"), "{news:?}");
        assert_eq!(news[1..], ["move 1 at 190 with 0 to go", "1 is Bea", "exit 1"]);
        assert!(script.log().contains(&"arrived 1".into()));
    }
}

#[test]
fn an_npc_that_was_spawned_out_of_range_has_not_entered_when_it_walks_into_view() {
    let (mut sim, script) = scripted("");
    let [peer] = sim.populate([(0.0, 0.0)]);
    let spawn =
        |scene: &mut Scene| _ = scene.spawn_npc(Profile::named("x"), [200.0, 0.0, 0.0], 0.0);
    script.run(&mut sim, spawn);
    script.run(&mut sim, spawn);
    script.run(&mut sim, |scene| _ = scene.walk_npc(NpcId(2), &[[0.0; 3]], 50.0));
    sim.advance(secs(3));
    assert!(npc_news(&mut sim, peer)[0].starts_with("appear 2"));
}

#[test]
fn a_walker_among_hundreds_of_walking_npcs_knows_those_in_range_and_finds_each_where_it_is() {
    // Each range has a distance within which all are seen, and one beyond which none is.
    for (settings, [seen, unseen]) in
        [("", [58.0, 140.0]), ("interest = 'quadtree'\nradius = 80", [73.0, 95.0])]
    {
        let (mut sim, script) = scripted(settings);
        let [peer] = sim.populate([(0.0, 0.0)]);
        let (mut known, mut appeared) = (BTreeSet::new(), 0);
        for round in 0..60 {
            let x = 5.0 * round as f32;
            sim.walk(peer, x, 0.0);
            let (sender, positions) = std::sync::mpsc::channel();
            script.run(&mut sim, move |scene| {
                let place = |scene: &mut Scene| {
                    [1.0, 0.0, 1.0].map(|axis| axis * (scene.random(600) as f32 - 300.0))
                };
                for _ in 0..if round == 0 { 400 } else { 3 } {
                    let (home, path) = (place(scene), [place(scene), place(scene)]);
                    let npc = scene.spawn_npc(Profile::named("x"), home, 0.0);
                    scene.walk_npc(npc, &path, 3.0);
                }
                let [removed, stopped] = [(); 2].map(|()| NpcId(scene.random(400)));
                scene.remove_npc(removed);
                scene.walk_npc(stopped, &[], 0.0);
                let all = (1..600).map(NpcId).filter_map(|id| Some((id, scene.npc_position(id)?)));
                sender.send(BTreeMap::from_iter(all)).unwrap();
            });
            let positions = positions.recv().unwrap();
            for event in sim.peers[peer].events.drain(..) {
                match event {
                    Event::Appeared { who: Who::Npc(npc), motion, .. } => {
                        let off = |at: &[f32; 3]| {
                            (at[0] - motion.position[0]).hypot(at[2] - motion.position[2])
                        };
                        assert!(
                            known.insert(npc) && positions.get(&npc).is_none_or(|at| off(at) < 0.8)
                        );
                        appeared += 1;
                    }
                    Event::Left { who: Who::Npc(npc), .. } => assert!(known.remove(&npc)),
                    _ => {}
                }
            }
            assert!(known.iter().all(|npc| positions.contains_key(npc)));
            for (npc, at) in positions {
                let distance = (at[0] - x).hypot(at[2]);
                assert!(if known.contains(&npc) { distance < unseen } else { distance > seen });
            }
        }
        assert!(appeared > 50, "{appeared}");
    }
}

#[test]
fn npcs_are_outside_the_cap_and_all_there_on_arrival() {
    let (mut sim, script) = scripted("view_cap = 2");
    sim.populate([(0.0, 0.0); 2]);
    script.run(&mut sim, |scene| {
        (0..300).for_each(|_| _ = scene.spawn_npc(Profile::named("x".repeat(500)), [0.0; 3], 0.0))
    });
    let late = sim.log_in(guest(2));
    sim.advance(secs(1));
    let events = &sim.peers[late].events;
    assert_eq!(
        (events.iter().filter(|it| matches!(it, Event::Appeared { .. })).count(), events.last()),
        (302, Some(&Event::Arrived))
    );
}

#[test]
fn more_changes_of_npcs_than_a_send_holds_all_arrive_and_are_spread_over_several() {
    let (mut sim, script) = scripted("");
    let [peer] = sim.populate([(0.0, 0.0)]);
    script.run(&mut sim, |scene| {
        (0..300).for_each(|_| _ = scene.spawn_npc(Profile::named("x"), [0.0; 3], 0.0))
    });
    sim.peers[peer].events.clear();
    script.run(&mut sim, |scene| {
        (1..=300).for_each(|id| scene.set_npc_profile(NpcId(id), Profile::named("y".repeat(900))))
    });
    assert!((1..150).contains(&sim.peers[peer].events.len()));
    sim.advance(secs(1));
    assert_eq!(sim.peers[peer].events.len(), 300);
}

#[test]
fn a_panic_closes_that_one_scene_and_its_players_go_to_their_last_main_scene() {
    let (mut sim, script) = scripted("");
    let [goes, stays] = sim.populate([(7.0, 8.0), (0.0, 0.0)]);
    sim.backend()
        .transfer(
            who(goes),
            Some(Choice { scene: SceneId(3), ..Default::default() }),
            false,
            Authority::Backend,
        )
        .unwrap();
    sim.advance(SEND);
    [goes, stays].into_iter().for_each(|peer| _ = sim.take(peer));
    script.with(|script| script.trapped = Some(SceneId(3)));
    sim.advance(ms(500));
    assert!(matches!(
        sim.take(goes)[0],
        Event::Placed { scene: SceneId(1), position: [7.0, 0.0, 8.0], .. }
    ));
    assert_eq!((sim.news(stays), sim.count(|stats| stats.scenes)), (vec!["enter 0".into()], 1));
    assert!(sim.details[0].contains("a trap"));
}

#[test]
fn a_player_whose_entry_always_panics_is_closed_and_those_beside_it_stay() {
    let (mut sim, script) = scripted("");
    let bystanders = sim.populate([(0.0, 0.0); 2]);
    script.with(|script| script.panics_on_entry = Some(PlayerId(2)));
    let peer = sim.log_in(guest(2));
    sim.advance(secs(11));
    assert_eq!((sim.closed(peer), sim.faults("rules panicked")), (Some(Reason::RulesFailed), 2));
    assert_eq!((bystanders.map(|it| sim.closed(it)), sim.world.status().players), ([None; 2], 2));
}

#[test]
fn a_main_scene_that_always_panics_passes_nobody_round_for_ever() {
    let (mut sim, script) = scripted("");
    script.with(|script| script.trapped = Some(SceneId(1)));
    let peer = sim.log_in(guest(0));
    sim.advance(secs(11));
    assert_eq!((sim.closed(peer), sim.count(|stats| stats.scenes)), (Some(Reason::RulesFailed), 0));
}

#[test]
fn trying_a_broken_instance_again_only_leads_home_again() {
    let (mut sim, script) = scripted("");
    let [a] = sim.populate([(0.0, 0.0)]);
    script.with(|script| script.trapped = Some(SceneId(3)));
    for _ in 0..3 {
        let crypt = Choice { scene: SceneId(3), ..Default::default() };
        sim.backend().transfer(who(a), Some(crypt), false, Authority::Backend).unwrap();
        sim.advance(secs(1));
    }
    assert_eq!((sim.closed(a), sim.faults("rules panicked")), (None, 3));
}

#[test]
fn every_order_of_a_flood_is_answered_and_none_of_a_call_that_panics() {
    let (mut sim, script) = scripted("");
    sim.populate([(0.0, 0.0)]);
    script.log();
    let absent = Order::send_back(PlayerId(9));
    script.run(&mut sim, |scene| vec![absent; 5000].into_iter().for_each(|it| scene.order(it)));
    assert_eq!(script.log().len(), 5000);
    script.run(&mut sim, |scene| {
        scene.order(Order::form_team(1, [PlayerId(0)]));
        panic!("before the bill");
    });
    assert_eq!(sim.team_of(who(0)), None);
}

#[test]
fn they_do_not_veto_their_own_order_nor_touch_the_team_of_another_zone() {
    let (mut sim, script) = scripted("");
    let [a] = sim.populate([(0.0, 0.0)]);
    let (zone, player) = (ZoneId(2), PlayerId(0));
    let team = Team { code: None, zone, leader: player, members: vec![player], mounts: Vec::new() };
    sim.backend().set_team(TeamId(7), team).unwrap();
    script.with(|script| script.keeps_players = true);
    script.run(&mut sim, move |scene| {
        scene.order(Order::form_team(7, []));
        scene.order(Order::transfer(player, SceneId(3)));
    });
    script.run(&mut sim, move |scene| scene.order(Order::send_back(player)));
    let placed = |it| if let Event::Placed { scene, .. } = it { Some(scene.0) } else { None };
    assert_eq!(sim.take(a).into_iter().filter_map(placed).collect::<Vec<_>>(), [3, 1]);
    assert_eq!(sim.team_of(Identity { zone, player }), Some(TeamId(7)));
}

#[test]
fn a_call_that_overruns_is_logged_and_counted() {
    let (mut sim, script) = scripted("");
    sim.populate([(0.0, 0.0)]);
    let busy = script.1.clone();
    script.run(&mut sim, move |_| _ = busy.fetch_add(40_000, Ordering::Relaxed));
    sim.advance(ms(300));
    assert_eq!((sim.faults("rules overran"), &sim.log[..]), (1, &["rules overran".to_owned()][..]));
}

#[test]
fn their_order_to_a_position_that_is_not_finite_is_refused_and_the_player_stays() {
    let (mut sim, script) = scripted("");
    let [a] = sim.populate([(7.0, 8.0)]);
    script.log();
    script.run(&mut sim, |scene| {
        for x in [f32::NAN, f32::INFINITY, 1e30] {
            scene.order(Order::transfer_at(PlayerId(0), SceneId(1), [x, 0.0, 0.0]));
        }
    });
    script.run(&mut sim, |scene| assert_eq!(scene.position(PlayerId(0)), Some([7.0, 0.0, 8.0])));
    assert_eq!(script.log(), ["refused: the position is in no scene"; 3]);
    assert!(sim.take(a).is_empty());
}

#[test]
fn a_team_that_waits_for_the_rules_is_sent_away_by_a_drain() {
    for (kept, turns) in [None, Some(0)].into_iter().flat_map(|it| (0..4).map(move |n| (it, n))) {
        let mut sim = team_under_way(kept);
        sim.drivers[sim.peers[1].shard.unwrap()].stalled_until = sim.now + ms(50);
        (0..turns).for_each(|_| sim.turn());
        sim.backend().drain(secs(60), None).unwrap();
        sim.advance(SEND * 2);
        assert_eq!([0, 1, 2].map(|peer| sim.closed(peer)), [Some(Reason::Shutdown); 3]);
    }
}

#[test]
fn they_form_a_team_of_ten_but_not_of_eleven() {
    let (mut sim, script) = scripted("");
    sim.populate([(0.0, 0.0)]);
    for (size, team) in [(11, None), (10, Some(TeamId(1)))] {
        script
            .run(&mut sim, move |scene| scene.order(Order::form_team(1, (0..size).map(PlayerId))));
        assert_eq!(sim.team_of(who(0)), team);
    }
}
