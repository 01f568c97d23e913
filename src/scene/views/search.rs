//! Filling one member's view with strangers: first with those who have a free slot, and then, if it
//! still sees too few, by swapping it into full views.

use std::ops::ControlFlow;

use tickshard_space::{Index, Rect};

use super::graph::Views;
use super::teams::TeamIndex;
use crate::scene::members::MemberId;

/// Candidates are ordered so that every cell gives its nearest before any gives its second nearest.
/// Thus a view is filled from all sides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    rank_in_cell: usize,
    distance_squared: i64,
    id: MemberId,
}

/// The working memory of a search, which is kept so that searching allocates nothing.
#[derive(Default)]
pub struct Search {
    /// Counts the searches. It also rotates each cell's list, so that swaps hit all members alike.
    round: u64,
    /// For each member, the last round in which it was the searcher or in the searcher's view.
    marks: Vec<u64>,
    candidates: Vec<Candidate>,
}

impl Search {
    pub fn fill(&mut self, views: &mut Views, teams: &TeamIndex, id: MemberId, entered: bool) {
        if views.is_full(id) {
            return;
        }
        self.round += 1;
        self.marks.resize(views.span(), 0);
        self.marks[id.index()] = self.round;
        views.seen_by(id).for_each(|other| self.marks[other.index()] = self.round);
        self.link_open(views, id, entered);
        while views.size(id) < views.floor() && self.swap_in(views, teams, id, entered) {}
    }

    fn link_open(&mut self, views: &mut Views, id: MemberId, entered: bool) {
        for ring in views.range().rings(views.position(id)) {
            let free = views.cap() - views.size(id);
            if free == 0 {
                return;
            }
            self.gather(views, id, views.open_members(), ring, views.cap(), |_| true);
            for index in 0..free.min(self.candidates.len()) {
                self.link(views, id, self.candidates[index].id, entered);
            }
        }
    }

    /// Puts the member in the place of others in full views, until it sees as many as the floor.
    /// Returns false if it found no such place.
    fn swap_in(
        &mut self,
        views: &mut Views,
        teams: &TeamIndex,
        id: MemberId,
        entered: bool,
    ) -> bool {
        let before = views.size(id);
        for ring in views.range().rings(views.position(id)) {
            let wanted = views.floor() - views.size(id);
            let can_swap = |viewer| replaceable(views, teams, viewer).is_some();
            self.gather(views, id, views.full_members(), ring, wanted, can_swap);
            for index in 0..self.candidates.len() {
                // An earlier swap of this search may have changed the candidate's view.
                let viewer = self.candidates[index].id;
                let replaced =
                    replaceable(views, teams, viewer).filter(|_| !self.is_marked(viewer));
                let Some(replaced) = replaced else { continue };
                views.unlink(viewer, replaced, false);
                self.link(views, id, viewer, entered);
                // If the searcher can also stand in for the viewer, nobody ends up seeing fewer.
                if !self.is_marked(replaced) && views.in_range(id, replaced) {
                    self.link(views, id, replaced, entered);
                }
                if views.size(id) >= views.floor() {
                    return true;
                }
            }
        }
        views.size(id) > before
    }

    /// Lists the candidates, best first. From each cell it takes up to `per_cell` members that are
    /// in range, that the searcher does not see yet, and that `fits` accepts.
    fn gather(
        &mut self,
        views: &Views,
        searcher: MemberId,
        index: &Index,
        cells: impl Iterator<Item = Rect>,
        per_cell: usize,
        fits: impl Fn(MemberId) -> bool,
    ) {
        let rotation = (self.round.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
        self.candidates.clear();
        for cell in cells {
            let start = self.candidates.len();
            index.search(cell, rotation, |id| {
                let id = MemberId(id);
                if !self.is_marked(id) && views.in_range(searcher, id) && fits(id) {
                    let distance_squared = views.distance_squared(id, searcher);
                    self.candidates.push(Candidate { rank_in_cell: 0, distance_squared, id });
                }
                if self.candidates.len() - start < per_cell {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            });
            self.candidates[start..].sort_unstable();
            for (rank, candidate) in self.candidates[start..].iter_mut().enumerate() {
                candidate.rank_in_cell = rank;
            }
        }
        self.candidates.sort_unstable();
    }

    fn link(&mut self, views: &mut Views, searcher: MemberId, other: MemberId, entered: bool) {
        views.link(searcher, other, entered);
        self.marks[other.index()] = self.round;
    }

    fn is_marked(&self, id: MemberId) -> bool {
        self.marks[id.index()] == self.round
    }
}

/// The farthest stranger in a view who would not fall below the floor without this viewer.
fn replaceable(views: &Views, teams: &TeamIndex, viewer: MemberId) -> Option<MemberId> {
    let floor = views.floor();
    let strangers = teams.strangers(views, viewer).filter(|&other| views.size(other) > floor);
    strangers.max_by_key(|&other| views.distance_squared(other, viewer))
}
