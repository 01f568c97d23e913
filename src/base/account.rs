//! The id by which a studio's backend knows a player, and how that relates to the player's number.
//!
//! Clients, shards and the world know a player by a 64-bit number. Most accounts that are written
//! in decimal are that number themselves. Every other account is given one by the store, from a
//! range that is kept for this. A decimal account within that range is given one too, so no two
//! accounts ever have the same.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tickshard_proto::PlayerId;

const ACCOUNT_BYTES: usize = 128;
/// The numbers that the store gives out. What users have stored depends on this range.
pub const GIVEN_NUMBERS: RangeInclusive<u64> = 0x5ACC_0000_0000_0000..=0x5ACC_FFFF_FFFF_FFFF;
/// Stands for an account that has no number yet. It is given to none.
pub const NOBODY: PlayerId = PlayerId(*GIVEN_NUMBERS.start());

/// Any text of 1 to 128 bytes.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(try_from = "String")]
#[schema(min_length = 1, max_length = 128, example = "42")]
pub struct Account(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a player's id, as a text of 1 to {ACCOUNT_BYTES} bytes")]
pub struct BadAccount;

impl Account {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The account's number, unless the store has to give it one. `007` is not the account `7`.
    pub fn own_number(&self) -> Option<PlayerId> {
        let number = self.0.parse().ok().filter(|number| !GIVEN_NUMBERS.contains(number));
        number.map(PlayerId).filter(|number| number.to_string() == self.0)
    }
}

impl TryFrom<String> for Account {
    type Error = BadAccount;

    fn try_from(text: String) -> Result<Self, BadAccount> {
        if (1..=ACCOUNT_BYTES).contains(&text.len()) { Ok(Self(text)) } else { Err(BadAccount) }
    }
}

impl FromStr for Account {
    type Err = BadAccount;

    fn from_str(text: &str) -> Result<Self, BadAccount> {
        text.to_owned().try_into()
    }
}

impl From<u64> for Account {
    fn from(number: u64) -> Self {
        Self(number.to_string())
    }
}

impl fmt::Display for Account {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

pub type Numbers = BTreeMap<Account, PlayerId>;

/// The accounts of some players who have been given their numbers.
#[derive(Clone, Default)]
pub struct Accounts(pub BTreeMap<PlayerId, Account>);

impl Accounts {
    /// A player's id as the backend is to get it.
    pub fn of(&self, player: PlayerId) -> String {
        self.0.get(&player).map_or_else(|| player.to_string(), Account::to_string)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_decimal_outside_the_given_range_is_its_own_number() {
        let number = |text: &str| text.parse::<Account>().unwrap().own_number();
        assert_eq!(number("0"), Some(PlayerId(0)));
        assert_eq!(number(&u64::MAX.to_string()), Some(PlayerId(u64::MAX)));
        for text in ["007", "+7", " 7", "7.0", "18446744073709551616", &NOBODY.to_string()] {
            assert_eq!(number(text), None, "{text}");
        }
        assert_eq!(
            ["", &"é".repeat(65)].map(str::parse::<Account>),
            [Err(BadAccount), Err(BadAccount)]
        );
    }
}
