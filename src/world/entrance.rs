//! Where a login goes. It gets nowhere that a transfer from where the player was would be refused.

use tickshard_proto::wire::{self, Refusal, transfer::Destination};
use tickshard_proto::{SceneId, Time};

use super::World;
use super::access::check_conditions;
use super::instances::{Found, Wanted};
use super::players::{Memory, Reentry, Rights, Spot};
use super::targets::{Authority, Choice, Target};
use crate::messages::Identity;
use crate::scene::Landing;

/// What a login asks for.
#[derive(Clone, Copy, Default)]
pub struct Wish {
    /// `None`: wherever the player was.
    pub scene: Option<SceneId>,
    /// 0: any.
    pub line: u32,
}

pub struct Entrance {
    pub found: Found,
    pub target: Target,
    /// The transfer to the scene that the login named, if it has to go by way of this one.
    pub onward: Option<wire::Transfer>,
}

impl World {
    /// Back into the instance that the player dropped out of, else to its last main scene, else to the first.
    /// A login that names another goes on from there as a transfer, unless nothing could hold that up.
    pub(super) fn entrance(
        &self,
        now: Time,
        identity: Identity,
        rights: &Rights,
        wish: Wish,
        memory: Memory,
    ) -> Result<Entrance, Refusal> {
        let last = memory.last_main.filter(|spot| self.may_return(identity, rights, spot.scene));
        let home = last.map_or(self.instances.tables.first(), |spot| spot.scene);
        let reentry =
            memory.reentry.and_then(|reentry| self.reentry(now, identity, rights, reentry));
        let Some(scene) = wish.scene else {
            return reentry
                .map_or_else(|| self.enter(identity, rights, (home, wish.line), last), Ok);
        };

        let direct = self.enter(identity, rights, (scene, wish.line), last)?;
        let source = match &reentry {
            Some(reentry) => self.settings_of(&reentry.found),
            // A first scene that the player may not enter has no say in where it goes.
            None if scene == home || !self.may_return(identity, rights, home) => return Ok(direct),
            None => self.instances.settings(identity.zone, home)?,
        };
        // A cast keeps a player from fleeing, and one who was nowhere has nothing to flee from.
        let casts = last.is_some() && !self.settings_of(&direct.found).cast_time.is_zero();
        if source.rules.is_none() && !casts {
            return Ok(direct);
        }
        let source = reentry.map_or_else(|| self.enter(identity, rights, (home, 0), last), Ok)?;
        let choice = wire::SceneChoice { scene: scene.0, line: wish.line, guild: None };
        let onward = wire::Transfer { destination: Some(Destination::Scene(choice)), team: false };
        Ok(Entrance { onward: Some(onward), ..source })
    }

    fn reentry(
        &self,
        now: Time,
        identity: Identity,
        rights: &Rights,
        Reentry { admission, pose, until }: Reentry,
    ) -> Option<Entrance> {
        let entry = self.instances.get(admission.0).filter(|entry| !entry.closing)?;
        let wanted = Wanted::Labelled(entry.label.clone());
        let target = Target::exact(entry.instance.scene, wanted, Landing::at(pose));
        (now < until && self.still_has(identity, rights, admission))
            .then(|| self.find_place(identity, target).ok())?
    }

    /// Into a line of a scene, where the player stood if that is its `last` main scene.
    fn enter(
        &self,
        identity: Identity,
        rights: &Rights,
        (scene, line): (SceneId, u32),
        last: Option<Spot>,
    ) -> Result<Entrance, Refusal> {
        let choice = Choice { scene, line, ..Choice::default() };
        let target = self.target(identity, rights, None, &choice, Authority::Client)?;
        if let Some(spot) = last.filter(|spot| spot.scene == scene) {
            return self
                .find_place(identity, Target::exact(scene, target.wanted, Landing::at(spot.pose)));
        }
        let entrance = self.find_place(identity, target)?;
        check_conditions(self.settings_of(&entrance.found), identity, rights)?;
        Ok(entrance)
    }

    fn find_place(&self, identity: Identity, target: Target) -> Result<Entrance, Refusal> {
        let Identity { zone, player } = identity;
        let found =
            self.instances.find(zone, target.scene, &target.wanted, &[player], &self.shards)?;
        Ok(Entrance { found, target, onward: None })
    }
}
