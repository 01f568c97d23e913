//! The `[queues.NAME]` tables and `[teams]`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tickshard_proto::limits::ARENA_SEATS;

use super::rooms::RoomTypes;
use super::value::{Within, seconds, within};

/// The most players in a team, whoever has made it.
pub const TEAM_SIZE: usize = 10;
const SEATS: u32 = ARENA_SEATS as u32;
const NAME_BYTES: usize = 64;

/// A rating or a difference of two, in thousandths, so that all comparisons are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rating(pub i64);

impl Rating {
    pub const LIMIT: f64 = 1e9;

    /// Returns `None` for a number beyond the limit.
    pub fn new(number: f64) -> Option<Self> {
        (number.abs() <= Self::LIMIT).then(|| Self((number * 1000.0).round() as i64))
    }

    pub fn number(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

impl<'de> Deserialize<'de> for Rating {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let problem = || D::Error::custom("expected a number from -1000000000 to 1000000000");
        f64::deserialize(from).ok().and_then(Self::new).ok_or_else(problem)
    }
}

impl serde::Serialize for Rating {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_f64(self.number())
    }
}

#[derive(Clone, Default)]
pub struct Matchmaking {
    pub queues: BTreeMap<String, Arc<QueueSettings>>,
    pub teams: TeamSettings,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TeamSettings {
    pub by_players: bool,
    #[serde(deserialize_with = "within::<_, 2, { TEAM_SIZE as u32 }>")]
    pub max_size: u32,
}

impl Default for TeamSettings {
    fn default() -> Self {
        Self { by_players: false, max_size: TEAM_SIZE as u32 }
    }
}

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueSettings {
    /// The type of the queue's rooms.
    pub room: String,
    #[serde(deserialize_with = "within::<_, 1, SEATS>")]
    pub sides: u32,
    #[serde(deserialize_with = "within::<_, 1, SEATS>")]
    pub side_size: u32,
    /// The name of the signed attribute that is a player's rating.
    pub rating: Option<String>,
    pub default_rating: Option<Rating>,
    rating_window: Option<Rating>,
    widen_per_s: Option<Rating>,
    max_rating_window: Option<Rating>,
    pub equal: BTreeSet<String>,
    min_sides: Option<Within<1, SEATS>>,
    min_side_size: Option<Within<1, SEATS>>,
    smaller_after_s: Option<Within<0, 86_400>>,
    pub backfill: bool,
    accept_s: Option<Within<1, 600>>,
    #[serde(rename = "timeout_s", deserialize_with = "seconds")]
    pub timeout: Duration,
    #[serde(deserialize_with = "within::<_, 1, 10_000_000>")]
    pub max_entries: u32,
}

impl Default for QueueSettings {
    fn default() -> Self {
        Self {
            room: String::new(),
            sides: 2,
            side_size: 1,
            rating: None,
            default_rating: None,
            rating_window: None,
            widen_per_s: None,
            max_rating_window: None,
            equal: BTreeSet::new(),
            min_sides: None,
            min_side_size: None,
            smaller_after_s: None,
            backfill: false,
            accept_s: None,
            timeout: Duration::from_secs(300),
            max_entries: 200_000,
        }
    }
}

impl QueueSettings {
    /// The queue of a server that has no config.
    pub(super) fn demo() -> Self {
        let (rating, default_rating) = (Some("mmr".into()), Rating::new(1500.0));
        Self { room: "lockstep".into(), rating, default_rating, ..Self::default() }
    }

    /// How far apart the ratings of a match may be, for an entry that has `waited` this long. It
    /// grows in whole seconds.
    pub fn window(&self, waited: Duration) -> i64 {
        let first = self.rating_window.map_or(100_000, |window| window.0);
        let growth = self.widen_per_s.map_or(10_000, |step| step.0);
        let widest = self.max_rating_window.map_or(i64::MAX / 4, |window| window.0);
        let grown = first.saturating_add(growth.saturating_mul(waited.as_secs() as i64));
        if self.rating.is_some() { grown.min(widest) } else { 0 }
    }

    pub fn seats(&self) -> usize {
        (self.sides * self.side_size) as usize
    }

    pub fn min_sides(&self) -> u32 {
        self.min_sides.map_or(self.sides, |least| least.0)
    }

    pub fn min_side_size(&self) -> u32 {
        self.min_side_size.map_or(self.side_size, |least| least.0)
    }

    /// After how long an entry takes a smaller match, if the queue makes any.
    pub fn smaller_after(&self) -> Option<Duration> {
        let seconds = self.smaller_after_s.map_or(30, |seconds| seconds.0);
        self.min_sides.or(self.min_side_size).map(|_| Duration::from_secs(seconds.into()))
    }

    /// How long players have to accept a match, if they have to.
    pub fn accept_within(&self) -> Option<Duration> {
        self.accept_s.map(|seconds| Duration::from_secs(seconds.0.into()))
    }

    /// Returns a key whose value cannot be meant, given the others, and what is wrong with it.
    pub(super) fn contradiction(&self, rooms: &RoomTypes) -> Option<(&'static str, String)> {
        let Some(room) = rooms.get(&self.room) else {
            let known = Vec::from_iter(rooms.keys().cloned()).join(", ");
            return Some(("room", format!("expected one of the room types: {known}")));
        };
        let (seats, most) = (self.seats(), room.most_seats());
        if seats > most {
            let problem = format!("a match has {seats} players, and the room type seats {most}");
            return Some((if self.side_size == 1 { "sides" } else { "side_size" }, problem));
        }
        let about_ratings = [
            ("default_rating", self.default_rating.map(|_| Rating(0))),
            ("rating_window", self.rating_window),
            ("widen_per_s", self.widen_per_s),
            ("max_rating_window", self.max_rating_window),
        ];
        for (key, value) in about_ratings {
            match value {
                Some(_) if self.rating.is_none() => {
                    return Some((key, "the queue has no `rating`".into()));
                }
                Some(Rating(..0)) => return Some((key, "expected 0 or more".into())),
                _ => {}
            }
        }
        let is_narrower = self.max_rating_window.zip(self.rating_window);
        let waits_for_nothing = self.smaller_after_s.is_some() && self.smaller_after().is_none();
        let is_late = self.smaller_after().is_some_and(|after| after >= self.timeout);
        let checks = [
            (
                self.rating.as_ref().is_some_and(String::is_empty),
                "rating",
                "expected the name of a signed attribute",
            ),
            (
                is_narrower.is_some_and(|(widest, first)| widest < first),
                "max_rating_window",
                "expected at least `rating_window`",
            ),
            (self.min_sides() > self.sides, "min_sides", "expected at most `sides`"),
            (
                self.min_side_size() > self.side_size,
                "min_side_size",
                "expected at most `side_size`",
            ),
            (waits_for_nothing, "smaller_after_s", "set `min_side_size` or `min_sides` too"),
            (is_late, "timeout_s", "expected more than `smaller_after_s`, which is 30 by default"),
        ];
        let wrong = checks.into_iter().find(|(is_wrong, ..)| *is_wrong);
        let wrong = wrong.map(|(_, key, problem)| (key, problem));
        let wrong = wrong.or(equal_problem(&self.equal).map(|problem| ("equal", problem)));
        wrong.map(|(key, problem)| (key, problem.into()))
    }
}

/// A queue's name goes into paths and metrics.
pub(super) fn name_problem(name: &str) -> Option<&'static str> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    (!is_plain || !(1..=NAME_BYTES).contains(&name.len()))
        .then_some("expected a name of up to 64 letters, digits, `_` and `-`")
}

pub(super) fn equal_problem(names: &BTreeSet<String>) -> Option<&'static str> {
    (names.len() > 8 || names.iter().any(|name| !(1..=NAME_BYTES).contains(&name.len())))
        .then_some("expected up to 8 names, each of 1 to 64 bytes")
}
