//! A shard that has stood still, as when its process was stopped. That time counts against nobody.

use std::time::Duration;

use tickshard_proto::Time;

use super::Shard;
use super::streams::StreamState;

/// A turn that is later than this follows a stall. So much of it does count, and time-outs come in the end
/// however late every turn is.
const STALL: Duration = Duration::from_secs(1);

impl Shard {
    /// Puts every deadline off by the time that the shard has stood still, if it has. It comes before
    /// anything else in a turn, so that only what began before the stall is put off.
    pub fn wake(&mut self, now: Time) {
        let stall = (now - self.stats_due.max(self.woke)).saturating_sub(STALL);
        self.woke = now;
        if stall.is_zero() {
            return;
        }
        self.rooms.forgive(stall);
        for slot in self.streams.values_mut() {
            slot.stream.forgive_stall(now, stall);
            if let StreamState::Greeting { deadline, .. }
            | StreamState::Loading { deadline, .. }
            | StreamState::Closing { deadline, .. } = &mut slot.stage
            {
                *deadline += stall;
            }
        }
        for (&identity, resident) in &mut self.residents {
            if let Some((until, _)) = &mut resident.session.dropped {
                *until += stall;
                self.resident_timers.set(*until, identity);
            }
        }
    }
}
