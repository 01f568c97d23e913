//! What a room says about itself: its result for the backend, and its present state for the
//! console.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickshard_proto::SeatId;
use tickshard_proto::wire::{self, End, EndReason, Fact, Presence};

use super::orders::Occupant;
use super::requests::PauseState;

#[derive(Clone, Debug, Default)]
pub struct RoomResult {
    pub end: End,
    pub frames: u32,
    /// An aborted room has none.
    pub verdict: Option<wire::Verdict>,
    /// What would have aborted the room, if its verdict came as its last word.
    pub cut_short_by: Option<EndReason>,
    /// The JSON that an arena's rules gave the backend, or empty for none.
    pub data: String,
    /// These are about the last player of each seat.
    pub seats: Vec<SeatResult>,
    pub desyncs: Vec<Desync>,
    /// The record that the replay gets only once this result is stored: the frame with the verdict,
    /// or an arena's last checksum. It is stored too, so that a crash leaves the replay repairable.
    pub last_record: Option<wire::RoomRecord>,
}

#[derive(Clone, Debug, Default)]
pub struct SeatResult {
    pub occupant: Occupant,
    pub presence: Presence,
    /// How long the seat was away, dropped or offline. The time after it left does not count.
    pub away: Duration,
    /// How the seat went, and the frame from which its presence has held. A seat that was online
    /// at the end has none.
    pub exit: Option<(Exit, u32)>,
    pub report: Option<Bytes>,
    /// The room's frame when the report came.
    pub report_frame: Option<u32>,
    /// The seat quit, and so its report does not count.
    pub withdrawn: bool,
    /// The seat was in a clear minority at a check, or differed from the referee.
    pub desynced: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Left,
    Kicked,
    /// The backend freed the seat.
    Freed,
    /// The backend gave the seat to another player.
    Replaced,
    NeverReady,
    /// The seat fell behind or went silent.
    Dropped,
}

/// A checked frame at which the clients split into camps as they had not before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Desync {
    /// The last checked frame at which all who answered agreed, or 0 if there was none.
    pub agreed_frame: u32,
    pub frame: u32,
    /// The largest camp comes first.
    pub camps: Vec<Camp>,
}

/// Seats whose checks agree with each other. The HTTP API calls them a camp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Camp {
    pub seats: Vec<SeatId>,
    pub checksum: Option<u64>,
    /// Those of the camp's facts that some other camp lacks.
    pub facts: Vec<Fact>,
}

impl fmt::Display for Desync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "agreed at frame {}, differs at frame {}", self.agreed_frame, self.frame)?;
        for Camp { seats, checksum, facts } in &self.camps {
            write!(f, "; seats {:?} have", seats.iter().map(|seat| seat.0).collect::<Vec<_>>())?;
            match checksum {
                Some(checksum) => write!(f, " checksum {checksum:016x}")?,
                None => write!(f, " no checksum")?,
            }
            for Fact { frame, kind, value } in facts {
                write!(f, ", fact {kind} = {value} at frame {frame}")?;
            }
        }
        Ok(())
    }
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct RoomInspection {
    pub frames: u32,
    pub age: Duration,
    /// An arena has none.
    pub pause: Option<PauseState>,
    pub seats: Vec<SeatInspection>,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct SeatInspection {
    /// A seat has none until the room starts.
    pub presence: Option<Presence>,
    pub ready: bool,
    /// How far its client is behind the room.
    pub lag: Duration,
    /// The round trip and the share of packets that is lost, while its client is heard from.
    pub path: Option<(Duration, f32)>,
    /// The other seat whose AI plays this seat's character.
    pub host: Option<SeatId>,
    pub desynced: bool,
}
