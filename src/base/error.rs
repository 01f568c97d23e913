//! The error that the library returns: a kind for a program to act on, a message for a person, and
//! the lower error that caused it.

use std::fmt::Display;

use crate::base::text::FileError;

/// Any error that can be kept as the source of another.
pub type Source = Box<dyn std::error::Error + Send + Sync>;

/// Why a config could not be read, or a server could not start or stop.
///
/// The message names the place and the cause, so it can be shown without its source.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Source>,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A config, a table, an argument or another input is wrong. Trying again will not help.
    Invalid,
    /// The operating system refused something, such as a port, a thread or a file.
    System,
    /// The data folder or the cluster's database cannot be used.
    Store,
    /// Another server failed to answer, or refused a request.
    Remote,
    /// A shard hangs, so the server stopped without it.
    Hung,
}

impl Error {
    /// Tells what the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn of(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    /// Makes an error that reads "`what`: `cause`", where `what` says what was being tried.
    pub(crate) fn caused(kind: ErrorKind, what: impl Display, cause: impl Into<Source>) -> Self {
        let cause = cause.into();
        Self { kind, message: format!("{what}: {cause}"), source: Some(cause) }
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self { kind: ErrorKind::Invalid, message: error.to_string(), source: Some(error.into()) }
    }
}

impl From<Vec<FileError>> for Error {
    fn from(errors: Vec<FileError>) -> Self {
        let lines = Vec::from_iter(errors.iter().map(ToString::to_string));
        Self::of(ErrorKind::Invalid, lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use super::*;

    #[test]
    fn an_error_tells_its_cause_and_keeps_it_as_its_source() {
        let cause = io::Error::new(io::ErrorKind::AddrInUse, "the port is taken");
        let error = Error::caused(ErrorKind::System, "cannot listen", cause);
        assert_eq!(error.to_string(), "cannot listen: the port is taken");
        assert_eq!(error.kind(), ErrorKind::System);
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::AddrInUse);
    }

    #[test]
    fn the_mistakes_in_files_get_a_line_each() {
        let mistakes = [1, 2].map(|line| FileError::at_line("a.toml".as_ref(), line, "wrong"));
        let error = Error::from(Vec::from(mistakes));
        assert_eq!(error.to_string(), "a.toml, line 1: wrong\na.toml, line 2: wrong");
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
}
