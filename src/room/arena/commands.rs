//! One seat's commands on their way to the rules: no more than there are ticks, and none at a time that
//! its delay does not make possible.

use std::time::Duration;

use tickshard_proto::limits::ROOM_RECORD_BYTES;
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{AppliedCommand, Command, DroppedCommands};

use super::delay::Delay;
use crate::config::RoomSettings;

/// The ticks that a seat can save up, for the commands that a hitch of the network delivers together.
const SAVINGS: Duration = Duration::from_millis(250);
/// A client shows the others as they were two ticks ago, and by up to this much more to ride out jitter.
const JITTER_BUFFER: Duration = Duration::from_millis(100);

/// No network that can be played on holds a command up for longer.
const OLDEST: Duration = Duration::from_secs(1);

/// A tick's commands are one record of the replay, of which each seat has an equal share.
const TICK_BYTES: usize = ROOM_RECORD_BYTES * 15 / 16;
/// What a command takes there besides its data, at most.
const COMMAND_OVERHEAD_BYTES: usize = 80;

#[derive(Default)]
pub struct Commands {
    /// Each with how long it has waited here for its tick. It is emptied every tick.
    queued: Vec<(Command, Duration)>,
    /// The tick of the newest snapshot that the client says it has.
    pub newest_snapshot: u32,
    pub taken: u64,
    credit: u32,
    /// Of the last that was applied. A client's time never runs back.
    seen: u32,
    made: u32,
}

impl Commands {
    pub fn push(&mut self, command: Option<(Command, Duration)>) {
        self.taken += 1;
        self.queued.extend(command);
    }

    /// Passes on the newest that the seat has ticks and bytes for. The rest are dropped and not kept waiting,
    /// since a backlog that drains a command a tick would be lag for good.
    pub fn drain_into(
        &mut self,
        (seat, seats): (u32, usize),
        tick: u32,
        delay: &Delay,
        settings: &RoomSettings,
        applied: &mut Vec<AppliedCommand>,
    ) -> Option<DroppedCommands> {
        self.credit = (self.credit + 1).min(settings.ticks(SAVINGS));
        let shares = self.queued.iter().rev().scan(TICK_BYTES / seats, |left, (command, _)| {
            *left = left.checked_sub(command.data.len() + COMMAND_OVERHEAD_BYTES)?;
            Some(())
        });
        let count = self.queued.len() - shares.take(self.credit as usize).count();
        let first = self.taken - self.queued.len() as u64;
        let subticks =
            |span: Duration| (span.as_secs_f32() * (settings.frame_hz * SUBTICKS) as f32) as u32;
        let (now, limit) = (tick * SUBTICKS, subticks(settings.rewind));
        let travel = (delay.lowest() / 2).min(settings.claim_window);
        let oldest_seen =
            now.saturating_sub(limit.min(subticks(delay.mean() + JITTER_BUFFER) + SUBTICKS * 3));

        for (number, (command, waited)) in (first..).zip(self.queued.drain(..)).skip(count) {
            let came = now.saturating_sub(subticks(waited).min(limit));
            let oldest_made = now.saturating_sub(subticks(waited + travel).min(limit));
            // A time that cannot be true earns no credit: the command counts as made when it came.
            let possible = command.seen.max(came.saturating_sub(subticks(OLDEST)))..;
            let made = if possible.contains(&command.made) { command.made } else { came };
            self.made = made.clamp(oldest_made, came).max(self.made);
            self.seen = command.seen.max(oldest_seen).max(self.seen).min(now - SUBTICKS);
            self.credit -= 1;
            // Nor does having seen the future show that the client knew how a contest had ended.
            let known = match command.seen <= now {
                true => command.seen.min(self.newest_snapshot.saturating_mul(SUBTICKS)),
                false => 0,
            };
            let seen_beyond = self.seen.saturating_sub(known);
            let command = Some(Command { seen: now - self.seen, made: now - self.made, ..command });
            applied.push(AppliedCommand { seat, number, command, seen_beyond });
        }
        (count > 0).then_some(DroppedCommands { first, count: count as u64 })
    }
}
