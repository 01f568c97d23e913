//! The matcher against a search of every combination, on random entries.

use std::collections::BTreeMap;

use tickshard::Config;
use tickshard::sim::BareMatchmaker;

use crate::ms;

/// An entry's size, its rating, and the step at which it came.
type Waiting = (usize, i64, u64);

const STEP_MS: u64 = 250;

/// Whether some of the entries fill two sides, and have ratings within the narrowest of their windows.
fn is_match_possible(entries: &[Waiting], side_size: usize, step: u64) -> bool {
    fn fill(
        rest: &[Waiting],
        free: [usize; 2],
        (low, high, window): (i64, i64, i64),
        step: u64,
    ) -> bool {
        let [(size, rating, came), rest @ ..] = rest else { return free == [0, 0] };
        let own = 20 + 10 * ((step - came) * STEP_MS / 1000) as i64;
        let with = (low.min(*rating), high.max(*rating), window.min(own));
        let on = |side: usize| {
            let left = std::array::from_fn(|other| {
                free[other].wrapping_sub(if other == side { *size } else { 0 })
            });
            free[side] >= *size && with.1 - with.0 <= with.2 && fill(rest, left, with, step)
        };
        free == [0, 0] || on(0) || on(1) || fill(rest, free, (low, high, window), step)
    }
    fill(entries, [side_size; 2], (i64::MAX, 0, i64::MAX), step)
}

#[test]
fn no_match_that_is_possible_is_left_unmade_and_each_that_is_made_was_possible() {
    for seed in 0..60 {
        let (mut random, side_size) = (fastrand::Rng::with_seed(seed), 1 + seed as usize % 3);
        let config = format!(
            "[rooms.lockstep]\n[queues.q]\nroom = 'lockstep'\nside_size = {side_size}\nrating = 'mmr'\nrating_window = 20"
        );
        let mut matchmaker = BareMatchmaker::new(&Config::from_toml(&config).unwrap());
        let (mut waiting, mut made) = (BTreeMap::<u64, Waiting>::new(), 0);
        for step in 0..200 {
            let mut matches = matchmaker.advance(ms(if step == 0 { 0 } else { STEP_MS }));
            if random.bool() {
                let (size, rating) = (random.usize(1..=side_size), random.i64(1000..1600));
                matchmaker.enter("q", (0..size as u64).map(|nth| (step * 10 + nth, rating as f64)));
                waiting.insert(step, (size, rating, step));
                matches.extend(matchmaker.advance(ms(0)));
            }
            for seats in matches {
                let entries = Vec::from_iter(
                    seats.iter().filter_map(|seat| waiting.remove(&(seat.player.0 / 10))),
                );
                assert!(is_match_possible(&entries, side_size, step), "seed {seed}: {entries:?}");
                made += 1;
            }
            let left = Vec::from_iter(waiting.values().copied());
            assert!(
                !is_match_possible(&left, side_size, step),
                "seed {seed}, step {step}: {left:?}"
            );
        }
        assert!(made > 5, "seed {seed}");
    }
}

#[test]
fn teams_of_mixed_sizes_fill_many_sides() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut mixed = |least, most| Vec::from_iter((0..300).map(|_| random.u64(least..=most)));
    for (sides, side_size, sizes, least_matches) in [
        (20, 3, [vec![2; 10], vec![3; 25]].concat(), 1),
        (16, 4, [vec![3; 10], vec![2; 9], vec![4; 16]].concat(), 1),
        (64, 2, vec![2; 100], 1),
        (16, 4, mixed(2, 4), 8),
        (25, 4, mixed(1, 4), 6),
        (10, 6, mixed(1, 6), 15),
        (2, 50, mixed(1, 10), 15),
    ] {
        let config = format!(
            "[rooms.arena]\nrules = 'arena'\n[queues.q]\nroom = 'arena'\nsides = {sides}\nside_size = {side_size}"
        );
        let mut matchmaker = BareMatchmaker::new(&Config::from_toml(&config).unwrap());
        let mut made = 0;
        for (entry, size) in (0..).zip(sizes) {
            matchmaker.enter("q", (0..size).map(|nth| (entry * 10 + nth, 0.0)));
            for seats in matchmaker.advance(ms(1)) {
                assert!(
                    (0..sides)
                        .all(|side| seats.iter().filter(|seat| seat.side == side).count()
                            == side_size)
                );
                made += 1;
            }
        }
        assert!(made >= least_matches, "{sides} sides of {side_size}: {made}");
    }
}
