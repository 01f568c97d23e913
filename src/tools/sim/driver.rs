//! What the runtime does for one shard, done in memory.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

use tickshard_proto::Time;

use super::Clients;
use super::tcp::Socket;
use crate::messages::ToShard;
use crate::net::stream::StreamId;
use crate::shard::Shard;

pub struct Driver {
    pub shard: Shard,
    /// It takes no turn before this.
    pub stalled_until: Time,
    /// How many messages its channels carry each way in a turn. The rest wait, as behind a full one.
    pub channel: usize,
    sockets: BTreeMap<StreamId, Box<Socket>>,
    /// A release takes until the next turn, as when a ring has a receive to cancel.
    releasing: Vec<StreamId>,
    // Kept between turns only for their capacity.
    bytes: Vec<u8>,
    writes: Vec<StreamId>,
}

impl Driver {
    pub(super) fn new(shard: Shard) -> Self {
        Self {
            shard,
            stalled_until: Time::ZERO,
            channel: usize::MAX,
            sockets: BTreeMap::new(),
            releasing: Vec::new(),
            bytes: Vec::new(),
            writes: Vec::new(),
        }
    }

    /// As if a turn had taken this long.
    pub fn work(&mut self, time: std::time::Duration) {
        self.shard.worked(time);
    }

    pub(super) fn drain(
        &mut self,
        now: Time,
        index: usize,
        orders: impl Iterator<Item = ToShard>,
        clients: &mut Clients<'_>,
    ) {
        self.shard.wake(now);
        orders.for_each(|order| self.shard.obey(now, order));
        for (id, socket) in self.shard.take_adopted() {
            let socket: Box<Socket> = socket.downcast().expect("every socket is the harness's own");
            clients.tcp(socket.owner).shard = Some(index);
            self.sockets.insert(id, socket);
        }
        for (&id, socket) in &self.sockets {
            if !clients.tcp(socket.owner).read(socket.connection, &mut self.bytes) {
                self.shard.disconnected(now, id);
            } else if !self.bytes.is_empty() {
                self.shard.receive(now, id, &self.bytes);
                self.bytes.clear();
            }
        }
        for id in self.releasing.drain(..) {
            self.shard.released(id, self.sockets.remove(&id).expect("a stream is released once"));
        }
    }

    pub(super) fn flush(
        &mut self,
        now: Time,
        clients: &mut Clients<'_>,
        digest: &mut DefaultHasher,
    ) {
        self.shard.take_writes(&mut self.writes);
        for id in self.writes.drain(..) {
            let (socket, bytes) = (&self.sockets[&id], self.shard.output(id));
            let tcp = clients.tcp(socket.owner);
            let taken = tcp.write(socket.connection, bytes);
            // A carrier's keys and masks are random, so only the sizes of its bytes repeat.
            match tcp.is_bare() {
                true => digest.write(&bytes[..taken]),
                false => digest.write_usize(taken),
            }
            self.shard.wrote(now, id, taken);
        }
        self.shard.take_releases(&mut self.releasing);
    }
}
