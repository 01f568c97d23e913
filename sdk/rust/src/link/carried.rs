//! A link on a stream: when it moves there, how it proves its seat, and what the stream's messages mean to it.

use std::time::Duration;

use tickshard_proto::link::Link;
use tickshard_proto::link::handshake::Signer;
use tickshard_proto::wire::{self, End, EndReason, Reason, client_message, server_message};
use tickshard_proto::{Malformed, Time};

use super::stream::State;
use super::{RoomLink, malformed};

/// UDP has this long to answer a first hello; and in mid-battle, once a stream has shown that there is a network again.
const UDP_PATIENCE: Duration = Duration::from_secs(1);
/// A room in reach answers every second. The count is for a game that was not polling, and so asked nothing.
const QUIET: Duration = Duration::from_secs(5);
const UNANSWERED: u32 = 15;
const HELLOS: u32 = 5;
/// Time for one more hello, to the address at which a stream has found the server.
const LAST_HELLO: Duration = Duration::from_millis(150);

impl RoomLink {
    /// Takes bytes of the stream, and returns the room's statuses in them.
    pub fn receive_stream(&mut self, now: Time, bytes: &[u8]) -> Vec<wire::RoomStatus> {
        let mut statuses = Vec::new();
        self.stream.receive(bytes);
        let mut read = || {
            while let Some(batch) = self.stream.next_batch().map_err(malformed)? {
                for body in batch {
                    statuses.extend(self.handle(now, body)?);
                }
            }
            Ok::<(), End>(())
        };
        match read() {
            Ok(()) => {}
            // Whatever answered may not be the server, and UDP may yet.
            Err(end) if !self.stream.is_chosen => self.stream.disconnected(now, &end.detail),
            Err(end) => self.end = self.end.take().or(Some(end)),
        }
        self.tend_stream(now);
        statuses
    }

    pub(super) fn tend_stream(&mut self, now: Time) {
        if self.end.is_some() {
            return self.stream.enter(now, State::Closed);
        }
        let is_silent = match &self.joining {
            Some(joining) if !joining.is_answered() => {
                now - self.heard >= UDP_PATIENCE && self.unanswered >= HELLOS
            }
            _ => now - self.heard > QUIET && self.unanswered >= UNANSWERED,
        };
        self.stream.update(now, is_silent);
        let State::Challenged(challenge) = &self.stream.state else { return };
        let patience = if self.joining.is_some() { LAST_HELLO } else { UDP_PATIENCE };
        if !self.stream.is_chosen && now - self.stream.since < patience {
            return;
        }
        let (challenge, address) = (challenge.clone(), self.token.address);
        match &mut self.link {
            Some(link) if self.joining.is_none() => link.move_to_stream(),
            link => (*link, self.name) = (Some(Link::client(address, None)), Default::default()),
        }
        self.stream.put(client_message::Body::Proof(wire::SeatProof {
            shard: address.shard.into(),
            room: address.room.0,
            seat: address.seat.0.into(),
            game_version: self.game_version.clone(),
            link: self.name.clone(),
            mac: Signer::new(&self.token.secret).prove(&challenge).into(),
        }));
        self.stream.is_chosen = true;
        self.stream.enter(now, State::Proving(challenge));
    }

    fn handle(
        &mut self,
        now: Time,
        body: server_message::Body,
    ) -> Result<Option<wire::RoomStatus>, End> {
        use server_message::Body;
        match (&self.stream.state, body) {
            _ if self.end.is_some() => {}
            (State::Asking, Body::Challenge(challenge)) => {
                self.stream.enter(now, State::Challenged(challenge))
            }
            (State::Proving(_) | State::Carrying, Body::Packet(packet)) => {
                if let State::Proving(challenge) = &self.stream.state {
                    if self.joining.is_some() {
                        self.name = challenge.clone();
                    }
                    self.stream.enter(now, State::Carrying);
                }
                let link = self.link.as_mut().ok_or(Malformed("packet")).map_err(malformed)?;
                let status = link.receive_packet(now, &packet).map_err(malformed)?;
                return Ok(self.hear(now, status));
            }
            (_, Body::Closed(why)) => {
                let reason = match why.reason() {
                    Reason::NotFound => EndReason::BadToken,
                    Reason::UnsupportedVersion => EndReason::UnsupportedVersion,
                    Reason::Malformed | Reason::TooLarge => EndReason::Malformed,
                    _ => {
                        self.stream.disconnected(now, &why.detail);
                        return Ok(None);
                    }
                };
                return Err(End::new(reason, why.detail));
            }
            _ => {}
        }
        Ok(None)
    }
}
