//! A shard: the scenes and rooms of one core, and the streams and links of their players.
//!
//! A state machine with no sockets, threads or clock. Whatever drives it does so in turns:
//!
//! 1. [`wake`](Shard::wake) it, and pass in what has come: [`obey`](Shard::obey), [`hear_replays`](Shard::hear_replays), [`accept`](Shard::accept),
//!    [`receive`](Shard::receive), [`receive_datagram`](Shard::receive_datagram);
//! 2. [`run`](Shard::run) what is due;
//! 3. start reading the [`adopted`](Shard::take_adopted) sockets, do the
//!    [`writes`](Shard::take_writes), send the [`datagrams`](Shard::datagrams), let go of the
//!    [`releases`](Shard::take_releases), and pass on the [`messages`](Shard::messages) and
//!    what is for the [`replays`](Shard::replays);
//! 4. sleep until [`due`](Shard::due) at the latest.

mod gauge;
mod handshakes;
mod messages;
mod outbox;
mod residents;
mod rooms;
mod rules;
mod scenes;
mod seated;
mod stall;
mod streams;
mod tally;
mod transfers;
mod watch;

use std::collections::VecDeque;
use std::fmt::Display;

use std::sync::Arc;
use std::time::Duration;

use ahash::AHashMap;
use slotmap::SlotMap;
use tickshard_proto::wire::{self, Reason};
use tickshard_proto::{InstanceId, Time};

use crate::base::entropy::Entropy;
use crate::base::stats::{Depths, Fault, PLAYER_LOAD};
use crate::base::timing::{Timers, next_step};
use crate::config::{Config, Limits};
use crate::messages::{Identity, Socket, ToShard, ToWorld};
use crate::net::stream::{Listener, StreamId};
use crate::net::{Datagrams, Route};
use crate::room::{Endpoint, FromReplays, ToReplays};
use crate::rules::{Rules, Stopwatch};
use crate::scene::{MemberId, Scratch};
use gauge::Gauge;
use handshakes::Handshakes;
use outbox::Outbox;
use residents::Resident;
use rooms::Rooms;
use scenes::{Hosted, SceneKey};
use streams::Slot;
use tally::Tally;

/// The world gets a shard's counts this often.
pub const STATS_HZ: u32 = 5;

pub struct Shard {
    limits: Limits,
    rules: Arc<Rules>,
    outbox: Outbox,
    /// When its last turn began.
    woke: Time,
    stats_due: Time,
    /// Counts the times that they were sent.
    stats_sent: u64,
    /// The present turn has had a tick.
    ticked: bool,
    rooms: Rooms,

    scenes: SlotMap<SceneKey, Hosted>,
    instances: AHashMap<InstanceId, SceneKey>,
    scene_timers: Timers<SceneKey>,
    scenes_opened: u64,

    residents: AHashMap<Identity, Resident>,
    /// Until when each who is casting has to stand still, and for what.
    casts: AHashMap<Identity, (Time, wire::Transfer)>,
    /// The ends of casts, and of the waits for dropped players.
    resident_timers: Timers<Identity>,

    streams: SlotMap<StreamId, Slot>,

    /// How many streams of each address are not logged in.
    strangers: Tally,
    stream_timers: Timers<StreamId>,
    listener: Listener,
    handshakes: Handshakes,

    adopted: Vec<(StreamId, Socket)>,
    writes: Vec<StreamId>,
    releases: Vec<StreamId>,

    // Kept between turns only for their capacity.
    batch: wire::ClientBatch,
    due_members: Vec<MemberId>,
    scratch: Scratch,
}

impl Shard {
    /// `rules` has all that the config names. They are timed by `stopwatch`, and handshakes by `cpu_time`.
    pub fn new(
        index: u8,
        config: &Config,
        rules: Arc<Rules>,
        entropy: Entropy,
        [stopwatch, cpu_time]: [Stopwatch; 2],
    ) -> Self {
        Self {
            limits: config.limits,
            listener: Listener::new(config),
            handshakes: Handshakes::new(config.limits.tls_handshakes_per_tick, cpu_time),
            outbox: Outbox::new(Gauge::new(config.limits.load())),
            woke: Time::ZERO,
            stats_due: Time::ZERO,
            stats_sent: 0,
            ticked: false,
            rules,
            rooms: Rooms::new(index, Endpoint::new(entropy, stopwatch)),
            scenes: SlotMap::default(),
            instances: AHashMap::new(),
            scene_timers: Timers::default(),
            scenes_opened: 0,
            streams: SlotMap::default(),
            residents: AHashMap::new(),
            casts: AHashMap::new(),
            resident_timers: Timers::default(),
            strangers: Tally::default(),
            stream_timers: Timers::default(),
            adopted: Vec::new(),
            writes: Vec::new(),
            releases: Vec::new(),
            batch: wire::ClientBatch::default(),
            due_members: Vec::new(),
            scratch: Scratch::default(),
        }
    }

    /// Carries out an order from the world.
    pub fn obey(&mut self, now: Time, order: ToShard) {
        match order {
            ToShard::OpenScene(instance, settings) => self.open_scene(now, instance, settings),
            ToShard::CloseScene(instance) => self.close_scene(instance),
            ToShard::Announce { instance, kind, data } => {
                let message = wire::Message { kind, data, ..Default::default() };
                self.scenes[self.instances[&instance]].scene.announce(message);
            }
            ToShard::Admit(instance, handoff) => self.admit(now, instance, *handoff),
            ToShard::Join(join) => self.join(now, *join),
            ToShard::StrayHello(stray) => self.rooms.refuse_stray(*stray),
            ToShard::Certificate(certificate) => self.listener.certificate = Some(certificate),
            ToShard::Refuse { detached, refusal } => self.turn_away(now, *detached, refusal),
            ToShard::Dismiss { detached, refusal, redirect } => {
                self.dismiss(now, *detached, &refusal, redirect)
            }
            ToShard::MapScene(instance, viewer, asker) => {
                let map =
                    self.instances.get(&instance).map(|&key| self.scenes[key].scene.map(viewer));
                self.outbox.answer(asker, map);
            }
            ToShard::GlanceAt(room, asker) => {
                self.outbox.answer(asker, self.rooms.glance(now, room))
            }
            ToShard::TellResult { room, stored } => {
                self.rooms.tell_result(now, room, stored, &mut self.outbox)
            }
            ToShard::Player(identity, order) => self.order(now, identity, order),
            ToShard::CloseSeat { room, seat, until } => {
                self.rooms.close_seat(now, room, seat, until)
            }
            ToShard::OpenRoom(plan) => self.rooms.open(now, *plan, &self.rules),
            ToShard::OrderRefused(instance, order, why) => {
                self.order_refused(now, instance, &order, &why)
            }
            ToShard::StopRoom(room, end) => self.rooms.stop(now, room, end, &mut self.outbox),
            ToShard::AddSpectator(room, secret) => self.rooms.add_spectator(room, secret),
        }
    }

    /// Takes an answer from the thread that keeps the replays.
    pub fn hear_replays(&mut self, now: Time, answer: FromReplays) {
        self.rooms.hear_replays(now, answer, &mut self.outbox);
    }

    /// Takes a datagram, which it decrypts in place.
    pub fn receive_datagram(&mut self, now: Time, route: Route, datagram: &mut [u8]) {
        self.rooms.receive(now, route, datagram, &mut self.outbox);
    }

    /// Counts and logs something that went wrong in the runtime.
    pub fn fault(&mut self, now: Time, fault: Fault, detail: impl Display) {
        self.outbox.fault(now, fault, (None, None), detail);
    }

    /// Runs the ticks, sends and timers that are due.
    pub fn run(&mut self, now: Time) {
        // The stall may have come in the middle of this turn.
        self.wake(now);
        self.ticked |= self.rooms.run(now, &mut self.outbox);
        self.send_packets(now);
        self.run_scenes(now);
        self.run_handshakes(now);
        self.run_stream_timers(now);
        self.run_resident_timers(now);
        if now >= self.stats_due {
            self.stats_due = next_step(now + Duration::from_nanos(1), STATS_HZ, 1, 0);
            self.send_stats(now);
            self.send_positions(self.stats_sent);
            self.stats_sent += 1;
        }
    }

    /// How long a turn took, by which new work is placed or refused.
    pub fn worked(&mut self, time: Duration) {
        self.outbox.stats.work += time;
        if std::mem::take(&mut self.ticked) {
            self.outbox.stats.histograms.tick_time.record(time);
        }
    }

    /// For the runtime to raise.
    pub fn depths(&mut self) -> &mut Depths {
        &mut self.outbox.stats.depths
    }

    /// Who is in which scene, in no order.
    pub fn residents(&self) -> impl Iterator<Item = (Identity, InstanceId)> {
        self.residents
            .iter()
            .map(|(&identity, it)| (identity, self.scenes[it.at.scene].instance.id))
    }

    /// When there is next something to run.
    pub fn due(&self) -> Time {
        [
            self.rooms.due(),
            self.handshakes.due(),
            self.scene_timers.next_due(),
            self.stream_timers.next_due(),
            self.resident_timers.next_due(),
        ]
        .into_iter()
        .flatten()
        .fold(self.stats_due, Time::min)
    }

    /// Tells every client that the server is stopping.
    pub fn shut_down(&mut self, now: Time) {
        self.rooms.shut_down(now, &mut self.outbox);
        self.send_packets(now);
        for id in self.streams.keys().collect::<Vec<_>>() {
            self.close(now, id, Reason::Shutdown, "the server is stopping");
        }
    }

    /// Whether anything is left for the next turn to write, release or pass on.
    pub fn has_output(&self) -> bool {
        !(self.writes.is_empty() && self.releases.is_empty() && self.outbox.messages.is_empty())
    }

    /// Sockets to start reading.
    pub fn take_adopted(&mut self) -> impl Iterator<Item = (StreamId, Socket)> {
        self.adopted.drain(..)
    }

    /// Moves the streams that have [`output`](Self::output) into `writes`. Each is to be answered
    /// with [`wrote`](Self::wrote) or [`disconnected`](Self::disconnected).
    pub fn take_writes(&mut self, writes: &mut Vec<StreamId>) {
        let has_output = |&id: &StreamId| {
            self.streams
                .get_mut(id)
                .is_some_and(|slot| std::mem::take(&mut slot.listed) && slot.stream.seal())
        };
        writes.extend(self.writes.drain(..).filter(has_output));
    }

    pub fn output(&self, id: StreamId) -> &[u8] {
        self.streams[id].stream.output()
    }

    /// Moves the streams whose sockets are to be let go of into `releases`. Each is to be answered
    /// with [`released`](Self::released), once all that was read from it has been passed in.
    pub fn take_releases(&mut self, releases: &mut Vec<StreamId>) {
        releases.append(&mut self.releases);
    }

    /// Datagrams to send, followed by [`datagrams_sent`](Self::datagrams_sent).
    pub fn datagrams(&self) -> &Datagrams {
        &self.rooms.endpoint.datagrams
    }

    pub fn datagrams_sent(&mut self) {
        self.outbox.stats.link_bytes_out += self.datagrams().bytes() as u64;
        self.rooms.endpoint.datagrams.clear();
    }

    /// Messages for the world. Those that its channel cannot take yet stay here.
    pub fn messages(&mut self) -> &mut VecDeque<ToWorld> {
        &mut self.outbox.messages
    }

    /// Requests to the replays. Those that their channel cannot take yet stay here.
    pub fn replays(&mut self) -> &mut VecDeque<ToReplays> {
        &mut self.rooms.endpoint.replays
    }

    fn send_stats(&mut self, now: Time) {
        let Outbox { stats, gauge, .. } = &mut self.outbox;
        stats.at = now;
        stats.streams = self.streams.len() as u64;
        stats.players = self.residents.len() as u64;
        stats.scenes = self.scenes.len() as u64;
        stats.rooms = self.rooms.live as u64;
        stats.seats = self.rooms.live_seats as u64;
        gauge.sample(now, stats.work, stats.players * PLAYER_LOAD);
        stats.load = gauge.load();
        if !self.outbox.is_congested() {
            self.outbox.send(ToWorld::Stats(Box::new(self.outbox.stats.clone())));
            self.outbox.stats.depths = Depths::default();
        }
    }
}
