//! Draining: players in scenes are saved and sent on at once, and rooms play on until a deadline.

use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::Time;
use tickshard_proto::wire::{self, Reason, Refusal};

use super::World;
use super::pass::{self, Bearer};
use super::players::{Rights, Transit};
use super::watchdog::Watchdog;
use crate::messages::{DetachedStream, Handoff, Identity, PlayerOrder, ToShard};
use crate::scene::Landing;

/// Longer than a shard reads a closed stream, so that its client is sure to learn why.
const FAREWELL: Duration = Duration::from_millis(2500);

/// Longer than a client tries to resume.
const ABSENCE: Duration = Duration::from_secs(30);

pub struct Drain {
    /// False for a host that has only lost its lease.
    pub ends_in_exit: bool,
    deadline: Time,
    /// Where players go on, if not to another host of the cluster.
    redirect: Option<String>,
    /// Whether a player has been sent away since the world last ran, and when one last was.
    is_dismissing: bool,
    dismissed: Option<Time>,
    /// The resume tokens and rights of those whose streams were lost when they were to be sent away.
    absent: AHashMap<Identity, (String, Rights)>,
    pub began: Time,
    /// When the last player and room went. Logins that keep coming hold the server up only so much longer.
    emptied: Option<Time>,
    watchdog: Watchdog,
}

#[derive(Debug, thiserror::Error)]
#[error("redirecting players takes a `ticket_secret` that both servers have")]
pub struct CannotRedirect;

impl World {
    /// Begins to drain, and returns how long rooms have left. If it has begun, the deadline can only come
    /// nearer. Players go to `redirect`, or else where they have been going, or else to `fallback`.
    pub fn drain(
        &mut self,
        now: Time,
        within: Duration,
        redirect: Option<String>,
        fallback: Option<String>,
    ) -> Result<Duration, CannotRedirect> {
        let asked = self.drain.as_ref().filter(|drain| drain.ends_in_exit);
        let redirect = redirect.or(asked.map_or(fallback, |drain| drain.redirect.clone()));
        if redirect.is_some() && !self.passes.can_sign() {
            return Err(CannotRedirect);
        }
        if asked.is_none() {
            let (players, rooms) = (self.players.len(), self.rooms.count());
            tracing::info!(players, rooms, deadline_s = within.as_secs(), redirect, "draining");
        }
        self.begin_drain(now, within);
        let drain = self.drain.as_mut().expect("it has begun");
        (drain.ends_in_exit, drain.redirect) = (true, redirect);
        Ok(drain.deadline - now)
    }

    pub(super) fn begin_drain(&mut self, now: Time, within: Duration) {
        if let Some(drain) = &mut self.drain {
            return drain.deadline = drain.deadline.min(now + within);
        }
        self.drain = Some(Drain {
            ends_in_exit: false,
            deadline: now + within,
            redirect: None,
            is_dismissing: false,
            dismissed: None,
            absent: AHashMap::new(),
            began: now,
            emptied: None,
            watchdog: Watchdog::new(now),
        });

        // Each leaves as for a transfer, since only its shard knows where it stands.
        let settled = self.players.iter().filter(|(_, player)| player.transit.is_none());
        let mut settled: Vec<_> = settled.map(|(&identity, _)| identity).collect();
        settled.sort_unstable();
        for identity in settled {
            self.order(identity, PlayerOrder::Depart(None));
            let player = self.players.get_mut(&identity).expect("it was just listed");
            let ((to, grounds), landing) = (player.admission(), Landing::default());
            player.transit = Some(Transit {
                to,
                grounds,
                landing,
                forced: true,
                party: None,
                waiting: Vec::new(),
            });
        }
    }

    /// How long rooms have left, if it is draining in order to exit.
    pub fn draining(&self, now: Time) -> Option<Duration> {
        self.drain.as_ref().filter(|drain| drain.ends_in_exit).map(|drain| drain.deadline - now)
    }

    /// Whether it has drained, and the store has everything.
    pub fn is_drained(&self, now: Time) -> bool {
        let are_told = |since: Time| {
            now >= since + FAREWELL
                || self.stats().all(|stats| stats.at > since + FAREWELL / 25 && stats.streams == 0)
        };
        let has_seen_off = |drain: &Drain| {
            drain.emptied.is_some_and(|at| now >= at + FAREWELL)
                || !drain.is_dismissing
                    && self.recalls.awaited().is_empty()
                    && drain.dismissed.is_none_or(are_told)
        };
        self.drain.as_ref().is_some_and(has_seen_off)
            && self.players.is_empty()
            && self.rooms.count() == 0
            && self.journal.is_empty()
    }

    /// The shards that hang, once a drain has nothing else to wait for and the store has all that there is.
    pub fn drain_stuck_on(&self) -> Option<Vec<usize>> {
        let hung = &self.drain.as_ref()?.watchdog.hung;
        (!hung.is_empty() && self.rooms_that_can_end() == 0 && self.journal.is_empty())
            .then(|| hung.clone())
    }

    /// The open rooms, but for those on shards that a drain has given up.
    pub(super) fn rooms_that_can_end(&self) -> usize {
        self.rooms.count_except(self.drain.as_ref().map_or(&[], |drain| &drain.watchdog.hung))
    }

    pub(super) fn run_drain(&mut self, now: Time) {
        let Some(drain) = &mut self.drain else { return };
        drain.watchdog.look(now, self.shards.iter().map(|shard| shard.stats.at));
        if std::mem::take(&mut drain.is_dismissing) {
            drain.dismissed = Some(now);
        }
        if self.players.is_empty() && self.rooms.count() == 0 {
            drain.emptied.get_or_insert(now);
        }
        if now - drain.began > ABSENCE {
            drain.absent = AHashMap::new();
        }
        if now >= drain.deadline {
            self.stop_all_rooms();
        }
    }

    /// The rights of a player who comes to resume and has missed being sent away.
    pub(super) fn absentee(
        &self,
        identity: Identity,
        proves: impl Fn(&str) -> bool,
    ) -> Option<Rights> {
        let (token, rights) = self.drain.as_ref()?.absent.get(&identity)?;
        (proves(token) && !self.bars.contains_key(&identity)).then(|| rights.clone())
    }

    /// A player has left its scene while the world drains.
    pub(super) fn see_off(
        &mut self,
        now: Time,
        Handoff { identity, character, pose, detached, .. }: Handoff,
    ) {
        character.log_out().into_iter().for_each(|fate| self.report_fate(identity.zone, fate));
        let player = &self.players[&identity];
        let (rights, shard) = (player.rights.clone(), self.instances.held(player.instance).shard);
        // One that was kicked or replaced meanwhile gets no pass.
        let evicted =
            player.transit.iter().flat_map(|it| &it.waiting).find_map(|order| match order {
                PlayerOrder::Evict(refusal) => Some(refusal.clone()),
                _ => None,
            });
        if let Some(drain) = &mut self.drain {
            drain.is_dismissing = true;
            if detached.is_none() && evicted.is_none() {
                drain.absent.insert(identity, (player.resume_token.clone(), rights.clone()));
            }
        }
        self.exited(now, identity, pose, false);
        match (detached.map(Box::new), evicted) {
            (None, _) => {}
            (Some(detached), None) => self.send_on(shard, detached, identity, rights),
            (Some(detached), Some(refusal)) => self.shards[shard]
                .orders
                .push_back(ToShard::Dismiss { detached, refusal, redirect: None }),
        }
    }

    pub(super) fn why_leaving(&self) -> &'static str {
        if self.is_ousted() {
            "the server was cut off from its cluster"
        } else {
            "the server is stopping"
        }
    }

    /// Closes a stream, with a pass if there is somewhere to go.
    pub(super) fn send_on(
        &mut self,
        shard: usize,
        detached: Box<DetachedStream>,
        identity: Identity,
        rights: Rights,
    ) {
        let spot = self.memories.get(identity).last_main;

        let bearer = Bearer {
            identity,
            rights,
            spot,
            expires: self.since_1970 + pass::LIFETIME,
            left: self.host(),
        };
        let address =
            self.drain.as_ref().and_then(|drain| drain.redirect.clone()).or_else(|| self.refuge());
        let redirect = address
            .map(|address| wire::Redirect { address, pass: self.passes.sign(bearer).into() });
        self.drain.iter_mut().for_each(|drain| drain.is_dismissing = true);
        let refusal = Refusal::new(Reason::Shutdown, self.why_leaving());
        self.shards[shard].orders.push_back(ToShard::Dismiss { detached, refusal, redirect });
    }
}
