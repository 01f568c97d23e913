//! Decides which bytes of the log go into each datagram: lost ones, new ones, then repeats.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::packet::{Ack, CHUNK_HEAD_BYTES};
use crate::{Malformed, Time};

/// A segment is resent whole, so it has to fit beside the largest acknowledgement and status.
const SEGMENT_BYTES: usize = 900;
const SEGMENTS: usize = 512;
/// With nothing acknowledged for this long and twice the time-out, the path counts as stalled.
const STALL: Duration = Duration::from_millis(300);
/// A stalled path gets new bytes once, and one old segment this often.
const PROBE: Duration = Duration::from_millis(250);

/// Bytes that were first sent together, and are not yet acknowledged.
struct Segment {
    range: Range<u64>,
    first_sent: Time,
    last_sent: Time,
    repeats_left: u8,
    picked: bool,
}

impl Segment {
    fn cost(&self) -> usize {
        (self.range.end - self.range.start) as usize + CHUNK_HEAD_BYTES
    }
}

pub(super) struct Sender {
    acked: u64,
    sent: u64,
    segments: VecDeque<Segment>,
    flight_bytes: u64,
    /// When the latest segment that is known to have arrived was sent.
    delivered: Time,
    /// Since when an acknowledgement has been awaited.
    waiting_since: Time,
    round_trip: Duration,
    repeats: u8,
}

impl Sender {
    pub fn new(flight_bytes: u64) -> Self {
        Self {
            acked: 0,
            sent: 0,
            segments: VecDeque::new(),
            flight_bytes,
            delivered: Time::ZERO,
            waiting_since: Time::ZERO,
            round_trip: Duration::from_millis(100),
            repeats: 2,
        }
    }

    pub fn acked(&self) -> u64 {
        self.acked
    }

    pub fn acknowledge(&mut self, now: Time, ack: &Ack<'_>) -> Result<(), Malformed> {
        if ack.contiguous > self.sent {
            return Err(Malformed("acknowledgement"));
        }
        self.acked = self.acked.max(ack.contiguous);
        self.repeats = repeats_for(ack.loss);

        let (before, mut latest) = (self.segments.len(), None);
        let mut ranges = ack.ranges().peekable();
        self.segments.retain_mut(|segment| {
            // The log may forget what is acknowledged, even if that ends within a segment.
            segment.range.start = self.acked.clamp(segment.range.start, segment.range.end);
            while ranges.next_if(|range| range.end < segment.range.end).is_some() {}
            let arrived = ranges.peek().is_some_and(|range| range.start <= segment.range.start);
            if arrived {
                latest = latest.max(Some(segment.first_sent));
            }
            !arrived
        });
        if self.segments.len() < before {
            self.waiting_since = now;
        }
        // Only the newest arrival is timed: an older one may have waited for a resend.
        if let Some(sent) = latest.filter(|&sent| sent > self.delivered) {
            self.delivered = sent;
            self.round_trip = (self.round_trip * 7 + (now - sent)) / 8;
        }
        Ok(())
    }

    pub fn has_backlog(&self, now: Time, until: u64) -> bool {
        self.new_bytes(until) > 0 || (0..self.segments.len()).find(self.lost(now)).is_some()
    }

    pub fn has_repeats(&self, now: Time) -> bool {
        !self.is_stalled(now) && self.segments.iter().any(|segment| segment.repeats_left > 0)
    }

    /// Chooses at most `room` bytes of chunks for one datagram, and counts them as sent.
    pub fn pick(
        &mut self,
        now: Time,
        until: u64,
        mut room: usize,
    ) -> impl Iterator<Item = Range<u64>> {
        let repeats = self.repeats;
        let mut take = |segment: &mut Segment| {
            segment.picked = segment.cost() <= room;
            if segment.picked {
                room -= segment.cost();
                segment.last_sent = now;
            }
            segment.picked
        };

        let mut from = 0;
        while let Some(index) = (from..self.segments.len()).find(self.lost(now)) {
            let segment = &mut self.segments[index];
            if !take(segment) {
                break;
            }
            segment.repeats_left = repeats;
            from = index + 1;
        }

        let old = self.segments.len();
        let len = room.saturating_sub(CHUNK_HEAD_BYTES).min(SEGMENT_BYTES) as u64;
        let range = self.sent..self.sent + len.min(self.new_bytes(until));
        if !range.is_empty() {
            if old == 0 {
                self.waiting_since = now;
            }
            self.sent = range.end;
            let segment = Segment {
                range,
                first_sent: now,
                last_sent: now,
                repeats_left: repeats,
                picked: true,
            };
            room -= segment.cost();
            self.segments.push_back(segment);
        }

        if !self.is_stalled(now) {
            for segment in self.segments.range_mut(..old).rev() {
                if segment.repeats_left > 0 && segment.last_sent < now && segment.cost() <= room {
                    room -= segment.cost();
                    segment.repeats_left -= 1;
                    (segment.last_sent, segment.picked) = (now, true);
                }
            }
        }
        self.take_picked()
    }

    /// The picked segments, with neighbours joined.
    fn take_picked(&mut self) -> impl Iterator<Item = Range<u64>> {
        let picked = |segment: &mut Segment| {
            std::mem::take(&mut segment.picked).then(|| segment.range.clone())
        };
        let mut ranges = self.segments.iter_mut().filter_map(picked).peekable();
        std::iter::from_fn(move || {
            let mut joined = ranges.next()?;
            while let Some(next) = ranges.next_if(|next| next.start == joined.end) {
                joined.end = next.end;
            }
            Some(joined)
        })
    }

    fn new_bytes(&self, until: u64) -> u64 {
        let open = if self.segments.len() < SEGMENTS { self.flight_bytes } else { 0 };
        until.min(self.acked + open).saturating_sub(self.sent)
    }

    /// Tests whether the segment at an index is to be sent again: a later one has arrived, or its
    /// acknowledgement is overdue.
    fn lost(&self, now: Time) -> impl Fn(&usize) -> bool {
        let (stalled, timeout) = (self.is_stalled(now), self.timeout());
        move |&index| {
            let last_sent = self.segments[index].last_sent;
            match stalled {
                true => index == 0 && now - last_sent >= PROBE,
                false => last_sent < self.delivered || now - last_sent >= timeout,
            }
        }
    }

    /// The round trip includes the other end's wait for its next datagram; the 50 ms allow for one more.
    fn timeout(&self) -> Duration {
        (self.round_trip * 5 / 4 + Duration::from_millis(50)).min(Duration::from_secs(1))
    }

    fn is_stalled(&self, now: Time) -> bool {
        !self.segments.is_empty() && now - self.waiting_since > STALL + self.timeout() * 2
    }
}

/// Enough repeats that at this loss, in 256ths, under one segment in a thousand needs a resend.
fn repeats_for(loss: u8) -> u8 {
    match loss {
        0 => 0,
        1..=3 => 1,
        4..=12 => 2,
        13..=25 => 3,
        26..=50 => 4,
        _ => 6,
    }
}
