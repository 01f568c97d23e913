//! Why a call to the store failed. The type is here, and not in the store, because the world acts
//! on these errors and may not use the store.

use std::io;

use crate::base::error::Source;

pub type Result<T> = std::result::Result<T, StoreError>;

/// The message includes the cause, so it can be shown without its source.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    kind: StoreErrorKind,
    message: String,
    source: Option<Source>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreErrorKind {
    /// Another host has taken this host's lease. Nothing was written.
    LeaseLost,
    /// A commit was sent and not answered, so it may have taken place. After an error of any other
    /// kind, a transaction has not been committed.
    InDoubt,
    /// What the store holds is not what was written, and trying again will not help.
    Damaged,
    DiskFull,
    /// No connection to the database could be made, or it broke, or an answer took too long.
    Unreachable,
    Other,
}

impl StoreError {
    pub fn new(kind: StoreErrorKind, detail: impl Into<String>) -> Self {
        let message = match kind {
            StoreErrorKind::InDoubt => format!("a commit is in doubt: {}", detail.into()),
            StoreErrorKind::Damaged => format!("the store is damaged: {}", detail.into()),
            _ => detail.into(),
        };
        Self { kind, message, source: None }
    }

    /// Makes an error whose detail is its source's message.
    pub fn caused(kind: StoreErrorKind, source: impl Into<Source>) -> Self {
        let source = source.into();
        Self::new(kind, source.to_string()).with_source(source)
    }

    pub fn lease_lost() -> Self {
        Self::new(StoreErrorKind::LeaseLost, "this host's lease has been taken")
    }

    pub fn with_source(self, source: impl Into<Source>) -> Self {
        Self { source: Some(source.into()), ..self }
    }

    pub fn kind(&self) -> StoreErrorKind {
        self.kind
    }

    /// Returns the store's error that caused this one, or else this one. For a commit in doubt,
    /// that is the reason why no answer came.
    pub fn into_cause(self) -> Self {
        match self.source.map(|source| source.downcast::<Self>()) {
            Some(Ok(cause)) => *cause,
            other => Self { source: other.and_then(|downcast| downcast.err()), ..self },
        }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        let is_full = error.kind() == io::ErrorKind::StorageFull;
        Self::caused(if is_full { StoreErrorKind::DiskFull } else { StoreErrorKind::Other }, error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_in_doubt_gives_back_the_error_that_lost_its_answer() {
        let lost = StoreError::new(StoreErrorKind::Unreachable, "connection closed");
        let in_doubt = StoreError::caused(StoreErrorKind::InDoubt, lost);
        assert_eq!(in_doubt.to_string(), "a commit is in doubt: connection closed");
        let cause = in_doubt.into_cause();
        assert_eq!(cause.kind(), StoreErrorKind::Unreachable);
        assert_eq!(cause.into_cause().to_string(), "connection closed");
    }

    #[test]
    fn a_full_disk_is_told_from_other_failures_of_a_file() {
        let kinds = [io::ErrorKind::StorageFull, io::ErrorKind::NotFound]
            .map(|kind| StoreError::from(io::Error::from(kind)).kind());
        assert_eq!(kinds, [StoreErrorKind::DiskFull, StoreErrorKind::Other]);
    }
}
