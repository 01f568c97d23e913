//! Decides which bytes of the log go into each datagram: first lost ones, then new ones, then
//! repeats. A repeat is a copy that is sent before any loss is known, as forward error correction.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::congestion::{CongestionWindow, MIN_WINDOW_BYTES};
use super::packet::{Ack, CHUNK_HEADER_BYTES};
use crate::{Malformed, Time};

/// A segment is resent whole, so it has to fit beside the largest acknowledgement and status.
const SEGMENT_BYTES: usize = 900;
const MAX_SEGMENTS: usize = 512;
/// New bytes with no backlog before them ignore the congestion window, until this much is
/// unacknowledged. So frames keep flowing for some seconds if only the acknowledgements are lost.
const WINDOW_EXEMPT_BYTES: u64 = 32 * 1024;
const FIRST_ROUND_TRIP: Duration = Duration::from_millis(100);
/// The round trip already includes the other end's wait for its next datagram, and the timeout adds
/// this much for one more such wait.
const LEAST_TIMEOUT: Duration = Duration::from_millis(50);
/// The path counts as stalled when nothing has been acknowledged for this long plus twice the
/// retransmission timeout.
const STALL_AFTER: Duration = Duration::from_millis(300);
/// On a stalled path, new bytes are sent only once, and the oldest segment is resent this often as
/// a probe.
const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// Bytes that were first sent together, and are not yet acknowledged.
struct Segment {
    range: Range<u64>,
    first_sent: Time,
    last_sent: Time,
    repeats_left: u8,
    /// The segment goes into the datagram that is being built.
    is_selected: bool,
}

impl Segment {
    fn bytes(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// The bytes that the segment takes in a packet, at most.
    fn cost(&self) -> usize {
        self.bytes() as usize + CHUNK_HEADER_BYTES
    }

    fn needs_repeat(&self, until: u64) -> bool {
        self.repeats_left > 0 && self.range.end <= until
    }
}

pub(super) struct Sender {
    acked: u64,
    sent: u64,
    /// The highest that `sent` was before the link moved to its present stream. The other end may
    /// acknowledge that much. It is `None` while the link is on UDP.
    sent_before_move: Option<u64>,
    segments: VecDeque<Segment>,
    max_unacked_bytes: u64,
    congestion: CongestionWindow,
    /// When the newest acknowledged segment was first sent. A segment that was last sent before
    /// then, and is still unacknowledged, counts as lost.
    delivered_sent_at: Time,
    /// When the present wait for an acknowledgement began.
    waiting_since: Time,
    round_trip: Duration,
    /// The retransmission timeout, which follows from the round trip.
    timeout: Duration,
    /// The loss of this end's datagrams in 256ths, as the other end reports it.
    loss: u8,
    /// How many times each segment is repeated at that loss.
    repeats: u8,
}

impl Sender {
    pub fn new(max_unacked_bytes: u64) -> Self {
        Self {
            acked: 0,
            sent: 0,
            sent_before_move: None,
            segments: VecDeque::new(),
            max_unacked_bytes,
            congestion: CongestionWindow::new(),
            delivered_sent_at: Time::ZERO,
            waiting_since: Time::ZERO,
            round_trip: FIRST_ROUND_TRIP,
            timeout: timeout_for(FIRST_ROUND_TRIP),
            loss: 0,
            repeats: 2,
        }
    }

    pub fn start_at(&mut self, offset: u64) {
        (self.acked, self.sent) = (offset, offset);
    }

    /// Rewinds to the last acknowledged byte. A stream loses nothing, so from now on nothing is
    /// repeated.
    pub fn move_to_stream(&mut self) {
        self.sent_before_move = self.sent_before_move.max(Some(self.sent));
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

    pub fn loss(&self) -> u8 {
        self.loss
    }

    pub fn prefetch(&self) {
        let first_segment = self.segments.front().map(|segment| segment.is_selected);
        std::hint::black_box((self.acked, self.loss, first_segment));
    }

    pub fn acknowledge(&mut self, now: Time, ack: &Ack<'_>) -> Result<(), Malformed> {
        if ack.contiguous > self.sent.max(self.sent_before_move.unwrap_or(0)) {
            return Err(Malformed("acknowledgement"));
        }
        self.acked = self.acked.max(ack.contiguous);
        self.sent = self.sent.max(self.acked);
        if !self.is_on_stream() {
            (self.loss, self.repeats) = (ack.loss, repeats_for(ack.loss));
        }

        let (mut delivered_bytes, mut latest) = (0, None);
        let mut deliver = |bytes, first_sent| {
            (delivered_bytes, latest) = (delivered_bytes + bytes, Some(first_sent));
        };
        while let Some(oldest) = self.segments.front_mut() {
            if oldest.range.end > self.acked {
                // The log may drop acknowledged bytes, so a partly acknowledged segment is trimmed.
                oldest.range.start = oldest.range.start.max(self.acked);
                break;
            }
            deliver(oldest.bytes(), oldest.first_sent);
            self.segments.pop_front();
        }
        let mut islands = ack.islands().peekable();
        if islands.peek().is_some() {
            self.segments.retain(|segment| {
                while islands.next_if(|island| island.end < segment.range.end).is_some() {}
                let arrived = islands.peek().is_some_and(|next| next.start <= segment.range.start);
                if arrived {
                    deliver(segment.bytes(), segment.first_sent);
                }
                !arrived
            });
        }
        // Only the newest segment gives a sample of the round trip, since an older one may have
        // waited for a resend.
        if let Some(sent) = latest.filter(|&sent| sent > self.delivered_sent_at) {
            self.delivered_sent_at = sent;
            // A sample that spans an outage measures the outage and not the path, so it is capped.
            let sample = (now - sent).min(2 * self.round_trip + Duration::from_millis(50));
            self.round_trip = (self.round_trip * 7 + sample) / 8;
            self.timeout = timeout_for(self.round_trip);
            self.congestion.on_round_trip(now - sent);
        }
        if delivered_bytes > 0 {
            self.waiting_since = now;
            self.congestion.on_delivered(now, delivered_bytes);
        }
        Ok(())
    }

    pub fn has_backlog(&self, now: Time, until: u64) -> bool {
        if self.sent >= until && self.is_all_fresh(now) {
            return false;
        }
        let is_open = self.is_window_open(now);
        self.new_bytes(until, is_open) > 0 || self.next_to_resend(now, 0, until, is_open).is_some()
    }

    pub fn has_repeats(&self, now: Time, until: u64) -> bool {
        self.segments.iter().any(|segment| segment.needs_repeat(until)) && !self.is_stalled(now)
    }

    /// Chooses the chunks of one datagram, within `space` bytes, and counts them as sent.
    pub fn select_chunks(
        &mut self,
        now: Time,
        until: u64,
        mut space: usize,
    ) -> impl Iterator<Item = Range<u64>> {
        // Repeats spend bandwidth to save latency, and a long backlog is short of bandwidth.
        let repeats = if until > self.acked + WINDOW_EXEMPT_BYTES { 0 } else { self.repeats };
        let is_open = self.is_window_open(now);
        let mut from = 0;
        while let Some(index) = self.next_to_resend(now, from, until, is_open) {
            let segment = &mut self.segments[index];
            let Some(left) = space.checked_sub(segment.cost()) else {
                // After a resend, the remaining space would only fit a tiny new segment, so it
                // stays unused.
                space = if from > 0 { 0 } else { space };
                break;
            };
            (segment.last_sent, segment.repeats_left, segment.is_selected) = (now, repeats, true);
            self.congestion.on_resent(segment.bytes());
            (space, from) = (left, index + 1);
        }

        let old = self.segments.len();
        let len = space.saturating_sub(CHUNK_HEADER_BYTES).min(SEGMENT_BYTES) as u64;
        let range = self.sent..self.sent + len.min(self.new_bytes(until, is_open));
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
                is_selected: true,
            };
            space -= segment.cost();
            self.segments.push_back(segment);
        }

        if old > 0 && self.has_repeats(now, until) {
            for segment in self.segments.range_mut(..old).rev() {
                if segment.needs_repeat(until) && segment.last_sent < now && segment.cost() <= space
                {
                    space -= segment.cost();
                    segment.repeats_left -= 1;
                    (segment.last_sent, segment.is_selected) = (now, true);
                }
            }
        }
        self.take_selected()
    }

    /// Clears the selection, and returns its ranges with adjacent ones joined.
    fn take_selected(&mut self) -> impl Iterator<Item = Range<u64>> {
        let selected = |segment: &mut Segment| {
            std::mem::take(&mut segment.is_selected).then(|| segment.range.clone())
        };
        let mut ranges = self.segments.iter_mut().filter_map(selected).peekable();
        std::iter::from_fn(move || {
            let mut joined = ranges.next()?;
            while let Some(next) = ranges.next_if(|next| next.start == joined.end) {
                joined.end = next.end;
            }
            Some(joined)
        })
    }

    /// Whether the congestion window has room. Lost segments do not count as in flight.
    #[inline]
    fn is_window_open(&self, now: Time) -> bool {
        self.sent - self.acked < MIN_WINDOW_BYTES
            || self.bytes_in_flight(now) < self.congestion.window_bytes()
    }

    #[cold]
    fn bytes_in_flight(&self, now: Time) -> u64 {
        let is_lost = self.loss_test(now);
        let in_flight = (0..self.segments.len()).filter(|index| !is_lost(index));
        in_flight.map(|index| self.segments[index].bytes()).sum()
    }

    /// Whether every segment is too new to be lost, as is usual. The oldest has been sent first,
    /// and no time-out is shorter than `LEAST_TIMEOUT`.
    #[inline]
    fn is_all_fresh(&self, now: Time) -> bool {
        self.segments.front().is_none_or(|oldest| {
            oldest.first_sent >= self.delivered_sent_at && now < oldest.first_sent + LEAST_TIMEOUT
        })
    }

    /// How many bytes that have never been sent may be sent now.
    fn new_bytes(&self, until: u64, is_open: bool) -> u64 {
        let waiting = until.saturating_sub(self.sent);
        let is_exempt =
            waiting <= SEGMENT_BYTES as u64 && self.sent - self.acked < WINDOW_EXEMPT_BYTES;
        let unacked_left = self.acked + self.max_unacked_bytes - self.sent;
        let may_send = (is_open || is_exempt) && self.segments.len() < MAX_SEGMENTS;
        if may_send { waiting.min(unacked_left) } else { 0 }
    }

    /// Finds the first lost segment from the index `from` on. The probe of a stalled path ignores
    /// the congestion window.
    fn next_to_resend(&self, now: Time, from: usize, until: u64, is_open: bool) -> Option<usize> {
        if self.is_all_fresh(now) || !is_open && !self.is_stalled(now) {
            return None;
        }
        let lost = (from..self.segments.len()).find(self.loss_test(now));
        lost.filter(|&index| self.segments[index].range.end <= until)
    }

    /// Returns a test of whether the segment at an index is lost: a later segment has been
    /// acknowledged, or its own acknowledgement is overdue. While other acknowledgements keep
    /// arriving, the segment may only be queued, so it gets twice the timeout.
    fn loss_test(&self, now: Time) -> impl Fn(&usize) -> bool {
        let (stalled, timeout) = (self.is_stalled(now), self.timeout);
        let overdue_after = if now - self.waiting_since < timeout { 2 * timeout } else { timeout };
        move |&index| {
            let last_sent = self.segments[index].last_sent;
            match stalled {
                _ if self.is_on_stream() => false,
                true => index == 0 && now - last_sent >= PROBE_INTERVAL,
                false => last_sent < self.delivered_sent_at || now - last_sent >= overdue_after,
            }
        }
    }

    fn is_on_stream(&self) -> bool {
        self.sent_before_move.is_some()
    }

    fn is_stalled(&self, now: Time) -> bool {
        !self.segments.is_empty() && now - self.waiting_since > STALL_AFTER + self.timeout * 2
    }
}

fn timeout_for(round_trip: Duration) -> Duration {
    (round_trip * 5 / 4 + LEAST_TIMEOUT).min(Duration::from_secs(1))
}

/// Returns how many repeats it takes, at a loss given in 256ths, for fewer than one segment in a
/// thousand to need a resend.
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
