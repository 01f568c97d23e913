//! The one error that the library returns.

use std::fmt::Display;

use crate::base::text::FileError;

/// Why a config could not be read, or a server not started. Its message names the cause and the place.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }

    /// What was being tried, and what the system said.
    pub(crate) fn system(what: impl Display, cause: impl Display) -> Self {
        Self::new(format!("{what}: {cause}"))
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::new(error.to_string())
    }
}

impl From<Vec<FileError>> for Error {
    fn from(errors: Vec<FileError>) -> Self {
        Self::new(Vec::from_iter(errors.iter().map(ToString::to_string)).join("\n"))
    }
}
