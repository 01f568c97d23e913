//! The `[limits]`, `[replays]` and `[rooms.NAME]` tables.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use tickshard_proto::limits::{ARENA_SEATS, ROOM_HZ, SEATS};
use tickshard_proto::wire::ArenaSetup;

use super::value::{millis, seconds, seconds_or_none, within};
use crate::base::stats::{ARENA_SEAT_LOAD, Load, SEAT_LOAD};
use crate::base::timing::TICK_HZ;

/// What one stream, one address and the whole server may take.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "within::<_, 1, 100_000>")]
    pub messages_per_s: u32,
    #[serde(deserialize_with = "within::<_, 8192, 100_000_000>")]
    pub bytes_per_s: u32,
    #[serde(deserialize_with = "within::<_, 1, 1_000_000>")]
    pub pending_streams_per_address: u32,
    #[serde(deserialize_with = "within::<_, 1, 1000>")]
    pub tls_handshakes_per_tick: u32,
    #[serde(deserialize_with = "within::<_, 64, 65_536>")]
    pub send_buffer_kib: u32,
    #[serde(rename = "slow_reader_s", deserialize_with = "seconds")]
    pub slow_reader: Duration,
    #[serde(deserialize_with = "within::<_, 1, 1_000_000>")]
    pub open_rooms: u32,
    #[serde(deserialize_with = "within::<_, 1, 100>")]
    busy_percent: u32,
}

impl Limits {
    /// The load from which a shard takes no new players or rooms.
    pub fn load(&self) -> Load {
        Load::from(self.busy_percent) * 10_000
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            messages_per_s: 120,
            bytes_per_s: 64 * 1024,
            pending_streams_per_address: 4096,
            tls_handshakes_per_tick: 16,
            send_buffer_kib: 512,
            slow_reader: Duration::from_secs(15),
            open_rooms: 10_000,
            busy_percent: 80,
        }
    }
}

/// When the replays of ended rooms are removed.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(deserialize_with = "within::<_, 1, 36_500>")]
    pub keep_days: u32,
    #[serde(deserialize_with = "within::<_, 1, 100_000_000>")]
    pub total_mib: u32,
}

impl Default for Retention {
    fn default() -> Self {
        Self { keep_days: 7, total_mib: 10 * 1024 }
    }
}

const LOCKSTEP_KEYS: [&str; 11] = [
    "away_after_ms",
    "back_within_ms",
    "host_across_sides",
    "monster_groups",
    "input_kinds",
    "check_every_frames",
    "spectators",
    "spectator_delay_s",
    "report_timeout_s",
    "confirm_timeout_s",
    "seat_bytes_per_frame",
];
const ARENA_KEYS: [&str; 5] =
    ["dropped_after_ms", "rewind_ms", "claim_window_ms", "attacker_first", "snapshot_bytes"];

/// One type of room.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoomSettings {
    /// The keys that its table has.
    #[serde(skip)]
    pub(super) written: Vec<String>,
    /// With these it is an arena, and without them lockstep.
    pub rules: Option<String>,
    #[serde(deserialize_with = "within::<_, 1, ROOM_HZ>")]
    pub frame_hz: u32,
    #[serde(rename = "join_timeout_s", deserialize_with = "seconds")]
    pub join_timeout: Duration,
    #[serde(rename = "ready_timeout_s", deserialize_with = "seconds")]
    pub ready_timeout: Duration,
    #[serde(deserialize_with = "within::<_, 1, 64>")]
    pub min_ready_per_side: u32,
    #[serde(rename = "away_after_ms", deserialize_with = "millis::<_, 400, 60_000>")]
    pub away_after: Duration,
    #[serde(rename = "back_within_ms", deserialize_with = "millis::<_, 400, 60_000>")]
    pub back_within: Duration,
    pub rejoin: bool,
    pub host_across_sides: bool,
    #[serde(deserialize_with = "within::<_, 0, 64>")]
    pub monster_groups: u32,
    #[serde(rename = "check_every_frames", deserialize_with = "within::<_, 1, 3600>")]
    pub check_every: u32,
    /// `None` allows all.
    input_kinds: Option<BTreeSet<u32>>,
    #[serde(deserialize_with = "within::<_, 0, 1000>")]
    pub spectators: u32,
    #[serde(rename = "spectator_delay_s", deserialize_with = "seconds_or_none")]
    pub spectator_delay: Duration,
    #[serde(rename = "offline_after_s", deserialize_with = "seconds")]
    pub offline_after: Duration,
    #[serde(rename = "progress_timeout_s", deserialize_with = "seconds")]
    pub progress_timeout: Duration,
    #[serde(rename = "time_limit_s", deserialize_with = "seconds")]
    pub time_limit: Duration,
    #[serde(rename = "report_timeout_s", deserialize_with = "seconds")]
    pub report_timeout: Duration,
    #[serde(rename = "confirm_timeout_s", deserialize_with = "seconds")]
    pub confirm_timeout: Duration,
    #[serde(rename = "settle_timeout_s", deserialize_with = "seconds")]
    pub settle_timeout: Duration,
    /// At least the largest input, and at most what keeps a frame of 64 seats within a record.
    #[serde(deserialize_with = "within::<_, 528, 4096>")]
    pub seat_bytes_per_frame: u32,
    /// At least the loadouts of 64 seats.
    #[serde(deserialize_with = "within::<_, 512, 65_536>")]
    pub history_kib: u32,
    #[serde(rename = "dropped_after_ms", deserialize_with = "millis::<_, 400, 60_000>")]
    pub dropped_after: Duration,
    #[serde(rename = "rewind_ms", deserialize_with = "millis::<_, 0, 1000>")]
    pub rewind: Duration,
    #[serde(rename = "claim_window_ms", deserialize_with = "millis::<_, 0, 1000>")]
    pub claim_window: Duration,
    attacker_first: bool,
    /// At least the largest head and entity, and at most what fits a datagram beside an acknowledgement.
    #[serde(deserialize_with = "within::<_, 256, 1000>")]
    pub snapshot_bytes: u32,
}

impl RoomSettings {
    /// How many ticks it takes to cover `span`.
    pub fn ticks(&self, span: Duration) -> u32 {
        (span.as_millis() as u64 * u64::from(self.frame_hz)).div_ceil(1000) as u32
    }

    /// The key whose value cannot be meant, given the others and the kind of room, and why.
    pub(super) fn contradiction(&self) -> Option<(&str, &'static str)> {
        let (foreign, kind, (absent_after, too_short)) = match self.rules {
            Some(_) => (
                &LOCKSTEP_KEYS[..],
                "this key is for lockstep, and the type is an arena, by its `rules` or its name",
                (self.dropped_after, "expected at least `dropped_after_ms`"),
            ),
            None => (
                &ARENA_KEYS[..],
                "this key is for arenas, and the type is lockstep, since it has no `rules`",
                (self.away_after, "expected at least `away_after_ms`"),
            ),
        };
        if let Some(key) = self.written.iter().find(|key| foreign.contains(&key.as_str())) {
            Some((key, kind))
        } else if self.input_kinds.as_ref().is_some_and(BTreeSet::is_empty) {
            Some(("input_kinds", "an empty list allows no input; leave the key out to allow all"))
        } else {
            (self.offline_after < absent_after).then_some(("offline_after_s", too_short))
        }
    }

    /// The name of an arena's rules. A lockstep type has none.
    pub fn rules(&self) -> Option<&str> {
        self.rules.as_deref()
    }

    /// How long a seat may lag or be silent before it stops counting as online.
    #[allow(dead_code)]
    pub fn absent_after(&self) -> Duration {
        if self.rules.is_some() { self.dropped_after } else { self.away_after }
    }

    #[allow(dead_code)]
    pub fn most_spectators(&self) -> u32 {
        if self.rules.is_some() { 0 } else { self.spectators }
    }

    pub fn most_seats(&self) -> usize {
        if self.rules.is_some() { ARENA_SEATS } else { SEATS }
    }

    /// What a room with so many seats usually costs.
    pub fn load(&self, seats: usize) -> Load {
        let each = if self.rules.is_some() { ARENA_SEAT_LOAD } else { SEAT_LOAD };
        each * seats as Load * Load::from(self.frame_hz) / Load::from(TICK_HZ)
    }

    /// What of these bears on how an arena's rules run.
    pub fn arena_setup(&self) -> ArenaSetup {
        ArenaSetup {
            rules: self.rules.clone().unwrap_or_default(),
            rewind_ms: self.rewind.as_millis() as u32,
            claim_window_ms: self.claim_window.as_millis() as u32,
            attacker_first: self.attacker_first,
            ..ArenaSetup::default()
        }
    }

    pub fn allows(&self, input_kind: u32) -> bool {
        self.input_kinds.as_ref().is_none_or(|kinds| kinds.contains(&input_kind))
    }
}

impl Default for RoomSettings {
    fn default() -> Self {
        Self {
            frame_hz: TICK_HZ,
            join_timeout: Duration::from_secs(120),
            ready_timeout: Duration::from_secs(30),
            min_ready_per_side: 1,
            away_after: Duration::from_secs(5),
            back_within: Duration::from_millis(500),
            rejoin: true,
            host_across_sides: false,
            monster_groups: 5,
            check_every: 30,
            input_kinds: None,
            spectators: 100,
            spectator_delay: Duration::from_secs(10),
            offline_after: Duration::from_secs(60),
            progress_timeout: Duration::from_secs(60),
            time_limit: Duration::from_secs(30 * 60),
            report_timeout: Duration::from_secs(10),
            confirm_timeout: Duration::from_secs(30),
            settle_timeout: Duration::from_secs(10),
            seat_bytes_per_frame: 600,
            history_kib: 1024,
            rules: None,
            written: Vec::new(),
            dropped_after: Duration::from_secs(1),
            rewind: Duration::from_millis(250),
            claim_window: Duration::from_millis(100),
            attacker_first: true,
            snapshot_bytes: 340,
        }
    }
}
