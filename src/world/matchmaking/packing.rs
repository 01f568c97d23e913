//! Which of the entries that may meet fill the sides of a match exactly.
//!
//! An entry stays on one side, so this is bin packing. Only the number of entries of each size
//! matters to it. The oldest entry is taken in if a packing with it is found, then the next, and so on.

use super::pool::Candidate;
use super::sides::Sides;
use crate::config::TEAM_SIZE;

/// One search for a packing gives up after so many dead ends. Real teams need a few for each side.
const DEAD_ENDS: u32 = 2000;
/// All searches for one entry's match together give up after so many.
const ALL_DEAD_ENDS: u32 = 100_000;

/// So many sides, each with so many players.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub sides: usize,
    pub side_size: usize,
}

impl Shape {
    pub fn players(self) -> usize {
        self.sides * self.side_size
    }
}

/// How many entries there are of each size.
type Counts = [usize; TEAM_SIZE + 1];

fn count(sizes: impl IntoIterator<Item = usize>) -> Counts {
    let mut counts = Counts::default();
    sizes.into_iter().for_each(|size| counts[size] += 1);
    counts
}

fn players(counts: &Counts) -> usize {
    counts.iter().enumerate().map(|(size, count)| size * count).sum()
}

pub struct Packer {
    dead_ends_left: u32,
}

impl Packer {
    pub fn new() -> Self {
        Self { dead_ends_left: ALL_DEAD_ENDS }
    }

    pub fn can_fill(&mut self, shape: Shape, first: Candidate, others: &[Candidate]) -> bool {
        self.search(shape, count([first.size]), count(others.iter().map(|other| other.size)))
            .is_some()
    }

    /// Fills a shape with `first`, and with the earliest of the `others` that fit.
    pub fn fill(&mut self, shape: Shape, first: Candidate, others: &[Candidate]) -> Option<Sides> {
        let (mut taken, mut spare) =
            (count([first.size]), count(others.iter().map(|other| other.size)));
        let mut packing = self.search(shape, taken, spare)?;
        let mut packed = count(packing.iter().copied());
        for &Candidate { size, .. } in others {
            if spare[size] == 0 || players(&taken) == shape.players() {
                continue;
            }
            (taken[size], spare[size]) = (taken[size] + 1, spare[size] - 1);
            if taken[size] > packed[size] {
                match self.search(shape, taken, spare) {
                    Some(other) => (packed, packing) = (count(other.iter().copied()), other),
                    // No later entry of this size fits either.
                    None => (taken[size], spare[size]) = (taken[size] - 1, 0),
                }
            }
        }
        let (mut left, mut sides) = ([&[first], others].concat(), vec![Vec::new(); shape.sides]);
        let mut seated = 0;
        for size in packing {
            let earliest =
                left.iter().position(|entry| entry.size == size).expect("it was counted");
            sides[seated / shape.side_size].push(left.remove(earliest));
            seated += size;
        }
        Some(sides)
    }

    /// Returns the sizes of a packing, side after side. It has all that are `taken`, and any `spare` ones.
    fn search(&mut self, shape: Shape, taken: Counts, spare: Counts) -> Option<Vec<usize>> {
        let allowed = DEAD_ENDS.min(self.dead_ends_left);
        let mut search =
            Search { shape, left: [taken, spare], sizes: Vec::new(), dead_ends_left: allowed };
        let has_enough = players(&taken) + players(&spare) >= shape.players();
        let is_found = has_enough && search.place(shape.players(), 0);
        self.dead_ends_left -= allowed - search.dead_ends_left;
        is_found.then_some(search.sizes)
    }
}

/// Fills one side after another with the largest entries that fit, which keeps the small ones for the gaps.
struct Search {
    shape: Shape,
    /// The entries that have to be placed, and those that may be.
    left: [Counts; 2],
    sizes: Vec<usize>,
    dead_ends_left: u32,
}

impl Search {
    /// The choices for a place are the taken entries and then the spare ones, each from the largest
    /// down. A side goes through them in that order, and this one has got to `first_choice`.
    fn place(&mut self, seats: usize, first_choice: usize) -> bool {
        let unplaced = players(&self.left[0]);
        if seats == 0 || unplaced > seats {
            return unplaced == 0;
        }
        let space = (seats - 1) % self.shape.side_size + 1;
        let is_new_side = space == self.shape.side_size;
        for choice in if is_new_side { 0 } else { first_choice }..2 * TEAM_SIZE {
            let (kind, size) = (choice / TEAM_SIZE, TEAM_SIZE - choice % TEAM_SIZE);
            if self.left[kind][size] == 0 || size > space || kind == 1 && self.left[0][size] > 0 {
                continue;
            }
            self.left[kind][size] -= 1;
            self.sizes.push(size);
            if self.place(seats - size, choice) {
                return true;
            }
            self.sizes.pop();
            self.left[kind][size] += 1;
            self.dead_ends_left = self.dead_ends_left.saturating_sub(1);
            // A taken entry has to be on some side, and all sides are alike.
            if self.dead_ends_left == 0 || is_new_side && kind == 0 {
                break;
            }
        }
        false
    }
}
