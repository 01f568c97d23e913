//! Passing things to a thread without waiting for it.

use std::collections::VecDeque;
use std::sync::mpsc::{self, SyncSender};
use std::thread::Thread;
use std::time::Duration;

use rtrb::Producer;
use tickshard_proto::Time;

use crate::world::{Call, World};

/// Lets other threads have something done on one that sleeps between its turns.
pub struct Handle<C> {
    calls: SyncSender<C>,
    thread: Thread,
}

impl<C> Clone for Handle<C> {
    fn clone(&self) -> Self {
        Self::new(self.calls.clone(), self.thread.clone())
    }
}

impl<C> Handle<C> {
    pub(super) fn new(calls: SyncSender<C>, thread: Thread) -> Self {
        Self { calls, thread }
    }

    /// Queues `call`. If the thread is swamped or gone, it is dropped uncalled.
    pub fn call(&self, call: C) {
        self.calls.try_send(call).ok();
        self.thread.unpark();
    }

    /// For a call that must not be dropped, from a thread that may block.
    pub fn call_or_wait(&self, call: C) {
        self.calls.send(call).ok();
        self.thread.unpark();
    }
}

impl Handle<Call> {
    /// `None` if the world's thread has died, or has not answered in this time.
    pub fn ask<T: Send + 'static>(
        &self,
        within: Duration,
        question: impl FnOnce(&mut World, Time) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        self.call_or_wait(Box::new(move |world, now| drop(reply.send(question(world, now)))));
        answer.recv_timeout(within).ok()
    }

    /// For what must not be dropped, from a thread that may block.
    pub fn tell(&self, news: impl FnOnce(&mut World, Time) + Send + 'static) {
        self.call_or_wait(Box::new(news));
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
