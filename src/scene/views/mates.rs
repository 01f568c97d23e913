//! Team mates in range see each other before strangers do.

use super::{MemberId, TeamId, Views};

impl Views {
    pub fn set_team(&mut self, id: MemberId, team: Option<TeamId>) {
        if let Some(old) = std::mem::replace(&mut self.node_mut(id).team, team) {
            self.teams.remove(&(old, id));
            // A view that was full of mates now has a stranger to give up.
            self.mates(old).collect::<Vec<_>>().into_iter().for_each(|mate| self.enqueue(mate));
        }
        self.teams.extend(team.map(|team| (team, id)));
        self.enqueue(id);
    }

    pub(super) fn are_mates(&self, a: MemberId, b: MemberId) -> bool {
        self.node(a).team.is_some() && self.node(a).team == self.node(b).team
    }

    /// Makes a member see each of its mates in range, at the cost of a stranger where a view is full.
    pub(super) fn meet_mates(&mut self, seeker: MemberId, entered: bool) {
        let Some(team) = self.node(seeker).team else { return };
        for mate in self.mates(team).filter(|&mate| mate != seeker).collect::<Vec<_>>() {
            let seen = self.view(seeker).sights.iter().any(|sight| sight.other == mate);
            let has_slot = |id| self.size(id) < self.cap || self.stranger(id).is_some();
            let in_range = self.range.reaches(self.spot(seeker), self.spot(mate));
            if seen || !in_range || !has_slot(seeker) || !has_slot(mate) {
                continue;
            }
            for id in [seeker, mate] {
                if let Some(stranger) = self.stranger(id).filter(|_| self.size(id) == self.cap) {
                    self.part(id, stranger, false);
                }
            }
            self.join(seeker, mate, entered);
        }
    }

    /// The stranger in a view who can best do without it.
    fn stranger(&self, id: MemberId) -> Option<MemberId> {
        let others = self.view(id).sights.iter().map(|sight| sight.other);
        others.filter(|&other| !self.are_mates(id, other)).max_by_key(|&other| self.size(other))
    }

    fn mates(&self, team: TeamId) -> impl Iterator<Item = MemberId> {
        self.teams.range((team, MemberId(0))..=(team, MemberId(u32::MAX))).map(|&(_, id)| id)
    }
}
