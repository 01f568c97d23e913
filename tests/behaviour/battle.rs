//! What the tests of rooms and links share. Phone n plays seat n, until a test adds more.

use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};

use prost::Message;
use tickshard::sim::{Impairment, Newcomer, RoomError, RoomResult, RoomState, Sim, Stage};
use tickshard_client::lockstep::{
    Actor, EndReason, Event, Frame, FrameEvent, InputId, LockstepClient, Presence, Skip,
};
use tickshard_proto::link::handshake::Signer;
use tickshard_proto::link::{Link, Log, Outgoing};
use tickshard_proto::{PlayerId, RoomId, SeatId, SeatToken, ZoneId, wire};

use crate::ms;

/// A network that loses everything.
pub const TUNNEL: Impairment = Impairment {
    loss: 1.0,
    duplicate: 0.0,
    delay: std::time::Duration::ZERO,
    jitter: std::time::Duration::ZERO,
};

pub fn newcomer(player: u64, replaces: Option<u16>) -> Newcomer {
    let (zone, player, replaces) = (ZoneId(1), PlayerId(player), replaces.map(SeatId));
    Newcomer { zone, player, account: None, side: None, data: String::new(), replaces }
}

pub struct Battle {
    sim: Sim,
    pub id: RoomId,
    pub tokens: Vec<String>,
}

impl Deref for Battle {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.sim
    }
}

impl DerefMut for Battle {
    fn deref_mut(&mut self) -> &mut Sim {
        &mut self.sim
    }
}

impl Battle {
    /// A room of a type with these settings, which nobody has joined.
    pub fn created(settings: &str, sides: &[u32]) -> Self {
        Self::on(crate::sim(&format!("[rooms.test]\n{settings}")), "test", sides)
    }

    pub fn on(mut sim: Sim, room_type: &str, sides: &[u32]) -> Self {
        let (id, tokens) = sim.create_room(room_type, sides);
        sim.turn();
        Self { sim, id, tokens }
    }

    /// A room in which every seat has had frame 1.
    pub fn running(settings: &str, sides: &[u32]) -> Self {
        let mut battle = Self::created(settings, sides);
        (0..sides.len()).for_each(|seat| _ = battle.join_ready(seat));
        battle.advance(ms(300));
        assert_eq!(battle.stage(), Some(Stage::Running));
        battle
    }

    /// Asks for a seat. Its token takes the seat's place in `tokens`.
    pub fn seat(&mut self, newcomer: Newcomer) -> Result<usize, RoomError> {
        let seat = self.sim.add_seat(self.id, newcomer)?;
        self.tokens.resize(self.tokens.len().max(seat.seat.index() + 1), String::new());
        self.tokens[seat.seat.index()] = seat.token;
        Ok(seat.seat.index())
    }

    pub fn free(&mut self, seat: u16) {
        self.sim.free_seat(self.id, SeatId(seat)).unwrap();
    }

    /// The players whose seats have gone to newcomers, each with how it went.
    pub fn former(&self) -> Vec<(u64, tickshard::sim::Exit)> {
        let former = self.store.former_seats[&self.id].iter();
        former.map(|(_, seat)| (seat.occupant.player.0, seat.exit.unwrap().0)).collect()
    }

    /// A new client for a seat.
    pub fn join_seat(&mut self, seat: usize) -> usize {
        self.sim.join(&self.tokens[seat])
    }

    /// A new client, whose loadout is its seat's number.
    pub fn join_ready(&mut self, seat: usize) -> usize {
        let phone = self.join_seat(seat);
        self.client(phone).ready(&[seat as u8]).unwrap();
        phone
    }

    pub fn client(&mut self, phone: usize) -> &mut LockstepClient {
        &mut self.lockstep_peers[phone].client
    }

    pub fn stage(&self) -> Option<Stage> {
        if let RoomState::Open(stage) = self.room(self.id) { Some(*stage) } else { None }
    }

    pub fn result(&self) -> &RoomResult {
        if let RoomState::Ended(result) = self.room(self.id) { result } else { panic!("not ended") }
    }

    pub fn frames(&self, phone: usize) -> Vec<&Frame> {
        self.lockstep_peers[phone].frames.iter().collect()
    }

    /// The server's events in a phone's frames, each with its frame's index.
    pub fn frame_events(&self, phone: usize) -> Vec<(u32, FrameEvent)> {
        let frames = self.frames(phone).into_iter();
        frames.flat_map(|frame| frame.events.iter().map(|it| (frame.index.0, it.clone()))).collect()
    }

    /// The changes of presence in a phone's frames: frame, seat, and what it became.
    pub fn presence(&self, phone: usize) -> Vec<(u32, u16, Presence)> {
        let change = |(frame, event)| match event {
            FrameEvent::Presence { seat, presence, .. } => Some((frame, seat.0, presence)),
            _ => None,
        };
        self.frame_events(phone).into_iter().filter_map(change).collect()
    }

    /// The inputs that a phone was told were skipped.
    pub fn skipped(&self, phone: usize) -> Vec<(u64, Skip)> {
        let skip = |event: &Event| match event {
            Event::InputSkipped { input: InputId(input), why, .. } => Some((*input, *why)),
            _ => None,
        };
        self.lockstep_peers[phone].events.iter().filter_map(skip).collect()
    }

    /// A client for a new spectator, whose token comes after the seats'.
    pub fn spectate(&mut self) -> usize {
        self.tokens.push(self.sim.add_spectator(self.id, None).unwrap());
        self.join_seat(self.tokens.len() - 1)
    }

    /// Has seat 0 send so much that a history of 512 KiB no longer has the start.
    pub fn outgrow_history(&mut self) {
        for _ in 0..1100 {
            self.client(0).send_input(1, &[0; 512]).unwrap();
            self.advance(ms(36));
        }
    }

    /// The kinds of one seat's inputs in a phone's frames.
    pub fn kinds(&self, phone: usize, seat: u16) -> Vec<u32> {
        let inputs = self.frames(phone).into_iter().flat_map(Frame::inputs);
        inputs
            .filter(|input| input.actor == Actor::Seat(SeatId(seat)))
            .map(|input| input.kind)
            .collect()
    }

    pub fn ended(&self, phone: usize) -> Option<(EndReason, &str)> {
        match self.lockstep_peers[phone].events.last() {
            Some(Event::Ended { reason, detail, .. }) => Some((*reason, detail)),
            _ => None,
        }
    }

    /// Has each of `phones` send an input a tick, whose kind counts on from `kinds.start`.
    pub fn play(&mut self, phones: &[usize], kinds: std::ops::Range<u32>) {
        for kind in kinds {
            phones
                .iter()
                .for_each(|&phone| _ = self.client(phone).send_input(kind, &[7; 16]).unwrap());
            self.advance(ms(32));
        }
    }

    /// Asserts that two phones have the same frames, as far as both have come.
    pub fn assert_same_frames(&self, a: usize, b: usize) {
        let (a, b) = (self.frames(a), self.frames(b));
        assert!(a.len().abs_diff(b.len()) <= 30, "{} frames against {}", a.len(), b.len());
        assert!(a.iter().zip(b).all(|(a, b)| *a == b));
    }

    /// Takes the tapped datagrams that the server sent to `address`.
    pub fn sent_to(&mut self, address: SocketAddr) -> Vec<Vec<u8>> {
        let tap = self.tap.get_or_insert_default();
        tap.extract_if(.., |it| !it.to_server && it.address == address).map(|it| it.bytes).collect()
    }
}

/// A client that holds a seat's token, and sends what the client library would not.
pub struct Rogue {
    link: Link,
    pub log: Log,
    /// What it says that it has run.
    pub frames_run: u32,
    /// It acknowledges each snapshot once it has so many newer ones.
    pub acknowledges_late: u32,
    /// Each status and record that it has opened, and the snapshots among them, which it acknowledges.
    pub heard: Vec<Vec<u8>>,
    pub snapshots: Vec<Vec<u8>>,
}

pub const ROGUE: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V6(std::net::Ipv6Addr::LOCALHOST), 666);

impl Rogue {
    pub fn join(battle: &mut Battle, seat: usize) -> Self {
        let (rogue, echo) = Self::greet(battle, seat);
        battle.send_datagram(ROGUE, echo);
        rogue
    }

    /// Gets a cookie, and returns its echo unsent.
    pub fn greet(battle: &mut Battle, seat: usize) -> (Self, Vec<u8>) {
        let SeatToken { address, secret, .. } = battle.tokens[seat].parse().unwrap();
        let (signer, random, mut hello, mut echo) = (Signer::new(&secret), [9; 16], vec![], vec![]);
        battle.sent_to(ROGUE);
        signer.put_hello(address, &random, 0, &mut hello);
        battle.send_datagram(ROGUE, hello);
        battle.turn();
        let (_, cookie, _) = signer.read_signed(&battle.sent_to(ROGUE)[0]).unwrap();
        signer.put_echo(address, &random, &cookie, "", &mut echo);
        let rogue = Self {
            link: Link::client(address, Some(&signer.keys(&random, &cookie))),
            log: Log::default(),
            frames_run: 0,
            acknowledges_late: 0,
            heard: vec![],
            snapshots: vec![],
        };
        (rogue, echo)
    }

    pub fn append(&mut self, body: wire::seat_record::Body) {
        self.log.append(&wire::SeatRecord { body: Some(body) }, usize::MAX);
    }

    pub fn datagram(&mut self, battle: &Battle, status: &[u8]) -> Vec<u8> {
        let (log, mut datagram) = (Some((&self.log, self.log.end())), Vec::new());
        self.link.send(battle.now, Outgoing { log, status, limit: usize::MAX }, &mut datagram);
        datagram
    }

    /// Exchanges datagrams for half a second, and returns the end that it was told of.
    pub fn exchange(&mut self, battle: &mut Battle) -> Option<EndReason> {
        let mut end = None;
        for _ in 0..25 {
            let status = wire::SeatStatus { frames_run: self.frames_run, ..Default::default() };
            let datagram = self.datagram(battle, &status.encode_to_vec());
            battle.send_datagram(ROGUE, datagram);
            battle.advance(ms(20));
            for mut datagram in battle.sent_to(ROGUE) {
                let status = self.link.receive(battle.now, &mut datagram, || true).unwrap().status;
                let (status, bytes) = (wire::RoomStatus::decode(status).unwrap(), status.to_vec());
                self.heard.extend(
                    [bytes].into_iter().chain(std::iter::from_fn(|| {
                        self.link.next_record().unwrap().map(Vec::from)
                    })),
                );
                if let Ok((head, ..)) = tickshard_proto::snapshot::unpack(&status.snapshot) {
                    self.frames_run = head.tick.saturating_sub(self.acknowledges_late);
                    self.snapshots.push(status.snapshot.to_vec());
                }
                end = end.or(status.end);
            }
        }
        end.map(|end| end.reason())
    }
}
