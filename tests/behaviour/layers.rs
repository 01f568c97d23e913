//! Which module may use which, and which may touch the system.

use std::path::{Path, PathBuf};

/// From the bottom up. A module uses only those before it, so there is no cycle.
const LAYERS: &str = "base config rules net scene room messages shard world store runtime control \
                      server tools harness";
/// The state machines. What they do follows from their input and from the time that they are given.
const PURE: &str = "space/src rules/src src/net src/scene src/room src/messages.rs src/shard src/world \
                    src/tools/demo";
const IMPURE: &str = "Instant::now SystemTime thread::spawn thread::sleep std::fs TcpStream UdpSocket \
                      Mutex RwLock tokio rustix libc std::{";
/// What the order would allow, and the design does not.
const APART: [(&str, &str); 7] = [
    ("net", "rules"),
    ("scene", "net"),
    ("room", "scene"),
    ("world", "shard"),
    ("world", "net"),
    ("store", "shard"),
    ("control", "shard"),
];

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|&it| it == "rs").map(|_| path.into())),
    }
}

/// Each Rust file under `root` that is no test, with its code less comments and unit tests.
fn sources(root: &str) -> Vec<(PathBuf, String)> {
    let source = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next()?.lines();
        let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//")));
        (!path.to_str()?.contains("/tests")).then_some((path, code.join("\n")))
    };
    files(root.as_ref()).into_iter().filter_map(source).collect()
}

/// The modules that follow `crate::`, alone or in braces.
fn used(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(|path| match path.trim().split(|it: char| !it.is_alphanumeric()).next().unwrap() {
        "Config" => "config",
        "Error" | "ErrorKind" => "base",
        "Server" => "server",
        module => module,
    })
}

#[test]
fn a_module_uses_only_those_below_it() {
    let height = |module: &str| {
        let found = LAYERS.split_whitespace().position(|it| it == module);
        found.unwrap_or_else(|| panic!("give `{module}` its place among the layers"))
    };
    let mut uses = 0;
    for (path, code) in sources("src") {
        let module = Path::new(path.iter().nth(1).unwrap()).file_stem().unwrap().to_str().unwrap();
        if module == "lib" || module == "main" {
            continue;
        }
        // A path that climbs out of its module would get past this test.
        let depth = path.iter().count() - 1 - usize::from(path.ends_with("mod.rs"));
        assert!(!code.contains(&"super::".repeat(depth)), "{} must say `crate::`", path.display());
        for other in used(&code) {
            let is_allowed = height(other) <= height(module) && !APART.contains(&(module, other));
            assert!(is_allowed, "{} uses `{other}`", path.display());
            uses += 1;
        }
    }
    assert!(uses > 300, "only {uses} uses were found");
}

#[test]
fn the_state_machines_have_no_socket_file_thread_lock_or_clock() {
    for pure in PURE.split_whitespace() {
        let files = sources(pure);
        assert!(!files.is_empty(), "there is no module `{pure}`");
        for (path, code) in files {
            let found = IMPURE.split_whitespace().find(|word| code.contains(word));
            assert_eq!(found, None, "in {}", path.display());
        }
    }
}

/// A type whose methods are spread over files is one large type that looks like several small ones.
#[test]
fn a_type_has_its_methods_in_one_file() {
    let mut checked = 0;
    for (path, code) in ["src", "rules/src", "space/src"].into_iter().flat_map(sources) {
        let types = code.lines().filter_map(|line| line.strip_prefix("impl ")?.strip_suffix(" {"));
        for name in types.filter(|name| !name.contains(' ')) {
            let name = name.split('<').next().unwrap();
            let is_declared_here = ["struct", "enum", "union", "type"]
                .iter()
                .any(|kind| code.contains(&format!("{kind} {name}")));
            assert!(
                is_declared_here,
                "{} has methods of `{name}`, which it does not declare",
                path.display()
            );
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} types with methods were found");
}
