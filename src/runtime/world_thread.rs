//! The world's loop. It sleeps until a shard, the store or the control plane has something for it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::Duration;

use ahash::AHashMap;
use rtrb::{Consumer, Producer};
use tickshard_proto::{InstanceId, RoomId, ZoneId};
use tickshard_rules::backend::BackendError;
use tokio::sync::mpsc::UnboundedSender;

use super::engines_thread::Engines;
use super::handle::{Handle, ReplyTo, pump};
use super::store_threads::StoreEnds;
use super::waker::Waker;
use super::{CHANNEL, Clock, descriptors, since_1970};
use crate::base::entropy::Entropy;
use crate::base::error::{Error, ErrorKind};
use crate::config::{Config, Reloaded, RoomTypes, Tls};
use crate::messages::{CallId, ToShard, ToWorld};
use crate::store::cluster::hosts;
use crate::store::{Store, events, players, teams};
use crate::world::command::{Command, CommandError, Reply};
use crate::world::{
    Arrival, ClusterEvent, FetchedKeys, FromStore, HeldPass, QuestionKey, QuestionToSend,
    RoomToPlace, Setup, Status, StrayToLocate, World, Write,
};

/// The longest sleep.
const IDLE: Duration = Duration::from_secs(1);
/// The sleep while a shard's channel is full.
const RETRY: Duration = Duration::from_millis(2);

/// All that threads other than the shards send to the world.
pub enum WorldInput {
    Command(Command, ReplyTo<Result<Reply, CommandError>>),
    Store(FromStore),
    Cluster(ClusterEvent),
    Arrival(Box<Arrival>),
    Answer(QuestionKey, Result<String, BackendError>),
    TicketKeys(FetchedKeys),
    /// Answered with the keys whose changes take a restart.
    Reload(Box<Reloaded>, ReplyTo<Vec<String>>),
    RenewCertificate {
        old: Box<Tls>,
        new: Box<Tls>,
    },
    Status(ReplyTo<Status>),
    HasZone(ZoneId, ReplyTo<bool>),
    HasRoom(RoomId, ReplyTo<bool>),
    Unstored(ReplyTo<Vec<Write>>),
    RoomsToMove(ReplyTo<Vec<RoomId>>),
    WelcomeRooms(Vec<RoomId>, ReplyTo<Option<RoomTypes>>),
    /// With the secret of a [`Bequest`](crate::world::Bequest).
    BeginHandOver(String),
    EndHandOver(ReplyTo<(Vec<HeldPass>, Option<Reloaded>)>),
}

/// What the world wants of whichever host of its cluster that concerns. Each is answered by a
/// [`ClusterEvent`].
pub enum ClusterCall {
    Room(RoomToPlace),
    Command(CallId, Command),
    Locate(StrayToLocate),
}

/// An HTTP request that the world wants made. Each is answered by a [`WorldInput`].
pub enum OutboundCall {
    Question(QuestionToSend),
    TicketKeys,
}

/// The world's ends of its channels to the control plane. The world bounds how much of either is
/// under way, and so what these hold.
pub struct ControlEnds {
    pub cluster: UnboundedSender<ClusterCall>,
    pub outbound: UnboundedSender<OutboundCall>,
}

/// The world's ends of one shard's channels.
pub struct ShardEnds {
    pub orders: Producer<ToShard>,
    pub messages: Consumer<ToWorld>,
    pub waker: Arc<Waker>,
}

pub struct WorldThread {
    world: World,
    shards: Vec<ShardEnds>,
    store: StoreEnds,
    control: ControlEnds,
    engines: Engines,
    inputs: Receiver<WorldInput>,
    /// The commands that have no reply yet.
    calls: AHashMap<CallId, ReplyTo<Result<Reply, CommandError>>>,
    last_call: CallId,
    clock: Clock,
}

impl WorldThread {
    pub fn spawn(
        world: World,
        shards: Vec<ShardEnds>,
        store: StoreEnds,
        control: ControlEnds,
        engines: Engines,
        clock: Clock,
        stop: Arc<AtomicBool>,
    ) -> io::Result<(Handle<WorldInput>, JoinHandle<()>)> {
        let ((sender, inputs), (calls, last_call)) =
            (mpsc::sync_channel(CHANNEL), Default::default());
        let mut this =
            Self { world, shards, store, control, engines, inputs, calls, last_call, clock };
        let thread = std::thread::Builder::new().name("world".into()).spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                std::thread::park_timeout(this.turn());
            }
        })?;
        Ok((Handle::new(sender, thread.thread().clone()), thread))
    }

    /// Returns how long the thread may sleep. Whoever adds to a channel meanwhile wakes it.
    fn turn(&mut self) -> Duration {
        self.world.set_time(self.clock.now(), since_1970());
        for (index, shard) in self.shards.iter_mut().enumerate() {
            for message in std::iter::from_fn(|| shard.messages.pop().ok()).take(CHANNEL) {
                self.world.handle_message(index, message);
            }
        }
        for _ in 0..CHANNEL {
            let Ok(input) = self.inputs.try_recv() else { break };
            self.handle(input);
        }
        self.world.handle_timeout();

        self.store.flush(&mut self.world);
        while let Some((call, reply)) = self.world.poll_reply() {
            self.calls.remove(&call).expect("a command has one reply").send(reply);
        }
        // The control plane has gone only if the server is stopping.
        while let Some(room) = self.world.poll_room_to_place() {
            self.control.cluster.send(ClusterCall::Room(room)).ok();
        }
        while let Some((call, command)) = self.world.poll_call() {
            self.control.cluster.send(ClusterCall::Command(call, command)).ok();
        }
        while let Some(stray) = self.world.poll_stray() {
            self.control.cluster.send(ClusterCall::Locate(stray)).ok();
        }
        while let Some(question) = self.world.poll_question() {
            self.control.outbound.send(OutboundCall::Question(question)).ok();
        }
        if self.world.poll_key_fetch() {
            self.control.outbound.send(OutboundCall::TicketKeys).ok();
        }
        let mut sleep =
            self.world.poll_timeout().map_or(IDLE, |due| IDLE.min(due - self.clock.now()));
        for (index, shard) in self.shards.iter_mut().enumerate() {
            let orders = self.world.poll_orders(index);
            self.engines.prepare_for(orders.iter().take(shard.orders.slots()));
            if pump(orders, &mut shard.orders) {
                shard.waker.wake();
            }
            if !orders.is_empty() {
                sleep = sleep.min(RETRY);
            }
        }
        sleep
    }

    fn handle(&mut self, input: WorldInput) {
        let world = &mut self.world;
        match input {
            WorldInput::Command(command, reply_to) => {
                self.last_call.0 += 1;
                self.calls.insert(self.last_call, reply_to);
                world.handle_command(self.last_call, command);
            }
            WorldInput::Store(answer) => world.handle_store(answer),
            WorldInput::Cluster(event) => world.handle_cluster(event),
            WorldInput::Arrival(arrival) => world.handle_arrival(*arrival),
            WorldInput::Answer(key, answer) => world.handle_answer(key, answer),
            WorldInput::TicketKeys(fetched) => world.handle_ticket_keys(fetched),
            WorldInput::Reload(reloaded, reply_to) => reply_to.send(world.reload(*reloaded)),
            WorldInput::RenewCertificate { old, new } => world.renew_certificate(&old, *new),
            WorldInput::Status(reply_to) => reply_to.send(world.status()),
            WorldInput::HasZone(zone, reply_to) => reply_to.send(world.has_zone(zone)),
            WorldInput::HasRoom(room, reply_to) => reply_to.send(world.has_room(room)),
            WorldInput::BeginHandOver(secret) => world.begin_hand_over(&secret),
            WorldInput::EndHandOver(reply_to) => reply_to.send(world.end_hand_over()),
            WorldInput::RoomsToMove(reply_to) => reply_to.send(world.rooms_to_move()),
            WorldInput::WelcomeRooms(rooms, reply_to) => reply_to.send(world.welcome_rooms(rooms)),
            WorldInput::Unstored(reply_to) => reply_to.send(world.unstored().cloned().collect()),
        }
    }
}

/// Makes a world that has what the store has kept. In a cluster, this takes the host's lease.
pub fn restore_world(
    config: &Config,
    store: &Store,
    shards: usize,
    address: &str,
    entropy: Entropy,
    clock: Clock,
) -> Result<World, Error> {
    let cannot_read = |error| Error::caused(ErrorKind::Store, "cannot read the store", error);
    let cannot_join = |error| Error::caused(ErrorKind::Store, "cannot join the cluster", error);
    let bars = players::active_bars(store, since_1970()).map_err(cannot_read)?;
    let cluster_secret = store.cluster().map(hosts::secret).transpose().map_err(cannot_join)?;
    let most_files = descriptors::for_play();
    let mut world = World::new(
        config,
        Setup { shards, address: address.into(), entropy, most_files, cluster_secret },
    );
    world.set_time(clock.now(), since_1970());
    match store.cluster() {
        None => {
            world.restore(bars, teams::all(store).map_err(cannot_read)?);
            // Rules make their events' keys from an instance's id. Events' ids follow the clock, so
            // this is above every instance's id so far, even if the store is new or from a backup.
            let last_event = events::last_id(store).map_err(cannot_read)?;
            world.count_instances_from(InstanceId(last_event.max(events::id_floor() as u64)));
        }
        // A cluster's teams come with their zones.
        Some(database) => {
            world.restore(bars, Vec::new());
            let host = hosts::join(database, address, shards).map_err(cannot_join)?;
            world.handle_cluster(ClusterEvent::Joined(host));
        }
    }
    Ok(world)
}
