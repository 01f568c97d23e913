//! Estimates the round trip and the server's clock from the server's pings.

use std::collections::VecDeque;
use std::time::Duration;

use tickshard_proto::wire::Ping;

use crate::Time;

const SAMPLES: usize = 4;

/// Both estimates use the fastest of the last few pings, since a network only ever adds delay.
#[derive(Default)]
pub(super) struct ServerClock {
    /// The latest pings, each with its time of arrival.
    pings: VecDeque<(Ping, Time)>,
}

impl ServerClock {
    pub fn on_ping(&mut self, now: Time, ping: Ping) {
        self.pings.truncate(SAMPLES - 1);
        self.pings.push_front((ping, now));
    }

    /// The server measures the round trip. Its first ping has none yet, and says 0.
    pub fn round_trip(&self) -> Option<Duration> {
        let samples = self.pings.iter().map(|(ping, _)| ping.round_trip_us.into());
        samples.filter(|&micros| micros > 0).min().map(Duration::from_micros)
    }

    pub fn server_time(&self, now: Time) -> Option<Duration> {
        let estimate = |&(ping, arrived): &(Ping, Time)| {
            Duration::from_micros(ping.server_time_us) + (now - arrived)
        };
        Some(self.pings.iter().map(estimate).max()? + self.round_trip().unwrap_or_default() / 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn ping(server_ms: u64, round_trip_ms: u32) -> Ping {
        Ping { server_time_us: server_ms * 1000, round_trip_us: round_trip_ms * 1000 }
    }

    #[test]
    fn a_delayed_ping_changes_neither_estimate() {
        let mut clock = ServerClock::default();
        clock.on_ping(Time::ZERO, ping(5000, 0));
        assert_eq!(clock.round_trip(), None);
        clock.on_ping(Time::ZERO + ms(1000), ping(6000, 40));
        clock.on_ping(Time::ZERO + ms(2700), ping(7000, 900));
        assert_eq!(clock.round_trip(), Some(ms(40)));
        assert_eq!(clock.server_time(Time::ZERO + ms(3000)), Some(ms(8020)));
    }

    #[test]
    fn a_path_that_stays_slower_is_believed_after_four_pings() {
        let mut clock = ServerClock::default();
        let estimates = [40, 90, 90, 90, 90].map(|round_trip_ms| {
            clock.on_ping(Time::ZERO, ping(0, round_trip_ms));
            clock.round_trip().unwrap()
        });
        assert_eq!(estimates, [40, 40, 40, 40, 90].map(ms));
    }
}
