//! The wire protocol that the tickshard server and its clients share. `docs/protocol.md` defines it.
//!
//! Nothing here touches a socket, a thread or a clock. Games use `tickshard-client` and not this
//! crate, whose Rust interface may change in any release. Only the bytes on the wire are stable.
//!
//! Whatever needs cryptography or WebSockets is behind the feature `transport`, so that a game's
//! rules can use the rest without building those libraries.

#[cfg(feature = "transport")]
pub mod carrier;
pub mod frame;
#[cfg(feature = "transport")]
pub mod framing;
mod ids;
pub mod inputs;
pub mod limits;
#[cfg(feature = "transport")]
pub mod link;
pub mod moves;
// Some of its readers serve only the transport.
#[cfg_attr(not(feature = "transport"), allow(dead_code))]
mod pack;
pub mod profile;
#[cfg(feature = "transport")]
pub mod replay;
mod rotation;
pub mod snapshot;
pub mod state;
mod time;
#[cfg(feature = "transport")]
mod token;
pub mod walls;

pub use ids::{
    EntityId, EntryId, FrameIndex, InstanceId, MonsterId, NpcId, PlayerId, RoomId, SceneId, SeatId,
    TeamId, ZoneId,
};
pub use pack::Malformed;
pub use time::Time;
#[cfg(feature = "transport")]
pub use token::{BadToken, SeatAddress, SeatToken, Secret};

/// The protobuf messages of `stream.proto`, `room.proto` and `state.proto`.
#[allow(missing_docs)]
pub mod wire {
    // The tests build with fresh code, so that they still compile while the committed code is stale.
    #[cfg(feature = "generate")]
    include!(concat!(env!("OUT_DIR"), "/tickshard.v1.rs"));
    #[cfg(not(feature = "generate"))]
    include!("wire.generated.rs");

    /// In [`RoomStatus::lobby`]: the seat is ready.
    pub const LOBBY_READY: u8 = 254;
    /// In [`RoomStatus::lobby`]: the seat has not joined.
    pub const LOBBY_ABSENT: u8 = 255;

    impl Refusal {
        pub fn new(reason: Reason, detail: impl Into<String>) -> Self {
            Self { reason: reason.into(), detail: detail.into() }
        }
    }

    impl End {
        pub fn new(reason: EndReason, detail: impl Into<String>) -> Self {
            Self { reason: reason.into(), detail: detail.into() }
        }
    }
}

/// The protocol version that opens a stream and a link.
pub const VERSION: u8 = 1;
/// The newest revision of the rooms' protocol. A client names its own when it opens a link, and a
/// room that uses something newer refuses it.
///
/// Revision 1 has data, seatings, the presence *joining* and named fields.
pub const REVISION: u8 = MOVES_REVISION;
/// From this revision on, a client resumes its link in a room that has been rebuilt.
pub const RESUMES_REVISION: u8 = 2;
/// From this revision on, it also follows a room to another host.
pub const MOVES_REVISION: u8 = 3;
