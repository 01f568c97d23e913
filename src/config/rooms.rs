//! The settings of one type of room: those that every room has, and those of its kind.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tickshard_proto::limits::{ARENA_SEATS, ROOM_HZ, SEATS};
use tickshard_rules::engine::{DEFAULT_ATTACKER_FIRST, DEFAULT_CLAIM_WINDOW, DEFAULT_REWIND};
use tickshard_script::Script;

use super::game_settings::{GameSettings, SettingsTable};
use super::maps::Maps;
use super::matchmaking::equal_problem;
use super::scripts::RulesChoice;
use super::value::{Within, millis, seconds, seconds_or_zero, seconds_to_a_day, within};
use crate::base::stats::{ARENA_SEAT_LOAD, Load, SEAT_LOAD};
use crate::base::timing::TICK_HZ;

/// The most ticks that a room is played for. The wire has an arena's time in 256ths of a tick, in
/// 32 bits, and some ticks come after the end.
const MOST_TICKS: u64 = 16_000_000;

/// The settings of each type of room, by its name.
pub type RoomTypes = BTreeMap<String, Arc<RoomSettings>>;

/// This struct and those of the two kinds are all read from the same `[rooms.NAME]` table. Each
/// takes its own keys and ignores the rest; `room_table.rs` refuses the keys that do not belong.
#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct RoomSettings {
    #[serde(skip)]
    pub kind: RoomKind,
    /// These two choose the kind, and the rules that it then holds.
    pub(super) rules: Option<String>,
    pub(super) script: Option<String>,
    #[serde(deserialize_with = "within::<_, 1, ROOM_HZ>")]
    pub frame_hz: u32,
    #[serde(rename = "join_timeout_s", deserialize_with = "seconds")]
    pub join_timeout: Duration,
    #[serde(rename = "ready_timeout_s", deserialize_with = "seconds")]
    pub ready_timeout: Duration,
    #[serde(deserialize_with = "within::<_, 1, 64>")]
    pub min_ready_per_side: u32,
    pub rejoin: bool,
    #[serde(rename = "offline_after_s", deserialize_with = "seconds")]
    pub offline_after: Duration,
    #[serde(rename = "progress_timeout_s", deserialize_with = "seconds")]
    pub progress_timeout: Duration,
    /// Zero stands for none.
    #[serde(rename = "time_limit_s", deserialize_with = "seconds_to_a_day")]
    pub(super) time_limit: Duration,
    /// With none, the room has as many as its kind allows.
    pub(super) max_seats: Option<Within<1, { ARENA_SEATS as u32 }>>,
    pub start_with_first: bool,
    #[serde(rename = "empty_timeout_s", deserialize_with = "seconds_to_a_day")]
    pub empty_timeout: Duration,
    #[serde(deserialize_with = "within::<_, 0, 1000>")]
    pub spectators: u32,
    #[serde(rename = "spectator_delay_s", deserialize_with = "seconds_or_zero")]
    pub spectator_delay: Duration,
    #[serde(rename = "settle_timeout_s", deserialize_with = "seconds")]
    pub settle_timeout: Duration,
    /// The least that is allowed holds the loadouts of 64 seats.
    #[serde(deserialize_with = "within::<_, 512, 65_536>")]
    pub history_kib: u32,
    /// What clients may do with rooms of this type.
    pub drop_in: bool,
    pub listed: bool,
    pub private: bool,
    /// The rest is for those rooms. It names the values that all players of a room share.
    pub equal: BTreeSet<String>,
    #[serde(deserialize_with = "within::<_, 1, { ARENA_SEATS as u32 }>")]
    pub sides: u32,
    #[serde(deserialize_with = "within::<_, 1, 1_000_000>")]
    pub max_rooms: u32,
}

#[derive(Clone)]
pub enum RoomKind {
    Lockstep(Arc<LockstepSettings>),
    Arena(Arc<ArenaSettings>),
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct LockstepSettings {
    #[serde(skip)]
    pub referee: Option<RulesChoice>,
    #[serde(rename = "away_after_ms", deserialize_with = "millis::<_, 400, 60_000>")]
    pub away_after: Duration,
    #[serde(rename = "back_within_ms", deserialize_with = "millis::<_, 400, 60_000>")]
    pub back_within: Duration,
    pub host_across_sides: bool,
    #[serde(deserialize_with = "within::<_, 0, 64>")]
    pub monster_groups: u32,
    #[serde(rename = "check_every_frames", deserialize_with = "within::<_, 1, 3600>")]
    pub check_every: u32,
    /// With no list, every kind is allowed.
    pub(super) input_kinds: Option<BTreeSet<u32>>,
    #[serde(rename = "pause_budget_s", deserialize_with = "seconds_to_a_day")]
    pub pause_budget: Duration,
    #[serde(rename = "report_timeout_s", deserialize_with = "seconds")]
    pub report_timeout: Duration,
    #[serde(rename = "confirm_timeout_s", deserialize_with = "seconds")]
    pub confirm_timeout: Duration,
    /// It must hold the largest input, and keep a frame of 64 seats within one record.
    #[serde(deserialize_with = "within::<_, 528, 4096>")]
    pub seat_bytes_per_frame: u32,
}

#[derive(Clone, Deserialize)]
#[serde(default)]
pub struct ArenaSettings {
    #[serde(skip)]
    pub rules: RulesChoice,
    /// A running room takes each new version of its script.
    pub hot_reload: bool,
    /// The name of the type's map, which is empty if it has none.
    pub map: String,
    /// All maps of the config, since the rules may choose another.
    #[serde(skip)]
    pub maps: Arc<Maps>,
    #[serde(rename = "dropped_after_ms", deserialize_with = "millis::<_, 400, 60_000>")]
    pub dropped_after: Duration,
    #[serde(rename = "rewind_ms", deserialize_with = "millis::<_, 0, 1000>")]
    pub rewind: Duration,
    #[serde(rename = "claim_window_ms", deserialize_with = "millis::<_, 0, 1000>")]
    pub claim_window: Duration,
    pub attacker_first: bool,
    /// It must hold the largest head and entity, and fit a datagram beside an acknowledgement.
    #[serde(deserialize_with = "within::<_, 256, 1000>")]
    pub snapshot_bytes: u32,
    /// The type's own table, and what the rules get of it and of `[settings]`.
    pub(super) settings: SettingsTable,
    #[serde(skip)]
    pub game: GameSettings,
}

impl RoomSettings {
    /// How many ticks it takes to cover `span`.
    pub fn ticks(&self, span: Duration) -> u32 {
        (span.as_millis() as u64 * u64::from(self.frame_hz)).div_ceil(1000) as u32
    }

    /// The name of an arena's rules. A lockstep type has none.
    pub fn rules(&self) -> Option<&str> {
        if let RoomKind::Arena(arena) = &self.kind { Some(&arena.rules.name) } else { None }
    }

    /// The script of an arena's rules, or of a referee.
    pub fn script(&self) -> Option<&Arc<Script>> {
        match &self.kind {
            RoomKind::Lockstep(lockstep) => lockstep.referee.as_ref()?.script.as_ref(),
            RoomKind::Arena(arena) => arena.rules.script.as_ref(),
        }
    }

    /// The records in which a replay keeps the type's script or one of its maps, by its hash.
    pub fn replay_records(&self, hash: &[u8]) -> Option<bytes::Bytes> {
        let script = self.script().map(|script| (script.hash(), script.replay_records()));
        let maps = match &self.kind {
            RoomKind::Arena(own) => Some(&own.maps),
            RoomKind::Lockstep(_) => None,
        };
        let maps = maps
            .into_iter()
            .flat_map(|maps| maps.all())
            .map(|map| (&*map.hash, &map.replay_records));
        maps.chain(script)
            .find(|(own, _)| own.as_bytes() == hash)
            .map(|(_, records)| records.clone())
    }

    /// The rules of an arena whose rooms take each new version of its script.
    pub fn hot_rules(&self) -> Option<&RulesChoice> {
        let RoomKind::Arena(arena) = &self.kind else { return None };
        arena.hot_reload.then_some(&arena.rules)
    }

    /// The settings that an arena's rules read. A lockstep type has none.
    pub fn game(&self) -> Option<&GameSettings> {
        if let RoomKind::Arena(arena) = &self.kind { Some(&arena.game) } else { None }
    }

    /// How long a seat may lag or be silent before it stops counting as online.
    pub fn absent_after(&self) -> Duration {
        match &self.kind {
            RoomKind::Lockstep(lockstep) => lockstep.away_after,
            RoomKind::Arena(arena) => arena.dropped_after,
        }
    }

    /// How many seats can be in use at once.
    pub fn most_seats(&self) -> usize {
        self.max_seats.map_or(self.most_seats_of_kind(), |most| most.0 as usize)
    }

    pub fn most_seats_of_kind(&self) -> usize {
        if let RoomKind::Arena(_) = self.kind { ARENA_SEATS } else { SEATS }
    }

    /// For how long a room is played at most, even if its type has no time limit.
    pub fn time_limit(&self) -> Duration {
        let longest = || Duration::from_secs(MOST_TICKS / u64::from(self.frame_hz));
        if self.time_limit.is_zero() { longest() } else { self.time_limit }
    }

    /// What a room with so many seats usually costs.
    pub fn load(&self, seats: usize) -> Load {
        let each = if let RoomKind::Arena(_) = self.kind { ARENA_SEAT_LOAD } else { SEAT_LOAD };
        each * seats as Load * Load::from(self.frame_hz) / Load::from(TICK_HZ)
    }

    /// Returns a key whose value cannot be meant, given the others, and what is wrong with it.
    pub(super) fn contradiction(&self) -> Option<(&'static str, &'static str)> {
        if let Some(problem) = self.game().and_then(GameSettings::problem) {
            return Some(("settings", problem));
        } else if let Some(problem) = equal_problem(&self.equal) {
            return Some(("equal", problem));
        } else if self.sides as usize > self.most_seats() {
            return Some(("sides", "expected at most `max_seats`"));
        }
        let too_short = match &self.kind {
            RoomKind::Lockstep(own) if own.input_kinds.as_ref().is_some_and(BTreeSet::is_empty) => {
                let problem = "an empty list allows no input; leave the key out to allow all";
                return Some(("input_kinds", problem));
            }
            RoomKind::Lockstep(_) if self.most_seats() > SEATS => {
                return Some(("max_seats", "a lockstep room has at most 64 seats"));
            }
            RoomKind::Arena(own) if own.hot_reload && own.rules.script.is_none() => {
                return Some(("hot_reload", "only a `script` can be reloaded"));
            }
            RoomKind::Lockstep(_) => "expected at least `away_after_ms`",
            RoomKind::Arena(_) => "expected at least `dropped_after_ms`",
        };
        (self.offline_after < self.absent_after()).then_some(("offline_after_s", too_short))
    }
}

impl Default for RoomKind {
    fn default() -> Self {
        Self::Lockstep(Arc::default())
    }
}

impl LockstepSettings {
    pub fn allows(&self, input_kind: u32) -> bool {
        self.input_kinds.as_ref().is_none_or(|kinds| kinds.contains(&input_kind))
    }
}

impl Default for RoomSettings {
    fn default() -> Self {
        Self {
            kind: RoomKind::default(),
            rules: None,
            script: None,
            frame_hz: TICK_HZ,
            join_timeout: Duration::from_secs(120),
            ready_timeout: Duration::from_secs(30),
            min_ready_per_side: 1,
            rejoin: true,
            offline_after: Duration::from_secs(60),
            progress_timeout: Duration::from_secs(60),
            time_limit: Duration::from_secs(30 * 60),
            max_seats: None,
            start_with_first: false,
            empty_timeout: Duration::ZERO,
            spectators: 100,
            spectator_delay: Duration::from_secs(10),
            settle_timeout: Duration::from_secs(10),
            history_kib: 1024,
            drop_in: false,
            listed: false,
            private: false,
            equal: BTreeSet::new(),
            sides: 1,
            max_rooms: 10_000,
        }
    }
}

impl Default for LockstepSettings {
    fn default() -> Self {
        Self {
            referee: None,
            away_after: Duration::from_secs(5),
            back_within: Duration::from_millis(500),
            host_across_sides: false,
            monster_groups: 5,
            check_every: 30,
            input_kinds: None,
            pause_budget: Duration::from_secs(120),
            report_timeout: Duration::from_secs(10),
            confirm_timeout: Duration::from_secs(30),
            seat_bytes_per_frame: 600,
        }
    }
}

impl Default for ArenaSettings {
    fn default() -> Self {
        Self {
            rules: RulesChoice::default(),
            hot_reload: false,
            map: String::new(),
            maps: Arc::default(),
            dropped_after: Duration::from_secs(1),
            rewind: DEFAULT_REWIND,
            claim_window: DEFAULT_CLAIM_WINDOW,
            attacker_first: DEFAULT_ATTACKER_FIRST,
            snapshot_bytes: 340,
            settings: SettingsTable::default(),
            game: GameSettings::default(),
        }
    }
}
