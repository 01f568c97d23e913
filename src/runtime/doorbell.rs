//! Waking a shard that sleeps on its sockets.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{EventfdFlags, eventfd};

/// A descriptor that is readable from a ring until it is cleared. Neither blocks.
pub struct Doorbell(OwnedFd);

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn ring(&self) {
        // It fails only if it is ringing already.
        rustix::io::write(&self.0, &1_u64.to_ne_bytes()).ok();
    }

    pub fn clear(&self) {
        // It fails only if it is clear already.
        rustix::io::read(&self.0, &mut [0; 8]).ok();
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
