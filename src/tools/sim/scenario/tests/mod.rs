//! Shows that each check of the scenario catches a fault that is injected for it: in the world's
//! state, in orders and events in flight, in a client's view, in the rules, in the store, or on the
//! disk.

mod game_backend;
mod rooms;
mod scripts;

use std::sync::atomic::Ordering;

use tickshard_client::scene::{Event, Interest, Who};
use tickshard_proto::wire::{self, Agreement, Reason, Refusal};
use tickshard_proto::{EntityId, InstanceId, PlayerId, RoomId, SeatId, Time, ZoneId};

use super::player::PlayerProcess;
use super::{AUDIT_TURNS, Scenario};
use crate::messages::{ClientState, Handoff, Identity, Instance, PlayerOrder, ToShard};
use crate::room::{Exit, RoomResult, Stage};
use crate::rules::Rules;
use crate::rules::arena::{Arena, ArenaRules, Command, Field};
use crate::scene::{Character, PlayerProfile, Pose};
use crate::tools::bots::INPUT_KIND;
use crate::tools::bots::arena::{ContestedClaim, Observation};
use crate::tools::demo::flags::Flags;
use crate::tools::demo::flags::game::{FIGHTER, ROCKETS};
use crate::tools::sim::{EventKind, RoomState};
use crate::world::command::Label;
use crate::world::directory::OpenInstance;
use tickshard_proto::TeamId;

/// A run does not always have what a fault needs, such as two shards or two team mates in range, so
/// several seeds are tried.
fn assert_caught(expected: &str, scenario: impl Fn(u64) -> Scenario) {
    let mut others = Vec::new();
    for seed in 1..=32 {
        match scenario(seed).run().err() {
            Some(cause) if cause.contains(expected) => return,
            other => others.push(other),
        }
    }
    panic!("no run said {expected:?}: {others:#?}");
}

type InjectFault = fn(&mut Scenario);

fn assert_all_caught(faults: &[(&str, InjectFault)]) {
    for &(expected, inject_fault) in faults {
        assert_caught(expected, |seed| Scenario {
            inject_fault,
            ..Scenario::new(seed, Rules::default())
        });
    }
}

impl Scenario {
    fn is_recovering(&self) -> bool {
        !self.flags.is_chaos.load(Ordering::Relaxed)
    }

    /// This is true in one turn of the first period of chaos, just before the places are checked.
    fn is_just_before_audit(&self) -> bool {
        self.turns == 40 * AUDIT_TURNS
    }

    fn corrupt_instance(&mut self, corrupt: fn(&mut OpenInstance)) {
        let has_room = |entry: &&OpenInstance| {
            (1..entry.settings.capacity as usize).contains(&entry.places.len())
        };
        let id = self.sim.instances().find(has_room).map(|entry| entry.instance.id);
        if let Some(id) = id.filter(|_| self.is_just_before_audit()) {
            corrupt(self.sim.world.directory_mut().instances.get_mut(id));
        }
    }

    /// Has the last shard take a player into an instance of which the world knows nothing.
    fn admit_behind_world(&mut self, identity: Identity) {
        let (now, scene) = (self.sim.now, self.config.tables.first());
        let instance = Instance { id: InstanceId(9999), zone: identity.zone, scene, line: 9 };
        let settings = self.config.tables.scene(identity.zone, scene).unwrap().clone();
        let profile = PlayerProfile::new(Default::default(), Default::default()).unwrap();
        let character = Character::new(identity.player, profile, None);
        let (client, pose) = (ClientState::default(), Pose::default());
        let handoff = Box::new(Handoff {
            identity,
            character,
            client,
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
    fn change_views(&mut self, change: fn(PlayerId, &mut PlayerProcess)) {
        if self.is_recovering() && self.turns > 1400 {
            for player in &mut self.players {
                player
                    .process
                    .iter_mut()
                    .for_each(|process| change(player.identity.player, process));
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

    /// Has seat 0 send this input in every turn, without telling the checker.
    fn send_unrecorded(&mut self, input: [u8; 16]) {
        let running = self.sim.lockstep_peers.iter_mut().filter(|phone| phone.runs);
        for phone in running.filter(|phone| phone.client.seat() == Some(SeatId(0))) {
            phone.client.send_input(INPUT_KIND, &input).ok();
        }
    }
}

#[test]
fn faults_in_the_worlds_state_and_on_its_shards_are_caught() {
    assert_all_caught(&[
        ("is over its capacity", |scenario| {
            scenario.corrupt_instance(|entry| entry.places.extend((900..920).map(PlayerId)))
        }),
        ("who has no use for it", |scenario| {
            scenario.corrupt_instance(|entry| _ = entry.places.insert(PlayerId(900)))
        }),
        ("a player has no place", |scenario| {
            scenario.corrupt_instance(|entry| _ = entry.places.pop_first())
        }),
        ("is in two scenes", |scenario| {
            let resident =
                scenario.sim.drivers[0].shard.players().map(|(identity, _)| identity).min();
            if let Some(twin) = resident
                .filter(|_| scenario.is_just_before_audit() && scenario.sim.drivers.len() > 1)
            {
                scenario.admit_behind_world(twin);
            }
        }),
        ("in instance 9999 with no place", |scenario| {
            if scenario.is_just_before_audit() {
                scenario.admit_behind_world(Identity { zone: ZoneId(1), player: PlayerId(900) });
            }
        }),
        ("a team that it is not in", |scenario| {
            let is_hall = |entry: &&OpenInstance| matches!(entry.label, Label::Guild(_));
            let halls = scenario.sim.instances().filter(is_hall);
            let halls: Vec<_> = halls.map(|entry| entry.instance.id).collect();
            for id in halls.into_iter().take(if scenario.is_recovering() { 9 } else { 0 }) {
                scenario.sim.world.directory_mut().instances.get_mut(id).label =
                    Label::Team(TeamId(900));
            }
        }),
        ("things on shards, players and instances are left", |scenario| {
            for shard in 0..scenario.sim.drivers.len() {
                scenario
                    .sim
                    .world
                    .poll_orders(shard)
                    .retain(|order| !matches!(order, ToShard::CloseScene(_)));
            }
        }),
        ("a login with no logout", |scenario| {
            scenario.sim.store.events.retain(|event| event.0 != EventKind::PlayerLogout)
        }),
        ("the rules panicked", |scenario| {
            // The rules of a scene panic when they hear of what cannot be, such as a player who
            // enters twice.
            if scenario.is_just_before_audit() {
                scenario.sim.details.push("the rules panicked: a player enters once".into());
            }
        }),
    ]);
}

#[test]
fn what_a_client_is_wrongly_told_or_not_told_is_caught() {
    assert_all_caught(&[
        ("turned away as Malformed", |scenario| {
            let evict = PlayerOrder::Evict(Refusal::new(Reason::Malformed, "for no reason"));
            scenario
                .sim
                .world
                .poll_orders(0)
                .push_back(ToShard::Player(scenario.players[9].identity, evict));
        }),
        ("is stranded", |scenario| scenario.lose_events(|event| matches!(event, Event::Arrived))),
        ("is not where its client was told", |scenario| {
            scenario.change_events(|event| {
                if let Event::Placed { instance, .. } = event {
                    instance.0 += 1;
                }
            })
        }),
        ("should not have got Appeared", |scenario| {
            scenario
                .repeat_events(|event| matches!(event, Event::Appeared { who: Who::Player(_), .. }))
        }),
        ("should not have got Appeared", |scenario| {
            scenario.change_events(|event| {
                if let Event::Placed { interest: Interest::Grid { view_cap, .. }, .. } = event {
                    *view_cap -= 1;
                }
            })
        }),
        ("should not have got Moved", |scenario| {
            scenario
                .lose_events(|event| matches!(event, Event::Appeared { .. } | Event::Left { .. }))
        }),
        ("should not have got Left", |scenario| {
            scenario.repeat_events(|event| matches!(event, Event::Left { .. }))
        }),
        ("was not told of a message that it sent in vain", |scenario| {
            scenario.lose_events(|event| matches!(event, Event::Undelivered { .. }))
        }),
        ("the backend was not told", |scenario| scenario.sim.store.undelivered.clear()),
        ("should not have got Message { sender: None", |scenario| {
            scenario.repeat_events(|event| matches!(event, Event::Message { sender: None, .. }))
        }),
        ("should not have got Message { sender: Some", |scenario| {
            scenario.repeat_events(|event| matches!(event, Event::Message { sender: Some(_), .. }))
        }),
        ("did not get every message of the backend", |scenario| {
            scenario.lose_events(|event| matches!(event, Event::Message { sender: None, .. }))
        }),
        ("lost a message that it sent", |scenario| {
            // Only the last messages are lost, since any other gap would fail another check when
            // the next message arrived.
            if scenario.is_recovering() {
                scenario
                    .lose_events(|event| matches!(event, Event::Message { sender: Some(_), .. }))
            }
        }),
    ]);
}

#[test]
fn a_view_that_breaks_a_rule_is_caught() {
    assert_all_caught(&[
        ("sees a ghost", |scenario| {
            scenario.change_views(|_, process| _ = process.view.insert(PlayerId(900), [0.0; 3]))
        }),
        ("is not seen in return by", |scenario| {
            scenario.change_views(|me, process| process.view.retain(|&other, _| other > me))
        }),
        ("is out of range of, and sees,", |scenario| {
            scenario.change_views(|me, process| process.position[0] = me.0 as f32 * 1000.0)
        }),
        ("has an old position of", |scenario| {
            scenario.lose_events(|event| matches!(event, Event::Moved { .. }))
        }),
        ("has a free slot, as has", |scenario| {
            scenario.change_views(|_, process| process.view.clear())
        }),
        ("does not see its mate", |scenario| {
            scenario.change_views(|_, process| {
                if let Some((_, Interest::Grid { view_cap, .. })) = &mut process.place {
                    *view_cap = 0;
                    process.view.clear();
                }
            })
        }),
    ]);
}

#[test]
fn faults_in_a_battles_frames_and_inputs_are_caught() {
    assert_all_caught(&[
        ("got different frames", |scenario| {
            // One client's game misses a frame. The first two are those of the match with a referee.
            if let Some(phone) = scenario
                .sim
                .lockstep_peers
                .get_mut(2)
                .filter(|_| scenario.lockstep.checker.frames() > 50)
            {
                phone.client.next_frame();
            }
        }),
        ("an input that seat 0 never sent", |scenario| scenario.send_unrecorded([7; 16])),
        ("came again or out of order", |scenario| {
            if scenario.lockstep.checker.frames() > 50 {
                scenario.send_unrecorded(scenario.lockstep.checker.next_input(0));
            }
        }),
        ("neither in a frame nor refused", |scenario| {
            if scenario.is_recovering() && scenario.turns > 2600 {
                scenario.lockstep.checker.on_sent(0);
            }
        }),
        ("reason: Kicked", |scenario| {
            let (now, identity) = (scenario.sim.now, scenario.players[0].identity);
            scenario.players[0].removable_until = now + super::CHAOS_PERIOD;
            if scenario.is_just_before_audit() {
                scenario.sim.backend().kick(identity, "for no reason", None);
            }
        }),
        ("the spectator did not see it to its end", |scenario| {
            let is_spectator = |seat: Option<SeatId>| seat.is_none();
            let phones = scenario.sim.lockstep_peers.iter_mut();
            phones
                .filter(|phone| is_spectator(phone.client.seat()))
                .for_each(|phone| phone.runs = false);
        }),
    ]);
}

#[test]
fn a_wrong_result_or_replay_of_a_battle_is_caught() {
    assert_all_caught(&[
        ("the room did not end", |scenario| scenario.lose_end(scenario.lockstep.backend.id)),
        ("the replay has", |scenario| scenario.cut_replay(scenario.lockstep.backend.id, 4000)),
        ("it is not agreed", |scenario| {
            scenario.change_result(scenario.lockstep.backend.id, |result| {
                result.verdict = Some(wire::Verdict {
                    agreement: Agreement::Disputed.into(),
                    ..Default::default()
                })
            })
        }),
        ("a desync was missed or made up", |scenario| {
            scenario.change_result(scenario.lockstep.backend.id, |result| result.desyncs.clear())
        }),
        ("a desync was missed or made up", |scenario| {
            scenario.change_result(scenario.lockstep.backend.id, |result| {
                result.seats[3].desynced = true
            })
        }),
        ("an honest seat was blamed", |scenario| {
            scenario.change_result(scenario.lockstep.backend.id, |result| {
                result.seats[0].desynced = true
            })
        }),
        ("a leave was missed or made up", |scenario| {
            scenario.change_result(scenario.lockstep.backend.id, |result| {
                result.seats[3].exit = Some((Exit::Left, 1))
            })
        }),
    ]);
}

#[test]
fn a_wrong_state_claim_result_or_replay_of_an_arena_is_caught() {
    assert_all_caught(&[
        ("to one bot, and", |scenario| {
            // This makes it look as if one bot had been shown its fighter somewhere else.
            let own = scenario.sim.arena_peers.iter().filter_map(|phone| phone.client.own());
            for own in own.filter(|own| own.kind == FIGHTER) {
                let observed =
                    Observation { time: own.time, position: [900.0; 3], public_values: [0; 6] };
                scenario.arena.checker.observe(own.id, observed, &mut scenario.arena.totals);
            }
        }),
        ("there was not exactly one winner", |scenario| {
            let claim =
                ContestedClaim { made: Time::ZERO, answered_in: Default::default(), won: true };
            scenario.arena.checker.on_claim(EntityId(900), Default::default(), claim);
        }),
        ("the arena did not end", |scenario| scenario.lose_end(scenario.arena.backend.id)),
        ("the arena's replay does not open", |scenario| {
            scenario.cut_replay(scenario.arena.backend.id, 10)
        }),
        ("its replay did not run to the same state", |scenario| {
            scenario.cut_replay(scenario.arena.backend.id, 4000)
        }),
        ("it did not finish as its replay does", |scenario| {
            scenario.change_result(scenario.arena.backend.id, |result| {
                result.verdict = Some(Default::default())
            })
        }),
    ]);
}

/// The rules of capture the flag, with an extra step in each tick.
struct FaultyFlags(Flags, fn(&mut Arena));

impl ArenaRules for FaultyFlags {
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
    type ExtraStep = fn(&mut Arena);
    let extra_steps: [(&str, ExtraStep); 3] = [
        ("was sent a private field", |arena| {
            arena.set(EntityId(1), Field::public(ROCKETS.index() as _), 7)
        }),
        ("predicted", |arena| {
            let [x, y, z] = arena.entity(EntityId(1)).unwrap().position();
            arena.move_to(EntityId(1), [x, y, z + 0.01]);
        }),
        ("was ended: RulesFailed", |arena| assert!(arena.time().as_secs() < 2, "as planned")),
    ];
    for (expected, extra_step) in extra_steps {
        let rules = Rules::default()
            .arena("arena", "1", move |arena| FaultyFlags(Flags::new(arena), extra_step));
        assert_caught(expected, |seed| Scenario::new(seed, rules.clone()));
    }
}

#[test]
fn a_run_has_links_on_streams_with_and_without_a_carrier_beside_those_on_udp() {
    let mut kinds = std::collections::BTreeSet::new();
    let wanted = [(false, false), (true, false), (true, true)].into();
    for seed in 1..=20 {
        if kinds.is_superset(&wanted) {
            break;
        }
        let mut scenario = Scenario::new(seed, Rules::default());
        scenario.play().unwrap();
        for phone in &scenario.sim.lockstep_peers {
            let is_on_stream =
                phone.client.signal(scenario.sim.now).is_some_and(|signal| signal.on_stream);
            kinds.insert((is_on_stream, phone.tcp.as_ref().is_some_and(|tcp| !tcp.is_bare())));
        }
    }
    assert!(kinds.is_superset(&wanted), "{kinds:?}");
}
