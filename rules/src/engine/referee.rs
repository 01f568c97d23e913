//! One lockstep room's referee, as a live room and a replay drive it.

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::frame::FrameReader;
use tickshard_proto::{Malformed, wire};

use super::boundary::{Boundary, Budget, Failure};
use super::checkpoint::{Loader, Saver};
use crate::lockstep::{Match, Referee};
use crate::registry::{MakeReferee, RefereeFactory};

/// A referee, which is given the records of its room's log as a client is.
pub struct RefereeRunner {
    reader: FrameReader,
    game: Match,
    referee: Boundary<MakeReferee, dyn Referee>,
}

impl RefereeRunner {
    /// A room that waits to start. It needs a [factory](Self::set_factory) before its first frame.
    pub fn new(roster: &wire::Roster, budget: Budget) -> Result<Self, Malformed> {
        let (reader, game) = (FrameReader::new(roster.clone())?, Match::new(roster));
        Ok(Self { reader, game, referee: Boundary::new(budget) })
    }

    /// Says what makes the referee. The first frame does that.
    pub fn set_factory(&mut self, factory: &RefereeFactory) {
        self.referee.set_factory(factory);
    }

    /// Takes the data of one of the roster's seats.
    pub fn read_seat_data(&mut self, record: &wire::SeatData) -> Result<(), Malformed> {
        self.game.set_seat_data(self.reader.seat(record.seat)?, &record.data);
        Ok(())
    }

    /// Takes a newcomer.
    pub fn read_seating(&mut self, seating: &wire::Seating) -> Result<(), Malformed> {
        let (seat, _) = self.reader.read_seating(seating)?;
        if self.reader.frames == 0 {
            self.game.set_seats(&self.reader.roster);
            self.game.set_seat_data(seat, &seating.data);
        }
        Ok(())
    }

    /// Takes a seat's loadout.
    pub fn read_loadout(&mut self, loadout: &wire::Loadout) -> Result<(), Malformed> {
        self.reader.read_loadout(loadout).map(drop)
    }

    /// Runs a frame. If that is a checked one, it returns the referee's checksum.
    pub fn run(&mut self, frame: wire::Frame) -> Result<Option<u64>, Failure> {
        let frame =
            self.reader.read_frame(frame).map_err(|error| Failure::Error(error.to_string()))?;
        self.game.time = frame.time;
        self.referee.call(&mut self.game, |referee, game| {
            referee.frame(game, &frame);
            frame.checked.then(|| referee.checksum(game)).flatten()
        })
    }

    /// Saves the referee right after a frame. Returns false if it cannot be saved.
    pub fn save(&mut self, to: &mut Saver) -> bool {
        let Ok(Some(saved)) = self.referee.call(&mut self.game, |referee, _| referee.save()) else {
            return false;
        };
        to.put(&(self.reader.frames, &self.reader.roster.seats, &self.game.result));
        to.put(&Bytes::from(saved));
        true
    }

    /// Takes that into a runner which has run the same room's first frame.
    pub fn restore(&mut self, from: &mut Loader<'_>) -> Result<(), String> {
        (self.reader.frames, self.reader.roster.seats, self.game.result) = from.take()?;
        let saved = from.take()?;
        let restored = self.referee.call(&mut self.game, |referee, _| referee.restore(saved));
        restored.map_err(|failure| failure.to_string())?
    }

    /// What the referee has finished the match with.
    pub fn result(&self) -> Option<&Bytes> {
        self.game.result.as_ref()
    }

    /// How long the last frame took, if that was over the budget.
    pub fn take_overrun(&mut self) -> Option<Duration> {
        self.referee.take_overrun()
    }

    /// Takes the lines that the referee has logged.
    pub fn take_log(&mut self) -> Vec<String> {
        self.game.logbook.take()
    }
}
