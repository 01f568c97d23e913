//! The ids of the protocol. Each is a type of its own, so that one cannot be passed for another.

use std::fmt;

/// Spectators' seat numbers start here, far above the last seat that a room can have.
const FIRST_SPECTATOR: usize = 1024;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($integer:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name(pub $integer);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids! {
    /// A separate population of players, which shares no scene with another.
    ZoneId(u32);
    /// A player within its zone.
    PlayerId(u64);
    /// A row of the scene table.
    SceneId(u32);
    /// One running copy of a scene. A server never uses a number twice.
    InstanceId(u64);
    /// Players who transfer together. Whoever forms the team chooses the number.
    TeamId(u64);
    /// One battle.
    RoomId(u64);
    /// One search for a seat, by a player or a team.
    EntryId(u64);
    /// A player's part in a room, counted from 0 in the order that the backend gave.
    SeatId(u16);
    /// A frame of a lockstep room, counted from 1.
    FrameIndex(u32);
    /// A unit in a lockstep game that no player owns. The game chooses these ids.
    MonsterId(u32);
    /// An object in an arena. Ids count from 1, and a room never uses one twice.
    EntityId(u32);
    /// A character that a scene's rules move. A scene never uses a number twice.
    NpcId(u32);
}

impl SceneId {
    /// Where a player is who has logged in with no scene.
    pub const NONE: Self = Self(0);
}

impl SeatId {
    /// The seat's position in a list of the room's seats.
    pub fn index(self) -> usize {
        self.0.into()
    }

    /// The seat number that stands in the token of a room's spectator number `index`.
    #[doc(hidden)]
    pub fn spectator(index: usize) -> Self {
        Self((FIRST_SPECTATOR + index) as u16)
    }

    /// The index among the room's spectators, or `None` if this is a player's seat.
    #[doc(hidden)]
    pub fn spectator_index(self) -> Option<usize> {
        self.index().checked_sub(FIRST_SPECTATOR)
    }
}
