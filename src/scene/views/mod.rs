//! Who sees whom: a graph whose edges are mutual sights, kept to the view rules of `docs/scenes.md`.
//!
//! A member is *open* while its view has a free slot. The invariant behind "nobody is left alone" is
//! that of any two open members in range who do not see each other, one is queued to seek. So once
//! the queue is empty the open members of a cell, or of a square half a radius wide, all see each other, there are at most a cap of them,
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
use tickshard_space::{Index, Range, Rect, Spot};

/// Those who see too few try again within this many ticks, since no event tells them when they could.
const RETRY_TICKS: usize = 15;

/// While at most one member in so many changes in a tick, finding its viewers costs less than looking through every view.
const QUIET: usize = 128;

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
    /// The [`Views::epoch`] at which its client last had all of it, unless something in it has changed since.
    pub settled: Option<u64>,
}

struct Node {
    view: View,
    team: Option<TeamId>,
    queued: bool,
}

pub struct Views {
    pub range: Range,
    cap: usize,
    /// Swaps raise a view to this size, and never take one below it.
    floor: usize,
    nodes: Vec<Option<Node>>,
    /// By member too, but apart, since a move looks at those of a whole view.
    spots: Vec<Spot>,
    open: Index,
    full: Index,
    teams: BTreeSet<(TeamId, MemberId)>,
    seekers: VecDeque<MemberId>,
    search: seek::Search,
    /// Raising it unsettles every view at once.
    pub epoch: u64,
    /// How many more changes of this tick unsettle only the views that they are in.
    quiet_changes: usize,
}

impl Views {
    pub fn new(interest: Interest) -> Self {
        let (range, cap, floor) = match interest {
            Interest::Whole => (Range::WHOLE, usize::MAX, 0),
            Interest::Grid { cell_size, reach, view_cap } => {
                (Range::Cells { size: Some(cell_size), reach }, view_cap, view_cap / 2)
            }
            Interest::Quadtree { radius, view_cap } => {
                (Range::Radius(radius), view_cap, view_cap / 2)
            }
        };
        Self {
            range,
            cap,
            floor,
            nodes: Vec::new(),
            spots: Vec::new(),
            open: range.index(),
            full: range.index(),
            teams: BTreeSet::new(),
            seekers: VecDeque::new(),
            search: seek::Search::default(),
            epoch: 0,
            quiet_changes: 0,
        }
    }

    pub fn view(&self, id: MemberId) -> &View {
        &self.node(id).view
    }

    /// Unsettles it.
    pub fn view_mut(&mut self, id: MemberId) -> &mut View {
        let view = &mut self.node_mut(id).view;
        view.settled = None;
        view
    }

    pub fn is_settled(&self, id: MemberId) -> bool {
        self.view(id).settled == Some(self.epoch)
    }

    /// A member has moved, or changed its profile.
    pub fn stir(&mut self, id: MemberId) {
        if self.quiet_changes == 0 {
            self.epoch += 1;
            return;
        }
        self.quiet_changes -= 1;
        for index in 0..self.size(id) {
            self.view_mut(self.view(id).sights[index].other);
        }
    }

    pub fn spot(&self, id: MemberId) -> &Spot {
        &self.spots[id.index()]
    }

    /// Passes on every member within `radius`.
    pub fn within(&self, centre: Point, radius: i32, mut visit: impl FnMut(MemberId)) {
        let near = |&id: &MemberId| {
            self.spot(id).position.distance_squared(centre) <= i64::from(radius).pow(2)
        };
        for index in [&self.open, &self.full] {
            index.for_each(Rect::around(centre, radius), |id| {
                Some(MemberId(id)).filter(near).into_iter().for_each(&mut visit)
            });
        }
    }

    /// Adds a member and gives it its view at once.
    pub fn insert(&mut self, id: MemberId, position: Point, team: Option<TeamId>) {
        self.settle();
        let spot = self.range.spot(position);
        if self.nodes.len() <= id.index() {
            self.nodes.resize_with(id.index() + 1, || None);
            self.spots.resize(id.index() + 1, spot);
        }
        self.spots[id.index()] = spot;
        self.nodes[id.index()] = Some(Node { view: View::default(), team, queued: false });
        self.open.insert(id.0, position);
        self.teams.extend(team.map(|team| (team, id)));
        self.seek(id, true);
    }

    pub fn remove(&mut self, id: MemberId) {
        self.set_team(id, None);
        while let Some(sight) = self.view(id).sights.last() {
            self.part(id, sight.other, true);
        }
        self.open.remove(id.0, self.spot(id).position);
        self.nodes[id.index()] = None;
    }

    /// Ends the sights that the move takes out of range. New ones come with [`Self::settle`].
    pub fn relocate(&mut self, id: MemberId, position: Point) {
        let (range, from) = (self.range, *self.spot(id));
        let to = range.follow(from, position);
        self.spots[id.index()] = to;
        let (may_gain, may_lose) = range.effects(&from, &to);
        if may_gain {
            let index = if self.size(id) < self.cap { &mut self.open } else { &mut self.full };
            index.relocate(id.0, from.position, position);
            self.enqueue(id);
        }
        if may_lose {
            for index in (0..self.size(id)).rev() {
                let other = self.view(id).sights[index].other;
                if !range.keeps(&to, self.spot(other)) {
                    self.part(id, other, false);
                }
            }
        }
    }

    /// Queues this tick's share of those who see too few.
    pub fn tick(&mut self, tick: u64) {
        self.quiet_changes = self.nodes.len().div_ceil(QUIET);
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
                let at = self.spot(id).position;
                self.open.remove(id.0, at);
                self.full.insert(id.0, at);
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
                let at = self.spot(id).position;
                self.full.remove(id.0, at);
                self.open.insert(id.0, at);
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
