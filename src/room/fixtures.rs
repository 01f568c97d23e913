//! What the unit tests of a room's parts start from.

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::link::handshake::Signer;
use tickshard_proto::wire::{self, Presence};
use tickshard_proto::{RoomId, SeatAddress, SeatId, Secret, Time};

use super::io::RoomIo;
use super::log::RoomLog;
use super::orders::{Occupant, RoomPlan, SeatPlan};
use super::roster::{Roster, RosterChange};
use super::seat::Seat;
use crate::base::entropy::Entropy;
use crate::config::RoomSettings;
use crate::net::link::{Incoming, LinkAcceptor};
use crate::net::stream::StreamId;

pub const NOW: Time = Time::ZERO;
pub const SECRET: Secret = Secret([7; 32]);

pub fn io() -> RoomIo {
    RoomIo::new(Entropy::new([0; 32]), Arc::new(Duration::default))
}

/// Plans a lockstep room with one seat, which has [`SECRET`].
pub fn plan(id: RoomId) -> RoomPlan {
    let seats = vec![SeatPlan {
        account: None,
        occupant: Occupant::default(),
        data: String::new(),
        secret: SECRET,
    }];
    RoomPlan {
        id,
        settings: Arc::default(),
        game_version: None,
        key: None,
        data: String::new(),
        seats,
        secret: SECRET,
        launch: None,
    }
}

pub fn roster_record(sides: &[u32]) -> wire::Roster {
    let seats = (1..).zip(sides).map(|(player, &side)| wire::Seat { zone: 1, player, side });
    wire::Roster { frame_hz: 30, room: 1, seats: seats.collect(), ..Default::default() }
}

/// Returns a roster in which every seat is ready and online.
pub fn roster(sides: &[u32]) -> Roster {
    let mut roster = Roster::new(roster_record(sides));
    (0..sides.len() as u32).for_each(|seat| roster.apply(&loadout(seat)));
    roster
}

/// Returns the log of a lockstep room in which no seat is ready.
pub fn log(sides: &[u32]) -> RoomLog {
    RoomLog::new(roster_record(sides), Vec::new(), &RoomSettings::default())
}

pub fn loadout(seat: u32) -> RosterChange {
    RosterChange::Loadout(wire::Loadout { seat, ..Default::default() })
}

pub fn presence(seat: u32, presence: Presence) -> RosterChange {
    let change = wire::PresenceChange { seat, presence: presence.into() };
    RosterChange::Presence { change, frame: 1 }
}

pub fn acceptor() -> LinkAcceptor {
    LinkAcceptor::new(SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) }, SECRET)
}

pub fn seat() -> Seat {
    Seat::new(acceptor(), "")
}

/// Gives `deliver` a stream's proof that it has [`SECRET`].
pub fn proof(io: &mut RoomIo, deliver: impl FnOnce(Incoming<'_>, &mut RoomIo)) {
    let challenge = io.endpoint_mut().challenge(NOW);
    let mac = Signer::new(&SECRET).prove(&challenge.random).into();
    let proof = wire::SeatProof { mac, ..Default::default() };
    deliver(Incoming::Proof(StreamId::default(), challenge, &proof), io);
}

pub fn join(seat: &mut Seat, io: &mut RoomIo) {
    proof(io, |incoming, io| {
        seat.handle_incoming(NOW, incoming, |_| Ok(Default::default()), io.endpoint_mut()).unwrap();
    });
}
