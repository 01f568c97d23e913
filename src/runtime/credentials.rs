//! Who is at the other end of a Unix socket.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

use rustix::process::{Pid, Uid};

/// Returns the peer's user, and its process unless that is in another PID namespace. The kernel gives 0
/// for such a process, which rustix's own call would make a `Pid` of.
pub fn peer_credentials(stream: &UnixStream) -> io::Result<(Uid, Option<Pid>)> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (value, mut len) = ((&raw mut peer).cast(), size_of_val(&peer) as libc::socklen_t);
    // SAFETY: `value` points at `len` bytes, for which any content is valid.
    let failed = unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut len)
    };
    if failed != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((Uid::from_raw(peer.uid), Pid::from_raw(peer.pid)))
}
