//! The epoll back end for streams, which is used where io_uring is blocked or too old.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use slotmap::{Key, KeyData, SecondaryMap};
use socket2::Socket;
use tickshard_proto::Time;

use super::waker::Readiness;
use crate::net::stream::StreamId;
use crate::shard::io::StreamIo;
use crate::shard::{Shard, SocketEvent};

/// One turn reads this many streams, and this much of each.
const EVENTS: usize = 4096;
const READ_BYTES: usize = 16 * 1024;

pub struct Epoll {
    epoll: OwnedFd,
    sockets: SecondaryMap<StreamId, Socket>,
    events: Vec<Event>,
    buffer: Vec<u8>,
}

impl Epoll {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            epoll: epoll::create(CreateFlags::CLOEXEC)?,
            sockets: SecondaryMap::new(),
            events: Vec::with_capacity(EVENTS),
            buffer: vec![0; READ_BYTES],
        })
    }
}

impl Readiness for Epoll {
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.epoll.as_fd())
    }
}

impl StreamIo for Epoll {
    type Socket = Socket;

    fn adopt(&mut self, id: StreamId, socket: Box<Socket>) -> io::Result<()> {
        let data = EventData::new_u64(id.data().as_ffi());
        let added = epoll::add(&self.epoll, &socket, data, EventFlags::IN);
        self.sockets.insert(id, *socket);
        Ok(added?)
    }

    fn read(&mut self, now: Time, shard: &mut Shard) -> io::Result<bool> {
        let at_once = Some(&Timespec::default());
        rustix::io::retry_on_intr(|| {
            epoll::wait(&self.epoll, spare_capacity(&mut self.events), at_once)
        })?;
        let any = !self.events.is_empty();
        for event in self.events.drain(..) {
            let id = KeyData::from_ffi(event.data.u64()).into();
            let event = match (&self.sockets[id]).read(&mut self.buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                Ok(0) | Err(_) => SocketEvent::Disconnected,
                Ok(len) => SocketEvent::Received(&self.buffer[..len]),
            };
            shard.handle_socket(now, id, event);
        }
        Ok(any)
    }

    fn write(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()> {
        for &id in ids {
            let event = match self.sockets[id].send_with_flags(shard.output(id), libc::MSG_NOSIGNAL)
            {
                Ok(len) => SocketEvent::Wrote(len),
                Err(error) if error.kind() == ErrorKind::WouldBlock => SocketEvent::Wrote(0),
                Err(_) => SocketEvent::Disconnected,
            };
            shard.handle_socket(now, id, event);
        }
        Ok(())
    }

    fn release(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()> {
        for &id in ids {
            let socket = self.sockets.remove(id).expect("a stream is released once");
            // This fails only for a socket that could not be added.
            epoll::delete(&self.epoll, &socket).ok();
            shard.handle_socket(now, id, SocketEvent::Released(Box::new(socket)));
        }
        Ok(())
    }
}
