//! The entity that a seat controls, and the check of its moves where the seat's client makes them.

use serde::{Deserialize, Serialize};
use tickshard_proto::moves::Point;
use tickshard_proto::wire;
use tickshard_space::{CommandSpeedCheck, Level, Vec3};

use crate::{EntityId, Position};

/// Who moves the entity that a seat controls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Movement {
    /// The rules move it, by the seat's commands.
    #[default]
    Rules,
    /// The seat's client moves it, and sends its position with each command. The server refuses a
    /// position that is out of bounds, behind a wall or further than the top speeds allow, and
    /// corrects the client. Make this with [`Movement::client`].
    #[non_exhaustive]
    Client {
        /// The top speed over the ground, in units a second.
        speed: f32,
        /// The top speed up or down, in units a second.
        vertical_speed: f32,
    },
}

impl Movement {
    /// The client moves it, by at most so many units a second over the ground, and up or down.
    pub fn client(speed: f32, vertical_speed: f32) -> Self {
        Self::Client { speed, vertical_speed }
    }
}

/// One seat's control of an entity.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Controller {
    entity: Option<EntityId>,
    movement: Movement,
    /// Counts the times that the server has overruled the client's position.
    corrections: u32,
    speed_check: CommandSpeedCheck,
}

impl Controller {
    #[inline]
    pub fn entity(&self) -> Option<EntityId> {
        self.entity
    }

    /// The client repeats this number with each position. A position with another number was made
    /// before the client heard of a correction, and is ignored. It is 0 if the rules do the moving.
    pub fn epoch(&self) -> u32 {
        if self.movement == Movement::Rules { 0 } else { self.corrections }
    }

    pub fn take(&mut self, entity: EntityId, movement: Movement) {
        self.release();
        (self.entity, self.movement) = (Some(entity), movement);
    }

    pub fn release(&mut self) {
        *self = Self { corrections: self.corrections + 1, ..Self::default() };
    }

    /// Notes that the rules have moved the entity. Returns whether that overrules the client.
    pub fn overrule(&mut self) -> bool {
        let client_moves = self.movement != Movement::Rules;
        self.corrections += u32::from(client_moves);
        client_moves
    }

    /// How far over the ground the client may move its entity in so many `seconds`.
    pub fn stride(&self, seconds: f32) -> f32 {
        if let Movement::Client { speed, .. } = self.movement { speed * seconds } else { 0.0 }
    }

    /// Checks the position that came with a command, for an entity that is at `from` and has
    /// `seconds` to get there. Returns the point to move it to, if the move stands.
    pub fn check_move(
        &mut self,
        from: Vec3,
        placement: wire::Placement,
        level: &Level,
        seconds: f32,
    ) -> Option<Point> {
        let Movement::Client { speed, vertical_speed } = self.movement else { return None };
        if placement.epoch != self.epoch() {
            return None;
        }
        let wire::Vector { x, y, z } = placement.position.unwrap_or_default();
        let point = level.point_inside([x, y, z]).filter(|&point| {
            let to = Vec3::from(Position::from(point));
            level.first_wall(from, to).is_none()
                && self.speed_check.step(from, to, [speed, vertical_speed], seconds)
        });
        self.corrections += u32::from(point.is_none());
        point
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_move_starts_an_epoch_and_moves_of_the_old_one_are_ignored() {
        let (mut controller, mut level) = (Controller::default(), Level::default());
        level.add_wall([[-0.6, -1.0, -1.0], [-0.4, 1.0, 1.0]]);
        controller.take(EntityId(1), Movement::client(1.0, 0.0));
        let mut step = |x: f32, epoch| {
            let placement =
                wire::Placement { position: Some([x, 0.0, 0.0].into()), epoch, facing: 0.0 };
            (
                controller.check_move(Vec3::ZERO, placement, &level, 1.0).is_some(),
                controller.epoch(),
            )
        };
        assert_eq!(step(1.0, 1), (true, 1));
        assert_eq!(step(2.0, 1), (false, 2), "too fast");
        assert_eq!(step(1.0, 1), (false, 2), "of the old epoch");
        assert_eq!(step(-1.0, 2), (false, 3), "through the wall");
        assert_eq!(step(1.0, 3), (true, 3));
    }
}
