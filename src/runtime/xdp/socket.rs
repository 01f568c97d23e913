//! An AF_XDP socket that only sends, on one queue of an interface.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::xdp::{
    self, SocketAddrXdp, SocketAddrXdpFlags, XdpDesc, XdpDescOptions, XdpOptionsFlags, XdpUmemReg,
    XdpUmemRegFlags,
};
use rustix::net::{self, AddressFamily, SendFlags, SocketFlags, SocketType, sockopt};

use super::explained;
use super::interface::Interface;
use super::ring::{FRAME_BYTES, Frames, RING_ENTRIES, Ring};
use crate::runtime::machine::UDP_BUFFER_BYTES;

/// Without zero copy, one call makes the kernel send at most this many frames.
const BATCH: usize = 32;
/// The kernel frees a queue a moment after its last socket has closed, as in a restart.
const BIND_PAUSE: Duration = Duration::from_millis(20);
const BIND_ATTEMPTS: usize = 50;

pub struct XdpSocket {
    fd: OwnedFd,
    frames: Frames,
    /// The frames that are ours. The last one was used last, and is the likeliest to be cached.
    free: Vec<u64>,
    sending: Ring<XdpDesc>,
    completed: Ring<u64>,
    /// How many frames have been queued since the kernel was last told.
    queued: usize,
}

impl XdpSocket {
    pub fn open(interface: &Interface, queue: u32, tries_zero_copy: bool) -> io::Result<Self> {
        let fd = net::socket_with(AddressFamily::XDP, SocketType::RAW, SocketFlags::CLOEXEC, None);
        let fd = fd.map_err(|error| match error {
            Errno::PERM => explained(error, "it takes the capability CAP_NET_RAW"),
            _ => explained(error, "the kernel or its sandbox has no AF_XDP"),
        })?;
        let socket = Self::with_rings(fd)?;
        let flags = if tries_zero_copy {
            SocketAddrXdpFlags::empty()
        } else {
            SocketAddrXdpFlags::XDP_COPY
        };
        let bind = || net::bind(&socket.fd, &SocketAddrXdp::new(flags, interface.index, queue));
        let mut bound = bind();
        for _ in 0..BIND_ATTEMPTS {
            if bound == Err(Errno::BUSY) {
                std::thread::sleep(BIND_PAUSE);
                bound = bind();
            }
        }
        let name = &interface.name;
        bound.map(|()| socket).map_err(|error| match error {
            Errno::BUSY => explained(
                error,
                format!(
                    "another program, such as a running tickshard, has queue {queue} of {name}"
                ),
            ),
            Errno::INVAL => io::Error::other(format!(
                "{name} has no queue {queue}, and each shard needs its own: add queues with \
                 `ethtool -L`, or run fewer shards"
            )),
            _ => explained(error, format!("cannot bind to queue {queue} of {name}")),
        })
    }

    /// There is a ring's worth of frames for sending, so the ring is never full. As many again are
    /// the driver's for good: with zero copy it receives into them, and passes copies to the stack.
    fn with_rings(fd: OwnedFd) -> io::Result<Self> {
        let frames = Frames::new(2 * RING_ENTRIES as usize)?;
        let ([addr, len], flags) = (frames.extent(), XdpUmemRegFlags::empty());
        let chunk_size = FRAME_BYTES as u32;
        let memory = XdpUmemReg { addr, len, chunk_size, headroom: 0, flags, tx_metadata_len: 0 };
        sockopt::set_xdp_umem_reg(&fd, memory).map_err(|error| {
            explained(error, "each shard locks 4 MiB: raise the limit on locked memory")
        })?;
        sockopt::set_socket_send_buffer_size(&fd, UDP_BUFFER_BYTES)?;
        sockopt::set_xdp_umem_fill_ring_size(&fd, RING_ENTRIES)?;
        sockopt::set_xdp_umem_completion_ring_size(&fd, RING_ENTRIES)?;
        sockopt::set_xdp_tx_ring_size(&fd, RING_ENTRIES)?;
        let offsets = sockopt::xdp_mmap_offsets(&fd)?;

        let mut addresses = (0..len).step_by(FRAME_BYTES);
        let free = addresses.by_ref().take(RING_ENTRIES as usize).collect();
        let mut receiving = Ring::map(fd.as_fd(), xdp::XDP_UMEM_PGOFF_FILL_RING, offsets.fr)?;
        addresses.for_each(|address| receiving.push(address));
        let sending = Ring::map(fd.as_fd(), xdp::XDP_PGOFF_TX_RING, offsets.tx)?;
        let completed = Ring::map(fd.as_fd(), xdp::XDP_UMEM_PGOFF_COMPLETION_RING, offsets.cr)?;
        Ok(Self { fd, frames, free, sending, completed, queued: 0 })
    }

    pub fn is_zero_copy(&self) -> bool {
        let options = sockopt::xdp_options(&self.fd);
        options.is_ok_and(|options| options.contains(XdpOptionsFlags::XDP_OPTIONS_ZEROCOPY))
    }

    /// Queues the frame that `write` makes, whose length it returns. Returns false, and does not
    /// call `write`, if all frames are with the kernel.
    pub fn push(
        &mut self,
        write: impl FnOnce(&mut [u8]) -> usize,
        failed: impl FnMut(io::Error),
    ) -> bool {
        let Some(addr) = self.free.pop().or_else(|| self.completed.pop()) else { return false };
        // SAFETY: the kernel has never had this frame, or has given it back.
        let len = write(unsafe { self.frames.get_mut(addr) }) as u32;
        self.sending.push(XdpDesc { addr, len, options: XdpDescOptions::empty() });
        self.queued += 1;
        if self.queued == BATCH {
            self.flush(failed);
        }
        true
    }

    /// Has the kernel send what is queued. What the device has no room for waits for the next call.
    pub fn flush(&mut self, mut failed: impl FnMut(io::Error)) {
        let (has_new, mut waiting) = (std::mem::take(&mut self.queued) > 0, self.sending.waiting());
        for _ in 0..self.sending.waiting() {
            let outcome = net::send(&self.fd, &[], SendFlags::DONTWAIT);
            let before = std::mem::replace(&mut waiting, self.sending.waiting());
            match outcome {
                Err(Errno::AGAIN) if waiting < before => {}
                Ok(_) | Err(Errno::AGAIN) => break,
                // The driver has dropped one frame.
                Err(error @ Errno::BUSY) => failed(error.into()),
                Err(error) if has_new => return failed(error.into()),
                Err(_) => break,
            }
        }
        self.free.extend(std::iter::from_fn(|| self.completed.pop()));
    }
}
