//! Logins that wait while the store looks up where their players were last.

use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::Time;
use tickshard_proto::wire::{Reason, Refusal};

use super::logins::Applicant;
use super::{Spot, World};
use crate::channel::Identity;
use crate::timing::Timers;

/// After this a login is refused, since placing its player elsewhere would lose its position.
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Recalls {
    /// In the order in which they came, with when the first gives up.
    waiting: AHashMap<Identity, (Time, Vec<Applicant>)>,
    timeouts: Timers<Identity>,
    /// Those that the store has yet to be asked about.
    unasked: Vec<Identity>,
    under_way: bool,
}

impl Recalls {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

impl World {
    /// Whom to look up. They are to be answered with `FromStore::Recalled`.
    pub fn take_recalls(&mut self) -> Option<Vec<Identity>> {
        let Recalls { unasked, under_way, .. } = &mut self.recalls;
        (!unasked.is_empty() && !std::mem::replace(under_way, true))
            .then(|| std::mem::take(unasked))
    }

    pub(super) fn recall(&mut self, now: Time, identity: Identity, applicant: Applicant) {
        let Recalls { waiting, timeouts, unasked, .. } = &mut self.recalls;
        let (_, applicants) = waiting.entry(identity).or_insert_with(|| {
            timeouts.set(now + PATIENCE, identity);
            unasked.push(identity);
            (now + PATIENCE, Vec::new())
        });
        applicants.push(applicant);
    }

    pub(super) fn recalled(
        &mut self,
        now: Time,
        players: Vec<Identity>,
        spots: Result<Vec<Option<Spot>>, String>,
    ) {
        self.recalls.under_way = false;
        let Ok(spots) = spots.inspect_err(|error| tracing::error!(error, "cannot read the store"))
        else {
            return players.into_iter().for_each(|identity| self.give_up_recall(identity));
        };
        for (identity, spot) in players.into_iter().zip(spots) {
            // What has been remembered meanwhile is newer.
            if let Some(spot) = spot.filter(|_| !self.memories.knows(identity)) {
                self.memories.put_spot(identity, spot);
            }
            for applicant in self.recalls.waiting.remove(&identity).unwrap_or_default().1 {
                self.apply(now, identity, applicant);
            }
        }
    }

    pub(super) fn run_recalls(&mut self, now: Time) {
        let before = self.recalls.waiting.len();
        while let Some((due, identity)) = self.recalls.timeouts.take_due(now) {
            if self.recalls.waiting.get(&identity).is_some_and(|it| it.0 == due) {
                self.give_up_recall(identity);
            }
        }
        let Recalls { waiting, unasked, .. } = &mut self.recalls;
        if waiting.len() < before {
            unasked.retain(|identity| waiting.contains_key(identity));
        }
    }

    fn give_up_recall(&mut self, identity: Identity) {
        for applicant in self.recalls.waiting.remove(&identity).unwrap_or_default().1 {
            self.turn_down(
                applicant,
                Refusal::new(Reason::Overloaded, "the store does not answer; try again shortly"),
            );
        }
    }
}
