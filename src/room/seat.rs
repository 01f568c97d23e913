//! One player's part in a room.

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::inputs::Skip;
use tickshard_proto::limits::PAYLOAD_BYTES;
use tickshard_proto::wire::{self, LOBBY_ABSENT, LOBBY_READY, Presence, seat_record};
use tickshard_proto::{SeatId, Time};

use super::door::Door;
use super::lockstep::Queue;
use super::{Dropped, Endpoint};

pub struct Seat {
    pub id: SeatId,
    pub side: u32,
    pub door: Door,
    pub barred_until: Time,
    pub queue: Queue,
    pub loaded_percent: u8,
    pub ready: bool,
    pub presence: Presence,
    /// The room's age when the seat last acknowledged something new.
    pub progress_at: Duration,
    pub report: Option<Bytes>,
}

impl Seat {
    pub fn new(id: SeatId, side: u32, door: Door) -> Self {
        Self {
            id,
            side,
            door,
            barred_until: Time::ZERO,
            queue: Queue::default(),
            loaded_percent: 0,
            ready: false,
            presence: Presence::Online,
            progress_at: Duration::ZERO,
            report: None,
        }
    }

    pub fn is_online(&self) -> bool {
        self.presence == Presence::Online
    }

    /// The offset up to which the seat's client has the room's log.
    pub fn acked(&self) -> u64 {
        self.door.link.as_ref().map_or(0, |link| link.acked())
    }

    pub fn lobby_byte(&self) -> u8 {
        match (self.ready, &self.door.link) {
            (true, _) => LOBBY_READY,
            (false, Some(_)) => self.loaded_percent,
            (false, None) => LOBBY_ABSENT,
        }
    }

    /// Takes records off the link while the queue has room. `on_ready` gets the seat's first loadout.
    pub fn take_records(
        &mut self,
        now: Time,
        endpoint: &mut Endpoint,
        mut on_ready: impl FnMut(Bytes),
    ) -> Result<(), Dropped> {
        let Some(link) = &mut self.door.link else { return Ok(()) };
        // Counted as they come, since a record of an unknown kind takes no place in the queue.
        for _ in 0..self.queue.room() {
            let Some(wire::SeatRecord { body }) = link.next_record(now, endpoint)? else { break };
            match body {
                Some(seat_record::Body::Input(_)) if !self.ready => {
                    self.queue.push_skipped(Skip::NotReady)
                }
                Some(seat_record::Body::Input(input)) => self.queue.push_input(self.id, input),
                Some(seat_record::Body::Ready(payload) | seat_record::Body::Report(payload))
                    if payload.len() > PAYLOAD_BYTES =>
                {
                    let problem = format!("a payload is over the limit of {PAYLOAD_BYTES} bytes");
                    return Err(link.reject(now, problem, endpoint));
                }
                Some(seat_record::Body::Ready(loadout)) if !self.ready => {
                    self.ready = true;
                    on_ready(loadout);
                }
                Some(seat_record::Body::Report(result)) if self.ready => {
                    self.queue.push_report(&result)
                }
                Some(_) | None => {}
            }
        }
        Ok(())
    }
}
