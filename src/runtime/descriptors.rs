//! The process's open files: each stream takes one, and so does the replay of each room that has been joined.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::process::{Resource, getrlimit};

/// The most that are kept from players and rooms, for the store, the API and the certificate.
const RESERVE: u64 = 256;

/// How many players and rooms may have together.
pub fn for_play() -> u64 {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    limit - RESERVE.min(limit / 8)
}

/// Keeps a listener's streams out of the reserve. The kernel always gives out the lowest free number, so a
/// high one shows that all below it are taken.
pub struct Allowance {
    most: u64,
    is_spent: bool,
}

impl Allowance {
    pub fn new() -> Self {
        Self { most: for_play(), is_spent: false }
    }

    /// Fails while another stream would come out of the reserve. It costs nothing until one has.
    pub fn check(&mut self, listener: impl AsFd) -> io::Result<()> {
        if self.is_spent {
            self.note(rustix::io::dup(listener)?);
        }
        if self.is_spent { Err(rustix::io::Errno::MFILE.into()) } else { Ok(()) }
    }

    pub fn note(&mut self, opened: impl AsFd) {
        self.is_spent = opened.as_fd().as_raw_fd() as u64 + 1 >= self.most;
    }
}
