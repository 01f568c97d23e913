//! The planted faults for the checks of data, newcomers, pauses, named fields and last words.

use std::time::Duration;

use tickshard_client::{arena, lockstep};
use tickshard_proto::{PlayerId, SeatId};

use super::{Scenario, assert_all_caught};
use crate::room::Exit;
use crate::world::command::{Command, GivenSeat, Reply};

impl Scenario {
    fn change_lockstep_events(&mut self, change: fn(&mut lockstep::Event)) {
        self.sim.lockstep_peers.iter_mut().flat_map(|peer| &mut peer.events).for_each(change);
    }

    fn change_arena_events(&mut self, change: fn(&mut arena::Event)) {
        self.sim.arena_peers.iter_mut().flat_map(|peer| &mut peer.events).for_each(change);
    }

    fn lose_arena_events(&mut self, is_lost: fn(&arena::Event) -> bool) {
        self.sim
            .arena_peers
            .iter_mut()
            .for_each(|peer| peer.events.retain(|event| !is_lost(event)));
    }

    fn change_given_seats(&mut self, change: impl Fn(&mut GivenSeat)) {
        for (_, reply) in &mut self.replies {
            if let Ok(Reply::Seat(given)) = reply {
                change(given);
            }
        }
    }
}

#[test]
fn faults_in_seats_that_come_and_go_are_caught() {
    assert_all_caught(&[
        ("an old token is not dead", |scenario| {
            if scenario.turns == 1 {
                scenario.lockstep.backend.probe(&mut scenario.sim, 0);
            }
        }),
        ("which is in use", |scenario| scenario.change_given_seats(|given| given.seat = SeatId(0))),
        ("a repeated request got another seat or token", |scenario| {
            let backends = scenario.backends().into_iter();
            let tokens =
                backends.flat_map(|backend| &backend.tenants).map(|tenant| tenant.token.clone());
            let tokens = Vec::from_iter(tokens);
            scenario.change_given_seats(|given| {
                given.token.extend(tokens.contains(&given.token).then_some('A'))
            });
        }),
        ("got no answer", |scenario| {
            scenario.replies.retain(|(_, reply)| !matches!(reply, Ok(Reply::Seat(_))))
        }),
        ("an input of a former player", |scenario| {
            // The checker takes every newcomer's client for that of another player.
            for tenant in &scenario.lockstep.backend.tenants[4..] {
                scenario.lockstep.checker.on_newcomer(tenant.seat.index(), PlayerId(900));
            }
        }),
        ("not everyone who sat", |scenario| scenario.sim.store.former_seats.clear()),
        ("the wrong exit", |scenario| {
            let former = scenario.sim.store.former_seats.values_mut().flatten();
            former.for_each(|(_, seat)| seat.exit = Some((Exit::Dropped, 1)));
        }),
    ]);
}

#[test]
fn wrong_data_or_pauses_in_a_battle_are_caught() {
    assert_all_caught(&[
        ("the wrong data of the room", |scenario| {
            scenario.change_lockstep_events(|event| {
                if let lockstep::Event::Joined { data, .. } = event {
                    *data = None;
                }
            })
        }),
        ("the wrong data of player", |scenario| {
            scenario.change_lockstep_events(|event| {
                if let lockstep::Event::Joined { seat_data, .. } = event {
                    seat_data.reverse();
                }
            })
        }),
        ("a pause that nobody asked for", |scenario| {
            if scenario.lockstep.checker.frames() == 1 {
                scenario.sim.backend().send(Command::PauseRoom(scenario.lockstep.backend.id, true));
            }
        }),
        ("a frame during a pause", |scenario| {
            // The clients miss the end of each pause.
            let is_resume =
                |event: &_| matches!(event, lockstep::Event::Pause { paused: false, .. });
            for peer in &mut scenario.sim.lockstep_peers {
                peer.events.retain(|event| !is_resume(event));
            }
        }),
        ("no client heard of the backend's pause", |scenario| {
            scenario.lockstep.pauses.was_heard = false
        }),
    ]);
}

#[test]
fn a_field_that_leaks_or_is_wrong_or_early_is_caught() {
    assert_all_caught(&[
        ("private to another: own_", |scenario| {
            // A client gets the values of a player who has another mark.
            scenario.fields.backend.tenants[0].player = PlayerId(2099);
        }),
        ("private to another: side_", |scenario| scenario.fields.backend.tenants[0].side = 2),
        ("private to another: own_bool", |scenario| {
            scenario.change_arena_events(|event| {
                if let arena::Event::Changed { field, .. } = event
                    && field == "bool"
                {
                    *field = "own_bool".into();
                }
            })
        }),
        ("does not have the rules' own value", |scenario| {
            // The rules change a field, and no client is sent that.
            for view in &mut scenario.fields.truth.lock().unwrap().views {
                view.insert((None, "text"), arena::Value::Text("unsent".into()));
            }
        }),
        ("was not told of the last change", |scenario| {
            scenario.lose_arena_events(|event| matches!(event, arena::Event::Changed { .. }))
        }),
        ("is ahead of its delay", |scenario| {
            scenario.fields.truth.lock().unwrap().time = Duration::from_secs(1)
        }),
    ]);
}

#[test]
fn a_last_word_that_is_lost_or_not_in_the_replay_is_caught() {
    assert_all_caught(&[
        ("did not hear the rules' last word", |scenario| {
            scenario.lose_arena_events(|event| matches!(event, arena::Event::Finished { .. }))
        }),
        ("the result lacks the rules' last word", |scenario| {
            scenario.change_result(scenario.fields.backend.id, |result| result.data.clear())
        }),
        ("its replay did not run to the same state", |scenario| {
            scenario.cut_replay(scenario.fields.backend.id, 6000)
        }),
    ]);
}
