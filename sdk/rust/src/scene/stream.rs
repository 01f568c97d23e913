//! The life cycle of a scene's stream, and its outgoing bytes. It notices a silent server, and
//! decides when to reconnect and when to give up.

use std::time::Duration;

use tickshard_proto::framing;
use tickshard_proto::wire::{Reason, client_message, server_message};

use crate::{Error, Time};

/// The server pings every 10 s, so this much silence means that it is gone.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The server sends no ping while the game loads a map, and allows 60 s for that.
const LOADING_TIMEOUT: Duration = Duration::from_secs(90);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
/// The server may take 30 s to notice a drop, and then keeps the player for 15 s more.
const RESUME_TIMEOUT: Duration = Duration::from_secs(45);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(2);
/// Calls fail with [`Error::Backlog`] while this much has yet to be sent.
const MAX_OUTPUT_BYTES: usize = 128 * 1024;

/// `attempts` counts the connections that were opened since the stream was lost, at `lost_at`.
#[derive(Clone, Copy)]
enum StreamState {
    Open,
    /// There is no connection, and the next is due at `until`.
    BackingOff {
        lost_at: Time,
        attempts: u32,
        until: Time,
    },
    /// A new connection waits for the answer to its login.
    Reconnecting {
        lost_at: Time,
        attempts: u32,
    },
    Closed,
}

pub(super) struct SceneStream {
    state: StreamState,
    output: Vec<u8>,
    last_heard: Time,
    /// This is true from a placement until the next ping.
    is_loading: bool,
}

impl SceneStream {
    pub fn new(now: Time) -> Self {
        let output = framing::opening();
        Self { state: StreamState::Open, output, last_heard: now, is_loading: false }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, StreamState::Open)
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.state, StreamState::Open | StreamState::Reconnecting { .. })
    }

    /// Checks that the game may send something now.
    pub fn check_writable(&self) -> Result<(), Error> {
        self.check_unclosed()?;
        match self.state {
            StreamState::Open if self.output.len() >= MAX_OUTPUT_BYTES => Err(Error::Backlog),
            StreamState::Open => Ok(()),
            _ => Err(Error::OutOfTurn("the stream is lost, and being resumed")),
        }
    }

    pub fn check_unclosed(&self) -> Result<(), Error> {
        match self.state {
            StreamState::Closed => Err(Error::OutOfTurn("the stream is closed")),
            _ => Ok(()),
        }
    }

    /// Queues a message, whatever the backlog. With no connection, the message is dropped.
    pub fn put(&mut self, body: client_message::Body) {
        if self.is_connected() {
            framing::put_as_batch(&mut self.output, body);
        }
    }

    pub fn outgoing(&self) -> &[u8] {
        &self.output
    }

    pub fn sent(&mut self, bytes: usize) {
        self.output.drain(..bytes.min(self.output.len()));
    }

    pub fn on_bytes(&mut self, now: Time) {
        self.last_heard = now;
    }

    /// Notes a message from the server. A placement is what completes a reconnection.
    pub fn on_message(&mut self, body: &server_message::Body) {
        match body {
            server_message::Body::Placed(_) => {
                (self.state, self.is_loading) = (StreamState::Open, true)
            }
            server_message::Body::Ping(_) => self.is_loading = false,
            _ => {}
        }
    }

    pub fn has_timed_out(&self, now: Time) -> bool {
        let timeout = if self.is_loading { LOADING_TIMEOUT } else { IDLE_TIMEOUT };
        now - self.last_heard > if self.is_open() { timeout } else { ATTEMPT_TIMEOUT }
    }

    /// Abandons the connection, and has the next one opened at once.
    pub fn restart(&mut self, now: Time) {
        self.output.clear();
        self.state = StreamState::BackingOff { lost_at: now, attempts: 0, until: now };
    }

    /// Schedules a new connection after this one was lost for `reason`. Returns false if another
    /// attempt cannot succeed; the caller must then close the stream.
    pub fn retry(&mut self, now: Time, reason: Reason, credential: &[u8]) -> bool {
        use Reason::{Disconnected, Overloaded, RateLimited, SlowReader, TimedOut};
        let is_transient = matches!(reason, Disconnected | TimedOut | SlowReader | Overloaded);
        let StreamState::Reconnecting { lost_at, attempts } = self.state else {
            self.restart(now);
            return is_transient;
        };
        self.output.clear();
        let until = now + backoff(attempts, credential);
        self.state = StreamState::BackingOff { lost_at, attempts, until };
        // When many clients reconnect at once, the server may limit the rate of connections.
        (is_transient || reason == RateLimited) && now - lost_at < RESUME_TIMEOUT
    }

    /// Begins a new connection if one is due, and returns the number of this attempt, from 1.
    pub fn reconnect(&mut self, now: Time) -> Option<u32> {
        match self.state {
            StreamState::BackingOff { lost_at, attempts, until } if now >= until => {
                self.state = StreamState::Reconnecting { lost_at, attempts: attempts + 1 };
                (self.output, self.last_heard) = (framing::opening(), now);
                Some(attempts + 1)
            }
            _ => None,
        }
    }

    /// Closes the stream for good. Returns false if it was closed already.
    pub fn close(&mut self) -> bool {
        self.output.clear();
        !matches!(std::mem::replace(&mut self.state, StreamState::Closed), StreamState::Closed)
    }
}

/// The wait after this many failed attempts: exponential, and between half and all of its nominal
/// length. The jitter comes from the credential, which is random, so clients that were dropped
/// together do not return together.
fn backoff(attempts: u32, credential: &[u8]) -> Duration {
    let nominal = (FIRST_BACKOFF * (1 << attempts.saturating_sub(1).min(8))).min(MAX_BACKOFF);
    let hash = |sum: u8, byte: &u8| sum.wrapping_mul(31).wrapping_add(*byte);
    nominal / 2 + nominal * u32::from(credential.iter().fold(attempts as u8, hash)) / 512
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> Time {
        Time::ZERO + Duration::from_secs(seconds)
    }

    #[test]
    fn a_lost_stream_is_tried_again_at_once_and_then_for_45_seconds() {
        let mut stream = SceneStream::new(at(0));
        assert!(stream.retry(at(0), Reason::Disconnected, b"token"));
        assert!(!stream.is_connected() && stream.check_writable().is_err());
        assert_eq!(stream.reconnect(at(0)), Some(1));
        assert!(stream.retry(at(40), Reason::TimedOut, b"token"));
        assert_eq!([at(40), at(41)].map(|now| stream.reconnect(now)), [None, Some(2)]);
        assert!(!stream.retry(at(45), Reason::TimedOut, b"token"));
        assert_eq!([stream.close(), stream.close()], [true, false]);
    }

    #[test]
    fn a_rate_limit_is_worth_another_attempt_only_while_reconnecting() {
        assert!(!SceneStream::new(at(0)).retry(at(0), Reason::RateLimited, b"token"));
        let mut stream = SceneStream::new(at(0));
        stream.restart(at(0));
        stream.reconnect(at(0));
        assert!(stream.retry(at(0), Reason::RateLimited, b"token"));
    }

    #[test]
    fn the_server_may_be_silent_for_longer_while_the_game_loads() {
        let mut stream = SceneStream::new(at(0));
        stream.on_message(&server_message::Body::Placed(Default::default()));
        assert_eq!([90, 91].map(|seconds| stream.has_timed_out(at(seconds))), [false, true]);
        stream.on_message(&server_message::Body::Ping(Default::default()));
        assert_eq!([30, 31].map(|seconds| stream.has_timed_out(at(seconds))), [false, true]);
    }

    #[test]
    fn the_backoff_doubles_up_to_its_limit_and_differs_between_clients() {
        for (attempts, millis) in [(1, 250), (2, 500), (4, 2000), (99, 2000)] {
            let nominal = Duration::from_millis(millis);
            let waits = [b"a", b"z"].map(|credential| backoff(attempts, credential));
            assert!(waits.iter().all(|wait| (nominal / 2..nominal).contains(wait)), "{waits:?}");
            assert_ne!(waits[0], waits[1]);
        }
    }
}
