//! Reads a script and all that it imports from a game's folder, as one bundle of JavaScript.

mod folder;
mod nesting;
pub(crate) mod typescript;
mod variables;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tickshard_proto::wire::{ScriptBundle, ScriptModule};

pub(crate) use folder::Folder;
use typescript::{JavaScript, Target, transpile};

use crate::program::api_module;

const MAX_FILES: usize = 1000;
/// The most JavaScript in a script, with all that it imports.
pub(crate) const BUNDLE_BYTES: usize = 4 << 20;
/// The parser and its passes recurse. This is enough for all that `nesting` lets through.
const STACK_BYTES: usize = 512 << 20;

/// Something wrong in a script, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Problem {
    pub file: PathBuf,
    /// This counts from 1.
    pub line: Option<usize>,
    pub message: String,
}

impl Problem {
    pub(crate) fn new(file: impl Into<PathBuf>, message: impl fmt::Display) -> Self {
        Self { file: file.into(), line: None, message: message.to_string() }
    }

    /// Locates a script's failure by the first line of its stack, or else in the module `main`.
    pub(crate) fn of_failure(main: &str, failure: &str) -> Self {
        let message = failure.split("\n    in ").next().unwrap_or(failure);
        let site = message.lines().find_map(|line| line.strip_prefix("    at ")).and_then(|site| {
            let (file, line) = site.rsplit(" (").next()?.trim_end_matches(')').rsplit_once(':')?;
            Some((file, line.parse().ok()))
        });
        let (file, line) = site.unwrap_or((main, None));
        Self { line, ..Self::new(file, message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file.display(), self.message)
    }
}

impl std::error::Error for Problem {}

/// Does `work` on a thread that has the stack for it. The watchdog's timer ends with that thread,
/// so the caller's own system calls are never interrupted.
pub(crate) fn off_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("scripts".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn_scoped(scope, work).expect("a thread starts");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Finds `file`, which is relative to the `game`'s folder. A file elsewhere has its own folder.
pub(crate) fn locate(game: &Path, file: &Path) -> Result<(Folder, String), Problem> {
    let path = game.join(file);
    let open = |folder: &Path| {
        let folder = Folder::open(folder).ok()?;
        folder.name_of(&path).map(|name| (folder, name))
    };
    let real = path.canonicalize().map_err(|error| Problem::new(&path, error))?;
    open(game)
        .or_else(|| open(real.parent()?))
        .ok_or_else(|| Problem::new(&path, "it is not a file"))
}

/// Bundles the file `main` of a folder. Only a test may import the trials.
pub(crate) fn bundle(
    folder: &Folder,
    main: String,
    is_test: bool,
) -> Result<ScriptBundle, Problem> {
    let (mut seen, mut waiting) = (BTreeSet::from([main.clone()]), vec![main]);
    let (mut bundle, mut bytes) = (ScriptBundle::default(), 0);
    while let Some(path) = waiting.pop() {
        let mut resolve = |import: &str| match api_module(import, is_test) {
            Some(module) => Ok(module.into()),
            None if import.starts_with(['.', '/']) => {
                let name = folder.resolve(&path, import)?;
                waiting.extend(seen.insert(name.clone()).then(|| name.clone()));
                Ok(name)
            }
            None => Err(format!(
                "cannot import {import:?}: rules import 'tickshard' and the game's own files, as in './units.ts'"
            )),
        };
        let JavaScript { mut code, lines, declared, variables } =
            read(folder, &path, Target::Sandbox, &mut resolve)?;
        if !declared.is_empty() {
            code += &format!("$declare({}, {{ {} }});\n", Value::from(&*path), declared.join(", "));
        }
        if !variables.is_empty() {
            code += &format!("$keep([{}]);\n", variables.join(", "));
        }
        bytes += code.len();
        if bytes > BUNDLE_BYTES || seen.len() > MAX_FILES {
            let problem =
                format!("with its imports, a script has at most {MAX_FILES} files and 4 MiB");
            return Err(Problem::new(folder.path(&path), problem));
        }
        bundle.modules.push(ScriptModule { path, code, lines });
    }
    Ok(bundle)
}

/// Turns a file of a game's page into a module for the browser. Its imports of the game's own files
/// are spelled out and stay relative, and the page's import map has to say what any others mean.
pub fn for_browser(game: &Path, file: &Path) -> Result<String, Problem> {
    let (folder, path) = locate(game, file)?;
    let to_root = match path.matches('/').count() {
        1 => ".".into(),
        depth => vec![".."; depth - 1].join("/"),
    };
    let mut resolve = |import: &str| match import.starts_with('.') {
        true => folder.resolve(&path, import).map(|name| match name.ends_with(".json") {
            true => format!("{to_root}{name}?module"),
            false => format!("{to_root}{name}"),
        }),
        false => Ok(import.into()),
    };
    off_thread(|| read(&folder, &path, Target::Browser, &mut resolve)).map(|module| module.code)
}

fn read(
    folder: &Folder,
    path: &str,
    target: Target,
    resolve: &mut dyn FnMut(&str) -> Result<String, String>,
) -> Result<JavaScript, Problem> {
    let at = |line, message| Problem { file: folder.path(path), line, message };
    let source = || folder.read(path).map_err(|problem| at(None, problem));
    match path.rsplit('.').next() {
        Some("ts" | "mts" | "js" | "mjs") => transpile(path, &source()?, target, resolve)
            .map_err(|(line, message)| at(Some(line), message)),
        Some("json") => {
            let source = source()?;
            serde_json::from_str::<Value>(&source)
                .map_err(|error| at(Some(error.line()), error.to_string()))?;
            let code = format!("export default JSON.parse({});\n", Value::from(source));
            Ok(JavaScript { code, lines: Vec::new(), declared: Vec::new(), variables: Vec::new() })
        }
        _ => Err(at(None, "expected a file that ends in .ts, .js or .json".into())),
    }
}
