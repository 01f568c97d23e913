//! What ends a shard's sleep: a signal from another thread, or a stream that has become readable.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{EventfdFlags, eventfd};

/// How a shard sleeps on a back end for streams.
pub trait Readiness {
    /// A descriptor that is readable when any stream is. `None` if the waker is signalled
    /// instead.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;

    /// Whether a read may have work that no descriptor will announce.
    fn is_pending(&mut self) -> bool {
        false
    }
}

/// An eventfd, which is readable from when it is signalled until it is cleared. No call blocks.
pub struct Waker(OwnedFd);

impl Waker {
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn wake(&self) {
        // The write fails only if the eventfd is signalled already.
        rustix::io::write(&self.0, &1_u64.to_ne_bytes()).ok();
    }

    pub fn clear(&self) {
        // The read fails only if the eventfd is clear already.
        rustix::io::read(&self.0, &mut [0; 8]).ok();
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
