//! Checks the records of a room's log, and turns them into events and into frames that wait for the
//! game.

use std::collections::VecDeque;
use std::time::Duration;

use tickshard_proto::Malformed;
use tickshard_proto::frame::{Frame, FrameEvent, FrameReader, Seat};
use tickshard_proto::wire::room_record::Body::{Referee, Script, ScriptPiece};
use tickshard_proto::wire::{self, End, EndReason, room_record};

use super::event::Event;
use crate::RoomId;

/// While this much waits, further records are left in their source. That holds back the room, and
/// bounds the memory of a long catch-up.
const MAX_WAITING_BYTES: usize = 1024 * 1024;

#[derive(Default)]
pub(super) struct FrameQueue {
    /// The roster's `frame_hz` is zero until the roster has come.
    pub reader: FrameReader,
    pub events: VecDeque<Event>,
    waiting: VecDeque<Frame>,
    waiting_bytes: usize,
    /// The event `Joined` waits here for so many more records with its seats' data.
    joining: Option<(u32, Event)>,
    /// The last pause that came after each frame which has yet to be taken.
    pauses: VecDeque<(u32, Event)>,
    /// How many pauses have ended, as of the last record.
    pub ended_pauses: u32,
}

impl FrameQueue {
    fn has_joined(&self) -> bool {
        self.reader.roster.frame_hz > 0
    }

    pub fn is_full(&self) -> bool {
        self.waiting_bytes >= MAX_WAITING_BYTES
    }

    /// How many frames have been taken.
    pub fn taken(&self) -> u32 {
        self.received() - self.waiting.len() as u32
    }

    /// How many frames have been read, whether the game has taken them or they still wait.
    pub fn received(&self) -> u32 {
        self.reader.frames
    }

    /// How many of the waiting frames end by `time`.
    pub fn due_by(&self, time: Duration) -> usize {
        self.waiting.partition_point(|frame| frame.time <= time)
    }

    pub fn take(&mut self) -> Option<Frame> {
        let frame = self.waiting.pop_front()?;
        self.waiting_bytes -= bytes_of(&frame);
        self.release_pause();
        Some(frame)
    }

    /// Takes one record. If that ends the room for this client, it returns why.
    pub fn read(&mut self, record: room_record::Body) -> Result<Option<End>, Malformed> {
        match (record, self.has_joined()) {
            (room_record::Body::Roster(roster), false) if roster.arena.is_some() => {
                let detail = "the room is an arena, and not lockstep";
                return Ok(Some(End::new(EndReason::WrongKindOfRoom, detail)));
            }
            (room_record::Body::Roster(roster), false) => self.read_roster(roster)?,
            (room_record::Body::Roster(_), true) | (_, false) => return Err(Malformed("roster")),
            (room_record::Body::SeatData(record), _) => self.read_seat_data(record)?,
            (room_record::Body::End(end), _) => return Ok(Some(end)),
            _ if self.joining.is_some() => return Err(Malformed("seat data")),
            (room_record::Body::Seating(seating), _) => self.read_seating(seating)?,
            (room_record::Body::Pause(pause), _) => self.read_pause(pause)?,
            (room_record::Body::Loadout(loadout), _) => self.read_loadout(loadout)?,
            (room_record::Body::Frame(frame), _) => self.read_frame(frame)?,
            // A replay has these for the server.
            (Referee(_) | Script(_) | ScriptPiece(_) | room_record::Body::Note(_), _) => {}
            _ => return Err(Malformed("record")),
        }
        Ok(None)
    }

    fn read_roster(&mut self, mut roster: wire::Roster) -> Result<(), Malformed> {
        let joined = Event::Joined {
            room: RoomId(roster.room),
            game_version: roster.game_version.clone(),
            frame_hz: roster.frame_hz,
            monster_groups: roster.monster_groups,
            seats: Seat::from_roster(&roster),
            data: json(std::mem::take(&mut roster.data)),
            seat_data: vec![None; roster.seats.len()],
        };
        self.reader = FrameReader::new(roster)?;
        self.await_seat_data(self.reader.roster.seat_data_count, joined);
        Ok(())
    }

    fn await_seat_data(&mut self, count: u32, joined: Event) {
        if count == 0 {
            self.events.push_back(joined)
        } else {
            self.joining = Some((count, joined))
        }
    }

    fn read_seat_data(&mut self, record: wire::SeatData) -> Result<(), Malformed> {
        let (count, mut joined) = self.joining.take().ok_or(Malformed("seat data"))?;
        if let Event::Joined { seat_data, .. } = &mut joined {
            seat_data[self.reader.seat(record.seat)?.index()] = json(record.data);
        }
        self.await_seat_data(count - 1, joined);
        Ok(())
    }

    fn read_seating(&mut self, seating: wire::Seating) -> Result<(), Malformed> {
        let (seat, player) = self.reader.read_seating(&seating)?;
        if self.received() == 0 {
            self.events.push_back(Event::Seated { seat, player, data: json(seating.data) });
        }
        Ok(())
    }

    fn read_pause(&mut self, pause: wire::Pause) -> Result<(), Malformed> {
        let event = Event::Pause {
            paused: pause.paused,
            by_backend: pause.by_backend,
            voters: pause
                .voters
                .iter()
                .map(|&seat| self.reader.seat(seat))
                .collect::<Result<_, _>>()?,
            left: Duration::from_millis(pause.left_ms.into()),
        };
        self.ended_pauses = pause.ended;
        if self.pauses.back().is_some_and(|&(after, _)| after == self.received()) {
            self.pauses.pop_back();
        }
        self.pauses.push_back((self.received(), event));
        self.release_pause();
        Ok(())
    }

    fn release_pause(&mut self) {
        if self.pauses.front().is_some_and(|&(after, _)| after == self.taken()) {
            self.events.extend(self.pauses.pop_front().map(|(_, event)| event));
        }
    }

    fn read_loadout(&mut self, loadout: wire::Loadout) -> Result<(), Malformed> {
        let seat = self.reader.read_loadout(&loadout)?;
        if self.received() == 0 {
            self.events.push_back(Event::Loadout { seat, payload: loadout.payload.into() });
        }
        Ok(())
    }

    fn read_frame(&mut self, frame: wire::Frame) -> Result<(), Malformed> {
        let frame = self.reader.read_frame(frame)?;
        self.waiting_bytes += bytes_of(&frame);
        self.waiting.push_back(frame);
        Ok(())
    }
}

fn json(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

/// The memory that a waiting frame counts for.
fn bytes_of(frame: &Frame) -> usize {
    let data = frame.events.iter().map(|event| match event {
        FrameEvent::Seated { data: Some(data), .. } => data.len(),
        FrameEvent::Loadout { payload, .. } => payload.len(),
        _ => 0,
    });
    size_of::<Frame>() + frame.packed().len() + data.sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_game_is_not_told_of_a_malformed_roster() {
        let mut queue = FrameQueue::default();
        assert!(queue.read(room_record::Body::Roster(wire::Roster::default())).is_err());
        assert!(queue.events.is_empty());
    }
}
