//! What reading a config has turned up. Reading goes on after a mistake, so that one run shows as
//! many of them as it can.

use crate::base::text::FileError;

#[derive(Default)]
pub struct Findings {
    /// With any of these, the whole config is refused.
    pub problems: Vec<FileError>,
    pub notices: Vec<FileError>,
}

impl Findings {
    /// Notes an error as a problem, or returns the value.
    pub(super) fn keep<T>(&mut self, result: Result<T, FileError>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem)).ok()
    }
}
