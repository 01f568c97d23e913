//! The earlier names of the driver's calls, until the simulator and the replays use the new ones.

use std::collections::VecDeque;
use std::net::SocketAddr;

use tickshard_proto::{InstanceId, Time};

use super::Shard;
use crate::messages::{Identity, Socket, ToShard, ToWorld};
use crate::net::{Datagrams, Route};
use crate::room::{FromReplays, ToReplays};

impl Shard {
    pub fn obey(&mut self, now: Time, order: ToShard) {
        self.handle_order(now, order);
    }
    pub fn accept(&mut self, now: Time, peer: SocketAddr, socket: Socket) {
        self.handle_accept(now, peer, socket);
    }
    pub fn hear_replays(&mut self, now: Time, answer: FromReplays) {
        self.handle_replays(now, answer);
    }
    pub fn receive_datagram(&mut self, now: Time, route: Route, datagram: &mut [u8]) {
        self.handle_datagram(now, route, datagram);
    }
    pub fn run(&mut self, now: Time) {
        self.handle_timeout(now);
    }
    pub fn messages(&mut self) -> &mut VecDeque<ToWorld> {
        self.poll_messages()
    }
    pub fn replays(&mut self) -> &mut VecDeque<ToReplays> {
        self.poll_replays()
    }
    pub fn residents(&self) -> impl Iterator<Item = (Identity, InstanceId)> {
        self.players()
    }
    pub fn datagrams(&mut self) -> Datagrams {
        let mut copy = Datagrams::default();
        self.poll_datagrams(|all| {
            all.iter().for_each(|(to, bytes)| _ = copy.push(to, |out| out.extend(bytes)))
        });
        copy
    }
    pub fn datagrams_sent(&mut self) {}
}
