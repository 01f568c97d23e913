//! Every input is a script: steps of a letter and some bytes. A mark stands between them, so that no
//! length is there for a mutation to spoil. A step whose letter means nothing is skipped.

use prost::Message;

const MARK: &[u8] = b"\xf5\n";
const MOST_STEPS: usize = 64;

#[derive(Clone, Default)]
pub struct Script(pub Vec<(u8, Vec<u8>)>);

impl Script {
    pub fn read(mut input: &[u8]) -> Self {
        let mut steps = Vec::new();
        while !input.is_empty() && steps.len() < MOST_STEPS {
            let end = input.windows(MARK.len()).position(|it| it == MARK).unwrap_or(input.len());
            steps.extend(input[..end].split_first().map(|(&letter, rest)| (letter, rest.into())));
            input = input.get(end + MARK.len()..).unwrap_or_default();
        }
        Self(steps)
    }

    pub fn write(&self) -> Vec<u8> {
        self.steps().flat_map(|(letter, bytes)| [&[letter], bytes, MARK].concat()).collect()
    }

    pub fn steps(&self) -> impl Iterator<Item = (u8, &[u8])> {
        self.0.iter().map(|(letter, bytes)| (*letter, &bytes[..]))
    }

    /// The bytes of the first step with this letter.
    pub fn find(&self, letter: u8) -> Option<&[u8]> {
        self.steps().find(|step| step.0 == letter).map(|step| step.1)
    }

    pub fn then(mut self, letter: u8, bytes: impl AsRef<[u8]>) -> Self {
        self.0.push((letter, bytes.as_ref().into()));
        self
    }

    pub fn message(self, letter: u8, message: &impl Message) -> Self {
        self.then(letter, message.encode_to_vec())
    }
}

/// A step's first byte, as a number or as flags.
pub fn first(bytes: &[u8]) -> u8 {
    bytes.first().copied().unwrap_or(0)
}

pub fn delimited(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    prost::encode_length_delimiter(bytes.len(), &mut out).unwrap();
    out.extend(bytes);
    out
}

/// A batch of one encoded message, in either direction.
pub fn batch(message: &[u8]) -> Vec<u8> {
    delimited(&[&[1 << 3 | 2], &delimited(message)[..]].concat())
}
