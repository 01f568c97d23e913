//! A shard's table of streams, with their timers, TLS handshakes, writes and releases.
//!
//! The table takes a stream as far as its login. After that it returns each message as a
//! [`StreamEvent`], and calls into neither scenes nor rooms.

mod connection;
mod login;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use slotmap::SlotMap;
use tickshard_proto::wire::{self, Reason, Refusal, client_message, server_message};
use tickshard_proto::{RoomId, SeatId, Time};
use tickshard_rules::engine::Stopwatch;

pub use connection::{DetachReason, StreamState};

use super::handle::PlayerHandle;
use super::outbox::Outbox;
use crate::base::stats::Fault;
use crate::base::timing::{TICK_HZ, Timers, next_step};
use crate::config::{Config, Limits};
use crate::messages::{About, DetachedStream, Socket};
use crate::net::link::Challenge;
use crate::net::stream::{AddressCounts, Listener, Opening, Stream, StreamId, TlsQueue};
use connection::Connection;
use login::LoginStep;

const LOGIN_ATTEMPTS: u32 = 5;
/// A closed stream is released early if its client sends more than this.
const LINGER_BYTES: usize = 64 * 1024;
/// A full socket is tried again after a quarter of the time for which it has been full, but within
/// these bounds.
const RETRY: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(500));

/// What [`Streams::read`] has found.
pub enum StreamEvent {
    Player(PlayerHandle, client_message::Body),
    Link((RoomId, SeatId), client_message::Body),
    /// The client asks for a [challenge](Streams::challenge).
    WantsChallenge,
    /// The stream has to be closed, for this reason.
    Failed(Refusal),
    /// The client has closed the stream's carrier, and all that came before has been read.
    Ended,
}

pub struct Streams {
    connections: SlotMap<StreamId, Connection>,
    limits: Limits,
    listener: Listener,
    /// How many streams of each address are not logged in.
    pending: AddressCounts,
    tls_queue: TlsQueue,
    cpu_time: Stopwatch,
    timers: Timers<StreamId>,
    /// The rest of the batch that is being read, with its next message last.
    batch: wire::ClientBatch,
    adopted: VecDeque<(StreamId, Socket)>,
    writes: Vec<StreamId>,
    releases: Vec<StreamId>,
}

impl Streams {
    /// `cpu_time` measures what TLS handshakes cost.
    pub fn new(config: &Config, cpu_time: Stopwatch) -> Self {
        Self {
            connections: SlotMap::default(),
            limits: config.limits,
            listener: Listener::new(config),
            pending: AddressCounts::default(),
            tls_queue: TlsQueue::new(config.limits.tls_handshakes_per_tick),
            cpu_time,
            timers: Timers::default(),
            batch: wire::ClientBatch::default(),
            adopted: VecDeque::new(),
            writes: Vec::new(),
            releases: Vec::new(),
        }
    }

    pub fn set_certificate(&mut self, certificate: Arc<rustls::ServerConfig>) {
        self.listener.certificate = Some(certificate);
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = StreamId> {
        self.connections.keys()
    }

    pub fn state(&self, id: StreamId) -> &StreamState {
        &self.connections[id].state
    }

    pub fn set_state(&mut self, id: StreamId, state: StreamState) {
        self.connections[id].state = state;
    }

    pub fn stream(&self, id: StreamId) -> &Stream {
        &self.connections[id].stream
    }

    pub fn stream_mut(&mut self, id: StreamId) -> &mut Stream {
        &mut self.connections[id].stream
    }

    pub fn about(&self, id: StreamId) -> About {
        self.connections[id].about()
    }

    /// Whether the stream is still here, and carries a link.
    pub fn is_link(&self, id: StreamId) -> bool {
        self.connections.get(id).is_some_and(|found| matches!(found.state, StreamState::Link(..)))
    }

    // Arriving

    pub fn accept(
        &mut self,
        now: Time,
        peer: SocketAddr,
        socket: Socket,
        outbox: &mut Outbox,
    ) -> StreamId {
        let stream = Stream::new(now, peer, &self.listener);
        let id = self.adopt(DetachedStream { stream, socket }, StreamState::logging_in(now));
        // A proxy's stream is counted later, when its PROXY header has named the client.
        if !self.listener.is_proxy(peer) {
            self.limit_pending(now, id, outbox);
        }
        id
    }

    /// Adds a stream, and has the driver start reading its socket.
    pub fn adopt(&mut self, detached: DetachedStream, state: StreamState) -> StreamId {
        let id = self.connections.insert(Connection::new(detached.stream, state));
        self.adopted.push_back((id, detached.socket));
        id
    }

    /// Takes back a stream that the world did not let in.
    pub fn adopt_refused(&mut self, now: Time, detached: DetachedStream) -> StreamId {
        let id = self.adopt(detached, StreamState::logging_in(now));
        self.count_pending(id);
        id
    }

    /// Counts a stream as not logged in, and returns how many such streams its address now has.
    pub fn count_pending(&mut self, id: StreamId) -> u32 {
        let connection = &mut self.connections[id];
        connection.is_pending = true;
        self.pending.add(connection.stream.peer().ip())
    }

    fn limit_pending(&mut self, now: Time, id: StreamId, outbox: &mut Outbox) {
        if self.count_pending(id) > self.limits.pending_streams_per_address {
            let detail = "too many connections from this address are not logged in";
            self.close(now, id, Refusal::new(Reason::RateLimited, detail), outbox);
            self.release(id);
        }
    }

    // Reading

    /// Takes bytes from a stream's socket. Returns whether it kept them for [`read`](Self::read),
    /// or why the stream has to be closed.
    pub fn receive(&mut self, now: Time, id: StreamId, bytes: &[u8]) -> Result<bool, Refusal> {
        let Connection { stream, state, .. } = &mut self.connections[id];
        match state {
            StreamState::Closed => {}
            StreamState::Closing { discarded, .. } => {
                *discarded += bytes.len();
                if *discarded > LINGER_BYTES || stream.receive_after_close(bytes) {
                    self.force_write(id);
                    self.release(id);
                }
            }
            _ => return stream.receive(now, bytes, &self.limits).map(|()| true),
        }
        Ok(false)
    }

    /// Returns a stream's next event. All streams share one decoded batch, so the caller must
    /// handle each event and go on until `None` before it reads another stream.
    pub fn read(&mut self, now: Time, id: StreamId, outbox: &mut Outbox) -> Option<StreamEvent> {
        loop {
            let Some(message) = self.batch.messages.pop() else {
                match self.decode_batch(now, id, outbox) {
                    Ok(true) => self.batch.messages.reverse(),
                    Ok(false) => break,
                    Err(refusal) => return Some(StreamEvent::Failed(refusal)),
                }
                continue;
            };
            // A message of a kind that this server does not know has no body, and is skipped.
            let Some(body) = message.body else { continue };
            match &self.connections[id].state {
                &(StreamState::AwaitingReady { player, .. } | StreamState::Playing(player)) => {
                    return Some(StreamEvent::Player(player, body));
                }
                &StreamState::Link(room, seat) => {
                    return Some(StreamEvent::Link((room, seat), body));
                }
                StreamState::LoggingIn { challenge, .. } => {
                    let challenge = challenge.as_deref().copied();
                    match LoginStep::after(body, challenge, outbox.is_congested()) {
                        LoginStep::Detach(reason) => self.detach(id, reason),
                        LoginStep::Challenge => return Some(StreamEvent::WantsChallenge),
                        LoginStep::Refuse(refusal) => self.refuse_login(now, id, refusal, outbox),
                        LoginStep::Close(refusal) => return Some(StreamEvent::Failed(refusal)),
                        // The client sent this behind a login, before it heard of the refusal.
                        LoginStep::Unexpected if self.stream(id).refused_logins > 0 => {}
                        LoginStep::Unexpected => {
                            return Some(StreamEvent::Failed(login::missing()));
                        }
                    }
                }
                _ => self.batch.messages.clear(),
            }
        }
        // A handshake, or an earlier shard, may have left output in the stream.
        self.write(id, |_| {});
        // If the stream is on its way to another shard, that shard finds the end.
        let Connection { stream, state, .. } = &self.connections[id];
        (stream.has_ended() && !state.is_releasing()).then_some(StreamEvent::Ended)
    }

    /// Returns false if no whole batch has come.
    fn decode_batch(
        &mut self,
        now: Time,
        id: StreamId,
        outbox: &mut Outbox,
    ) -> Result<bool, Refusal> {
        let Connection { stream, state, .. } = &mut self.connections[id];
        let Some(max_bytes) = state.max_batch_bytes() else { return Ok(false) };
        match stream.open(&self.listener)? {
            Opening::Done => stream.next_batch(now, max_bytes, &self.limits, &mut self.batch),
            Opening::Waiting => Ok(false),
            Opening::Handshake { is_new } => {
                self.tls_queue.push(id, stream.peer().ip(), is_new).map(|()| false)
            }
            Opening::Proxied => {
                self.limit_pending(now, id, outbox);
                self.decode_batch(now, id, outbox)
            }
        }
    }

    /// Advances the next TLS handshake that the budget allows. Returns its stream, which then has
    /// to be read, or closed if the handshake failed.
    pub fn next_handshake(&mut self, now: Time) -> Option<(StreamId, Result<(), Refusal>)> {
        loop {
            let id = self.tls_queue.pop(now)?;
            if let Some(Connection { stream, state: StreamState::LoggingIn { .. }, .. }) =
                self.connections.get_mut(id)
            {
                let (began, outcome) = ((self.cpu_time)(), stream.advance_handshake());
                let took = (self.cpu_time)().saturating_sub(began);
                self.tls_queue.charge(now, took, outcome == Ok(true));
                return Some((id, outcome.map(drop)));
            }
        }
    }

    // Writing

    /// Challenges a client that wants to prove a seat, and keeps the challenge to go with the
    /// proof.
    pub fn challenge(&mut self, id: StreamId, sent: Challenge) {
        if let StreamState::LoggingIn { challenge, .. } = &mut self.connections[id].state {
            *challenge = Some(Box::new(sent));
        }
        self.send(id, server_message::Body::Challenge(Bytes::copy_from_slice(&sent.random)));
    }

    /// Refuses a login. The client may try again, unless it has tried too often or was replaced.
    pub fn refuse_login(&mut self, now: Time, id: StreamId, refusal: Refusal, outbox: &mut Outbox) {
        let Connection { stream, state, .. } = &mut self.connections[id];
        *state = StreamState::logging_in(now);
        stream.refused_logins += 1;
        if stream.refused_logins >= LOGIN_ATTEMPTS || refusal.reason() == Reason::Replaced {
            self.close(now, id, refusal, outbox);
        } else {
            self.refuse(now, id, refusal, outbox);
        }
    }

    /// Refuses one message, and leaves the stream open.
    pub fn refuse(&mut self, now: Time, id: StreamId, refusal: Refusal, outbox: &mut Outbox) {
        outbox.fault(now, Fault::Refused(refusal.reason()), self.about(id), &refusal.detail);
        self.send(id, server_message::Body::Refused(refusal));
    }

    pub fn send(&mut self, id: StreamId, body: server_message::Body) {
        self.write(id, |stream| stream.send(body));
    }

    /// Lets `append` add to a stream's output, which this turn then offers to the socket.
    pub fn write(&mut self, id: StreamId, append: impl FnOnce(&mut Stream)) {
        let connection = &mut self.connections[id];
        append(&mut connection.stream);
        // A socket that is full is tried again by the stream's timer, and not at every write.
        if connection.stream.blocked_since().is_none() && connection.mark_for_write() {
            self.writes.push(id);
        }
    }

    /// Offers the output to the socket in this turn, even if the socket was full.
    fn force_write(&mut self, id: StreamId) {
        if self.connections[id].mark_for_write() {
            self.writes.push(id);
        }
    }

    /// Records how much of its output a socket took. Returns true if the socket has just filled up,
    /// or has just taken everything again.
    pub fn wrote(&mut self, now: Time, id: StreamId, bytes: usize) -> bool {
        let stream = &mut self.connections[id].stream;
        let was_full = stream.blocked_since().is_some();
        stream.wrote(now, bytes);
        let full_since = stream.blocked_since();
        if let Some(since) = full_since {
            let pause = if bytes > 0 { Duration::ZERO } else { (now - since) / 4 };
            self.set_timer(id, now + pause.clamp(RETRY.0, RETRY.1));
        }
        full_since.is_some() != was_full
    }

    // Timers

    pub fn due(&self) -> Option<Time> {
        self.timers.next_due().into_iter().chain(self.tls_queue.due()).min()
    }

    /// Returns the next stream whose timer has fired, which then needs a [`check`](Self::check).
    pub fn next_expired(&mut self, now: Time) -> Option<StreamId> {
        loop {
            let (due, id) = self.timers.take_due(now)?;
            let connection = self.connections.get_mut(id);
            if connection.and_then(|found| found.timer.take_if(|timer| *timer == due)).is_some() {
                return Some(id);
            }
        }
    }

    /// Applies a stream's time-outs, retries its write and sets its timer, or returns why the
    /// stream has to be closed.
    pub fn check(&mut self, now: Time, id: StreamId) -> Result<(), Refusal> {
        let connection = &mut self.connections[id];
        match connection.check(now, &self.limits)? {
            Some(next) => {
                self.force_write(id);
                self.set_timer(id, next);
            }
            None if connection.state.is_releasing() => {}
            None => self.release(id),
        }
        Ok(())
    }

    /// A timer is rounded up to the next tick, so that thousands of streams share 30 wake-ups a
    /// second.
    fn set_timer(&mut self, id: StreamId, due: Time) {
        let (due, timer) = (next_step(due, TICK_HZ, 1, 0), &mut self.connections[id].timer);
        if timer.is_none_or(|set| due < set) {
            *timer = Some(due);
            self.timers.set(due, id);
        }
    }

    pub fn postpone(&mut self, now: Time, stall: Duration) {
        self.connections.values_mut().for_each(|connection| connection.postpone(now, stall));
    }

    // Leaving

    /// Starts a stream's way to the world. The rest of a batch that is being read travels with it.
    pub fn detach(&mut self, id: StreamId, reason: DetachReason) {
        let connection = &mut self.connections[id];
        connection.stream.unread(self.batch.messages.drain(..).rev().collect());
        connection.state = StreamState::Detaching(reason);
        self.releases.push(id);
    }

    /// Tells the client why its stream is closed. If the stream has a player, the caller must first
    /// have told the player, whose handle is forgotten here.
    pub fn close(&mut self, now: Time, id: StreamId, refusal: Refusal, outbox: &mut Outbox) {
        let (connection, reason) = (&mut self.connections[id], refusal.reason());
        if matches!(connection.state, StreamState::Closing { .. } | StreamState::Closed) {
            return;
        }
        if !(reason == Reason::Disconnected && connection.stream.is_health_check()) {
            outbox.fault(now, Fault::StreamClosed(reason), connection.about(), &refusal.detail);
        }
        let deadline = connection.close(now, refusal);
        self.force_write(id);
        self.set_timer(id, deadline);
    }

    /// Has the driver release a closed stream's socket, after this turn's writes.
    pub fn release(&mut self, id: StreamId) {
        if !std::mem::replace(&mut self.connections[id].state, StreamState::Closed).is_releasing() {
            self.releases.push(id);
        }
    }

    /// Forgets a stream whose socket the driver has released. Returns it if it goes to the world.
    pub fn remove(&mut self, id: StreamId) -> Option<(Stream, DetachReason)> {
        let Connection { stream, state, is_pending, .. } =
            self.connections.remove(id).expect("a stream is released once");
        if is_pending {
            self.pending.remove(stream.peer().ip());
        }
        let StreamState::Detaching(reason) = state else { return None };
        Some((stream, reason))
    }

    // Work for the driver

    pub fn has_output(&self) -> bool {
        !(self.writes.is_empty() && self.releases.is_empty())
    }

    pub fn poll_adopted(&mut self) -> Option<(StreamId, Socket)> {
        self.adopted.pop_front()
    }

    pub fn poll_writes(&mut self, ids: &mut Vec<StreamId>) {
        let has_output = |&id: &StreamId| {
            let Some(connection) = self.connections.get_mut(id) else { return false };
            std::mem::take(&mut connection.is_write_queued) && connection.stream.seal()
        };
        ids.extend(self.writes.drain(..).filter(has_output));
    }

    pub fn poll_releases(&mut self, ids: &mut Vec<StreamId>) {
        ids.append(&mut self.releases);
    }
}
