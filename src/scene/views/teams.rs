//! The teams of a scene's members. Teammates in range see each other before strangers do.

use std::collections::BTreeSet;

use tickshard_proto::TeamId;

use super::graph::Views;
use crate::scene::members::MemberId;

#[derive(Default)]
pub struct TeamIndex {
    by_member: Vec<Option<TeamId>>,
    by_team: BTreeSet<(TeamId, MemberId)>,
}

impl TeamIndex {
    /// Sets a member's team, and returns the one that it had.
    pub fn set(&mut self, id: MemberId, team: Option<TeamId>) -> Option<TeamId> {
        self.by_member.resize(self.by_member.len().max(id.index() + 1), None);
        let old = std::mem::replace(&mut self.by_member[id.index()], team);
        if let Some(old) = old {
            self.by_team.remove(&(old, id));
        }
        self.by_team.extend(team.map(|team| (team, id)));
        old
    }

    pub fn members(&self, team: TeamId) -> impl Iterator<Item = MemberId> {
        self.by_team.range((team, MemberId(0))..=(team, MemberId(u32::MAX))).map(|&(_, id)| id)
    }

    /// The members in a view that are not the viewer's teammates.
    pub fn strangers(&self, views: &Views, viewer: MemberId) -> impl Iterator<Item = MemberId> {
        let team = self.by_member[viewer.index()];
        views
            .seen_by(viewer)
            .filter(move |other| team.is_none() || self.by_member[other.index()] != team)
    }

    /// Makes a member see each of its teammates in range. A full view gives up a stranger for that.
    pub fn link_teammates(&self, views: &mut Views, id: MemberId, entered: bool) {
        let Some(team) = self.by_member[id.index()] else { return };
        for teammate in self.members(team).filter(|&teammate| teammate != id) {
            let has_slot = |id| !views.is_full(id) || self.strangers(views, id).next().is_some();
            let is_seen = views.seen_by(id).any(|other| other == teammate);
            if is_seen || !views.in_range(id, teammate) || !has_slot(id) || !has_slot(teammate) {
                continue;
            }
            for id in [id, teammate] {
                // The stranger who sees the most others can best do without this one.
                let stranger = self.strangers(views, id).max_by_key(|&other| views.size(other));
                if let Some(stranger) = stranger.filter(|_| views.is_full(id)) {
                    views.unlink(id, stranger, false);
                }
            }
            views.link(id, teammate, entered);
        }
    }
}
