//! The view rules, held against a model that compares every pair.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tickshard_space::Rect;

use super::*;
use crate::config::Interest;

const CELL: i32 = 3000;
const MARGIN: i32 = CELL / 10;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// A member enters, or jumps if it is in the scene.
    Put(u32, i32, i32),
    Walk(u32, i32, i32),
    Exit(u32),
    Second,
}

struct Model {
    views: Views,
    selector: ViewSelector,
    /// The reach of a grid, or 0 for a quadtree, whose radius is two cells.
    reach: i32,
    cap: usize,
    positions: BTreeMap<u32, Point>,
    /// The players below this are in teams of three.
    teamed: u32,
}

impl Model {
    fn new(reach: i32, cap: usize) -> Self {
        let views = Views::new(match reach {
            0 => Interest::Quadtree { radius: 2 * CELL, view_cap: cap },
            _ => Interest::Grid { cell_size: CELL, reach, view_cap: cap },
        });
        Self {
            views,
            selector: ViewSelector::default(),
            reach,
            cap,
            positions: BTreeMap::new(),
            teamed: 0,
        }
    }

    fn put(&mut self, id: u32, x: i32, z: i32) {
        let (position, team) = (Point { x, y: 0, z }, self.team(id));
        match self.positions.insert(id, position) {
            None => self.selector.insert(&mut self.views, MemberId(id), position, team),
            Some(_) => self.views.relocate(MemberId(id), position),
        }
    }

    fn team(&self, id: u32) -> Option<TeamId> {
        (id < self.teamed).then_some(TeamId(u64::from(id) / 3))
    }

    fn are_teammates(&self, a: u32, b: u32) -> bool {
        self.team(a).is_some() && self.team(a) == self.team(b)
    }

    fn second(&mut self) {
        for tick in 0..30 {
            self.views.tick(tick);
            self.selector.fill_queued(&mut self.views);
        }
    }

    fn seen(&self) -> BTreeMap<u32, BTreeSet<u32>> {
        let of = |&id: &u32| {
            let set: BTreeSet<u32> =
                self.views.seen_by(MemberId(id)).map(|other| other.0).collect();
            assert_eq!(set.len(), self.views.size(MemberId(id)), "{id} sees someone twice");
            (id, set)
        };
        self.positions.keys().map(of).collect()
    }

    fn in_range(&self, a: u32, b: u32, margin: i32) -> bool {
        let cell = |value: i32| (f64::from(value) / f64::from(CELL)).floor() as i32;
        let near = |a: i32, b: i32| cell(a.max(b) - margin) - cell(a.min(b) + margin) <= self.reach;
        let (a, b) = (self.positions[&a], self.positions[&b]);
        match self.reach {
            0 => f64::from(a.x - b.x).hypot(f64::from(a.z - b.z)) <= f64::from(2 * (CELL + margin)),
            _ => near(a.x, b.x) && near(a.z, b.z),
        }
    }

    /// Rules 1, 2 and 5.
    fn check_always(&self) {
        let seen = self.seen();
        for (&a, view) in &seen {
            assert!(view.len() <= self.cap && !view.contains(&a));
            for b in view {
                assert!(seen[b].contains(&a), "{a} sees {b}, and not the other way");
                assert!(self.in_range(a, *b, MARGIN), "{a} sees {b} out of range");
            }
        }
    }

    /// Rules 4 and 6.
    fn check_settled(&self) {
        let (seen, half) = (self.seen(), self.cap / 2);
        for (&a, view) in &seen {
            let mut teammates = seen
                .keys()
                .filter(|&&b| b != a && self.are_teammates(a, b) && self.in_range(a, b, 0));
            assert!(teammates.all(|b| view.contains(b)), "{a} does not see a teammate in range");
        }
        for (&a, view) in seen.iter().filter(|(_, view)| view.len() < self.cap) {
            for (&b, theirs) in &seen {
                if a != b && !view.contains(&b) && self.in_range(a, b, 0) {
                    assert_eq!(theirs.len(), self.cap, "{a} and {b} both have a free slot");
                    let could_swap = theirs
                        .iter()
                        .any(|spare| seen[spare].len() > half && !self.are_teammates(b, *spare));
                    assert!(view.len() >= half || !could_swap, "{a} could swap into {b}'s view");
                }
            }
        }
    }

    /// Rule 3, for a step that only filled views: a link is ended only to help someone who saw too
    /// few, and nobody is taken below half.
    fn check_swaps(&self, before: &BTreeMap<u32, BTreeSet<u32>>) {
        let (after, half) = (self.seen(), self.cap / 2);
        let size_before = |id| before.get(id).map_or(0, BTreeSet::len);
        for (a, view) in before {
            assert!(after[a].len() >= view.len().min(half), "a swap took {a} below half");
            for b in view.difference(&after[a]) {
                let helped = |id| size_before(id) < half && after[id].len() > size_before(id);
                let near = |id| self.in_range(id, *a, 0) || self.in_range(id, *b, 0);
                assert!(after.keys().any(|id| helped(id) && near(*id)), "{a} lost {b} for nothing");
            }
        }
    }

    fn apply(&mut self, step: Step) {
        let before = self.seen();
        let mover = match step {
            Step::Put(id, x, z) => {
                self.put(id, x, z);
                before.contains_key(&id).then_some(id)
            }
            Step::Walk(id, x, z) => self.positions.get(&id).copied().map(|from| {
                self.put(id, from.x + x, from.z + z);
                id
            }),
            Step::Exit(id) => {
                if self.positions.remove(&id).is_some() {
                    self.selector.remove(&mut self.views, MemberId(id));
                }
                return self.check_always();
            }
            Step::Second => {
                self.second();
                self.check_settled();
                None
            }
        };
        self.check_always();
        match mover {
            // A teammate may displace any stranger, which rule 3's check does not allow for.
            None if self.teamed > 0 => {}
            None => self.check_swaps(&before),
            Some(id) => {
                for &lost in before[&id].difference(&self.seen()[&id]) {
                    assert!(!self.in_range(id, lost, 0), "{id} lost {lost} in range");
                }
            }
        }
    }
}

fn steps(span: i32) -> impl Strategy<Value = Vec<Step>> {
    let (id, far, near) = (|| 0..60_u32, move || -span..span, || -400..400);
    let step = prop_oneof![
        5 => (id(), far(), far()).prop_map(|(id, x, z)| Step::Put(id, x, z)),
        6 => (id(), near(), near()).prop_map(|(id, x, z)| Step::Walk(id, x, z)),
        1 => id().prop_map(Step::Exit),
        1 => Just(Step::Second),
    ];
    prop::collection::vec(step, 0..300)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn views_keep_every_rule(
        reach in 0..=2,
        cap in 2..12_usize,
        teamed in prop_oneof![Just(0), Just(30)],
        steps in prop_oneof![steps(CELL / 2), steps(2 * CELL), steps(5 * CELL)],
    ) {
        let mut model = Model { teamed, ..Model::new(reach, cap) };
        for step in steps.into_iter().chain([Step::Second]) {
            model.apply(step);
        }
    }
}

#[test]
fn five_thousand_in_one_cell_all_see_at_least_half_a_cap_and_few_are_left_open() {
    for reach in [0, 2] {
        let mut model = Model::new(reach, 30);
        (0..5000).for_each(|id| model.put(id, id as i32 % 71, id as i32 / 71));
        model.second();
        model.check_always();
        assert!(model.seen().values().all(|view| view.len() >= 15));
        // The bound on a search's work.
        let mut open = 0;
        model.views.open_members().for_each(Rect::around(Point::default(), CELL), |_| open += 1);
        assert!(open <= 30);
    }
}

#[test]
fn free_slots_go_to_the_near_first_and_to_every_side() {
    let mut model = Model::new(2, 8);
    let centre = |cell: i32| cell * CELL + CELL / 2;
    // A move only queues a search, so all of these are still open when the last one searches.
    let cells = [[-1, 0], [1, 0], [0, -1], [0, 1], [2, 2]];
    (0..=25).for_each(|id| model.put(id, id as i32 * 10 * CELL, 100 * CELL));
    model.put(25, centre(0), centre(0));
    for id in 0..25 {
        let [x, z] = cells[id as usize / 5];
        model.put(id, centre(x) + id as i32, centre(z));
    }
    model.selector.fill(&mut model.views, MemberId(25), false);
    let by_cell = |cell| model.seen()[&25].iter().filter(|&&id| id / 5 == cell).count();
    assert_eq!([0, 1, 2, 3, 4].map(by_cell), [2, 2, 2, 2, 0]);
}
