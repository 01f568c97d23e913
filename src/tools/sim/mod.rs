//! The real shards, world and client library in one thread, wired together in memory on a virtual
//! clock. It stands in for `runtime`, and the tests of behaviour and the hunt for faults run on it.

mod disk;
mod driver;
pub mod hunt;
mod peer;
mod phone;
mod store;
mod tcp;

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
use tickshard_proto::{PlayerId, RoomId, Time, ZoneId};

pub use crate::base::stats::Stats;
pub use crate::config::EventKind;
pub use crate::messages::Identity;
pub use crate::room::{Exit, Occupant, Rerun, RoomResult, Stage};
pub use crate::scene::{Author, TeamId, Undelivered};
pub use crate::tools::bots::impair::{Impairment, Trace, Wire};
pub use crate::world::{Authority, Choice, Mount, RoomError, RoomRequest, Team, Write};
pub use disk::Disk;
pub use driver::Driver;
pub use peer::Peer;
pub use phone::Phone;
pub use store::{RoomState, Store};
pub use tcp::Tcp;
pub use tickshard_space::{Index, Rect};

use crate::Config;
use crate::base::entropy::Entropy;
use crate::messages::ToWorld;
use crate::net::Route;
use crate::rules::Rules;
use crate::shard::Shard;
use crate::world::World;
use tcp::Owner;

/// Where clients reach it.
const ADDRESS: &str = "sim:7400";

/// A scene with no shard around it.
pub mod scene {
    pub use crate::scene::{Character, MemberId, Pose, Profile, Scene, Scratch};

    pub fn first_of(config: &crate::Config) -> Scene {
        let settings = config.tables.scene(tickshard_proto::ZoneId(1), config.tables.first());
        Scene::new(settings.expect("the first scene exists").clone(), Default::default())
    }
}

/// A datagram, and the client's address that it came from or went to.
#[derive(Clone)]
pub struct Tapped {
    pub to_server: bool,
    pub address: SocketAddr,
    pub bytes: Vec<u8>,
}

/// All who can have a connection.
struct Clients<'a>(&'a mut [Peer], &'a mut [Phone<LockstepClient>], &'a mut [Phone<ArenaClient>]);

impl Clients<'_> {
    fn tcp(&mut self, owner: Owner) -> &mut Tcp {
        let tcp = match owner {
            Owner::Peer(index) => Some(&mut *self.0[index]),
            Owner::Phone(index) => self.1[index].tcp.as_mut(),
            Owner::ArenaPhone(index) => self.2[index].tcp.as_mut(),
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
    /// The shards take no turns.
    pub stalled: bool,
    pub peers: Vec<Peer>,
    pub phones: Vec<Phone<LockstepClient>>,
    pub arena_phones: Vec<Phone<ArenaClient>>,
    /// Once a test sets it, every datagram is added.
    pub tap: Option<Vec<Tapped>>,
    /// What would have been logged, as `what reason`, and the detail of each.
    pub log: Vec<String>,
    pub details: Vec<String>,
    pub drivers: Vec<Driver>,
    /// A test gives it the backend's orders.
    pub world: World,
    pub disk: Disk,
    pub store: Store,
    /// Of the rooms that are created and the clients that join from now on.
    pub game_version: Option<String>,
    /// Of the peers that connect from now on.
    pub options: Options,
    /// What has reached the server, and waits for its turn.
    arrived: Vec<(Route, Vec<u8>)>,
    /// Of every byte that the server has sent.
    digest: DefaultHasher,
    connections: usize,
}

impl Sim {
    pub fn new(config: &Config) -> Self {
        Self::with_rules(config, Rules::default(), Arc::default())
    }

    /// Rules seem to take as many microseconds as they add to `busy_us`.
    pub fn with_rules(config: &Config, rules: Rules, busy_us: Arc<AtomicU64>) -> Self {
        let rules = Arc::new(rules.over(crate::tools::demo::rules()));
        let config = &rules.bind(config).expect("the config names only rules that there are");
        let (count, stopwatch) = (
            config.shards.unwrap_or(2),
            Arc::new(move || Duration::from_micros(busy_us.load(Ordering::Relaxed))),
        );
        let shard = |index| {
            let entropy = Entropy::new([index as u8; 32]);
            Driver::new(Shard::new(
                index as u8,
                config,
                rules.clone(),
                entropy,
                [stopwatch.clone(), stopwatch.clone()],
            ))
        };
        Self {
            now: Time::ZERO,
            step: Duration::from_millis(4),
            since_1970: Duration::from_secs(1_800_000_000),
            stalled: false,
            peers: Vec::new(),
            phones: Vec::new(),
            arena_phones: Vec::new(),
            tap: None,
            log: Vec::new(),
            details: Vec::new(),
            digest: DefaultHasher::new(),
            connections: 0,
            disk: Disk::new(config),
            store: Store::default(),
            game_version: None,
            options: Options::default(),
            arrived: Vec::new(),
            drivers: (0..count).map(shard).collect(),
            world: World::new(config, count, ADDRESS.into(), Entropy::new([0xff; 32])),
        }
    }

    /// Connects a new peer from an address of its own, and returns its index.
    pub fn connect(&mut self, login: Login) -> usize {
        self.connect_from(address(0x0a00_0000, self.peers.len()), login)
    }

    pub fn connect_from(&mut self, address: SocketAddr, login: Login) -> usize {
        self.peers
            .push(Peer::new(SceneClient::new(self.now, login), Tcp::new(self.options.clone())));
        self.accept(Owner::Peer(self.peers.len() - 1), address);
        self.peers.len() - 1
    }

    /// Shards take connections in turn.
    fn accept(&mut self, owner: Owner, address: SocketAddr) {
        let mut clients = Clients(&mut self.peers, &mut self.phones, &mut self.arena_phones);
        let (socket, shard) =
            (clients.tcp(owner).connect(owner), self.connections % self.drivers.len());
        self.drivers[shard].shard.accept(self.now, address, Box::new(socket));
        self.connections += 1;
    }

    /// Creates a room with a seat for each of `sides`, and returns its id and tokens.
    pub fn create_room(&mut self, room_type: &str, sides: &[u32]) -> (RoomId, Vec<String>) {
        self.create_room_from(1, room_type, sides)
    }

    /// With players that count from `first`.
    pub fn create_room_from(
        &mut self,
        first: u64,
        room_type: &str,
        sides: &[u32],
    ) -> (RoomId, Vec<String>) {
        let seat = |(player, &side)| Occupant { zone: ZoneId(1), player: PlayerId(player), side };
        let seats = (first..).zip(sides).map(seat).collect();
        let version = self.game_version.clone();
        let request = RoomRequest { key: None, room_type: room_type.into(), version, seats };
        let id = self.try_create_room(request).expect("the room can be created");
        (id, self.store.tokens[&id].clone())
    }

    /// Takes turns for as long as the store does not answer.
    pub fn try_create_room(&mut self, request: RoomRequest) -> Result<RoomId, RoomError> {
        let (reply, created) = std::sync::mpsc::channel();
        self.world.since_1970 = self.since_1970;
        self.world.create_room(request, move |_, created| drop(reply.send(created)));
        self.store.serve(self.now, &mut self.world);
        loop {
            match created.try_recv() {
                Ok(created) => return created,
                Err(_) => self.turn(),
            }
        }
    }

    /// As the store has it.
    pub fn room(&self, id: RoomId) -> &RoomState {
        &self.store.rooms[&id]
    }

    /// Starts a new client for a seat, and returns its phone's index.
    pub fn join(&mut self, token: &str) -> usize {
        let index = self.phones.len();
        self.phones.push(Phone::new(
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
        let index = self.arena_phones.len();
        self.arena_phones.push(Phone::new(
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
        self.arrived.push((Route { peer: from, local: None }, bytes));
    }

    /// A sum over the shards' counts, as the world last heard them.
    pub fn count(&self, read: impl Fn(&Stats) -> u64) -> u64 {
        self.world.stats().map(read).sum()
    }

    /// How often a fault has been counted, named as `what reason`.
    pub fn faults(&self, name: &str) -> u64 {
        self.count(|stats| {
            stats.faults.iter().filter(|it| describe(*it.0) == name).map(|it| it.1).sum()
        })
    }

    /// Takes the tables of this config, and the room types that it spells out, as SIGHUP would.
    pub fn reload(&mut self, config: &Config) {
        self.world.reload(config.clone().into());
    }

    pub fn shut_down(&mut self) {
        self.drivers.iter_mut().for_each(|it| it.shard.shut_down(self.now));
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
                self.accept(Owner::Peer(index), address(0x0a00_0000, index));
            }
        }
        for index in 0..self.phones.len() {
            if self.phones[index].poll(self.now) {
                self.accept(Owner::Phone(index), self.phones[index].address);
            }
        }
        for index in 0..self.arena_phones.len() {
            if self.arena_phones[index].poll(self.now) {
                self.accept(Owner::ArenaPhone(index), self.arena_phones[index].address);
            }
        }
        if self.stalled {
            return;
        }
        let now = self.now;
        let lockstep = self.phones.iter_mut().flat_map(|phone| phone.arrivals(now));
        let arrivals: Vec<_> = lockstep
            .chain(self.arena_phones.iter_mut().flat_map(|phone| phone.arrivals(now)))
            .collect();
        arrivals.into_iter().for_each(|(from, datagram)| self.send_datagram(from, datagram));
        around(&mut || self.serve());
        self.arrived.clear();
        for shard in self.drivers.iter_mut().map(|it| &mut it.shard) {
            for (Route { peer: address, .. }, bytes) in shard.datagrams().iter() {
                self.digest.write(bytes);
                if let Some(tap) = &mut self.tap {
                    tap.push(Tapped { to_server: false, address, bytes: bytes.to_vec() });
                }
                let lockstep = self.phones.iter_mut().map(|phone| (phone.address, &mut phone.down));
                let mut wires = lockstep.chain(
                    self.arena_phones.iter_mut().map(|phone| (phone.address, &mut phone.down)),
                );
                if let Some((_, wire)) = wires.find(|wire| wire.0 == address) {
                    wire.send(now, bytes);
                }
            }
            shard.datagrams_sent();
        }
    }

    fn serve(&mut self) {
        self.world.since_1970 = self.since_1970;
        // Each is steered to its shard as the kernel would.
        for (route, bytes) in &mut self.arrived {
            let shard = bytes.get(SHARD_OFFSET as usize).map_or(0, |&it| usize::from(it))
                % self.drivers.len();
            self.drivers[shard].shard.receive_datagram(self.now, *route, bytes);
        }
        let mut clients = Clients(&mut self.peers, &mut self.phones, &mut self.arena_phones);
        for (index, driver) in self.drivers.iter_mut().enumerate() {
            if self.now < driver.stalled_until {
                continue;
            }
            let orders = self.world.orders(index);
            driver.drain(
                self.now,
                index,
                orders.drain(..orders.len().min(driver.channel)),
                &mut clients,
            );
            driver.shard.run(self.now);
            driver.flush(self.now, &mut clients, &mut self.digest);
            self.disk.serve(self.now, self.since_1970, &mut driver.shard);

            let count = driver.shard.messages().len().min(driver.channel);
            for message in driver.shard.messages().drain(..count) {
                if let ToWorld::Notice(notice) = message {
                    self.log.push(describe(notice.fault));
                    let room = notice.about.room.map(|room| format!("room {room}: "));
                    self.details.push(room.unwrap_or_default() + &notice.detail);
                } else {
                    self.world.receive(self.now, index, message);
                }
            }
        }
        self.world.run(self.now);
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
