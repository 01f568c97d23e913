//! A referee for lockstep rooms: the server runs the game too, on the same frames as its clients.
//!
//! The room then knows whose checksum is wrong, and its verdict is the referee's, whatever the
//! clients report. [`Frame`] is the type that the Rust client gives a game, so both can share one
//! function that runs it.
//!
//! ```
//! use tickshard_rules::Rules;
//! use tickshard_rules::lockstep::{Frame, Match, Referee};
//!
//! /// The first seat to send a hundred inputs wins.
//! struct Race {
//!     inputs: [u64; 64],
//! }
//!
//! impl Referee for Race {
//!     fn frame(&mut self, game: &mut Match, frame: &Frame) {
//!         for input in frame.inputs() {
//!             self.inputs[input.sender.index()] += 1;
//!             if self.inputs[input.sender.index()] == 100 {
//!                 game.finish(format!("seat {} won", input.sender).as_bytes());
//!             }
//!         }
//!     }
//!
//!     fn checksum(&mut self, _: &mut Match) -> Option<u64> {
//!         Some(self.inputs.iter().sum())
//!     }
//! }
//!
//! let rules = Rules::default().lockstep("race", "1", |_| Race { inputs: [0; 64] });
//! ```

use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
pub use tickshard_proto::frame::{Frame, FrameEvent, Input, Seat};
pub use tickshard_proto::inputs::Actor;
use tickshard_proto::limits::PAYLOAD_BYTES;
use tickshard_proto::wire;
pub use tickshard_proto::wire::Presence;

use crate::json::read_data;
use crate::logbook::Logbook;
use crate::{RoomId, SeatId};

/// A lockstep game as the server runs it. One value serves one room, and is made just before the
/// first frame. A panic aborts the room.
#[allow(unused_variables)]
pub trait Referee: Send + 'static {
    /// Runs a frame, exactly as the clients do.
    fn frame(&mut self, game: &mut Match, frame: &Frame);

    /// The hash of the state that an honest client reports after a checked frame. With none, the
    /// room can only compare the clients with each other.
    fn checksum(&mut self, game: &mut Match) -> Option<u64> {
        None
    }

    /// Returns all that these rules keep and may have changed since they were made. With this and
    /// [`restore`](Self::restore), a room that is rebuilt runs its last few seconds again, and not all
    /// of its time. It is called every few seconds.
    fn save(&self) -> Option<Vec<u8>> {
        None
    }

    /// Takes what [`save`](Self::save) has returned, into rules that were made for the same room.
    fn restore(&mut self, saved: &[u8]) -> Result<(), String> {
        Err("these rules have no `restore`".into())
    }
}

/// What a lockstep room was set up with, and where its referee gives the result.
pub struct Match {
    id: RoomId,
    game_version: String,
    frame_hz: u32,
    monster_groups: u32,
    data: Value,
    seats: Vec<Seat>,
    seat_data: Vec<Value>,
    pub(crate) time: Duration,
    pub(crate) logbook: Logbook,
    pub(crate) result: Option<Bytes>,
}

impl Match {
    /// The room's id, as the backend has it.
    pub fn id(&self) -> RoomId {
        self.id
    }

    /// The game's version that the room was created with, which is empty if it has none.
    pub fn game_version(&self) -> &str {
        &self.game_version
    }

    /// How many frames there are in a second.
    pub fn frame_hz(&self) -> u32 {
        self.frame_hz
    }

    /// A monster's group is its id modulo this.
    pub fn monster_groups(&self) -> u32 {
        self.monster_groups
    }

    /// The data that the room was created with, or null.
    pub fn data(&self) -> &Value {
        &self.data
    }

    /// Who had each seat at the start. A later newcomer is an event in a frame.
    pub fn seats(&self) -> &[Seat] {
        &self.seats
    }

    /// The data of one of those seats, or null.
    pub fn seat_data(&self, seat: SeatId) -> &Value {
        self.seat_data.get(seat.index()).unwrap_or(&Value::Null)
    }

    /// Writes a line to the server's log. Lines beyond ten a second are counted and left out.
    pub fn log(&mut self, line: &str) {
        self.logbook.write(self.time, line);
    }

    /// Ends the match after this frame, with a result of up to 4 KiB. Only the first call counts.
    pub fn finish(&mut self, result: &[u8]) {
        assert!(result.len() <= PAYLOAD_BYTES, "a result has at most {PAYLOAD_BYTES} bytes");
        self.result.get_or_insert_with(|| Bytes::copy_from_slice(result));
    }

    pub(crate) fn new(roster: &wire::Roster) -> Self {
        Self {
            id: RoomId(roster.room),
            game_version: roster.game_version.clone(),
            frame_hz: roster.frame_hz,
            monster_groups: roster.monster_groups,
            data: read_data(&roster.data),
            seats: Seat::from_roster(roster),
            seat_data: vec![Value::Null; roster.seats.len()],
            time: Duration::ZERO,
            logbook: Logbook::default(),
            result: None,
        }
    }

    pub(crate) fn set_seat_data(&mut self, seat: SeatId, json: &str) {
        self.seat_data.resize(self.seats.len(), Value::Null);
        self.seat_data[seat.index()] = read_data(json);
    }

    pub(crate) fn set_seats(&mut self, roster: &wire::Roster) {
        self.seats = Seat::from_roster(roster);
    }
}
