//! The server's end of a stream: framing, rate limits, pings, and the bytes waiting each way.
//!
//! A state machine with no socket or clock. It is one value, so that it can change shard whole.

mod address_counts;
mod listener;
mod opening;
mod tls_queue;

use std::net::SocketAddr;
use std::time::Duration;

use prost::Message;
use rustls::ServerConnection;
use tickshard_proto::carrier::{Carrier, CarrierError, HTTP_BYTES, TLS_BYTE};
use tickshard_proto::limits::{BATCH_BYTES, DATAGRAM_BYTES, PACKETS_PER_S};
use tickshard_proto::wire::{self, Reason, Refusal, server_message};
use tickshard_proto::{Time, framing};

pub use address_counts::AddressCounts;
pub use listener::Listener;
pub use opening::Opening;
pub use tls_queue::TlsQueue;

use crate::base::timing::{Bucket, Rate};
use crate::config::Limits;
use opening::{Progress, malformed};

const PING_PERIOD: Duration = Duration::from_secs(10);
/// The second ping comes early, since it brings the client its first round trip.
const SECOND_PING: Duration = Duration::from_secs(1);
/// A stream may save up this many seconds of its rates, for the burst that follows a stall.
const BURST_SECONDS: u32 = 10;
/// The size of a link's largest packet, once a batch, a WebSocket frame and a TLS record wrap it.
const WRAPPED_PACKET_BYTES: u32 = DATAGRAM_BYTES as u32 + 48;
/// A buffer that a burst has grown past this is given back once it is empty.
const KEPT_BYTES: usize = 2048;
/// The most bytes that are buffered until a PROXY header ends, or a TLS handshake has its turn.
const HELD_BYTES: usize = BATCH_BYTES;
/// A TLS record with the fatal alert `handshake_failure`.
const NO_TLS: [u8; 7] = [21, 3, 3, 0, 2, 2, 40];

slotmap::new_key_type! {
    /// A stream on one shard. A stream gets a new id whenever it arrives on a shard.
    pub struct StreamId;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    ClosedByClient,
    HealthCheck,
}

pub struct Stream {
    /// The client's address. Behind a proxy, this is the address that the PROXY header names.
    peer: SocketAddr,
    progress: Progress,
    /// `None` for a bare stream, whose `output` goes to the socket as it is.
    carrier: Option<Box<Carrier>>,
    /// The server requires TLS of this client, which has not begun a handshake.
    lacks_tls: bool,
    /// Why the carrier will deliver no more input.
    ending: Option<Ending>,
    /// The stream carries a link, and so has a link's rate limits where those are higher.
    pub carries_link: bool,
    input: Vec<u8>,
    /// How much of `input` has been read.
    read: usize,
    output: Vec<u8>,
    /// Since when the socket has not been taking all of `output`.
    blocked_since: Option<Time>,
    last_received: Time,
    /// The rate limits do not apply before this time, because all that the client sent during a
    /// stall of the server arrives at once.
    unmetered_until: Time,
    messages: Bucket,
    bytes: Bucket,
    next_ping: Option<Time>,
    /// The timestamp in the latest ping, until that ping is answered.
    pinged_us: Option<u64>,
    round_trip: Duration,
    /// How many of its logins have been refused.
    pub refused_logins: u32,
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
            blocked_since: None,
            last_received: now,
            unmetered_until: Time::ZERO,
            messages: Bucket::default(),
            bytes: Bucket::default(),
            next_ping: None,
            pinged_us: None,
            round_trip: Duration::ZERO,
            refused_logins: 0,
        }
    }

    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    /// When the last byte came.
    pub fn last_received(&self) -> Time {
        self.last_received
    }

    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// Whether the client has only asked for `/healthz`, or has sent nothing at all, as a load
    /// balancer's check does.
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
        self.last_received = now;
        self.input.drain(..std::mem::take(&mut self.read));
        match self.progress {
            Progress::Magic | Progress::Open => self.decapsulate(bytes),
            _ => self.buffer_raw(bytes),
        }
    }

    /// Reads as far as it can towards the first batch.
    pub fn open(&mut self, listener: &Listener) -> Result<Opening, Refusal> {
        match self.progress {
            Progress::Open => Ok(Opening::Done),
            _ if self.input.is_empty() => Ok(Opening::Waiting),
            Progress::ProxyHeader => self.read_proxy_header(listener),
            Progress::FirstByte => self.choose_carrier(listener).and_then(|()| self.open(listener)),
            Progress::Handshake { is_queued: true, .. } => Ok(Opening::Waiting),
            Progress::Handshake { is_new, .. } => {
                self.progress = Progress::Handshake { is_new, is_queued: true };
                Ok(Opening::Handshake { is_new })
            }
            Progress::Magic => {
                let Some(len) = opening::read_magic(&self.input, self.lacks_tls)? else {
                    return Ok(Opening::Waiting);
                };
                (self.progress, self.read) = (Progress::Open, len);
                Ok(Opening::Done)
            }
        }
    }

    /// Processes the buffered bytes of a TLS handshake. Returns true if it answered a hello, which
    /// is the costly part.
    pub fn advance_handshake(&mut self) -> Result<bool, Refusal> {
        let (held, waiting) = (std::mem::take(&mut self.input), self.waiting_bytes());
        self.decapsulate(&held)?;
        let goes_on = self.carrier.as_ref().is_some_and(|carrier| carrier.is_handshaking());
        let has_answered = goes_on && self.waiting_bytes() > waiting;
        self.progress = match self.progress {
            Progress::Handshake { is_new, .. } if goes_on => {
                Progress::Handshake { is_new: is_new && !has_answered, is_queued: false }
            }
            _ => Progress::Magic,
        };
        Ok(has_answered)
    }

    fn buffer_raw(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        if self.input.len() > HELD_BYTES {
            let detail = format!("over {HELD_BYTES} bytes came before the handshakes were done");
            return Err(Refusal::new(Reason::TooLarge, detail));
        }
        self.input.extend_from_slice(bytes);
        Ok(())
    }

    fn read_proxy_header(&mut self, listener: &Listener) -> Result<Opening, Refusal> {
        let Some((len, client)) = opening::read_proxy_header(&self.input)? else {
            return Ok(Opening::Waiting);
        };
        self.input.drain(..len);
        // A proxy's own connection, such as a health check, names nobody.
        (self.peer, self.progress) = (client.unwrap_or(self.peer), Progress::FirstByte);
        // A proxy on loopback may be passing on what has crossed the internet in clear.
        self.lacks_tls |= listener.requires_tls_of(self.peer);
        Ok(Opening::Proxied)
    }

    fn choose_carrier(&mut self, listener: &Listener) -> Result<(), Refusal> {
        self.progress = Progress::Magic;
        let carrier = |tls| Some(Box::new(Carrier::server(tls, listener.origins.clone())));
        match self.input[0] {
            TLS_BYTE => {
                let certificate = listener.certificate.clone();
                let Some(tls) = certificate.and_then(|served| ServerConnection::new(served).ok())
                else {
                    self.output.extend(NO_TLS);
                    return Err(malformed(
                        "a client speaks TLS, and the server has no `[tls]` certificate: \
                         set one, or tell the client to go without TLS",
                    ));
                };
                (self.carrier, self.lacks_tls) = (carrier(Some(tls)), false);
                self.progress = Progress::Handshake { is_new: true, is_queued: false };
            }
            byte if HTTP_BYTES.contains(&byte) => {
                self.carrier = carrier(None);
                let held = std::mem::take(&mut self.input);
                self.decapsulate(&held)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Strips the carrier from `bytes`, and adds what is left to the input.
    fn decapsulate(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let Some(carrier) = &mut self.carrier else {
            self.input.extend_from_slice(bytes);
            return Ok(());
        };
        match if self.ending.is_some() { Ok(()) } else { carrier.receive(bytes, &mut self.input) } {
            Ok(()) => {}
            Err(CarrierError::Closed) => self.ending = Some(Ending::ClosedByClient),
            Err(CarrierError::HealthCheck) => self.ending = Some(Ending::HealthCheck),
            Err(foreign @ CarrierError::ForbiddenOrigin(_)) => {
                return Err(Refusal::new(Reason::NotAllowed, foreign.to_string()));
            }
            Err(error @ CarrierError::TooLarge(..)) => {
                return Err(Refusal::new(Reason::TooLarge, error.to_string()));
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
        let found = framing::find(unread, max_bytes)
            .map_err(|error| Refusal::new(Reason::TooLarge, error.to_string()))?;
        let Some(body) = found else { return Ok(false) };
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

    /// Takes bytes that arrive after the close. Returns true once the client has closed the carrier
    /// too, after which a browser waits for the server to close the socket.
    pub fn receive_after_close(&mut self, bytes: &[u8]) -> bool {
        self.carrier.as_mut().is_some_and(|carrier| carrier.receive_after_close(bytes))
    }

    pub fn waiting_bytes(&self) -> usize {
        self.output.len() + self.carrier.as_ref().map_or(0, |carrier| carrier.wire.len())
    }

    /// Wraps all that is queued in the carrier, which over TLS makes one record. Returns false if
    /// there is nothing to write.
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

    /// The queued output, to which the caller may append whole batches.
    pub fn output_mut(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    /// The socket was offered all of the output, and took this much.
    pub fn wrote(&mut self, now: Time, bytes: usize) {
        let offered = self.carrier.as_mut().map_or(&mut self.output, |carrier| &mut carrier.wire);
        offered.drain(..bytes);
        if offered.is_empty() {
            self.blocked_since = None;
            shrink(offered);
            shrink(&mut self.output);
        } else {
            self.blocked_since.get_or_insert(now);
        }
    }

    /// Starts the slow reader's time anew, for a client that is only now expected to read.
    pub fn expect_reads(&mut self, now: Time) {
        self.blocked_since = self.blocked_since.map(|_| now);
    }

    /// Keeps a stall of the server from counting as silence or slowness of the client.
    pub fn postpone(&mut self, now: Time, stall: Duration) {
        self.last_received = now.min(self.last_received + stall);
        self.blocked_since = self.blocked_since.map(|since| now.min(since + stall));
        (self.unmetered_until, self.pinged_us) = (now + Duration::from_secs(1), None);
    }

    pub fn blocked_since(&self) -> Option<Time> {
        self.blocked_since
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
        self.pinged_us.take_if(|sent| *sent == pong.server_time_us)?;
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
