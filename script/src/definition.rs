//! What a script's default export says of itself. It is read once, so that no shard has to.

use std::collections::BTreeSet;

use crate::arena::Declarations;
use crate::data::{Data, FromData};

/// What a script is the rules of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Arena,
    Scene,
    Lockstep,
}

impl Kind {
    const WORDS: [(&str, Self); 3] =
        [("arena", Self::Arena), ("scene", Self::Scene), ("lockstep", Self::Lockstep)];

    /// `arena`, `scene` or `lockstep`.
    pub fn word(self) -> &'static str {
        Self::WORDS[self as usize].0
    }
}

pub struct Definition {
    pub kind: Kind,
    /// The engine is not entered for a callback that is not among these.
    pub callbacks: BTreeSet<String>,
    pub declarations: Declarations,
}

impl FromData for Definition {
    fn from_data(mut data: Data) -> Result<Self, String> {
        Ok(Self {
            kind: data.property::<Data>("kind")?.word(&Kind::WORDS)?,
            callbacks: data.property::<Vec<String>>("callbacks")?.into_iter().collect(),
            declarations: data.property::<Data>("declarations")?.parse()?,
        })
    }
}
