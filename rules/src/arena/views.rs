//! What each seat has in view: what is near the entity that it controls, and what is relevant to it
//! from anywhere.

use std::collections::BTreeSet;
use std::sync::Arc;

use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Point, hundredths};
use tickshard_proto::snapshot::State;
use tickshard_space::{Index, Rect, is_within};

use super::control::Controller;
use super::entities::Entities;
use super::entity::{Entity, Relevance};
use super::fields::{Access, Values};
use crate::{EntityId, SeatId};

const DEFAULT_RADIUS: i32 = 5000;

/// How an arena finds what is near. Both give the same views, and differ only in cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SpatialIndex {
    /// Square cells, half as wide as the radius of a view.
    Grid,
    /// Squares that split where entities crowd.
    Quadtree,
}

/// An entity in a view. The slot finds it quickly, and the id tells whether it still has that slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct InView {
    id: EntityId,
    slot: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum ViewChange {
    Entered(EntityId),
    Exited(EntityId),
}

/// The views of all seats, as they were at the end of the last tick.
pub(super) struct SeatViews {
    radius: i32,
    /// The slots of the entities that some seats see from anywhere.
    seen_from_anywhere: BTreeSet<u32>,
    /// For each seat, its view in the order of ids.
    views: Vec<Vec<InView>>,
    /// The view that was replaced last. Its memory serves for the next new view.
    previous: Vec<InView>,
    /// How far [`Self::next_change`] has come in the previous view, and in the one that replaced
    /// it.
    compared: (usize, usize),
}

impl SeatViews {
    pub fn new(seats: usize) -> Self {
        let (seen_from_anywhere, previous, compared) = Default::default();
        let views = vec![Vec::new(); seats];
        Self { radius: DEFAULT_RADIUS, seen_from_anywhere, views, previous, compared }
    }

    /// Gives a seat, which may be a new one, an empty view.
    pub fn reset(&mut self, seat: SeatId) {
        self.views.resize_with(self.views.len().max(seat.index() + 1), Vec::new);
        self.views[seat.index()].clear();
    }

    pub fn set_radius(&mut self, units: f32) {
        self.radius = hundredths(units.clamp(0.1, 3.0 * COORDINATE)).max(10);
    }

    /// An empty index that suits the radius.
    pub fn new_index(&self, kind: SpatialIndex) -> Index {
        match kind {
            SpatialIndex::Grid => Index::grid(Some(self.radius / 2)),
            SpatialIndex::Quadtree => Index::quadtree(),
        }
    }

    /// Notes the relevance of the entity in a slot, or with `None` that the slot is empty.
    pub fn note_relevance(&mut self, slot: u32, relevance: Option<Relevance>) {
        match relevance {
            Some(Relevance::Always | Relevance::OwnSide | Relevance::Private) => {
                self.seen_from_anywhere.insert(slot)
            }
            _ => self.seen_from_anywhere.remove(&slot),
        };
    }

    #[inline]
    pub fn of<'a>(&'a self, viewer: Viewer<'a>, entities: &'a Entities) -> SeatView<'a> {
        SeatView { viewer, entities, view: &self.views[viewer.seat.index()], radius: self.radius }
    }

    /// Works a seat's view out anew. [`Self::next_change`] then tells how it has changed.
    pub fn update(&mut self, viewer: Viewer<'_>, entities: &Entities) {
        let view = &mut self.views[viewer.seat.index()];
        std::mem::swap(view, &mut self.previous);
        view.clear();
        for &slot in &self.seen_from_anywhere {
            let entity = entities.at(slot).expect("a listed slot is in use");
            if entity.relevance == Relevance::Always || viewer.is_friend(entity) {
                view.push(InView { id: entity.id(), slot });
            }
        }
        if let Some(eye) = viewer.position(entities) {
            // What is in view stays so for a tenth further, so that it does not flicker at the
            // edge.
            let outer = self.radius + self.radius / 10;
            entities.for_each_near(Rect::around(eye, outer), |slot, entity| {
                let entry = InView { id: entity.id(), slot };
                let is_near = is_within(eye, entity.point(), self.radius)
                    || is_within(eye, entity.point(), outer)
                        && self.previous.binary_search(&entry).is_ok();
                if is_near && viewer.may_see(entity) {
                    view.push(entry);
                }
            });
        }
        view.sort_unstable();
        view.dedup();
        self.compared = (0, 0);
    }

    /// The next change, in the order of ids, of the view that was just updated. This is no
    /// iterator, because the rules are given the whole arena between two changes.
    pub fn next_change(&mut self, seat: SeatId) -> Option<ViewChange> {
        let (view, (old, new)) = (&self.views[seat.index()], &mut self.compared);
        let id = |view: &[InView], at: usize| view.get(at).map(|entry| entry.id);
        loop {
            match (id(&self.previous, *old), id(view, *new)) {
                (Some(was), Some(is)) if was == is => (*old, *new) = (*old + 1, *new + 1),
                (Some(was), is) if is.is_none_or(|is| was < is) => {
                    *old += 1;
                    return Some(ViewChange::Exited(was));
                }
                (_, is) => {
                    *new += 1;
                    return is.map(ViewChange::Entered);
                }
            }
        }
    }
}

/// All about a seat that decides what it sees.
#[derive(Clone, Copy)]
pub(super) struct Viewer<'a> {
    pub seat: SeatId,
    pub side: u32,
    pub controller: &'a Controller,
}

impl Viewer<'_> {
    #[inline]
    fn position(self, entities: &Entities) -> Option<Point> {
        Some(entities.get(self.controller.entity()?)?.point())
    }

    #[inline]
    fn access(self, entity: &Entity) -> Access {
        entity.access_of(self.seat, self.side)
    }

    #[inline]
    fn is_friend(self, entity: &Entity) -> bool {
        self.access(entity) != Access::Public || entity.controller == Some(self.seat)
    }

    #[inline]
    fn may_see(self, entity: &Entity) -> bool {
        !matches!(entity.relevance, Relevance::Hidden | Relevance::Private)
            || self.is_friend(entity)
    }
}

/// An entity that a seat has in view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VisibleEntity {
    /// The entity.
    pub id: EntityId,
    /// The last tick in which something changed that the seat may know of it.
    pub changed_at: u32,
    /// 3 within a third of the view's radius, 2 within two thirds, and otherwise 1.
    pub nearness: u32,
}

/// All that one seat's client may be sent. It gives no access to a field that is private to others.
#[derive(Clone, Copy)]
pub struct SeatView<'a> {
    viewer: Viewer<'a>,
    entities: &'a Entities,
    view: &'a [InView],
    radius: i32,
}

impl<'a> SeatView<'a> {
    /// The entity that the seat controls, and the epoch that its client's moves have to name.
    pub fn controlled(self) -> (Option<EntityId>, u32) {
        (self.viewer.controller.entity(), self.viewer.controller.epoch())
    }

    /// The entities in view, in the order of their ids.
    #[inline]
    pub fn entities(self) -> impl Iterator<Item = VisibleEntity> {
        let (eye, edge) = (self.viewer.position(self.entities), i64::from(self.radius).pow(2));
        self.view.iter().filter_map(move |&entry| {
            let entity = self.still_visible(entry)?;
            let squared = eye.map_or(edge, |eye| eye.distance_squared(entity.point()));
            Some(VisibleEntity {
                id: entry.id,
                changed_at: entity.changed_at(self.viewer.access(entity)),
                nearness: 1 + u32::from(squared * 9 < edge * 4) + u32::from(squared * 9 < edge),
            })
        })
    }

    /// The state of an entity in view, with 0 in the fields that the seat may not know.
    #[inline]
    pub fn state(self, id: EntityId) -> Option<State> {
        self.entities.get(id).map(|entity| entity.state_for(self.viewer.access(entity)))
    }

    /// The entities in view that have values beyond their slots, in the order of their ids. Each
    /// comes with those that the seat may know.
    pub fn values(self) -> impl Iterator<Item = (EntityId, &'a Arc<Values>)> {
        self.view.iter().filter_map(move |&entry| {
            let entity = self.still_visible(entry)?;
            Some((entry.id, entity.named.as_ref()?.values(self.viewer.access(entity))?))
        })
    }

    pub(super) fn contains(self, id: EntityId) -> bool {
        let found = self.view.binary_search_by_key(&id, |entry| entry.id);
        found.is_ok_and(|at| self.still_visible(self.view[at]).is_some())
    }

    /// The rules may have removed or hidden an entity since the view was worked out.
    #[inline]
    fn still_visible(self, entry: InView) -> Option<&'a Entity> {
        let entity = self.entities.at(entry.slot)?;
        (entity.id() == entry.id && self.viewer.may_see(entity)).then_some(entity)
    }
}

#[cfg(test)]
mod tests {
    use super::ViewChange::{Entered, Exited};
    use super::*;
    use crate::arena::Movement;

    #[test]
    fn an_entity_enters_at_the_radius_and_exits_a_tenth_further() {
        let (seat, mut views) = (SeatId(0), SeatViews::new(1));
        let mut entities = Entities::new(views.new_index(SpatialIndex::Grid));
        let [own, other] = [(); 2].map(|()| entities.insert(State::default(), 0));
        let mut controller = Controller::default();
        controller.take(own, Movement::Rules);
        let mut changes_at = |x| {
            entities.relocate(other, Point { x, y: 0, z: 0 }, false, 0);
            views.update(Viewer { seat, side: 0, controller: &controller }, &entities);
            Vec::from_iter(std::iter::from_fn(|| views.next_change(seat)))
        };
        assert_eq!(changes_at(5001), [Entered(own)]);
        assert_eq!(changes_at(5000), [Entered(other)]);
        assert_eq!(changes_at(5500), []);
        assert_eq!(changes_at(5501), [Exited(other)]);
    }
}
