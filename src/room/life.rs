//! The life of a room: waiting, running, storing its result, settling, and every way in which it ends.
//!
//! Every time-out counts the room's own ticks, so a stall of the server counts against nobody.

use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{self, End, EndReason, Presence};

use super::{Endpoint, Game, Lockstep, News, Room, RoomResult, Seat, Stage};

/// A store that takes longer than this over a result counts as failing.
const STORE_PATIENCE: Duration = Duration::from_secs(5);
/// How long a room that was stopped with a verdict in hand takes to tell it.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Each time is an age of the room.
pub enum Life {
    Waiting {
        first_came: Option<Duration>,
    },
    Running {
        started: Duration,
    },
    /// It has its result, which no client may know yet.
    Storing {
        since: Duration,
        stage: Stage,
        end: End,
        /// With how long the seats get to acknowledge it.
        verdict: Option<(wire::Verdict, Duration)>,
    },
    Settling {
        until: Duration,
    },
    /// It has ended, but its spectators have yet to see the end.
    Showing {
        since: Duration,
        end: End,
    },
    Ended(End),
}

impl Room {
    /// One tick of the life cycle, which closes a frame if the room is running.
    pub(super) fn step(&mut self, now: Time, endpoint: &mut Endpoint) {
        if let Life::Waiting { first_came: Some(first_came) } = self.life
            && let Some(end) = self.wait(now, first_came, endpoint)
        {
            self.decide(end, None, endpoint);
        }
        match self.life {
            Life::Running { started } => match self.run(now, started, endpoint) {
                Ok(None) => {}
                Ok(verdict) => self.decide(finished(), verdict, endpoint),
                Err(end) => self.decide(end, None, endpoint),
            },
            Life::Storing { since, .. } if self.age - since >= STORE_PATIENCE => {
                self.tell_result(now, false, endpoint)
            }
            Life::Settling { until } => {
                let told = |seat: &Seat| {
                    !seat.is_awaited()
                        || match &self.game {
                            Game::Lockstep(_) => seat.acked() == self.history.log.end(),
                            Game::Arena(arena) => arena.has_told(seat.id, seat.acked()),
                        }
                };
                if self.seats.iter().all(told) || self.age >= until {
                    self.end(now, finished(), endpoint);
                }
            }
            _ => {}
        }
        if let Life::Showing { since, end } = &self.life
            && !self.is_watched(*since)
        {
            self.close(now, &end.clone(), endpoint);
        }
    }

    fn wait(&mut self, now: Time, first_came: Duration, endpoint: &mut Endpoint) -> Option<End> {
        let (age, settings) = (self.age, &*self.settings);
        for seat in &mut self.seats {
            seat.end_refused_link(now, settings, endpoint);
        }
        let all_in = self.seats.iter().all(|seat| seat.ready || seat.leaving);
        if !all_in && age - first_came < settings.ready_timeout {
            return None;
        }
        let starts = |seat: &Seat| seat.ready && !seat.leaving;
        let short = self.seats.iter().find(|seat| {
            let side = || self.seats.iter().filter(|it| it.side == seat.side);
            let needed = side().count().min(settings.min_ready_per_side as usize);
            side().filter(|it| starts(it)).count() < needed
        });
        if let Some(Seat { side, .. }) = short {
            let missing = self.seats.iter().filter(|it| !starts(it)).map(|it| it.id.to_string());
            let missing = missing.collect::<Vec<_>>().join(", ");
            let detail = format!("too few of side {side} were ready; missing seats: {missing}");
            return Some(End::new(EndReason::SideShort, detail));
        }
        self.seats.iter_mut().for_each(|seat| seat.attendance.start(age));
        self.life = Life::Running { started: age };
        None
    }

    fn run(
        &mut self,
        now: Time,
        started: Duration,
        endpoint: &mut Endpoint,
    ) -> Result<Option<wire::Verdict>, End> {
        self.update_presence(now, endpoint);
        let is_deserted = !self.seats.iter().any(Seat::is_awaited);
        if !is_deserted {
            self.reason_to_abort(started).map_or(Ok(()), Err)?;
        }
        // A deserted room has a last tick, in which rules hear of it and reports that stand get their verdict.
        let Self { seats, history, settings, age, .. } = self;
        let verdict = match &mut self.game {
            Game::Lockstep(_) if is_deserted && seats.iter().all(|seat| seat.vote().is_none()) => {
                None
            }
            Game::Lockstep(lockstep) => lockstep.run(seats, *age, history, settings, endpoint),
            Game::Arena(arena) => arena.run(history, settings, endpoint)?,
        };
        if is_deserted && verdict.is_none() {
            return Err(End::new(EndReason::AllOffline, "every seat is offline or has left"));
        }
        Ok(verdict)
    }

    fn update_presence(&mut self, now: Time, endpoint: &mut Endpoint) {
        let Self { seats, game, history, settings, age, .. } = self;
        for seat in seats {
            let before = seat.attendance.presence;
            let presence = match before {
                _ if seat.leaving && seat.queue.is_empty() => Presence::Left,
                _ if !seat.ready => Presence::Offline,
                Presence::Offline if !settings.rejoin => Presence::Offline,
                _ => seat.attendance.judge(
                    (*age, game.frames()),
                    seat.door.link.as_deref(),
                    history,
                    settings,
                ),
            };
            seat.attendance.frames_away += u32::from(matches!(
                presence,
                Presence::Away | Presence::Dropped | Presence::Offline
            ));
            if presence == before {
                continue;
            }
            (seat.attendance.presence, seat.attendance.since_frame) = (presence, game.frames() + 1);
            let change = wire::PresenceChange { seat: seat.id.0.into(), presence: presence.into() };
            match game {
                Game::Lockstep(lockstep) => lockstep.announce(change),
                Game::Arena(arena) => arena.announce(change),
            }
            // Whoever has waited its time for the verdict keeps its say, so that the other side
            // cannot win by holding back its report until this one gives up.
            if let Some(report) = seat.report.as_mut().filter(|_| presence == Presence::Left) {
                report.withdrawn = *age - report.at < settings.report_timeout;
            }
            if !seat.is_awaited() {
                seat.end_refused_link(now, settings, endpoint);
            }
        }
    }

    fn reason_to_abort(&self, started: Duration) -> Option<End> {
        let (age, patience, limit) =
            (self.age, self.settings.progress_timeout, self.settings.time_limit);
        let (reason, detail) =
            if self.seats.iter().all(|seat| age - seat.attendance.acked_at >= patience) {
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

    /// Ends a room that no seat has joined in its time.
    pub fn give_up(&mut self, endpoint: &mut Endpoint) {
        let detail = format!("nobody joined in {} s", self.settings.join_timeout.as_secs());
        self.stop(End::new(EndReason::NobodyCame, detail), endpoint);
    }

    /// Ends the room from outside. One that has its verdict counts as finished.
    pub fn stop(&mut self, end: End, endpoint: &mut Endpoint) {
        match &mut self.life {
            Life::Waiting { .. } | Life::Running { .. } => self.decide(end, None, endpoint),
            Life::Storing { verdict: Some((_, patience)), .. } => *patience = LAST_WORDS,
            Life::Settling { until } => *until = (*until).min(self.age + LAST_WORDS),
            Life::Storing { .. } | Life::Showing { .. } | Life::Ended(_) => {}
        }
    }

    /// Ends the room at once, for its spectators too.
    pub fn shut_down(&mut self, now: Time, endpoint: &mut Endpoint) {
        let end = End::new(EndReason::Shutdown, "the server is stopping");
        self.stop(end.clone(), endpoint);
        self.tell_result(now, false, endpoint);
        if let Life::Settling { .. } = self.life {
            self.end(now, finished(), endpoint);
        }
        self.close(now, &end, endpoint);
    }

    /// Lets the seats know the result, unless they do.
    pub fn tell_result(&mut self, now: Time, stored: bool, endpoint: &mut Endpoint) {
        let Life::Storing { end, verdict, .. } = &mut self.life else { return };
        let Some((verdict, patience)) = verdict.take() else {
            let end = end.clone();
            return self.end(now, end, endpoint);
        };
        let verdict = wire::Verdict { unstored: !stored, ..verdict };
        match &mut self.game {
            Game::Lockstep(lockstep) => lockstep.conclude(verdict, &mut self.history, endpoint),
            Game::Arena(arena) => arena.conclude(verdict),
        }
        self.life = Life::Settling { until: self.age + patience };
    }

    /// Makes the result, which nothing changes from here on.
    fn decide(&mut self, end: End, verdict: Option<wire::Verdict>, endpoint: &mut Endpoint) {
        let (mut frames, mut desyncs) = (self.game.frames(), Vec::new());
        if let Game::Lockstep(lockstep) = &mut self.game {
            lockstep.compare_checks(&mut self.seats, true, endpoint);
            desyncs = std::mem::take(&mut lockstep.checks.desyncs);
            frames += u32::from(verdict.is_some());
        }
        let last_record = match (&mut self.game, &verdict) {
            (Game::Lockstep(lockstep), Some(verdict)) => {
                Some(lockstep.draft_last_frame(verdict.clone(), endpoint))
            }
            (Game::Lockstep(_), None) => None,
            (Game::Arena(arena), _) => arena.last_checksum(&end),
        };
        self.history.save_now(self.settings.frame_hz, endpoint);
        self.life = Life::Storing {
            since: self.age,
            stage: self.stage().filter(|_| verdict.is_none()).unwrap_or(Stage::Settling),
            end: end.clone(),
            verdict: verdict.clone().map(|verdict| (verdict, self.settings.settle_timeout)),
        };
        let seats = self.seats.iter_mut().map(|seat| seat.take_result(self.settings.frame_hz));
        let (seats, last_record) =
            (seats.collect(), last_record.map(|body| wire::RoomRecord { body: Some(body) }));
        let result = RoomResult { end, frames, verdict, seats, desyncs, last_record };
        endpoint.news.push(News::Result(Box::new(result)));
    }

    /// Finishes the replay, and ends every seat's link.
    fn end(&mut self, now: Time, end: End, endpoint: &mut Endpoint) {
        let has_failed = end.reason() == EndReason::RulesFailed;
        if let Game::Arena(arena) = &self.game
            && let Some(checksum) = arena.last_checksum(&end)
        {
            self.history.append(checksum);
        }
        self.history.finish(&end, endpoint);
        // The text of a panic may quote what no client is to see.
        let end =
            if has_failed { End::new(end.reason(), "the room's rules have failed") } else { end };
        self.seats.iter_mut().for_each(|seat| seat.door.end_link(now, end.clone(), endpoint));
        self.life = Life::Showing { since: self.age, end };
        endpoint.news.push(News::Ended);
    }

    /// Frees all but what it takes to tell a latecomer. A spectator who is still there is told `why`.
    fn close(&mut self, now: Time, why: &End, endpoint: &mut Endpoint) {
        let Life::Showing { end, .. } = &self.life else { return };
        self.life = Life::Ended(end.clone());
        self.dismiss_spectators(now, why, endpoint);
        self.history.close(endpoint);
        self.game = Game::Lockstep(Box::new(Lockstep::new(&[], &self.settings)));
    }
}

fn finished() -> End {
    End::new(EndReason::Finished, "the room was played to its verdict")
}
