//! Logins: who may come in, where each player is, and what happens when it comes a second time.
//!
//! A second login waits until the first has left its scene. So a player is never in two scenes, and
//! no word about the old stream can arrive after the new one is in.

use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{self, Reason, Refusal};

use super::World;
use super::lines::Wish;
use crate::channel::{Identity, Parcel, ToShard};
use crate::scene::{Instance, Profile};

pub struct Player {
    instance: Instance,
    shard: usize,
    successor: Option<Applicant>,
}

/// A login whose ticket is good.
struct Applicant {
    /// The shard that takes its stream back if it is refused.
    origin: usize,
    parcel: Box<Parcel>,
    wish: Wish,
    profile: Box<Profile>,
}

impl World {
    pub(super) fn log_in(
        &mut self,
        since_1970: Duration,
        origin: usize,
        parcel: Box<Parcel>,
        login: wire::Login,
    ) {
        let checked =
            self.keys.check(login.credential, since_1970).and_then(|(identity, signed)| {
                let wish = self.lines.wish(identity.zone, login.scene, login.line)?;
                Ok((identity, wish, Profile::new(login.profile.unwrap_or_default(), signed)?))
            });
        let (identity, applicant) = match checked {
            Ok((identity, wish, profile)) => {
                (identity, Applicant { origin, parcel, wish, profile: Box::new(profile) })
            }
            Err(refusal) => return self.refuse(origin, parcel, refusal),
        };
        let Some(player) = self.players.get_mut(&identity) else {
            return self.place(identity, applicant);
        };
        // A login that is bound to be refused leaves the first alone.
        if let Err(refusal) = self.lines.choose(applicant.wish, Some(player.instance)) {
            return self.refuse(origin, applicant.parcel, refusal);
        }
        match player.successor.replace(applicant) {
            None => self.shards[player.shard].orders.push_back(ToShard::Evict(identity)),
            Some(Applicant { origin, parcel, .. }) => {
                let refusal = Refusal::new(Reason::Replaced, "this player logged in again");
                self.refuse(origin, parcel, refusal);
            }
        }
    }

    pub(super) fn exited(&mut self, now: Time, identity: Identity) {
        let player = self.players.remove(&identity).expect("only an admitted player exits");
        self.lines.free_place(now, player.instance, &mut self.shards);
        if let Some(successor) = player.successor {
            self.place(identity, successor);
        }
    }

    fn place(
        &mut self,
        identity: Identity,
        Applicant { origin, parcel, wish, profile }: Applicant,
    ) {
        match self.lines.take_place(wish, &mut self.shards) {
            Ok((instance, shard)) => {
                self.players.insert(identity, Player { instance, shard, successor: None });
                let admit = ToShard::Admit { parcel, instance, player: identity.player, profile };
                self.shards[shard].orders.push_back(admit);
            }
            Err(refusal) => self.refuse(origin, parcel, refusal),
        }
    }

    fn refuse(&mut self, origin: usize, parcel: Box<Parcel>, refusal: Refusal) {
        self.shards[origin].orders.push_back(ToShard::Refuse { parcel, refusal });
    }
}
