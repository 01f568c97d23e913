//! A stream's life on a shard: from accept, through login and its hand-off, to its close.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::limits::{BATCH_BYTES, LOGIN_BATCH_BYTES};
use tickshard_proto::wire::{self, Reason, Refusal, client_message, server_message};

use super::Shard;
use super::scenes::Standing;
use crate::channel::{Identity, Parcel, Socket, ToWorld, Traveller};
use crate::stats::Fault;
use crate::stream::Stream;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(5);
const READY_TIMEOUT: Duration = Duration::from_secs(60);
const LOGIN_ATTEMPTS: u32 = 5;
/// A closed stream is read a little longer: closing a socket with unread bytes resets the
/// connection, and the client could lose the reason.
const LINGER: Duration = Duration::from_secs(2);
const LINGER_BYTES: usize = 64 * 1024;

slotmap::new_key_type! {
    /// A stream on one shard. It gets a new one whenever it arrives.
    pub struct StreamId;
}

pub enum Stage {
    /// Not logged in.
    Greeting {
        deadline: Time,
    },
    /// The runtime is letting go of the socket, so that the stream can go to the world.
    Moving(Errand),
    /// In a scene, and not yet ready.
    Loading {
        at: Standing,
        deadline: Time,
    },
    Playing(Standing),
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
    Transfer(Box<Traveller>),
}

impl Stage {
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
    pub stage: Stage,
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
        if !self.stream.output().is_empty() && !std::mem::replace(&mut self.listed, true) {
            writes.push(id);
        }
    }
}

impl Shard {
    /// Takes a new connection.
    pub fn accept(&mut self, now: Time, peer: SocketAddr, socket: Socket) {
        let id = self.greet(now, Parcel { stream: Stream::new(now, peer), socket });
        if self.strangers[&network(peer)] > self.limits.logins_per_address {
            let detail = "too many connections from this address are not logged in";
            self.close(now, id, Reason::RateLimited, detail);
            self.release(id);
        }
        self.take_up(now, id);
    }

    /// Takes bytes that were read from a stream's socket.
    pub fn receive(&mut self, now: Time, id: StreamId, bytes: &[u8]) {
        self.outbox.stats.stream_bytes_in += bytes.len() as u64;
        let slot = &mut self.streams[id];
        match &mut slot.stage {
            Stage::Closed => {}
            Stage::Closing { discarded, .. } => {
                *discarded += bytes.len();
                if *discarded > LINGER_BYTES {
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
        if stranger {
            let network = network(stream.peer());
            let count = self.strangers.get_mut(&network).expect("a stranger is counted");
            *count -= 1;
            if *count == 0 {
                self.strangers.remove(&network);
            }
        }
        let parcel = Parcel { stream, socket };
        match stage {
            Stage::Moving(Errand::Login(login)) => {
                self.outbox.send(ToWorld::Login { parcel: Box::new(parcel), login })
            }
            Stage::Moving(Errand::Transfer(mut traveller)) => {
                traveller.parcel = Some(parcel);
                self.outbox.send(ToWorld::Departed(traveller));
            }
            _ => {}
        }
    }

    /// Takes back a stream whose login the world refused.
    pub(super) fn turn_away(&mut self, now: Time, parcel: Parcel, refusal: Refusal) {
        let id = self.greet(now, parcel);
        self.refuse_login(now, id, refusal);
        self.take_up(now, id);
    }

    /// Takes back a stream only to close it.
    pub(super) fn dismiss(
        &mut self,
        now: Time,
        parcel: Parcel,
        refusal: &Refusal,
        redirect: Option<wire::Redirect>,
    ) {
        let id = self.greet(now, parcel);
        redirect.into_iter().for_each(|it| self.send(id, server_message::Body::Redirect(it)));
        self.close(now, id, refusal.reason(), &refusal.detail);
    }

    fn greet(&mut self, now: Time, parcel: Parcel) -> StreamId {
        *self.strangers.entry(network(parcel.stream.peer())).or_default() += 1;
        self.adopt(parcel, Stage::Greeting { deadline: now + LOGIN_TIMEOUT })
    }

    pub(super) fn adopt(&mut self, Parcel { stream, socket }: Parcel, stage: Stage) -> StreamId {
        let stranger = matches!(stage, Stage::Greeting { .. });
        let id = self.streams.insert(Slot { stream, stage, stranger, listed: false, wake: None });
        self.adopted.push((id, socket));
        id
    }

    /// Starts an adopted stream's timer, and reads the bytes that came along with it.
    pub(super) fn take_up(&mut self, now: Time, id: StreamId) {
        self.watch(now, id);
        self.read_batches(now, id);
    }

    fn read_batches(&mut self, now: Time, id: StreamId) {
        let mut batch = std::mem::take(&mut self.batch);
        loop {
            let slot = &mut self.streams[id];
            let max_bytes = match slot.stage {
                Stage::Greeting { .. } => LOGIN_BATCH_BYTES,
                Stage::Loading { .. } | Stage::Playing(_) => BATCH_BYTES,
                _ => break,
            };
            match slot.stream.next_batch(now, max_bytes, &self.limits, &mut batch) {
                Ok(true) => self.handle_batch(now, id, &mut batch),
                Ok(false) => break,
                Err(refusal) => self.close(now, id, refusal.reason(), &refusal.detail),
            }
        }
        self.batch = batch;
    }

    fn handle_batch(&mut self, now: Time, id: StreamId, batch: &mut wire::ClientBatch) {
        use client_message::Body;
        let mut messages = batch.messages.drain(..);
        while let Some(wire::ClientMessage { body }) = messages.next() {
            // A message of a kind that this server does not know is skipped.
            let Some(body) = body else { continue };
            match (&self.streams[id].stage, body) {
                (&(Stage::Loading { at, .. } | Stage::Playing(at)), body) => {
                    self.play(now, id, at, body)
                }
                (Stage::Greeting { .. }, Body::Login(_)) if self.outbox.is_congested() => {
                    self.refuse_login(
                        now,
                        id,
                        Refusal::new(Reason::Overloaded, "try again shortly"),
                    );
                }
                (Stage::Greeting { .. }, Body::Login(login)) => {
                    let slot = &mut self.streams[id];
                    slot.stream.unread(messages.by_ref().collect());
                    slot.stage = Stage::Moving(Errand::Login(Box::new(login)));
                    self.releases.push(id);
                }
                (Stage::Greeting { .. }, Body::Logout(_)) => {
                    self.close(now, id, Reason::LoggedOut, "logged out")
                }
                // What was sent on the heels of a login that was then refused.
                (Stage::Greeting { .. }, _) if self.streams[id].stream.refusals > 0 => {}
                (Stage::Greeting { .. }, _) => {
                    self.close(now, id, Reason::Malformed, "the first message must be a login");
                }
                _ => break,
            }
        }
    }

    fn refuse_login(&mut self, now: Time, id: StreamId, refusal: Refusal) {
        let Slot { stream, stage, .. } = &mut self.streams[id];
        *stage = Stage::Greeting { deadline: now + LOGIN_TIMEOUT };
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
        if matches!(slot.stage, Stage::Closing { .. } | Stage::Closed) {
            return;
        }
        self.outbox.fault(now, Fault::StreamClosed(reason), slot.who(), detail);
        let closing = Stage::Closing { deadline: now + LINGER, discarded: 0 };
        match std::mem::replace(&mut slot.stage, closing) {
            // Waiting for it would let a client that never gets ready keep its place by resuming.
            Stage::Loading { at, .. } if reason == Reason::TimedOut => self.exit(now, at, false),
            Stage::Loading { at, .. } | Stage::Playing(at) => self.lose_stream(now, at, reason),
            Stage::Moving(errand) => {
                slot.stage = Stage::Closed;
                if let Errand::Transfer(traveller) = errand {
                    self.strand(now, traveller, reason);
                }
            }
            _ => {}
        }
        if reason != Reason::Disconnected {
            self.send(id, server_message::Body::Closed(Refusal::new(reason, detail)));
            // Also to a full socket, which starts the further tries.
            self.streams[id].force_write(id, &mut self.writes);
        }
        self.set_timer(id, now + LINGER);
    }

    /// Has the runtime let go of a closing stream's socket, after this turn's writes.
    pub(super) fn release(&mut self, id: StreamId) {
        let stage = &mut self.streams[id].stage;
        if !std::mem::replace(stage, Stage::Closed).is_released() {
            self.releases.push(id);
        }
    }
}

/// What counts as one address: one customer has a whole /64 of IPv6.
fn network(peer: SocketAddr) -> IpAddr {
    match peer.ip().to_canonical() {
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}
