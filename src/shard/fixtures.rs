//! What the unit tests of several parts build on.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::Time;

use super::outbox::Outbox;
use super::streams::Streams;
use crate::config::Config;

pub fn config() -> Config {
    let toml = "[limits]\npending_streams_per_address = 2\n\
                [[scenes]]\nid = 1\nname = 'city'\nkind = 'main'";
    Config::from_toml(toml).unwrap()
}

pub fn streams() -> (Streams, Outbox) {
    (Streams::new(&config(), Arc::new(Duration::default)), Outbox::new(u64::MAX))
}

pub fn peer() -> SocketAddr {
    ([127, 0, 0, 1], 5000).into()
}

pub fn second(second: u64) -> Time {
    Time::ZERO + Duration::from_secs(second)
}
