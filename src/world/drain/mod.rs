//! A drain: players in scenes are saved and sent away at once, and rooms play on until a deadline.
//!
//! This part keeps the drain's times and tells when it is over. Transfers get the players out of
//! their scenes, and logins give them their passes.

mod watchdog;

use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::Time;

use super::admission::Rights;
use super::context::Context;
use super::directory::LobbyState;
use super::journal::Write;
use super::membership::Membership;
use super::rooms::Rooms;
use crate::messages::Identity;
use watchdog::Watchdog;

/// Longer than a shard keeps reading a closed stream, so that its client is sure to learn why.
const FAREWELL: Duration = Duration::from_millis(2500);
/// In a take-over all players wait for this, and one who has not heard is told when it resumes.
const BRIEF_FAREWELL: Duration = Duration::from_millis(500);
/// Longer than a client tries to resume.
const ABSENCE: Duration = Duration::from_secs(30);
/// The players of a shard that hangs keep their zones on this host for no longer than this.
const STRAGGLERS: Duration = Duration::from_secs(10);

enum Cause {
    /// The host has lost its lease, and will serve again under a new one.
    LeaseLost,
    /// The server is to exit. Players go to `redirect`, or else to another host of the cluster.
    Exit { redirect: Option<String> },
    /// Another process takes over. Players come back to `address`, and rooms stay as they are.
    HandOver { address: String },
}

#[derive(Debug, PartialEq, Eq)]
pub enum DrainProgress {
    /// There is no drain, or it has more to wait for.
    NotDone,
    /// Every player and room has gone, and the store has everything.
    Done,
    /// These shards hang, and the drain has nothing else to wait for.
    StuckOn(Vec<usize>),
}

/// What the pass of a player who is sent away has to say, beside its position.
#[derive(Clone)]
pub struct Evacuee {
    pub rights: Rights,
    pub lobby: LobbyState,
}

pub struct Drain {
    cause: Cause,
    began: Time,
    deadline: Time,
    /// When a stream was last closed because of the drain.
    last_dismissal: Option<Time>,
    /// When the last player and room went. Logins that keep coming after that do not hold the
    /// server up for long.
    emptied: Option<Time>,
    /// The players who had no stream when they were sent away, with their resume tokens.
    absent: AHashMap<Identity, (String, Evacuee)>,
    watchdog: Watchdog,
}

impl Drain {
    /// Rooms have until `deadline`. The server exits afterwards only if `end_in_exit` is called.
    pub fn new(now: Time, deadline: Time) -> Self {
        Self {
            cause: Cause::LeaseLost,
            began: now,
            deadline,
            last_dismissal: None,
            emptied: None,
            absent: AHashMap::new(),
            watchdog: Watchdog::new(now),
        }
    }

    /// A deadline can only come nearer.
    pub fn hasten(&mut self, deadline: Time) {
        self.deadline = self.deadline.min(deadline);
    }

    pub fn end_in_exit(&mut self, redirect: Option<String>) {
        self.cause = Cause::Exit { redirect };
    }

    pub fn end_in_hand_over(&mut self, now: Time, address: String) {
        self.cause = Cause::HandOver { address };
        // Some logins may be on their way.
        self.note_dismissal(now);
    }

    pub fn is_hand_over(&self) -> bool {
        matches!(self.cause, Cause::HandOver { .. })
    }

    /// How long rooms have left, if the drain ends in the server's exit.
    pub fn time_to_exit(&self, now: Time) -> Option<Duration> {
        matches!(self.cause, Cause::Exit { .. }).then(|| self.deadline - now)
    }

    pub fn redirect(&self) -> Option<&str> {
        match &self.cause {
            Cause::Exit { redirect } => redirect.as_deref(),
            Cause::HandOver { address } => Some(address),
            Cause::LeaseLost => None,
        }
    }

    pub fn note_dismissal(&mut self, now: Time) {
        self.last_dismissal = Some(now);
    }

    /// Lets a player who has no stream fetch its pass by a resume.
    pub fn note_absent(&mut self, player: Identity, resume_token: String, evacuee: Evacuee) {
        self.absent.insert(player, (resume_token, evacuee));
    }

    pub fn absent(&self, player: Identity) -> Option<(String, Evacuee)> {
        self.absent.get(&player).cloned()
    }

    pub fn take_absent(&mut self) -> impl Iterator<Item = (Identity, (String, Evacuee))> + use<> {
        std::mem::take(&mut self.absent).into_iter()
    }

    /// Stops the rooms at the deadline, and lets a cluster's zones go once their players have left.
    pub fn handle_timeout(
        &mut self,
        cx: &mut Context,
        players: usize,
        rooms: &mut Rooms,
        membership: &mut Membership,
    ) {
        self.watchdog.check(cx.now, cx.shards.stats().map(|stats| stats.at));
        if players + rooms.count() == 0 {
            self.emptied.get_or_insert(cx.now);
        }
        if cx.now - self.began > ABSENCE {
            self.absent = AHashMap::new();
        }
        if cx.now >= self.deadline && !self.is_hand_over() {
            rooms.stop_all(cx, membership.why_leaving());
        }
        // The next host of a zone has to find all of the zone's players in the store.
        let have_left = players == 0 || cx.now - self.began > STRAGGLERS;
        if have_left && cx.journal.has_stored_players() && membership.release_zones() {
            cx.store(Write::Release);
        }
    }

    pub fn progress(
        &self,
        cx: &Context,
        players: usize,
        rooms: &Rooms,
        has_waiting_logins: bool,
    ) -> DrainProgress {
        let hung = self.hung_shards();
        // A client that has missed the news of its room's move asks here.
        let have_followed = rooms.last_departure().is_none_or(|at| cx.now >= at + FAREWELL);
        if self.is_hand_over() {
            let has_told_all =
                cx.now >= self.began + BRIEF_FAREWELL || self.has_told_everyone(cx, false);
            let is_done = players == 0
                && !has_waiting_logins
                && has_told_all
                && cx.journal.has_stored_players();
            if is_done { DrainProgress::Done } else { DrainProgress::NotDone }
        } else if !cx.journal.is_empty() {
            DrainProgress::NotDone
        } else if players + rooms.count() == 0
            && have_followed
            && self.has_told_everyone(cx, has_waiting_logins)
        {
            DrainProgress::Done
        } else if !hung.is_empty() && rooms.have_ended(hung) {
            DrainProgress::StuckOn(hung.into())
        } else {
            DrainProgress::NotDone
        }
    }

    /// The shards that the drain no longer waits for.
    pub fn hung_shards(&self) -> &[usize] {
        &self.watchdog.hung
    }

    /// Whether every client that was sent away has had the time to hear of it.
    fn has_told_everyone(&self, cx: &Context, has_waiting_logins: bool) -> bool {
        let have_heard = |since: Time| {
            let has_closed_all = |at: Time, streams| at > since + FAREWELL / 25 && streams == 0;
            cx.now >= since + FAREWELL
                || cx.shards.stats().all(|stats| has_closed_all(stats.at, stats.streams))
        };
        self.emptied.is_some_and(|emptied| cx.now >= emptied + FAREWELL)
            || !has_waiting_logins && self.last_dismissal.is_none_or(have_heard)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::fixture::{config, context};

    #[test]
    fn logins_that_keep_coming_do_not_hold_up_an_empty_server() {
        let cx = &mut context();
        let mut drain = Drain::new(cx.now, cx.now);
        assert!(drain.has_told_everyone(cx, false));
        let rooms = &mut Rooms::new(&config(), String::new(), u64::MAX);
        drain.handle_timeout(cx, 0, rooms, &mut Membership::default());

        cx.now += FAREWELL / 2;
        drain.note_dismissal(cx.now);
        assert!(!drain.has_told_everyone(cx, false));
        cx.now += FAREWELL / 2;
        drain.note_dismissal(cx.now);
        assert!(drain.has_told_everyone(cx, true));
    }
}
