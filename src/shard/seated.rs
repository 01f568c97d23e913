//! Streams that carry a link: the challenge, the proof at the room's shard, and the packets each way.

use bytes::Bytes;
use tickshard_proto::limits::{DATAGRAM_BYTES, GAME_VERSION_BYTES};
use tickshard_proto::link::handshake::Cookie;
use tickshard_proto::wire::{Reason, client_message, server_message};
use tickshard_proto::{RoomId, SeatId, Time, framing};

use super::Shard;
use super::streams::StreamState;
use crate::base::stats::{Dropped, Fault};
use crate::messages::{SeatJoin, no_such_seat};
use crate::net::stream::StreamId;
use crate::room::{Arrival, Challenge};

impl Shard {
    pub(super) fn challenge(&mut self, now: Time, id: StreamId) {
        let fresh: Cookie = self.rooms.endpoint.entropy.bytes();
        if let StreamState::Greeting { challenge, .. } = &mut self.streams[id].stage {
            *challenge = Some(Box::new(Challenge { random: fresh, sent: now }));
        }
        self.send(id, server_message::Body::Challenge(Bytes::copy_from_slice(&fresh)));
    }

    /// Takes a stream that says that it has a seat in one of this shard's rooms.
    pub(super) fn join(
        &mut self,
        now: Time,
        SeatJoin { mut detached, challenge, proof }: SeatJoin,
    ) {
        detached.stream.carries_link = true;
        let (room, seat) = (RoomId(proof.room), SeatId(proof.seat.try_into().unwrap_or(u16::MAX)));
        let id = self.adopt(detached, StreamState::Seated(room, seat));
        self.note_fullness(id);
        if proof.game_version.len() > GAME_VERSION_BYTES {
            let detail = format!("a game's version has at most {GAME_VERSION_BYTES} bytes");
            return self.close(now, id, Reason::TooLarge, &detail);
        }
        match self.rooms.pass(
            now,
            (room, seat),
            Arrival::Proof(id, challenge, &proof),
            &mut self.outbox,
        ) {
            Ok(()) => self.take_up(now, id),
            Err(Dropped::RateLimited) => {
                self.close(now, id, Reason::RateLimited, "too many links to this seat")
            }
            Err(Dropped::Replayed) => self.close(
                now,
                id,
                Reason::TimedOut,
                "the seat has had a new link since this challenge",
            ),
            Err(_) => {
                self.count_stranger(id);
                self.close(now, id, Reason::NotFound, &no_such_seat().detail);
            }
        }
    }

    pub(super) fn hear_seat(
        &mut self,
        now: Time,
        id: StreamId,
        seat: (RoomId, SeatId),
        body: client_message::Body,
    ) {
        let client_message::Body::Packet(packet) = body else {
            return self.close(
                now,
                id,
                Reason::Malformed,
                "a stream that carries a link has only packets",
            );
        };
        if packet.len() > DATAGRAM_BYTES {
            let detail = format!("a packet has at most {DATAGRAM_BYTES} bytes");
            return self.close(now, id, Reason::TooLarge, &detail);
        }
        if let Err(dropped) =
            self.rooms.pass(now, seat, Arrival::Packet(id, &packet), &mut self.outbox)
        {
            self.outbox.fault(
                now,
                Fault::DatagramDropped(dropped),
                self.streams[id].who(),
                "a packet",
            );
        }
    }

    /// Gives the rooms' packets to their streams. Those of a stream that has gone are lost, as datagrams are.
    pub(super) fn send_packets(&mut self, now: Time) {
        let is_seated = |slot: &super::Slot| matches!(slot.stage, StreamState::Seated(..));
        self.rooms.endpoint.packets.drain(|id, packet| {
            if let Some(slot) = self.streams.get_mut(id).filter(|slot| is_seated(slot)) {
                framing::put_packet(slot.stream.output_mut(), packet);
                slot.queue_write(id, &mut self.writes);
            }
        });
        while let Some(id) = self.rooms.endpoint.spent_streams.pop() {
            if self.streams.get(id).is_some_and(is_seated) {
                self.close(
                    now,
                    id,
                    Reason::LinkEnded,
                    "its link has ended, or moved to another stream",
                );
            }
        }
    }

    /// A stream's socket has filled up, or has taken everything again.
    pub(super) fn note_fullness(&mut self, id: StreamId) {
        let (slot, full) = (&self.streams[id], &mut self.rooms.endpoint.full_streams);
        if slot.stream.carries_link && slot.stream.behind_since().is_some() {
            full.insert(id);
        } else {
            full.remove(&id);
        }
    }
}
