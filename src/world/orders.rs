//! What the backend can ask of one player, beside a transfer.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use tickshard_proto::Time;
use tickshard_proto::limits::PROFILE_BYTES;
use tickshard_proto::wire::{self, Reason, Refusal};

use super::players::Rights;
use super::{World, Write};
use crate::messages::{Identity, Instance, PlayerOrder, ToShard};
use crate::scene::{Pose, TeamId};

/// Where a player is.
pub struct Whereabouts {
    /// As it is signed.
    pub name: String,
    pub instance: Instance,
    pub pose: Pose,
    pub dropped: bool,
    pub team: Option<TeamId>,
    pub seats: Vec<wire::SeatNotice>,
}

impl World {
    /// Whether a player is logged in, and can be given orders.
    pub fn check_player(&mut self, identity: Identity) -> Result<(), Refusal> {
        self.reachable(identity).map(drop)
    }

    /// Asks a player's shard where it stands. `answer` gets `None` if it exits.
    pub fn locate(
        &mut self,
        identity: Identity,
        answer: impl FnOnce(Option<Whereabouts>) + Send + 'static,
    ) -> Result<(), Refusal> {
        let name = self.reachable(identity)?.rights.signed.name.clone();
        let (team, seats) = (self.team_of(identity), self.seats_of(identity));
        let locator = move |found: Option<(Instance, Pose, bool)>| {
            answer(found.map(|(instance, pose, dropped)| Whereabouts {
                name,
                instance,
                pose,
                dropped,
                team,
                seats,
            }));
        };
        self.order(identity, PlayerOrder::Locate(Box::new(locator)));
        Ok(())
    }

    pub fn tell(&mut self, identity: Identity, kind: u32, data: Bytes) -> Result<(), Refusal> {
        self.reachable(identity)?;
        self.order(identity, PlayerOrder::Tell { kind, data });
        Ok(())
    }

    /// Changes what is vouched for, until the player next logs in.
    pub fn change_rights(
        &mut self,
        identity: Identity,
        change: impl FnOnce(&mut Rights),
    ) -> Result<(), Refusal> {
        let player = self.reachable(identity)?;
        let mut rights = player.rights.clone();
        change(&mut rights);
        if rights.signed.encoded_len() > PROFILE_BYTES {
            return Err(Refusal::new(
                Reason::TooLarge,
                format!("the profile would be over {PROFILE_BYTES} bytes"),
            ));
        }
        let signed = Box::new(rights.signed.clone());
        player.rights = rights;
        self.to_review.insert(identity);
        self.order(identity, PlayerOrder::Sign(signed));
        Ok(())
    }

    /// Closes a player's stream and links, and lets it have none for `bar`. That replaces any earlier bar, which stays without it.
    /// `stored` hears whether the bar will outlast a restart.
    pub fn kick(
        &mut self,
        now: Time,
        identity: Identity,
        detail: String,
        bar: Option<Duration>,
        stored: impl FnOnce(Result<(), String>) + Send + 'static,
    ) {
        tracing::info!(zone = identity.zone.0, player = %identity.player, bar_s = bar.map(|it| it.as_secs()), reason = detail, "kicked");
        let earlier = self.bars.get(&identity).copied().unwrap_or(now);
        let until = bar.map_or(earlier, |bar| now + bar);
        self.bar(identity, until);
        match bar {
            Some(bar) => {
                self.store_then(Write::Bar(identity, bar), |_, outcome| stored(outcome.stored()))
            }
            None => stored(Ok(())),
        }
        self.close_seats(identity, until);
        if let Some(player) = self.players.get_mut(&identity) {
            // No token is empty, so none resumes from here on.
            player.resume_token.clear();
            self.order(identity, PlayerOrder::Evict(Refusal::new(Reason::Kicked, detail)));
        }
    }

    /// Ends a player's bar, if it has one. A player who is in a scene or a room stays there.
    /// `stored` hears whether that will outlast a restart.
    pub fn lift_bar(
        &mut self,
        now: Time,
        identity: Identity,
        stored: impl FnOnce(Result<(), String>) + Send + 'static,
    ) {
        tracing::info!(zone = identity.zone.0, player = %identity.player, "bar lifted");
        // Each seat has its own copy of the bar's end. A barred player has no link that this could close.
        if self.bars.remove(&identity).is_some_and(|until| now < until) {
            self.close_seats(identity, now);
        }
        self.store_then(Write::Bar(identity, Duration::ZERO), |_, outcome| {
            stored(outcome.stored())
        });
    }

    /// Only in memory, as for a bar that the store has.
    pub fn bar(&mut self, identity: Identity, until: Time) {
        self.bars.insert(identity, until);
        self.bar_ends.set(until, identity);
    }

    pub(super) fn close_seats(&mut self, identity: Identity, until: Time) {
        for (shard, room, seat) in self.rooms.seat_addresses(identity) {
            self.shards[shard].orders.push_back(ToShard::CloseSeat { room, seat, until });
        }
    }

    pub(super) fn tell_seats(&mut self, identity: Identity) {
        if self.players.contains_key(&identity) {
            self.order(identity, PlayerOrder::Seats(self.seats_of(identity)));
        }
    }
}
