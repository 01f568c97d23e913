//! The stream that carries a link where UDP does not get through: when to open one, and its challenge.

use std::time::Duration;

use prost::Message;
use prost::bytes::Bytes;
use tickshard_proto::limits::BATCH_BYTES;
use tickshard_proto::wire::{self, client_message, server_message};
use tickshard_proto::{Malformed, framing};

use crate::Time;

/// How long a stream may take to bring its challenge, and then its first packet.
const ATTEMPT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(125);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(super) enum State {
    Closed,
    /// The game has yet to open a connection.
    Wanted,
    Asking,
    Challenged(Bytes),
    Proving(Bytes),
    Carrying,
}

/// A room's client's way round a network that blocks UDP: a TCP connection to the same address.
///
/// After each round of `transmit`, open a new connection if [`reconnect`](Self::reconnect) says so, and write
/// [`outgoing`](Self::outgoing) to it. Pass what it reads to the client's `receive_stream`. A client
/// whose stream is ignored keeps to UDP.
pub struct SecondStream {
    pub(super) state: State,
    /// When the state began; or if that is `Closed`, until when it lasts at least.
    pub(super) since: Time,
    /// The link has given UDP up.
    pub(super) is_chosen: bool,
    /// Why the last attempt failed, and how many have in a row.
    pub(super) failure: String,
    failures: u32,
    input: Vec<u8>,
    read: usize,
    output: Vec<u8>,
}

impl SecondStream {
    pub(super) fn new(now: Time) -> Self {
        let (failure, input, output) = Default::default();
        Self {
            state: State::Closed,
            since: now,
            is_chosen: false,
            failure,
            failures: 0,
            input,
            read: 0,
            output,
        }
    }

    /// Gives UDP up without waiting for it to fail.
    pub fn choose(&mut self) {
        self.is_chosen = true;
    }

    /// Whether UDP has been given up.
    pub fn is_chosen(&self) -> bool {
        self.is_chosen
    }

    /// True when it is time to open a new connection, in place of any before.
    pub fn reconnect(&mut self, now: Time) -> bool {
        let is_wanted = matches!(self.state, State::Wanted);
        if is_wanted {
            (self.input, self.read, self.output) = (Vec::new(), 0, framing::opening());
            self.put(client_message::Body::AskChallenge(wire::AskChallenge {}));
            self.enter(now, State::Asking);
        }
        is_wanted
    }

    /// False once the connection is of no more use, and can be closed.
    pub fn is_connected(&self) -> bool {
        !matches!(self.state, State::Closed | State::Wanted)
    }

    /// The bytes to write to the connection.
    pub fn outgoing(&self) -> &[u8] {
        &self.output
    }

    /// Drops the first `bytes` of [`outgoing`](Self::outgoing), which have been written.
    pub fn sent(&mut self, bytes: usize) {
        self.output.drain(..bytes.min(self.output.len()));
    }

    /// Says that the connection has ended or failed.
    pub fn disconnected(&mut self, now: Time, detail: &str) {
        if self.is_connected() {
            // A stream that worked is replaced at once.
            let pause = (FIRST_PAUSE * ((1 << self.failures.min(8)) - 1)).min(LONGEST_PAUSE);
            (self.failures, self.failure) = (self.failures + 1, detail.into());
            self.enter(now + pause, State::Closed);
        }
    }

    pub(super) fn enter(&mut self, now: Time, state: State) {
        match state {
            State::Carrying => (self.failures, self.failure) = (0, String::new()),
            State::Closed => self.output.clear(),
            _ => {}
        }
        (self.state, self.since) = (state, now);
    }

    /// Asks for a connection, or gives one up, by whether the room has gone silent.
    pub(super) fn update(&mut self, now: Time, is_silent: bool) {
        match self.state {
            State::Closed if now >= self.since && (self.is_chosen || is_silent) => {
                self.state = State::Wanted
            }
            State::Closed => {}
            _ if !self.is_chosen && !is_silent => self.enter(now, State::Closed),
            State::Carrying if is_silent => self.disconnected(now, "it went silent"),
            State::Asking | State::Proving(_) if now - self.since > ATTEMPT => {
                self.disconnected(now, "no answer")
            }
            _ => {}
        }
    }

    pub(super) fn put(&mut self, body: client_message::Body) {
        framing::put_alone(&mut self.output, body);
    }

    pub(super) fn receive(&mut self, bytes: &[u8]) {
        if self.is_connected() {
            self.input.drain(..std::mem::take(&mut self.read));
            self.input.extend_from_slice(bytes);
        }
    }

    /// The messages of the next whole batch.
    pub(super) fn next_batch(&mut self) -> Result<Option<Vec<server_message::Body>>, Malformed> {
        let unread = if self.is_connected() { &self.input[self.read..] } else { &[] };
        let Some(body) = framing::find(unread, BATCH_BYTES).or(Err(Malformed("length")))? else {
            return Ok(None);
        };
        self.read += body.end;
        let batch = wire::ServerBatch::decode(&unread[body]).or(Err(Malformed("batch")))?;
        Ok(Some(batch.messages.into_iter().filter_map(|message| message.body).collect()))
    }
}
