//! The real shards, world and client library in one thread, wired together in memory on a virtual
//! clock. It stands in for `runtime`, and the tests of behaviour and the random scenarios run on it.

mod backend;
mod disk;
mod driver;
mod matchmaker;
mod process;
mod room_move;
mod room_peer;
pub mod scenario;
mod scene_peer;
mod store;
mod tcp;

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tickshard_client::arena::ArenaClient;
use tickshard_client::lockstep::LockstepClient;
use tickshard_client::net::Options;
use tickshard_client::scene::{Login, SceneClient};
use tickshard_proto::link::SHARD_OFFSET;
use tickshard_proto::{InstanceId, PlayerId, RoomId, SeatId, Time, ZoneId};

pub use crate::base::stats::Stats;
pub use crate::config::EventKind;
pub use crate::messages::Identity;
pub use crate::room::{
    Denied, Exit, Newcomer, Occupant, PauseState, RefereeRerun, Rerun, RoomResult, RulesCall, Stage,
};
pub use crate::scene::{Author, Undelivered};
pub use crate::tools::bots::impair::{EmulatedPath, Impairment, Trace};
pub use crate::world::command::{
    Authority, Choice, Command, GivenSeat, Mount, RightsChange, RoomError, RoomRequest, Team,
};
pub use crate::world::{DrainProgress, Write};
pub use backend::Backend;
pub use disk::Disk;
pub use driver::Driver;
pub use matchmaker::BareMatchmaker;
pub use room_move::RoomMove;
pub use room_peer::RoomPeer;
pub use scene_peer::ScenePeer;
pub use store::{MemoryStore, RoomState};
pub use tcp::Tcp;
pub use tickshard_proto::TeamId;
pub use tickshard_space::{Index, Rect};

use crate::Config;
use crate::messages::{CallId, ToWorld};
use crate::net::Route;
use crate::rules::Rules;
use crate::world::command::Reply;
use crate::world::directory::OpenInstance;
use crate::world::{Arrival, World};
use process::Program;
use tcp::Owner;

/// The address at which clients reach the simulated server.
const ADDRESS: &str = "sim:7400";

/// A scene with no shard around it.
pub mod scene {
    pub use crate::scene::{Character, MemberId, PlayerProfile, Pose, RunningScene, SendBuffers};

    pub fn first_of(config: &crate::Config) -> RunningScene {
        let settings = config.tables.scene(tickshard_proto::ZoneId(1), config.tables.first());
        RunningScene::new(settings.expect("the first scene exists").clone(), Default::default())
    }
}

/// A datagram, and the client's address that it came from or went to.
#[derive(Clone)]
pub struct Tapped {
    pub to_server: bool,
    pub address: SocketAddr,
    pub bytes: Vec<u8>,
}

/// All the peers that can have a connection.
struct Clients<'a>(
    &'a mut [ScenePeer],
    &'a mut [RoomPeer<LockstepClient>],
    &'a mut [RoomPeer<ArenaClient>],
);

impl Clients<'_> {
    fn tcp(&mut self, owner: Owner) -> &mut Tcp {
        let tcp = match owner {
            Owner::Scene(index) => Some(&mut *self.0[index]),
            Owner::Lockstep(index) => self.1[index].tcp.as_mut(),
            Owner::Arena(index) => self.2[index].tcp.as_mut(),
        };
        tcp.expect("it has connected")
    }
}

pub struct Sim {
    pub now: Time,
    /// The time from one turn to the next.
    pub step: Duration,
    /// The wall clock, which stands still unless a test moves it.
    pub since_1970: Duration,
    /// While this is set, the shards take no turns.
    pub stalled: bool,
    /// Until this time there is no server, and datagrams to it are lost.
    pub down_until: Time,
    pub peers: Vec<ScenePeer>,
    pub lockstep_peers: Vec<RoomPeer<LockstepClient>>,
    pub arena_peers: Vec<RoomPeer<ArenaClient>>,
    /// Once a test sets this, every datagram is added to it.
    pub tap: Option<Vec<Tapped>>,
    /// What the shards would have logged, as `what reason`. `details` has the text of each line.
    pub log: Vec<String>,
    pub details: Vec<String>,
    /// What went wrong as the last restart rebuilt its rooms.
    pub rebuild_warnings: Vec<String>,
    pub drivers: Vec<Driver>,
    pub world: World,
    pub disk: Disk,
    pub store: MemoryStore,
    /// The game version of the rooms that are created, and of the clients that join, from now on.
    pub game_version: Option<String>,
    /// The options of the peers that connect from now on.
    pub options: Options,
    /// A hash of every byte that the server has sent.
    digest: DefaultHasher,
    program: Program,
    arrivals: VecDeque<Arrival>,
    connections: usize,
    last_call: CallId,
}

impl Sim {
    pub fn new(config: &Config) -> Self {
        Self::with_rules(config, Rules::default(), Arc::default())
    }

    /// Rules seem to take as many microseconds as they add to `busy_us`.
    pub fn with_rules(config: &Config, rules: Rules, busy_us: Arc<AtomicU64>) -> Self {
        let rules = Arc::new(crate::tools::demo::rules().merge(rules));
        let config = config.bind_rules(&rules).expect("the config names only rules that there are");
        let stopwatch = Arc::new(move || Duration::from_micros(busy_us.load(Ordering::Relaxed)));
        let (disk, mut program) =
            (Disk::new(&config), Program { config, rules, stopwatch, starts: 0 });
        let (drivers, world) = program.start();
        Self {
            now: Time::ZERO,
            step: Duration::from_millis(4),
            since_1970: Duration::from_secs(1_800_000_000),
            stalled: false,
            down_until: Time::ZERO,
            peers: Vec::new(),
            lockstep_peers: Vec::new(),
            arena_peers: Vec::new(),
            tap: None,
            log: Vec::new(),
            details: Vec::new(),
            rebuild_warnings: Vec::new(),
            digest: DefaultHasher::new(),
            connections: 0,
            last_call: CallId::default(),
            disk,
            store: MemoryStore::default(),
            game_version: None,
            options: Options::default(),
            drivers,
            world,
            program,
            arrivals: VecDeque::new(),
        }
    }

    /// Kills the server, and starts another on its store and its disk. That gets back one room in each
    /// turn.
    ///
    /// The disk must [keep](Disk::keep_wal) its write-ahead logs.
    pub fn restart(&mut self) {
        self.arrivals.clear();
        (self.drivers, self.world) = self.program.start();
        (self.arrivals, self.rebuild_warnings) =
            self.program.recover(&mut self.disk, &mut self.store);
        self.world.expect_rooms(self.arrivals.iter().map(|arrival| arrival.id));
        self.world.count_instances_from(InstanceId(self.program.starts << 32));
    }

    /// The same, but the server first tells its rooms' clients, as in a take-over.
    pub fn hand_over(&mut self) {
        for driver in &mut self.drivers {
            driver.shard.suspend(self.now);
            self.disk.serve(self.now, self.since_1970, &mut driver.shard);
        }
        self.send_datagrams();
        self.restart();
    }

    /// Has the next process run another config, with other rules.
    pub fn upgrade(&mut self, config: &Config, rules: Rules) {
        self.program.rules = Arc::new(crate::tools::demo::rules().merge(rules));
        self.program.config = config
            .bind_rules(&self.program.rules)
            .expect("the config names only rules that there are");
    }

    /// Connects a new peer from an address of its own, and returns its index.
    pub fn connect(&mut self, login: Login) -> usize {
        self.connect_from(address(0x0a00_0000, self.peers.len()), login)
    }

    pub fn connect_from(&mut self, address: SocketAddr, login: Login) -> usize {
        self.peers.push(ScenePeer::new(
            SceneClient::new(self.now, login),
            Tcp::new(self.options.clone()),
        ));
        self.accept(Owner::Scene(self.peers.len() - 1), address);
        self.peers.len() - 1
    }

    /// Shards take connections in turn.
    fn accept(&mut self, owner: Owner, address: SocketAddr) {
        let mut clients = Clients(&mut self.peers, &mut self.lockstep_peers, &mut self.arena_peers);
        let (socket, shard) =
            (clients.tcp(owner).connect(owner), self.connections % self.drivers.len());
        self.drivers[shard].shard.handle_accept(self.now, address, Box::new(socket));
        self.connections += 1;
    }

    /// Creates a room with a seat for each of `sides`, and returns its id and tokens.
    pub fn create_room(&mut self, room_type: &str, sides: &[u32]) -> (RoomId, Vec<String>) {
        self.create_room_from(1, room_type, sides)
    }

    /// The same, with players whose ids count from `first`.
    pub fn create_room_from(
        &mut self,
        first: u64,
        room_type: &str,
        sides: &[u32],
    ) -> (RoomId, Vec<String>) {
        let seat = |(player, &side)| Occupant { zone: ZoneId(1), player: PlayerId(player), side };
        let seats = (first..).zip(sides).map(seat).collect();
        let version = self.game_version.clone();
        let request =
            RoomRequest { room_type: room_type.into(), version, seats, ..Default::default() };
        self.create_room_as(request)
    }

    /// The same, for any request.
    pub fn create_room_as(&mut self, request: RoomRequest) -> (RoomId, Vec<String>) {
        let id = self.try_create_room(request).expect("the room can be created");
        (id, self.store.tokens[&id].clone())
    }

    /// Creates a room, and takes turns for as long as the store does not answer.
    pub fn try_create_room(&mut self, request: RoomRequest) -> Result<RoomId, RoomError> {
        self.ask_room(Command::CreateRoom(request))
    }

    /// Like the next two, this takes turns until the room has answered.
    pub fn add_seat(&mut self, id: RoomId, newcomer: Newcomer) -> Result<GivenSeat, RoomError> {
        self.ask_room(Command::AddSeat(id, newcomer))
    }

    pub fn free_seat(&mut self, id: RoomId, seat: SeatId) -> Result<(), RoomError> {
        self.ask_room(Command::FreeSeat(id, seat, None))
    }

    pub fn set_paused(&mut self, id: RoomId, is_paused: bool) -> Result<PauseState, RoomError> {
        self.ask_room(Command::PauseRoom(id, is_paused))
    }

    pub fn add_spectator(&mut self, id: RoomId, seat: Option<SeatId>) -> Result<String, RoomError> {
        self.ask_room(Command::AddSpectator(id, seat))
    }

    fn ask_room<T: TryFrom<Reply>>(&mut self, command: Command) -> Result<T, RoomError> {
        let mut reply = self.backend().send(command);
        self.store.serve(self.now, &mut self.world);
        loop {
            match reply
                .take()
                .or_else(|| Backend { world: &mut self.world, call: self.last_call }.poll())
            {
                Some(reply) => {
                    return reply.map(backend::expect_reply).map_err(backend::room_error);
                }
                None => self.turn(),
            }
        }
    }

    /// For sending the world one command.
    pub fn backend(&mut self) -> Backend<'_> {
        self.world.set_time(self.now, self.since_1970);
        self.last_call.0 += 1;
        Backend { world: &mut self.world, call: self.last_call }
    }

    /// Checks the invariants of the world's directory.
    pub fn audit(&self) -> Result<(), String> {
        let directory = self.world.directory();
        crate::world::directory::audit(&directory.sessions, &directory.instances)
    }

    /// The open instances, in the order of their opening.
    pub fn instances(&self) -> impl Iterator<Item = &OpenInstance> {
        self.world.directory().instances.after(InstanceId(0))
    }

    /// The instance that a player is in, unless it is in a transfer or is not logged in.
    pub fn settled_in(&self, player: Identity) -> Option<InstanceId> {
        let session = self.world.directory().sessions.get(player)?;
        (!session.transfer.is_under_way()).then_some(session.place.instance)
    }

    pub fn team_of(&self, player: Identity) -> Option<TeamId> {
        self.world.directory().teams.id_of(player)
    }

    pub fn is_drained(&self) -> bool {
        self.world.status().drain == DrainProgress::Done
    }

    /// A room as the store has it.
    pub fn room(&self, id: RoomId) -> &RoomState {
        &self.store.rooms[&id]
    }

    /// Starts a new client for a seat, and returns its index among the lockstep peers.
    pub fn join(&mut self, token: &str) -> usize {
        let index = self.lockstep_peers.len();
        self.lockstep_peers.push(RoomPeer::new(
            self.now,
            token,
            self.game_version.as_deref(),
            address(0x6440_0000, index),
            index as u64,
        ));
        index
    }

    /// The same for an arena.
    pub fn join_arena(&mut self, token: &str) -> usize {
        let index = self.arena_peers.len();
        self.arena_peers.push(RoomPeer::new(
            self.now,
            token,
            self.game_version.as_deref(),
            address(0x6450_0000, index),
            index as u64,
        ));
        index
    }

    /// Has a datagram reach the server, which takes it in its next turn.
    pub fn send_datagram(&mut self, from: SocketAddr, bytes: Vec<u8>) {
        if let Some(tap) = &mut self.tap {
            tap.push(Tapped { to_server: true, address: from, bytes: bytes.clone() });
        }
        // The datagram is steered to its shard as the kernel would steer it.
        let shard = bytes.get(SHARD_OFFSET as usize).map_or(0, |&shard| usize::from(shard))
            % self.drivers.len();
        self.drivers[shard].queue_datagram(Route { peer: from, local: None }, bytes);
    }

    /// A sum over the shards' counts, as the world last heard them.
    pub fn count(&self, read: impl Fn(&Stats) -> u64) -> u64 {
        self.world.shard_stats().map(read).sum()
    }

    /// How often a fault has been counted, named as `what reason`.
    pub fn faults(&self, name: &str) -> u64 {
        self.count(|stats| {
            stats
                .faults
                .iter()
                .filter(|(fault, _)| describe(**fault) == name)
                .map(|(_, count)| count)
                .sum()
        })
    }

    /// Takes the tables, the room types and the settings of this config, as SIGHUP would.
    pub fn reload(&mut self, config: &Config) {
        let config = config
            .bind_rules(&self.program.rules)
            .expect("the config names only rules that there are");
        self.program.config = self.program.config.after(config.clone().into());
        self.world.reload(config.into());
    }

    pub fn shut_down(&mut self) {
        self.drivers.iter_mut().for_each(|driver| driver.shard.shut_down(self.now));
    }

    pub fn advance(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.turn();
        }
    }

    /// One step, in which the clients, each shard and the world take a turn.
    pub fn turn(&mut self) {
        self.turn_around(|server| server());
    }

    /// A turn in which `around` is to call what the server does, and nothing else, so as to measure it.
    pub fn turn_around(&mut self, around: impl FnOnce(&mut dyn FnMut())) {
        self.now += self.step;
        for index in 0..self.peers.len() {
            if self.peers[index].poll(self.now) {
                self.accept(Owner::Scene(index), address(0x0a00_0000, index));
            }
        }
        for index in 0..self.lockstep_peers.len() {
            if self.lockstep_peers[index].poll(self.now) {
                self.accept(Owner::Lockstep(index), self.lockstep_peers[index].address);
            }
        }
        for index in 0..self.arena_peers.len() {
            if self.arena_peers[index].poll(self.now) {
                self.accept(Owner::Arena(index), self.arena_peers[index].address);
            }
        }
        if self.stalled {
            return;
        }
        let now = self.now;
        let lockstep = self.lockstep_peers.iter_mut().flat_map(|peer| peer.arrivals(now));
        let arrivals: Vec<_> = lockstep
            .chain(self.arena_peers.iter_mut().flat_map(|peer| peer.arrivals(now)))
            .collect();
        if now < self.down_until {
            return;
        }
        arrivals.into_iter().for_each(|(from, datagram)| self.send_datagram(from, datagram));
        around(&mut || self.serve());
        self.send_datagrams();
    }

    fn send_datagrams(&mut self) {
        let now = self.now;
        for driver in &mut self.drivers {
            driver.send_datagrams(now, |Route { peer: address, .. }, bytes| {
                self.digest.write(bytes);
                if let Some(tap) = &mut self.tap {
                    tap.push(Tapped { to_server: false, address, bytes: bytes.to_vec() });
                }
                let lockstep =
                    self.lockstep_peers.iter_mut().map(|peer| (peer.address, &mut peer.down));
                let mut wires = lockstep
                    .chain(self.arena_peers.iter_mut().map(|peer| (peer.address, &mut peer.down)));
                if let Some((_, wire)) = wires.find(|wire| wire.0 == address) {
                    wire.send(now, bytes);
                }
            });
        }
    }

    fn serve(&mut self) {
        self.world.set_time(self.now, self.since_1970);
        self.arrivals
            .pop_front()
            .into_iter()
            .for_each(|arrival| self.world.handle_arrival(arrival));
        self.drivers.iter_mut().for_each(|driver| driver.receive_datagrams(self.now));
        let mut clients = Clients(&mut self.peers, &mut self.lockstep_peers, &mut self.arena_peers);
        for (index, driver) in self.drivers.iter_mut().enumerate() {
            if self.now < driver.stalled_until {
                // It still answers datagrams.
                self.disk.write_ahead(&mut driver.shard);
                continue;
            }
            let orders = self.world.poll_orders(index);
            let orders = orders.drain(..orders.len().min(driver.channel));
            driver.turn(self.now, index, orders, &mut clients, &mut self.digest);
            self.disk.serve(self.now, self.since_1970, &mut driver.shard);

            let count = driver.shard.poll_messages().len().min(driver.channel);
            for message in driver.shard.poll_messages().drain(..count) {
                if let ToWorld::Notice(notice) = message {
                    self.log.push(describe(notice.fault));
                    let room = notice.about.room.map(|room| format!("room {room}: "));
                    self.details.push(room.unwrap_or_default() + &notice.detail);
                } else {
                    self.world.handle_message(index, message);
                }
            }
        }
        self.world.handle_timeout();
        self.store.serve(self.now, &mut self.world);
    }
}

fn address(network: u32, index: usize) -> SocketAddr {
    (Ipv4Addr::from_bits(network + index as u32), 5000).into()
}

fn describe(fault: crate::base::stats::Fault) -> String {
    let (what, reason) = fault.names();
    format!("{what} {reason}")
}
