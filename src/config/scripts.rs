//! The scripts that a config names, and the versions of them that a server has had.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use serde::Deserialize;
use tickshard_script::{Kind, Limits, Problem, Script, Usage};

use super::findings::Findings;
use super::reader::beside;
use super::value::within;
use crate::base::text::FileError;

/// The rules that a scene or a room type has: a script, or else those of this name in the program.
#[derive(Clone, Default)]
pub struct RulesChoice {
    pub name: String,
    pub script: Option<Arc<Script>>,
}

impl RulesChoice {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_lowercase(), script: None }
    }

    /// Takes the script of `other`, and returns it, if that is another version of this one.
    pub fn update_script(&mut self, other: &Self) -> Option<Arc<Script>> {
        let (own, new) = (self.script.as_mut()?, other.script.as_ref()?);
        let is_new = self.name == other.name && own.kind() == new.kind() && !own.is_same(new);
        is_new.then(|| own.clone_from(new)).map(|()| new.clone())
    }
}

impl From<Arc<Script>> for RulesChoice {
    fn from(script: Arc<Script>) -> Self {
        Self { name: script.name().into(), script: Some(script) }
    }
}

/// The `[scripts]` table.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScriptKeys {
    #[serde(deserialize_with = "within::<_, 100_000, { Limits::MOST_STEPS }>")]
    steps: u32,
    #[serde(deserialize_with = "within::<_, 1, { Limits::MOST_MEMORY_MIB }>")]
    memory_mib: u32,
}

impl ScriptKeys {
    pub fn limits(&self) -> Limits {
        Limits { steps: self.steps, memory_mib: self.memory_mib, ..Limits::default() }
    }
}

impl Default for ScriptKeys {
    fn default() -> Self {
        let Limits { steps, memory_mib, .. } = Limits::default();
        Self { steps, memory_mib }
    }
}

/// Every version that is still in use. A config shares this with its reloads, so a script that has
/// not changed stays the same value, and keeps its counts. No shard touches it.
#[derive(Clone, Default)]
pub struct ScriptVersions(Arc<Mutex<Versions>>);

#[derive(Default)]
struct Versions {
    all: Vec<Weak<Script>>,
    current: Vec<Arc<Script>>,
}

/// One version of a script, for the metrics and the console.
#[derive(Clone, Debug)]
pub struct ScriptStatus {
    pub name: String,
    pub hash: String,
    pub kind: Kind,
    /// New rooms and scenes get this version.
    pub is_current: bool,
    pub usage: Usage,
}

impl ScriptVersions {
    /// The current versions, and the earlier ones that still run, oldest first.
    pub fn statuses(&self) -> Vec<ScriptStatus> {
        let versions = self.lock();
        let status = |script: Arc<Script>| ScriptStatus {
            name: script.name().into(),
            hash: script.hash().into(),
            kind: script.kind(),
            is_current: versions.current.iter().any(|current| Arc::ptr_eq(current, &script)),
            usage: script.usage(),
        };
        let all = versions.all.iter().filter_map(Weak::upgrade).map(status);
        all.filter(|status| status.is_current || status.usage.running > 0).collect()
    }

    pub(super) fn set_current(&self, scripts: &[Arc<Script>]) {
        self.lock().current = scripts.into();
    }

    fn share(&self, script: Script) -> Arc<Script> {
        let all = &mut self.lock().all;
        all.retain(|known| known.strong_count() > 0);
        let same = all.iter().filter_map(Weak::upgrade).find(|known| known.is_same(&script));
        same.unwrap_or_else(|| {
            let script = Arc::new(script);
            all.push(Arc::downgrade(&script));
            script
        })
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, Versions> {
        self.0.lock().expect("nothing panics with this lock")
    }
}

/// Reads the scripts of one config as they are named.
pub struct ScriptReader {
    /// The game's folder is that of its config.
    folder: PathBuf,
    limits: Limits,
    versions: ScriptVersions,
    /// `None` is a script that is broken, which has been reported.
    by_file: BTreeMap<PathBuf, Option<Arc<Script>>>,
}

impl ScriptReader {
    pub fn new(config: &Path, limits: Limits, versions: ScriptVersions) -> Self {
        Self { folder: beside(config, Path::new("")), limits, versions, by_file: BTreeMap::new() }
    }

    /// Returns `None` for a script that is broken, and an error for one that is not there or is not
    /// of these `kinds`.
    pub fn find(
        &mut self,
        file: &str,
        kinds: &[Kind],
        findings: &mut Findings,
    ) -> Result<Option<Arc<Script>>, String> {
        // A table that was made on Windows may have backslashes in its paths.
        let file = PathBuf::from(file.trim().replace('\\', "/"));
        if !self.folder.join(&file).is_file() {
            return Err(format!("there is no file {:?}", self.folder.join(file)));
        }
        let script = self.by_file.entry(file).or_insert_with_key(|file| {
            let script = Script::load(&self.folder, file, self.limits).map_err(FileError::from);
            findings.keep(script).map(|script| self.versions.share(script))
        });
        match script {
            Some(script) if !kinds.contains(&script.kind()) => Err(match script.kind() {
                Kind::Scene => "this script is for a scene, and not for a room".into(),
                _ => "this script is for a room; a scene's has `defineScene`".into(),
            }),
            script => Ok(script.clone()),
        }
    }

    pub fn finish(self) -> Vec<Arc<Script>> {
        self.by_file.into_values().flatten().collect()
    }
}

impl From<Problem> for FileError {
    fn from(Problem { file, line, message }: Problem) -> Self {
        match line {
            Some(line) => Self::at_line(&file, line, message),
            None => Self::new(&file, message),
        }
    }
}
