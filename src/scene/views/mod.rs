//! Who sees whom: a graph whose edges are mutual sights, kept to the view rules of `docs/scenes.md`.
//!
//! A member is *open* while its view has a free slot. The invariant behind "nobody is left alone" is
//! that of any two open members in range who do not see each other, one is queued to seek. So once
//! the queue is empty the open members of a cell all see each other, there are at most a cap of them,
//! and a search never has to look at a crowd.

mod mates;
mod seek;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};

use tickshard_proto::moves::Point;
use tickshard_proto::wire::Leave;

use super::delivery::Told;
use super::{MemberId, TeamId};
use crate::config::Interest;
use crate::spatial::{Cell, Grid, Range, Trail};

/// Those who see too few try again within this many ticks, since no event tells them when they could.
const RETRY_TICKS: usize = 15;

/// One member of a view.
pub struct Sight {
    pub other: MemberId,
    /// The other came into view by joining the scene.
    pub entered: bool,
    /// `None` until the viewer's client has heard of the other.
    pub told: Option<Told>,
}

/// One member's view, and what its client has yet to hear of it.
#[derive(Default)]
pub struct View {
    pub sights: Vec<Sight>,
    /// Only for those whom the client was told of, so there are never more than a cap.
    pub leaves: Vec<Leave>,
}

struct Node {
    view: View,
    position: Point,
    cell: Cell,
    trail: Trail,
    team: Option<TeamId>,
    queued: bool,
}

pub struct Views {
    range: Range,
    cap: usize,
    /// Swaps raise a view to this size, and never take one below it.
    floor: usize,
    nodes: Vec<Option<Node>>,
    open: Grid,
    full: Grid,
    teams: BTreeSet<(TeamId, MemberId)>,
    seekers: VecDeque<MemberId>,
    search: seek::Search,
}

impl Views {
    pub fn new(interest: Interest) -> Self {
        let (range, cap, floor) = match interest {
            Interest::Whole => (Range::WHOLE, usize::MAX, 0),
            Interest::Grid { cell_size, reach, view_cap } => {
                (Range::grid(cell_size, reach), view_cap, view_cap / 2)
            }
        };
        Self {
            range,
            cap,
            floor,
            nodes: Vec::new(),
            open: Grid::default(),
            full: Grid::default(),
            teams: BTreeSet::new(),
            seekers: VecDeque::new(),
            search: seek::Search::default(),
        }
    }

    pub fn view(&self, id: MemberId) -> &View {
        &self.node(id).view
    }

    pub fn view_mut(&mut self, id: MemberId) -> &mut View {
        &mut self.node_mut(id).view
    }

    /// Adds a member and gives it its view at once.
    pub fn insert(&mut self, id: MemberId, position: Point, team: Option<TeamId>) {
        self.settle();
        if self.nodes.len() <= id.index() {
            self.nodes.resize_with(id.index() + 1, || None);
        }
        let cell = self.range.cell(position);
        let trail = Trail::at(cell);
        self.nodes[id.index()] =
            Some(Node { view: View::default(), position, cell, trail, team, queued: false });
        self.open.insert(id.0, cell);
        self.teams.extend(team.map(|team| (team, id)));
        self.seek(id, true);
    }

    pub fn remove(&mut self, id: MemberId) {
        self.set_team(id, None);
        while let Some(sight) = self.view(id).sights.last() {
            self.part(id, sight.other, true);
        }
        self.open.remove(id.0, self.node(id).cell);
        self.nodes[id.index()] = None;
    }

    /// Ends the sights that the move takes out of range. New ones come with [`Self::settle`].
    pub fn relocate(&mut self, id: MemberId, position: Point) {
        let range = self.range;
        let node = self.node_mut(id);
        node.position = position;
        let (cell, trail) = (range.cell(position), range.follow(node.trail, position));
        let old_cell = std::mem::replace(&mut node.cell, cell);
        let old_trail = std::mem::replace(&mut node.trail, trail);
        if cell != old_cell {
            let grid = if self.size(id) < self.cap { &mut self.open } else { &mut self.full };
            grid.remove(id.0, old_cell);
            grid.insert(id.0, cell);
            self.enqueue(id);
        }
        if !trail.covers(old_trail) {
            for index in (0..self.size(id)).rev() {
                let other = self.view(id).sights[index].other;
                if !range.keeps(trail, self.node(other).trail) {
                    self.part(id, other, false);
                }
            }
        }
    }

    /// Queues this tick's share of those who see too few.
    pub fn tick(&mut self, tick: u64) {
        if self.full.is_empty() {
            return;
        }
        for index in (tick as usize % RETRY_TICKS..self.nodes.len()).step_by(RETRY_TICKS) {
            if self.nodes[index].as_ref().is_some_and(|node| node.view.sights.len() < self.floor) {
                self.enqueue(MemberId(index as u32));
            }
        }
    }

    /// Lets everyone who is queued seek.
    pub fn settle(&mut self) {
        while let Some(id) = self.seekers.pop_front() {
            if self.nodes[id.index()].as_mut().is_some_and(|it| std::mem::take(&mut it.queued)) {
                self.seek(id, false);
            }
        }
    }

    fn enqueue(&mut self, id: MemberId) {
        if !std::mem::replace(&mut self.node_mut(id).queued, true) {
            self.seekers.push_back(id);
        }
    }

    /// Makes two open members see each other.
    fn join(&mut self, seeker: MemberId, other: MemberId, seeker_entered: bool) {
        for (id, other, entered) in [(seeker, other, false), (other, seeker, seeker_entered)] {
            self.view_mut(id).sights.push(Sight { other, entered, told: None });
            if self.size(id) == self.cap {
                let cell = self.node(id).cell;
                self.open.remove(id.0, cell);
                self.full.insert(id.0, cell);
            }
        }
    }

    /// Ends a sight. One that was open before has already met all who are.
    fn part(&mut self, a: MemberId, b: MemberId, exited: bool) {
        for (id, other) in [(a, b), (b, a)] {
            if self.size(id) == self.cap || self.size(id) <= self.floor {
                self.enqueue(id);
            }
            if self.size(id) == self.cap {
                let cell = self.node(id).cell;
                self.full.remove(id.0, cell);
                self.open.insert(id.0, cell);
            }
            let view = self.view_mut(id);
            let index = view.sights.iter().rposition(|sight| sight.other == other);
            if view.sights.swap_remove(index.expect("sight is mutual")).told.is_some() {
                view.leaves.push(Leave { entity: other.0, exited });
            }
        }
    }

    fn size(&self, id: MemberId) -> usize {
        self.view(id).sights.len()
    }

    fn node(&self, id: MemberId) -> &Node {
        self.nodes[id.index()].as_ref().expect("a member has a node")
    }

    fn node_mut(&mut self, id: MemberId) -> &mut Node {
        self.nodes[id.index()].as_mut().expect("a member has a node")
    }
}
