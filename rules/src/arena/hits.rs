//! Testing shots, bullets and the reach of claims against the walls, and against the entities as
//! they stood at an earlier moment.

use serde::{Deserialize, Serialize};
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_space::{Level, Vec3};

use super::clock::Clock;
use super::command::Act;
use super::entities::Entities;
use super::entity::{Entity, Hitbox};
use super::rewind::Rewind;
use crate::map::Terrain;
use crate::{EntityId, Position};

/// A hit that a client names is plausible if it is a hit at one of these offsets from the moment
/// that the client saw, which reach a tick each way.
const PLAUSIBLE_SUBTICKS: [i32; 5] = [0, -128, 128, -256, 256];
/// For that test, the target's shape is larger by this share.
const PLAUSIBLE_MARGIN: f32 = 0.1;

/// Whom a shot or a bullet can hit. It never hits the entity that fired it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Targets {
    /// Every entity that has a shape.
    All,
    /// Only entities that are not on the shooter's side.
    Enemies,
}

/// Where a shot or a bullet ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// The entity that was hit, or `None` for a wall. The entity had a shape at the moment that the
    /// shooter saw, though it may have died since.
    pub entity: Option<EntityId>,
    /// The point of the hit, as things stood at that moment.
    pub position: Position,
}

/// The entities that a shot or a bullet passes through.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct HitFilter {
    pub shooter: EntityId,
    bullet: Option<EntityId>,
    side: Option<u32>,
}

impl HitFilter {
    pub fn new(
        shooter: EntityId,
        bullet: Option<EntityId>,
        targets: Targets,
        entities: &Entities,
    ) -> Self {
        let side = entities.get(shooter).and_then(Entity::side);
        Self { shooter, bullet, side: side.filter(|_| targets == Targets::Enemies) }
    }

    fn can_hit(self, entity: &Entity) -> bool {
        entity.id() != self.shooter
            && Some(entity.id()) != self.bullet
            && (self.side.is_none() || entity.side() != self.side)
    }
}

/// The share of a segment before a hit, and the entity that is hit unless it is a wall. Of two hits
/// the lesser wins: the nearer, then a wall, then the older entity.
type Contact = (f32, Option<EntityId>);

/// The parts of an arena that a test of a hit reads.
#[derive(Clone, Copy)]
pub(super) struct HitTest<'a> {
    pub clock: Clock,
    pub entities: &'a Entities,
    pub level: &'a Level,
    pub terrain: &'a Terrain,
    pub rewind: &'a Rewind,
}

impl HitTest<'_> {
    /// Tests a shot that takes no time, as [`Arena::shoot`](super::Arena::shoot) describes it.
    pub fn shoot(
        self,
        act: Act,
        [from, to]: [Vec3; 2],
        targets: Targets,
        attacker_first: bool,
    ) -> Option<Hit> {
        if !(to - from).is_finite() {
            return None;
        }
        let filter = HitFilter::new(act.by, None, targets, self.entities);
        let seen = act.seen.min(self.rewind.newest());
        let mut first = self.sweep([from, to], [seen; 2], 0.0, filter);
        let victim = first.and_then(|(_, entity)| entity);
        if attacker_first {
            let named = act.target.filter(|&id| victim != Some(id));
            if let Some(named) = named.and_then(|id| self.entities.get(id))
                && filter.can_hit(named)
                && let Some(share) = self.plausible_hit(named, [from, to], seen)
                && first.is_none_or(|(other, _)| share <= other)
            {
                first = Some((share, act.target));
            }
        } else if let Some(victim) = victim.and_then(|id| self.entities.get(id)) {
            let present = victim.hitbox().position;
            if let Some(cover) = self.first_wall(from, present) {
                return Some(Hit { entity: None, position: from.lerp(present, cover).into() });
            }
        }
        first.map(|(share, entity)| Hit { entity, position: from.lerp(to, share).into() })
    }

    /// Finds what a ball of `radius` touches first on a segment. It flies that between two
    /// `moments` of one tick, during which the entities move too.
    pub fn sweep(
        self,
        [from, to]: [Vec3; 2],
        moments: [u32; 2],
        radius: f32,
        filter: HitFilter,
    ) -> Option<Contact> {
        let mut first = self.first_wall(from, to).map(|share| (share, None));
        let contact = |entity: &Entity| {
            let start =
                self.rewind.hitbox_at(entity, moments[0]).filter(|_| filter.can_hit(entity))?;
            let end = self.rewind.hitbox_at(entity, moments[1]);
            let end = end.filter(|end| end.jumps == start.jumps).unwrap_or(start);
            let share = start.shape.hit(from - start.position, to - end.position, radius)?;
            Some((share, Some(entity.id())))
        };
        let age = self.clock.tick() - moments[0] / SUBTICKS;
        self.rewind.for_each_candidate(self.entities, [from, to], radius, age, |entity| {
            first = contact(entity).filter(|&new| first.is_none_or(|old| new < old)).or(first);
        });
        first
    }

    /// Whether the actor is within `reach` of an object with no wall between. The object may be
    /// where the actor saw it, or where it is now.
    pub fn reaches(self, act: Act, object: &Entity, reach: f32) -> bool {
        let Some(actor) = self.entities.get(act.by) else { return false };
        let from = Vec3::from(actor.position());
        let mut places =
            self.rewind.hitbox_at(object, act.seen).into_iter().chain([object.hitbox()]);
        places.any(|Hitbox { position, .. }| {
            from.distance(position) <= reach
                && self.level.first_wall(from, position).is_none()
                && self.terrain.is_clear(from, position)
        })
    }

    fn first_wall(self, from: Vec3, to: Vec3) -> Option<f32> {
        let walls = [self.level.first_wall(from, to), self.terrain.first_wall(from, to)];
        walls.into_iter().flatten().reduce(f32::min)
    }

    fn plausible_hit(self, entity: &Entity, [from, to]: [Vec3; 2], seen: u32) -> Option<f32> {
        let newest = self.rewind.newest();
        let oldest = self.clock.now().saturating_sub(self.rewind.limit()).min(newest);
        PLAUSIBLE_SUBTICKS.into_iter().find_map(|offset| {
            let moment = seen.saturating_add_signed(offset).clamp(oldest, newest);
            let Hitbox { position, shape, .. } = self.rewind.hitbox_at(entity, moment)?;
            shape.hit(from - position, to - position, shape.extent() * PLAUSIBLE_MARGIN)
        })
    }
}
