//! A shard's loop: sleep, read all input, run what is due, and flush all output.
//!
//! A wake-up costs as much as ten packets. So after a turn that had input, the loop rests without
//! watching its sockets, and then takes all that came meanwhile in one batch. It reads right before
//! every tick and send, so resting delays no input or move. Only an idle shard wakes on arrival.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread::Thread;
use std::time::Duration;

use rtrb::{Consumer, Producer};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tickshard_proto::Time;

use super::acceptor::Acceptor;
use super::bind::Port;
use super::epoll::Epoll;
use super::handle::pump;
use super::replays_thread::ReplaysEnds;
use super::udp::Udp;
use super::uring::Uring;
use super::waker::{Readiness, Waker};
use super::wal::Wal;
use super::xdp::{XdpQueue, XdpSender};
use super::{CHANNEL, Clock};
use crate::config::Io;
use crate::messages::{ToShard, ToWorld};
use crate::net::stream::StreamId;
use crate::shard::Shard;
use crate::shard::io::{DatagramIo, StreamIo, flush_datagrams, flush_streams, read_streams};

/// The longest rest, and so the longest that a login or a handshake waits for its turn.
const REST: Duration = Duration::from_millis(9);
/// One turn takes at most this many orders, so that a flood of them cannot hold up the ticks.
const ORDERS: usize = 128;

/// A shard, and its ends of the channels to the other threads.
pub struct ShardThread {
    pub shard: Shard,
    pub inbox: Consumer<ToShard>,
    pub outbox: Producer<ToWorld>,
    pub waker: Arc<Waker>,
    pub world: Thread,
    pub replays: ReplaysEnds,
    /// A machine with no shared memory has none.
    pub wal: Option<Wal>,
    pub clock: Clock,
    pub stop: Arc<AtomicBool>,
    /// If this is set by the stop, the rooms are left open for the next process.
    pub suspended: Arc<AtomicBool>,
}

struct ShardLoop<S, D> {
    thread: ShardThread,
    acceptor: Acceptor,
    streams: S,
    datagrams: D,
    /// The buffer that [`flush_streams`] uses.
    ids: Vec<StreamId>,
}

/// Which of the shard's own two sockets are readable.
struct Readable {
    datagrams: bool,
    connections: bool,
}

impl ShardThread {
    /// Says on `started` whether the back end for streams could be set up, and runs the shard until
    /// the server stops.
    pub fn start(
        self,
        io: Io,
        port: Port,
        xdp: Option<XdpQueue>,
        started: &Sender<io::Result<()>>,
    ) {
        if io == Io::Epoll {
            return self.run(Epoll::new(), port, xdp, started);
        }
        let uring = Uring::new(&self.waker);
        self.run(uring, port, xdp, started);
    }

    fn run<S>(
        self,
        streams: io::Result<S>,
        port: Port,
        xdp: Option<XdpQueue>,
        started: &Sender<io::Result<()>>,
    ) where
        S: StreamIo + Readiness,
    {
        let streams = match streams {
            Ok(streams) => streams,
            Err(error) => return drop(started.send(Err(error))),
        };
        started.send(Ok(())).ok();
        let (acceptor, udp, ids) = (Acceptor::new(port.listener), Udp::new(port.udp), Vec::new());
        let outcome = match xdp {
            None => ShardLoop { thread: self, acceptor, streams, datagrams: udp, ids }.run(),
            Some(queue) => {
                let datagrams = XdpSender::new(queue, udp, port.address);
                ShardLoop { thread: self, acceptor, streams, datagrams, ids }.run()
            }
        };
        if let Err(error) = outcome {
            tracing::error!(%error, "a shard has failed");
        }
    }
}

impl<S: StreamIo + Readiness, D: DatagramIo + AsFd> ShardLoop<S, D> {
    fn run(mut self) -> io::Result<()> {
        let (clock, mut had_input) = (self.thread.clock, false);
        while !self.thread.stop.load(Ordering::Acquire) {
            let readable = self.sleep(had_input)?;
            let woke = clock.now();
            self.thread.shard.begin_turn(woke);
            had_input = self.read(woke, &readable)?;
            let now = clock.now();
            self.thread.shard.handle_timeout(now);
            self.flush(now)?;
            self.thread.shard.end_turn(clock.now() - woke);
        }
        match self.thread.suspended.load(Ordering::Relaxed) {
            true => self.thread.shard.suspend(clock.now()),
            false => self.thread.shard.shut_down(clock.now()),
        }
        self.flush(clock.now())?;
        self.thread.replays.finish(&mut self.thread.shard);
        Ok(())
    }

    fn sleep(&mut self, had_input: bool) -> io::Result<Readable> {
        let ShardThread { shard, inbox, waker, clock, .. } = &mut self.thread;
        let now = clock.now();
        let is_paused = self.acceptor.is_paused(now) || !shard.is_accepting();
        let mut wait = shard.poll_timeout() - now;
        if had_input || is_paused || shard.has_output() {
            if inbox.slots() < ORDERS {
                std::thread::sleep(wait.min(REST));
            }
            wait = Duration::ZERO;
        } else {
            // The waker is cleared before the inbox and the streams are looked at, so that
            // whatever comes after that look ends the sleep.
            waker.clear();
            if !inbox.is_empty() {
                wait = Duration::ZERO;
            } else if self.streams.is_pending() {
                wait = wait.min(REST);
            }
        }
        let streams = self.streams.descriptor().unwrap_or(waker.as_fd());
        let mut fds = [self.datagrams.as_fd(), self.acceptor.as_fd(), waker.as_fd(), streams]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        match poll(&mut fds, Some(&Timespec::try_from(wait).unwrap_or_default())) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [datagrams, connections, ..] = fds.map(|fd| !fd.revents().is_empty());
        Ok(Readable { datagrams, connections: connections && !is_paused })
    }

    /// Returns whether there was any input from players.
    fn read(&mut self, now: Time, readable: &Readable) -> io::Result<bool> {
        let ShardThread { shard, inbox, replays, .. } = &mut self.thread;
        replays.drain(now, shard);
        shard.depths().to_shard = shard.depths().to_shard.max(inbox.slots());
        // Orders come first, so that a room is open before its first hello is read.
        for order in std::iter::from_fn(|| inbox.pop().ok()).take(ORDERS) {
            shard.handle_order(now, order);
        }
        if readable.datagrams {
            self.datagrams.receive(now, shard);
        }
        if readable.connections && shard.is_accepting() {
            self.acceptor.accept(now, shard);
        }
        Ok(read_streams(now, shard, &mut self.streams)?
            || readable.datagrams
            || readable.connections)
    }

    fn flush(&mut self, now: Time) -> io::Result<()> {
        let ShardThread { shard, outbox, world, replays, wal, .. } = &mut self.thread;
        wal.iter_mut().for_each(|wal| wal.append(shard.poll_wal()));
        shard.poll_wal().clear();
        flush_datagrams(now, shard, &mut self.datagrams);
        flush_streams(now, shard, &mut self.streams, &mut self.ids)?;
        // The replays go first, so that a replay is whole before anyone can learn of its result.
        replays.flush(shard);
        if pump(shard.poll_messages(), outbox) {
            world.unpark();
        }
        let depth = shard.poll_messages().len() + CHANNEL - outbox.slots();
        shard.depths().to_world = shard.depths().to_world.max(depth);
        Ok(())
    }
}
