//! One version of a script, ready for any number of rooms to run.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use prost::Message;
use tickshard_proto::framing;
use tickshard_proto::wire::{self, room_record::Body};

use crate::compile::{self, Problem, off_thread};
use crate::cost::{Cost, Usage};
use crate::definition::{Definition, Kind};
use crate::instance::Started;
use crate::program::Program;
use crate::vm::Limits;

/// A replay has a script in pieces of this size.
const PIECE_BYTES: usize = 64 * 1024;

/// A script with all that it imports, which has compiled and whose first lines have run.
pub struct Script {
    name: String,
    hash: String,
    replay_records: Bytes,
    pub(crate) limits: Limits,
    pub(crate) program: Arc<Program>,
    pub(crate) definition: Arc<Definition>,
    pub(crate) cost: Arc<Cost>,
}

impl Script {
    /// Reads a `file`, whose path is relative to the `game`'s folder.
    pub fn load(game: &Path, file: &Path, limits: Limits) -> Result<Self, Problem> {
        let (folder, main) = compile::locate(game, file)?;
        off_thread(|| {
            let bundle = compile::bundle(&folder, main, false)?;
            Self::build(bundle.encode_to_vec().into(), bundle, limits).map_err(|problem| Problem {
                file: folder.path(&problem.file.to_string_lossy()),
                ..problem
            })
        })
    }

    /// Makes a script again from the `packed` pieces and the record that a replay has of it.
    pub fn from_replay(packed: Vec<u8>, record: &wire::ScriptName) -> Result<Self, String> {
        Self::unpack(packed, record, true)
    }

    /// The same, for a room that is to go on with it.
    pub fn from_log(packed: Vec<u8>, record: &wire::ScriptName) -> Result<Self, String> {
        Self::unpack(packed, record, false)
    }

    /// Whether `record` names this code, with these budgets.
    pub fn has_name(&self, record: &wire::ScriptName) -> bool {
        (&self.hash, self.limits.steps, self.limits.memory_mib)
            == (&record.hash, record.steps, record.memory_mib)
    }

    fn unpack(packed: Vec<u8>, record: &wire::ScriptName, is_replay: bool) -> Result<Self, String> {
        let limits = Limits { steps: record.steps, memory_mib: record.memory_mib, is_replay };
        let is_sound = hash(&packed) == record.hash
            && limits.steps <= Limits::MOST_STEPS
            && (1..=Limits::MOST_MEMORY_MIB).contains(&limits.memory_mib);
        let bundle = wire::ScriptBundle::decode(&packed[..]).ok().filter(|_| is_sound);
        let bundle = bundle.ok_or("the replay does not have its whole script")?;
        off_thread(|| Self::build(packed.into(), bundle, limits))
            .map_err(|problem| problem.to_string())
    }

    /// A problem has the name of its module as its file.
    fn build(packed: Bytes, bundle: wire::ScriptBundle, limits: Limits) -> Result<Self, Problem> {
        let main = bundle.modules.first().map(|module| module.path.clone()).unwrap_or_default();
        let program = Arc::new(Program::compile(bundle)?);
        let definition =
            Started::new(&program, limits, 0).and_then(|mut started| started.describe());
        let definition = definition.map_err(|failure| Problem::of_failure(&main, &failure))?;

        let (hash, mut records) = (hash(&packed), Vec::new());
        let pieces = packed.chunks(PIECE_BYTES).map(|piece| packed.slice_ref(piece));
        let name = wire::ScriptName {
            hash: hash.clone(),
            steps: limits.steps,
            memory_mib: limits.memory_mib,
        };
        for body in pieces
            .map(|bytes| Body::ScriptPiece(wire::ScriptPiece { bytes }))
            .chain([Body::Script(name)])
        {
            framing::put(&mut records, &wire::RoomRecord { body: Some(body) });
        }
        Ok(Self {
            name: main.trim_start_matches('/').into(),
            hash,
            replay_records: records.into(),
            limits,
            program,
            definition: Arc::new(definition),
            cost: Arc::default(),
        })
    }

    /// The path of its first file, from the game's folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The SHA-256 of its code, in hexadecimal. This is its version.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// Whether the two are the same code, with the same budgets.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.hash, self.limits) == (&other.hash, other.limits)
    }

    /// What it is the rules of.
    pub fn kind(&self) -> Kind {
        self.definition.kind
    }

    /// The records in which a replay keeps it.
    pub fn replay_records(&self) -> &Bytes {
        &self.replay_records
    }

    /// What its rooms and scenes use.
    pub fn usage(&self) -> Usage {
        self.cost.usage()
    }
}

fn hash(packed: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, packed);
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
