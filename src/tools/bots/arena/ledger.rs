//! One arena as its bots know it: what each was shown of every entity, and how their claims fared.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ahash::AHashMap;
use tickshard_client::arena::Position;
use tickshard_proto::{EntityId, Time};

use crate::tools::bots::impair::Impairment;
use crate::tools::bots::report::{Failures, Latencies};
use crate::tools::demo::flags::game::{Map, side_size};

/// Of each entity, the latest so many sightings are kept.
const SIGHTINGS: usize = 64;
/// How far apart two bots' clocks may be, beyond their network's jitter.
const CLOCK_ERROR: Duration = Duration::from_millis(15);

/// What the rooms of a run add up to.
#[derive(Default)]
pub struct Totals {
    pub shots: u64,
    pub on_target: u64,
    pub registered: u64,
    pub false_hits: u64,
    pub claims: u64,
    pub contested: u64,
    pub captures: u64,
    pub commands_dropped: u64,
    pub max_view: usize,
    pub misjudged: Failures,
    pub mismatches: Failures,
    pub ages: Latencies,
    pub rejoins: Latencies,
}

/// The public part of an entity at one of the room's times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sighting {
    pub time: Duration,
    pub position: Position,
    pub rest: [i32; 6],
}

/// A claim that took part in a contest.
#[derive(Clone, Copy)]
pub struct Claim {
    /// By the clock that all bots share.
    pub made: Time,
    /// From then until a snapshot showed that the room had it.
    pub answered_in: Duration,
    pub won: bool,
}

pub struct Ledger {
    pub map: Map,
    /// A tick, in seconds.
    pub step: f32,
    /// A contest may have been won by a bot of the rules', or one that has since vanished.
    pub has_strangers: bool,
    /// The quickest round trip. A claim whose answer took longer may have been held up by the rest, which earns no credit.
    quickest: Duration,
    tolerance: Duration,
    sightings: AHashMap<EntityId, VecDeque<Sighting>>,
    forgotten_until: Duration,
    /// By object and the time of the decision.
    contests: BTreeMap<(EntityId, Duration), Vec<Claim>>,
}

impl Ledger {
    pub fn new(sides: &[u32], network: Impairment, hz: u32) -> Self {
        let size = side_size(sides.iter().copied());
        Self {
            map: Map::new(size),
            step: 1.0 / hz as f32,
            has_strangers: 2 * size > sides.len(),
            quickest: 2 * network.delay.saturating_sub(network.jitter),
            tolerance: CLOCK_ERROR + network.jitter / 2,
            sightings: AHashMap::new(),
            forgotten_until: Duration::ZERO,
            contests: BTreeMap::new(),
        }
    }

    /// Holds what a bot has of an entity against what others had at that time. If the entity is moving,
    /// returns the room's time up to which the bot's position of it held.
    pub fn note(
        &mut self,
        id: EntityId,
        sighting: Sighting,
        totals: &mut Totals,
    ) -> Option<Duration> {
        if sighting.time > self.forgotten_until + Duration::from_secs(4) {
            self.forgotten_until = sighting.time - Duration::from_secs(2);
            self.sightings
                .retain(|_, known| known.back().is_some_and(|it| it.time > self.forgotten_until));
        }
        let known = self.sightings.entry(id).or_default();
        let index =
            known.binary_search_by_key(&sighting.time, |it| it.time).unwrap_or_else(|index| {
                known.insert(index, sighting);
                index
            });
        if known[index] != sighting {
            totals.mismatches.add(format_args!(
                "entity {id} is {sighting:?} to one bot, and {:?}",
                known[index]
            ));
            return None;
        }
        let held = known.range(index..).take_while(|it| it.position == sighting.position).count();
        let was_moving = index > 0 && known[index - 1].position != sighting.position;
        let until = (index + held < known.len() || held == 1 && was_moving)
            .then(|| known[index + held - 1].time);
        if known.len() > SIGHTINGS {
            known.pop_front();
        }
        until
    }

    pub fn claimed(&mut self, object: EntityId, decided: Duration, claim: Claim) {
        self.contests.entry((object, decided)).or_default().push(claim);
    }

    /// Judges this room's contests, once it is over.
    pub fn close(&self, totals: &mut Totals) {
        for (&(object, time), claims) in &self.contests {
            totals.contested += if claims.len() > 1 { claims.len() as u64 } else { 0 };
            let winners: Vec<_> = claims.iter().filter(|claim| claim.won).collect();
            let was_first = |winner: &Claim| {
                claims.iter().all(|claim| {
                    let held_up = claim.answered_in.saturating_sub(self.quickest);
                    claim.made + held_up + self.tolerance >= winner.made
                })
            };
            let problem = match winners[..] {
                [] if self.has_strangers => continue,
                [winner] if was_first(winner) => continue,
                [_] => "a later claim won",
                _ => "there was not exactly one winner",
            };
            totals.misjudged.add(format_args!("for entity {object} at {time:?}, {problem}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn ledger() -> Ledger {
        Ledger::new(&[0, 1, 0, 1, 0, 1], Impairment::default(), 30)
    }

    #[test]
    fn counts_a_later_claim_that_wins_and_any_number_of_winners_but_one() {
        for (claims, misjudged) in [
            (&[(0, 30, true), (40, 30, false)][..], 0),
            (&[(0, 20, false), (40, 30, true)], 1),
            (&[(0, 70, false), (90, 30, true)], 1),
            (&[(0, 90, false), (40, 30, true)], 0),
            (&[(0, 30, true), (0, 30, true)], 1),
            (&[(0, 30, false)], 1),
        ] {
            let (mut ledger, mut totals) = (ledger(), Totals::default());
            for &(made, answered_in, won) in claims {
                ledger.claimed(
                    EntityId(1),
                    ms(0),
                    Claim { made: Time::ZERO + ms(made), answered_in: ms(answered_in), won },
                );
            }
            ledger.close(&mut totals);
            assert_eq!(totals.misjudged.count, misjudged, "{claims:?}");
        }
    }

    #[test]
    fn counts_states_that_differ_and_dates_only_what_is_moving() {
        let (mut ledger, mut totals) = (ledger(), Totals::default());
        let seen = [(100, 1.0), (200, 1.0), (300, 2.0), (100, 1.0), (400, 2.0), (400, 3.0)].map(
            |(time, x)| {
                let sighting = Sighting { time: ms(time), position: [x, 0.0, 0.0], rest: [0; 6] };
                (
                    ledger.note(EntityId(1), sighting, &mut totals).map(|it| it.as_millis()),
                    totals.mismatches.count,
                )
            },
        );
        assert_eq!(seen[..5], [(None, 0), (None, 0), (Some(300), 0), (Some(200), 0), (None, 0)]);
        assert_eq!(seen[5].1, 1);
    }
}
