//! Reading the text files that users write.

use std::path::Path;

/// A file that cannot be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FileError(pub String);

impl FileError {
    pub fn new(path: &Path, problem: impl std::fmt::Display) -> Self {
        Self(format!("{}: {problem}", path.display()))
    }

    pub fn at_line(path: &Path, line: usize, problem: impl std::fmt::Display) -> Self {
        Self(format!("{}, line {line}: {problem}", path.display()))
    }
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
pub fn read(path: &Path) -> Result<String, FileError> {
    let bytes = std::fs::read(path).map_err(|error| FileError::new(path, error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(FileError::new(path, "this is not UTF-8 text; save it as UTF-8")),
    }
}
