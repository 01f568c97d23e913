//! A shard's loop: sleep, drain all input, run what is due, flush all output.
//!
//! A wake-up costs as much as ten packets. So after a turn that had input the loop rests, deaf to its
//! sockets, and takes all that came meanwhile in one batch. Since it drains right before every tick and
//! send, resting delays no input or move. Only a shard that heard nothing wakes on arrival.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::Thread;
use std::time::Duration;

use rtrb::{Consumer, Producer};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::Socket;
use tickshard_proto::Time;

use super::bind::Port;
use super::descriptors::Allowance;
use super::doorbell::Doorbell;
use super::epoll::Epoll;
use super::handle::pump;
use super::replays_thread::ReplaysEnds;
use super::uring::Uring;
use super::{CHANNEL, Clock, udp};
use crate::base::stats::{Dropped, Fault};
use crate::config::Io;
use crate::messages::{ToShard, ToWorld};
use crate::net::stream::StreamId;
use crate::shard::Shard;

/// The longest rest, and so the longest that a login or a handshake waits for its turn.
const REST: Duration = Duration::from_millis(9);
/// What one turn takes at most, so that a flood cannot hold up the ticks.
const ORDERS: usize = 128;
const ACCEPTS: usize = 128;
const DATAGRAM_BATCHES: usize = 64;
/// With no descriptor left the listener stays readable, so it is ignored for a while.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// The part of the loop that differs between io_uring and epoll. An error ends the shard.
pub trait Streams {
    /// A descriptor that is readable when a stream is, unless the doorbell rings for that.
    fn readiness(&self) -> Option<BorrowedFd<'_>>;
    /// Starts reading a socket. An error concerns this stream alone, which is still to be released.
    fn adopt(&mut self, id: StreamId, socket: Socket) -> io::Result<()>;
    /// Passes in what has arrived. True if anything had.
    fn read(&mut self, now: Time, shard: &mut Shard) -> io::Result<bool>;
    /// Offers each of these streams' sockets its output, once.
    fn write(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()>;
    /// Stops reading these streams, and hands each socket back, now or in a later `read`.
    fn release(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()>;
    /// Whether `read` may have work that no descriptor will announce.
    fn is_pending(&mut self) -> bool {
        false
    }
}

pub struct ShardThread {
    pub shard: Shard,
    pub port: Port,
    pub inbox: Consumer<ToShard>,
    pub outbox: Producer<ToWorld>,
    pub doorbell: Arc<Doorbell>,
    pub world: Thread,
    pub replays: ReplaysEnds,
    pub clock: Clock,
    pub stop: Arc<AtomicBool>,
}

struct Loop<S> {
    thread: ShardThread,
    streams: S,
    batch: Box<udp::Batch>,
    accept_from: Time,
    descriptors: Allowance,
    ids: Vec<StreamId>,
}

#[derive(Default)]
struct Ready {
    datagrams: bool,
    connections: bool,
}

impl ShardThread {
    /// Says whether it could set up, and runs the shard until the server stops.
    pub fn start(self, io: Io, started: &Sender<io::Result<()>>) {
        match io {
            Io::Epoll => self.run(Epoll::new(), started),
            _ => {
                let uring = Uring::new(&self.doorbell);
                self.run(uring, started);
            }
        }
    }

    fn run(self, streams: io::Result<impl Streams>, started: &Sender<io::Result<()>>) {
        let streams = match streams {
            Ok(streams) => streams,
            Err(error) => return drop(started.send(Err(error))),
        };
        started.send(Ok(())).ok();
        let (batch, accept_from, descriptors) = (udp::Batch::new(), Time::ZERO, Allowance::new());
        if let Err(error) =
            (Loop { thread: self, streams, batch, accept_from, descriptors, ids: Vec::new() }).run()
        {
            tracing::error!(%error, "a shard has failed");
        }
    }
}

impl<S: Streams> Loop<S> {
    fn run(mut self) -> io::Result<()> {
        let (clock, mut busy) = (self.thread.clock, false);
        while !self.thread.stop.load(Ordering::Relaxed) {
            let ready = self.sleep(busy)?;
            let woke = clock.now();
            self.thread.shard.wake(woke);
            busy = self.drain(woke, &ready)?;
            let now = clock.now();
            self.thread.shard.run(now);
            self.flush(now)?;
            self.thread.shard.worked(clock.now() - woke);
        }
        self.thread.shard.shut_down(clock.now());
        self.flush(clock.now())?;
        self.thread.replays.finish(&mut self.thread.shard);
        Ok(())
    }

    fn sleep(&mut self, busy: bool) -> io::Result<Ready> {
        let ShardThread { shard, port, inbox, doorbell, clock, .. } = &mut self.thread;
        let now = clock.now();
        let paused = now < self.accept_from;
        let mut wait = shard.due() - now;
        if busy || paused || shard.has_output() {
            if inbox.slots() < ORDERS {
                std::thread::sleep(wait.min(REST));
            }
            wait = Duration::ZERO;
        } else {
            // Cleared only here, before the last look at what it stands for.
            doorbell.clear();
            if !inbox.is_empty() {
                wait = Duration::ZERO;
            } else if self.streams.is_pending() {
                wait = wait.min(REST);
            }
        }
        let streams = self.streams.readiness().unwrap_or(doorbell.as_fd());
        let mut fds = [port.udp.as_fd(), port.listener.as_fd(), doorbell.as_fd(), streams]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        match poll(&mut fds, Some(&Timespec::try_from(wait).unwrap_or_default())) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [datagrams, connections, ..] = fds.map(|fd| !fd.revents().is_empty());
        Ok(Ready { datagrams, connections: connections && !paused })
    }

    /// True if there was any input from players.
    fn drain(&mut self, now: Time, ready: &Ready) -> io::Result<bool> {
        let ShardThread { shard, port, inbox, replays, .. } = &mut self.thread;
        replays.drain(now, shard);
        shard.depths().to_shard = shard.depths().to_shard.max(inbox.slots());
        // Orders come first, so that a room is open before its first hello is read.
        for order in std::iter::from_fn(|| inbox.pop().ok()).take(ORDERS) {
            shard.obey(now, order);
        }
        for _ in 0..if ready.datagrams { DATAGRAM_BATCHES } else { 0 } {
            if !self
                .batch
                .receive(&port.udp, |route, bytes| shard.receive_datagram(now, route, bytes))
            {
                break;
            }
        }
        if ready.connections {
            self.accept(now);
        }
        for (id, socket) in self.thread.shard.take_adopted().collect::<Vec<_>>() {
            let socket = socket.downcast().expect("every socket is the runtime's own");
            if self.streams.adopt(id, *socket).is_err() {
                self.thread.shard.disconnected(now, id);
            }
        }
        Ok(self.streams.read(now, &mut self.thread.shard)? || ready.datagrams || ready.connections)
    }

    fn accept(&mut self, now: Time) {
        let ShardThread { shard, port, .. } = &mut self.thread;
        for _ in 0..ACCEPTS {
            let accept = |()| port.listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC);
            match self.descriptors.check(&port.listener).and_then(accept) {
                Ok((socket, peer)) => {
                    self.descriptors.note(&socket);
                    let peer = peer.as_socket().expect("an IP socket has an IP address");
                    shard.accept(now, peer, Box::new(socket));
                }
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    self.accept_from = now + ACCEPT_PAUSE;
                    return shard.fault(now, Fault::AcceptFailed, error);
                }
            }
        }
    }

    fn flush(&mut self, now: Time) -> io::Result<()> {
        let ShardThread { shard, port, outbox, world, replays, .. } = &mut self.thread;
        let mut errors = Vec::new();
        self.batch.send(&port.udp, shard.datagrams(), |error| errors.push(error));
        shard.datagrams_sent();
        for error in errors {
            shard.fault(now, Fault::DatagramDropped(Dropped::Unsent), error);
        }

        shard.take_writes(&mut self.ids);
        self.streams.write(now, shard, &self.ids)?;
        self.ids.clear();
        shard.take_releases(&mut self.ids);
        self.streams.release(now, shard, &self.ids)?;
        self.ids.clear();

        // A room's replay is whole before anyone can know of its result and ask for it.
        replays.flush(shard);
        if pump(shard.messages(), outbox) {
            world.unpark();
        }
        let depth = shard.messages().len() + CHANNEL - outbox.slots();
        shard.depths().to_world = shard.depths().to_world.max(depth);
        Ok(())
    }
}
