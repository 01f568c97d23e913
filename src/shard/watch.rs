//! Each stream's one timer: deadlines, pings, and further tries at a socket that was full.

use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::Reason;

use super::streams::StreamState;
use super::{Shard, StreamId};
use crate::base::timing::{TICK_HZ, next_step};

const SILENCE: Duration = Duration::from_secs(30);
/// A socket that takes nothing is tried again after a quarter of the time for which it has been full, within these.
const RETRY: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(500));

impl Shard {
    /// A stream's socket was offered all of its output, and took this much.
    pub fn wrote(&mut self, now: Time, id: StreamId, bytes: usize) {
        self.outbox.stats.stream_bytes_out += bytes as u64;
        let stream = &mut self.streams[id].stream;
        let was_full = stream.behind_since().is_some();
        stream.wrote(now, bytes);
        if was_full != stream.behind_since().is_some() {
            self.note_fullness(id);
        }
        let stream = &self.streams[id].stream;
        if let Some(since) = stream.behind_since() {
            let pause = if bytes > 0 { Duration::ZERO } else { (now - since) / 4 };
            self.set_timer(id, now + pause.clamp(RETRY.0, RETRY.1));
        }
    }

    pub(super) fn run_stream_timers(&mut self, now: Time) {
        while let Some((due, id)) = self.stream_timers.take_due(now) {
            if self
                .streams
                .get_mut(id)
                .is_some_and(|slot| slot.wake.take_if(|it| *it == due).is_some())
            {
                self.watch(now, id);
            }
        }
    }

    /// Does what is due for a stream, and sets its timer.
    pub(super) fn watch(&mut self, now: Time, id: StreamId) {
        let slot = &mut self.streams[id];
        let (deadline, overdue) = match slot.stage {
            StreamState::Greeting { deadline, .. } => (deadline, "no login within 5 s"),
            // Loading a map may block a client, so it is not pinged, nor expected to read.
            StreamState::Loading { deadline, .. } => (deadline, "not ready within 60 s"),
            StreamState::Playing(_) | StreamState::Seated(..) => {
                (slot.stream.heard() + SILENCE, "silent for 30 s")
            }
            StreamState::Closing { deadline, .. } if now >= deadline => return self.release(id),
            StreamState::Closing { deadline, .. } => (deadline, ""),
            StreamState::Moving(_) | StreamState::Closed => return,
        };
        if now >= deadline {
            return self.close(now, id, Reason::TimedOut, overdue);
        }

        let mut wake = deadline;
        let waiting = slot.stream.waiting_bytes();
        let behind = slot.stream.behind_since().map_or(Duration::ZERO, |since| now - since);
        let reads = matches!(slot.stage, StreamState::Playing(_) | StreamState::Seated(..));
        let is_slow = reads && behind >= self.limits.slow_reader
            || waiting > self.limits.send_buffer_kib as usize * 1024;
        if is_slow && !matches!(slot.stage, StreamState::Closing { .. }) {
            let detail = format!("{waiting} bytes unread after {} s", behind.as_secs());
            return self.close(now, id, Reason::SlowReader, &detail);
        }
        if let StreamState::Playing(_) = slot.stage {
            wake = wake.min(slot.stream.ping(now));
        }
        slot.force_write(id, &mut self.writes);
        self.set_timer(id, wake);
    }

    /// Timers are put off to the next tick, so that thousands of streams share 30 wake-ups a second.
    pub(super) fn set_timer(&mut self, id: StreamId, at: Time) {
        let (at, wake) = (next_step(at, TICK_HZ, 1, 0), &mut self.streams[id].wake);
        if wake.is_none_or(|wake| at < wake) {
            *wake = Some(at);
            self.stream_timers.set(at, id);
        }
    }
}
