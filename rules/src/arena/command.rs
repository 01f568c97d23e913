//! A client's command as the rules get it, and the times that let a shot or a claim be judged as
//! that client saw it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::wire;

use super::clock::Clock;
use crate::{EntityId, SeatId};

/// What a player did in one tick of its client.
#[non_exhaustive]
pub struct Command<'a> {
    /// The seat that sent the command.
    pub seat: SeatId,
    /// The seat's commands are numbered from 0, and its client knows them by these numbers.
    pub number: u64,
    /// Up to 512 bytes, as the game defines them.
    pub data: &'a [u8],
    /// The [time](super::Arena::time) at which the client showed the other entities, held to what
    /// the seat's delay and the room's rewind make possible.
    pub seen: Duration,
    /// The time at which the client made the command, held to the same limits.
    pub made: Duration,
    act: Act,
}

impl<'a> Command<'a> {
    /// Reads a command of the running tick's record, which gives its times as ages.
    pub(super) fn read(applied: &'a wire::AppliedCommand, clock: Clock) -> Option<Self> {
        let (command, seat) = (applied.command.as_ref()?, SeatId(applied.seat as u16));
        let [seen, made] = [command.seen, command.made].map(|age| clock.now().saturating_sub(age));
        let act = Act {
            by: EntityId(0),
            seen,
            made,
            seen_unlimited: seen.saturating_sub(applied.seen_beyond),
            target: Some(EntityId(command.target)).filter(|target| target.0 != 0),
            command: Some((seat, applied.number)),
        };
        let (seen, made) = (clock.duration(seen), clock.duration(made));
        Some(Self { seat, number: applied.number, data: &command.data, seen, made, act })
    }

    /// This command, as something that `entity` does.
    pub fn act(&self, entity: EntityId) -> Act {
        Act { by: entity, ..self.act }
    }
}

/// Who shoots or claims, and when. It comes from a [command](Command::act), or from the
/// [arena](super::Arena::act) for something that happens now.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Act {
    pub(super) by: EntityId,
    /// The moment that the actor saw, in subticks like the next two.
    pub(super) seen: u32,
    pub(super) made: u32,
    /// The moment that the client really showed, even if a rewind may not go so far back.
    pub(super) seen_unlimited: u32,
    /// The entity that the client says it hit.
    pub(super) target: Option<EntityId>,
    /// The seat and the number of the command, which the answer to a claim names.
    pub(super) command: Option<(SeatId, u64)>,
}

impl Act {
    /// All but the actor and the command, as numbers that a script can keep.
    #[doc(hidden)]
    pub fn times_and_target(self) -> [u32; 4] {
        [self.seen, self.made, self.seen_unlimited, self.target.unwrap_or_default().0]
    }

    /// The same actor's act in an earlier command, of which a script has kept the numbers.
    #[doc(hidden)]
    pub fn in_command(self, command: (SeatId, u64), numbers: [u32; 4]) -> Self {
        let [seen, made, seen_unlimited, _] = numbers.map(|time| time.min(self.made));
        let target = Some(EntityId(numbers[3])).filter(|target| target.0 != 0);
        Self { by: self.by, seen, made, seen_unlimited, target, command: Some(command) }
    }
}
