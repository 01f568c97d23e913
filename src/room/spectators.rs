//! A room's spectators. Its game shows itself to them as it was some seconds ago, and may send nothing.

use std::time::Duration;

use tickshard_proto::wire::{End, SeatRecord};
use tickshard_proto::{RoomId, SeatAddress, SeatId, Secret, Time};

use super::game::{Game, SpectatorTurn};
use super::io::{RoomEvent, RoomIo};
use super::log::RoomLog;
use super::orders::derive_secret;
use crate::config::RoomSettings;
use crate::net::link::{Endpoint, LinkAcceptor};

/// After the delay has passed, an ended room waits this long for those who are still catching up.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Spectators {
    shard: u8,
    room: RoomId,
    secret: Secret,
    delay: Duration,
    /// There is one for each token that was given out, in that order.
    pub acceptors: Vec<LinkAcceptor>,
}

impl Spectators {
    pub fn new(shard: u8, room: RoomId, secret: Secret, settings: &RoomSettings) -> Self {
        Self { shard, room, secret, delay: settings.spectator_delay, acceptors: Vec::new() }
    }

    /// Admits the holder of the next token, and returns what that token has.
    pub fn add(&mut self) -> (SeatId, Secret) {
        let seat = SeatId::spectator(self.acceptors.len());
        let secret = derive_secret(&self.secret, true, self.acceptors.len() as u32);
        let address = SeatAddress { shard: self.shard, room: self.room, seat };
        self.acceptors.push(LinkAcceptor::new(address, secret));
        (seat, secret)
    }

    pub fn count(&self) -> usize {
        self.acceptors.len()
    }

    pub fn has_links(&self) -> bool {
        self.acceptors.iter().any(|acceptor| acceptor.link().is_some())
    }

    /// Once the room has an `end`, each spectator is told it after the last of the game.
    pub fn send(
        &mut self,
        now: Time,
        (lobby, end): (&[u8], Option<&End>),
        game: &mut dyn Game,
        log: &mut RoomLog,
        io: &mut RoomIo,
    ) {
        for (index, acceptor) in self.acceptors.iter_mut().enumerate() {
            if let Some(Err(end)) =
                acceptor.revision().map(|revision| log.roster().check_revision(revision))
            {
                acceptor.end_link(now, end, io.endpoint_mut());
            }
            let Some(link) = acceptor.link_mut() else { continue };
            let record = link.poll_record::<SeatRecord>(now, io.endpoint_mut());
            if let Ok(Some(_)) = record {
                link.reject(now, "a spectator cannot send", io.endpoint_mut());
            }
            if !matches!(record, Ok(None)) {
                io.emit(RoomEvent::MalformedRecord);
            }
            game.show(now, SpectatorTurn { index, link, lobby, end }, log, io);
        }
    }

    /// Whether a room that ended this long ago still has someone to show its end to.
    pub fn are_watching(&self, since_end: Duration) -> bool {
        self.acceptors.iter().any(|acceptor| match acceptor.link() {
            None if acceptor.awaits_resume() => since_end < self.delay + CATCH_UP_TIMEOUT,
            None => since_end < self.delay,
            Some(link) => !link.is_ended() && since_end < self.delay + CATCH_UP_TIMEOUT,
        })
    }

    pub fn end_links(&mut self, now: Time, end: &End, endpoint: &mut Endpoint) {
        for acceptor in &mut self.acceptors {
            acceptor.end_link(now, end.clone(), endpoint);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::{NOW, SECRET, io, proof};

    #[test]
    fn an_ended_room_waits_out_the_delay_for_a_token_and_longer_for_a_link() {
        let (mut spectators, mut io) =
            (Spectators::new(0, RoomId(1), SECRET, &Default::default()), io());
        let is_watched = |spectators: &Spectators| {
            [9, 10, 130].map(|seconds| spectators.are_watching(Duration::from_secs(seconds)))
        };
        assert_eq!(is_watched(&spectators), [false; 3]);
        spectators.add();
        assert_eq!(is_watched(&spectators), [true, false, false]);

        let address = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId::spectator(0) };
        spectators.acceptors[0] = LinkAcceptor::new(address, SECRET);
        let acceptor = &mut spectators.acceptors[0];
        proof(&mut io, |incoming, io| {
            acceptor
                .handle_incoming(NOW, incoming, |_| Ok(Default::default()), io.endpoint_mut())
                .unwrap();
        });
        assert_eq!(is_watched(&spectators), [true, true, false]);
        spectators.end_links(NOW, &End::default(), io.endpoint_mut());
        assert_eq!(is_watched(&spectators), [false; 3]);
    }
}
