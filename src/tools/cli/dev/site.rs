//! What `tickshard dev` gives a browser: the game's files, and word of its changes and its errors.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::Config;
use crate::config::ScriptVersions;
use crate::tools::game_files::is_foreign;

pub const JAVASCRIPT: &str = "text/javascript; charset=utf-8";
/// Only files of these types are served, which keeps the config and its keys out of the browser.
const TYPES: [(&str, &str); 21] = [
    ("html", "text/html; charset=utf-8"),
    ("css", "text/css; charset=utf-8"),
    ("js", JAVASCRIPT),
    ("mjs", JAVASCRIPT),
    ("json", "application/json"),
    ("tmj", "application/json"),
    ("tsj", "application/json"),
    ("tmx", "application/xml"),
    ("obj", "text/plain"),
    ("gltf", "model/gltf+json"),
    ("glb", "model/gltf-binary"),
    ("wasm", "application/wasm"),
    ("svg", "image/svg+xml"),
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("webp", "image/webp"),
    ("gif", "image/gif"),
    ("mp3", "audio/mpeg"),
    ("ogg", "audio/ogg"),
    ("wav", "audio/wav"),
    ("woff2", "font/woff2"),
];

pub struct Site {
    folder: PathBuf,
    /// Lets a page tell this process from an earlier one.
    process: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    data: PathBuf,
    /// There is none until the game has been sound once.
    server: Option<(SocketAddr, ScriptVersions)>,
    server_problem: Option<String>,
    /// Counts the saves.
    version: u64,
    /// Each file that a page has asked for.
    served: BTreeMap<PathBuf, Served>,
}

#[derive(Default)]
struct Served {
    /// The save that changed it last.
    version: u64,
    is_compiled: bool,
    problem: Option<String>,
}

impl Site {
    pub fn new(folder: &Path, data: &Path) -> Self {
        let state = State { data: data.into(), ..State::default() };
        Self { folder: folder.into(), process: fastrand::u32(..), state: state.into() }
    }

    pub fn set_server(&self, listen: SocketAddr, config: &Config) {
        let mut state = self.state();
        (state.server, state.data) =
            (Some((listen, config.script_versions.clone())), config.data.clone());
    }

    pub fn set_server_problem(&self, problem: Option<String>) {
        self.state().server_problem = problem;
    }

    /// Compiles what has changed of the page at once, so that no page swaps in a broken file.
    pub fn note_changes<'a>(&self, changed: impl Iterator<Item = &'a PathBuf>) {
        let state = &mut *self.state();
        state.version += 1;
        for path in changed {
            state.served.entry(path.clone()).and_modify(|served| served.version = state.version);
        }
        // A file that is gone matters only to those that import it, and they say so.
        for (path, served) in state.served.iter_mut().filter(|(_, served)| served.is_compiled) {
            if served.version == state.version || served.problem.is_some() {
                served.problem =
                    self.compile(path).err().filter(|_| self.folder.join(path).exists());
            }
        }
    }

    /// What `reloader.js` polls.
    pub fn status(&self) -> Value {
        let state = self.state();
        let scripts = state.server.iter().flat_map(|(_, versions)| versions.statuses());
        let failures = scripts.filter(|script| script.is_current).flat_map(|script| {
            let advice = |why| format!("{why}\nUndo that, or start `tickshard dev` again.");
            script.usage.first_failure.into_iter().chain(script.usage.first_refusal.map(advice))
        });
        let of_page = state.served.values().filter_map(|served| served.problem.as_ref());
        let files = state
            .served
            .iter()
            .map(|(path, served)| (path.to_string_lossy().into(), served.version.into()));
        json!({
            "run": self.run(&state),
            "version": state.version,
            "files": Value::Object(files.collect()),
            "problems": Vec::from_iter(state.server_problem.iter().chain(of_page)),
            "failures": Vec::from_iter(failures),
        })
    }

    /// Returns a file's type and its bytes, or `None` if it is not there or is not for a browser.
    pub fn file(&self, name: &str, wants_module: bool) -> Option<(&'static str, Vec<u8>)> {
        let path = Path::new(name);
        let real = self.folder.join(path).canonicalize().ok()?;
        let is_in = |folder: &Path| {
            Path::new(".").join(folder).canonicalize().is_ok_and(|folder| real.starts_with(folder))
        };
        if name.split('/').any(is_foreign) || !is_in(&self.folder) || is_in(&self.state().data) {
            return None;
        }
        let ending = real.extension()?.to_str()?.to_lowercase();
        if ending == "ts" || ending == "mts" || ending == "json" && wants_module {
            let compiled = self.compile(path);
            let mut state = self.state();
            let served = state.served.entry(path.into()).or_default();
            (served.is_compiled, served.problem) = (true, compiled.as_ref().err().cloned());
            let code = compiled.unwrap_or_else(|problem| {
                format!("throw new SyntaxError({});", Value::from(problem))
            });
            return Some((JAVASCRIPT, code.into()));
        }
        let (_, content_type) = TYPES.iter().find(|(known, _)| *known == ending)?;
        let bytes = std::fs::read(real).ok()?;
        self.state().served.entry(path.into()).or_default();
        Some((
            content_type,
            if ending == "html" {
                self.with_head(&String::from_utf8_lossy(&bytes)).into()
            } else {
                bytes
            },
        ))
    }

    /// Puts what the page needs of this command before all else in it, but for its doctype.
    fn with_head(&self, html: &str) -> String {
        let state = self.state();
        let server = state.server.as_ref().map(|(listen, _)| {
            format!(r#"<meta name="tickshard-server" content="ws://{listen}">"#)
        });
        let head = format!(
            r#"{}<script type="importmap">{{"imports":{{"@tickshard/client":"/@tickshard/client.js"}}}}</script><script src="/@tickshard/reloader.js" data-run="{}" data-version="{}"></script>"#,
            server.unwrap_or_default(),
            self.run(&state),
            state.version,
        );
        let doctype = html
            .to_ascii_lowercase()
            .find("<!doctype")
            .and_then(|start| Some(start + html[start..].find('>')? + 1));
        let (before, after) = html.split_at(doctype.unwrap_or(0));
        format!("{before}{head}{after}")
    }

    /// A page starts afresh when this changes, since it then has another server.
    fn run(&self, state: &State) -> String {
        format!("{}-{}", self.process, state.server.is_some())
    }

    fn compile(&self, path: &Path) -> Result<String, String> {
        tickshard_script::for_browser(&self.folder, path).map_err(|problem| problem.to_string())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics with this lock")
    }
}
