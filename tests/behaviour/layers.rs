//! Which module may use which, and which may touch the system.

use std::path::{Path, PathBuf};

/// From the bottom up: a module uses only those before it, so there is no cycle.
const LAYERS: &str = "entropy timing stats spatial text error config machine scene rules demo stream room \
                      channel ticket shard world replays store runtime control server load sim cli";
/// State machines: what they do follows from their input and the time that they are given.
const PURE: &str = "spatial scene rules demo stream room channel shard world";
const IMPURE: &str = "Instant::now SystemTime thread::spawn thread::sleep std::fs TcpStream UdpSocket \
                      Mutex RwLock tokio rustix libc crate::machine std::{";
/// What the order would allow, and the design does not.
const APART: [(&str, &str); 4] =
    [("world", "shard"), ("room", "scene"), ("store", "shard"), ("control", "shard")];

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|&it| it == "rs").map(|_| path.into())),
    }
}

/// Each file under `src`, as its module, its path, and its code without comments and unit tests.
fn sources() -> Vec<(String, PathBuf, String)> {
    let source = |path: PathBuf| {
        let module = Path::new(path.iter().nth(1)?).file_stem()?.to_str()?.to_owned();
        let text = std::fs::read_to_string(&path).unwrap();
        let lines = text.split("#[cfg(test)]\nmod tests {").next()?.lines();
        let code = Vec::from_iter(lines.filter(|it| !it.trim_start().starts_with("//"))).join("\n");
        let is_test = path.to_str()?.contains("/tests");
        (!is_test && module != "lib" && module != "main").then_some((module, path, code))
    };
    files("src".as_ref()).into_iter().filter_map(source).collect()
}

/// The modules that follow `crate::`, alone or in braces.
fn used(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(|path| match path.trim().split(|it: char| !it.is_alphanumeric()).next().unwrap() {
        "Config" => "config",
        "Error" => "error",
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
    for (module, path, code) in sources() {
        // A path that climbs out of its module would get past this test.
        let depth = path.iter().count() - 1 - usize::from(path.ends_with("mod.rs"));
        assert!(!code.contains(&"super::".repeat(depth)), "{} must say `crate::`", path.display());
        for other in used(&code) {
            let is_allowed = height(other) <= height(&module) && !APART.contains(&(&module, other));
            assert!(is_allowed, "{} uses `{other}`", path.display());
            uses += 1;
        }
    }
    assert!(uses > 300, "only {uses} uses were found");
}

#[test]
fn the_state_machines_have_no_socket_file_thread_lock_or_clock() {
    for pure in PURE.split_whitespace() {
        let files = Vec::from_iter(sources().into_iter().filter(|it| it.0 == pure));
        assert!(!files.is_empty(), "there is no module `{pure}`");
        for (_, path, code) in files {
            let found = IMPURE.split_whitespace().find(|word| code.contains(word));
            assert_eq!(found, None, "in {}", path.display());
        }
    }
}
