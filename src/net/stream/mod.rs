//! The server's end of a stream: framing, rate limits, pings, and the bytes waiting each way.
//!
//! A state machine with no socket or clock. It is one value, so that it can change shard whole.

mod listener;
mod opening;

use std::net::SocketAddr;
use std::time::Duration;

use prost::Message;
use tickshard_proto::carrier::{Broken, Carrier};
use tickshard_proto::limits::{DATAGRAM_BYTES, PACKETS_PER_S};
use tickshard_proto::wire::{self, Reason, Refusal, server_message};
use tickshard_proto::{Time, framing};

pub use listener::Listener;
pub use opening::Opening;

use crate::base::timing::{Bucket, Rate};
use crate::config::Limits;
use opening::Progress;

const PING_PERIOD: Duration = Duration::from_secs(10);
/// The second ping comes early, since it brings the client its first round trip.
const SECOND_PING: Duration = Duration::from_secs(1);
/// A stream may save up this many seconds of its rates, for the burst that follows a stall.
const BURST_SECONDS: u32 = 10;
/// A full packet in its batch, a WebSocket frame and a TLS record.
const WRAPPED_PACKET_BYTES: u32 = DATAGRAM_BYTES as u32 + 48;
/// A buffer that a burst has grown past this is given back once it is empty.
const KEPT_BYTES: usize = 2048;

slotmap::new_key_type! {
    /// A stream on one shard. It gets a new one whenever it arrives.
    pub struct StreamId;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    ClosedByClient,
    HealthCheck,
}

pub struct Stream {
    /// Behind a proxy, the address that its header names.
    peer: SocketAddr,
    progress: Progress,
    /// `None` for a bare stream, whose `output` goes to the socket as it is.
    carrier: Option<Box<Carrier>>,
    /// It has come from beyond loopback to a server that asks for TLS, and has not begun a handshake.
    lacks_tls: bool,
    /// Why its carrier brings no more.
    ending: Option<Ending>,
    /// It has a link's rates, where those are higher.
    pub carries_link: bool,
    input: Vec<u8>,
    /// How much of `input` has been read.
    read: usize,
    output: Vec<u8>,
    /// Since when the socket has not been taking all of `output`.
    behind_since: Option<Time>,
    heard: Time,
    /// What it sent during a stall of the server comes all at once, and is not held to the rates.
    unmetered_until: Time,
    messages: Bucket,
    bytes: Bucket,
    next_ping: Option<Time>,
    /// What the latest ping said, until it is answered.
    pinged_us: Option<u64>,
    round_trip: Duration,
    /// How many of its logins have been refused.
    pub refusals: u32,
}

impl Stream {
    pub fn new(now: Time, peer: SocketAddr, listener: &Listener) -> Self {
        let is_proxy = listener.is_proxy(peer);
        Self {
            peer,
            progress: if is_proxy { Progress::ProxyHeader } else { Progress::FirstByte },
            carrier: None,
            lacks_tls: listener.requires_tls_of(peer),
            ending: None,
            carries_link: false,
            input: Vec::new(),
            read: 0,
            output: Vec::new(),
            behind_since: None,
            heard: now,
            unmetered_until: Time::ZERO,
            messages: Bucket::default(),
            bytes: Bucket::default(),
            next_ping: None,
            pinged_us: None,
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

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// Whether it has only asked for `/healthz`, or said nothing at all, as a load balancer's check does.
    pub fn is_health_check(&self) -> bool {
        let is_unused = matches!(self.progress, Progress::ProxyHeader | Progress::FirstByte);
        self.ending == Some(Ending::HealthCheck) || is_unused && self.input.is_empty()
    }

    /// Takes bytes from the socket, unless they are over the rate.
    pub fn receive(&mut self, now: Time, bytes: &[u8], limits: &Limits) -> Result<(), Refusal> {
        let least = if self.carries_link { PACKETS_PER_S * WRAPPED_PACKET_BYTES } else { 0 };
        if now >= self.unmetered_until {
            spend(&mut self.bytes, now, bytes.len(), limits.bytes_per_s.max(least), "bytes")?;
        }
        self.heard = now;
        self.input.drain(..std::mem::take(&mut self.read));
        match self.progress {
            Progress::Magic | Progress::Open => self.unwrap(bytes),
            _ => self.hold(bytes),
        }
    }

    /// Adds what `bytes` carry of the stream to the input.
    fn unwrap(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let Some(carrier) = &mut self.carrier else {
            self.input.extend_from_slice(bytes);
            return Ok(());
        };
        match if self.ending.is_some() { Ok(()) } else { carrier.receive(bytes, &mut self.input) } {
            Ok(()) => {}
            Err(Broken::Closed) => self.ending = Some(Ending::ClosedByClient),
            Err(Broken::HealthCheck) => self.ending = Some(Ending::HealthCheck),
            Err(foreign @ Broken::ForeignPage(_)) => {
                return Err(Refusal::new(Reason::NotAllowed, foreign.to_string()));
            }
            Err(it @ Broken::TooLarge(..)) => {
                return Err(Refusal::new(Reason::TooLarge, it.to_string()));
            }
            Err(other) => return Err(Refusal::new(Reason::Malformed, other.to_string())),
        }
        Ok(())
    }

    /// Decodes the next batch of an [open](Self::open) stream into `batch`, if all of it has come.
    pub fn next_batch(
        &mut self,
        now: Time,
        max_bytes: usize,
        limits: &Limits,
        batch: &mut wire::ClientBatch,
    ) -> Result<bool, Refusal> {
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
            self.input.clear();
            shrink(&mut self.input);
        }
        let messages = if now < self.unmetered_until { 0 } else { batch.messages.len().max(1) };
        let per_s = limits.messages_per_s.max(if self.carries_link { PACKETS_PER_S } else { 0 });
        spend(&mut self.messages, now, messages, per_s, "messages").map(|()| true)
    }

    /// Puts messages back, to be read before all others.
    pub fn unread(&mut self, messages: Vec<wire::ClientMessage>) {
        if !messages.is_empty() {
            let batch = wire::ClientBatch { messages }.encode_length_delimited_to_vec();
            self.input.splice(..std::mem::take(&mut self.read), batch);
        }
    }

    /// Queues one message as a batch of its own.
    pub fn send(&mut self, body: server_message::Body) {
        let messages = vec![wire::ServerMessage { body: Some(body) }];
        framing::put(&mut self.output, &wire::ServerBatch { messages, tick: 0 });
    }

    /// Queues the last message, if there is anyone to tell, and closes the carrier.
    pub fn close(&mut self, why: Option<Refusal>) {
        why.into_iter().for_each(|why| self.send(server_message::Body::Closed(why)));
        if let Some(carrier) = &mut self.carrier {
            carrier.send(&mut self.output);
            carrier.close();
            self.output.clear();
        }
    }

    /// Takes what comes after the close. True once the client has closed the carrier too, after which a
    /// browser waits for the socket to be.
    pub fn is_last_word(&mut self, bytes: &[u8]) -> bool {
        self.carrier.as_mut().is_some_and(|carrier| carrier.receive_goodbye(bytes))
    }

    pub fn waiting_bytes(&self) -> usize {
        self.output.len() + self.carrier.as_ref().map_or(0, |carrier| carrier.wire.len())
    }

    /// Makes all that is queued ready for the socket, which over TLS is one record. False if that is nothing.
    pub fn seal(&mut self) -> bool {
        if let Some(carrier) = &mut self.carrier {
            carrier.send(&mut self.output);
        }
        !self.output().is_empty()
    }

    /// What the socket has yet to take, of what was [sealed](Self::seal).
    pub fn output(&self) -> &[u8] {
        self.carrier.as_ref().map_or(&self.output, |carrier| &carrier.wire)
    }

    /// For appending whole batches.
    pub fn output_mut(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    /// The socket was offered all of the output, and took this much.
    pub fn wrote(&mut self, now: Time, bytes: usize) {
        let offered = self.carrier.as_mut().map_or(&mut self.output, |carrier| &mut carrier.wire);
        offered.drain(..bytes);
        if offered.is_empty() {
            self.behind_since = None;
            shrink(offered);
            shrink(&mut self.output);
        } else {
            self.behind_since.get_or_insert(now);
        }
    }

    /// Its client has been loading, and is only now expected to read.
    pub fn forgive(&mut self, now: Time) {
        self.behind_since = self.behind_since.map(|_| now);
    }

    /// The server has stood still for this long, which is no silence or slowness of the client's.
    pub fn forgive_stall(&mut self, now: Time, stall: Duration) {
        self.heard = now.min(self.heard + stall);
        self.behind_since = self.behind_since.map(|since| now.min(since + stall));
        (self.unmetered_until, self.pinged_us) = (now + Duration::from_secs(1), None);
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
        let server_time_us = *self.pinged_us.insert((now - Time::ZERO).as_micros() as u64);
        self.send(server_message::Body::Ping(wire::Ping {
            server_time_us,
            round_trip_us: self.round_trip.as_micros().try_into().unwrap_or(u32::MAX),
        }));
        self.carrier.iter_mut().for_each(|carrier| carrier.ping());
        *self.next_ping.insert(now + pause)
    }

    /// Returns the round trip, if this is the first answer to the latest ping.
    pub fn pong(&mut self, now: Time, pong: wire::Pong) -> Option<Duration> {
        self.pinged_us.take_if(|it| *it == pong.server_time_us)?;
        self.round_trip = now - (Time::ZERO + Duration::from_micros(pong.server_time_us));
        Some(self.round_trip)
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

fn shrink(buffer: &mut Vec<u8>) {
    if buffer.is_empty() && buffer.capacity() > KEPT_BYTES {
        *buffer = Vec::new();
    }
}
