//! What each seat has in view: what is near the entity that it controls, and what is always relevant.

use std::collections::BTreeSet;

use tickshard_proto::limits::COORDINATE;
use tickshard_proto::moves::{Point, hundredths};

use super::entity::Circle;
use super::{Arena, ArenaRules, Entity, Relevance};
use crate::rules::{EntityId, Position, SeatId};
use tickshard_space::{Index, Rect};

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

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sight {
    id: EntityId,
    slot: u32,
}

pub(super) struct Sights {
    radius: i32,
    /// Of every entity's slot.
    pub index: Index,
    /// The slots of those that some seats see from anywhere.
    pub far_seen: BTreeSet<u32>,
    /// By seat, each in the order of ids.
    views: Vec<Vec<Sight>>,
    spare: Vec<Sight>,
}

impl Sights {
    pub fn new(seats: usize) -> Self {
        let (index, views) = (Index::grid(Some(DEFAULT_RADIUS / 2)), vec![Vec::new(); seats]);
        Self { radius: DEFAULT_RADIUS, index, far_seen: BTreeSet::new(), views, spare: Vec::new() }
    }
}

impl Arena {
    /// Sets how far over the ground a seat sees. It is 50 units on a grid to begin with. What is in view
    /// stays so for a tenth further.
    pub fn set_view(&mut self, radius: f32, index: SpatialIndex) {
        self.sights.radius = hundredths(radius.clamp(0.1, 3.0 * COORDINATE)).max(10);
        self.sights.index = match index {
            SpatialIndex::Grid => Index::grid(Some(self.sights.radius / 2)),
            SpatialIndex::Quadtree => Index::quadtree(),
        };
        for (slot, entity) in (0..).zip(&self.slots) {
            entity
                .iter()
                .for_each(|entity| self.sights.index.insert(slot, entity.state.position()));
        }
    }

    /// Changes who has an entity in view.
    pub fn set_relevance(&mut self, id: EntityId, relevance: Relevance) {
        let Some(entity) = self.entity_mut(id) else { return };
        entity.relevance = relevance;
        match relevance {
            Relevance::Always | Relevance::OwnSide => self.sights.far_seen.insert(self.by_id[&id]),
            _ => self.sights.far_seen.remove(&self.by_id[&id]),
        };
    }

    /// The entities within `radius` over the ground, oldest first.
    pub fn near(&self, centre: impl Into<Position>, radius: f32) -> Vec<&Entity> {
        let (mut found, radius) = (Vec::new(), hundredths(radius));
        let Some(centre) = Point::round(centre.into().into()) else { return found };
        let within =
            |it: &&Entity| it.state.position().distance_squared(centre) <= i64::from(radius).pow(2);
        self.sights.index.for_each(Rect::around(centre, radius), |slot| {
            found.extend(self.slots[slot as usize].iter().filter(within))
        });
        found.sort_unstable_by_key(|entity| entity.id);
        found
    }

    /// Whether a seat had an entity in view after the last tick, and may still see it.
    pub fn sees(&self, seat: SeatId, id: EntityId) -> bool {
        let view = &self.sights.views[seat.index()];
        view.binary_search_by_key(&id, |sight| sight.id)
            .is_ok_and(|at| self.shown(seat, view[at]).is_some())
    }

    /// What a seat may be sent, in the order of ids, each with its nearness: 1 at the edge, up to 3.
    pub(crate) fn view(&self, seat: SeatId) -> impl Iterator<Item = (&Entity, Circle, u32)> {
        let (eye, edge) = (self.eye(seat), i64::from(self.sights.radius).pow(2));
        self.sights.views[seat.index()].iter().filter_map(move |&sight| {
            let (entity, circle) = self.shown(seat, sight)?;
            let squared = eye.map_or(edge, |eye| eye.distance_squared(entity.state.position()));
            Some((
                entity,
                circle,
                1 + u32::from(squared * 9 < edge * 4) + u32::from(squared * 9 < edge),
            ))
        })
    }

    pub(super) fn update_sights(&mut self, rules: &mut dyn ArenaRules) {
        for seat in self.seats() {
            let mut view = std::mem::take(&mut self.sights.spare);
            self.look(seat, &mut view);
            let before = std::mem::replace(&mut self.sights.views[seat.index()], view);
            let (mut old, mut new) = (0, 0);
            loop {
                let id = |view: &[Sight], at: usize| view.get(at).map(|sight| sight.id);
                match (id(&before, old), id(&self.sights.views[seat.index()], new)) {
                    (None, None) => break,
                    (was, is) if was == is => (old, new) = (old + 1, new + 1),
                    (Some(was), is) if is.is_none_or(|is| was < is) => {
                        old += 1;
                        rules.exited_view(self, seat, was);
                    }
                    (_, is) => {
                        new += 1;
                        is.into_iter().for_each(|is| rules.entered_view(self, seat, is));
                    }
                }
            }
            self.sights.spare = before;
        }
    }

    fn look(&self, seat: SeatId, view: &mut Vec<Sight>) {
        let Sights { radius, index, far_seen, views, .. } = &self.sights;
        let entity =
            |slot: u32| self.slots[slot as usize].as_ref().expect("a listed slot is in use");
        view.clear();
        let is_friend = |it: &Entity| {
            it.circle_of(seat, self.player(seat).side) != Circle::Public || it.pilot == Some(seat)
        };
        let far = far_seen
            .iter()
            .filter(|&&it| entity(it).relevance == Relevance::Always || is_friend(entity(it)));
        view.extend(far.map(|&slot| Sight { id: entity(slot).id, slot }));
        if let Some(eye) = self.eye(seat) {
            let outer = radius + radius / 10;
            index.for_each(Rect::around(eye, outer), |slot| {
                let (entity, sight) = (entity(slot), Sight { id: entity(slot).id, slot });
                let squared = eye.distance_squared(entity.state.position());
                let near = squared <= i64::from(*radius).pow(2)
                    || squared <= i64::from(outer).pow(2)
                        && views[seat.index()].binary_search(&sight).is_ok();
                if near && (entity.relevance != Relevance::Hidden || is_friend(entity)) {
                    view.push(sight);
                }
            });
        }
        view.sort_unstable();
        view.dedup();
    }

    /// The rules may have removed or hidden it since the view was made.
    fn shown(&self, seat: SeatId, sight: Sight) -> Option<(&Entity, Circle)> {
        let entity = self.slots[sight.slot as usize].as_ref().filter(|it| it.id == sight.id)?;
        let circle = entity.circle_of(seat, self.player(seat).side);
        let hidden = entity.relevance == Relevance::Hidden
            && circle == Circle::Public
            && entity.pilot != Some(seat);
        (!hidden).then_some((entity, circle))
    }

    fn eye(&self, seat: SeatId) -> Option<Point> {
        Some(self.entity(self.pilots[seat.index()].entity?)?.state.position())
    }
}
