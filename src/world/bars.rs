//! Kicks and bars. A barred player can neither log in nor open a link to a seat until its bar ends.

use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::Time;
use tickshard_proto::wire::{Reason, Refusal};

use super::context::Context;
use super::directory::Sessions;
use super::journal::Write;
use super::rooms::Seats;
use crate::base::timing::Timers;
use crate::messages::{Identity, PlayerOrder, ToShard};
use crate::room::RoomOrder;

/// Two hosts' ideas of when one bar ends differ by less than this.
const CLOCK_SLACK: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Bars {
    ends: AHashMap<Identity, Time>,
    timers: Timers<Identity>,
}

impl Bars {
    pub fn until(&self, player: Identity) -> Option<Time> {
        self.ends.get(&player).copied()
    }

    /// In no fixed order.
    pub fn players(&self) -> impl Iterator<Item = Identity> {
        self.ends.keys().copied()
    }

    pub fn check(&self, now: Time, player: Identity) -> Result<(), Refusal> {
        let Some(until) = self.until(player).filter(|&until| now < until) else { return Ok(()) };
        let detail = format!("this player is barred for {} s more", (until - now).as_secs() + 1);
        Err(Refusal::new(Reason::Barred, detail))
    }

    /// Bars a player in memory only, as for a bar that the store has already.
    pub fn set(&mut self, player: Identity, until: Time) {
        self.ends.insert(player, until);
        self.timers.set(until, player);
    }

    /// Closes a player's stream and links. A `bar` replaces the player's earlier one, and is stored.
    pub fn kick(
        &mut self,
        cx: &mut Context,
        (sessions, seats): (&mut Sessions, &Seats),
        player: Identity,
        detail: String,
        bar: Option<Duration>,
    ) {
        let bar_s = bar.map(|bar| bar.as_secs());
        tracing::info!(zone = player.zone.0, player = %player.player, bar_s, reason = detail, "kicked");
        let until = bar.map(|bar| cx.now + bar).or(self.until(player)).unwrap_or(cx.now);
        self.set(player, until);
        if let Some(bar) = bar {
            cx.store(Write::Bar(player, bar));
        }
        close_seats(cx, seats, player, until);
        sessions.kick(&mut cx.shards, player, detail);
    }

    /// Ends a player's bar, and stores that. A player who is in a scene or a room stays there.
    pub fn lift(&mut self, cx: &mut Context, seats: &Seats, player: Identity) {
        tracing::info!(zone = player.zone.0, player = %player.player, "bar lifted");
        // Each seat has its own copy of the bar's end. A barred player has no link to be closed.
        if self.ends.remove(&player).is_some_and(|until| cx.now < until) {
            close_seats(cx, seats, player, cx.now);
        }
        cx.store(Write::Bar(player, Duration::ZERO));
    }

    /// Takes from a cluster's store how much longer a player is barred, which another host may have
    /// changed. A bar of this host's that is not stored yet is newer.
    pub fn sync(
        &mut self,
        cx: &mut Context,
        (sessions, seats): (&mut Sessions, &Seats),
        player: Identity,
        left: Duration,
    ) {
        let known = self.until(player).map_or(Duration::ZERO, |until| until - cx.now);
        let is_newer = |write: &Write| matches!(write, Write::Bar(barred, _) if *barred == player);
        if left.abs_diff(known) > CLOCK_SLACK && !cx.journal.unstored().any(is_newer) {
            let until = cx.now + left;
            self.set(player, until);
            if !left.is_zero() {
                let evict = PlayerOrder::Evict(Refusal::new(Reason::Kicked, "barred"));
                sessions.send(&mut cx.shards, player, evict);
            }
            close_seats(cx, seats, player, until);
        }
    }

    /// Applies a player's bar, if it has one, to a seat that it has just been given.
    pub fn apply_to_seats(&self, cx: &mut Context, seats: &Seats, player: Identity) {
        self.until(player).into_iter().for_each(|until| close_seats(cx, seats, player, until));
    }

    /// Forgets the bars that have ended.
    pub fn handle_timeout(&mut self, now: Time) {
        while let Some((until, player)) = self.timers.take_due(now) {
            if self.until(player) == Some(until) {
                self.ends.remove(&player);
            }
        }
    }
}

fn close_seats(cx: &mut Context, seats: &Seats, player: Identity, until: Time) {
    for address in seats.of(player) {
        let order = RoomOrder::CloseSeat {
            seat: address.seat,
            player: (player.zone, player.player),
            until,
        };
        cx.shards.send(address.shard.into(), ToShard::Room(address.room, order));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::fixture::{context, player};

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn a_kick_keeps_an_earlier_bar_and_the_store_does_not_undo_one_that_it_has_yet_to_get() {
        let (cx, mut bars) = (&mut context(), Bars::default());
        let (sessions, seats) = (&mut Sessions::default(), &Seats::default());
        bars.kick(cx, (sessions, seats), player(1), "cheating".into(), Some(MINUTE));
        bars.kick(cx, (sessions, seats), player(1), "again".into(), None);
        bars.sync(cx, (sessions, seats), player(1), Duration::ZERO);
        assert_eq!(bars.check(cx.now, player(1)).unwrap_err().reason(), Reason::Barred);

        bars.handle_timeout(cx.now + MINUTE);
        assert_eq!(bars.players().count(), 0);
    }
}
