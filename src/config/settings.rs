//! The `[limits]` table and the `[rooms.NAME]` tables.

use std::time::Duration;

use serde::Deserialize;

use super::value::{seconds, within};

/// What one stream, one address and the whole server may take.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "within::<_, 1, 100_000>")]
    pub messages_per_s: u32,
    #[serde(deserialize_with = "within::<_, 8192, 100_000_000>")]
    pub bytes_per_s: u32,
    #[serde(deserialize_with = "within::<_, 1, 1_000_000>")]
    pub logins_per_address: u32,
    #[serde(deserialize_with = "within::<_, 64, 65_536>")]
    pub send_buffer_kib: u32,
    #[serde(rename = "slow_reader_s", deserialize_with = "seconds")]
    pub slow_reader: Duration,
    #[serde(deserialize_with = "within::<_, 1, 1_000_000>")]
    pub open_rooms: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            messages_per_s: 120,
            bytes_per_s: 64 * 1024,
            logins_per_address: 4096,
            send_buffer_kib: 512,
            slow_reader: Duration::from_secs(15),
            open_rooms: 10_000,
        }
    }
}

/// One type of lockstep room.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoomSettings {
    #[serde(deserialize_with = "within::<_, 1, 120>")]
    pub frame_hz: u32,
    #[serde(rename = "join_timeout_s", deserialize_with = "seconds")]
    pub join_timeout: Duration,
    #[serde(rename = "ready_timeout_s", deserialize_with = "seconds")]
    pub ready_timeout: Duration,
    #[serde(deserialize_with = "within::<_, 1, 64>")]
    pub min_ready_per_side: u32,
    #[serde(rename = "offline_after_s", deserialize_with = "seconds")]
    pub offline_after: Duration,
    #[serde(rename = "progress_timeout_s", deserialize_with = "seconds")]
    pub progress_timeout: Duration,
    #[serde(rename = "time_limit_s", deserialize_with = "seconds")]
    pub time_limit: Duration,
    #[serde(rename = "report_timeout_s", deserialize_with = "seconds")]
    pub report_timeout: Duration,
    #[serde(rename = "settle_timeout_s", deserialize_with = "seconds")]
    pub settle_timeout: Duration,
    /// At least the largest input, and at most what keeps a frame of 64 seats within a record.
    #[serde(deserialize_with = "within::<_, 520, 4096>")]
    pub seat_bytes_per_frame: u32,
    /// At least the loadouts of 64 seats.
    #[serde(deserialize_with = "within::<_, 512, 65_536>")]
    pub history_kib: u32,
}

impl Default for RoomSettings {
    fn default() -> Self {
        Self {
            frame_hz: crate::timing::TICK_HZ,
            join_timeout: Duration::from_secs(120),
            ready_timeout: Duration::from_secs(30),
            min_ready_per_side: 1,
            offline_after: Duration::from_secs(60),
            progress_timeout: Duration::from_secs(60),
            time_limit: Duration::from_secs(30 * 60),
            report_timeout: Duration::from_secs(10),
            settle_timeout: Duration::from_secs(10),
            seat_bytes_per_frame: 600,
            history_kib: 1024,
        }
    }
}
