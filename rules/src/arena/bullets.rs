//! A bullet in flight. It starts at the moment that its shooter saw, catches up with the present in
//! its first tick, and then flies on with the present.

use serde::{Deserialize, Serialize};
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_space::Vec3;

use super::hits::{Hit, HitFilter, HitTest};
use crate::{EntityId, Position};

#[derive(Serialize, Deserialize)]
pub(super) struct Bullet {
    id: EntityId,
    filter: HitFilter,
    /// Its velocity in units a second.
    velocity: Vec3,
    /// Where it was at `moment`. Its entity's position is this one, rounded.
    position: Vec3,
    /// How far it has flown in time, and when its lifetime ends. Both are in subticks.
    moment: u32,
    until: u32,
}

/// What has become of a bullet by the end of a tick.
pub(super) enum Flight {
    At(Position),
    Hit {
        shooter: EntityId,
        hit: Hit,
    },
    /// Its lifetime is over, or its entity is gone.
    Expired,
}

impl Bullet {
    /// The entity `id` flies from `position` for the span between two moments.
    pub fn new(
        id: EntityId,
        filter: HitFilter,
        position: Position,
        velocity: Position,
        [moment, until]: [u32; 2],
    ) -> Self {
        Self { id, filter, velocity: velocity.into(), position: position.into(), moment, until }
    }

    pub fn id(&self) -> EntityId {
        self.id
    }

    /// Flies up to the end of the running tick, one tick at a time, against the positions of each.
    pub fn fly(&mut self, hits: HitTest<'_>) -> Flight {
        let Some(entity) = hits.entities.get(self.id).filter(|_| self.velocity.is_finite()) else {
            return Flight::Expired;
        };
        let radius = entity.shape.extent();
        while self.moment < self.until.min(hits.clock.now()) {
            let next = (self.moment + 1).next_multiple_of(SUBTICKS).min(self.until);
            let seconds = (next - self.moment) as f32 / SUBTICKS as f32 * hits.clock.step();
            let (from, to) = (self.position, self.position + self.velocity * seconds);
            let contact = hits.sweep([from, to], [self.moment, next], radius, self.filter);
            if let Some((share, entity)) = contact {
                let hit = Hit { entity, position: from.lerp(to, share).into() };
                return Flight::Hit { shooter: self.filter.shooter, hit };
            }
            (self.position, self.moment) = (to, next);
        }
        if self.moment < self.until { Flight::At(self.position.into()) } else { Flight::Expired }
    }
}
