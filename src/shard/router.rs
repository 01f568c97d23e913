//! The shard's interface to its driver, and the routing between its parts.

use std::collections::VecDeque;
use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use tickshard_proto::link::handshake::Signer;
use tickshard_proto::wire::{self, Reason, Refusal, server_message};
use tickshard_proto::{InstanceId, RoomId, SeatId, Time, framing};
use tickshard_rules::engine::Stopwatch;

use super::outbox::Outbox;
use super::players::{PlayerIo, Players, StreamAction};
use super::rooms::Rooms;
use super::scenes::Scenes;
use super::streams::{DetachReason, StreamEvent, StreamState, Streams};
use crate::base::entropy::Entropy;
use crate::base::stats::{Depths, Fault};
use crate::base::timing::next_step;
use crate::config::Config;
use crate::messages::{
    About, Answer, DetachedStream, Identity, RulesId, SeatJoin, Socket, Stray, ToShard, ToWorld,
    no_such_seat,
};
use crate::net::stream::StreamId;
use crate::net::{Datagrams, Route};
use crate::room::{FromReplays, RoomIo, RoomOrder, STALL, ToReplays};
use crate::rules::Rules;

/// How many times a second the world gets a shard's statistics.
const STATS_HZ: u32 = 5;

/// What has happened to a stream's socket.
pub enum SocketEvent<'a> {
    Received(&'a [u8]),
    /// The socket was offered all of the stream's output, and took this many bytes.
    Wrote(usize),
    /// The connection has ended or failed.
    Disconnected,
    /// The driver has released the socket as it was asked to, and will not name the stream again.
    Released(Socket),
}

/// A driver runs a shard in turns. Each turn calls [`begin_turn`](Self::begin_turn), passes in what
/// has arrived with the `handle_*` methods, calls [`handle_timeout`](Self::handle_timeout), takes
/// the output with the `poll_*` methods, and calls [`end_turn`](Self::end_turn).
pub struct Shard {
    streams: Streams,
    players: Players,
    scenes: Scenes,
    rooms: Rooms,
    outbox: Outbox,
    rules: Arc<Rules>,
    turn_began: Time,
    stats_due: Time,
    /// How many times the statistics have been due.
    stats_rounds: u64,
    is_accepting: bool,
}

impl Shard {
    /// `rules` has all that the config names. `stopwatch` times the calls into them, and
    /// `cpu_time` times TLS handshakes.
    pub fn new(
        index: u8,
        config: &Config,
        rules: Arc<Rules>,
        entropy: Entropy,
        [stopwatch, cpu_time]: [Stopwatch; 2],
    ) -> Self {
        Self {
            streams: Streams::new(config, cpu_time),
            players: Players::default(),
            scenes: Scenes::new(stopwatch.clone()),
            rooms: Rooms::new(index, RoomIo::new(entropy, stopwatch)),
            outbox: Outbox::new(config.limits.load()),
            rules,
            turn_began: Time::ZERO,
            stats_due: Time::ZERO,
            stats_rounds: 0,
            is_accepting: true,
        }
    }

    // Input

    /// Postpones every deadline if the shard has stood still, as when its process was stopped. The
    /// first second of a stall does count, so that time-outs come however late every turn is.
    pub fn begin_turn(&mut self, now: Time) {
        let stall = (now - self.stats_due.max(self.turn_began)).saturating_sub(STALL);
        self.turn_began = now;
        if !stall.is_zero() {
            self.rooms.postpone(stall);
            self.streams.postpone(now, stall);
            self.players.postpone(stall);
        }
    }

    pub fn handle_order(&mut self, now: Time, order: ToShard) {
        let Self { streams, players, scenes, rooms, outbox, rules, .. } = self;
        match order {
            ToShard::StopAccepting => self.is_accepting = false,
            ToShard::Certificate(certificate) => streams.set_certificate(certificate),
            ToShard::Refuse { detached, refusal } => self.refuse_login(now, *detached, refusal),
            ToShard::Dismiss { detached, refusal, redirect } => {
                let id = streams.adopt_refused(now, *detached);
                if let Some(redirect) = redirect {
                    streams.send(id, server_message::Body::Redirect(redirect));
                }
                self.close_stream(now, id, refusal);
            }

            ToShard::Admit(instance, handoff) => {
                let io = &mut PlayerIo { now, streams, scenes, outbox };
                if let Some(id) = players.admit(io, instance, *handoff) {
                    self.start_stream(now, id);
                }
            }
            ToShard::Player(identity, order) => {
                let io = &mut PlayerIo { now, streams, scenes, outbox };
                match players.handle_order(io, identity, order) {
                    None => {}
                    Some(StreamAction::Start(id)) => self.start_stream(now, id),
                    Some(StreamAction::Close(id, refusal)) => self.close_stream(now, id, refusal),
                    Some(StreamAction::Refuse(detached, refusal)) => {
                        self.refuse_login(now, *detached, refusal)
                    }
                }
            }

            ToShard::OpenScene(instance, settings) => {
                let seed = || u64::from_le_bytes(rooms.endpoint().random());
                scenes.open(now, instance, &settings, rules, seed, outbox);
            }
            ToShard::CloseScene(instance) => scenes.close(instance),
            ToShard::Announce { instance, kind, data } => {
                let key = scenes.find(instance).expect("the world announces only in open scenes");
                scenes[key].announce(wire::Message { kind, data, ..Default::default() });
            }
            ToShard::OrderRefused(instance, order, refusal) => {
                scenes.order_refused(now, instance, &order, &refusal, outbox)
            }
            ToShard::FromBackend(RulesId::Scene(instance), inputs) => {
                scenes.deliver(now, instance.id, &inputs, outbox)
            }
            ToShard::ReloadScript(instance, script, after) => {
                scenes.reload_script(now, instance, script, after)
            }
            ToShard::CallScene(call, instance, rules_call) => {
                let answer = scenes.call_rules(now, instance, *rules_call, outbox);
                outbox.answer(call, answer)
            }
            ToShard::MapScene { call, instance, viewer } => {
                let map = scenes.find(instance).map(|key| scenes[key].overview(viewer));
                outbox.answer(call, map.map_or(Answer::Gone, |map| Answer::Map(instance, map)))
            }

            ToShard::OpenRoom(plan) => rooms.open(now, *plan, rules),
            ToShard::AdoptRoom(id, rebuilt) => rooms.adopt(now, id, *rebuilt, outbox),
            ToShard::MoveRoom(id, request, step) => {
                rooms.handle_move(now, (id, request), *step, outbox)
            }
            ToShard::Redirect(redirect) => match *redirect {
                (Stray::Hello(hello), to, secret) => rooms.redirect_hello(*hello, &to, &secret),
                (Stray::Join(join), to, secret) => {
                    let id = streams.adopt_refused(now, join.detached);
                    let mut refusal = no_such_seat();
                    if Signer::new(&secret).has_proved(&join.challenge.random, &join.proof.mac) {
                        streams.send(id, server_message::Body::Relocation(to));
                        refusal = Refusal::new(Reason::Overloaded, "the room has moved");
                    }
                    self.close_stream(now, id, refusal);
                }
            },
            ToShard::Join(join) => self.join_room(now, *join),
            ToShard::StrayHello(stray) => rooms.handle_stray_hello(*stray),
            ToShard::Room(room, order) => rooms.handle_order(now, room, order, outbox),
            ToShard::FromBackend(RulesId::Room(room), inputs) => {
                rooms.handle_order(now, room, RoomOrder::FromBackend(inputs), outbox)
            }
            ToShard::InspectRoom { call, room } => {
                outbox.answer(call, rooms.inspect(now, room).map_or(Answer::Gone, Answer::Room))
            }
        }
    }

    /// Takes an answer from the thread that keeps the replays.
    pub fn handle_replays(&mut self, now: Time, answer: FromReplays) {
        self.rooms.handle_replays(now, answer, &mut self.outbox);
    }

    /// Takes a datagram, which may be decrypted in place.
    pub fn handle_datagram(&mut self, now: Time, route: Route, datagram: &mut [u8]) {
        self.outbox.stats.link_bytes_in += datagram.len() as u64;
        self.rooms.handle_datagram(now, route, datagram, &mut self.outbox);
    }

    pub fn handle_accept(&mut self, now: Time, peer: SocketAddr, socket: Socket) {
        let id = self.streams.accept(now, peer, socket, &mut self.outbox);
        self.start_stream(now, id);
    }

    #[inline]
    pub fn handle_socket(&mut self, now: Time, id: StreamId, event: SocketEvent<'_>) {
        match event {
            SocketEvent::Received(bytes) => {
                self.outbox.stats.stream_bytes_in += bytes.len() as u64;
                match self.streams.receive(now, id, bytes) {
                    Ok(true) => self.read_stream(now, id),
                    Ok(false) => {}
                    Err(refusal) => self.close_stream(now, id, refusal),
                }
            }
            SocketEvent::Wrote(bytes) => {
                self.outbox.stats.stream_bytes_out += bytes as u64;
                if self.streams.wrote(now, id, bytes) {
                    self.update_backpressure(id);
                }
            }
            SocketEvent::Disconnected => self.disconnect(now, id),
            SocketEvent::Released(socket) => self.forward_stream(now, id, socket),
        }
    }

    /// Counts and logs something that has gone wrong in the driver.
    pub fn handle_fault(&mut self, now: Time, fault: Fault, detail: impl Display) {
        self.outbox.fault(now, fault, About::default(), detail);
    }

    /// Runs the ticks, sends and timers that are due.
    pub fn handle_timeout(&mut self, now: Time) {
        // A stall may also have come in the middle of this turn.
        self.begin_turn(now);
        self.outbox.gauge.set_players(self.scenes.counts().1);
        self.rooms.handle_timeout(now, &mut self.outbox);
        self.send_packets(now);
        while let Some(scene) = self.scenes.tick_next(now, &mut self.outbox) {
            self.with_players(now, |players, io| players.forward_reports(io, scene));
            self.scenes.send_due(now, scene, &mut self.streams);
        }
        while let Some((id, outcome)) = self.streams.next_handshake(now) {
            match outcome {
                Ok(()) => self.read_stream(now, id),
                Err(refusal) => self.close_stream(now, id, refusal),
            }
        }
        while let Some(id) = self.streams.next_expired(now) {
            self.check_stream(now, id);
        }
        self.with_players(now, Players::handle_timeout);
        if now >= self.stats_due {
            self.send_stats(now);
        }
    }

    /// Tells every client that the server is stopping.
    pub fn shut_down(&mut self, now: Time) {
        self.rooms.shut_down(now, &mut self.outbox);
        self.send_packets(now);
        for id in self.streams.ids().collect::<Vec<_>>() {
            self.close_stream(now, id, Refusal::new(Reason::Shutdown, "the server is stopping"));
        }
    }

    /// Stops with every room left open, and tells their clients to resume in the next process.
    pub fn suspend(&mut self, now: Time) {
        self.rooms.suspend(now);
        self.send_packets(now);
    }

    pub fn is_accepting(&self) -> bool {
        self.is_accepting
    }

    /// The id of the room whose tick is running, or 0. Another thread or a signal's handler can read it.
    pub fn room_at_work(&self) -> Arc<AtomicU64> {
        self.rooms.at_work.clone()
    }

    // Output. What is for sockets is taken by the functions in `io`.

    pub(super) fn poll_adopted(&mut self) -> Option<(StreamId, Socket)> {
        self.streams.poll_adopted()
    }

    pub(super) fn poll_writes(&mut self, ids: &mut Vec<StreamId>) {
        self.streams.poll_writes(ids);
    }

    pub(super) fn poll_releases(&mut self, ids: &mut Vec<StreamId>) {
        self.streams.poll_releases(ids);
    }

    pub(super) fn poll_datagrams(&mut self, send: impl FnOnce(&Datagrams) -> u64) {
        let endpoint = self.rooms.endpoint();
        self.outbox.stats.xdp_datagrams += send(endpoint.poll_datagrams());
        self.outbox.stats.link_bytes_out += endpoint.poll_datagrams().bytes() as u64;
        endpoint.handle_datagrams_sent();
    }

    /// The bytes to write to a stream's socket.
    pub fn output(&self, id: StreamId) -> &[u8] {
        self.streams.stream(id).output()
    }

    /// The messages for the world. The driver leaves here what its channel cannot take yet.
    pub fn poll_messages(&mut self) -> &mut VecDeque<ToWorld> {
        self.outbox.messages()
    }

    /// The requests to the replays. The driver leaves here what its channel cannot take yet.
    pub fn poll_replays(&mut self) -> &mut VecDeque<ToReplays> {
        self.rooms.poll_replays()
    }

    /// The new entries for the write-ahead log. The driver takes them all before it sends anything,
    /// so that no client has more of a room than a crash leaves.
    pub fn poll_wal(&mut self) -> &mut Vec<u8> {
        self.rooms.poll_wal()
    }

    /// When the next turn is due, unless something arrives before.
    pub fn poll_timeout(&self) -> Time {
        let parts = [self.rooms.due(), self.scenes.due(), self.streams.due(), self.players.due()];
        parts.into_iter().flatten().fold(self.stats_due, Time::min)
    }

    /// Whether anything is left for the next turn to write, release or pass to the world.
    pub fn has_output(&mut self) -> bool {
        self.streams.has_output() || !self.outbox.messages().is_empty()
    }

    /// Records how long a turn took, by which new work is placed or refused.
    pub fn end_turn(&mut self, work: Duration) {
        self.outbox.record_turn(work);
    }

    /// The greatest depths of the shard's channels, which the driver keeps up to date.
    pub fn depths(&mut self) -> &mut Depths {
        &mut self.outbox.stats.depths
    }

    /// Which player is in which scene, in no order.
    pub fn players(&self) -> impl Iterator<Item = (Identity, InstanceId)> {
        self.players
            .handles()
            .map(|player| (player.identity, self.scenes.instance(player.scene).id))
    }

    // Between the parts

    fn with_players<T>(
        &mut self,
        now: Time,
        call: impl FnOnce(&mut Players, &mut PlayerIo) -> T,
    ) -> T {
        let Self { players, streams, scenes, outbox, .. } = self;
        call(players, &mut PlayerIo { now, streams, scenes, outbox })
    }

    /// Starts the timer of a stream that has just arrived, and reads the bytes that came with it.
    fn start_stream(&mut self, now: Time, id: StreamId) {
        self.check_stream(now, id);
        self.read_stream(now, id);
    }

    fn check_stream(&mut self, now: Time, id: StreamId) {
        if let Err(refusal) = self.streams.check(now, id) {
            self.close_stream(now, id, refusal);
        }
    }

    /// Routes each message that a stream has received to its player or its room.
    fn read_stream(&mut self, now: Time, id: StreamId) {
        while let Some(event) = self.streams.read(now, id, &mut self.outbox) {
            let outcome = match event {
                StreamEvent::Player(player, body) => self
                    .with_players(now, |players, io| players.handle_message(io, id, player, body)),
                StreamEvent::Link(seat, body) => {
                    let about = self.streams.about(id);
                    self.rooms.handle_packet(now, (id, seat), body, about, &mut self.outbox)
                }
                StreamEvent::WantsChallenge => {
                    self.streams.challenge(id, self.rooms.endpoint().challenge(now));
                    Ok(())
                }
                StreamEvent::Failed(refusal) => Err(refusal),
                StreamEvent::Ended => return self.disconnect(now, id),
            };
            if let Err(refusal) = outcome {
                self.close_stream(now, id, refusal);
            }
        }
    }

    /// Sends a stream whose socket has been released on to the world, unless it is closed.
    fn forward_stream(&mut self, now: Time, id: StreamId, socket: Socket) {
        self.rooms.endpoint().set_stream_full(id, false);
        let Some((stream, reason)) = self.streams.remove(id) else { return };
        let detached = DetachedStream { stream, socket };
        match reason {
            DetachReason::Login(login) => {
                self.outbox.send(ToWorld::Login { detached: Box::new(detached), login })
            }
            DetachReason::Join(answer) => {
                let (challenge, proof) = *answer;
                self.outbox.send(ToWorld::Join(Box::new(SeatJoin { detached, challenge, proof })));
            }
            DetachReason::Transfer(identity) => {
                self.with_players(now, |players, io| players.hand_off(io, identity, Some(detached)))
            }
        }
    }

    fn refuse_login(&mut self, now: Time, detached: DetachedStream, refusal: Refusal) {
        let id = self.streams.adopt_refused(now, detached);
        self.streams.refuse_login(now, id, refusal, &mut self.outbox);
        self.start_stream(now, id);
    }

    /// Takes a stream whose client says that it has a seat in one of this shard's rooms.
    fn join_room(&mut self, now: Time, SeatJoin { mut detached, challenge, proof }: SeatJoin) {
        detached.stream.carries_link = true;
        let (room, seat) = (RoomId(proof.room), SeatId(proof.seat.try_into().unwrap_or(u16::MAX)));
        let id = self.streams.adopt(detached, StreamState::Link(room, seat));
        self.update_backpressure(id);
        match self.rooms.handle_proof(
            now,
            (id, (room, seat)),
            (challenge, &proof),
            &mut self.outbox,
        ) {
            Ok(()) => self.start_stream(now, id),
            Err(refusal) => {
                // A client with no seat has proved nothing, so it counts as not logged in.
                if refusal.reason() == Reason::NotFound {
                    self.streams.count_pending(id);
                }
                self.close_stream(now, id, refusal);
            }
        }
    }

    /// A link sends nothing while its stream's socket is full, so that no stale snapshot queues up.
    fn update_backpressure(&mut self, id: StreamId) {
        let stream = self.streams.stream(id);
        let is_full = stream.carries_link && stream.blocked_since().is_some();
        self.rooms.endpoint().set_stream_full(id, is_full);
    }

    /// Gives the links' packets to their streams. Those of a stream that has gone are lost, as
    /// datagrams can be.
    fn send_packets(&mut self, now: Time) {
        self.rooms.endpoint().poll_packets(|id, packet| {
            if self.streams.is_link(id) {
                self.streams.write(id, |stream| framing::put_packet(stream.output_mut(), packet));
            }
        });
        while let Some(id) = self.rooms.endpoint().poll_spent_stream() {
            if self.streams.is_link(id) {
                let detail = "its link has ended, or moved to another stream";
                self.close_stream(now, id, Refusal::new(Reason::LinkEnded, detail));
            }
        }
    }

    /// The player goes first, since an exit adds its last messages to the stream.
    fn close_stream(&mut self, now: Time, id: StreamId, refusal: Refusal) {
        self.with_players(now, |players, io| players.handle_close(io, id, refusal.reason()));
        self.streams.close(now, id, refusal, &mut self.outbox);
    }

    fn disconnect(&mut self, now: Time, id: StreamId) {
        // A stream on its way to another shard is left alone. That shard reads the bytes that came
        // before the end, and then finds the end too.
        if !self.streams.state(id).is_releasing() {
            self.close_stream(now, id, Refusal::new(Reason::Disconnected, ""));
            self.streams.release(id);
        }
    }

    /// Sends the world the statistics, and once a second some of the players' positions.
    fn send_stats(&mut self, now: Time) {
        self.stats_due = next_step(now + Duration::from_nanos(1), STATS_HZ, 1, 0);
        let ((scenes, players), (rooms, seats)) = (self.scenes.counts(), self.rooms.live());
        // A take-over waits for the other streams, while those of links last until it stops.
        let streams = match self.is_accepting {
            true => self.streams.ids().len(),
            false => self.streams.ids().filter(|&id| !self.streams.is_link(id)).count(),
        };
        let stats = &mut self.outbox.stats;
        [stats.streams, stats.scenes, stats.players, stats.rooms, stats.seats] =
            [streams, scenes, players, rooms, seats].map(|count| count as u64);
        self.outbox.send_stats(now);
        if self.stats_rounds.is_multiple_of(STATS_HZ.into()) && !self.outbox.is_congested() {
            let second = self.stats_rounds / u64::from(STATS_HZ);
            self.with_players(now, |players, io| players.save_positions(io, second));
        }
        self.stats_rounds += 1;
    }
}
