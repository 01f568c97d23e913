//! A player's profile. Its client chooses it, except for the parts that are signed by its ticket,
//! the backend or rules.
//!
//! Each method that changes the profile returns whether others will see a difference.

use prost::Message;
use tickshard_proto::limits::PROFILE_BYTES;
use tickshard_proto::wire::{self, Reason, Refusal};

use crate::base::account::Account;

#[derive(Default)]
pub struct PlayerProfile {
    shown: wire::Profile,
    name_is_signed: bool,
    signed_keys: Vec<String>,
    /// Only the rules get these two. There is no account if it is the player's number in decimal.
    account: Option<Account>,
    private: wire::Profile,
}

impl PlayerProfile {
    /// What the client chose at login, with what its ticket signed laid over it.
    pub fn new(chosen: wire::Profile, signed: wire::Profile) -> Result<Self, Refusal> {
        let mut profile = Self {
            shown: wire::Profile { dropped: false, in_battle: false, ..chosen },
            ..Self::default()
        };
        profile.apply_signed(signed);
        Ok(Self { shown: within_limit(profile.shown)?, ..profile })
    }

    pub fn with_secrets(self, account: Option<Account>, private: wire::Profile) -> Self {
        Self { account, private, ..self }
    }

    pub fn account(&self) -> Option<&Account> {
        self.account.as_ref()
    }

    /// Replaces what is signed. If the whole no longer fits, what the client chose is dropped.
    pub fn sign(&mut self, signed: wire::Profile, private: wire::Profile) -> bool {
        self.private = private;
        let before = self.shown.clone();
        self.shown.attributes.retain(|key, _| !self.signed_keys.contains(key));
        self.apply_signed(signed.clone());
        if self.shown.encoded_len() > PROFILE_BYTES {
            (self.shown.name, self.shown.attributes) = (signed.name, signed.attributes);
        }
        before != self.shown
    }

    pub fn mark_dropped(&mut self, dropped: bool) -> bool {
        std::mem::replace(&mut self.shown.dropped, dropped) != dropped
    }

    pub fn mark_in_battle(&mut self, in_battle: bool) -> bool {
        std::mem::replace(&mut self.shown.in_battle, in_battle) != in_battle
    }

    fn apply_signed(&mut self, signed: wire::Profile) {
        self.name_is_signed = !signed.name.is_empty();
        if self.name_is_signed {
            self.shown.name = signed.name;
        }
        self.signed_keys = signed.attributes.keys().cloned().collect();
        self.shown.attributes.extend(signed.attributes);
    }

    /// An attribute that the client cannot have chosen.
    pub fn signed(&self, key: &str) -> Option<&wire::Attribute> {
        let is_signed = || self.signed_keys.iter().any(|signed| signed == key);
        self.private
            .attributes
            .get(key)
            .or_else(|| self.shown.attributes.get(key).filter(|_| is_signed()))
    }

    /// The profile as others see it.
    pub fn shown(&self) -> &wire::Profile {
        &self.shown
    }

    /// Replaces all that is not signed. A signed part may be left out or repeated, but not changed.
    pub fn replace(&mut self, mut chosen: wire::Profile) -> Result<bool, Refusal> {
        let signed = |what: &str| {
            Refusal::new(
                Reason::Signed,
                format!("{what} is signed into the ticket and cannot change"),
            )
        };
        if self.name_is_signed {
            if !chosen.name.is_empty() && chosen.name != self.shown.name {
                return Err(signed("the name"));
            }
            chosen.name.clone_from(&self.shown.name);
        }
        for key in &self.signed_keys {
            let value = &self.shown.attributes[key];
            if chosen
                .attributes
                .insert(key.clone(), value.clone())
                .is_some_and(|chosen| chosen != *value)
            {
                return Err(signed(&format!("the attribute {key:?}")));
            }
        }
        (chosen.dropped, chosen.in_battle) = (self.shown.dropped, self.shown.in_battle);
        let before = std::mem::replace(&mut self.shown, within_limit(chosen)?);
        Ok(before != self.shown)
    }
}

fn within_limit(profile: wire::Profile) -> Result<wire::Profile, Refusal> {
    match profile.encoded_len() {
        ..=PROFILE_BYTES => Ok(profile),
        bytes => Err(Refusal::new(
            Reason::TooLarge,
            format!("the profile has {bytes} bytes, and the limit is {PROFILE_BYTES}"),
        )),
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::profile::{Attribute, Profile};

    use super::*;

    fn level(name: &str, level: i64) -> wire::Profile {
        Profile::named(name).with("level", Attribute::Integer(level)).into()
    }

    #[test]
    fn a_client_may_repeat_or_leave_out_a_signed_part_but_not_change_it() {
        let mut profile = PlayerProfile::new(level("Ann", 99), level("", 3)).unwrap();
        assert_eq!(profile.shown(), &level("Ann", 3));
        assert_eq!(profile.replace(level("Ann", 3)), Ok(false));
        assert_eq!(profile.replace(level("Ann", 4)).unwrap_err().reason(), Reason::Signed);
        assert_eq!(profile.replace(Profile::named("Bo").into()), Ok(true));
        assert_eq!(profile.shown(), &level("Bo", 3));
    }
}
