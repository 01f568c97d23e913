//! Where everything was in the last few ticks, and shots that are tested against that.

use std::collections::{BTreeSet, VecDeque};

use glam::Vec3;
use tickshard_proto::moves::hundredths;
use tickshard_proto::snapshot::SUBTICKS;

use super::entity::Footprint;
use super::{Act, Arena, Entity, Shape, geometry};
use crate::rules::{EntityId, Position};
use tickshard_space::Rect;

/// A hit that a client names is plausible if it is one within a tick of when the client says, on a
/// shape that is larger by this share.
const PLAUSIBLE_SUBTICKS: [i32; 5] = [0, -128, 128, -256, 256];
const PLAUSIBLE_MARGIN: f32 = 0.1;

/// Whom a shot or a bullet can hit. It never hits the one who fired it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Targets {
    /// Everything that has a shape.
    All,
    /// It passes through the shooter's own side.
    Enemies,
}

/// Where a shot or a bullet ended.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// `None` for a wall. It had a shape at the time, though it may have died since.
    pub entity: Option<EntityId>,
    /// As things stood at the time.
    pub position: Position,
}

/// What a shot passes through.
#[derive(Clone, Copy)]
pub(super) struct Spared {
    pub shooter: EntityId,
    bullet: Option<EntityId>,
    side: Option<u32>,
}

impl Spared {
    pub fn and(self, bullet: EntityId) -> Self {
        Self { bullet: Some(bullet), ..self }
    }

    fn spares(self, entity: &Entity) -> bool {
        entity.id == self.shooter
            || Some(entity.id) == self.bullet
            || self.side.is_some() && entity.side() == self.side
    }
}

/// What it takes to find, in the index of the present, all that was near a place in the past.
#[derive(Default)]
pub(super) struct Past {
    /// The tick of the newest footprints.
    pub recorded: u32,
    /// The newest first, from the tick that is running: how far anything moved, and what jumped.
    ticks: VecDeque<(f32, BTreeSet<EntityId>)>,
    largest_extent: f32,
}

impl Past {
    pub fn note_move(&mut self, entity: &Entity) {
        let (Some(last), Some((stride, jumped))) = (entity.trail.front(), self.ticks.front_mut())
        else {
            return;
        };
        let now = entity.footprint();
        if now.jumps == last.jumps {
            *stride = stride.max(now.position.distance(last.position));
        } else {
            jumped.insert(entity.id);
        }
    }
}

impl Arena {
    /// Changes what shots hit, from this tick on.
    pub fn set_shape(&mut self, id: EntityId, shape: Shape) {
        self.past.largest_extent = self.past.largest_extent.max(geometry::extent(shape));
        if let Some(entity) = self.entity_mut(id) {
            entity.shape = shape;
        }
    }

    /// The first thing between `from` and `to`, with every entity where the shooter saw it.
    ///
    /// With *attacker first*, the target that the client named stands if a hit on it is plausible.
    /// Without, the victim has the last word: it is not hit if it has reached cover since.
    pub fn shoot(
        &self,
        act: Act,
        from: impl Into<Position>,
        to: impl Into<Position>,
        targets: Targets,
    ) -> Option<Hit> {
        let (from, to) = (Vec3::from(from.into()), Vec3::from(to.into()));
        if !(to - from).is_finite() {
            return None;
        }
        let (spared, seen) =
            (self.spared(act, targets), act.seen.min(self.past.recorded * SUBTICKS));
        let (mut share, mut entity) = self.sweep([from, to], [seen; 2], 0.0, spared).unzip();
        if self.setup.attacker_first {
            let named =
                act.target.filter(|&it| entity != Some(Some(it))).and_then(|it| self.entity(it));
            let plausible = named
                .filter(|it| !spared.spares(it))
                .and_then(|it| self.plausible_hit(it, [from, to], seen));
            if let Some(nearer) = plausible.filter(|&it| share.is_none_or(|other| it <= other)) {
                (share, entity) = (Some(nearer), Some(act.target));
            }
        } else if let Some(victim) = entity.flatten().and_then(|it| self.entity(it)) {
            let present = victim.footprint().position;
            if let Some(cover) = self.ground.first_wall(from, present) {
                return Some(Hit { entity: None, position: from.lerp(present, cover).into() });
            }
        }
        Some(Hit { entity: entity?, position: from.lerp(to, share?).into() })
    }

    pub(super) fn spared(&self, act: Act, targets: Targets) -> Spared {
        let side =
            self.entity(act.by).and_then(Entity::side).filter(|_| targets == Targets::Enemies);
        Spared { shooter: act.by, bullet: None, side }
    }

    /// What a ball of `radius` first touches that flies from one point to another between two moments
    /// of one tick, while the entities move too: the share of its way, and the entity unless it is a wall.
    pub(super) fn sweep(
        &self,
        [from, to]: [Vec3; 2],
        moments: [u32; 2],
        radius: f32,
        spared: Spared,
    ) -> Option<(f32, Option<EntityId>)> {
        let mut first = self.ground.first_wall(from, to).map(|share| (share, None));
        let mut test = |entity: &Entity| {
            let Some(start) =
                self.footprint_at(entity, moments[0]).filter(|_| !spared.spares(entity))
            else {
                return;
            };
            let end = self
                .footprint_at(entity, moments[1])
                .filter(|it| it.jumps == start.jumps)
                .unwrap_or(start);
            let touch =
                geometry::touch(from - start.position, to - end.position, start.shape, radius);
            if let Some(found) = touch
                .map(|share| (share, Some(entity.id)))
                .filter(|it| first.is_none_or(|old| *it < old))
            {
                first = Some(found);
            }
        };
        let ticks =
            || self.past.ticks.iter().take((self.tick - moments[0] / SUBTICKS) as usize + 1);
        let slack = radius + self.past.largest_extent + ticks().map(|tick| tick.0).sum::<f32>();
        let corner = |at: Vec3| [hundredths(at.x), hundredths(at.z)];
        let rect = Rect { low: corner(from.min(to) - slack), high: corner(from.max(to) + slack) };
        self.sights
            .index
            .for_each(rect, |slot| self.slots[slot as usize].iter().for_each(&mut test));
        ticks().flat_map(|tick| &tick.1).filter_map(|&id| self.entity(id)).for_each(test);
        first
    }

    /// As a client shows it: between two ticks it is on its way, and has the earlier one's shape.
    pub(super) fn footprint_at(&self, entity: &Entity, moment: u32) -> Option<Footprint> {
        let back = self.past.recorded.checked_sub(moment / SUBTICKS)? as usize;
        let earlier = *entity.trail.get(back)?;
        let later = entity.trail.get(back.wrapping_sub(1)).filter(|it| it.jumps == earlier.jumps);
        let share = (moment % SUBTICKS) as f32 / SUBTICKS as f32;
        Some(Footprint {
            position: earlier.position.lerp(later.unwrap_or(&earlier).position, share),
            ..earlier
        })
    }

    pub(super) fn open_past(&mut self) {
        self.past.ticks.truncate(self.kept_ticks());
        self.past.ticks.push_front(Default::default());
    }

    /// Notes where everything is at the end of this tick. A second call replaces the first.
    pub(super) fn record(&mut self) {
        let (again, kept) = (self.past.recorded == self.tick, self.kept_ticks());
        for entity in self
            .slots
            .iter_mut()
            .flatten()
            .filter(|it| it.shape != Shape::None || !it.trail.is_empty())
        {
            if again {
                entity.trail.pop_front();
            }
            entity.trail.truncate(kept);
            entity.trail.push_front(entity.footprint());
        }
        self.past.recorded = self.tick;
    }

    fn kept_ticks(&self) -> usize {
        (self.subticks(self.setup.rewind_ms) / SUBTICKS) as usize + 2
    }

    fn plausible_hit(&self, entity: &Entity, [from, to]: [Vec3; 2], seen: u32) -> Option<f32> {
        let newest = self.past.recorded * SUBTICKS;
        let oldest =
            (self.tick * SUBTICKS).saturating_sub(self.subticks(self.setup.rewind_ms)).min(newest);
        PLAUSIBLE_SUBTICKS.into_iter().find_map(|shift| {
            let then =
                self.footprint_at(entity, seen.saturating_add_signed(shift).clamp(oldest, newest))?;
            let margin = geometry::extent(then.shape) * PLAUSIBLE_MARGIN;
            geometry::touch(from - then.position, to - then.position, then.shape, margin)
        })
    }
}
