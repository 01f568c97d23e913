//! What the runtime does for one shard, done in memory: the simulator's side of [`StreamIo`] and
//! [`DatagramIo`].

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::io;

use tickshard_proto::Time;

use super::Clients;
use super::tcp::Socket;
use crate::messages::ToShard;
use crate::net::stream::StreamId;
use crate::net::{Datagrams, Route};
use crate::shard::io::{DatagramIo, StreamIo, flush_datagrams, flush_streams, read_streams};
use crate::shard::{Shard, SocketEvent};

pub struct Driver {
    pub shard: Shard,
    /// The shard takes no turn before this time.
    pub stalled_until: Time,
    /// How many messages the shard's channels carry each way in a turn. The rest wait, as they
    /// would behind a full channel.
    pub channel: usize,
    udp: SimUdp,
    sockets: BTreeMap<StreamId, Box<Socket>>,
    /// A release takes until the next turn, as it can when a ring has a receive to cancel.
    releasing: Vec<StreamId>,
    // These two are kept between turns only for their capacity.
    bytes: Vec<u8>,
    ids: Vec<StreamId>,
}

impl Driver {
    pub(super) fn new(shard: Shard) -> Self {
        let (stalled_until, udp, sockets, releasing, bytes, ids) = Default::default();
        Self { shard, stalled_until, channel: usize::MAX, udp, sockets, releasing, bytes, ids }
    }

    /// Has the shard believe that a turn took this long.
    pub fn work(&mut self, time: std::time::Duration) {
        self.shard.end_turn(time);
    }

    /// Puts a datagram into the shard's socket.
    pub(super) fn queue_datagram(&mut self, route: Route, bytes: Vec<u8>) {
        self.udp.arrived.push((route, bytes));
    }

    pub(super) fn receive_datagrams(&mut self, now: Time) {
        self.udp.receive(now, &mut self.shard);
    }

    /// Passes each datagram that the shard has to send to `deliver`.
    pub(super) fn send_datagrams(&mut self, now: Time, deliver: impl FnMut(Route, &mut [u8])) {
        // The clients allocated these, so they are freed only here, after the part of a turn in which
        // tests count the server's memory.
        self.udp.arrived.clear();
        flush_datagrams(now, &mut self.shard, &mut self.udp);
        self.udp.sent.drain(deliver);
    }

    /// One turn of the shard with this `index`, but for its datagrams and its messages to other
    /// threads. All that it writes is added to `digest`.
    pub(super) fn turn(
        &mut self,
        now: Time,
        index: usize,
        orders: impl Iterator<Item = ToShard>,
        clients: &mut Clients<'_>,
        digest: &mut DefaultHasher,
    ) {
        let Self { shard, sockets, releasing, bytes, ids, .. } = self;
        let streams = &mut SimStreams { index, clients, digest, sockets, releasing, bytes };
        shard.begin_turn(now);
        orders.for_each(|order| shard.handle_order(now, order));
        read_streams(now, shard, streams).expect("memory can be read");
        shard.handle_timeout(now);
        flush_streams(now, shard, streams, ids).expect("memory can be written");
    }
}

#[derive(Default)]
struct SimUdp {
    arrived: Vec<(Route, Vec<u8>)>,
    sent: Datagrams,
}

impl DatagramIo for SimUdp {
    fn receive(&mut self, now: Time, shard: &mut Shard) {
        for (route, bytes) in &mut self.arrived {
            shard.handle_datagram(now, *route, bytes);
        }
    }

    fn send(&mut self, _: Time, datagrams: &Datagrams, _failed: impl FnMut(io::Error)) -> u64 {
        for (route, bytes) in datagrams.iter() {
            self.sent.push(route, |sent| sent.extend_from_slice(bytes));
        }
        0
    }
}

/// A driver's sockets, joined to the clients for the length of one turn.
struct SimStreams<'a, 'c> {
    index: usize,
    clients: &'a mut Clients<'c>,
    digest: &'a mut DefaultHasher,
    sockets: &'a mut BTreeMap<StreamId, Box<Socket>>,
    releasing: &'a mut Vec<StreamId>,
    bytes: &'a mut Vec<u8>,
}

impl StreamIo for SimStreams<'_, '_> {
    type Socket = Socket;

    fn adopt(&mut self, id: StreamId, socket: Box<Socket>) -> io::Result<()> {
        self.clients.tcp(socket.owner).shard = Some(self.index);
        self.sockets.insert(id, socket);
        Ok(())
    }

    fn read(&mut self, now: Time, shard: &mut Shard) -> io::Result<bool> {
        let mut had_input = false;
        for (&id, socket) in &*self.sockets {
            if !self.clients.tcp(socket.owner).read(socket.connection, self.bytes) {
                shard.handle_socket(now, id, SocketEvent::Disconnected);
            } else if !self.bytes.is_empty() {
                shard.handle_socket(now, id, SocketEvent::Received(self.bytes));
                self.bytes.clear();
                had_input = true;
            }
        }
        for id in self.releasing.drain(..) {
            let socket = self.sockets.remove(&id).expect("a stream is released once");
            shard.handle_socket(now, id, SocketEvent::Released(socket));
        }
        Ok(had_input)
    }

    fn write(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()> {
        for &id in ids {
            let (socket, bytes) = (&self.sockets[&id], shard.output(id));
            let tcp = self.clients.tcp(socket.owner);
            let taken = tcp.write(socket.connection, bytes);
            // A carrier's keys and masks are random, so only the sizes of its writes repeat.
            match tcp.is_bare() {
                true => self.digest.write(&bytes[..taken]),
                false => self.digest.write_usize(taken),
            }
            shard.handle_socket(now, id, SocketEvent::Wrote(taken));
        }
        Ok(())
    }

    fn release(&mut self, _now: Time, _shard: &mut Shard, ids: &[StreamId]) -> io::Result<()> {
        self.releasing.extend(ids);
        Ok(())
    }
}
