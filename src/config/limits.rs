//! The `[limits]` table.

use std::time::Duration;

use serde::Deserialize;

use super::value::{seconds, within};
use crate::base::stats::Load;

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
