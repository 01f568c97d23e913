//! The world's loop. It sleeps until a shard or the control plane has something for it.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{JoinHandle, Thread};
use std::time::Duration;

use rtrb::{Consumer, Producer};

use super::doorbell::Doorbell;
use super::{CHANNEL, Clock, since_1970};
use crate::channel::{ToShard, ToWorld};
use crate::world::{Call, World};

/// The longest sleep, and the sleep while a shard's channel is full.
const IDLE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(2);

/// The world's ends of one shard's channels.
pub struct ShardEnds {
    pub orders: Producer<ToShard>,
    pub messages: Consumer<ToWorld>,
    pub doorbell: Arc<Doorbell>,
}

/// Lets other threads have something done on the world's.
#[derive(Clone)]
pub struct WorldHandle {
    calls: SyncSender<Call>,
    thread: Thread,
}

impl WorldHandle {
    /// Queues `call` without waiting. If the world is swamped or gone, it is dropped uncalled.
    pub fn call(&self, call: Call) -> bool {
        let queued = self.calls.try_send(call).is_ok();
        self.thread.unpark();
        queued
    }
}

pub struct WorldThread {
    world: World,
    shards: Vec<ShardEnds>,
    calls: Receiver<Call>,
    clock: Clock,
}

impl WorldThread {
    pub fn spawn(
        world: World,
        shards: Vec<ShardEnds>,
        clock: Clock,
        stop: Arc<AtomicBool>,
    ) -> io::Result<(WorldHandle, JoinHandle<()>)> {
        let (sender, calls) = mpsc::sync_channel(CHANNEL);
        let mut this = Self { world, shards, calls, clock };
        let thread = std::thread::Builder::new().name("world".into()).spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                std::thread::park_timeout(this.turn());
            }
        })?;
        Ok((WorldHandle { calls: sender, thread: thread.thread().clone() }, thread))
    }

    /// Returns how long it may sleep. Whoever adds to a channel meanwhile cuts that short.
    fn turn(&mut self) -> Duration {
        let (now, since_1970) = (self.clock.now(), since_1970());
        for (index, shard) in self.shards.iter_mut().enumerate() {
            for message in std::iter::from_fn(|| shard.messages.pop().ok()).take(CHANNEL) {
                self.world.receive(now, since_1970, index, message);
            }
        }
        for call in self.calls.try_iter().take(CHANNEL) {
            call(&mut self.world, now);
        }
        self.world.run(now);

        let mut sleep = IDLE;
        for (index, shard) in self.shards.iter_mut().enumerate() {
            let orders = self.world.orders(index);
            if pump(orders, &mut shard.orders) {
                shard.doorbell.ring();
            }
            if !orders.is_empty() {
                sleep = RETRY;
            }
        }
        sleep
    }
}

/// Moves as much of a backlog into its channel as fits. True if anything did.
pub fn pump<T>(backlog: &mut VecDeque<T>, channel: &mut Producer<T>) -> bool {
    let count = if backlog.is_empty() { 0 } else { backlog.len().min(channel.slots()) };
    for message in backlog.drain(..count) {
        assert!(channel.push(message).is_ok(), "a counted slot is free");
    }
    count > 0
}
