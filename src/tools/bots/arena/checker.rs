//! Checks one arena. All bots must be shown the same state of an entity at the same time, and of
//! several claims on one object, the one that was made first must win.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use ahash::AHashMap;
use tickshard_client::arena::Position;
use tickshard_proto::{EntityId, Time};

use super::pitch::Pitch;
use crate::config::RoomSettings;
use crate::tools::bots::impair::Impairment;
use crate::tools::bots::report::{Failures, Latencies};
use crate::tools::demo::flags::game::side_size;

/// This many of the latest observations are kept for each entity.
const MAX_OBSERVATIONS: usize = 64;
/// How far apart two bots' clocks may be, beyond their network's jitter.
const CLOCK_ERROR: Duration = Duration::from_millis(15);

/// The sums over all rooms of a run.
#[derive(Default)]
pub struct ArenaTotals {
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
pub struct Observation {
    pub time: Duration,
    pub position: Position,
    pub public_values: [i32; 6],
}

/// A claim that took part in a contest.
#[derive(Clone, Copy)]
pub struct ContestedClaim {
    /// When the claim was made, by the clock that all bots share.
    pub made: Time,
    /// The time from then until a snapshot showed that the room had the claim.
    pub answered_in: Duration,
    pub won: bool,
}

pub struct ArenaChecker {
    pub pitch: Pitch,
    /// The length of a tick, in seconds.
    pub step: f32,
    /// A contest may have been won by a claim that this checker never hears of: that of a bot which
    /// the rules run, or of one that has vanished since.
    pub has_unknown_claims: bool,
    /// The room has one once it has a result.
    pub last_tick: Option<u32>,
    /// The shortest possible round trip. If a claim's answer took longer, the claim may have been
    /// delayed by the difference, and the room does not make up for that delay.
    min_round_trip: Duration,
    tolerance: Duration,
    observations: AHashMap<EntityId, VecDeque<Observation>>,
    forgotten_until: Duration,
    /// The claims of each contest, by its object and the time of its decision.
    contests: BTreeMap<(EntityId, Duration), Vec<ContestedClaim>>,
    /// Each wrong prediction, with the tick of the snapshot that showed it.
    mispredictions: Vec<(u32, String)>,
}

impl ArenaChecker {
    pub fn new(sides: &[u32], network: Impairment, settings: &RoomSettings) -> Self {
        let size = side_size(sides.iter().copied());
        Self {
            pitch: Pitch::new(settings, size),
            step: 1.0 / settings.frame_hz as f32,
            has_unknown_claims: 2 * size > sides.len(),
            last_tick: None,
            min_round_trip: 2 * network.delay.saturating_sub(network.jitter),
            tolerance: CLOCK_ERROR + network.jitter / 2,
            observations: AHashMap::new(),
            forgotten_until: Duration::ZERO,
            contests: BTreeMap::new(),
            mispredictions: Vec::new(),
        }
    }

    /// Checks what one bot has of an entity against what the others had for the same time. If the
    /// entity is moving, it returns the room's time until which this position was still current.
    pub fn observe(
        &mut self,
        id: EntityId,
        observed: Observation,
        totals: &mut ArenaTotals,
    ) -> Option<Duration> {
        if observed.time > self.forgotten_until + Duration::from_secs(4) {
            self.forgotten_until = observed.time - Duration::from_secs(2);
            let is_recent = |seen: &Observation| seen.time > self.forgotten_until;
            self.observations.retain(|_, known| known.back().is_some_and(is_recent));
        }
        let known = self.observations.entry(id).or_default();
        // It is nearly always among the newest, where a binary search would look last.
        let index = known.iter().rposition(|seen| seen.time < observed.time).map_or(0, |at| at + 1);
        if known.get(index).is_none_or(|seen| seen.time != observed.time) {
            known.insert(index, observed);
        } else if known[index] != observed {
            let first = known[index];
            totals
                .mismatches
                .add(format_args!("entity {id} is {observed:?} to one bot, and {first:?}"));
            return None;
        }
        let held =
            known.range(index..).take_while(|seen| seen.position == observed.position).count();
        let was_moving = index > 0 && known[index - 1].position != observed.position;
        let until = (index + held < known.len() || held == 1 && was_moving)
            .then(|| known[index + held - 1].time);
        if known.len() > MAX_OBSERVATIONS {
            known.pop_front();
        }
        until
    }

    pub fn on_claim(&mut self, object: EntityId, decided: Duration, claim: ContestedClaim) {
        self.contests.entry((object, decided)).or_default().push(claim);
    }

    pub fn on_misprediction(&mut self, tick: u32, problem: String) {
        self.mispredictions.push((tick, problem));
    }

    /// Checks this room's predictions and contests, once the room has ended.
    pub fn finish(&self, totals: &mut ArenaTotals) {
        // From its last tick on, a room counts commands without applying them. A bot can be shown
        // that before it hears of the end, if the store is slow or older events are on their way.
        let was_running = |tick: u32| self.last_tick.is_none_or(|last| tick < last);
        for (tick, problem) in self.mispredictions.iter().filter(|(tick, _)| was_running(*tick)) {
            totals.mismatches.add(format_args!("at tick {tick}, {problem}"));
        }
        for (&(object, time), claims) in &self.contests {
            totals.contested += if claims.len() > 1 { claims.len() as u64 } else { 0 };
            let winners: Vec<_> = claims.iter().filter(|claim| claim.won).collect();
            let was_first = |winner: &ContestedClaim| {
                claims.iter().all(|claim| {
                    let delay = claim.answered_in.saturating_sub(self.min_round_trip);
                    claim.made + delay + self.tolerance >= winner.made
                })
            };
            let problem = match winners[..] {
                [] if self.has_unknown_claims => continue,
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

    fn checker() -> ArenaChecker {
        let config = crate::Config::default().bind_rules(&crate::demo_rules()).unwrap();
        ArenaChecker::new(&[0, 1, 0, 1, 0, 1], Impairment::default(), &config.rooms["arena"])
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
            let (mut checker, mut totals) = (checker(), ArenaTotals::default());
            for &(made, answered_in, won) in claims {
                checker.on_claim(
                    EntityId(1),
                    ms(0),
                    ContestedClaim {
                        made: Time::ZERO + ms(made),
                        answered_in: ms(answered_in),
                        won,
                    },
                );
            }
            checker.finish(&mut totals);
            assert_eq!(totals.misjudged.count, misjudged, "{claims:?}");
        }
    }

    #[test]
    fn counts_wrong_predictions_only_before_the_last_tick() {
        let (mut checker, mut totals) = (checker(), ArenaTotals::default());
        (99..=101).for_each(|tick| checker.on_misprediction(tick, "it was wrong".into()));
        checker.last_tick = Some(100);
        checker.finish(&mut totals);
        assert_eq!(totals.mismatches.count, 1);
        assert_eq!(totals.mismatches.first.unwrap(), "at tick 99, it was wrong");
    }

    #[test]
    fn counts_states_that_differ_and_dates_only_what_is_moving() {
        let (mut checker, mut totals) = (checker(), ArenaTotals::default());
        let seen = [(100, 1.0), (200, 1.0), (300, 2.0), (100, 1.0), (400, 2.0), (400, 3.0)].map(
            |(time, x)| {
                let observed =
                    Observation { time: ms(time), position: [x, 0.0, 0.0], public_values: [0; 6] };
                (
                    checker
                        .observe(EntityId(1), observed, &mut totals)
                        .map(|time| time.as_millis()),
                    totals.mismatches.count,
                )
            },
        );
        assert_eq!(seen[..5], [(None, 0), (None, 0), (Some(300), 0), (Some(200), 0), (None, 0)]);
        assert_eq!(seen[5].1, 1);
    }
}
