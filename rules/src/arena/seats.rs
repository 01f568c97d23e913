//! The seats of an arena: who has each, and which entity it controls.

use tickshard_proto::wire::{self, Presence};

use super::control::{Controller, Movement};
use super::entities::Entities;
use super::views::Viewer;
use crate::{EntityId, PlayerId, SeatId, ZoneId};

/// Who has a seat.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Player {
    pub zone: ZoneId,
    pub player: PlayerId,
    pub side: u32,
    /// What the player's client sent with *ready*, once it has. Only the rules get it.
    pub loadout: Option<Vec<u8>>,
    pub presence: Presence,
}

pub(super) struct Seats(Vec<(Player, Controller)>);

impl Seats {
    pub fn new(roster: &[wire::Seat]) -> Self {
        let player = |seat: &wire::Seat| Player {
            zone: ZoneId(seat.zone),
            player: PlayerId(seat.player),
            side: seat.side,
            loadout: None,
            presence: Presence::Online,
        };
        Self(roster.iter().map(|seat| (player(seat), Controller::default())).collect())
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = SeatId> + use<> {
        (0..self.0.len() as u16).map(SeatId)
    }

    pub fn player(&self, seat: SeatId) -> &Player {
        &self.0[seat.index()].0
    }

    pub fn player_mut(&mut self, seat: SeatId) -> &mut Player {
        &mut self.0[seat.index()].0
    }

    pub fn controller(&mut self, seat: SeatId) -> &mut Controller {
        &mut self.0[seat.index()].1
    }

    #[inline]
    pub fn viewer(&self, seat: SeatId) -> Viewer<'_> {
        let (player, controller) = &self.0[seat.index()];
        Viewer { seat, side: player.side, controller }
    }

    /// Gives a seat control of an entity. A seat controls one entity at most and an entity has one
    /// seat at most, so this ends what either had before.
    pub fn control(
        &mut self,
        seat: SeatId,
        id: EntityId,
        movement: Movement,
        entities: &mut Entities,
    ) {
        let Some((_, entity)) = entities.get_mut(id) else { return };
        if let Some(other) = entity.controller.replace(seat) {
            self.controller(other).release();
        }
        let controller = self.controller(seat);
        if let Some((_, old)) = controller.entity().and_then(|old| entities.get_mut(old)) {
            old.controller = None;
        }
        controller.take(id, movement);
    }
}

#[cfg(test)]
mod tests {
    use tickshard_space::Index;

    use super::*;

    #[test]
    fn taking_control_ends_what_the_seat_and_the_entity_had_before() {
        let mut seats = Seats::new(&[wire::Seat::default(); 2]);
        let mut entities = Entities::new(Index::quadtree());
        let [first, second] = [(); 2].map(|()| entities.insert(Default::default(), 0));
        for (seat, id) in [(0, first), (1, second), (0, second), (0, second)] {
            seats.control(SeatId(seat), id, Movement::Rules, &mut entities);
        }
        assert_eq!(
            [0, 1].map(|seat| seats.controller(SeatId(seat)).entity()),
            [Some(second), None]
        );
        let controllers = [first, second].map(|id| entities.get(id).unwrap().controller);
        assert_eq!(controllers, [None, Some(SeatId(0))]);
    }
}
