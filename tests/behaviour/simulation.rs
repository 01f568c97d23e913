//! A few seeds of the simulator's random scenario.

use tickshard::sim::scenario;

#[test]
fn some_seeds_pass_and_each_repeats_itself_to_the_byte() {
    let digests: Vec<u64> = (1..=12)
        .map(|seed| scenario::run(seed).unwrap_or_else(|it| panic!("seed {seed}: {it}")).digest)
        .collect();
    assert_eq!(scenario::run(1).unwrap().digest, digests[0]);
    assert_ne!(digests[0], digests[1]);
}

/// Its seat goes out of sync late, after the frame at which the others are ready to end the match.
#[test]
fn a_match_lasts_until_its_desync_can_show() {
    scenario::run(8_001_006).unwrap_or_else(|it| panic!("{it}"));
}
