//! The one check of whether a player may be in a copy of a scene.
//!
//! Every way in goes through [`Applicant::admit`]: a login, a transfer, a return after a drop, and
//! being sent home. It is asked again whenever the player's rights or team change.

use prost::Message;
use tickshard_proto::limits::PROFILE_BYTES;
use tickshard_proto::profile::Attribute;
use tickshard_proto::wire::{self, Reason, Refusal, attribute::Value};
use tickshard_proto::{SceneId, TeamId};

use super::command::Label;
use crate::base::account::Account;
use crate::config::{SceneKind, SceneSettings, Tables};
use crate::messages::Identity;

/// What the backend vouches for. Nothing that a client says of itself lets it into a scene.
#[derive(Clone, Default)]
pub struct Rights {
    /// This is `None` if the account is the player's number in decimal.
    pub account: Option<Account>,
    pub signed: wire::Profile,
    /// The attributes that no other player sees. None of them is also in `signed`.
    pub private: wire::Profile,
    pub guild: Option<u64>,
    /// Other guilds whose scenes the player may enter.
    pub guest_of: Vec<u64>,
    /// The player's last main scene, if it was forced there without meeting the conditions. It may
    /// go back to that scene.
    pub waived: Option<SceneId>,
}

impl Rights {
    /// Sets or removes an attribute. One that is private stays so.
    pub fn set_attribute(&mut self, key: String, value: Option<Attribute>) {
        let is_private = self.private.attributes.contains_key(&key);
        let profile = if is_private { &mut self.private } else { &mut self.signed };
        match value {
            Some(value) => profile.attributes.insert(key, value.into()),
            None => profile.attributes.remove(&key),
        };
    }

    /// Sets or removes an attribute that no other player is to see from now on.
    pub fn set_private(&mut self, key: String, value: Option<Attribute>) {
        self.signed.attributes.remove(&key);
        self.private.attributes.insert(key.clone(), wire::Attribute::default());
        self.set_attribute(key, value);
    }

    pub fn check_private(&self) -> Result<(), Refusal> {
        match self.private.encoded_len() {
            ..=PROFILE_BYTES => Ok(()),
            bytes => Err(Refusal::new(
                Reason::TooLarge,
                format!(
                    "the private attributes have {bytes} bytes, and the limit is {PROFILE_BYTES}"
                ),
            )),
        }
    }

    pub fn may_visit(&self, guild: u64) -> bool {
        self.guild == Some(guild) || self.guest_of.contains(&guild)
    }
}

/// Which of a copy's demands a player met when it was let in. The player has to keep meeting those,
/// and only those: one whom the backend forced in below the scene's level may stay there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The player is in the copy's team, or is a member or a guest of the copy's guild.
    is_member: bool,
    pub meets_conditions: bool,
}

/// What a way into a scene demands of a player.
#[derive(Clone, Copy)]
pub enum Requirement {
    /// A new entry.
    Entry {
        /// The copy has to be one that a client may ask for: a line, or the scene of its guild.
        is_clients_choice: bool,
        /// The player has to meet the scene's conditions.
        has_conditions: bool,
    },
    /// The player stays or comes back, and has to have all that it had when it was let in.
    AsBefore(Grant),
}

/// A player who wants to enter a scene, or to stay in one.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    pub identity: Identity,
    pub rights: &'a Rights,
    pub team: Option<TeamId>,
}

impl Applicant<'_> {
    pub fn admit(
        self,
        label: &Label,
        settings: &SceneSettings,
        requirement: Requirement,
    ) -> Result<Grant, Refusal> {
        let (is_member, is_open_to_clients) = match *label {
            Label::Line(_) => (true, true),
            Label::Guild(guild) => (self.rights.may_visit(guild), self.rights.may_visit(guild)),
            Label::Team(team) => (self.team == Some(team), false),
            Label::Player(_) | Label::Key(_) | Label::Single(_) => (true, false),
        };
        let (may_enter, has_conditions) = match requirement {
            Requirement::Entry { is_clients_choice, has_conditions } => {
                (is_open_to_clients || !is_clients_choice, has_conditions)
            }
            Requirement::AsBefore(had) => (is_member || !had.is_member, had.meets_conditions),
        };
        let refuse = |reason, what: String| {
            Err(Refusal::new(reason, format!("player {} {what}", self.identity.player)))
        };
        match self.unmet_condition(settings) {
            _ if !may_enter => refuse(Reason::NotAllowed, "may not enter there".into()),
            Some((key, least)) if has_conditions => {
                refuse(Reason::Condition, format!("needs {key} of at least {least}"))
            }
            unmet => Ok(Grant { is_member, meets_conditions: unmet.is_none() }),
        }
    }

    /// Whether the player may go back to a main scene that it was in. A reload may have removed
    /// that scene, or changed its kind or its conditions.
    pub fn may_return(self, tables: &Tables, scene: SceneId) -> bool {
        let has_conditions = self.rights.waived != Some(scene);
        let requirement = Requirement::Entry { is_clients_choice: false, has_conditions };
        tables.scene(self.identity.zone, scene).is_some_and(|settings| {
            settings.kind == SceneKind::Main
                && self.admit(&Label::Line(0), settings, requirement).is_ok()
        })
    }

    /// Only signed attributes count, since a client can give itself any other.
    fn unmet_condition(self, settings: &SceneSettings) -> Option<&(String, f64)> {
        let Rights { signed, private, .. } = self.rights;
        let value =
            |key: &str| match private.attributes.get(key).or(signed.attributes.get(key))?.value {
                Some(Value::Integer(value)) => Some(value as f64),
                Some(Value::Number(value)) => Some(value),
                Some(Value::Flag(value)) => Some(u8::from(value).into()),
                _ => None,
            };
        settings.requires.iter().find(|(key, least)| value(key).is_none_or(|value| value < *least))
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::profile::{Attribute, Profile};

    use super::*;
    use crate::world::fixture::{PEAK, config, player};

    const CLIENT: Requirement =
        Requirement::Entry { is_clients_choice: true, has_conditions: true };
    const FORCED: Requirement =
        Requirement::Entry { is_clients_choice: false, has_conditions: false };

    fn admit(
        level: i64,
        team: Option<u64>,
        label: Label,
        requirement: Requirement,
    ) -> Result<Grant, Reason> {
        let signed = Profile::default().with("level", Attribute::Integer(level)).into();
        let rights = &Rights { signed, guild: Some(5), ..Rights::default() };
        let applicant = Applicant { identity: player(1), rights, team: team.map(TeamId) };
        let config = config();
        let settings = config.tables.scene(player(1).zone, PEAK).unwrap();
        applicant.admit(&label, settings, requirement).map_err(|refusal| refusal.reason())
    }

    #[test]
    fn a_client_gets_only_into_lines_and_its_guild_and_only_on_the_conditions() {
        assert!(admit(10, None, Label::Line(1), CLIENT).is_ok());
        assert!(admit(10, None, Label::Guild(5), CLIENT).is_ok());
        assert_eq!(admit(9, None, Label::Line(1), CLIENT), Err(Reason::Condition));
        assert_eq!(admit(10, None, Label::Guild(6), CLIENT), Err(Reason::NotAllowed));
        assert_eq!(admit(10, Some(1), Label::Team(TeamId(1)), CLIENT), Err(Reason::NotAllowed));
    }

    #[test]
    fn a_player_stays_while_it_has_what_it_had_when_it_was_let_in() {
        let label = || Label::Team(TeamId(1));
        let as_member = Requirement::AsBefore(admit(10, Some(1), label(), FORCED).unwrap());
        assert!(admit(10, Some(1), label(), as_member).is_ok());
        assert_eq!(admit(10, None, label(), as_member), Err(Reason::NotAllowed));
        assert_eq!(admit(9, Some(1), label(), as_member), Err(Reason::Condition));

        let as_stranger = Requirement::AsBefore(admit(0, None, label(), FORCED).unwrap());
        assert!(admit(0, None, label(), as_stranger).is_ok());
    }
}
