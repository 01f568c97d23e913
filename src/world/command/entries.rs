//! An entry is one search for seats, by a player or a team. The store keeps these types as JSON, so
//! a name here never changes its meaning.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::profile::Attribute;
use tickshard_proto::wire::{self, Refusal};
use tickshard_proto::{EntryId, RoomId};

use super::code::Code;
use crate::base::account::Account;
use crate::config::Rating;
use crate::messages::Identity;

/// What has to be equal among the players of a room, such as a mode or a region.
pub type Values = BTreeMap<String, String>;
pub type Attributes = BTreeMap<String, Attribute>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Goal {
    Queue(String),
    /// These three name a room type.
    DropIn(String),
    CreatePublic(String),
    CreatePrivate(String),
    Room(RoomId),
    Code(Code),
}

/// One player of an entry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entrant {
    pub identity: Identity,
    /// This is `None` if the account is the player's number in decimal.
    pub account: Option<Account>,
    /// The JSON for its seat, or empty for none.
    pub data: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EntryRequest {
    pub goal: Goal,
    pub values: Values,
    /// Each player comes with its signed attributes.
    pub players: Vec<(Entrant, Attributes)>,
    /// The number of the client's request, if the first player has asked and not the backend.
    pub request: Option<u32>,
}

impl EntryRequest {
    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.players.iter().map(|(player, _)| player.identity)
    }
}

/// The part of an entry that never changes. Ids are in the order of the entries' ages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: EntryId,
    pub goal: Goal,
    pub values: Values,
    pub players: Vec<Entrant>,
    /// The mean of its players' ratings, in a queue that has ratings.
    pub rating: Option<Rating>,
    /// As in its request.
    pub request: Option<u32>,
    /// Milliseconds since 1970.
    pub created_at: u64,
}

impl Entry {
    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        self.players.iter().map(|player| player.identity)
    }

    pub fn is_clients(&self) -> bool {
        self.request.is_some()
    }

    pub fn queue(&self) -> Option<&str> {
        if let Goal::Queue(name) = &self.goal { Some(name) } else { None }
    }

    /// How long the entry has waited by the wall clock, which is all that hosts have in common.
    pub fn age(&self, since_1970: Duration) -> Duration {
        since_1970.saturating_sub(Duration::from_millis(self.created_at))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum EntryState {
    /// With the reason why its last match came to nothing.
    Waiting(Option<Refusal>),
    /// `until` is in milliseconds since 1970.
    Accepting {
        proposal: u64,
        until: u64,
    },
    /// An open room is being asked for seats. No other room can have the entry meanwhile.
    Seating {
        room: RoomId,
        side: u32,
        /// The entry's players who had seats there before, and keep them if the others get none.
        #[serde(default)]
        seated: Vec<Identity>,
    },
    Matched {
        room: RoomId,
        code: Option<Code>,
    },
    Cancelled(Refusal),
    Expired(Refusal),
}

impl EntryState {
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Matched { .. } | Self::Cancelled(_) | Self::Expired(_))
    }

    pub fn has_ended_unmatched(&self) -> bool {
        matches!(self, Self::Cancelled(_) | Self::Expired(_))
    }

    /// As clients and the backend know it.
    pub fn as_told(&self) -> wire::EntryState {
        match self {
            Self::Waiting(_) | Self::Seating { .. } => wire::EntryState::Waiting,
            Self::Accepting { .. } => wire::EntryState::Accepting,
            Self::Matched { .. } => wire::EntryState::Matched,
            Self::Cancelled(_) => wire::EntryState::Cancelled,
            Self::Expired(_) => wire::EntryState::Expired,
        }
    }

    pub fn why(&self) -> Option<&Refusal> {
        match self {
            Self::Waiting(Some(why)) | Self::Cancelled(why) | Self::Expired(why) => Some(why),
            _ => None,
        }
    }

    pub fn is_free_for_new_room(&self) -> bool {
        matches!(self, Self::Waiting(_) | Self::Accepting { .. })
    }

    /// Changes to `next`, unless the entry has ended. Returns whether it is now as the writer
    /// wanted, which an entry that was to be cancelled also is if it has expired.
    pub fn change(&mut self, next: &Self) -> bool {
        if self.has_ended() {
            return self.has_ended_unmatched() && next.has_ended_unmatched();
        }
        *self = next.clone();
        true
    }
}

#[derive(Clone, Debug)]
pub struct StoredEntry {
    pub entry: Entry,
    pub state: EntryState,
    /// Milliseconds since 1970.
    pub ended_at: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entered {
    pub id: EntryId,
    pub queue: Option<QueueStatus>,
}

/// A host tells the matchmaker which of its clients' entries are still wanted, and which are not.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Renewal {
    pub renewed: Vec<EntryId>,
    /// A player of each has logged out, or has left its team.
    pub withdrawn: Vec<EntryId>,
}

#[derive(Serialize, Deserialize)]
pub struct Renewed {
    /// Those of the renewed entries that have ended.
    pub ended: Vec<EntryId>,
    pub queues: Vec<QueueStatus>,
}

/// How a queue is doing. The counts are since its matchmaker took over.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct QueueStatus {
    pub name: String,
    pub room_type: String,
    pub entries: u64,
    pub players: u64,
    pub matched: u64,
    pub cancelled: u64,
    pub expired: u64,
    /// These two are means over the latest matches.
    pub typical_wait: Option<Duration>,
    pub typical_gap: Option<f64>,
}
