//! Decides which bytes of the log go into each datagram: lost ones, new ones, then repeats.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::pace::{self, Pace};
use super::packet::{Ack, CHUNK_HEAD_BYTES};
use crate::{Malformed, Time};

/// A segment is resent whole, so it has to fit beside the largest acknowledgement and status.
const SEGMENT_BYTES: usize = 900;
const SEGMENTS: usize = 512;
/// Bytes with no backlog before them go out whatever the window, until this much is unacknowledged.
/// So frames keep coming through some seconds in which only the way back is silent.
const LIVE_BYTES: u64 = 32 * 1024;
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
    fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn cost(&self) -> usize {
        self.bytes() as usize + CHUNK_HEAD_BYTES
    }

    fn is_to_repeat(&self, until: u64) -> bool {
        self.repeats_left > 0 && self.range.end <= until
    }
}

pub(super) struct Sender {
    acked: u64,
    sent: u64,
    /// The most that `sent` was on an earlier stream, or over UDP. `None` until it is on a stream.
    sent_before: Option<u64>,
    segments: VecDeque<Segment>,
    span_bytes: u64,
    pace: Pace,
    /// When the latest segment that is known to have arrived was sent.
    delivered: Time,
    /// Since when an acknowledgement has been awaited.
    waiting_since: Time,
    round_trip: Duration,
    /// In 256ths, as the other end measures it.
    pub loss: u8,
    repeats: u8,
}

impl Sender {
    pub fn new(span_bytes: u64) -> Self {
        Self {
            acked: 0,
            sent: 0,
            sent_before: None,
            segments: VecDeque::new(),
            span_bytes,
            pace: Pace::new(),
            delivered: Time::ZERO,
            waiting_since: Time::ZERO,
            round_trip: Duration::from_millis(100),
            loss: 0,
            repeats: 2,
        }
    }

    /// Starts again from what is acknowledged. A stream loses nothing, so from now on nothing is repeated.
    pub fn move_to_stream(&mut self) {
        self.sent_before = self.sent_before.max(Some(self.sent));
        (self.sent, self.loss, self.repeats) = (self.acked, 0, 0);
        self.segments.clear();
    }

    pub fn acked(&self) -> u64 {
        self.acked
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn round_trip(&self) -> Duration {
        self.round_trip
    }

    pub fn fetch(&self) {
        std::hint::black_box((self.acked, self.loss, self.segments.front().map(|it| it.picked)));
    }

    pub fn acknowledge(&mut self, now: Time, ack: &Ack<'_>) -> Result<(), Malformed> {
        if ack.contiguous > self.sent.max(self.sent_before.unwrap_or(0)) {
            return Err(Malformed("acknowledgement"));
        }
        self.acked = self.acked.max(ack.contiguous);
        self.sent = self.sent.max(self.acked);
        if !self.is_on_stream() {
            (self.loss, self.repeats) = (ack.loss, repeats_for(ack.loss));
        }

        let (mut delivered_bytes, mut latest) = (0, None);
        let mut ranges = ack.ranges().peekable();
        self.segments.retain_mut(|segment| {
            let bytes = segment.bytes();
            // The log may forget what is acknowledged, even if that ends within a segment.
            segment.range.start = self.acked.clamp(segment.range.start, segment.range.end);
            while ranges.next_if(|range| range.end < segment.range.end).is_some() {}
            let arrived = ranges.peek().is_some_and(|range| range.start <= segment.range.start);
            if arrived {
                latest = latest.max(Some(segment.first_sent));
                delivered_bytes += bytes;
            }
            !arrived
        });
        // Only the newest arrival is timed: an older one may have waited for a resend.
        if let Some(sent) = latest.filter(|&sent| sent > self.delivered) {
            self.delivered = sent;
            // What waited out a tunnel tells the length of the tunnel, and not of the path.
            let sample = (now - sent).min(2 * self.round_trip + Duration::from_millis(50));
            self.round_trip = (self.round_trip * 7 + sample) / 8;
            self.pace.timed(now - sent);
        }
        if delivered_bytes > 0 {
            self.waiting_since = now;
            self.pace.delivered(now, delivered_bytes);
        }
        Ok(())
    }

    pub fn has_backlog(&self, now: Time, until: u64) -> bool {
        let open = self.is_open(now);
        self.new_bytes(until, open) > 0 || self.next_to_resend(now, 0, until, open).is_some()
    }

    pub fn has_repeats(&self, now: Time, until: u64) -> bool {
        !self.is_stalled(now) && self.segments.iter().any(|segment| segment.is_to_repeat(until))
    }

    /// Chooses at most `room` bytes of chunks for one datagram, and counts them as sent.
    pub fn pick(
        &mut self,
        now: Time,
        until: u64,
        mut room: usize,
    ) -> impl Iterator<Item = Range<u64>> {
        // Repeats save time, which is not what a long backlog is short of.
        let repeats = if until > self.acked + LIVE_BYTES { 0 } else { self.repeats };
        let open = self.is_open(now);
        let mut from = 0;
        while let Some(index) = self.next_to_resend(now, from, until, open) {
            let segment = &mut self.segments[index];
            let Some(left) = room.checked_sub(segment.cost()) else {
                // What is left of this datagram is not worth a sliver of a new segment.
                room = if from > 0 { 0 } else { room };
                break;
            };
            (segment.last_sent, segment.repeats_left, segment.picked) = (now, repeats, true);
            self.pace.resent(segment.bytes());
            (room, from) = (left, index + 1);
        }

        let old = self.segments.len();
        let len = room.saturating_sub(CHUNK_HEAD_BYTES).min(SEGMENT_BYTES) as u64;
        let range = self.sent..self.sent + len.min(self.new_bytes(until, open));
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
                if segment.is_to_repeat(until) && segment.last_sent < now && segment.cost() <= room
                {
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

    /// Whether the window has room. What was lost is no longer under way.
    fn is_open(&self, now: Time) -> bool {
        self.sent - self.acked < pace::LEAST_BYTES || {
            let is_lost = self.lost(now);
            let under_way = (0..self.segments.len()).filter(|index| !is_lost(index));
            under_way.map(|it| self.segments[it].bytes()).sum::<u64>() < self.pace.window_bytes()
        }
    }

    fn new_bytes(&self, until: u64, open: bool) -> u64 {
        let waiting = until.saturating_sub(self.sent);
        let live = waiting <= SEGMENT_BYTES as u64 && self.sent - self.acked < LIVE_BYTES;
        let span_left = self.acked + self.span_bytes - self.sent;
        if (open || live) && self.segments.len() < SEGMENTS { waiting.min(span_left) } else { 0 }
    }

    /// A stalled path's probe needs no room in the window.
    fn next_to_resend(&self, now: Time, from: usize, until: u64, open: bool) -> Option<usize> {
        let end = if open || self.is_stalled(now) { self.segments.len() } else { 0 };
        (from..end).find(self.lost(now)).filter(|&it| self.segments[it].range.end <= until)
    }

    /// Tests whether the segment at an index is to be sent again: a later one has arrived, or its
    /// acknowledgement is overdue. While others' keep coming it may only be in a queue, and has longer.
    fn lost(&self, now: Time) -> impl Fn(&usize) -> bool {
        let (stalled, timeout) = (self.is_stalled(now), self.timeout());
        let patience = if now - self.waiting_since < timeout { 2 * timeout } else { timeout };
        move |&index| {
            let last_sent = self.segments[index].last_sent;
            match stalled {
                _ if self.is_on_stream() => false,
                true => index == 0 && now - last_sent >= PROBE,
                false => last_sent < self.delivered || now - last_sent >= patience,
            }
        }
    }

    /// The round trip includes the other end's wait for its next datagram; the 50 ms allow for one more.
    fn timeout(&self) -> Duration {
        (self.round_trip * 5 / 4 + Duration::from_millis(50)).min(Duration::from_secs(1))
    }

    fn is_on_stream(&self) -> bool {
        self.sent_before.is_some()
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
