//! A shard's rooms: which datagram is whose, which tick is due, and what the world is told.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::limits::DATAGRAM_BYTES;
use tickshard_proto::link::handshake::{Hello, Refusal};
use tickshard_proto::link::{Kind, read_client_header};
use tickshard_proto::wire::{End, EndReason};
use tickshard_proto::{RoomId, SeatId, Secret, Time, VERSION};

use super::gauge::Demand;
use super::outbox::Outbox;
use crate::base::stats::{Dropped, Fault};
use crate::base::timing::{BEAT_HZ, Bucket, Rate, TICK_HZ, Timers, next_step};
use crate::messages::{About, StrayHello, ToWorld};
use crate::net::{Datagrams, Route};
use crate::room::{Arrival, Endpoint, FromReplays, News, Room, RoomInspection, RoomPlan, Stage};
use crate::rules::Rules;

/// An ended room keeps its links for as long as a client waits in silence.
const KEEP_LINKS: Duration = Duration::from_secs(120);
/// It keeps its seats' secrets this much longer, to tell a latecomer why it ended.
const KEEP_SECRETS: Duration = Duration::from_secs(480);
/// The most ended rooms at each of those two stages. The oldest moves on early.
const KEPT_ROOMS: usize = 8192;
/// Answers to hellos that prove nothing.
const REFUSALS: Rate = Rate { per_s: 1000, burst: 1000 };

/// A room with more than this waiting takes it without waiting for its tick.
const INBOX_BYTES: usize = 4096;
/// The beats of a tick, in the order in which rooms fill them, which keeps those in use far apart.
const BEATS: [u64; (BEAT_HZ / TICK_HZ) as usize] = [0, 4, 2, 6, 1, 5, 3, 7];
/// A beat is filled to this many seats, a millisecond or so of work, before the next costs a wake-up.
const BEAT_SEATS: usize = 256;

struct Hosted {
    room: Room,
    /// Its index in `BEATS`, once it has ticks.
    beat: usize,
    /// When it is given up, while no seat has joined it.
    join_by: Option<Time>,
    /// As the gauge has it.
    demand: Demand,
    /// Sealed datagrams change nothing before the next tick, so they wait for it. A link's state is
    /// then fetched from memory once a tick and not twice.
    inbox: Datagrams,
    /// When each of them came.
    arrivals: Vec<Time>,
}

impl Hosted {
    fn open_inbox(&mut self, now: Time, endpoint: &mut Endpoint, outbox: &mut Outbox) {
        let mut arrivals = self.arrivals.drain(..);
        self.inbox.drain(|route, datagram| {
            let came = arrivals.next().unwrap_or(now);
            let (kind, address) = read_client_header(datagram).expect("it came here by its header");
            if let Err(dropped) = self.room.receive(
                came,
                address.seat,
                Arrival::Datagram(kind, route, datagram),
                endpoint,
            ) {
                let about =
                    About { peer: Some(route.peer), player: None, room: Some(address.room) };
                outbox.fault(now, Fault::DatagramDropped(dropped), about, "");
            }
        });
    }
}

pub struct Rooms {
    shard: u8,
    rooms: AHashMap<RoomId, Hosted>,
    /// The rooms that have not ended.
    pub live: usize,
    pub live_seats: usize,
    ticks: Timers<RoomId>,
    /// Each room's `join_by`.
    unjoined: BTreeSet<(Time, RoomId)>,
    /// Ended rooms, oldest first, with the time at which each moves on.
    with_links: VecDeque<(Time, RoomId)>,
    with_secrets: VecDeque<(Time, RoomId)>,
    /// The seats on each of `BEATS`.
    beats: [usize; BEATS.len()],
    refusals: Bucket,
    pub endpoint: Endpoint,
}

impl Rooms {
    pub fn new(shard: u8, endpoint: Endpoint) -> Self {
        Self {
            shard,
            rooms: AHashMap::new(),
            live: 0,
            live_seats: 0,
            ticks: Timers::default(),
            unjoined: BTreeSet::new(),
            with_links: VecDeque::new(),
            with_secrets: VecDeque::new(),
            beats: Default::default(),
            refusals: Bucket::default(),
            endpoint,
        }
    }

    pub fn due(&self) -> Option<Time> {
        self.ticks.next_due().into_iter().chain(self.unjoined.first().map(|&(due, _)| due)).min()
    }

    pub fn open(&mut self, now: Time, plan: RoomPlan, rules: &Rules) {
        let (id, join_by) = (plan.id, now + plan.settings.join_timeout);
        self.unjoined.insert((join_by, id));
        (self.live, self.live_seats) = (self.live + 1, self.live_seats + plan.seats.len());
        let kind = plan.settings.rules.as_ref().map(|name| &rules.arenas[name]);
        let room = Room::new(plan, kind, self.shard, &mut self.endpoint);
        self.rooms.insert(
            id,
            Hosted {
                room,
                beat: 0,
                join_by: Some(join_by),
                demand: Demand::default(),
                inbox: Datagrams::default(),
                arrivals: Vec::new(),
            },
        );
    }

    pub fn receive(&mut self, now: Time, route: Route, datagram: &mut [u8], outbox: &mut Outbox) {
        outbox.stats.link_bytes_in += datagram.len() as u64;
        let Err(dropped) = self.deliver(now, route, datagram, outbox) else { return };
        outbox.fault(now, Fault::DatagramDropped(dropped), (Some(route.peer), None), "");
        let Some(hello) = hello(datagram).filter(|_| self.refusals.take(now, REFUSALS, 1)) else {
            return;
        };
        let refusal = match (dropped, read_client_header(datagram)) {
            (Dropped::UnknownSeat, Some((_, address))) => {
                if !outbox.is_congested() {
                    outbox.send(ToWorld::StrayHello(Box::new(StrayHello {
                        hello,
                        route,
                        address,
                    })));
                }
                return;
            }
            (Dropped::UnsupportedVersion, _) => Refusal::Version(VERSION),
            _ => Refusal::BadToken,
        };
        self.endpoint.datagrams.push(route, |out| hello.refuse(refusal, out));
    }

    /// Refuses a hello whose seat is still unknown. If the seat has come meanwhile, the next hello finds it.
    pub fn refuse_stray(&mut self, StrayHello { hello, route, address }: StrayHello) {
        if !self.rooms.get(&address.room).is_some_and(|hosted| hosted.room.has_seat(address.seat)) {
            self.endpoint.datagrams.push(route, |out| hello.refuse(Refusal::BadToken, out));
        }
    }

    fn deliver(
        &mut self,
        now: Time,
        route: Route,
        datagram: &mut [u8],
        outbox: &mut Outbox,
    ) -> Result<(), Dropped> {
        let header = read_client_header(datagram).filter(|_| datagram.len() <= DATAGRAM_BYTES);
        let (kind, address) = header.ok_or(Dropped::Malformed)?;
        if hello(datagram).is_some_and(|hello| hello.version != VERSION) {
            return Err(Dropped::UnsupportedVersion);
        }
        let hosted = self.rooms.get_mut(&address.room).ok_or(Dropped::UnknownSeat)?;
        if kind == Kind::Sealed && hosted.room.due().is_some() && hosted.inbox.bytes() < INBOX_BYTES
        {
            hosted.inbox.push(route, |inbox| inbox.extend_from_slice(datagram));
            hosted.arrivals.push(now);
            return Ok(());
        }
        let arrival = Arrival::Datagram(kind, route, datagram);
        self.pass(now, (address.room, address.seat), arrival, outbox)
    }

    /// Gives a room something at once, after all that waits for its tick.
    pub fn pass(
        &mut self,
        now: Time,
        (room, seat): (RoomId, SeatId),
        arrival: Arrival<'_>,
        outbox: &mut Outbox,
    ) -> Result<(), Dropped> {
        let hosted = self.rooms.get_mut(&room).ok_or(Dropped::UnknownSeat)?;
        hosted.open_inbox(now, &mut self.endpoint, outbox);
        let received = hosted.room.receive(now, seat, arrival, &mut self.endpoint);
        self.wake_if_needed(now, room);
        received
    }

    /// Gives a room its ticks once it has a use for them, and ends its wait for a first seat once that is over.
    fn wake_if_needed(&mut self, now: Time, id: RoomId) {
        let Some(Hosted { room, beat, join_by, .. }) = self.rooms.get_mut(&id) else { return };
        if let Some(due) = join_by.take_if(|_| !room.is_unjoined()) {
            self.unjoined.remove(&(due, id));
        }
        if room.needs_waking() {
            let seats_on = |beat: &usize| self.beats[*beat].max(BEAT_SEATS - 1);
            *beat = (0..BEATS.len()).min_by_key(seats_on).unwrap_or_default();
            self.beats[*beat] += room.seats();
            let start = next_step(now, BEAT_HZ, BEATS.len() as u64, BEATS[*beat]);
            room.wake(start);
            self.ticks.set(start, id);
        }
    }

    /// Puts off giving up the rooms that nobody has joined.
    pub fn forgive(&mut self, stall: Duration) {
        for (due, id) in std::mem::take(&mut self.unjoined) {
            self.rooms.entry(id).and_modify(|hosted| hosted.join_by = Some(due + stall));
            self.unjoined.insert((due + stall, id));
        }
    }

    /// True if any had a tick.
    pub fn run(&mut self, now: Time, outbox: &mut Outbox) -> bool {
        while let Some(&(_, id)) = self.unjoined.first().filter(|&&(due, _)| due <= now) {
            self.change(now, id, outbox, Room::give_up);
        }
        let ticks = self.ticks.next_due().is_some_and(|due| due <= now);
        while let Some((due, id)) = self.ticks.take_due(now) {
            outbox.stats.histograms.tick_lateness.record(now - due);
            // Rooms cost nothing until they are joined, so more can have been created than there is time for.
            let refuses = outbox.gauge.is_full() && self.rooms[&id].demand == Demand::default();
            self.change(now, id, outbox, |room, endpoint| {
                if refuses && room.is_loading() {
                    let detail = "the server is too busy to start this room";
                    room.stop(End::new(EndReason::Overloaded, detail), endpoint);
                }
                room.tick(now, endpoint)
            });
            let hosted = self.rooms.get_mut(&id).expect("a room with a timer exists");
            hosted.room.sample_links(now, &mut outbox.stats.histograms);
            if let Some(due) = hosted.room.due() {
                self.ticks.set(due, id);
            } else {
                self.beats[hosted.beat] -= hosted.room.seats();
                (hosted.inbox, hosted.arrivals) = Default::default();
                self.with_links.push_back((now + KEEP_LINKS, id));
            }
        }
        while let Some(id) = take_oldest(&mut self.with_links, now) {
            self.rooms.get_mut(&id).expect("an ended room is kept").room.drop_links();
            self.with_secrets.push_back((now + KEEP_SECRETS, id));
        }
        while let Some(id) = take_oldest(&mut self.with_secrets, now) {
            self.rooms.remove(&id);
        }
        ticks
    }

    pub fn glance(&self, now: Time, room: RoomId) -> Option<RoomInspection> {
        self.rooms.get(&room)?.room.glance(now)
    }

    pub fn tell_result(&mut self, now: Time, id: RoomId, stored: bool, outbox: &mut Outbox) {
        self.change(now, id, outbox, |room, endpoint| room.tell_result(now, stored, endpoint));
    }

    pub fn close_seat(&mut self, now: Time, room: RoomId, seat: SeatId, until: Time) {
        if let Some(hosted) = self.rooms.get_mut(&room) {
            hosted.room.close_seat(now, seat, until, &mut self.endpoint);
        }
    }

    pub fn add_spectator(&mut self, room: RoomId, secret: Secret) {
        if let Some(hosted) = self.rooms.get_mut(&room) {
            hosted.room.add_spectator(secret);
        }
    }

    pub fn hear_replays(&mut self, now: Time, answer: FromReplays, outbox: &mut Outbox) {
        let (FromReplays::Page { room: id, .. } | FromReplays::Lost { room: id, .. }) = answer;
        let room = self.rooms.get_mut(&id).map(|hosted| &mut hosted.room);
        match answer {
            FromReplays::Page { offset, bytes, .. } => {
                room.into_iter().for_each(|room| room.take_page(offset, &bytes));
            }
            FromReplays::Lost { why, .. } => {
                pass_on(now, id, News::ReplayLost(why.clone()), outbox);
                room.into_iter().for_each(|room| room.lose_replay(why.clone()));
            }
        }
    }

    pub fn stop(&mut self, now: Time, id: RoomId, end: End, outbox: &mut Outbox) {
        self.change(now, id, outbox, |room, endpoint| room.stop(end, endpoint));
    }

    pub fn shut_down(&mut self, now: Time, outbox: &mut Outbox) {
        let mut ids: Vec<RoomId> = self.rooms.keys().copied().collect();
        ids.sort_unstable();
        for id in ids {
            self.change(now, id, outbox, |room, endpoint| room.shut_down(now, endpoint));
        }
        self.ticks = Timers::default();
    }

    /// Changes a room, and tells the world what became of it.
    fn change(
        &mut self,
        now: Time,
        id: RoomId,
        outbox: &mut Outbox,
        change: impl FnOnce(&mut Room, &mut Endpoint),
    ) {
        let Some(hosted) = self.rooms.get_mut(&id) else { return };
        hosted.room.fetch_links();
        hosted.open_inbox(now, &mut self.endpoint, outbox);
        let (before, room): (Option<Stage>, _) = (hosted.room.stage(), &mut hosted.room);
        change(room, &mut self.endpoint);
        self.endpoint.news.drain(..).for_each(|news| pass_on(now, id, news, outbox));
        let load_if = |counts: bool| if counts { room.load() } else { 0 };
        let is_running = room.stage() == Some(Stage::Running);
        let demand = Demand { loading: load_if(room.is_loading()), running: load_if(is_running) };
        outbox.gauge.replace(std::mem::replace(&mut hosted.demand, demand), demand);
        match room.stage() {
            stage if stage == before => {}
            Some(stage) => outbox.send(ToWorld::RoomStage(id, stage)),
            None => (self.live, self.live_seats) = (self.live - 1, self.live_seats - room.seats()),
        }
        if hosted.join_by.is_some() {
            self.wake_if_needed(now, id);
        }
    }
}

fn pass_on(now: Time, room: RoomId, news: News, outbox: &mut Outbox) {
    let (fault, detail) = match news {
        News::Left(seat) => return outbox.send(ToWorld::SeatLeft(room, seat)),
        News::Result(result) => return outbox.send(ToWorld::RoomResult(room, result)),
        News::Ended => return outbox.send(ToWorld::RoomEnded(room)),
        News::MalformedRecord => (Fault::DatagramDropped(Dropped::Malformed), "a record".into()),
        News::Desync(report) => (Fault::Desync, report),
        News::RulesPanicked(why) => (Fault::RulesPanicked, why),
        News::RulesOverran(what) => (Fault::RulesOverran, what),
        News::ReplayLost(why) => (Fault::ReplayLost, why),
    };
    outbox.fault(now, fault, About { room: Some(room), ..About::default() }, detail);
}

fn hello(datagram: &[u8]) -> Option<Hello> {
    Kind::of(datagram).filter(|&kind| kind == Kind::Hello).and_then(|_| Hello::read(datagram))
}

fn take_oldest(ended: &mut VecDeque<(Time, RoomId)>, now: Time) -> Option<RoomId> {
    let &(due, id) = ended.front()?;
    (due <= now || ended.len() > KEPT_ROOMS).then(|| ended.pop_front()).map(|_| id)
}
