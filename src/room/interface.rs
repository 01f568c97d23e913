//! The calls through which a shard drives its rooms and their links.

use std::collections::VecDeque;

use tickshard_proto::link::handshake::{Hello, Refusal};
use tickshard_proto::wire::End;
use tickshard_proto::{SeatId, Secret, Time};

use super::{Arrival, Challenge, Endpoint, FromReplays, Room, RoomInspection, RoomPlan, ToReplays};
use crate::base::entropy::Entropy;
use crate::base::stats::Dropped;
use crate::net::stream::StreamId;
use crate::net::{Datagrams, Route};
use crate::rules::{Rules, Stopwatch};

pub type RoomEvent = super::News;

pub enum RoomOrder {
    Stop(End),
    GiveUp,
    ShutDown,
    TellResult { stored: bool },
    CloseSeat { seat: SeatId, until: Time },
    AddSpectator(Secret),
}

pub struct RoomIo(Endpoint);

impl RoomIo {
    pub fn new(entropy: Entropy, stopwatch: Stopwatch) -> Self {
        Self(Endpoint::new(entropy, stopwatch))
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.0
    }

    pub fn endpoint_mut(&mut self) -> &mut Endpoint {
        &mut self.0
    }

    pub fn poll_event(&mut self) -> Option<RoomEvent> {
        (!self.0.news.is_empty()).then(|| self.0.news.remove(0))
    }

    pub fn poll_replays(&mut self) -> &mut VecDeque<ToReplays> {
        &mut self.0.replays
    }
}

impl Endpoint {
    pub fn challenge(&mut self, now: Time) -> Challenge {
        Challenge { random: self.random(), sent: now }
    }

    pub fn random<const N: usize>(&mut self) -> [u8; N] {
        self.entropy.bytes()
    }

    pub fn refuse_hello(&mut self, route: Route, hello: &Hello, refusal: Refusal) {
        self.datagrams.push(route, |out| hello.refuse(refusal, out));
    }

    pub fn poll_datagrams(&self) -> &Datagrams {
        &self.datagrams
    }

    pub fn handle_datagrams_sent(&mut self) {
        self.datagrams.clear();
    }

    pub fn poll_packets(&mut self, mut take: impl FnMut(StreamId, &[u8])) {
        self.packets.drain(|stream, packet| take(stream, packet));
    }

    pub fn poll_spent_stream(&mut self) -> Option<StreamId> {
        self.spent_streams.pop()
    }

    pub fn set_stream_full(&mut self, stream: StreamId, is_full: bool) {
        if is_full {
            self.full_streams.insert(stream);
        } else {
            self.full_streams.remove(&stream);
        }
    }
}

impl Room {
    pub fn open(plan: RoomPlan, shard: u8, rules: &Rules, io: &mut RoomIo) -> Self {
        let kind = plan.settings.rules().map(|name| &rules.arenas[name]);
        Self::new(plan, kind, shard, &mut io.0)
    }

    pub fn handle_incoming(
        &mut self,
        now: Time,
        seat: SeatId,
        incoming: Arrival<'_>,
        io: &mut RoomIo,
    ) -> Result<(), Dropped> {
        self.receive(now, seat, incoming, &mut io.0)
    }

    pub fn handle_tick(&mut self, now: Time, io: &mut RoomIo) {
        self.tick(now, &mut io.0);
    }

    pub fn handle_order(&mut self, now: Time, order: RoomOrder, io: &mut RoomIo) {
        match order {
            RoomOrder::Stop(end) => self.stop(end, &mut io.0),
            RoomOrder::GiveUp => self.give_up(&mut io.0),
            RoomOrder::ShutDown => self.shut_down(now, &mut io.0),
            RoomOrder::TellResult { stored } => self.tell_result(now, stored, &mut io.0),
            RoomOrder::CloseSeat { seat, until } => self.close_seat(now, seat, until, &mut io.0),
            RoomOrder::AddSpectator(secret) => self.add_spectator(secret),
        }
    }

    pub fn handle_replays(&mut self, answer: FromReplays) {
        match answer {
            FromReplays::Page { offset, bytes, .. } => self.take_page(offset, &bytes),
            FromReplays::Lost { why, .. } => self.lose_replay(why),
        }
    }

    pub fn inspect(&self, now: Time) -> Option<RoomInspection> {
        self.glance(now)
    }
}
