//! The world's loop. It sleeps until a shard, the store or the control plane has something for it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;
use std::time::Duration;

use rtrb::{Consumer, Producer};

use super::doorbell::Doorbell;
use super::handle::{Handle, pump};
use super::store_threads::StoreEnds;
use super::{CHANNEL, Clock, descriptors, since_1970};
use crate::messages::{ToShard, ToWorld};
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

pub struct WorldThread {
    world: World,
    shards: Vec<ShardEnds>,
    store: StoreEnds,
    calls: Receiver<Call>,
    clock: Clock,
}

impl WorldThread {
    pub fn spawn(
        mut world: World,
        shards: Vec<ShardEnds>,
        store: StoreEnds,
        clock: Clock,
        stop: Arc<AtomicBool>,
    ) -> io::Result<(Handle<Call>, JoinHandle<()>)> {
        world.limit_files(descriptors::for_play());
        let (sender, calls) = mpsc::sync_channel(CHANNEL);
        let mut this = Self { world, shards, store, calls, clock };
        let thread = std::thread::Builder::new().name("world".into()).spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                std::thread::park_timeout(this.turn());
            }
        })?;
        Ok((Handle::new(sender, thread.thread().clone()), thread))
    }

    /// Returns how long it may sleep. Whoever adds to a channel meanwhile cuts that short.
    fn turn(&mut self) -> Duration {
        let now = self.clock.now();
        self.world.since_1970 = since_1970();
        for (index, shard) in self.shards.iter_mut().enumerate() {
            for message in std::iter::from_fn(|| shard.messages.pop().ok()).take(CHANNEL) {
                self.world.receive(now, index, message);
            }
        }
        for call in self.calls.try_iter().take(CHANNEL) {
            call(&mut self.world, now);
        }
        self.world.run(now);
        self.store.flush(now, &mut self.world);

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
