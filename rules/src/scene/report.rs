//! A client's report of its position, as the rules get to judge it.

use crate::{PlayerId, Position};

/// Where a player says that it is now. No other player has seen this yet.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The player.
    pub player: PlayerId,
    /// Where it was.
    pub from: Position,
    /// Where it says that it is. That is within the scene's bounds.
    pub to: Position,
    /// The move, or the path that it announces, goes through a wall or leaves the floor.
    pub is_off_map: bool,
    /// The player cannot have got so far at its top speed.
    pub is_too_fast: bool,
}

impl Report {
    /// A report that has passed the server's own checks.
    pub fn new(player: PlayerId, from: Position, to: Position) -> Self {
        Self { player, from, to, is_off_map: false, is_too_fast: false }
    }

    /// Whether the server would accept the report by itself.
    pub fn is_sound(&self) -> bool {
        !self.is_off_map && !self.is_too_fast
    }
}
