//! How a studio's rules may borrow their scene. Most of this is checked by compiling it.

use tickshard_rules::PlayerId;
use tickshard_rules::scene::{Scene, SceneRules, Trial};

/// Has one lifetime for the borrow and for the scene, as a studio's helper often does.
struct Query<'a>(&'a Scene<'a>);

/// Counts the players near the origin at each entry.
struct Census(usize);

impl SceneRules for Census {
    fn entered(&mut self, scene: &mut Scene<'_>, _: PlayerId) {
        let query = Query(scene);
        let count = || query.0.players_near([0.0; 3], 1.0).len();
        self.0 = std::thread::scope(|scope| scope.spawn(count).join().unwrap());
    }
}

#[test]
fn a_scene_can_be_kept_in_a_struct_and_read_from_a_scoped_thread() {
    let mut trial = Trial::new(|_| Census(0));
    trial.enter(PlayerId(1), [0.0; 3]);
    assert_eq!(trial.rules.0, 1);
}
