//! Each audit catches a fault that is planted for it: in the world's books, in orders and events on
//! their way, in what a client was left with, in the rules, in the store, or on the disk.

use std::sync::atomic::Ordering;

use tickshard_client::scene::{Event, Interest, Who};
use tickshard_proto::wire::{self, Agreement, Reason, Refusal};
use tickshard_proto::{EntityId, InstanceId, PlayerId, RoomId, SeatId, Time, ZoneId};

use super::actor::Client;
use super::{AUDIT_TURNS, Hunt};
use crate::messages::{Handoff, Identity, Instance, PlayerOrder, Session, ToShard};
use crate::room::{Exit, RoomResult, Stage};
use crate::rules::Rules;
use crate::rules::arena::{Arena, ArenaRules, Command, Field};
use crate::scene::{Character, Pose, Profile, TeamId};
use crate::tools::bots::INPUT_KIND;
use crate::tools::bots::arena::{ContestedClaim, Observation};
use crate::tools::demo::flags::Flags;
use crate::tools::demo::flags::game::ROCKETS;
use crate::tools::sim::{EventKind, RoomState};
use crate::world::command::Label;
use crate::world::directory::OpenInstance;

/// A run does not always have what a fault needs, such as two shards or two mates in range, so a
/// few are tried.
fn assert_caught(expected: &str, hunt: impl Fn(u64) -> Hunt) {
    let mut others = Vec::new();
    for seed in 1..=8 {
        match hunt(seed).run().err() {
            Some(cause) if cause.contains(expected) => return,
            other => others.push(other),
        }
    }
    panic!("no run said {expected:?}: {others:#?}");
}

type Plant = fn(&mut Hunt);

fn assert_all_caught(plants: &[(&str, Plant)]) {
    for &(expected, plant) in plants {
        assert_caught(expected, |seed| Hunt { plant, ..Hunt::new(seed, Rules::default()) });
    }
}

impl Hunt {
    fn is_calm(&self) -> bool {
        !self.switches.stormy.load(Ordering::Relaxed)
    }

    /// True in one turn of the first storm, just before the places are audited.
    fn is_the_moment(&self) -> bool {
        self.turns == 40 * AUDIT_TURNS
    }

    fn falsify_books(&mut self, falsify: fn(&mut OpenInstance)) {
        let has_room = |entry: &&OpenInstance| {
            (1..entry.settings.capacity as usize).contains(&entry.places.len())
        };
        let id = self.sim.instances().find(has_room).map(|entry| entry.instance.id);
        if let Some(id) = id.filter(|_| self.is_the_moment()) {
            falsify(self.sim.world.directory_mut().instances.get_mut(id));
        }
    }

    /// Has the last shard take a player into an instance of which the world knows nothing.
    fn smuggle(&mut self, identity: Identity) {
        let (now, scene) = (self.sim.now, self.config.tables.first());
        let instance = Instance { id: InstanceId(9999), zone: identity.zone, scene, line: 9 };
        let settings = self.config.tables.scene(identity.zone, scene).unwrap().clone();
        let profile = Profile::new(Default::default(), Default::default()).unwrap();
        let character = Character::new(identity.player, profile, None);
        let (session, pose) = (Session::default(), Pose::default());
        let handoff = Box::new(Handoff {
            identity,
            character,
            session,
            pose,
            detached: None,
            is_passing: false,
        });
        let shard = &mut self.sim.drivers.last_mut().unwrap().shard;
        shard.handle_order(now, ToShard::OpenScene(instance, settings));
        shard.handle_order(now, ToShard::Admit(instance.id, handoff));
    }

    fn lose_events(&mut self, is_lost: fn(&Event) -> bool) {
        self.sim.peers.iter_mut().for_each(|peer| peer.events.retain(|event| !is_lost(event)));
    }

    fn repeat_events(&mut self, is_repeated: fn(&Event) -> bool) {
        for peer in &mut self.sim.peers {
            let again = peer.events.last().filter(|event| is_repeated(event)).cloned();
            peer.events.extend(again);
        }
    }

    fn change_events(&mut self, change: fn(&mut Event)) {
        self.sim.peers.iter_mut().flat_map(|peer| &mut peer.events).for_each(change);
    }

    /// Changes what each client is left with once the server has nothing more to tell it.
    fn change_views(&mut self, change: fn(PlayerId, &mut Client)) {
        if self.is_calm() && self.turns > 1400 {
            for actor in &mut self.actors {
                actor.client.iter_mut().for_each(|client| change(actor.identity.player, client));
            }
        }
    }

    fn change_result(&mut self, room: RoomId, change: fn(&mut RoomResult)) {
        if let Some(RoomState::Ended(result)) = self.sim.store.rooms.get_mut(&room) {
            change(result);
        }
    }

    fn lose_end(&mut self, room: RoomId) {
        if let Some(state @ RoomState::Ended(_)) = self.sim.store.rooms.get_mut(&room) {
            *state = RoomState::Open(Stage::Settling);
        }
    }

    fn cut_replay(&mut self, room: RoomId, bytes: u64) {
        if let RoomState::Ended(_) = self.sim.room(room) {
            let file = std::fs::File::options().write(true).open(self.sim.disk.path(room));
            file.unwrap().set_len(bytes).unwrap();
        }
    }

    /// Has seat 0 send this input again and again, whatever its bot has noted.
    fn send_unnoted(&mut self, input: [u8; 16]) {
        let running = self.sim.phones.iter_mut().filter(|phone| phone.runs);
        for phone in running.filter(|phone| phone.client.seat() == Some(SeatId(0))) {
            phone.client.send_input(INPUT_KIND, &input).ok();
        }
    }
}

#[test]
fn faults_in_the_worlds_books_and_on_its_shards_are_caught() {
    assert_all_caught(&[
        ("is over its capacity", |hunt| {
            hunt.falsify_books(|entry| entry.places.extend((900..920).map(PlayerId)))
        }),
        ("who has no use for it", |hunt| {
            hunt.falsify_books(|entry| _ = entry.places.insert(PlayerId(900)))
        }),
        ("a player has no place", |hunt| hunt.falsify_books(|entry| _ = entry.places.pop_first())),
        ("is in two scenes", |hunt| {
            let resident =
                hunt.sim.drivers[0].shard.residents().map(|(identity, _)| identity).min();
            if let Some(twin) =
                resident.filter(|_| hunt.is_the_moment() && hunt.sim.drivers.len() > 1)
            {
                hunt.smuggle(twin);
            }
        }),
        ("in instance 9999 with no place", |hunt| {
            if hunt.is_the_moment() {
                hunt.smuggle(Identity { zone: ZoneId(1), player: PlayerId(900) });
            }
        }),
        ("a team that it is not in", |hunt| {
            let is_hall = |entry: &&OpenInstance| matches!(entry.label, Label::Guild(_));
            let halls = hunt.sim.instances().filter(is_hall);
            let halls: Vec<_> = halls.map(|entry| entry.instance.id).collect();
            for id in halls.into_iter().take(if hunt.is_calm() { 9 } else { 0 }) {
                hunt.sim.world.directory_mut().instances.get_mut(id).label =
                    Label::Team(TeamId(900));
            }
        }),
        ("things on shards, players and instances are left", |hunt| {
            for shard in 0..hunt.sim.drivers.len() {
                hunt.sim
                    .world
                    .poll_orders(shard)
                    .retain(|order| !matches!(order, ToShard::CloseScene(_)));
            }
        }),
        ("a login with no logout", |hunt| {
            hunt.sim.store.events.retain(|event| event.0 != EventKind::PlayerLogout)
        }),
        ("the rules panicked", |hunt| {
            // The rules of a scene panic when they hear of what cannot be, such as a player who
            // enters twice.
            if hunt.is_the_moment() {
                hunt.sim.details.push("the rules panicked: a player enters once".into());
            }
        }),
    ]);
}

#[test]
fn what_a_client_is_wrongly_told_or_not_told_is_caught() {
    assert_all_caught(&[
        ("turned away as Malformed", |hunt| {
            let evict = PlayerOrder::Evict(Refusal::new(Reason::Malformed, "for no reason"));
            hunt.sim
                .world
                .poll_orders(0)
                .push_back(ToShard::Player(hunt.actors[9].identity, evict));
        }),
        ("is stranded", |hunt| hunt.lose_events(|event| matches!(event, Event::Arrived))),
        ("is not where its client was told", |hunt| {
            hunt.change_events(|event| {
                if let Event::Placed { instance, .. } = event {
                    instance.0 += 1;
                }
            })
        }),
        ("should not have got Appeared", |hunt| {
            hunt.repeat_events(|event| matches!(event, Event::Appeared { who: Who::Player(_), .. }))
        }),
        ("should not have got Appeared", |hunt| {
            hunt.change_events(|event| {
                if let Event::Placed { interest: Interest::Grid { view_cap, .. }, .. } = event {
                    *view_cap -= 1;
                }
            })
        }),
        ("should not have got Moved", |hunt| {
            hunt.lose_events(|event| matches!(event, Event::Appeared { .. } | Event::Left { .. }))
        }),
        ("should not have got Left", |hunt| {
            hunt.repeat_events(|event| matches!(event, Event::Left { .. }))
        }),
        ("was not told of a message that it sent in vain", |hunt| {
            hunt.lose_events(|event| matches!(event, Event::Undelivered { .. }))
        }),
        ("the backend was not told", |hunt| hunt.sim.store.undelivered.clear()),
        ("should not have got Message { sender: None", |hunt| {
            hunt.repeat_events(|event| matches!(event, Event::Message { sender: None, .. }))
        }),
        ("should not have got Message { sender: Some", |hunt| {
            hunt.repeat_events(|event| matches!(event, Event::Message { sender: Some(_), .. }))
        }),
        ("did not get every message of the backend", |hunt| {
            hunt.lose_events(|event| matches!(event, Event::Message { sender: None, .. }))
        }),
        ("lost a message that it sent", |hunt| {
            // Only the last ones, since a gap is noticed as soon as the next arrives.
            if hunt.is_calm() {
                hunt.lose_events(|event| matches!(event, Event::Message { sender: Some(_), .. }))
            }
        }),
    ]);
}

#[test]
fn a_view_that_breaks_a_rule_is_caught() {
    assert_all_caught(&[
        ("sees a ghost", |hunt| {
            hunt.change_views(|_, client| _ = client.view.insert(PlayerId(900), [0.0; 3]))
        }),
        ("is not seen in return by", |hunt| {
            hunt.change_views(|me, client| client.view.retain(|&other, _| other > me))
        }),
        ("is out of range of, and sees,", |hunt| {
            hunt.change_views(|me, client| client.position[0] = me.0 as f32 * 1000.0)
        }),
        ("has an old position of", |hunt| {
            hunt.lose_events(|event| matches!(event, Event::Moved { .. }))
        }),
        ("has a free slot, as has", |hunt| hunt.change_views(|_, client| client.view.clear())),
        ("does not see its mate", |hunt| {
            hunt.change_views(|_, client| {
                if let Some((_, Interest::Grid { view_cap, .. })) = &mut client.place {
                    *view_cap = 0;
                    client.view.clear();
                }
            })
        }),
    ]);
}

#[test]
fn faults_in_a_battles_frames_and_inputs_are_caught() {
    assert_all_caught(&[
        ("got different frames", |hunt| {
            // A frame is taken from under one client's game.
            if let Some(phone) =
                hunt.sim.phones.first_mut().filter(|_| hunt.battle.ledger.frames() > 50)
            {
                phone.client.next_frame();
            }
        }),
        ("an input that seat 0 never sent", |hunt| hunt.send_unnoted([7; 16])),
        ("came again or out of order", |hunt| {
            if hunt.battle.ledger.frames() > 50 {
                hunt.send_unnoted(hunt.battle.ledger.next_input(0));
            }
        }),
        ("neither in a frame nor refused", |hunt| {
            if hunt.is_calm() && hunt.turns > 2600 {
                hunt.battle.ledger.on_sent(0);
            }
        }),
        ("why: Ended", |hunt| {
            let (now, identity) = (hunt.sim.now, hunt.actors[0].identity);
            hunt.actors[0].doomed_until = now + super::STORM;
            if hunt.is_the_moment() {
                hunt.sim.backend().kick(identity, "for no reason", None);
            }
        }),
        ("the spectator did not see it to its end", |hunt| {
            let is_spectator = |seat: Option<SeatId>| seat.is_none();
            let phones = hunt.sim.phones.iter_mut();
            phones
                .filter(|phone| is_spectator(phone.client.seat()))
                .for_each(|phone| phone.runs = false);
        }),
    ]);
}

#[test]
fn a_wrong_result_or_replay_of_a_battle_is_caught() {
    assert_all_caught(&[
        ("the room did not end", |hunt| hunt.lose_end(hunt.battle.id)),
        ("the replay has", |hunt| hunt.cut_replay(hunt.battle.id, 4000)),
        ("it is not agreed", |hunt| {
            hunt.change_result(hunt.battle.id, |result| {
                result.verdict = Some(wire::Verdict {
                    agreement: Agreement::Disputed.into(),
                    ..Default::default()
                })
            })
        }),
        ("a desync was missed or made up", |hunt| {
            hunt.change_result(hunt.battle.id, |result| result.desyncs.clear())
        }),
        ("a desync was missed or made up", |hunt| {
            hunt.change_result(hunt.battle.id, |result| result.seats[3].desynced = true)
        }),
        ("an honest seat was blamed", |hunt| {
            hunt.change_result(hunt.battle.id, |result| result.seats[0].desynced = true)
        }),
        ("a leave was missed or made up", |hunt| {
            hunt.change_result(hunt.battle.id, |result| {
                result.seats[3].exit = Some((Exit::Left, 1))
            })
        }),
    ]);
}

#[test]
fn a_wrong_state_claim_result_or_replay_of_an_arena_is_caught() {
    assert_all_caught(&[
        ("to one bot, and", |hunt| {
            // As if one bot had been shown its fighter somewhere else.
            let own = hunt.sim.arena_phones.last().and_then(|phone| phone.client.own());
            if let Some(own) = own {
                let sighting =
                    Observation { time: own.time, position: [900.0; 3], public_values: [0; 6] };
                hunt.arena.ledger.observe(own.id, sighting, &mut hunt.arena.totals);
            }
        }),
        ("there was not exactly one winner", |hunt| {
            let claim =
                ContestedClaim { made: Time::ZERO, answered_in: Default::default(), won: true };
            hunt.arena.ledger.on_claim(EntityId(900), Default::default(), claim);
        }),
        ("the arena did not end", |hunt| hunt.lose_end(hunt.arena.id)),
        ("the arena's replay does not open", |hunt| hunt.cut_replay(hunt.arena.id, 10)),
        ("its replay did not run to the same state", |hunt| hunt.cut_replay(hunt.arena.id, 4000)),
        ("it did not finish as its replay does", |hunt| {
            hunt.change_result(hunt.arena.id, |result| result.verdict = Some(Default::default()))
        }),
    ]);
}

/// Capture the flag, with something more done in each tick.
struct Crooked(Flags, fn(&mut Arena));

impl ArenaRules for Crooked {
    fn command(&mut self, arena: &mut Arena, command: &Command<'_>) {
        self.0.command(arena, command);
    }

    fn tick(&mut self, arena: &mut Arena) {
        self.0.tick(arena);
        self.1(arena);
    }

    fn claimed(&mut self, arena: &mut Arena, object: EntityId, winner: EntityId) {
        self.0.claimed(arena, object, winner);
    }
}

#[test]
fn arena_rules_that_leak_move_a_fighter_unasked_or_fail_are_caught() {
    type Crook = fn(&mut Arena);
    let crooks: [(&str, Crook); 3] = [
        ("was sent a private field", |arena| {
            arena.set(EntityId(1), Field::public(ROCKETS.index() as _), 7)
        }),
        ("predicted", |arena| {
            let [x, y, z] = arena.entity(EntityId(1)).unwrap().position();
            arena.move_to(EntityId(1), [x, y, z + 0.01]);
        }),
        ("was ended: RulesFailed", |arena| assert!(arena.time().as_secs() < 2, "as planned")),
    ];
    for (expected, crook) in crooks {
        let rules =
            Rules::default().arena("arena", "1", move |arena| Crooked(Flags::new(arena), crook));
        assert_caught(expected, |seed| Hunt::new(seed, rules.clone()));
    }
}

#[test]
fn a_run_has_links_on_streams_with_and_without_a_carrier_beside_those_on_udp() {
    let mut kinds = std::collections::BTreeSet::new();
    for seed in 1..=4 {
        let mut hunt = Hunt::new(seed, Rules::default());
        hunt.play().unwrap();
        for phone in &hunt.sim.phones {
            let is_on_stream =
                phone.client.signal(hunt.sim.now).is_some_and(|signal| signal.on_stream);
            kinds.insert((is_on_stream, phone.tcp.as_ref().is_some_and(|tcp| !tcp.is_bare())));
        }
    }
    assert!(kinds.is_superset(&[(false, false), (true, false), (true, true)].into()), "{kinds:?}");
}
