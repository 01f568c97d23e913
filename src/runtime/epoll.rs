//! Streams on epoll, for where io_uring is blocked.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use slotmap::{Key, KeyData, SecondaryMap};
use socket2::Socket;
use tickshard_proto::Time;

use super::shard_thread::Streams;
use crate::net::stream::StreamId;
use crate::shard::Shard;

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

impl Streams for Epoll {
    fn readiness(&self) -> Option<BorrowedFd<'_>> {
        Some(self.epoll.as_fd())
    }

    fn adopt(&mut self, id: StreamId, socket: Socket) -> io::Result<()> {
        let data = EventData::new_u64(id.data().as_ffi());
        let added = epoll::add(&self.epoll, &socket, data, EventFlags::IN);
        self.sockets.insert(id, socket);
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
            match (&self.sockets[id]).read(&mut self.buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => shard.disconnected(now, id),
                Ok(len) => shard.receive(now, id, &self.buffer[..len]),
            }
        }
        Ok(any)
    }

    fn write(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()> {
        for &id in ids {
            match self.sockets[id].send_with_flags(shard.output(id), libc::MSG_NOSIGNAL) {
                Ok(len) => shard.wrote(now, id, len),
                Err(error) if error.kind() == ErrorKind::WouldBlock => shard.wrote(now, id, 0),
                Err(_) => shard.disconnected(now, id),
            }
        }
        Ok(())
    }

    fn release(&mut self, _now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()> {
        for &id in ids {
            let socket = self.sockets.remove(id).expect("a stream is released once");
            // It fails only for a socket that could not be added.
            epoll::delete(&self.epoll, &socket).ok();
            shard.released(id, Box::new(socket));
        }
        Ok(())
    }
}
