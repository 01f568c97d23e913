//! Tracks which placement the game knows of, and which map it has loaded. The game takes events
//! later than they arrive, and `ready` must name the placement that it took, not the newest one.

use std::collections::VecDeque;

use crate::SceneId;

/// Each placement is the number of its visit and its map.
#[derive(Default)]
pub(super) struct Placements {
    /// The placements whose events the game has not taken yet, oldest first.
    queued: VecDeque<(u32, SceneId)>,
    current: Option<(u32, SceneId)>,
    loaded_map: Option<SceneId>,
}

impl Placements {
    pub fn push(&mut self, visit: u32, map: SceneId) {
        self.queued.push_back((visit, map));
    }

    /// Notes that the game has taken the next placement. Returns whether its map is loaded already.
    pub fn advance(&mut self) -> bool {
        self.current = self.queued.pop_front();
        let map = self.current.map(|(_, map)| map);
        self.loaded_map = self.loaded_map.filter(|&loaded| map == Some(loaded));
        self.loaded_map.is_some() || map == Some(SceneId::NONE)
    }

    /// Notes that the game has loaded the current map, and returns the visit that `ready` names.
    pub fn mark_loaded(&mut self) -> Option<u32> {
        let (visit, map) = self.current?;
        self.loaded_map = Some(map);
        Some(visit)
    }

    /// Forgets the current visit after a redirect, since its number means nothing to the next
    /// server.
    pub fn forget_visit(&mut self) {
        self.current = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ready_names_the_placement_that_the_game_has_taken() {
        let mut placements = Placements::default();
        placements.push(1, SceneId(7));
        placements.push(2, SceneId(8));
        assert_eq!(placements.mark_loaded(), None);
        placements.advance();
        assert_eq!(placements.mark_loaded(), Some(1));
        placements.forget_visit();
        assert_eq!(placements.mark_loaded(), None);
    }

    #[test]
    fn a_map_stays_loaded_until_the_game_is_placed_on_another() {
        let mut placements = Placements::default();
        (1..).zip([7, 7, 8, 7]).for_each(|(visit, map)| placements.push(visit, SceneId(map)));
        assert!(!placements.advance());
        placements.mark_loaded();
        assert_eq!([(); 3].map(|()| placements.advance()), [true, false, false]);
    }
}
