//! Filling a view: first with others who have a free slot, then by swapping into full views.

use std::ops::ControlFlow;

use super::{MemberId, Views};
use tickshard_space::{Index, Rect};

/// The working memory of a search, kept so that searching allocates nothing.
#[derive(Default)]
pub(super) struct Search {
    /// Counts searches. It also turns the start of each cell's list, so that swaps hit all alike.
    round: u64,
    /// By member: the last round in which it was the seeker or in the seeker's view.
    marks: Vec<u64>,
    candidates: Vec<Candidate>,
}

/// Ordered so that every cell gives its nearest before any gives its second nearest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    rank_in_cell: usize,
    distance_squared: i64,
    id: MemberId,
}

impl Views {
    pub(super) fn seek(&mut self, seeker: MemberId, entered: bool) {
        self.meet_mates(seeker, entered);
        if self.size(seeker) == self.cap {
            return;
        }
        self.search.round += 1;
        self.search.marks.resize(self.nodes.len(), 0);
        self.mark(seeker);
        for index in 0..self.size(seeker) {
            self.mark(self.view(seeker).sights[index].other);
        }
        let mut candidates = std::mem::take(&mut self.search.candidates);
        self.fill(seeker, entered, &mut candidates);
        while self.size(seeker) < self.floor && self.swap_in(seeker, entered, &mut candidates) {}
        self.search.candidates = candidates;
    }

    fn fill(&mut self, seeker: MemberId, entered: bool, candidates: &mut Vec<Candidate>) {
        for ring in self.range.rings(self.spot(seeker)) {
            let free = self.cap - self.size(seeker);
            if free == 0 {
                return;
            }
            self.gather(seeker, &self.open, ring, self.cap, |_| true, candidates);
            for candidate in candidates.iter().take(free) {
                self.meet(seeker, candidate.id, entered);
            }
        }
    }

    /// Takes the place of others in full views, up to the floor. False if there was none to take.
    fn swap_in(
        &mut self,
        seeker: MemberId,
        entered: bool,
        candidates: &mut Vec<Candidate>,
    ) -> bool {
        let (before, spot) = (self.size(seeker), *self.spot(seeker));
        for ring in self.range.rings(&spot) {
            let wanted = self.floor - self.size(seeker);
            self.gather(
                seeker,
                &self.full,
                ring,
                wanted,
                |id| self.spare(id).is_some(),
                candidates,
            );
            for &Candidate { id: host, .. } in candidates.iter() {
                // Earlier swaps of this search may have spoilt the candidate.
                let Some(spare) = self.spare(host).filter(|_| !self.is_marked(host)) else {
                    continue;
                };
                self.part(host, spare, false);
                self.meet(seeker, host, entered);
                // Where the seeker can stand in for the host, nobody ends up seeing fewer.
                if !self.is_marked(spare) && self.range.reaches(&spot, self.spot(spare)) {
                    self.meet(seeker, spare, entered);
                }
                if self.size(seeker) >= self.floor {
                    return true;
                }
            }
        }
        self.size(seeker) > before
    }

    /// The farthest stranger in the view of `host` who would not fall below the floor without it.
    fn spare(&self, host: MemberId) -> Option<MemberId> {
        let from = self.spot(host).position;
        (self.view(host).sights.iter().map(|sight| sight.other))
            .filter(|&other| self.size(other) > self.floor && !self.are_mates(host, other))
            .max_by_key(|&other| self.spot(other).position.distance_squared(from))
    }

    /// Lists up to `per_cell` fitting members of each cell whom the seeker does not see, best first.
    fn gather(
        &self,
        seeker: MemberId,
        index: &Index,
        cells: impl Iterator<Item = Rect>,
        per_cell: usize,
        fits: impl Fn(MemberId) -> bool,
        candidates: &mut Vec<Candidate>,
    ) {
        let (from, turn) = (
            self.spot(seeker),
            (self.search.round.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32,
        );
        candidates.clear();
        for cell in cells {
            let start = candidates.len();
            index.search(cell, turn, |id| {
                let id = MemberId(id);
                if !self.is_marked(id) && self.range.reaches(from, self.spot(id)) && fits(id) {
                    let distance_squared = self.spot(id).position.distance_squared(from.position);
                    candidates.push(Candidate { rank_in_cell: 0, distance_squared, id });
                }
                if candidates.len() - start < per_cell {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            candidates[start..].sort_unstable();
            for (rank, candidate) in candidates[start..].iter_mut().enumerate() {
                candidate.rank_in_cell = rank;
            }
        }
        candidates.sort_unstable();
    }

    fn meet(&mut self, seeker: MemberId, other: MemberId, entered: bool) {
        self.join(seeker, other, entered);
        self.mark(other);
    }

    fn mark(&mut self, id: MemberId) {
        self.search.marks[id.index()] = self.search.round;
    }

    fn is_marked(&self, id: MemberId) -> bool {
        self.search.marks[id.index()] == self.search.round
    }
}
