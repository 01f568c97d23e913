//! Turns the records of a lockstep room's log into frames.

use std::time::Duration;

use super::{Frame, FrameEvent, Seat};
use crate::inputs::{self, Actor, Entry};
use crate::limits::SEATS;
use crate::wire::{self, frame_event};
use crate::{FrameIndex, Malformed, SeatId};

/// Checks each record, and keeps what belongs to a frame that has yet to come.
#[derive(Default)]
pub struct FrameReader {
    /// The roster, with the newcomers so far.
    pub roster: wire::Roster,
    /// How many frames have been read.
    pub frames: u32,
    /// The loadouts that came before the start. They go into frame 1.
    loadouts: Vec<Option<Vec<u8>>>,
    /// The newcomers and loadouts that came after the start. They go into the next frame.
    next_events: Vec<FrameEvent>,
}

#[allow(missing_docs)]
impl FrameReader {
    pub fn new(roster: wire::Roster) -> Result<Self, Malformed> {
        if roster.frame_hz == 0 || roster.check_every == 0 || roster.seats.len() > SEATS {
            return Err(Malformed("roster"));
        }
        Ok(Self { loadouts: vec![None; roster.seats.len()], roster, ..Self::default() })
    }

    /// The game's time after so many frames.
    pub fn time_at(&self, frames: u32) -> Duration {
        Duration::from_micros(u64::from(frames) * 1_000_000 / u64::from(self.roster.frame_hz))
    }

    pub fn read_seating(&mut self, seating: &wire::Seating) -> Result<(SeatId, Seat), Malformed> {
        let (seat, player) = Seat::from_seating(seating, &mut self.roster, SEATS)?;
        if self.frames > 0 {
            let data = Some(seating.data.clone()).filter(|data| !data.is_empty());
            let takes_over = seating.takes_over;
            self.next_events.push(FrameEvent::Seated { seat, player, data, takes_over });
        } else {
            self.loadouts.resize(self.roster.seats.len(), None);
            self.loadouts[seat.index()] = None;
        }
        Ok((seat, player))
    }

    pub fn read_loadout(&mut self, loadout: &wire::Loadout) -> Result<SeatId, Malformed> {
        let (seat, payload) = (self.seat(loadout.seat)?, loadout.payload.to_vec());
        if self.frames > 0 {
            self.next_events.push(FrameEvent::Loadout { seat, payload });
        } else {
            self.loadouts[seat.index()] = Some(payload);
        }
        Ok(seat)
    }

    pub fn read_frame(&mut self, frame: wire::Frame) -> Result<Frame, Malformed> {
        for entry in inputs::unpack(&frame.inputs) {
            let (sender, entry) = entry?;
            self.seat(sender.0.into())?;
            if let Entry::Landed { actor: Actor::Seat(seat), .. } = entry {
                self.seat(seat.0.into())?;
            }
        }
        let mut events = std::mem::take(&mut self.next_events);
        if self.frames == 0 {
            events.push(FrameEvent::Start { loadouts: std::mem::take(&mut self.loadouts) });
        }
        for body in frame.events.into_iter().filter_map(|event| event.body) {
            events.push(self.frame_event(body)?);
        }
        self.frames += 1;
        let time = self.time_at(self.frames);
        Ok(Frame {
            index: FrameIndex(self.frames),
            step: time - self.time_at(self.frames - 1),
            time,
            seed: frame.seed,
            checked: self.frames.is_multiple_of(self.roster.check_every),
            events,
            packed: frame.inputs[..].into(),
        })
    }

    fn frame_event(&self, body: frame_event::Body) -> Result<FrameEvent, Malformed> {
        let host = |change: wire::HostChange| change.host.map(|host| self.seat(host)).transpose();
        Ok(match body {
            frame_event::Body::Presence(change) => {
                FrameEvent::Presence { seat: self.seat(change.seat)?, presence: change.presence() }
            }
            frame_event::Body::CharacterHost(change) => {
                FrameEvent::CharacterHost { seat: self.seat(change.subject)?, host: host(change)? }
            }
            frame_event::Body::MonsterHost(change)
                if change.subject >= self.roster.monster_groups =>
            {
                return Err(Malformed("monster group"));
            }
            frame_event::Body::MonsterHost(change) => {
                FrameEvent::MonsterHost { group: change.subject, host: host(change)? }
            }
            frame_event::Body::Verdict(verdict) => FrameEvent::Verdict {
                agreement: verdict.agreement(),
                dissenters: (verdict.dissenters.iter().map(|&seat| self.seat(seat)))
                    .collect::<Result<_, _>>()?,
                result: verdict.result.into(),
                stored: !verdict.unstored,
            },
        })
    }

    /// Checks a seat's number against the roster, since a game will use it as an index.
    pub fn seat(&self, seat: u32) -> Result<SeatId, Malformed> {
        let known = (seat as usize) < self.roster.seats.len();
        known.then_some(SeatId(seat as u16)).ok_or(Malformed("seat"))
    }
}
