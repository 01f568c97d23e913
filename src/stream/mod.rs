//! The server's end of a stream: framing, rate limits, pings, and the bytes waiting each way.
//!
//! A state machine with no socket or clock. It is one value, so that it can change shard whole.

use std::net::SocketAddr;
use std::time::Duration;

use prost::Message;
use tickshard_proto::framing::{self, MAGIC};
use tickshard_proto::wire::{self, Reason, Refusal, server_message};
use tickshard_proto::{Time, VERSION};

use crate::config::Limits;
use crate::timing::{Bucket, Rate};

const PING_PERIOD: Duration = Duration::from_secs(10);
/// The second ping comes early, since it brings the client its first round trip.
const SECOND_PING: Duration = Duration::from_secs(1);
/// A stream may save up this many seconds of its rates, for the burst that follows a stall.
const BURST_SECONDS: u32 = 10;
/// A buffer that a burst has grown past this is given back once it is empty.
const KEPT_BYTES: usize = 2048;

pub struct Stream {
    peer: SocketAddr,
    /// The magic and version have been read.
    opened: bool,
    input: Vec<u8>,
    /// How much of `input` has been read.
    read: usize,
    output: Vec<u8>,
    /// Since when the socket has not been taking all of `output`.
    behind_since: Option<Time>,
    heard: Time,
    messages: Bucket,
    bytes: Bucket,
    next_ping: Option<Time>,
    round_trip: Duration,
    /// How many of its logins have been refused.
    pub refusals: u32,
}

impl Stream {
    pub fn new(now: Time, peer: SocketAddr) -> Self {
        Self {
            peer,
            opened: false,
            input: Vec::new(),
            read: 0,
            output: Vec::new(),
            behind_since: None,
            heard: now,
            messages: Bucket::default(),
            bytes: Bucket::default(),
            next_ping: None,
            round_trip: Duration::ZERO,
            refusals: 0,
        }
    }

    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    /// When the last byte came.
    pub fn heard(&self) -> Time {
        self.heard
    }

    /// Takes bytes from the socket, unless they are over the rate.
    pub fn receive(&mut self, now: Time, bytes: &[u8], limits: &Limits) -> Result<(), Refusal> {
        spend(&mut self.bytes, now, bytes.len(), limits.bytes_per_s, "bytes")?;
        self.heard = now;
        self.input.drain(..std::mem::take(&mut self.read));
        self.input.extend_from_slice(bytes);
        Ok(())
    }

    /// Decodes the next batch into `batch`, if all of it has come.
    pub fn next_batch(
        &mut self,
        now: Time,
        max_bytes: usize,
        limits: &Limits,
        batch: &mut wire::ClientBatch,
    ) -> Result<bool, Refusal> {
        if !self.opened && !self.open()? {
            return Ok(false);
        }
        let unread = &self.input[self.read..];
        let found = framing::find(unread, max_bytes);
        let Some(body) = found.map_err(|it| Refusal::new(Reason::TooLarge, it.to_string()))? else {
            return Ok(false);
        };
        batch.clear();
        let decoded = batch.merge(&unread[body.clone()]);
        decoded.map_err(|error| Refusal::new(Reason::Malformed, error.to_string()))?;
        self.read += body.end;
        if self.read == self.input.len() {
            self.read = 0;
            empty(&mut self.input);
        }
        let messages = batch.messages.len().max(1);
        spend(&mut self.messages, now, messages, limits.messages_per_s, "messages").map(|()| true)
    }

    /// Puts messages back, to be read before all others.
    pub fn unread(&mut self, messages: Vec<wire::ClientMessage>) {
        if !messages.is_empty() {
            let batch = wire::ClientBatch { messages }.encode_length_delimited_to_vec();
            self.input.splice(..std::mem::take(&mut self.read), batch);
        }
    }

    fn open(&mut self) -> Result<bool, Refusal> {
        let (magic, rest) = self.input.split_at(self.input.len().min(MAGIC.len()));
        if !MAGIC.starts_with(magic) {
            return Err(Refusal::new(
                Reason::Malformed,
                "a stream opens with \"TKS\" and a version",
            ));
        }
        match rest.first() {
            None => return Ok(false),
            Some(&VERSION) => (self.opened, self.read) = (true, MAGIC.len() + 1),
            Some(other) => {
                let detail =
                    format!("the client speaks protocol version {other}, and the server {VERSION}");
                return Err(Refusal::new(Reason::UnsupportedVersion, detail));
            }
        }
        Ok(true)
    }

    /// Queues one message as a batch of its own.
    pub fn send(&mut self, body: server_message::Body) {
        let messages = vec![wire::ServerMessage { body: Some(body) }];
        framing::put(&mut self.output, &wire::ServerBatch { messages, tick: 0 });
    }

    /// What the socket has yet to take.
    pub fn output(&self) -> &[u8] {
        &self.output
    }

    /// For appending whole batches.
    pub fn output_mut(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    /// The socket was offered all of the output, and took this much.
    pub fn wrote(&mut self, now: Time, bytes: usize) {
        if bytes == self.output.len() {
            self.behind_since = None;
            empty(&mut self.output);
        } else {
            self.behind_since.get_or_insert(now);
            self.output.drain(..bytes);
        }
    }

    /// Its client has been loading, and is only now expected to read.
    pub fn forgive(&mut self, now: Time) {
        self.behind_since = self.behind_since.map(|_| now);
    }

    pub fn behind_since(&self) -> Option<Time> {
        self.behind_since
    }

    /// Queues a ping if one is due, and returns when the next is.
    pub fn ping(&mut self, now: Time) -> Time {
        let pause = match self.next_ping {
            Some(due) if now < due => return due,
            Some(_) => PING_PERIOD,
            None => SECOND_PING,
        };
        self.send(server_message::Body::Ping(wire::Ping {
            server_time_us: (now - Time::ZERO).as_micros() as u64,
            round_trip_us: self.round_trip.as_micros().try_into().unwrap_or(u32::MAX),
        }));
        *self.next_ping.insert(now + pause)
    }

    /// Returns the round trip.
    pub fn pong(&mut self, now: Time, pong: wire::Pong) -> Duration {
        self.round_trip = now - (Time::ZERO + Duration::from_micros(pong.server_time_us));
        self.round_trip
    }
}

fn spend(
    bucket: &mut Bucket,
    now: Time,
    amount: usize,
    per_s: u32,
    what: &str,
) -> Result<(), Refusal> {
    if bucket.take(now, Rate { per_s, burst: per_s * BURST_SECONDS }, amount) {
        return Ok(());
    }
    Err(Refusal::new(Reason::RateLimited, format!("over the limit of {per_s} {what} a second")))
}

fn empty(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > KEPT_BYTES {
        *buffer = Vec::new();
    }
}
