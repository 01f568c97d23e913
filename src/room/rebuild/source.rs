//! Finds the scripts that rooms' logs name. Most rooms have the same few, so each is compiled once.

use std::sync::Arc;

use prost::Message;
use tickshard_proto::wire::{self, room_record::Body};
use tickshard_script::{Kind, Script};

#[derive(Default)]
pub struct RulesSource {
    /// The pieces of the script whose name is to come.
    pieces: Vec<u8>,
    compiled: Vec<Arc<Script>>,
}

impl RulesSource {
    /// Drops what a room that could not be rebuilt has left.
    pub fn forget_pieces(&mut self) {
        self.pieces.clear();
    }

    /// Why a room cannot go on without these rules.
    pub(crate) fn lacks(name: &str, version: &str) -> String {
        format!("this program lacks version {version:?} of the rules {name:?}")
    }

    pub(crate) fn add_piece(&mut self, piece: &wire::ScriptPiece) {
        self.pieces.extend_from_slice(&piece.bytes);
    }

    /// Takes the records of a script, and returns the last, which names it.
    pub(crate) fn add_records(&mut self, mut records: &[u8]) -> Option<wire::ScriptName> {
        loop {
            match wire::RoomRecord::decode_length_delimited(&mut records).ok()?.body? {
                Body::ScriptPiece(piece) => self.add_piece(&piece),
                Body::Script(name) => return Some(name),
                _ => return None,
            }
        }
    }

    /// Returns the script whose pieces have come. It is most often the `configured` one.
    pub(crate) fn take_script(
        &mut self,
        name: &wire::ScriptName,
        configured: Option<&Arc<Script>>,
        kind: Kind,
    ) -> Result<Arc<Script>, String> {
        let pieces = std::mem::take(&mut self.pieces);
        let known =
            configured.into_iter().chain(&self.compiled).find(|script| script.has_name(name));
        let script = match known.cloned() {
            Some(script) => script,
            None => {
                let script = Arc::new(Script::from_log(pieces, name)?);
                self.compiled.push(script.clone());
                script
            }
        };
        (script.kind() == kind).then_some(script).ok_or("its script is of another kind".into())
    }
}
