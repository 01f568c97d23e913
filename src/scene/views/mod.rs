//! Who sees whom, by the view rules of `docs/scenes.md`. Sight is always mutual.
//!
//! [`Views`] is the graph, and ends a link when a move takes it out of range. [`ViewSelector`]
//! makes the links, first between teammates and then between strangers.
//!
//! A member is *open* while its view has a free slot. Of any two open members in range who do not
//! see each other, at least one is queued for a search, so nobody is left alone. Once the queue is
//! empty, the open members of one cell, or of a square half a radius wide, all see each other. So
//! there are no more of them than a view holds, and a search never has to look at a crowd.

mod graph;
mod search;
mod teams;
#[cfg(test)]
mod tests;

use tickshard_proto::TeamId;
use tickshard_proto::moves::Point;

pub use graph::{ViewEntry, Views};

use super::members::MemberId;
use search::Search;
use teams::TeamIndex;

/// Decides who gets the slots of each view.
#[derive(Default)]
pub struct ViewSelector {
    teams: TeamIndex,
    search: Search,
}

impl ViewSelector {
    /// Adds a member, and fills its view at once.
    pub fn insert(&mut self, views: &mut Views, id: MemberId, at: Point, team: Option<TeamId>) {
        self.fill_queued(views);
        views.insert(id, at);
        self.teams.set(id, team);
        self.fill(views, id, true);
    }

    pub fn remove(&mut self, views: &mut Views, id: MemberId) {
        self.set_team(views, id, None);
        views.remove(id);
    }

    pub fn set_team(&mut self, views: &mut Views, id: MemberId, team: Option<TeamId>) {
        if let Some(old) = self.teams.set(id, None) {
            // A view that was full of teammates now has a stranger that it can give up.
            self.teams.members(old).for_each(|teammate| views.enqueue(teammate));
        }
        self.teams.set(id, team);
        views.enqueue(id);
    }

    /// Fills the views of all members that are queued for a search.
    pub fn fill_queued(&mut self, views: &mut Views) {
        while let Some(id) = views.dequeue() {
            self.fill(views, id, false);
        }
    }

    /// `entered` says that the member has just entered the scene, which its new viewers are told.
    fn fill(&mut self, views: &mut Views, id: MemberId, entered: bool) {
        self.teams.link_teammates(views, id, entered);
        self.search.fill(views, &self.teams, id, entered);
    }
}
