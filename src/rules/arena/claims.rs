//! Contested claims: the one who acted first wins, and not the one with the shorter cable.

use glam::Vec3;
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{self, ClaimOutcome, arena_event};

use super::{Act, Arena, ArenaRules};
use crate::rules::EntityId;

pub(super) struct Contest {
    object: EntityId,
    closes: u32,
    claims: Vec<Act>,
}

impl Arena {
    /// Claims an object that is within `reach` of the actor, with no wall between. False if it is not,
    /// if its client does not see the object, or had yet to see the object's last contest decided.
    ///
    /// Claims are gathered for a short window, and then the one that was made first is
    /// [`claimed`](ArenaRules::claimed); of two at the same time, the older entity's. Every client that
    /// claimed is told how it fared, once a contest.
    pub fn claim(&mut self, act: Act, object: EntityId, reach: f32) -> bool {
        if let Some(outcome) = self.refusal(act, object, reach) {
            self.answer(act, object, outcome, 0);
            return false;
        }
        match self.contests.iter_mut().find(|contest| contest.object == object) {
            Some(contest) if contest.claims.iter().any(|claim| claim.by == act.by) => {}
            Some(contest) => contest.claims.push(act),
            None => {
                let closes =
                    self.tick + self.subticks(self.setup.claim_window_ms).div_ceil(SUBTICKS);
                self.contests.push(Contest { object, closes, claims: vec![act] });
            }
        }
        true
    }

    /// True if any was won.
    pub(super) fn decide_contests(&mut self, rules: &mut dyn ArenaRules) -> bool {
        let (tick, mut any) = (self.tick, false);
        for Contest { object, claims, .. } in
            self.contests.extract_if(.., |it| it.closes <= tick).collect::<Vec<_>>()
        {
            let standing =
                claims.iter().filter(|it| self.entity(it.by).and(self.entity(object)).is_some());
            let winner = standing.min_by_key(|claim| (claim.made, claim.by)).map(|claim| claim.by);
            for claim in claims {
                let outcome = match winner {
                    Some(winner) if winner == claim.by => ClaimOutcome::Won,
                    Some(_) => ClaimOutcome::Lost,
                    None => ClaimOutcome::Late,
                };
                self.answer(claim, object, outcome, tick);
            }
            if let Some((winner, entity)) = winner.zip(self.entity_mut(object)) {
                (entity.claimed_at, any) = (tick, true);
                rules.claimed(self, object, winner);
            }
        }
        any
    }

    fn refusal(&self, act: Act, object: EntityId, reach: f32) -> Option<ClaimOutcome> {
        // One answer for what is gone and what is out of sight, so that claims cannot probe for either.
        let in_view = act.command.is_none_or(|(seat, _)| self.sees(seat, object));
        let Some(object) =
            self.entity(object).filter(|it| in_view && act.known >= it.claimed_at * SUBTICKS)
        else {
            return Some(ClaimOutcome::Late);
        };
        let places = self.footprint_at(object, act.seen).into_iter().chain([object.footprint()]);
        let within =
            self.entity(act.by).map(|actor| Vec3::from(actor.position())).is_some_and(|from| {
                places.into_iter().any(|it| {
                    from.distance(it.position) <= reach
                        && self.ground.first_wall(from, it.position).is_none()
                })
            });
        (!within).then_some(ClaimOutcome::OutOfReach)
    }

    fn answer(&mut self, act: Act, object: EntityId, outcome: ClaimOutcome, contest: u32) {
        if let Some((seat, command)) = act.command {
            let answer =
                wire::ClaimAnswer { command, object: object.0, outcome: outcome.into(), contest };
            self.events.push((seat, arena_event::Body::Claim(answer)));
        }
    }
}
