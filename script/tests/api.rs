//! The interface that scripts have, tested in TypeScript as a studio would test its rules.

use std::path::Path;

use tickshard_rules::engine::Atlas;
use tickshard_rules::map::Map;
use tickshard_script::{Limits, run_tests};

/// Returns the name and the failure of each test.
fn run(file: &str) -> Vec<(String, Option<String>)> {
    let maps = Atlas::new([("rooms".into(), Map::sketch(&["..#..", "..d.."]))].into());
    let outcomes = run_tests(Path::new("tests/game"), Path::new(file), &maps, Limits::default());
    outcomes.unwrap().into_iter().map(|outcome| (outcome.name, outcome.failure)).collect()
}

#[test]
fn the_tests_of_arenas_and_scenes_pass() {
    for file in ["arena.test.ts", "scene.test.ts"] {
        let outcomes = run(file);
        let failed = Vec::from_iter(outcomes.iter().filter(|(_, failure)| failure.is_some()));
        assert!(outcomes.len() >= 4 && failed.is_empty(), "{failed:#?}");
    }
}

#[test]
fn each_way_to_fail_a_test_fails_it_and_no_other() {
    let outcomes = run("failing.test.ts");
    assert_eq!(outcomes.len(), 6);
    for (expected, failure) in outcomes {
        assert!(
            failure.as_deref().unwrap_or("passes").contains(&expected),
            "{expected}: {failure:?}"
        );
    }
}
