//! One seat's commands on their way to the rules. A seat gets no more commands than there are
//! ticks, and no command keeps a time that the seat's round trip does not make possible.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::SeatId;
use tickshard_proto::limits::ROOM_RECORD_BYTES;
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{AppliedCommand, Command, DroppedCommands};

use super::round_trip::RoundTrip;
use crate::config::{ArenaSettings, RoomSettings};

/// A seat can save up the ticks of this span, for commands that the network delivers together.
const BURST: Duration = Duration::from_millis(250);
/// A client shows the others as they were two ticks ago, and up to this much more against jitter.
const JITTER_BUFFER: Duration = Duration::from_millis(100);
/// No network that can be played on holds a command up for longer.
const LONGEST_DELAY: Duration = Duration::from_secs(1);
/// A tick's commands are one record of the log, of which each seat has an equal share.
const TICK_BYTES: usize = ROOM_RECORD_BYTES * 15 / 16;
/// The most that a command takes in that record beyond its data.
const COMMAND_OVERHEAD_BYTES: usize = 80;

/// The limits that are the same for every seat of a room.
pub struct CommandLimits {
    pub frame_hz: u32,
    burst: u32,
    seat_bytes: usize,
    rewind: Duration,
    claim_window: Duration,
}

impl CommandLimits {
    pub fn new(room_settings: &RoomSettings, settings: &ArenaSettings, seats: usize) -> Self {
        Self {
            frame_hz: room_settings.frame_hz,
            burst: room_settings.ticks(BURST),
            seat_bytes: TICK_BYTES / seats.max(1),
            rewind: settings.rewind,
            claim_window: settings.claim_window,
        }
    }

    pub fn set_seats(&mut self, seats: usize) {
        self.seat_bytes = TICK_BYTES / seats;
    }

    fn subticks(&self, span: Duration) -> u32 {
        (span.as_secs_f32() * (self.frame_hz * SUBTICKS) as f32) as u32
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct CommandQueue {
    /// Each command has how long it has waited for its tick. Every tick empties the queue.
    #[serde(skip)]
    queued: Vec<(Command, Duration)>,
    taken: u64,
    /// How many commands the seat may still have applied.
    credit: u32,
    /// For so many more ticks, the credit may be this much above its limit.
    leeway: u32,
    /// The times of the last command that was applied, in subticks. They never run backwards.
    seen: u32,
    made: u32,
}

impl CommandQueue {
    /// How many commands the seat has ever sent, over all of its links.
    pub fn taken(&self) -> u64 {
        self.taken
    }

    /// Counts commands that are never going to be applied.
    pub fn skip(&mut self, count: u64) {
        self.taken += count;
    }

    /// In a rebuild, notes that the commands before this number have been taken.
    pub fn replay(&mut self, next_number: u64) {
        self.taken = self.taken.max(next_number);
    }

    /// A client makes up to a second's commands while its room is being rebuilt, and loses none.
    pub fn allow_backlog(&mut self, limits: &CommandLimits) {
        (self.credit, self.leeway) = (limits.burst + limits.frame_hz, 2 * limits.frame_hz);
    }

    /// `None` stands for a command that is counted and not applied.
    pub fn push(&mut self, command: Option<(Command, Duration)>) {
        self.taken += 1;
        self.queued.extend(command);
    }

    /// Applies the newest commands that the seat has credit and bytes for, and returns the rest as
    /// dropped. They are not kept, since a backlog that drains by one a tick would be lag for good.
    pub fn drain_into(
        &mut self,
        applied: &mut Vec<AppliedCommand>,
        seat: SeatId,
        tick: u32,
        newest_snapshot: u32,
        round_trip: &RoundTrip,
        limits: &CommandLimits,
    ) -> Option<DroppedCommands> {
        self.credit = (self.credit + 1).min(limits.burst + self.leeway);
        self.leeway = self.leeway.saturating_sub(1);
        let fitting = self.queued.iter().rev().scan(limits.seat_bytes, |free, (command, _)| {
            *free = free.checked_sub(command.data.len() + COMMAND_OVERHEAD_BYTES)?;
            Some(())
        });
        let dropped = self.queued.len() - fitting.take(self.credit as usize).count();
        let first = self.taken - self.queued.len() as u64;

        let (now, rewind) = (tick * SUBTICKS, limits.subticks(limits.rewind));
        let ago = |span: Duration| now.saturating_sub(limits.subticks(span).min(rewind));
        // All clients of a rebuilt room resume at once, so their first round trips say little of their paths.
        let is_resuming = self.leeway > limits.frame_hz;
        let travel = if is_resuming {
            Duration::ZERO
        } else {
            (round_trip.lowest() / 2).min(limits.claim_window)
        };
        let view_lag = limits.subticks(round_trip.mean() + JITTER_BUFFER) + SUBTICKS * 3;
        let oldest_seen = now.saturating_sub(view_lag.min(rewind));

        for (number, (command, waited)) in (first..).zip(self.queued.drain(..)).skip(dropped) {
            let (came, oldest_made) = (ago(waited), ago(waited + travel));
            // A time that cannot be true earns nothing: the command counts as made when it came.
            let earliest = command.seen.max(came.saturating_sub(limits.subticks(LONGEST_DELAY)));
            let made = if command.made >= earliest { command.made } else { came };
            self.made = made.clamp(oldest_made, came).max(self.made);
            self.seen = command.seen.max(oldest_seen).max(self.seen).min(now - SUBTICKS);
            self.credit -= 1;
            // A client knows only what it has had snapshots of. One that says it has seen the
            // future does not thereby show that it knew how a contest had ended.
            let known = match command.seen <= now {
                true => command.seen.min(newest_snapshot.saturating_mul(SUBTICKS)),
                false => 0,
            };
            let seen_beyond = self.seen.saturating_sub(known);
            let command = Some(Command { seen: now - self.seen, made: now - self.made, ..command });
            applied.push(AppliedCommand { seat: seat.0.into(), number, command, seen_beyond });
        }
        (dropped > 0).then_some(DroppedCommands { first, count: dropped as u64 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(
        queue: &mut CommandQueue,
        tick: u32,
    ) -> (Vec<AppliedCommand>, Option<DroppedCommands>) {
        let limits = CommandLimits::new(&RoomSettings::default(), &ArenaSettings::default(), 2);
        let (mut applied, mut round_trip) = (Vec::new(), RoundTrip::default());
        round_trip.sample(Duration::from_millis(100));
        let dropped = queue.drain_into(&mut applied, SeatId(0), tick, tick, &round_trip, &limits);
        (applied, dropped)
    }

    #[test]
    fn of_a_burst_the_newest_that_were_saved_up_for_are_applied() {
        let mut queue = CommandQueue::default();
        drain(&mut queue, 1);
        (0..5).for_each(|_| queue.push(Some(Default::default())));
        let (applied, dropped) = drain(&mut queue, 2);
        assert_eq!(Vec::from_iter(applied.iter().map(|command| command.number)), [3, 4]);
        assert_eq!(dropped, Some(DroppedCommands { first: 0, count: 3 }));
    }

    #[test]
    fn a_command_is_backdated_by_at_most_its_travel_and_not_at_all_for_a_lie() {
        let credited = |made_at_tick: u32| {
            let mut queue = CommandQueue::default();
            let command = Command { made: made_at_tick * SUBTICKS, ..Command::default() };
            queue.push(Some((command, Duration::ZERO)));
            drain(&mut queue, 100).0[0].command.as_ref().unwrap().made
        };
        assert_eq!([99, 90, 0].map(credited), [SUBTICKS, SUBTICKS * 3 / 2, 0]);
    }
}
