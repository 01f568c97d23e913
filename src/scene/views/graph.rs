//! The graph of who sees whom, with each member's position, the queue of members that have to
//! search for others, and a note of the views that have changed since they were last sent.

use std::collections::VecDeque;

use tickshard_proto::moves::Point;
use tickshard_proto::wire::Leave;
use tickshard_space::{CellPosition, Index, Range, Rect, is_within};

use crate::config::Interest;
use crate::scene::members::MemberId;
use crate::scene::writer::Baseline;

/// A member that sees too few searches again within so many ticks, because no event tells it when a
/// swap has become possible.
const RETRY_TICKS: usize = 15;

/// While at most one member in so many changes in a tick, marking its viewers costs less than
/// looking through every view at the next send.
const QUIET: usize = 128;

/// One member in another's view.
pub struct ViewEntry {
    pub other: MemberId,
    /// The other came into view by entering the scene.
    pub entered: bool,
    /// This is `None` until the viewer's client has heard of the other.
    pub baseline: Option<Baseline>,
}

/// One member's view, and what its client has yet to hear of it.
#[derive(Default)]
pub struct View {
    pub entries: Vec<ViewEntry>,
    /// Only members that the client has heard of get a leave, so the cap on a view bounds these
    /// too.
    pub leaves: Vec<Leave>,
    /// The epoch in which the client last had the whole view, unless that has changed since.
    sent_in: Option<u64>,
    is_queued: bool,
}

impl View {
    /// Forgets what the client was sent, so that the next client gets everything.
    pub fn forget_client(&mut self) {
        self.leaves.clear();
        self.entries.iter_mut().for_each(|entry| (entry.baseline, entry.entered) = (None, false));
    }
}

pub struct Views {
    range: Range,
    cap: usize,
    views: Vec<Option<View>>,
    /// The positions lie apart from the views, because a move reads those of a whole view.
    positions: Vec<CellPosition>,
    /// Each member is in one of these two indexes, by whether its view has a free slot.
    open: Index,
    full: Index,
    queue: VecDeque<MemberId>,
    /// Raising this marks every view as changed at once.
    epoch: u64,
    /// How many more changes in this tick mark only the views that they are in.
    quiet_changes: usize,
}

impl Views {
    pub fn new(interest: Interest) -> Self {
        let (range, cap) = match interest {
            Interest::Whole => (Range::WHOLE, usize::MAX),
            Interest::Grid { cell_size, reach, view_cap } => {
                (Range::Cells { size: Some(cell_size), reach }, view_cap)
            }
            Interest::Quadtree { radius, view_cap } => (Range::Radius(radius), view_cap),
        };
        let (views, positions, queue, epoch, quiet_changes) = Default::default();
        let (open, full) = (range.index(), range.index());
        Self { range, cap, views, positions, open, full, queue, epoch, quiet_changes }
    }

    pub fn range(&self) -> Range {
        self.range
    }

    pub fn position(&self, id: MemberId) -> &CellPosition {
        &self.positions[id.index()]
    }

    pub fn size(&self, id: MemberId) -> usize {
        self.view(id).entries.len()
    }

    pub fn seen_by(&self, id: MemberId) -> impl Iterator<Item = MemberId> {
        self.view(id).entries.iter().map(|entry| entry.other)
    }

    /// Visits every member within `radius` over the ground.
    pub fn for_each_within(&self, centre: Point, radius: i32, mut visit: impl FnMut(MemberId)) {
        for index in [&self.open, &self.full] {
            index.for_each(Rect::around(centre, radius), |id| {
                if is_within(self.position(MemberId(id)).point, centre, radius) {
                    visit(MemberId(id));
                }
            });
        }
    }

    /// Lends a view, and marks it as changed.
    pub fn view_mut(&mut self, id: MemberId) -> &mut View {
        let view = self.view_unmarked(id);
        view.sent_in = None;
        view
    }

    /// The member's client now has its whole view.
    pub fn mark_sent(&mut self, id: MemberId) {
        self.view_unmarked(id).sent_in = Some(self.epoch);
    }

    /// Whether the member's client is sure to lack nothing of its view.
    pub fn is_sent(&self, id: MemberId) -> bool {
        self.view(id).sent_in == Some(self.epoch)
    }

    /// A member has moved or changed its profile, which its viewers have to be sent.
    pub fn note_change(&mut self, id: MemberId) {
        if self.quiet_changes == 0 {
            self.epoch += 1;
            return;
        }
        self.quiet_changes -= 1;
        for index in 0..self.size(id) {
            self.view_mut(self.view(id).entries[index].other);
        }
    }

    /// Moves a member, and ends the links that are now out of range. New links come with its
    /// search.
    pub fn relocate(&mut self, id: MemberId, point: Point) {
        let (range, from) = (self.range, *self.position(id));
        let to = range.follow(from, point);
        self.positions[id.index()] = to;
        let (may_gain, may_lose) = range.effects(&from, &to);
        if may_gain {
            let index = if self.is_full(id) { &mut self.full } else { &mut self.open };
            index.relocate(id.0, from.point, point);
            self.enqueue(id);
        }
        if may_lose {
            for index in (0..self.size(id)).rev() {
                let other = self.view(id).entries[index].other;
                if !range.keeps(&to, self.position(other)) {
                    self.unlink(id, other, false);
                }
            }
        }
    }

    /// Queues this tick's share of the members that see too few.
    pub fn tick(&mut self, tick: u64) {
        self.quiet_changes = self.span().div_ceil(QUIET);
        if self.full.is_empty() {
            return;
        }
        for index in (tick as usize % RETRY_TICKS..self.span()).step_by(RETRY_TICKS) {
            if self.views[index].as_ref().is_some_and(|view| view.entries.len() < self.floor()) {
                self.enqueue(MemberId(index as u32));
            }
        }
    }

    // The selector makes and ends links with the methods from here on.

    pub(super) fn cap(&self) -> usize {
        self.cap
    }

    /// Swaps raise a view to this size, and never take one below it. With no cap there are no
    /// swaps.
    pub(super) fn floor(&self) -> usize {
        if self.cap == usize::MAX { 0 } else { self.cap / 2 }
    }

    pub(super) fn is_full(&self, id: MemberId) -> bool {
        self.size(id) == self.cap
    }

    /// One more than the highest member number that has ever been used.
    pub(super) fn span(&self) -> usize {
        self.views.len()
    }

    pub(super) fn open_members(&self) -> &Index {
        &self.open
    }

    pub(super) fn full_members(&self) -> &Index {
        &self.full
    }

    /// Whether two members are near enough to begin to see each other.
    pub(super) fn in_range(&self, a: MemberId, b: MemberId) -> bool {
        self.range.reaches(self.position(a), self.position(b))
    }

    pub(super) fn distance_squared(&self, a: MemberId, b: MemberId) -> i64 {
        self.position(a).point.distance_squared(self.position(b).point)
    }

    /// Adds a member with an empty view.
    pub(super) fn insert(&mut self, id: MemberId, point: Point) {
        let position = self.range.locate(point);
        if self.span() <= id.index() {
            self.views.resize_with(id.index() + 1, || None);
            self.positions.resize(id.index() + 1, position);
        }
        self.positions[id.index()] = position;
        self.views[id.index()] = Some(View::default());
        self.open.insert(id.0, point);
    }

    pub(super) fn remove(&mut self, id: MemberId) {
        while let Some(entry) = self.view(id).entries.last() {
            self.unlink(id, entry.other, true);
        }
        self.open.remove(id.0, self.position(id).point);
        self.views[id.index()] = None;
    }

    /// Makes two open members see each other. `entered` says that `a` has just entered the scene.
    pub(super) fn link(&mut self, a: MemberId, b: MemberId, entered: bool) {
        for (id, other, entered) in [(a, b, false), (b, a, entered)] {
            self.view_mut(id).entries.push(ViewEntry { other, entered, baseline: None });
            if self.is_full(id) {
                let at = self.position(id).point;
                self.open.remove(id.0, at);
                self.full.insert(id.0, at);
            }
        }
    }

    /// Ends a link. `exited` says that one of the two is leaving the scene.
    pub(super) fn unlink(&mut self, a: MemberId, b: MemberId, exited: bool) {
        for (id, other) in [(a, b), (b, a)] {
            // A member that was open already sees every open member in range. It has to search only
            // if it now falls below the floor.
            if self.is_full(id) || self.size(id) <= self.floor() {
                self.enqueue(id);
            }
            if self.is_full(id) {
                let at = self.position(id).point;
                self.full.remove(id.0, at);
                self.open.insert(id.0, at);
            }
            let view = self.view_mut(id);
            let index = view.entries.iter().rposition(|entry| entry.other == other);
            if view.entries.swap_remove(index.expect("sight is mutual")).baseline.is_some() {
                view.leaves.push(Leave { entity: other.0, exited });
            }
        }
    }

    pub(super) fn enqueue(&mut self, id: MemberId) {
        if !std::mem::replace(&mut self.view_unmarked(id).is_queued, true) {
            self.queue.push_back(id);
        }
    }

    /// The next member that has to search. Members that have left since they were queued are
    /// skipped.
    pub(super) fn dequeue(&mut self) -> Option<MemberId> {
        std::iter::from_fn(|| self.queue.pop_front()).find(|id| {
            self.views[id.index()].as_mut().is_some_and(|view| std::mem::take(&mut view.is_queued))
        })
    }

    fn view(&self, id: MemberId) -> &View {
        self.views[id.index()].as_ref().expect("a member has a view")
    }

    fn view_unmarked(&mut self, id: MemberId) -> &mut View {
        self.views[id.index()].as_mut().expect("a member has a view")
    }
}
