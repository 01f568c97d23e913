//! Faults in the rooms that run scripts.

use tickshard_proto::wire::Agreement;

use super::assert_all_caught;
use crate::tools::sim::RoomState;

#[test]
fn a_missed_reload_a_runaway_that_replays_otherwise_or_a_believed_liar_is_caught() {
    assert_all_caught(&[
        ("the tally is", |scenario| {
            if let RoomState::Ended(_) = scenario.sim.room(scenario.scripted.backend.id) {
                scenario.game_backend.settings_version = 1000;
            }
        }),
        ("the runaway ended as", |scenario| {
            scenario.change_result(scenario.scripted.runaway, |result| result.end.detail.clear());
        }),
        ("the referee should have found", |scenario| {
            scenario.change_result(scenario.scripted.refereed.id, |result| {
                result
                    .verdict
                    .iter_mut()
                    .for_each(|verdict| verdict.set_agreement(Agreement::Agreed));
            });
        }),
    ]);
}
