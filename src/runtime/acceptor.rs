//! Accepts connections on a shard's listener, while the process has descriptors to spare.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Duration;

use socket2::Socket;
use tickshard_proto::Time;

use super::descriptors;
use crate::base::stats::Fault;
use crate::shard::Shard;

/// One turn accepts at most this many connections, so that a flood cannot hold up the ticks.
const ACCEPTS: usize = 128;
/// With no descriptor left the listener stays readable, so after a failure it is ignored this long.
const PAUSE: Duration = Duration::from_millis(100);

pub struct Acceptor {
    listener: Socket,
    paused_until: Time,
    /// The descriptors from this number on are reserved.
    descriptor_limit: u64,
    /// The descriptor that was opened last. The kernel always gives out the lowest free number, so
    /// a high one shows that all below it are taken.
    last_descriptor: u64,
}

impl Acceptor {
    pub fn new(listener: Socket) -> Self {
        let descriptor_limit = descriptors::for_play();
        Self { listener, paused_until: Time::ZERO, descriptor_limit, last_descriptor: 0 }
    }

    pub fn is_paused(&self, now: Time) -> bool {
        now < self.paused_until
    }

    pub fn accept(&mut self, now: Time, shard: &mut Shard) {
        for _ in 0..ACCEPTS {
            let flags = libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
            match self.check_reserve().and_then(|()| self.listener.accept4(flags)) {
                Ok((socket, peer)) => {
                    self.last_descriptor = socket.as_raw_fd() as u64;
                    let peer = peer.as_socket().expect("an IP socket has an IP address");
                    shard.handle_accept(now, peer, Box::new(socket));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    self.paused_until = now + PAUSE;
                    return shard.handle_fault(now, Fault::AcceptFailed, error);
                }
            }
        }
    }

    /// Fails while another stream would take a reserved descriptor. It makes a system call only
    /// when the last descriptor was at the limit, to see whether a lower one has become free.
    fn check_reserve(&mut self) -> io::Result<()> {
        let is_at_limit = |last: u64| last + 1 >= self.descriptor_limit;
        if is_at_limit(self.last_descriptor) {
            self.last_descriptor = rustix::io::dup(&self.listener)?.as_raw_fd() as u64;
        }
        if is_at_limit(self.last_descriptor) {
            Err(rustix::io::Errno::MFILE.into())
        } else {
            Ok(())
        }
    }
}

impl AsFd for Acceptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}
