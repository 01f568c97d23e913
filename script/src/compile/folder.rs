//! A game's folder, which is all that its scripts can import from.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

/// The largest file that is read.
const FILE_BYTES: u64 = 1 << 20;

/// Files in it are named by their real path from the folder, with a slash first.
pub struct Folder {
    root: PathBuf,
    /// The folder as the user has named it, for messages.
    shown: PathBuf,
}

impl Folder {
    pub fn open(path: &Path) -> std::io::Result<Self> {
        Ok(Self { root: Path::new(".").join(path).canonicalize()?, shown: path.into() })
    }

    /// The name of a file, if it exists and no `..` or link leads it out of the folder.
    pub fn name_of(&self, file: &Path) -> Option<String> {
        let real = file.canonicalize().ok().filter(|real| real.is_file())?;
        Some(format!("/{}", real.strip_prefix(&self.root).ok()?.to_str()?))
    }

    /// The path by which the user knows a file.
    pub fn path(&self, name: &str) -> PathBuf {
        self.shown.join(name.trim_start_matches('/'))
    }

    /// Finds the file that the file `importer` means by a relative `import`. As in TypeScript, the
    /// ending may be left out, or be `.js` for `.ts`.
    pub fn resolve(&self, importer: &str, import: &str) -> Result<String, String> {
        let outside = || format!("cannot import {import:?}, which is outside the game's folder");
        let mut path = PathBuf::from(&importer[1..]);
        path.pop();
        for part in Path::new(import).components() {
            match part {
                Component::Normal(name) => path.push(name),
                Component::CurDir => {}
                Component::ParentDir if path.pop() => {}
                _ => return Err(outside()),
            }
        }
        let path = self.root.join(path).to_string_lossy().into_owned();
        let as_typescript = path.strip_suffix(".js").map(|stem| format!("{stem}.ts"));
        let endings =
            ["", ".ts", ".js", "/index.ts", "/index.js"].map(|end| format!("{path}{end}"));
        let found = as_typescript.into_iter().chain(endings).find(|file| Path::new(file).is_file());
        let found =
            found.ok_or_else(|| format!("cannot import {import:?}: there is no such file"))?;
        self.name_of(found.as_ref()).ok_or_else(outside)
    }

    /// Reads a file that is in UTF-8, or in UTF-16 with a byte order mark.
    pub fn read(&self, name: &str) -> Result<String, String> {
        let mut bytes = Vec::new();
        std::fs::File::open(self.root.join(&name[1..]))
            .and_then(|file| file.take(FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| error.to_string())?;
        match encoding_rs::UTF_8.decode(&bytes) {
            _ if bytes.len() as u64 > FILE_BYTES => Err("a script's file has at most 1 MiB".into()),
            (_, _, true) => Err("this is not UTF-8 text; save it as UTF-8".into()),
            (text, ..) => Ok(text.into_owned()),
        }
    }
}
