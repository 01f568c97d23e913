//! Contested claims on an object. The claims are gathered for a short window, so that the player
//! who acted first wins, and not the one with the least lag.

use serde::{Deserialize, Serialize};
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{self, ClaimOutcome, arena_event};

use super::command::Act;
use super::entities::Entities;
use super::hits::HitTest;
use crate::{EntityId, SeatId};

/// The claims on one object, at most one by each entity.
#[derive(Serialize, Deserialize)]
pub(super) struct Contest {
    pub object: EntityId,
    /// The tick in which the contest is decided.
    closes: u32,
    claims: Vec<Act>,
}

impl Contest {
    /// The entity whose claim was made first, of those that still exist. The older wins a tie.
    pub fn winner(&self, entities: &Entities) -> Option<EntityId> {
        entities.get(self.object)?;
        let standing = self.claims.iter().filter(|claim| entities.get(claim.by).is_some());
        standing.min_by_key(|claim| (claim.made, claim.by)).map(|claim| claim.by)
    }

    /// The events that tell each client how its claim fared.
    pub fn answers(
        &self,
        winner: Option<EntityId>,
        tick: u32,
    ) -> impl Iterator<Item = (SeatId, arena_event::Body)> {
        self.claims.iter().filter_map(move |&claim| {
            let outcome = match winner {
                Some(winner) if winner == claim.by => ClaimOutcome::Won,
                Some(_) => ClaimOutcome::Lost,
                None => ClaimOutcome::Late,
            };
            answer(claim, self.object, outcome, tick)
        })
    }
}

/// The contests that are open.
#[derive(Serialize, Deserialize)]
pub(super) struct Claims {
    window_ticks: u32,
    contests: Vec<Contest>,
}

impl Claims {
    /// A contest stays open for `window` subticks, rounded up to whole ticks.
    pub fn new(window: u32) -> Self {
        Self { window_ticks: window.div_ceil(SUBTICKS), contests: Vec::new() }
    }

    /// Enters a claim in the object's contest, or opens one.
    pub fn add(&mut self, act: Act, object: EntityId, tick: u32) {
        match self.contests.iter_mut().find(|contest| contest.object == object) {
            Some(contest) if contest.claims.iter().any(|claim| claim.by == act.by) => {}
            Some(contest) => contest.claims.push(act),
            None => {
                let closes = tick + self.window_ticks;
                self.contests.push(Contest { object, closes, claims: vec![act] });
            }
        }
    }

    /// The claims of a seat's last player still count, but its next one is not told of them.
    pub fn forget_commands_of(&mut self, seat: SeatId) {
        for claim in self.contests.iter_mut().flat_map(|contest| &mut contest.claims) {
            claim.command.take_if(|(sender, _)| *sender == seat);
        }
    }

    pub fn take_closed(&mut self, tick: u32) -> Vec<Contest> {
        self.contests.extract_if(.., |contest| contest.closes <= tick).collect()
    }
}

/// Checks that a claim may enter a contest. `in_view` says whether the claimant sees the object.
pub(super) fn check(
    act: Act,
    object: EntityId,
    in_view: bool,
    reach: f32,
    hits: HitTest<'_>,
) -> Result<(), ClaimOutcome> {
    // An object that is gone and one that is out of view get the same answer, so that a client
    // cannot probe for either.
    let object = hits.entities.get(object).filter(|_| in_view).ok_or(ClaimOutcome::Late)?;
    if act.seen_unlimited < object.claimed_at * SUBTICKS {
        return Err(ClaimOutcome::Late);
    }
    hits.reaches(act, object, reach).then_some(()).ok_or(ClaimOutcome::OutOfReach)
}

/// The event that answers a claim, if a client made it. `contest` is the tick in which the contest
/// was decided, or 0 for a claim that entered none.
pub(super) fn answer(
    act: Act,
    object: EntityId,
    outcome: ClaimOutcome,
    contest: u32,
) -> Option<(SeatId, arena_event::Body)> {
    let (seat, command) = act.command?;
    let answer = wire::ClaimAnswer { command, object: object.0, outcome: outcome.into(), contest };
    Some((seat, arena_event::Body::Claim(answer)))
}

#[cfg(test)]
mod tests {
    use tickshard_space::Index;

    use super::*;

    #[test]
    fn the_earliest_claim_of_an_entity_that_still_exists_wins_when_the_window_closes() {
        let mut entities = Entities::new(Index::quadtree());
        let [object, slow, quick] = [(); 3].map(|()| entities.insert(Default::default(), 0));
        let act =
            |by, made| Act { by, seen: 0, made, seen_unlimited: 0, target: None, command: None };
        let mut claims = Claims::new(SUBTICKS + 1);
        claims.add(act(slow, 20), object, 1);
        claims.add(act(quick, 10), object, 2);
        claims.add(act(slow, 0), object, 2);
        assert!(claims.take_closed(2).is_empty());

        let contest = claims.take_closed(3).pop().unwrap();
        assert_eq!(contest.winner(&entities), Some(quick));
        entities.remove(quick);
        assert_eq!(contest.winner(&entities), Some(slow));
        entities.remove(object);
        assert_eq!(contest.winner(&entities), None);
    }
}
