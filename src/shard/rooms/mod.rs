//! A shard's rooms. This part routes each datagram and packet to its room, runs the ticks that are
//! due, and tells the world what became of each room.

mod entry;
mod schedule;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::limits::{DATAGRAM_BYTES, GAME_VERSION_BYTES};
use tickshard_proto::link::handshake::{self, Hello};
use tickshard_proto::link::{Kind, read_client_header};
use tickshard_proto::wire::{Reason, Refusal, Relocation, SeatProof, client_message};
use tickshard_proto::{RoomId, SeatId, Secret, Time, VERSION};

use super::gauge::Demand;
use super::outbox::Outbox;
use crate::base::stats::{Dropped, Fault};
use crate::base::timing::{Bucket, Rate, Timers};
use crate::messages::{About, RulesId, StrayHello, ToWorld, no_such_seat};
use crate::net::Route;
use crate::net::link::{Challenge, Endpoint, Incoming};
use crate::net::stream::StreamId;
use crate::room::{
    Denied, FromReplays, Granted, MoveStep, RebuiltRoom, RequestId, Room, RoomEvent,
    RoomInspection, RoomIo, RoomOrder, RoomPlan, Stage, ToReplays, overloaded,
};
use crate::rules::Rules;
use entry::RoomEntry;
use schedule::{ExpiryQueue, RoomTimers};

/// An ended room keeps its links for as long as a client waits in silence.
const KEEP_LINKS: Duration = Duration::from_secs(120);
/// It then keeps its seats' secrets for this long, so that it can tell a latecomer why it ended.
const KEEP_SECRETS: Duration = Duration::from_secs(480);
/// The rate at which hellos that prove nothing are answered.
const REFUSALS: Rate = Rate { per_s: 1000, burst: 1000 };
/// A script's `start` takes as long as ten of its ticks, so further rooms wait for their next tick.
const SCRIPT_STARTS_IN_A_TURN: usize = 3;

pub struct Rooms {
    shard: u8,
    entries: AHashMap<RoomId, RoomEntry>,
    /// The number of rooms that have not ended, and of their seats.
    live: (usize, usize),
    timers: RoomTimers,
    ended_with_links: ExpiryQueue,
    ended_with_secrets: ExpiryQueue,
    refusals: Bucket,
    io: RoomIo,
    pub at_work: Arc<AtomicU64>,
}

impl Rooms {
    pub fn new(shard: u8, io: RoomIo) -> Self {
        Self {
            shard,
            entries: AHashMap::new(),
            live: (0, 0),
            timers: RoomTimers::default(),
            ended_with_links: ExpiryQueue::new(KEEP_LINKS),
            ended_with_secrets: ExpiryQueue::new(KEEP_SECRETS),
            refusals: Bucket::default(),
            io,
            at_work: Arc::default(),
        }
    }

    /// The number of rooms that have not ended, and of their seats.
    pub fn live(&self) -> (usize, usize) {
        self.live
    }

    /// The endpoint that all links share, which holds what they have to send.
    pub fn endpoint(&mut self) -> &mut Endpoint {
        self.io.endpoint_mut()
    }

    pub fn poll_replays(&mut self) -> &mut VecDeque<ToReplays> {
        self.io.poll_replays()
    }

    pub fn poll_wal(&mut self) -> &mut Vec<u8> {
        self.io.poll_wal()
    }

    pub fn inspect(&self, now: Time, id: RoomId) -> Option<RoomInspection> {
        self.entries.get(&id)?.room.inspect(now)
    }

    pub fn open(&mut self, now: Time, plan: RoomPlan, rules: &Rules) {
        let (id, join_by) = (plan.id, now + plan.settings.join_timeout);
        self.timers.join_deadlines.insert((join_by, id));
        self.live = (self.live.0 + 1, self.live.1 + plan.seats.len());
        let room = Room::open(plan, self.shard, rules, &mut self.io);
        self.entries.insert(id, RoomEntry::new(room, join_by));
    }

    pub fn adopt(&mut self, now: Time, id: RoomId, rebuilt: RebuiltRoom, outbox: &mut Outbox) {
        let RebuiltRoom { mut room, events, requests } = rebuilt;
        room.arrive(now, &mut self.io);
        let (stage, join_by) = (room.stage(), now + room.join_timeout());
        if stage.is_some() {
            self.live = (self.live.0 + 1, self.live.1 + room.seats());
        }
        if let Some(stage) = stage.filter(|&stage| stage != Stage::Waiting) {
            outbox.send(ToWorld::RoomStage(id, stage));
        }
        self.io.poll_replays().extend(requests);
        events.into_iter().for_each(|event| forward_event(now, id, event, outbox));
        let mut entry = RoomEntry::new(room, join_by);
        if entry.room.is_closed() {
            self.ended_with_links.push(now, id);
            entry.join_by = None;
        } else {
            self.timers.join_deadlines.insert((join_by, id));
            entry.update_timers(now, id, &mut self.timers);
            entry.update_demand(outbox);
        }
        self.entries.insert(id, entry);
    }

    pub fn handle_order(&mut self, now: Time, id: RoomId, order: RoomOrder, outbox: &mut Outbox) {
        if let Some(entry) = self.entries.get_mut(&id).filter(|entry| entry.room.is_frozen()) {
            return entry.held_orders.push(order);
        }
        // These change no stage, and come before the datagrams that wait in the inbox.
        if !matches!(order, RoomOrder::CloseSeat { .. } | RoomOrder::FromBackend(_)) {
            self.update(now, id, outbox, |room, io| room.handle_order(now, order, io));
        } else if let Some(entry) = self.entries.get_mut(&id) {
            entry.room.handle_order(now, order, &mut self.io);
        }
    }

    pub fn handle_move(
        &mut self,
        now: Time,
        (id, request): (RoomId, RequestId),
        step: MoveStep,
        outbox: &mut Outbox,
    ) {
        let mut outcome = Err(Denied::Ended);
        match step {
            MoveStep::Check => {
                self.update(now, id, outbox, |room, _| outcome = room.check_movable())
            }
            MoveStep::Freeze => self.update(now, id, outbox, |room, io| outcome = room.freeze(io)),
            MoveStep::Thaw => {
                let Some(entry) = self.entries.get_mut(&id) else { return };
                entry.room.thaw();
                let held = std::mem::take(&mut entry.held_orders);
                return held
                    .into_iter()
                    .for_each(|order| self.handle_order(now, id, order, outbox));
            }
            MoveStep::Depart(address, shard) => {
                let RoomEntry { room, slot, demand, .. } =
                    self.entries.remove(&id).expect("it is frozen");
                self.timers.slots.remove(slot, room.weight());
                self.live = (self.live.0 - 1, self.live.1 - room.seats());
                outbox.gauge.replace(demand, Demand::default());
                return room.depart(
                    now,
                    &Relocation { address, shard: shard.into() },
                    &mut self.io,
                );
            }
        }
        outbox.send(ToWorld::RoomAnswer(id, request, outcome.map(|()| Granted::Frozen).into()));
    }

    pub fn handle_replays(&mut self, now: Time, answer: FromReplays, outbox: &mut Outbox) {
        let (FromReplays::Page { room: id, .. } | FromReplays::Lost { room: id, .. }) = answer;
        // The loss is logged here, because the room may be gone.
        if let FromReplays::Lost { why, .. } = &answer {
            forward_event(now, id, RoomEvent::ReplayLost(why.clone()), outbox);
        }
        if let Some(entry) = self.entries.get_mut(&id) {
            entry.room.handle_replays(answer);
        }
    }

    // Links over UDP

    /// Routes a datagram to its room. Of those that are dropped, a hello gets an answer, and so does a
    /// sealed one for a room that is not here.
    pub fn handle_datagram(
        &mut self,
        now: Time,
        route: Route,
        datagram: &mut [u8],
        outbox: &mut Outbox,
    ) {
        let Err(dropped) = self.route_datagram(now, route, datagram, outbox) else { return };
        outbox.fault(now, Fault::DatagramDropped(dropped), (Some(route.peer), None), "");
        let is_lost = dropped == Dropped::UnknownSeat
            && matches!(Kind::of(datagram), Some(Kind::Sealed | Kind::Resume));
        if is_lost && self.refusals.take(now, REFUSALS, 1) {
            return self.endpoint().reset(route, datagram);
        }
        let Some(hello) = read_hello(datagram).filter(|_| self.refusals.take(now, REFUSALS, 1))
        else {
            return;
        };
        let refusal = match (dropped, read_client_header(datagram)) {
            (Dropped::UnknownSeat, Some((_, address))) => {
                if !outbox.is_congested() {
                    let stray = StrayHello { hello, route, address, datagram: datagram.into() };
                    outbox.send(ToWorld::StrayHello(Box::new(stray)));
                }
                return;
            }
            (Dropped::UnsupportedVersion, _) => handshake::Refusal::Version(VERSION),
            _ => handshake::Refusal::BadToken,
        };
        self.endpoint().refuse_hello(route, &hello, refusal);
    }

    fn route_datagram(
        &mut self,
        now: Time,
        route: Route,
        datagram: &mut [u8],
        outbox: &mut Outbox,
    ) -> Result<(), Dropped> {
        let header = read_client_header(datagram).filter(|_| datagram.len() <= DATAGRAM_BYTES);
        let (kind, address) = header.ok_or(Dropped::Malformed)?;
        if read_hello(datagram).is_some_and(|hello| hello.version != VERSION) {
            return Err(Dropped::UnsupportedVersion);
        }
        self.deliver(
            now,
            (address.room, address.seat),
            Incoming::Datagram(kind, route, datagram),
            outbox,
        )
    }

    /// Takes back a hello that has been round by the world, and refuses it if its seat is still
    /// unknown. If the seat has come meanwhile, the client's next hello finds it.
    pub fn handle_stray_hello(&mut self, StrayHello { hello, route, address, .. }: StrayHello) {
        if !self.entries.get(&address.room).is_some_and(|entry| entry.room.has_seat(address.seat)) {
            self.endpoint().refuse_hello(route, &hello, handshake::Refusal::BadToken);
        }
    }

    /// Tells a client where its room is, if it has signed its hello with its seat's `secret`.
    pub fn redirect_hello(
        &mut self,
        StrayHello { hello, route, datagram, .. }: StrayHello,
        to: &Relocation,
        secret: &Secret,
    ) {
        let signer = handshake::Signer::new(secret);
        match signer.has_signed(&datagram) {
            true => self
                .endpoint()
                .send_handshake(route, |out| signer.put_redirect(&hello.random, to, out)),
            false => self.endpoint().refuse_hello(route, &hello, handshake::Refusal::BadToken),
        }
    }

    // Links over streams

    /// Opens a link on a stream whose client has answered a challenge, or returns why that stream
    /// has to be closed.
    pub fn handle_proof(
        &mut self,
        now: Time,
        (stream, seat): (StreamId, (RoomId, SeatId)),
        (challenge, proof): (Challenge, &SeatProof),
        outbox: &mut Outbox,
    ) -> Result<(), Refusal> {
        if proof.game_version.len() > GAME_VERSION_BYTES {
            let detail = format!("a game's version has at most {GAME_VERSION_BYTES} bytes");
            return Err(Refusal::new(Reason::TooLarge, detail));
        }
        let incoming = Incoming::Proof(stream, challenge, proof);
        self.deliver(now, seat, incoming, outbox).map_err(|dropped| match dropped {
            Dropped::RateLimited => {
                Refusal::new(Reason::RateLimited, "too many links to this seat")
            }
            Dropped::Replayed => {
                Refusal::new(Reason::TimedOut, "a new link or a rebuild has voided this challenge")
            }
            _ => no_such_seat(),
        })
    }

    /// Takes a message from a stream that carries a link, or returns why that stream has to be
    /// closed. `about` names the stream in the log.
    pub fn handle_packet(
        &mut self,
        now: Time,
        (stream, seat): (StreamId, (RoomId, SeatId)),
        body: client_message::Body,
        about: About,
        outbox: &mut Outbox,
    ) -> Result<(), Refusal> {
        let client_message::Body::Packet(packet) = body else {
            let detail = "a stream that carries a link has only packets";
            return Err(Refusal::new(Reason::Malformed, detail));
        };
        if packet.len() > DATAGRAM_BYTES {
            let detail = format!("a packet has at most {DATAGRAM_BYTES} bytes");
            return Err(Refusal::new(Reason::TooLarge, detail));
        }
        if let Err(dropped) = self.deliver(now, seat, Incoming::Packet(stream, &packet), outbox) {
            outbox.fault(now, Fault::DatagramDropped(dropped), about, "a packet");
        }
        Ok(())
    }

    /// A sealed datagram waits for its room's tick. The room takes anything else at once, after all
    /// that was waiting.
    fn deliver(
        &mut self,
        now: Time,
        (id, seat): (RoomId, SeatId),
        incoming: Incoming<'_>,
        outbox: &mut Outbox,
    ) -> Result<(), Dropped> {
        let entry = self.entries.get_mut(&id).ok_or(Dropped::UnknownSeat)?;
        if let Incoming::Datagram(Kind::Sealed, route, datagram) = &incoming
            && entry.defer(now, *route, datagram)
        {
            return Ok(());
        }
        entry.drain_inbox(now, &mut self.io, outbox);
        let outcome = entry.room.handle_incoming(now, seat, incoming, &mut self.io);
        entry.update_timers(now, id, &mut self.timers);
        outcome
    }

    // Timers

    pub fn due(&self) -> Option<Time> {
        let join_deadline = self.timers.join_deadlines.first().map(|&(due, _)| due);
        self.timers.ticks.next_due().into_iter().chain(join_deadline).min()
    }

    pub fn handle_timeout(&mut self, now: Time, outbox: &mut Outbox) {
        while let Some(&(_, id)) = self.timers.join_deadlines.first().filter(|(due, _)| *due <= now)
        {
            self.handle_order(now, id, RoomOrder::GiveUp, outbox);
        }
        let mut script_starts = 0;
        while let Some((due, id)) = self.timers.ticks.take_due(now) {
            // A timer cannot be cancelled, and its room may have moved away.
            if self.entries.get(&id).is_some_and(|entry| entry.room.due() == Some(due)) {
                outbox.record_tick(now - due);
                self.tick(now, id, &mut script_starts, outbox);
            }
        }
        while let Some(id) = self.ended_with_links.pop_expired(now) {
            self.entries.get_mut(&id).expect("an ended room is kept").room.drop_links();
            self.ended_with_secrets.push(now, id);
        }
        while let Some(id) = self.ended_with_secrets.pop_expired(now) {
            self.entries.remove(&id);
        }
    }

    fn tick(&mut self, now: Time, id: RoomId, script_starts: &mut usize, outbox: &mut Outbox) {
        // A room costs nothing until it is joined, so the shard may have more rooms than it has
        // time for. A full shard therefore stops each room that is about to add to its load.
        let (RoomEntry { room, demand, .. }, gauge) = (&self.entries[&id], &outbox.gauge);
        let is_refused = *demand == Demand::default() && !gauge.takes(room.load());
        let is_script_waiting = demand.running == 0 && room.has_script();
        let may_start = (demand.running > 0 || gauge.may_start(room.load()))
            && !(is_script_waiting && *script_starts >= SCRIPT_STARTS_IN_A_TURN);
        self.update(now, id, outbox, |room, io| {
            if is_refused && room.is_loading() {
                room.handle_order(now, RoomOrder::Stop(overloaded()), io);
            }
            room.handle_tick(now, may_start, io);
        });
        let entry = self.entries.get_mut(&id).expect("a room with a timer exists");
        *script_starts += usize::from(is_script_waiting && entry.demand.running > 0);
        entry.room.sample_links(now, &mut outbox.stats.histograms);
        if let Some(due) = entry.room.due() {
            self.timers.ticks.set(due, id);
        } else {
            self.timers.slots.remove(entry.slot, entry.room.weight());
            entry.inbox = Default::default();
            self.ended_with_links.push(now, id);
        }
    }

    /// Postpones the join deadlines by the time for which the shard has stood still.
    pub fn postpone(&mut self, stall: Duration) {
        for (due, id) in std::mem::take(&mut self.timers.join_deadlines) {
            self.entries.entry(id).and_modify(|entry| entry.join_by = Some(due + stall));
            self.timers.join_deadlines.insert((due + stall, id));
        }
    }

    pub fn shut_down(&mut self, now: Time, outbox: &mut Outbox) {
        let mut ids: Vec<RoomId> = self.entries.keys().copied().collect();
        ids.sort_unstable();
        ids.into_iter().for_each(|id| self.handle_order(now, id, RoomOrder::ShutDown, outbox));
        self.timers.ticks = Timers::default();
    }

    pub fn suspend(&mut self, now: Time) {
        let to = Relocation { address: String::new(), shard: self.shard.into() };
        let mut entries = Vec::from_iter(&mut self.entries);
        entries.sort_unstable_by_key(|(id, _)| **id);
        entries.into_iter().for_each(|(_, entry)| entry.room.relocate(now, &to, &mut self.io));
        self.timers.ticks = Timers::default();
    }

    /// Gives a room its waiting datagrams, applies `change`, and tells the world what came of it.
    fn update(
        &mut self,
        now: Time,
        id: RoomId,
        outbox: &mut Outbox,
        change: impl FnOnce(&mut Room, &mut RoomIo),
    ) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        entry.room.fetch_links();
        entry.drain_inbox(now, &mut self.io, outbox);
        let (before, seats, newcomers) =
            (entry.room.stage(), entry.room.seats(), entry.room.newcomers());
        self.at_work.store(id.0, Ordering::Relaxed);
        change(&mut entry.room, &mut self.io);
        self.at_work.store(0, Ordering::Relaxed);
        if entry.room.newcomers() > newcomers {
            let added = entry.room.seats() - seats;
            self.live.1 += added;
            entry.handle_newcomer(now, id, added, &mut self.timers);
        }
        while let Some(event) = self.io.poll_event() {
            forward_event(now, id, event, outbox);
        }
        entry.update_demand(outbox);
        match entry.room.stage() {
            stage if stage == before => {}
            Some(stage) => outbox.send(ToWorld::RoomStage(id, stage)),
            None => self.live = (self.live.0 - 1, self.live.1 - entry.room.seats()),
        }
        if entry.join_by.is_some() {
            entry.update_timers(now, id, &mut self.timers);
        }
    }
}

/// Turns a room's event into a message for the world, or into a line for the log.
fn forward_event(now: Time, room: RoomId, event: RoomEvent, outbox: &mut Outbox) {
    let (fault, detail) = match event {
        RoomEvent::Seat(update) => return outbox.send(ToWorld::Seat(room, update)),
        RoomEvent::Presence(seats) => return outbox.send(ToWorld::RoomPresence(room, seats)),
        RoomEvent::Notice(notice) => return outbox.send(ToWorld::RoomNotice(room, notice.into())),
        RoomEvent::Answer(id, answer) => {
            return outbox.send(ToWorld::RoomAnswer(room, id, answer.into()));
        }
        RoomEvent::ForBackend(outgoing) => {
            return outbox.send(ToWorld::ForBackend(RulesId::Room(room), outgoing));
        }
        RoomEvent::RulesLog(lines) => return outbox.log_for_rules(now, RulesId::Room(room), lines),
        RoomEvent::Result(result) => return outbox.send(ToWorld::RoomResult(room, result)),
        RoomEvent::Ended => return outbox.send(ToWorld::RoomEnded(room)),
        RoomEvent::MalformedRecord => {
            (Fault::DatagramDropped(Dropped::Malformed), "a record".into())
        }
        RoomEvent::Desync(report) => (Fault::Desync, report),
        RoomEvent::RulesPanicked(why) => (Fault::RulesPanicked, why),
        RoomEvent::RulesOverran(what) => (Fault::RulesOverran, what),
        RoomEvent::RulesBadField(why) => (Fault::RulesBadField, why),
        RoomEvent::ReplayLost(why) => (Fault::ReplayLost, why),
    };
    outbox.fault(now, fault, About { room: Some(room), ..About::default() }, detail);
}

fn read_hello(datagram: &[u8]) -> Option<Hello> {
    Kind::of(datagram).filter(|&kind| kind == Kind::Hello).and_then(|_| Hello::read(datagram))
}
