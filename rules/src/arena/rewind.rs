//! Where the entities were in the last few ticks, so that a shot can be tested against what its
//! shooter saw.
//!
//! There is no index of the past. A search uses the index of the present, widened by as far as any
//! entity has moved since, and also looks at every entity that has teleported since.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::hundredths;
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_space::{Rect, Vec3};

use super::entities::Entities;
use super::entity::{Entity, Hitbox};
use super::shape::Shape;
use crate::EntityId;

/// How the entities that have hitboxes moved in one tick.
#[derive(Default, Serialize, Deserialize)]
struct TickMoves {
    longest: f32,
    teleported: BTreeSet<EntityId>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rewind {
    /// How many subticks a rewind may go back.
    limit: u32,
    /// The tick of the entities' newest hitboxes.
    recorded_tick: u32,
    /// The running tick's moves come first, and then those of the ticks before it.
    moves: VecDeque<TickMoves>,
    /// How far the largest shape that there has ever been reaches from its centre.
    largest_extent: f32,
}

impl Rewind {
    pub fn new(limit: u32) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// The latest moment that has been recorded, in subticks.
    pub fn newest(&self) -> u32 {
        self.recorded_tick * SUBTICKS
    }

    pub fn begin_tick(&mut self) {
        self.moves.truncate(self.kept_ticks());
        self.moves.push_front(TickMoves::default());
    }

    pub fn note_shape(&mut self, shape: Shape) {
        self.largest_extent = self.largest_extent.max(shape.extent());
    }

    pub fn note_move(&mut self, entity: &Entity) {
        let Some((last, moves)) = entity.past_hitboxes.front().zip(self.moves.front_mut()) else {
            return;
        };
        let now = entity.hitbox();
        if now.jumps == last.jumps {
            moves.longest = moves.longest.max(now.position.distance(last.position));
        } else {
            moves.teleported.insert(entity.id());
        }
    }

    /// Records the hitboxes at the end of a tick. A second call for a tick replaces the first.
    pub fn record(&mut self, tick: u32, entities: &mut Entities) {
        for entity in entities.iter_mut() {
            if entity.shape == Shape::None && entity.past_hitboxes.is_empty() {
                continue;
            }
            if self.recorded_tick == tick {
                entity.past_hitboxes.pop_front();
            }
            entity.past_hitboxes.truncate(self.kept_ticks());
            entity.past_hitboxes.push_front(entity.hitbox());
        }
        self.recorded_tick = tick;
    }

    /// An entity's hitbox as a client shows it at a moment. Between two ticks the entity is on its
    /// way from one position to the next, and has the shape of the earlier tick.
    pub fn hitbox_at(&self, entity: &Entity, moment: u32) -> Option<Hitbox> {
        let age = self.recorded_tick.checked_sub(moment / SUBTICKS)? as usize;
        let earlier = *entity.past_hitboxes.get(age)?;
        let later = entity.past_hitboxes.get(age.wrapping_sub(1));
        let later = later.filter(|later| later.jumps == earlier.jumps).unwrap_or(&earlier);
        let share = (moment % SUBTICKS) as f32 / SUBTICKS as f32;
        Some(Hitbox { position: earlier.position.lerp(later.position, share), ..earlier })
    }

    /// Visits, perhaps twice, every entity that can have been within `radius` of a segment in the
    /// running tick or the `age` ticks before it.
    pub fn for_each_candidate(
        &self,
        entities: &Entities,
        [from, to]: [Vec3; 2],
        radius: f32,
        age: u32,
        mut visit: impl FnMut(&Entity),
    ) {
        let moves = || self.moves.iter().take(age as usize + 1);
        let slack = radius + self.largest_extent + moves().map(|tick| tick.longest).sum::<f32>();
        let corner = |at: Vec3| [hundredths(at.x), hundredths(at.z)];
        let rect = Rect { low: corner(from.min(to) - slack), high: corner(from.max(to) + slack) };
        entities.for_each_near(rect, |_, entity| visit(entity));
        moves()
            .flat_map(|tick| &tick.teleported)
            .filter_map(|&id| entities.get(id))
            .for_each(visit);
    }

    fn kept_ticks(&self) -> usize {
        (self.limit / SUBTICKS) as usize + 2
    }
}

#[cfg(test)]
mod tests {
    use crate::arena::footing::Footing;
    use tickshard_proto::moves::Point;
    use tickshard_space::Index;

    use super::*;

    #[test]
    fn a_move_is_interpolated_a_teleport_is_not_and_both_are_found_where_they_began() {
        for (jumps, halfway) in [(false, 50.0), (true, 0.0)] {
            let (mut rewind, mut entities) = (Rewind::new(1000), Entities::new(Index::quadtree()));
            let id = entities.insert(Default::default(), 0);
            entities.get_mut(id).unwrap().1.shape = Shape::Sphere(1.0);
            rewind.record(0, &mut entities);
            rewind.begin_tick();
            rewind.note_move(
                entities
                    .relocate(id, Footing::free(Point { x: 10_000, y: 0, z: 0 }), jumps, 1)
                    .unwrap(),
            );
            rewind.record(1, &mut entities);

            let x_at = |moment| Some(rewind.hitbox_at(entities.get(id)?, moment)?.position.x);
            assert_eq!([0, 128, 256, 512].map(x_at), [Some(0.0), Some(halfway), Some(100.0), None]);
            let mut found = Vec::new();
            rewind.for_each_candidate(&entities, [Vec3::ZERO; 2], 0.0, 1, |entity| {
                found.push(entity.id())
            });
            assert_eq!(found, [id]);
        }
    }
}
