//! The planted faults for the checks of what passes between rules and the backend.

use tickshard_proto::wire::{BackendInput, backend_input::Body};

use super::{Scenario, assert_all_caught};
use crate::messages::ToShard;
use crate::world::command::Reply;

impl Scenario {
    /// Changes what is on its way from the world to rules. An input with no body is lost.
    fn change_inputs(&mut self, change: fn(&mut BackendInput)) {
        for shard in 0..self.sim.drivers.len() {
            for order in self.sim.world.poll_orders(shard) {
                if let ToShard::FromBackend(_, inputs) = order {
                    inputs.iter_mut().for_each(change);
                }
            }
        }
    }
}

#[test]
fn faults_between_rules_and_the_backend_are_caught() {
    assert_all_caught(&[
        ("is stored, and it is not", |scenario| scenario.sim.store.game_events.clear()),
        ("heard no outcome", |scenario| {
            scenario
                .change_inputs(|input| _ = input.body.take_if(|it| matches!(it, Body::Outcome(_))))
        }),
        ("have old settings", |scenario| {
            scenario
                .change_inputs(|input| _ = input.body.take_if(|it| matches!(it, Body::Settings(_))))
        }),
        ("a wrong or a second outcome", |scenario| {
            scenario.change_inputs(|input| {
                if let Some(Body::Outcome(outcome)) = &mut input.body {
                    outcome.data = "0".into();
                }
            })
        }),
        ("has a wrong reply", |scenario| {
            for (_, reply) in &mut scenario.replies {
                if let Ok(Reply::Rules(json)) = reply {
                    json.0.clear();
                }
            }
        }),
        ("has no reply", |scenario| {
            scenario.replies.retain(|(_, reply)| !matches!(reply, Ok(Reply::Rules(_))))
        }),
    ]);
}
