//! The seats of an arena: who has each, and which entity it controls.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickshard_proto::wire::{self, Presence};

use super::control::{Controller, Movement};
use super::entities::Entities;
use super::views::Viewer;
use crate::json::read_data;
use crate::{EntityId, PlayerId, SeatId, ZoneId};

/// Who has a seat.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Player {
    pub zone: ZoneId,
    pub player: PlayerId,
    /// The id by which the backend knows the player. Keep it from other players.
    pub account: String,
    pub side: u32,
    /// What the player's client sent with *ready*, once it has. Only the rules get it.
    pub loadout: Option<Vec<u8>>,
    pub presence: Presence,
    /// What the backend or a scene's rules gave the seat, or null. Only the rules get it.
    #[serde(with = "crate::json::as_text")]
    pub data: Value,
}

impl Player {
    fn new(wire::Seat { zone, player, side }: wire::Seat) -> Self {
        let (account, data) = (player.to_string(), Value::Null);
        let (zone, player) = (ZoneId(zone), PlayerId(player));
        Self { zone, player, account, side, loadout: None, presence: Presence::Online, data }
    }

    pub(crate) fn of_seating(seating: &wire::Seating) -> Self {
        let mut newcomer = Self::new(seating.player.unwrap_or_default());
        newcomer.describe(&seating.account, &seating.data);
        newcomer
    }

    /// Takes the player's account and data as a room's log has them.
    pub(crate) fn describe(&mut self, account: &str, data: &str) {
        self.data = read_data(data);
        if !account.is_empty() {
            self.account = account.into();
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Seats(Vec<(Player, Controller)>);

impl Seats {
    pub fn new(roster: &[wire::Seat]) -> Self {
        Self(roster.iter().map(|&seat| (Player::new(seat), Controller::default())).collect())
    }

    /// Gives `player` the seat after the last, or one that exists. Returns the player who had it.
    pub fn fill(&mut self, seat: SeatId, player: Player) -> Option<Player> {
        if seat.index() < self.0.len() {
            return Some(std::mem::replace(self.player_mut(seat), player));
        }
        self.0.push((player, Controller::default()));
        None
    }

    /// Leaves a seat with no entity that it owns or controls.
    pub fn disown(&mut self, seat: SeatId, entities: &mut Entities, tick: u32) {
        self.controller(seat).release();
        for entity in entities.iter_mut() {
            entity.controller.take_if(|controller| *controller == seat);
            if entity.owner() == Some(seat) {
                entity.disown(tick);
            }
        }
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
