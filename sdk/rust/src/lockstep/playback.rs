//! Turns the records of a room's log into events, and keeps count of this client's inputs.

use std::collections::VecDeque;
use std::time::Duration;

use tickshard_proto::Malformed;
use tickshard_proto::inputs::{self, Entry};
use tickshard_proto::wire::{self, frame_event, room_record};

use super::{Event, Frame, FrameEvent, InputId, Seat, Skip};
use crate::{FrameIndex, PlayerId, SeatId, ZoneId};

pub(super) struct Playback {
    seat: SeatId,
    /// Zero until the roster has come.
    frame_hz: u32,
    /// Gathered for frame 1.
    loadouts: Vec<Option<Vec<u8>>>,
    /// Gathered for the next frame after that.
    late: Vec<FrameEvent>,
    frames: u32,
    /// This seat's entries still to come that an earlier client sent.
    pub earlier_inputs: u64,
    /// This client's inputs whose fate is known.
    pub settled_inputs: u64,
}

impl Playback {
    pub fn new(seat: SeatId) -> Self {
        let loadouts = Vec::new();
        Self {
            seat,
            frame_hz: 0,
            loadouts,
            late: Vec::new(),
            frames: 0,
            earlier_inputs: 0,
            settled_inputs: 0,
        }
    }

    pub fn has_joined(&self) -> bool {
        self.frame_hz > 0
    }

    pub fn has_started(&self) -> bool {
        self.frames > 0
    }

    pub fn play(
        &mut self,
        record: wire::RoomRecord,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Malformed> {
        let event = match record.body {
            Some(room_record::Body::Roster(roster)) => {
                self.frame_hz = roster.frame_hz;
                self.loadouts = vec![None; roster.seats.len()];
                let seat = |wire::Seat { zone, player, side }| Seat {
                    zone: ZoneId(zone),
                    player: PlayerId(player),
                    side,
                };
                Event::Joined { seats: roster.seats.into_iter().map(seat).collect() }
            }
            Some(room_record::Body::Loadout(wire::Loadout { seat, payload }))
                if self.has_started() =>
            {
                self.late.push(FrameEvent::Loadout {
                    seat: SeatId(seat as u16),
                    payload: payload.into(),
                });
                return Ok(());
            }
            Some(room_record::Body::Loadout(wire::Loadout { seat, payload })) => {
                let slot = self.loadouts.get_mut(seat as usize).ok_or(Malformed("loadout"))?;
                *slot = Some(payload.to_vec());
                Event::Loadout { seat: SeatId(seat as u16), payload: payload.into() }
            }
            Some(room_record::Body::Frame(frame)) => {
                self.settle_inputs(&frame.inputs, events)?;
                Event::Frame(self.frame(frame)?)
            }
            None => return Ok(()),
        };
        events.push_back(event);
        Ok(())
    }

    /// Marks the oldest open input as skipped.
    pub fn skip(&mut self, why: Skip) -> Event {
        self.settled_inputs += 1;
        Event::InputSkipped { input: InputId(self.settled_inputs - 1), why }
    }

    fn settle_inputs(
        &mut self,
        packed: &[u8],
        events: &mut VecDeque<Event>,
    ) -> Result<(), Malformed> {
        for entry in inputs::unpack(packed) {
            match entry? {
                (seat, _) if seat != self.seat => {}
                _ if self.earlier_inputs > 0 => self.earlier_inputs -= 1,
                (_, Entry::Landed { .. }) => self.settled_inputs += 1,
                (_, Entry::Skipped(why)) => events.push_back(self.skip(why)),
            }
        }
        Ok(())
    }

    fn frame(&mut self, frame: wire::Frame) -> Result<Frame, Malformed> {
        if !self.has_joined() {
            return Err(Malformed("frame before the roster"));
        }
        self.frames += 1;
        let time_at = |frames: u32| {
            Duration::from_micros(u64::from(frames) * 1_000_000 / u64::from(self.frame_hz))
        };
        let time = time_at(self.frames);
        let start = (self.frames == 1)
            .then(|| FrameEvent::Start { loadouts: std::mem::take(&mut self.loadouts) });
        let events = frame.events.into_iter().filter_map(|event| event.body).map(frame_event);
        Ok(Frame {
            index: FrameIndex(self.frames),
            step: time - time_at(self.frames - 1),
            time,
            seed: frame.seed,
            events: start.into_iter().chain(self.late.drain(..)).chain(events).collect(),
            packed: frame.inputs[..].into(),
        })
    }
}

fn frame_event(body: frame_event::Body) -> FrameEvent {
    match body {
        frame_event::Body::Presence(change) => {
            FrameEvent::Presence { seat: SeatId(change.seat as u16), presence: change.presence() }
        }
        frame_event::Body::Verdict(verdict) => FrameEvent::Verdict {
            agreement: verdict.agreement(),
            dissenters: verdict.dissenters.iter().map(|&seat| SeatId(seat as u16)).collect(),
            result: verdict.result.into(),
        },
    }
}
