//! Rooms, results, entries and events as JSON. The store keeps the same JSON that the API and the webhook
//! give, and the comments on these types are the descriptions in the OpenAPI document.

mod entry;
mod event;
mod result;
mod room;

use std::time::{Duration, SystemTime};

pub use entry::Entry;
pub use event::{Event, GameEventData, Location, PlayerLocation, SeatEvent, UndeliveredMessage};
pub use result::{RoomResult, SeatResult};
pub use room::{Room, RoomSummary, Seat, State, presence_name};

/// Formats milliseconds since 1970 as RFC 3339.
pub fn timestamp(millis: u64) -> String {
    humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(millis))
        .to_string()
}
