//! The life of a room: waiting, running, settling, and every way in which it ends.
//!
//! Every time-out counts the room's own ticks, so a stall of the server counts against nobody.

use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{self, End, EndReason, Presence, frame_event, room_record};

use super::lockstep::Budget;
use super::lockstep::verdict::{self, Report};
use super::{Endpoint, Room, RoomResult, Seat, SeatResult};

/// Each time is an age of the room.
pub enum Phase {
    Waiting { first_came: Option<Duration> },
    Running { started: Duration, quorum_since: Option<Duration> },
    Settling { since: Duration, verdict: wire::Verdict },
    Ended(End),
}

impl Room {
    /// One tick of the life cycle, which closes a frame if the room is running.
    pub(super) fn step(&mut self, now: Time, endpoint: &mut Endpoint) {
        let mut end = None;
        if let Phase::Waiting { first_came } = self.phase {
            end = self.wait(first_came);
        }
        match self.phase {
            Phase::Running { started, quorum_since } => {
                end = self.run(started, quorum_since, endpoint)
            }
            Phase::Settling { since, .. } => {
                let told = |seat: &Seat| !seat.is_online() || seat.acked() == self.log.end();
                if self.seats.iter().all(told) || self.age - since >= self.settings.settle_timeout {
                    end = Some(finished());
                }
            }
            Phase::Waiting { .. } | Phase::Ended(_) => {}
        }
        if let Some(end) = end {
            self.end(now, end, endpoint);
        }
    }

    fn wait(&mut self, first_came: Option<Duration>) -> Option<End> {
        let (age, settings) = (self.age, self.settings);
        let Some(first_came) = first_came else {
            let detail = || format!("nobody joined in {} s", settings.join_timeout.as_secs());
            return (age >= settings.join_timeout)
                .then(|| End::new(EndReason::NobodyCame, detail()));
        };
        if !self.seats.iter().all(|seat| seat.ready) && age - first_came < settings.ready_timeout {
            return None;
        }
        let short = self.seats.iter().find(|seat| {
            let (ready, seats) = self.count(seat.side, |it| it.ready, |_| true);
            ready < seats.min(settings.min_ready_per_side as usize)
        });
        if let Some(Seat { side, .. }) = short {
            let missing = self.seats.iter().filter(|seat| !seat.ready).map(|it| it.id.to_string());
            let missing = missing.collect::<Vec<_>>().join(", ");
            let detail = format!("too few of side {side} were ready; missing seats: {missing}");
            return Some(End::new(EndReason::SideShort, detail));
        }
        self.seats.iter_mut().for_each(|seat| seat.progress_at = age);
        self.phase = Phase::Running { started: age, quorum_since: None };
        None
    }

    fn run(
        &mut self,
        started: Duration,
        quorum_since: Option<Duration>,
        endpoint: &mut Endpoint,
    ) -> Option<End> {
        let age = self.age;
        self.update_presence();
        if let Some(end) = self.reason_to_abort(started) {
            return Some(end);
        }
        let budget = self.budget();
        for seat in &mut self.seats {
            let report = seat.queue.drain_into(
                seat.id,
                budget,
                &mut self.frame.packer,
                &mut self.frame.inputs,
            );
            seat.report = seat.report.take().or(report);
        }

        let quorum_since = self.has_quorum().then(|| quorum_since.unwrap_or(age));
        let all_reported = self.seats.iter().all(|seat| seat.report.is_some() || !seat.is_online());
        let waited = quorum_since.is_some_and(|since| age - since >= self.settings.report_timeout);
        self.phase = if all_reported || waited {
            let verdict = self.judge();
            self.frame.announce(frame_event::Body::Verdict(verdict.clone()));
            Phase::Settling { since: age, verdict }
        } else {
            Phase::Running { started, quorum_since }
        };

        let frame = self.frame.close(u32::from_le_bytes(endpoint.entropy.bytes()));
        self.frames += 1;
        super::append(&mut self.log, &self.settings, room_record::Body::Frame(frame));
        None
    }

    fn budget(&self) -> Budget {
        let danger = u64::from(self.settings.history_kib) * 1024 / 8;
        let lags = |seat: &Seat| seat.is_online() && self.log.end() - seat.acked() > danger;
        let senders = self.seats.iter().filter(|seat| !seat.queue.is_empty()).count();
        Budget::new(
            self.settings.seat_bytes_per_frame as usize,
            senders,
            self.seats.iter().any(lags),
        )
    }

    fn update_presence(&mut self) {
        let age = self.age;
        for seat in &mut self.seats {
            let online = seat.ready && age - seat.progress_at < self.settings.offline_after;
            if online != seat.is_online() {
                seat.presence = if online { Presence::Online } else { Presence::Offline };
                self.frame.announce(frame_event::Body::Presence(wire::PresenceChange {
                    seat: seat.id.0.into(),
                    presence: seat.presence.into(),
                }));
            }
        }
    }

    fn reason_to_abort(&self, started: Duration) -> Option<End> {
        let (age, patience, limit) =
            (self.age, self.settings.progress_timeout, self.settings.time_limit);
        let (reason, detail) = if !self.seats.iter().any(Seat::is_online) {
            (EndReason::AllOffline, "every seat is offline".into())
        } else if self.seats.iter().all(|seat| age - seat.progress_at >= patience) {
            (
                EndReason::NoProgress,
                format!("no frame was acknowledged in {} s", patience.as_secs()),
            )
        } else if age - started >= limit {
            (EndReason::TimeLimit, format!("the room was played for its {} s", limit.as_secs()))
        } else {
            return None;
        };
        Some(End::new(reason, detail))
    }

    /// Whether more than half of each side have reported, not counting those who went offline without.
    fn has_quorum(&self) -> bool {
        let reported = |seat: &Seat| seat.report.is_some();
        self.seats.iter().any(reported)
            && self.seats.iter().filter(|seat| seat.is_online()).all(|seat| {
                let (yes, all) =
                    self.count(seat.side, reported, |it| it.is_online() || reported(it));
                2 * yes > all
            })
    }

    /// How many seats of a side pass each of two tests.
    fn count(
        &self,
        side: u32,
        first: impl Fn(&Seat) -> bool,
        second: impl Fn(&Seat) -> bool,
    ) -> (usize, usize) {
        let of_side = || self.seats.iter().filter(move |seat| seat.side == side);
        (of_side().filter(|it| first(it)).count(), of_side().filter(|it| second(it)).count())
    }

    fn judge(&self) -> wire::Verdict {
        let reports = self.seats.iter().filter_map(|seat| {
            Some(Report { seat: seat.id.0.into(), side: seat.side, result: seat.report.as_ref()? })
        });
        verdict::judge(&reports.collect::<Vec<_>>())
    }

    /// Ends the room from outside. One that has its verdict counts as finished.
    pub fn stop(&mut self, now: Time, end: End, endpoint: &mut Endpoint) {
        match self.phase {
            Phase::Ended(_) => {}
            Phase::Settling { .. } => self.end(now, finished(), endpoint),
            _ => self.end(now, end, endpoint),
        }
    }

    /// Tells everyone, and frees all but what it takes to tell a latecomer.
    fn end(&mut self, now: Time, end: End, endpoint: &mut Endpoint) {
        let verdict = match std::mem::replace(&mut self.phase, Phase::Ended(end.clone())) {
            Phase::Settling { verdict, .. } => Some(verdict),
            _ => None,
        };
        let seats = self.seats.iter_mut().map(|seat| {
            if let Some(link) = &mut seat.door.link {
                link.end(now, end.clone(), endpoint);
            }
            seat.queue = Default::default();
            let presence = if seat.ready { seat.presence } else { Presence::Offline };
            SeatResult { presence, report: seat.report.take() }
        });
        let seats = seats.collect();
        (self.log, self.frame) = Default::default();
        self.result = Some(Box::new(RoomResult { end, frames: self.frames, verdict, seats }));
    }
}

fn finished() -> End {
    End::new(EndReason::Finished, "the room was played to its verdict")
}
