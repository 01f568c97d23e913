//! The code of a private room or of a team, which players read aloud and type.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tickshard_proto::wire::{Reason, Refusal};

/// Crockford's base 32, which has no two characters that look alike.
const ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const CHARACTERS: usize = 8;

/// Forty random bits, written as in `K7QM-4TX0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Code(u64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a code has 8 letters and digits, as in K7QM-4TX0")]
pub struct BadCode;

/// To a player who has mistyped it, this is just another code that leads nowhere.
impl From<BadCode> for Refusal {
    fn from(error: BadCode) -> Self {
        Self::new(Reason::NotFound, error.to_string())
    }
}

impl Code {
    pub fn new(random: [u8; 5]) -> Self {
        Self(random.into_iter().fold(0, |bits, byte| bits << 8 | u64::from(byte)))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for index in (0..CHARACTERS).rev() {
            let hyphen = if index == CHARACTERS / 2 { "-" } else { "" };
            write!(out, "{}{hyphen}", ALPHABET[(self.0 >> (5 * index)) as usize % 32] as char)?;
        }
        Ok(())
    }
}

/// Only letters and digits count, in any case. `O` is read as `0`, and `I` and `L` as `1`.
impl FromStr for Code {
    type Err = BadCode;

    fn from_str(text: &str) -> Result<Self, BadCode> {
        let typed = || text.chars().filter(|character| character.is_alphanumeric());
        let digit = |character: char| {
            let meant = match character.to_ascii_uppercase() {
                'O' => '0',
                'I' | 'L' => '1',
                other => other,
            };
            ALPHABET.iter().position(|&known| char::from(known) == meant)
        };
        let bits = typed().try_fold(0, |bits, next| Some(bits << 5 | digit(next)? as u64));
        bits.filter(|_| typed().count() == CHARACTERS).map(Self).ok_or(BadCode)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_the_same_however_it_is_typed() {
        let code: Code = "K7QM-1TX0".parse().unwrap();
        assert_eq!(code.to_string(), "K7QM-1TX0");
        for typed in ["k7qm ltxo", " K7QMITXO\n", "k7qm–1tx0", "K7 QM\u{a0}1T X0"] {
            assert_eq!(typed.parse(), Ok(code), "{typed}");
        }
        for typed in ["", "K7QM-1TX", "K7QM-1TX00", "K7QM-1TXU", "К7QM-1TX0", &"Z".repeat(99)] {
            assert_eq!(typed.parse::<Code>(), Err(BadCode), "{typed}");
        }
        assert_eq!(Code::new([0xff; 5]).to_string(), "ZZZZ-ZZZZ");
    }
}
