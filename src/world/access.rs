//! The rights that let a player be where it is. They are checked at every entry, and again whenever they change.

use tickshard_proto::wire::{Reason, Refusal, attribute::Value};
use tickshard_proto::{InstanceId, SceneId, Time};

use super::World;
use super::instances::Label;
use super::players::Rights;
use crate::config::{SceneKind, SceneSettings};
use crate::messages::Identity;

/// Which of an instance's demands a player met when it was let in. One that it was let in without,
/// as on the backend's word, it does not need in order to stay.
#[derive(Clone, Copy)]
pub struct Grounds {
    /// It is of the instance's team, or a member or a guest of its guild.
    is_member: bool,
    pub meets_conditions: bool,
}

impl World {
    pub(super) fn grounds(&self, identity: Identity, rights: &Rights, id: InstanceId) -> Grounds {
        let entry = self.instances.held(id);
        let is_member = match entry.label {
            Label::Team(team) => self.team_of(identity) == Some(team),
            Label::Guild(guild) => rights.may_visit(guild),
            _ => true,
        };
        let meets_conditions = check_conditions(&entry.settings, identity, rights).is_ok();
        Grounds { is_member, meets_conditions }
    }

    /// Whether a player still has all the grounds on which it was let into an instance.
    pub(super) fn still_has(
        &self,
        identity: Identity,
        rights: &Rights,
        (id, had): (InstanceId, Grounds),
    ) -> bool {
        let has = self.grounds(identity, rights, id);
        has.is_member >= had.is_member && has.meets_conditions >= had.meets_conditions
    }

    /// Whether a player may go back to a main scene that it was in.
    pub(super) fn may_return(&self, identity: Identity, rights: &Rights, scene: SceneId) -> bool {
        self.instances.settings(identity.zone, scene).is_ok_and(|settings| {
            settings.kind == SceneKind::Main
                && (rights.waived == Some(scene)
                    || check_conditions(settings, identity, rights).is_ok())
        })
    }

    /// Sends home those whose rights have changed, and who have lost one that they needed.
    pub(super) fn run_reviews(&mut self, now: Time) {
        while let Some(identity) = self.to_review.pop_first() {
            if self.players.contains_key(&identity)
                && self.drain.is_none()
                && !self.may_stay(identity)
            {
                self.send_home(now, identity, "the player has lost its right to be in the scene");
            }
        }
    }

    /// Whether a player may be in its instance or, in transit, in the one that it is bound for.
    pub(super) fn may_stay(&self, identity: Identity) -> bool {
        let player = &self.players[&identity];
        let (id, grounds) = player.admission();
        let entry = self.instances.held(id);
        // A phase is a copy of a main scene's map, and takes the right to be there too.
        let map = (id == player.instance && entry.settings.kind == SceneKind::Phase)
            .then(|| self.map_of(identity))
            .filter(|&map| self.instances.is_main(identity.zone, map));
        !entry.closing
            && self.still_has(identity, &player.rights, (id, grounds))
            && map.is_none_or(|map| self.may_return(identity, &player.rights, map))
    }
}

/// Only signed attributes count, since a client can give itself any other.
pub fn check_conditions(
    settings: &SceneSettings,
    identity: Identity,
    rights: &Rights,
) -> Result<(), Refusal> {
    let value = |key: &str| match rights.signed.attributes.get(key)?.value {
        Some(Value::Integer(value)) => Some(value as f64),
        Some(Value::Number(value)) => Some(value),
        Some(Value::Flag(value)) => Some(u8::from(value).into()),
        _ => None,
    };
    match settings
        .requires
        .iter()
        .find(|(key, least)| value(key).is_none_or(|value| value < *least))
    {
        None => Ok(()),
        Some((key, least)) => {
            let detail = format!("player {} needs {key} of at least {least}", identity.player);
            Err(Refusal::new(Reason::Condition, detail))
        }
    }
}
