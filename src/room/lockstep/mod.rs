//! What is particular to lockstep: merging inputs into frames, who hosts which AI, and whom to trust.

mod checks;
mod hosts;
mod queue;
mod verdict;

use std::time::Duration;

use bytes::BytesMut;
use tickshard_proto::inputs::Packer;
use tickshard_proto::wire::{self, frame_event, room_record};

pub use checks::{Camp, Desync};
pub use queue::Queue;

use super::history::History;
use super::seat::{Report, Seat};
use super::{Endpoint, News};
use crate::config::RoomSettings;
use checks::Checks;
use hosts::Hosts;
use verdict::Tally;

/// What all seats together get of a frame, on average: half of what a link is sure to be sent in a tick.
const FRAME_BYTES: usize = 3600;
/// What they get while the frames are too much for one's link: a datagram.
const LEAN_BYTES: usize = 900;
/// Enough for a seat's ordinary play, which it always gets.
const ORDINARY_BYTES: usize = 32;
/// Too much shows in a seat that is online and keeps acknowledging, and yet lacks this much. One that is
/// silent is in a tunnel, which smaller frames would not help.
const LAG_BYTES: u64 = 128 * 1024;
const SILENT: Duration = Duration::from_millis(500);

/// One seat's part of a frame. It saves up what it does not use, so that a large input gets its turn.
#[derive(Clone, Copy)]
struct Budget {
    share: usize,
    most: usize,
}

impl Budget {
    /// Shares a frame among the seats that have inputs waiting, so that no flood can fill the log
    /// faster than the other seats can take it.
    fn new(seats: &[Seat], age: Duration, log_end: u64, settings: &RoomSettings) -> Self {
        let hears = |seat: &Seat| seat.is_online() && age - seat.attendance.acked_at < SILENT;
        let is_too_much =
            seats.iter().any(|seat| hears(seat) && log_end - seat.acked() > LAG_BYTES);
        let senders = seats.iter().filter(|seat| !seat.queue.is_empty()).count();
        let share = (if is_too_much { LEAN_BYTES } else { FRAME_BYTES } / senders.max(1))
            .max(ORDINARY_BYTES);
        Self { share, most: settings.seat_bytes_per_frame as usize }
    }
}

/// The frame that is being put together, and what lasts from one to the next.
pub struct Lockstep {
    /// How many have been closed.
    pub frames: u32,
    pub checks: Checks,
    pub hosts: Hosts,
    /// Whether the seats have changed since the hosts were last chosen.
    hosts_are_stale: bool,
    tally: Tally,
    inputs: Vec<u8>,
    events: Vec<wire::FrameEvent>,
    /// Lends each frame's inputs to its record, and has them back once that is in the log.
    lender: BytesMut,
    /// The seed of the last frame, once that has been drafted.
    last_seed: Option<u32>,
}

impl Lockstep {
    pub fn new(seats: &[Seat], settings: &RoomSettings) -> Self {
        let patience = settings.ticks(settings.away_after + Duration::from_secs(1));
        Self {
            frames: 0,
            checks: Checks::new(settings.check_every, patience),
            hosts: Hosts::new(seats, settings.monster_groups),
            hosts_are_stale: true,
            tally: Tally::default(),
            inputs: Vec::new(),
            events: Vec::new(),
            lender: BytesMut::new(),
            last_seed: None,
        }
    }

    pub fn announce(&mut self, change: wire::PresenceChange) {
        self.events.push(wire::FrameEvent { body: Some(frame_event::Body::Presence(change)) });
        self.hosts_are_stale = true;
    }

    /// Closes a frame, unless it is the last: then it returns the verdict, and waits for [`conclude`](Self::conclude).
    pub fn run(
        &mut self,
        seats: &mut [Seat],
        age: Duration,
        history: &mut History,
        settings: &RoomSettings,
        endpoint: &mut Endpoint,
    ) -> Option<wire::Verdict> {
        self.compare_checks(seats, false, endpoint);
        self.merge(seats, age, history.log.end(), settings);

        let verdict = self.tally.decide(seats, age, settings);
        if verdict.is_none() {
            self.close(history, endpoint);
        }
        verdict
    }

    /// The frame that [`conclude`](Self::conclude) will close if it is given this verdict.
    pub fn draft_last_frame(
        &mut self,
        verdict: wire::Verdict,
        endpoint: &mut Endpoint,
    ) -> room_record::Body {
        let seed = *self.last_seed.insert(u32::from_le_bytes(endpoint.entropy.bytes()));
        let mut events = self.events.clone();
        events.push(wire::FrameEvent { body: Some(frame_event::Body::Verdict(verdict)) });
        room_record::Body::Frame(wire::Frame { seed, inputs: self.inputs.clone().into(), events })
    }

    /// Closes the last frame.
    pub fn conclude(
        &mut self,
        verdict: wire::Verdict,
        history: &mut History,
        endpoint: &mut Endpoint,
    ) {
        self.events.push(wire::FrameEvent { body: Some(frame_event::Body::Verdict(verdict)) });
        self.close(history, endpoint);
    }

    /// Judges the checks that are due, or `all` that there are.
    pub fn compare_checks(&mut self, seats: &mut [Seat], all: bool, endpoint: &mut Endpoint) {
        let known = self.checks.desyncs.len();
        self.hosts_are_stale |= self.checks.judge(seats, self.frames, all);
        let new = self.checks.desyncs[known..].iter();
        endpoint.news.extend(new.map(|desync| News::Desync(desync.to_string())));
    }

    /// Puts the changes of hosts into the open frame, and then the inputs that those hosts may send.
    fn merge(&mut self, seats: &mut [Seat], age: Duration, log_end: u64, settings: &RoomSettings) {
        if std::mem::take(&mut self.hosts_are_stale) {
            self.hosts.update(seats, settings.host_across_sides, |event| {
                self.events.push(wire::FrameEvent { body: Some(event) });
            });
        }
        let (budget, mut packer) = (Budget::new(seats, age, log_end, settings), Packer::default());
        for seat in seats {
            let report =
                seat.queue.drain_into(seat.id, &self.hosts, budget, &mut packer, &mut self.inputs);
            if let Some(result) = report {
                seat.report.get_or_insert(Report {
                    result,
                    at: age,
                    frame: self.frames,
                    withdrawn: false,
                });
            }
        }
    }

    /// Closes the frame, and opens the next.
    fn close(&mut self, history: &mut History, endpoint: &mut Endpoint) {
        self.frames += 1;
        self.lender.extend_from_slice(&self.inputs);
        self.inputs.clear();
        let inputs = self.lender.split().freeze();
        let seed = self.last_seed.unwrap_or_else(|| u32::from_le_bytes(endpoint.entropy.bytes()));
        let events = std::mem::take(&mut self.events);
        history.append(room_record::Body::Frame(wire::Frame { seed, inputs, events }));
    }
}
