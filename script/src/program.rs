//! A bundle as bytecode, which each room's engine reads, together with the modules of our own API.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;
use tickshard_proto::wire::ScriptBundle;

use crate::compile::Problem;
use crate::compile::typescript::{Target, transpile};
use crate::data::Data;
use crate::vm::Compiler;

macro_rules! api {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../api/", $name)))),*] };
}

/// The name and the source of each file behind the imports `tickshard` and `tickshard/test`. An
/// editor takes its types from the same files.
pub const API: &[(&str, &str)] = api![
    "arena.ts",
    "assert.ts",
    "characters.ts",
    "entity.ts",
    "fields.ts",
    "globals.ts",
    "host.ts",
    "index.ts",
    "inspect.ts",
    "lockstep.ts",
    "map.ts",
    "names.ts",
    "place.ts",
    "runtime.ts",
    "scene.ts",
    "snapshot.ts",
    "checkpoint.ts",
    "test.ts",
    "timers.ts",
    "values.ts"
];

/// The module that runs before all others.
pub const RUNTIME: &str = "tickshard:runtime.ts";
/// The module that imports a bundle's first, and hands its exports to the runtime.
const MAIN: &str = "tickshard:main";

static API_BYTECODE: LazyLock<BTreeMap<String, Vec<u8>>> = LazyLock::new(|| {
    let compiler = Compiler::new();
    let compile = |&(file, source): &(&str, &str)| {
        let name = format!("tickshard:{file}");
        let mut resolve = |import: &str| Ok(import.replace("./", "tickshard:"));
        let module =
            transpile(file, source, Target::Sandbox, &mut resolve).expect("the API parses");
        let bytecode = compiler.compile(&name, &module.code).expect("the API compiles");
        (name, bytecode)
    };
    API.iter().map(compile).collect()
});

/// The module that an import of our API means. Stored replays have these names.
pub fn api_module(import: &str, is_test: bool) -> Option<&'static str> {
    match import {
        "tickshard" => Some("tickshard:index.ts"),
        "tickshard/test" if is_test => Some("tickshard:test.ts"),
        _ => None,
    }
}

struct Module {
    bytecode: Vec<u8>,
    lines: Vec<u32>,
}

pub struct Program {
    modules: BTreeMap<String, Module>,
}

impl Program {
    /// A problem has the name of its module as its file.
    pub fn compile(bundle: ScriptBundle) -> Result<Self, Problem> {
        LazyLock::force(&API_BYTECODE);
        let first = Value::from(bundle.modules.first().map_or("", |module| &module.path));
        let main = format!(
            "import * as main from {first}; import {{ setMain }} from '{RUNTIME}'; setMain(main);"
        );
        let own = bundle.modules.into_iter().map(|module| (module.path, module.code, module.lines));
        let (compiler, mut modules) = (Compiler::new(), BTreeMap::new());
        for (path, code, lines) in own.chain([(MAIN.into(), main, Vec::new())]) {
            match compiler.compile(&path, &code) {
                Ok(bytecode) => modules.insert(path, Module { bytecode, lines }),
                Err((message, place)) => {
                    return Err(Problem {
                        file: path.into(),
                        line: Some(source_line(&lines, place)),
                        message,
                    });
                }
            };
        }
        Ok(Self { modules })
    }

    pub fn main(&self) -> &str {
        MAIN
    }

    pub fn bytecode(&self, name: &str) -> Option<&[u8]> {
        let own = self.modules.get(name).map(|module| &module.bytecode);
        own.or_else(|| API_BYTECODE.get(name)).map(Vec::as_slice)
    }

    /// Writes a line for each call site that is in the game's own files.
    pub fn trace(&self, sites: Vec<Data>) -> String {
        let line = |mut site: Data| {
            let path: String = site.property("file").ok()?;
            let (module, file) = (self.modules.get(&path)?, path.strip_prefix('/')?);
            let place = [site.property("line").ok()?, site.property("column").ok()?];
            let line = source_line(&module.lines, place);
            Some(match site.property::<String>("name").ok().filter(|name| !name.is_empty()) {
                Some(name) => format!("    at {name} ({file}:{line})"),
                None => format!("    at {file}:{line}"),
            })
        };
        Vec::from_iter(sites.into_iter().filter_map(line)).join("\n")
    }
}

/// Finds the line of the source for a line and a column of the JavaScript. All count from 1.
fn source_line(lines: &[u32], place: [u32; 2]) -> usize {
    let (places, wanted) = (lines.as_chunks::<3>().0, place.map(|at| at.saturating_sub(1)));
    let after = places.partition_point(|&[line, column, _]| [line, column] <= wanted);
    // A place in the indentation belongs to the first token of its line.
    let is_indent = places.get(after).is_some_and(|next| next[0] == wanted[0]) && wanted[1] == 0;
    places
        .get(if is_indent { after } else { after.saturating_sub(1) })
        .map_or(1, |place| place[2] as usize + 1)
}
