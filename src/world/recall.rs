//! Logins that wait while the store looks up where their players were last, and in a cluster, where their zones are.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickshard_proto::wire::{Reason, Refusal, SeatNotice};
use tickshard_proto::{Time, ZoneId};

use super::logins::Applicant;
use super::{Home, Spot, World};
use crate::base::timing::Timers;
use crate::messages::Identity;

/// After this a login is refused, since placing its player elsewhere would lose its position.
const PATIENCE: Duration = Duration::from_secs(4);
/// Of each kind in one question.
const MOST_ASKED: usize = 1024;

/// A question for the store.
#[derive(Default)]
pub struct Recall {
    pub logins: Vec<Identity>,
    /// Those of the logins that this host does not have.
    pub zones: BTreeSet<ZoneId>,
    /// Players of whom only the bars and the seats are wanted.
    pub changed: Vec<Identity>,
}

/// A single host's store has only the spots.
#[derive(Default)]
pub struct Recalled {
    pub spots: BTreeMap<Identity, Spot>,
    pub homes: BTreeMap<ZoneId, Home>,
    /// For how much longer.
    pub bars: BTreeMap<Identity, Duration>,
    /// On other hosts.
    pub seats: BTreeMap<Identity, Vec<SeatNotice>>,
}

/// In the order in which they came, with when the first gives up.
type Waiting = BTreeMap<Identity, (Time, Vec<Applicant>)>;

#[derive(Default)]
pub struct Recalls {
    waiting: Waiting,
    timeouts: Timers<Identity>,
    /// Those that the store has yet to be asked about.
    unasked: BTreeSet<Identity>,
    pub changed: BTreeSet<Identity>,
    /// The store failed to answer about `changed`.
    is_stalled: bool,
    under_way: bool,
}

impl Recalls {
    pub fn awaited(&self) -> &Waiting {
        &self.waiting
    }

    pub fn is_idle(&self) -> bool {
        !self.under_way
    }

    pub fn ask_again(&mut self) {
        self.unasked.extend(self.waiting.keys());
        self.is_stalled = false;
    }
}

impl World {
    /// What to look up. It is to be answered with `FromStore::Recalled`.
    pub fn take_recall(&mut self) -> Option<Recall> {
        let may_ask = self.recalls.is_idle() && !self.is_ousted();
        let Recalls { unasked, changed, is_stalled, .. } = &mut self.recalls;
        if !may_ask || unasked.is_empty() && (changed.is_empty() || *is_stalled) {
            return None;
        }
        let [logins, changed] = [unasked, changed]
            .map(|it| Vec::from_iter(std::iter::from_fn(|| it.pop_first()).take(MOST_ASKED)));
        let zones = logins.iter().map(|it| it.zone).filter(|&zone| !self.has_zone(zone)).collect();
        self.recalls.under_way = true;
        Some(Recall { logins, zones, changed })
    }

    pub(super) fn recall(&mut self, now: Time, identity: Identity, applicant: Applicant) {
        let Recalls { waiting, timeouts, unasked, .. } = &mut self.recalls;
        let (_, applicants) = waiting.entry(identity).or_insert_with(|| {
            timeouts.set(now + PATIENCE, identity);
            unasked.insert(identity);
            (now + PATIENCE, Vec::new())
        });
        applicants.push(applicant);
    }

    pub(super) fn recalled(&mut self, now: Time, asked: Recall, answer: Result<Recalled, String>) {
        self.recalls.under_way = false;
        let Recalled { spots, homes, bars, mut seats } = match answer {
            Ok(recalled) => recalled,
            Err(error) => {
                if !std::mem::replace(&mut self.recalls.is_stalled, true) {
                    tracing::error!(error, "cannot read the store");
                }
                self.recalls.changed.extend(asked.changed);
                return asked
                    .logins
                    .into_iter()
                    .for_each(|identity| self.give_up_recall(now, identity));
            }
        };
        self.recalls.is_stalled = false;
        // The store has read nothing of these zones' players, even if one has come here since.
        let mut away = BTreeMap::new();
        for (zone, home) in homes {
            match home {
                Home::Here(teams) => self.adopt(zone, teams),
                home => _ = away.insert(zone, home),
            }
        }
        let here = asked.logins.iter().filter(|it| !away.contains_key(&it.zone));
        for identity in BTreeSet::from_iter(here.chain(&asked.changed).copied()) {
            self.catch_up(
                now,
                identity,
                bars.get(&identity).copied(),
                seats.remove(&identity).unwrap_or_default(),
            );
        }

        for identity in asked.logins {
            // What has been remembered meanwhile is newer.
            if let Some(&spot) = spots.get(&identity).filter(|_| !self.memories.knows(identity)) {
                self.memories.put_spot(identity, spot);
            }
            let Some((due, applicants)) = self.recalls.waiting.remove(&identity) else { continue };
            for applicant in applicants {
                match away.get(&identity.zone) {
                    None => self.apply(now, identity, applicant),
                    Some(_) if self.drain.is_some() => self.apply(now, identity, applicant),
                    // One with this address is this server's earlier run, which has the zone until its lease is taken.
                    Some(Home::There(host, address))
                        if !applicant.has_left(*host) && *address != self.rooms.server =>
                    {
                        self.refer(applicant, address.clone())
                    }
                    Some(_) => self
                        .recalls
                        .waiting
                        .entry(identity)
                        .or_insert((due, Vec::new()))
                        .1
                        .push(applicant),
                }
            }
        }
    }

    pub(super) fn run_recalls(&mut self, now: Time) {
        while let Some((due, identity)) = self.recalls.timeouts.take_due(now) {
            if self.recalls.waiting.get(&identity).is_some_and(|it| it.0 == due) {
                self.give_up_recall(now, identity);
            }
        }
    }

    fn give_up_recall(&mut self, now: Time, identity: Identity) {
        self.recalls.unasked.remove(&identity);
        let detail = match self.has_zone(identity.zone) || self.recalls.is_stalled {
            true => "the store does not answer; try again shortly",
            false => "the zone is between hosts; try again shortly",
        };
        for applicant in self.recalls.waiting.remove(&identity).unwrap_or_default().1 {
            match self.sends_all_on() {
                true => self.apply(now, identity, applicant),
                false => self.turn_down(applicant, Refusal::new(Reason::Overloaded, detail)),
            }
        }
    }

    /// A cluster's host that drains need know nothing of a login: the next host looks it up.
    pub fn sends_all_on(&self) -> bool {
        self.cluster.is_some() && self.drain.is_some()
    }
}
