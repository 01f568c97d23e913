//! Bullets that fly: from when they were fired up to the present, and then on with it.

use std::time::Duration;

use glam::Vec3;
use tickshard_proto::snapshot::SUBTICKS;

use super::rewind::Spared;
use super::{Act, Arena, ArenaRules, Hit, Targets, geometry};
use crate::rules::{EntityId, Position};

pub(super) struct Bullet {
    id: EntityId,
    spared: Spared,
    /// In units a second.
    velocity: Vec3,
    /// Where it was at the moment `at`, without rounding.
    position: Vec3,
    at: u32,
    until: u32,
}

enum Flight {
    Flying,
    Spent,
    Ended(Hit),
}

impl Arena {
    /// Has an entity fly in a straight line, at `velocity` units a second, until it makes an
    /// [`impact`](ArenaRules::impact), leaves the bounds or has used up its `lifetime`; then it is removed.
    ///
    /// It sets out at the time that the shooter saw, and by the end of this tick has flown through the
    /// ticks since, against the positions of each. Its own shape, if it has one, counts as a ball.
    pub fn launch(
        &mut self,
        act: Act,
        bullet: EntityId,
        velocity: impl Into<Position>,
        lifetime: Duration,
        targets: Targets,
    ) {
        let Some(entity) = self.entity(bullet) else { return };
        let lifetime = self.subticks(lifetime.as_millis().try_into().unwrap_or(u32::MAX));
        self.bullets.push(Bullet {
            id: bullet,
            spared: self.spared(act, targets),
            velocity: velocity.into().into(),
            position: entity.position().into(),
            at: act.seen,
            until: act.seen.saturating_add(lifetime),
        });
    }

    /// True if any made an impact.
    pub(super) fn fly_bullets(&mut self, rules: &mut dyn ArenaRules) -> bool {
        let (mut bullets, mut any) = (std::mem::take(&mut self.bullets), false);
        bullets.retain_mut(|bullet| {
            match self.fly(bullet) {
                Flight::Flying if self.move_to(bullet.id, bullet.position) => return true,
                Flight::Flying | Flight::Spent => {}
                Flight::Ended(hit) => {
                    any = true;
                    rules.impact(self, bullet.id, bullet.spared.shooter, hit);
                }
            }
            self.despawn(bullet.id);
            false
        });
        // An impact may have launched more.
        bullets.append(&mut self.bullets);
        self.bullets = bullets;
        any
    }

    fn fly(&self, bullet: &mut Bullet) -> Flight {
        let Some(entity) = self.entity(bullet.id).filter(|_| bullet.velocity.is_finite()) else {
            return Flight::Spent;
        };
        let (radius, spared) = (geometry::extent(entity.shape), bullet.spared.and(bullet.id));
        while bullet.at < bullet.until.min(self.tick * SUBTICKS) {
            let next = (bullet.at + 1).next_multiple_of(SUBTICKS).min(bullet.until);
            let seconds = (next - bullet.at) as f32 / SUBTICKS as f32 * self.step();
            let (from, to) = (bullet.position, bullet.position + bullet.velocity * seconds);
            if let Some((share, entity)) = self.sweep([from, to], [bullet.at, next], radius, spared)
            {
                return Flight::Ended(Hit { entity, position: from.lerp(to, share).into() });
            }
            (bullet.position, bullet.at) = (to, next);
        }
        if bullet.at < bullet.until { Flight::Flying } else { Flight::Spent }
    }
}
