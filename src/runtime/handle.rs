//! Passing messages to a thread without waiting for it, and getting its answers back.

use std::collections::VecDeque;
use std::sync::mpsc::{self, SyncSender};
use std::thread::Thread;
use std::time::Duration;

use rtrb::Producer;
use tokio::sync::oneshot;

/// Lets other threads send messages to one that sleeps between its turns.
pub struct Handle<M> {
    messages: SyncSender<M>,
    thread: Thread,
}

impl<M> Clone for Handle<M> {
    fn clone(&self) -> Self {
        Self::new(self.messages.clone(), self.thread.clone())
    }
}

impl<M> Handle<M> {
    pub(super) fn new(messages: SyncSender<M>, thread: Thread) -> Self {
        Self { messages, thread }
    }

    /// Queues a message. It is dropped if the thread is swamped or has gone.
    pub fn try_send(&self, message: M) {
        self.messages.try_send(message).ok();
        self.thread.unpark();
    }

    /// Queues a message that must not be dropped. The caller has to be a thread that may block.
    pub fn send(&self, message: M) {
        self.messages.send(message).ok();
        self.thread.unpark();
    }

    /// Sends a question and blocks. `None` if the thread has died, or has not answered in time.
    pub fn ask<T>(&self, within: Duration, question: impl FnOnce(ReplyTo<T>) -> M) -> Option<T> {
        let (reply_to, answer) = ReplyTo::thread();
        self.send(question(reply_to));
        answer.recv_timeout(within).ok()
    }
}

/// Where the answer to a question goes: to a thread that blocks, or to a task of the control plane.
pub enum ReplyTo<T> {
    Thread(mpsc::Sender<T>),
    Task(oneshot::Sender<T>),
}

impl<T> ReplyTo<T> {
    pub fn thread() -> (Self, mpsc::Receiver<T>) {
        let (sender, answer) = mpsc::channel();
        (Self::Thread(sender), answer)
    }

    /// The asker may have given up, and then the answer is dropped.
    pub fn send(self, answer: T) {
        match self {
            Self::Thread(sender) => drop(sender.send(answer)),
            Self::Task(sender) => drop(sender.send(answer)),
        }
    }
}

/// Moves as much of a backlog into its channel as fits. Returns whether anything was moved.
pub fn pump<T>(backlog: &mut VecDeque<T>, channel: &mut Producer<T>) -> bool {
    let count = if backlog.is_empty() { 0 } else { backlog.len().min(channel.slots()) };
    for message in backlog.drain(..count) {
        assert!(channel.push(message).is_ok(), "a counted slot is free");
    }
    count > 0
}
