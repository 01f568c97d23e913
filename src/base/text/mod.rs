//! Reads the text, tables and JSON that users write, says where a mistake in them is, and makes
//! such text safe to show.

mod csv;
mod escape;
mod json;
mod row;
mod table;

use std::fmt;
use std::path::Path;

pub use escape::escape;
pub use json::StrictJson;
pub use row::Row;
pub use table::{Layout, Table};

/// Something wrong in a file, and where.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, thiserror::Error)]
pub struct FileError {
    pub file: String,
    /// The line of a text, or the row of a table.
    pub row: Option<usize>,
    /// The column of a table, or the key of a setting.
    pub column: Option<String>,
    pub message: String,
    #[serde(skip)]
    in_table: bool,
}

impl FileError {
    pub fn new(path: &Path, problem: impl fmt::Display) -> Self {
        let (file, message) = (path.display().to_string(), problem.to_string());
        Self { file, row: None, column: None, message, in_table: false }
    }

    pub fn at_line(path: &Path, line: usize, problem: impl fmt::Display) -> Self {
        Self { row: Some(line), ..Self::new(path, problem) }
    }

    pub fn at_row(path: &Path, row: usize, problem: impl fmt::Display) -> Self {
        Self { in_table: true, ..Self::at_line(path, row, problem) }
    }

    /// Adds the column or the key where the mistake is.
    pub fn under(self, name: impl fmt::Display) -> Self {
        Self { column: Some(name.to_string()), ..self }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (row, column) = if self.in_table { ("row", "column") } else { ("line", "key") };
        f.write_str(&self.file)?;
        if let Some(number) = self.row {
            write!(f, ", {row} {number}")?;
        }
        if let Some(name) = &self.column {
            write!(f, ", {column} `{}`", name.escape_debug())?;
        }
        write!(f, ": {}", self.message)
    }
}

/// Reads a file that is in UTF-8, or in UTF-16 with a byte order mark.
pub fn read(path: &Path) -> Result<String, FileError> {
    let bytes = std::fs::read(path).map_err(|error| FileError::new(path, error))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text
        .find(['\0', char::REPLACEMENT_CHARACTER])
        .filter(|&at| malformed || text[at..].starts_with('\0'))
    {
        None => Ok(text.into_owned()),
        Some(at) => {
            let problem = "this is not UTF-8 text; save it as \"CSV UTF-8\", or as UTF-8";
            Err(FileError::at_line(path, LineIndex::new(&text).line_at(at), problem))
        }
    }
}

/// Where a text's lines end. With it, finding the line of an offset need not scan the text again.
pub struct LineIndex(Vec<usize>);

impl LineIndex {
    pub fn new(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    /// Returns the line, counted from 1, that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }
}
