//! A stream's life on a shard: from accept, through login and its hand-off, to its close.

use std::net::SocketAddr;
use std::time::Duration;

use tickshard_proto::limits::{BATCH_BYTES, LOGIN_BATCH_BYTES};
use tickshard_proto::wire::{self, Reason, Refusal, client_message, server_message};
use tickshard_proto::{RoomId, SeatId, Time};

use super::Shard;
use super::scenes::Standing;
use crate::base::stats::Fault;
use crate::messages::{DetachedStream, Handoff, Identity, SeatJoin, Socket, ToWorld, congested};
use crate::net::stream::{Opening, Stream, StreamId};
use crate::room::Challenge;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);
const READY_TIMEOUT: Duration = Duration::from_secs(60);
const LOGIN_ATTEMPTS: u32 = 5;
/// A closed stream is read a little longer: closing a socket with unread bytes resets the
/// connection, and the client could lose the reason.
const LINGER: Duration = Duration::from_secs(2);
const LINGER_BYTES: usize = 64 * 1024;

pub enum StreamState {
    /// Not logged in.
    Greeting {
        deadline: Time,
        /// What it was sent, if it is to prove a seat.
        challenge: Option<Box<Challenge>>,
    },
    /// The runtime is letting go of the socket, so that the stream can go to the world.
    Moving(Errand),
    /// In a scene, and not yet ready.
    Loading {
        at: Standing,
        deadline: Time,
    },
    Playing(Standing),
    /// It carries a link, or did until a moment ago.
    Seated(RoomId, SeatId),
    /// Told why it is closed. What it still sends is thrown away.
    Closing {
        deadline: Time,
        discarded: usize,
    },
    /// The runtime is letting go of the socket, so that it can be closed.
    Closed,
}

/// Why a stream goes to the world.
pub enum Errand {
    Login(Box<wire::Login>),
    Join(Box<(Challenge, wire::SeatProof)>),
    Transfer(Box<Handoff>),
}

impl StreamState {
    pub fn greeting(now: Time) -> Self {
        Self::Greeting { deadline: now + LOGIN_TIMEOUT, challenge: None }
    }

    pub fn loading(now: Time, at: Standing) -> Self {
        Self::Loading { at, deadline: now + READY_TIMEOUT }
    }

    pub fn standing(&self) -> Option<Standing> {
        match *self {
            Self::Loading { at, .. } | Self::Playing(at) => Some(at),
            _ => None,
        }
    }

    pub fn is_released(&self) -> bool {
        matches!(self, Self::Moving(_) | Self::Closed)
    }
}

pub struct Slot {
    pub stream: Stream,
    pub stage: StreamState,
    /// It counts against its address's limit until it leaves.
    stranger: bool,
    /// It is in the list of streams to write to.
    pub listed: bool,
    /// Its one timer that counts.
    pub wake: Option<Time>,
}

impl Slot {
    pub fn who(&self) -> (Option<SocketAddr>, Option<Identity>) {
        (Some(self.stream.peer()), self.stage.standing().map(|at| at.identity))
    }

    /// Lists the stream for this turn's writes, unless its socket is full: then its timer does.
    pub fn queue_write(&mut self, id: StreamId, writes: &mut Vec<StreamId>) {
        if self.stream.behind_since().is_none() {
            self.force_write(id, writes);
        }
    }

    pub fn force_write(&mut self, id: StreamId, writes: &mut Vec<StreamId>) {
        if self.stream.waiting_bytes() > 0 && !std::mem::replace(&mut self.listed, true) {
            writes.push(id);
        }
    }
}

impl Shard {
    /// Takes a new connection.
    pub fn accept(&mut self, now: Time, peer: SocketAddr, socket: Socket) {
        let stream = Stream::new(now, peer, &self.listener);
        let id = self.adopt(DetachedStream { stream, socket }, StreamState::greeting(now));
        if !self.listener.is_proxy(peer) {
            self.limit_strangers(now, id);
        }
        self.take_up(now, id);
    }

    /// Takes bytes that were read from a stream's socket.
    pub fn receive(&mut self, now: Time, id: StreamId, bytes: &[u8]) {
        self.outbox.stats.stream_bytes_in += bytes.len() as u64;
        let slot = &mut self.streams[id];
        match &mut slot.stage {
            StreamState::Closed => {}
            StreamState::Closing { discarded, .. } => {
                *discarded += bytes.len();
                if *discarded > LINGER_BYTES || slot.stream.is_last_word(bytes) {
                    slot.force_write(id, &mut self.writes);
                    self.release(id);
                }
            }
            _ => match slot.stream.receive(now, bytes, &self.limits) {
                Ok(()) => self.read_batches(now, id),
                Err(refusal) => self.close(now, id, refusal.reason(), &refusal.detail),
            },
        }
    }

    /// A stream's connection has ended or failed.
    pub fn disconnected(&mut self, now: Time, id: StreamId) {
        // The next shard of a moving stream reads the same end, after the bytes that came before it.
        if !self.streams[id].stage.is_released() {
            self.close(now, id, Reason::Disconnected, "");
            self.release(id);
        }
    }

    /// The runtime has let go of a socket as asked, and will not name `id` again.
    pub fn released(&mut self, id: StreamId, socket: Socket) {
        let Slot { stream, stage, stranger, .. } =
            self.streams.remove(id).expect("a stream is released once");
        self.rooms.endpoint.full_streams.remove(&id);
        if stranger {
            self.strangers.remove(stream.peer().ip());
        }
        let detached = DetachedStream { stream, socket };
        match stage {
            StreamState::Moving(Errand::Login(login)) => {
                self.outbox.send(ToWorld::Login { detached: Box::new(detached), login })
            }
            StreamState::Moving(Errand::Join(answer)) => {
                let (challenge, proof) = *answer;
                self.outbox.send(ToWorld::Join(Box::new(SeatJoin { detached, challenge, proof })));
            }
            StreamState::Moving(Errand::Transfer(mut handoff)) => {
                handoff.detached = Some(detached);
                self.outbox.send(ToWorld::Departed(handoff));
            }
            _ => {}
        }
    }

    /// Takes back a stream whose login the world refused.
    pub(super) fn turn_away(&mut self, now: Time, detached: DetachedStream, refusal: Refusal) {
        let id = self.greet(now, detached);
        self.refuse_login(now, id, refusal);
        self.take_up(now, id);
    }

    /// Takes back a stream only to close it.
    pub(super) fn dismiss(
        &mut self,
        now: Time,
        detached: DetachedStream,
        refusal: &Refusal,
        redirect: Option<wire::Redirect>,
    ) {
        let id = self.greet(now, detached);
        redirect.into_iter().for_each(|it| self.send(id, server_message::Body::Redirect(it)));
        self.close(now, id, refusal.reason(), &refusal.detail);
    }

    fn greet(&mut self, now: Time, detached: DetachedStream) -> StreamId {
        let id = self.adopt(detached, StreamState::greeting(now));
        self.count_stranger(id);
        id
    }

    /// Returns how many its address now has.
    pub(super) fn count_stranger(&mut self, id: StreamId) -> u32 {
        let slot = &mut self.streams[id];
        slot.stranger = true;
        self.strangers.add(slot.stream.peer().ip())
    }

    /// Counts a new stream, once it is known whose it is.
    fn limit_strangers(&mut self, now: Time, id: StreamId) {
        if self.count_stranger(id) > self.limits.pending_streams_per_address {
            let detail = "too many connections from this address are not logged in";
            self.close(now, id, Reason::RateLimited, detail);
            self.release(id);
        }
    }

    pub(super) fn adopt(
        &mut self,
        DetachedStream { stream, socket }: DetachedStream,
        stage: StreamState,
    ) -> StreamId {
        let id =
            self.streams.insert(Slot { stream, stage, stranger: false, listed: false, wake: None });
        self.adopted.push((id, socket));
        id
    }

    /// Starts an adopted stream's timer, and reads the bytes that came along with it.
    pub(super) fn take_up(&mut self, now: Time, id: StreamId) {
        self.watch(now, id);
        self.read_batches(now, id);
    }

    pub(super) fn read_batches(&mut self, now: Time, id: StreamId) {
        let mut batch = std::mem::take(&mut self.batch);
        loop {
            let slot = &mut self.streams[id];
            let max_bytes = match slot.stage {
                StreamState::Greeting { .. } => LOGIN_BATCH_BYTES,
                StreamState::Loading { .. } | StreamState::Playing(_) | StreamState::Seated(..) => {
                    BATCH_BYTES
                }
                _ => break,
            };
            let read = match slot.stream.open(&self.listener) {
                Ok(Opening::Done) => {
                    slot.stream.next_batch(now, max_bytes, &self.limits, &mut batch)
                }
                Ok(Opening::Waiting) => Ok(false),
                Ok(Opening::Proxied) => {
                    self.limit_strangers(now, id);
                    continue;
                }
                Ok(Opening::Handshake { is_new }) => {
                    self.handshakes.enqueue(id, slot.stream.peer().ip(), is_new).map(|()| false)
                }
                Err(refusal) => Err(refusal),
            };
            match read {
                Ok(true) => self.handle_batch(now, id, &mut batch),
                Ok(false) => break,
                Err(refusal) => self.close(now, id, refusal.reason(), &refusal.detail),
            }
        }
        self.batch = batch;
        let slot = &mut self.streams[id];
        slot.queue_write(id, &mut self.writes);
        // As with the end of a socket, what came before it counts, and the next shard of a moving stream sees it.
        if slot.stream.has_ended() {
            self.disconnected(now, id);
        }
    }

    fn handle_batch(&mut self, now: Time, id: StreamId, batch: &mut wire::ClientBatch) {
        use client_message::Body;
        let mut messages = batch.messages.drain(..);
        while let Some(wire::ClientMessage { body }) = messages.next() {
            // A message of a kind that this server does not know is skipped.
            let Some(body) = body else { continue };
            match (&self.streams[id].stage, body) {
                (&(StreamState::Loading { at, .. } | StreamState::Playing(at)), body) => {
                    self.play(now, id, at, body)
                }
                (&StreamState::Seated(room, seat), body) => {
                    self.hear_seat(now, id, (room, seat), body)
                }
                (StreamState::Greeting { .. }, Body::Login(_)) if self.outbox.is_congested() => {
                    self.refuse_login(now, id, congested());
                }
                (StreamState::Greeting { .. }, Body::Login(login)) => {
                    self.send_off(id, Errand::Login(Box::new(login)), messages.by_ref());
                }
                (StreamState::Greeting { challenge: None, .. }, Body::AskChallenge(_)) => {
                    self.challenge(now, id)
                }
                (StreamState::Greeting { .. }, Body::Proof(_)) if self.outbox.is_congested() => {
                    self.close(now, id, Reason::Overloaded, &congested().detail);
                }
                (StreamState::Greeting { challenge: Some(challenge), .. }, Body::Proof(proof)) => {
                    self.send_off(
                        id,
                        Errand::Join(Box::new((**challenge, proof))),
                        messages.by_ref(),
                    );
                }
                (StreamState::Greeting { .. }, Body::Logout(_)) => {
                    self.close(now, id, Reason::LoggedOut, "logged out")
                }
                // What was sent on the heels of a login that was then refused.
                (StreamState::Greeting { .. }, _) if self.streams[id].stream.refusals > 0 => {}
                (StreamState::Greeting { .. }, _) => {
                    self.close(
                        now,
                        id,
                        Reason::Malformed,
                        "a stream begins with a login, or with a challenge and its proof",
                    );
                }
                _ => break,
            }
        }
    }

    /// Starts a stream's way to the world. The `rest` of its batch is read where it arrives.
    fn send_off(
        &mut self,
        id: StreamId,
        errand: Errand,
        rest: impl Iterator<Item = wire::ClientMessage>,
    ) {
        let slot = &mut self.streams[id];
        slot.stream.unread(rest.collect());
        slot.stage = StreamState::Moving(errand);
        self.releases.push(id);
    }

    fn refuse_login(&mut self, now: Time, id: StreamId, refusal: Refusal) {
        let Slot { stream, stage, .. } = &mut self.streams[id];
        *stage = StreamState::greeting(now);
        stream.refusals += 1;
        if stream.refusals >= LOGIN_ATTEMPTS || refusal.reason() == Reason::Replaced {
            self.close(now, id, refusal.reason(), &refusal.detail);
        } else {
            self.refuse(now, id, refusal);
        }
    }

    pub(super) fn refuse(&mut self, now: Time, id: StreamId, refusal: Refusal) {
        let who = self.streams[id].who();
        self.outbox.fault(now, Fault::Refused(refusal.reason()), who, &refusal.detail);
        self.send(id, server_message::Body::Refused(refusal));
    }

    pub(super) fn send(&mut self, id: StreamId, body: server_message::Body) {
        let slot = &mut self.streams[id];
        slot.stream.send(body);
        slot.queue_write(id, &mut self.writes);
    }

    /// Tells the client why, and parts the stream from its player.
    pub(super) fn close(&mut self, now: Time, id: StreamId, reason: Reason, detail: &str) {
        let slot = &mut self.streams[id];
        if matches!(slot.stage, StreamState::Closing { .. } | StreamState::Closed) {
            return;
        }
        if !(reason == Reason::Disconnected && slot.stream.is_health_check()) {
            self.outbox.fault(now, Fault::StreamClosed(reason), slot.who(), detail);
        }
        let deadline = match slot.stage {
            StreamState::Greeting { deadline, .. } => deadline.min(now + LINGER),
            _ => now + LINGER,
        };
        let closing = StreamState::Closing { deadline, discarded: 0 };
        match std::mem::replace(&mut slot.stage, closing) {
            // Waiting for it would let a client that never gets ready keep its place by resuming.
            StreamState::Loading { at, .. } if reason == Reason::TimedOut => {
                self.exit(now, at, false)
            }
            StreamState::Loading { at, .. } | StreamState::Playing(at) => {
                self.lose_stream(now, at, reason)
            }
            StreamState::Moving(errand) => {
                slot.stage = StreamState::Closed;
                if let Errand::Transfer(handoff) = errand {
                    self.strand(now, handoff, reason);
                }
            }
            _ => {}
        }
        let slot = &mut self.streams[id];
        slot.stream.close((reason != Reason::Disconnected).then(|| Refusal::new(reason, detail)));
        // Also to a full socket, which starts the further tries.
        slot.force_write(id, &mut self.writes);
        self.set_timer(id, deadline);
    }

    /// Has the runtime let go of a closing stream's socket, after this turn's writes.
    pub(super) fn release(&mut self, id: StreamId) {
        let stage = &mut self.streams[id].stage;
        if !std::mem::replace(stage, StreamState::Closed).is_released() {
            self.releases.push(id);
        }
    }
}
