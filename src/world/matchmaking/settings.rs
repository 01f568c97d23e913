//! What the config says of queues and room types, as the matchmaker asks for it.

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::Reason;

use super::matcher::Queues;
use crate::config::{self, QueueSettings, RoomSettings, RoomTypes};
use crate::world::command::{CommandError, Entry, Field, RoomError};

/// How long an entry that is in no queue may take.
const JOIN_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Default)]
pub struct Settings {
    pub queues: Queues,
    pub room_types: RoomTypes,
}

impl Settings {
    pub fn new(config: &config::Matchmaking, room_types: &RoomTypes) -> Self {
        Self { queues: config.queues.clone(), room_types: room_types.clone() }
    }

    pub fn queue(&self, name: &str) -> Result<&Arc<QueueSettings>, CommandError> {
        self.queues.get(name).ok_or_else(|| {
            let known = Vec::from_iter(self.queues.keys().cloned());
            let detail = format!("there is no such queue; this server has {known:?}");
            CommandError::refused(Reason::NotFound, Field::Name, detail)
        })
    }

    pub fn room_type(&self, name: &str) -> Result<&Arc<RoomSettings>, RoomError> {
        let known = || Vec::from_iter(self.room_types.keys().cloned()).join(", ");
        self.room_types.get(name).ok_or_else(|| RoomError::UnknownType(known()))
    }

    /// Whether an entry's queue has gone, or can no longer match it.
    pub fn rules_out(&self, entry: &Entry) -> bool {
        let takes = |queue: &Arc<QueueSettings>| {
            entry.players.len() <= queue.side_size as usize
                && queue.rating.is_some() == entry.rating.is_some()
        };
        entry.queue().is_some_and(|name| !self.queues.get(name).is_some_and(takes))
    }

    /// Whether an entry would get its rating or its values from other names than `before`.
    pub fn reads_otherwise(&self, before: &Self, entry: &Entry) -> bool {
        let both =
            entry.queue().and_then(|name| self.queues.get(name).zip(before.queues.get(name)));
        both.is_some_and(|(now, before)| {
            (&now.rating, &now.equal) != (&before.rating, &before.equal)
        })
    }

    pub fn timeout_of(&self, entry: &Entry) -> Duration {
        let queue = entry.queue().and_then(|name| self.queues.get(name));
        queue.map_or(JOIN_TIMEOUT, |queue| queue.timeout)
    }
}
