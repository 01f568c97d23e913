//! Streams on the shard's own io_uring: one multishot receive a stream, and sends in batches.
//!
//! The ring has a single issuer and deferred task running, so the kernel does a stream's receiving
//! only when the shard asks, and never interrupts a tick for it.
#![allow(unsafe_code)]

mod buffers;

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use io_uring::types::Fd;
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue};
use slotmap::{Key, KeyData, SecondaryMap};
use socket2::Socket;
use tickshard_proto::Time;

use super::waker::{Readiness, Waker};
use crate::net::stream::StreamId;
use crate::shard::io::StreamIo;
use crate::shard::{Shard, SocketEvent};
use buffers::Buffers;

const SUBMISSIONS: u32 = 256;
const COMPLETIONS: u32 = 4096;
/// One turn takes about this many receives, so that a flood cannot hold up the ticks.
const READS: usize = 4096;

/// A stream's id has an odd version in its upper half, so no receive's tag can be taken for these.
const SEND_TAGS: u64 = u32::MAX as u64;
const CANCEL_TAG: u64 = 2 << 32;

struct RingSocket {
    socket: Socket,
    /// A multishot receive is armed, and its last completion is still to come.
    armed: bool,
    /// The shard has asked for the socket back.
    releasing: bool,
}

pub struct Uring {
    ring: IoUring,
    buffers: Buffers,
    sockets: SecondaryMap<StreamId, RingSocket>,
    /// Completions of receives that have been reaped, and not yet passed to the shard.
    received: Vec<cqueue::Entry>,
    /// The results of the sends under way, by their position in the batch.
    sent: Vec<i32>,
    sends_pending: usize,
}

impl Uring {
    /// Must be called on the thread that will use it. The kernel signals `waker` when there is
    /// something to read; polling the ring's own descriptor would not show deferred work.
    pub fn new(waker: &Waker) -> io::Result<Self> {
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .build(SUBMISSIONS)?;
        ring.submitter().register_eventfd(waker.as_fd().as_raw_fd())?;
        // SAFETY: both are dropped together, and nothing enters the ring then.
        let buffers = unsafe { Buffers::register(&ring) }?;
        // A sandbox can allow setting a ring up, and not entering it.
        ring.submit()?;
        let (sockets, received, sent) = Default::default();
        Ok(Self { ring, buffers, sockets, received, sent, sends_pending: 0 })
    }

    /// # Safety
    /// Memory that `entry` points to must stay valid until its completion has been reaped.
    unsafe fn push(&mut self, entry: &squeue::Entry) -> io::Result<()> {
        // SAFETY: passed on to the caller.
        while unsafe { self.ring.submission().push(entry) }.is_err() {
            self.enter()?;
        }
        Ok(())
    }

    /// Submits what is queued, runs some deferred work, and reaps. It never waits.
    fn enter(&mut self) -> io::Result<()> {
        let (queued, flags) = (self.ring.submission().len() as u32, EnterFlags::GETEVENTS.bits());
        // SAFETY: it passes no argument, and `push` vouches for what is queued.
        match unsafe { self.ring.submitter().enter::<libc::sigset_t>(queued, 0, flags, None) } {
            Err(error)
                if !matches!(
                    error.raw_os_error(),
                    Some(libc::EINTR | libc::EBUSY | libc::EAGAIN)
                ) =>
            {
                return Err(error);
            }
            _ => {}
        }
        for completion in self.ring.completion() {
            match completion.user_data() {
                CANCEL_TAG => {}
                index @ ..=SEND_TAGS => {
                    self.sent[index as usize] = completion.result();
                    self.sends_pending -= 1;
                }
                _ => self.received.push(completion),
            }
        }
        Ok(())
    }

    /// This is only a hint, because the kernel can leave its flag set with no work behind it.
    fn has_work(&mut self) -> bool {
        let queue = self.ring.submission();
        !queue.is_empty() || queue.taskrun() || queue.cq_overflow()
    }

    fn arm(&mut self, id: StreamId) -> io::Result<()> {
        let entry = &mut self.sockets[id];
        entry.armed = true;
        let receive = opcode::RecvMulti::new(Fd(entry.socket.as_raw_fd()), buffers::GROUP);
        // SAFETY: it points to no memory; the kernel picks from the registered buffers.
        unsafe { self.push(&receive.build().user_data(id.data().as_ffi())) }
    }

    /// Passes the reaped receives to the shard, in order, and returns their number.
    fn deliver(&mut self, now: Time, shard: &mut Shard) -> io::Result<usize> {
        let mut count = 0;
        // Arming can enter the ring, and so add to the list.
        while let Some(completion) = self.received.get(count) {
            count += 1;
            let (result, flags) = (completion.result(), completion.flags());
            let id = KeyData::from_ffi(completion.user_data()).into();
            if let Some(buffer) = cqueue::buffer_select(flags) {
                self.buffers.consume(buffer, result.max(0) as usize, |bytes| {
                    shard.handle_socket(now, id, SocketEvent::Received(bytes))
                });
            }
            if cqueue::more(flags) {
                continue;
            }
            self.sockets[id].armed = false;
            if self.sockets[id].releasing {
                self.hand_back(now, shard, id);
            } else if result > 0 || result == -libc::ENOBUFS {
                self.arm(id)?;
            } else {
                shard.handle_socket(now, id, SocketEvent::Disconnected);
            }
        }
        self.received.clear();
        Ok(count)
    }

    fn hand_back(&mut self, now: Time, shard: &mut Shard, id: StreamId) {
        let entry = self.sockets.remove(id).expect("a stream is released once");
        shard.handle_socket(now, id, SocketEvent::Released(Box::new(entry.socket)));
    }
}

impl Readiness for Uring {
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn is_pending(&mut self) -> bool {
        !self.received.is_empty() || self.has_work()
    }
}

impl StreamIo for Uring {
    type Socket = Socket;

    fn adopt(&mut self, id: StreamId, socket: Box<Socket>) -> io::Result<()> {
        self.sockets.insert(id, RingSocket { socket: *socket, armed: false, releasing: false });
        self.arm(id)
    }

    fn read(&mut self, now: Time, shard: &mut Shard) -> io::Result<bool> {
        let mut count = 0;
        loop {
            self.enter()?;
            let delivered = self.deliver(now, shard)?;
            count += delivered;
            if delivered == 0 || count >= READS || !self.has_work() {
                break;
            }
        }
        Ok(count > 0)
    }

    fn write(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()> {
        self.sent.resize(ids.len(), 0);
        for (index, &id) in ids.iter().enumerate() {
            let (fd, bytes) = (Fd(self.sockets[id].socket.as_raw_fd()), shard.output(id));
            // Without waiting, a send completes as it is submitted: it never outlives its bytes.
            let send = opcode::Send::new(fd, bytes.as_ptr(), bytes.len() as u32)
                .flags(libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
            self.sends_pending += 1;
            // SAFETY: the shard is not touched until every send has completed. After an error the
            // ring is not entered again.
            unsafe { self.push(&send.build().user_data(index as u64)) }?;
        }
        while self.sends_pending > 0 {
            self.enter()?;
        }
        for (&id, &result) in ids.iter().zip(&self.sent) {
            let event = match result {
                0.. => SocketEvent::Wrote(result as usize),
                _ if result == -libc::EAGAIN => SocketEvent::Wrote(0),
                _ => SocketEvent::Disconnected,
            };
            shard.handle_socket(now, id, event);
        }
        Ok(())
    }

    /// A socket is handed back only after its receive's last completion, so no byte is left behind.
    fn release(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()> {
        for &id in ids {
            self.sockets[id].releasing = true;
            if self.sockets[id].armed {
                let cancel = opcode::AsyncCancel::new(id.data().as_ffi());
                // SAFETY: it points to no memory.
                unsafe { self.push(&cancel.build().user_data(CANCEL_TAG)) }?;
            } else {
                self.hand_back(now, shard, id);
            }
        }
        if !ids.is_empty() {
            self.read(now, shard)?;
        }
        Ok(())
    }
}
