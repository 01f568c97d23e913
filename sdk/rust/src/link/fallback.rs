//! The TCP stream that carries a link where UDP does not get through. This module decides when to
//! open one, and takes it from the server's challenge to the room's packets.

use std::time::Duration;

use prost::bytes::Bytes;
use tickshard_proto::limits::DATAGRAM_BYTES;
use tickshard_proto::wire::{self, End, EndReason, Reason, client_message, server_message};
use tickshard_proto::{Malformed, framing};

use crate::Time;
use crate::batches::BatchReader;

/// How long the server may take to send its challenge, and then again to send its first packet.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(125);
/// A room that has been rebuilt waits four times this long for its clients.
const MAX_BACKOFF: Duration = Duration::from_millis(500);

#[derive(Default)]
enum FallbackState {
    #[default]
    Closed,
    /// A connection is needed, and the game has yet to open it.
    Wanted,
    AwaitingChallenge,
    /// The challenge has come. It is not answered yet, since UDP may still recover.
    Challenged(Bytes),
    AwaitingFirstPacket,
    Established,
}

/// The TCP connection that a room's client falls back on when a network blocks UDP. It goes to the
/// same address and port.
///
/// After each round of `transmit`, open a new connection if [`reconnect`](Self::reconnect) says so,
/// and write [`outgoing`](Self::outgoing) to it. Pass what you read from it to the client's
/// `receive_stream`. If you ignore the stream, the client stays on UDP.
#[derive(Default)]
pub struct SecondStream {
    state: FallbackState,
    /// When the state began. In `Closed`, it is the earliest time for the next attempt.
    since: Time,
    /// The link has given up UDP for good.
    is_chosen: bool,
    /// Why the last attempt failed, and how many have failed in a row.
    last_failure: String,
    failures: u32,
    /// An attempt has failed before any server answered, and the link has yet to hear of that.
    was_unreachable: bool,
    reader: BatchReader,
    output: Vec<u8>,
}

impl SecondStream {
    /// Gives up UDP without waiting for it to fail.
    pub fn choose(&mut self) {
        self.is_chosen = true;
    }

    /// Whether UDP has been given up.
    pub fn is_chosen(&self) -> bool {
        self.is_chosen
    }

    /// Returns true when it is time to open a new connection, which replaces any earlier one.
    pub fn reconnect(&mut self, now: Time) -> bool {
        let is_wanted = matches!(self.state, FallbackState::Wanted);
        if is_wanted {
            (self.reader, self.output) = (BatchReader::default(), framing::opening());
            self.put(client_message::Body::AskChallenge(wire::AskChallenge {}));
            (self.state, self.since) = (FallbackState::AwaitingChallenge, now);
        }
        is_wanted
    }

    /// Whether the connection is still in use. Once it is not, you can close it.
    pub fn is_connected(&self) -> bool {
        !matches!(self.state, FallbackState::Closed | FallbackState::Wanted)
    }

    /// The bytes to write to the connection.
    pub fn outgoing(&self) -> &[u8] {
        &self.output
    }

    /// Drops the first `bytes` of [`outgoing`](Self::outgoing), which have been written.
    pub fn sent(&mut self, bytes: usize) {
        self.output.drain(..bytes.min(self.output.len()));
    }

    /// Tells the client that the connection has ended or failed.
    pub fn disconnected(&mut self, now: Time, detail: &str) {
        if self.is_connected() {
            // With no earlier failure the wait is zero, so a stream that worked is replaced at
            // once.
            let backoff = (FIRST_BACKOFF * ((1 << self.failures.min(8)) - 1)).min(MAX_BACKOFF);
            self.was_unreachable = matches!(self.state, FallbackState::AwaitingChallenge);
            (self.failures, self.last_failure) = (self.failures + 1, detail.into());
            self.close_until(now + backoff);
        }
    }

    pub(super) fn close_until(&mut self, next_attempt: Time) {
        self.output.clear();
        (self.state, self.since) = (FallbackState::Closed, next_attempt);
    }

    pub(super) fn take_unreachable(&mut self) -> bool {
        std::mem::take(&mut self.was_unreachable)
    }

    /// Why the last attempt failed. It is empty if none has failed since a stream last worked.
    pub(super) fn last_failure(&self) -> &str {
        &self.last_failure
    }

    /// Whether to queue more packets. Behind a full socket, they would be stale when they left.
    pub(super) fn is_writable(&self) -> bool {
        matches!(self.state, FallbackState::Established) && self.output.len() < DATAGRAM_BYTES
    }

    /// Asks for a connection while the room is silent, and drops one that is no longer needed or
    /// that does not answer.
    pub(super) fn update(&mut self, now: Time, is_silent: bool) {
        use FallbackState::{AwaitingChallenge, AwaitingFirstPacket, Closed, Established, Wanted};
        let is_needed = self.is_chosen || is_silent;
        match self.state {
            Closed if is_needed && now >= self.since => self.state = Wanted,
            Closed => {}
            _ if !is_needed => self.close_until(now),
            Established if is_silent => self.disconnected(now, "it went silent"),
            AwaitingChallenge | AwaitingFirstPacket if now - self.since > ANSWER_TIMEOUT => {
                self.disconnected(now, "no answer")
            }
            _ => {}
        }
    }

    /// Gives up UDP and returns the server's challenge, which the caller must answer. Unless the
    /// stream is already chosen, UDP first gets `udp_grace` from the challenge's arrival.
    pub(super) fn take_challenge(&mut self, now: Time, udp_grace: Duration) -> Option<Bytes> {
        let FallbackState::Challenged(challenge) = &self.state else { return None };
        let challenge =
            (self.is_chosen || now - self.since >= udp_grace).then(|| challenge.clone())?;
        (self.state, self.since, self.is_chosen) = (FallbackState::AwaitingFirstPacket, now, true);
        Some(challenge)
    }

    pub(super) fn put(&mut self, body: client_message::Body) {
        framing::put_as_batch(&mut self.output, body);
    }

    pub(super) fn receive(&mut self, bytes: &[u8]) {
        if self.is_connected() {
            self.reader.push(bytes);
        }
    }

    pub(super) fn next_batch(&mut self) -> Result<Option<wire::ServerBatch>, Malformed> {
        if self.is_connected() { self.reader.next_batch() } else { Ok(None) }
    }

    /// Handles one of the server's messages, and returns the link's packet if it is one. An error
    /// is a refusal that another stream would get too.
    pub(super) fn handle(
        &mut self,
        now: Time,
        body: server_message::Body,
    ) -> Result<Option<Bytes>, End> {
        use server_message::Body;
        match (&self.state, body) {
            (FallbackState::AwaitingChallenge, Body::Challenge(challenge)) => {
                (self.state, self.since) = (FallbackState::Challenged(challenge), now)
            }
            (
                FallbackState::AwaitingFirstPacket | FallbackState::Established,
                Body::Packet(packet),
            ) => {
                (self.state, self.failures) = (FallbackState::Established, 0);
                self.last_failure.clear();
                return Ok(Some(packet));
            }
            (_, Body::Closed(why)) => match final_reason(why.reason()) {
                Some(reason) => return Err(End::new(reason, why.detail)),
                None => self.disconnected(now, &why.detail),
            },
            _ => {}
        }
        Ok(None)
    }
}

/// Why the link ends when its stream is closed for `reason`, or `None` if a new stream may work.
fn final_reason(reason: Reason) -> Option<EndReason> {
    match reason {
        Reason::NotFound => Some(EndReason::BadToken),
        Reason::UnsupportedVersion => Some(EndReason::UnsupportedVersion),
        Reason::Malformed | Reason::TooLarge => Some(EndReason::Malformed),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use server_message::Body;

    use super::*;

    const GRACE: Duration = Duration::from_secs(1);

    fn at(millis: u64) -> Time {
        Time::ZERO + Duration::from_millis(millis)
    }

    /// A stream that was opened because the room went silent, and has had its challenge.
    fn challenged() -> SecondStream {
        let mut stream = SecondStream::default();
        stream.update(at(0), true);
        assert!(stream.reconnect(at(0)));
        assert_eq!(stream.handle(at(0), Body::Challenge("nonce".into())), Ok(None));
        stream
    }

    #[test]
    fn the_challenge_is_answered_only_after_udp_has_had_its_grace() {
        let mut stream = challenged();
        assert_eq!((stream.take_challenge(at(999), GRACE), stream.is_chosen()), (None, false));
        assert_eq!(stream.take_challenge(at(1000), GRACE), Some("nonce".into()));
        assert!(stream.is_chosen() && !stream.is_writable());
        assert_eq!(stream.handle(at(1000), Body::Packet("hi".into())), Ok(Some("hi".into())));
        assert!(stream.is_writable());
    }

    #[test]
    fn the_stream_is_dropped_if_udp_recovers_first() {
        let mut stream = challenged();
        stream.update(at(500), false);
        assert!(!stream.is_connected() && !stream.is_chosen() && stream.outgoing().is_empty());
    }

    #[test]
    fn failed_attempts_back_off_up_to_half_a_second() {
        let (mut stream, mut attempts) = (SecondStream::default(), Vec::new());
        for millis in 0..2000 {
            stream.update(at(millis), true);
            if stream.reconnect(at(millis)) {
                attempts.push(millis);
                stream.disconnected(at(millis), "refused");
            }
        }
        assert_eq!(attempts, [0, 1, 126, 501, 1001, 1501]);
        assert_eq!(stream.last_failure(), "refused");
    }

    #[test]
    fn only_a_refusal_that_would_recur_ends_the_link() {
        let closed = |reason| Body::Closed(wire::Refusal::new(reason, "why"));
        let ended = challenged().handle(at(0), closed(Reason::NotFound));
        assert_eq!(ended, Err(End::new(EndReason::BadToken, "why")));
        let mut stream = challenged();
        assert_eq!(stream.handle(at(0), closed(Reason::Overloaded)), Ok(None));
        assert!(!stream.is_connected());
    }
}
