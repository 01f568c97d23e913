//! One room as its shard keeps it, with the datagrams that wait for its next tick.

use tickshard_proto::link::read_client_header;
use tickshard_proto::{RoomId, Time};

use super::schedule::RoomTimers;
use crate::base::stats::Fault;
use crate::messages::About;
use crate::net::link::Incoming;
use crate::net::{Datagrams, Route};
use crate::room::{Room, RoomIo, RoomOrder, Stage};
use crate::shard::gauge::Demand;
use crate::shard::outbox::Outbox;

/// With more than this for each seat in its inbox, a room takes a datagram at once.
const INBOX_BYTES_A_SEAT: usize = 400;

pub struct RoomEntry {
    pub room: Room,
    /// The slot on which the room ticks, once it does.
    pub slot: usize,
    /// The room's join deadline, while no seat has joined it.
    pub join_by: Option<Time>,
    /// The room's share of the shard's gauge.
    pub demand: Demand,
    /// Sealed datagrams, each with the time of its arrival. They change nothing before the next
    /// tick, and by waiting for it they have a link's state fetched from memory once and not twice.
    pub inbox: Datagrams<(Route, Time)>,
    /// The orders that have come while the room is frozen. The world sends it no requests then.
    pub held_orders: Vec<RoomOrder>,
}

impl RoomEntry {
    pub fn new(room: Room, join_by: Time) -> Self {
        let (slot, demand, inbox, held_orders) = Default::default();
        Self { room, slot, join_by: Some(join_by), demand, inbox, held_orders }
    }

    /// Keeps a sealed datagram for the next tick. Returns false if the room has to take it now.
    pub fn defer(&mut self, now: Time, route: Route, datagram: &[u8]) -> bool {
        let has_space = self.inbox.bytes() < self.room.seats() * INBOX_BYTES_A_SEAT;
        let can_wait = self.room.due().is_some() && has_space;
        if can_wait {
            self.inbox.push((route, now), |inbox| inbox.extend_from_slice(datagram));
        }
        can_wait
    }

    pub fn drain_inbox(&mut self, now: Time, io: &mut RoomIo, outbox: &mut Outbox) {
        self.inbox.drain(|(route, arrived), datagram| {
            let (kind, address) =
                read_client_header(datagram).expect("it was routed by its header");
            let incoming = Incoming::Datagram(kind, route, datagram);
            if let Err(dropped) = self.room.handle_incoming(arrived, address.seat, incoming, io) {
                let about =
                    About { peer: Some(route.peer), player: None, room: Some(address.room) };
                outbox.fault(now, Fault::DatagramDropped(dropped), about, "");
            }
        });
    }

    /// Removes the join deadline once it no longer applies, and starts the ticks once the room has
    /// a use for them. Until then a room costs nothing.
    pub fn update_timers(&mut self, now: Time, id: RoomId, timers: &mut RoomTimers) {
        if let Some(due) = self.join_by.take_if(|_| !self.room.is_unjoined()) {
            timers.join_deadlines.remove(&(due, id));
        }
        if self.room.needs_waking() {
            let (slot, start) = timers.slots.add(now, self.room.weight());
            self.slot = slot;
            self.room.wake(start);
            timers.ticks.set(start, id);
        }
    }

    /// Counts the seats that were `added` for a newcomer. If nobody has joined the room yet, the
    /// newcomer gets the whole time to do so.
    pub fn handle_newcomer(
        &mut self,
        now: Time,
        id: RoomId,
        added: usize,
        timers: &mut RoomTimers,
    ) {
        if self.room.due().is_some() {
            timers.slots.grow(self.slot, added);
        }
        if let Some(due) = &mut self.join_by {
            timers.join_deadlines.remove(&(*due, id));
            *due = now + self.room.join_timeout();
            timers.join_deadlines.insert((*due, id));
        }
    }

    pub fn update_demand(&mut self, outbox: &mut Outbox) {
        let load_if = |counts: bool| if counts { self.room.load() } else { 0 };
        let is_running = self.room.stage() == Some(Stage::Running);
        let demand =
            Demand { loading: load_if(self.room.is_loading()), running: load_if(is_running) };
        outbox.gauge.replace(std::mem::replace(&mut self.demand, demand), demand);
    }
}
