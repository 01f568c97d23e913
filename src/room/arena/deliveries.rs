//! Notes which events have reached their clients, so that a rebuilt room does not give them to the
//! next client of their seat.

use tickshard_proto::SeatId;
use tickshard_proto::wire::{self, room_note};

use super::events::EventLog;
use crate::room::log::RoomLog;

/// What was last noted.
#[derive(Default)]
pub struct Deliveries(wire::Deliveries);

impl Deliveries {
    /// Notes what has been delivered since the last call.
    pub fn note<'a>(
        &mut self,
        logs: impl Iterator<Item = (SeatId, &'a mut EventLog)>,
        log: &mut RoomLog,
    ) {
        let delivered = logs.map(|(seat, events)| (seat.0.into(), events.delivered()));
        let is_new = |&(seat, number): &(u32, u64)| {
            self.0.events.insert(seat, number).unwrap_or(0) != number
        };
        let news = wire::Deliveries { events: delivered.filter(is_new).collect() };
        if !news.events.is_empty() {
            log.note(SeatId(0), room_note::Body::Deliveries(news));
        }
    }

    pub fn replay<'a>(
        note: &wire::Deliveries,
        logs: impl Iterator<Item = (SeatId, &'a mut EventLog)>,
    ) {
        for (seat, events) in logs {
            note.events.get(&seat.0.into()).inspect(|&&number| events.forget_through(number));
        }
    }
}
