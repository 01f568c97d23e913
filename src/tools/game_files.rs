//! Finds the files of a game's folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// No game has more entries than this, so a folder such as a home is not read to its end.
const MOST_ENTRIES: usize = 20_000;

/// Each file by its path from the folder, with the time and the size that tell of a change.
pub type GameFiles = BTreeMap<PathBuf, (SystemTime, u64)>;

/// Whether a file or a folder of this name belongs to a tool, and not to the game.
pub fn is_foreign(name: &str) -> bool {
    name.starts_with('.') || ["node_modules", "target"].contains(&name)
}

/// Lists all of `folder` but the server's `data` folder. What cannot be read is left out.
pub fn list(folder: &Path, data: &Path) -> GameFiles {
    let (mut files, mut waiting, mut budget) =
        (GameFiles::new(), vec![PathBuf::new()], MOST_ENTRIES);
    let data = data.canonicalize().ok();
    while let Some(inner) = waiting.pop() {
        let path = Path::new(".").join(folder).join(&inner);
        let entries = path.read_dir().ok().filter(|_| path.canonicalize().ok() != data);
        for entry in entries.into_iter().flatten().flatten().take(budget) {
            budget -= 1;
            match entry.metadata() {
                _ if is_foreign(&entry.file_name().to_string_lossy()) => {}
                Ok(about) if about.is_dir() => waiting.push(inner.join(entry.file_name())),
                Ok(about) => {
                    let changed = about.modified().unwrap_or(SystemTime::UNIX_EPOCH);
                    files.insert(inner.join(entry.file_name()), (changed, about.len()));
                }
                Err(_) => {}
            }
        }
    }
    files
}
