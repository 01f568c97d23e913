//! What each seat has in view: what is near the entity that it controls, and what is relevant to it
//! from anywhere.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Point, hundredths};
use tickshard_proto::snapshot::State;
use tickshard_space::{Index, Rect};

use super::control::Controller;
use super::entities::{Entities, Outline};
use super::entity::{Entity, Relevance};
use super::fields::{Access, Values};
use crate::{EntityId, SeatId};

const DEFAULT_RADIUS: i32 = 5000;
/// Looking at this many entities is quicker than looking up the cells in view.
const FEW_ENTITIES: usize = 256;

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
#[derive(Clone, Copy, Serialize, Deserialize)]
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
#[derive(Serialize, Deserialize)]
pub(super) struct SeatViews {
    radius: i32,
    /// The slots of the entities that some seats see from anywhere.
    seen_from_anywhere: BTreeSet<u32>,
    /// For each seat, its view in the order of ids.
    views: Vec<Vec<InView>>,
    /// How many views have been updated.
    updates: u64,
    /// For each slot, the last update whose view had the entity in it.
    seen_in: Vec<u64>,
    /// What has entered and exited the view that was updated last, with the highest id first.
    entered: Vec<InView>,
    exited: Vec<EntityId>,
}

impl SeatViews {
    pub fn new(seats: usize) -> Self {
        let (seen_from_anywhere, updates, seen_in, entered, exited) = Default::default();
        let (radius, views) = (DEFAULT_RADIUS, vec![Vec::new(); seats]);
        Self { radius, seen_from_anywhere, views, updates, seen_in, entered, exited }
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

    /// Brings a seat's view up to date. [`Self::next_change`] then tells how it has changed.
    pub fn update(&mut self, viewer: Viewer<'_>, entities: &Entities) {
        let Self { views, updates, seen_in, entered, exited, .. } = self;
        let (view, outlines) = (&mut views[viewer.seat.index()], entities.outlines());
        *updates += 1;
        seen_in.resize(outlines.len(), 0);
        let (update, seen_in) = (*updates, &mut seen_in[..]);

        // What is in view stays so for a tenth further, so that it does not flicker at the edge.
        let outer = Sight::new(viewer, entities, self.radius + self.radius / 10);
        exited.clear();
        for &InView { id, slot } in view.iter() {
            let outline = &outlines[slot as usize];
            if outline.id == id && outer.has(slot, outline) {
                seen_in[slot as usize] = update;
            } else {
                exited.push(id);
            }
        }
        if !exited.is_empty() {
            view.retain(|entry| seen_in[entry.slot as usize] == update);
            exited.reverse();
        }

        entered.clear();
        if view.len() == entities.count() {
            return;
        }
        let inner = Sight::new(viewer, entities, self.radius);
        let mut consider = |slot: u32, seen_in: &mut [u64]| {
            let (outline, seen_in) = (&outlines[slot as usize], &mut seen_in[slot as usize]);
            if *seen_in != update && outline.id != EntityId(0) && inner.has(slot, outline) {
                *seen_in = update;
                entered.push(InView { id: outline.id, slot });
            }
        };
        if outlines.len() <= FEW_ENTITIES {
            for (first, chunk) in (0..).step_by(64).zip(outlines.chunks(64)) {
                let mut candidates = inner.candidates(chunk, &seen_in[first as usize..], update);
                while candidates != 0 {
                    consider(first + candidates.trailing_zeros(), seen_in);
                    candidates &= candidates - 1;
                }
            }
        } else {
            self.seen_from_anywhere.iter().for_each(|&slot| consider(slot, seen_in));
            if let Some(eye) = viewer.position(entities) {
                let near = Rect::around(eye, self.radius);
                entities.for_each_near(near, |slot, _| consider(slot, seen_in));
            }
        }
        entered.sort_unstable_by_key(|entry| Reverse(entry.id));
        merge(view, entered);
    }

    /// The next change, in the order of ids, of the view that was just updated. This is no
    /// iterator, because the rules are given the whole arena between two changes.
    pub fn next_change(&mut self) -> Option<ViewChange> {
        let entered = self.entered.last().map(|entry| entry.id);
        match self.exited.pop_if(|exited| entered.is_none_or(|entered| *exited < entered)) {
            Some(exited) => Some(ViewChange::Exited(exited)),
            None => self.entered.pop().map(|entry| ViewChange::Entered(entry.id)),
        }
    }
}

/// Adds `entered`, whose ids fall, to a view, whose ids rise. No entry is moved more than once.
fn merge(view: &mut Vec<InView>, entered: &[InView]) {
    let mut unmoved = view.len();
    view.extend_from_slice(entered);
    for (lower, &entry) in (0..entered.len()).rev().zip(entered) {
        let place = view[..unmoved].partition_point(|other| other.id < entry.id);
        view.copy_within(place..unmoved, place + lower + 1);
        (view[place + lower], unmoved) = (entry, place);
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
    fn may_see(self, entity: &Entity, relevance: Relevance) -> bool {
        !matches!(relevance, Relevance::Hidden | Relevance::Private) || self.is_friend(entity)
    }
}

/// What a viewer sees within some distance.
struct Sight<'a> {
    viewer: Viewer<'a>,
    entities: &'a Entities,
    eye: Point,
    /// This is negative for a seat that controls nothing, and so is near nothing.
    radius_squared: i64,
}

impl<'a> Sight<'a> {
    fn new(viewer: Viewer<'a>, entities: &'a Entities, radius: i32) -> Self {
        let eye = viewer.position(entities);
        let radius_squared = eye.map_or(-1, |_| i64::from(radius).pow(2));
        Self { viewer, entities, eye: eye.unwrap_or_default(), radius_squared }
    }

    #[inline]
    fn is_near(&self, outline: &Outline) -> bool {
        self.eye.distance_squared(outline.point) <= self.radius_squared
    }

    #[inline]
    fn has(&self, slot: u32, outline: &Outline) -> bool {
        match outline.relevance {
            Relevance::Near => self.is_near(outline),
            Relevance::Always => true,
            other => self.has_by_relevance(slot, other, self.is_near(outline)),
        }
    }

    /// Returns a bit for each of up to 64 outlines that is not in the view of this `update`, and
    /// may have to be. It has no branch, since the processor could not guess which are near.
    fn candidates(&self, outlines: &[Outline], seen_in: &[u64], update: u64) -> u64 {
        outlines.iter().zip(seen_in).rfold(0, |bits, (outline, &seen_in)| {
            let is_near = self.is_near(outline);
            let may_be_seen = is_near | (outline.relevance != Relevance::Near);
            bits << 1 | u64::from(may_be_seen & (seen_in != update))
        })
    }

    #[cold]
    fn has_by_relevance(&self, slot: u32, relevance: Relevance, is_near: bool) -> bool {
        let is_friend =
            || self.entities.at(slot).is_some_and(|entity| self.viewer.is_friend(entity));
        match relevance {
            Relevance::Near => is_near,
            Relevance::Always => true,
            Relevance::OwnSide => is_near || is_friend(),
            Relevance::Hidden => is_near && is_friend(),
            Relevance::Private => is_friend(),
        }
    }
}

/// An entity that a seat has in view.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VisibleEntity {
    /// The entity.
    pub id: EntityId,
    /// A small number for the entity and the seat's access to it. All seats that get the same
    /// number get the same state. Once the entity is gone, another may get its numbers.
    pub variant: u32,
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
            let access = self.viewer.access(entity);
            Some(VisibleEntity {
                id: entry.id,
                variant: entry.slot * (Access::Owner as u32 + 1) + access as u32,
                changed_at: entity.changed_at(access),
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
        let Outline { id, relevance, .. } = self.entities.outlines()[entry.slot as usize];
        let entity = self.entities.at(entry.slot)?;
        (id == entry.id && self.viewer.may_see(entity, relevance)).then_some(entity)
    }
}

#[cfg(test)]
mod tests {
    use super::ViewChange::{Entered, Exited};
    use super::*;
    use crate::arena::Movement;
    use crate::arena::footing::Footing;

    #[test]
    fn an_entity_enters_at_the_radius_and_exits_a_tenth_further() {
        let (seat, mut views) = (SeatId(0), SeatViews::new(1));
        let mut entities = Entities::new(views.new_index(SpatialIndex::Grid));
        let [own, other] = [(); 2].map(|()| entities.insert(State::default(), 0));
        let mut controller = Controller::default();
        controller.take(own, Movement::Rules);
        let mut changes_at = |x| {
            entities.relocate(other, Footing::free(Point { x, y: 0, z: 0 }), false, 0);
            views.update(Viewer { seat, side: 0, controller: &controller }, &entities);
            Vec::from_iter(std::iter::from_fn(|| views.next_change()))
        };
        assert_eq!(changes_at(5001), [Entered(own)]);
        assert_eq!(changes_at(5000), [Entered(other)]);
        assert_eq!(changes_at(5500), []);
        assert_eq!(changes_at(5501), [Exited(other)]);
    }

    #[test]
    fn a_view_and_its_changes_are_in_the_order_of_ids_among_few_entities_or_many() {
        for count in [FEW_ENTITIES / 2, FEW_ENTITIES * 2] {
            let (mut views, mut random) = (SeatViews::new(1), fastrand::Rng::with_seed(1));
            let mut entities = Entities::new(views.new_index(SpatialIndex::Grid));
            let ids = Vec::from_iter((0..count).map(|_| entities.insert(State::default(), 0)));
            let (mut controller, mut before) = (Controller::default(), BTreeSet::new());
            controller.take(ids[0], Movement::Rules);
            for _ in 0..20 {
                let near = ids.iter().filter(|&&id| id == ids[0] || random.bool());
                let near = BTreeSet::from_iter(near.copied());
                for &id in &ids {
                    let x = if near.contains(&id) { 0 } else { 9000 };
                    entities.relocate(id, Footing::free(Point { x, y: 0, z: 0 }), false, 0);
                }
                views.update(
                    Viewer { seat: SeatId(0), side: 0, controller: &controller },
                    &entities,
                );
                assert!(views.views[0].iter().map(|entry| &entry.id).eq(&near));
                let change = |&id| if near.contains(&id) { Entered(id) } else { Exited(id) };
                let expected = near.symmetric_difference(&before).map(change);
                assert!(std::iter::from_fn(|| views.next_change()).eq(expected));
                before = near;
            }
        }
    }
}
