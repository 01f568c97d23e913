//! The loop of the thread that keeps the replays. It looks at its channels a few times a second, and
//! at once when a client is waiting for a page or a room has ended.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{JoinHandle, Thread};
use std::time::{Duration, Instant};

use rtrb::{Consumer, Producer, RingBuffer};
use tickshard_proto::{RoomId, Time};

use super::handle::{Handle, pump};
use super::{CHANNEL, give_way, since_1970};
use crate::room::{FromReplays, ToReplays};
use crate::shard::Shard;
use crate::store::replays::Replays;

const IDLE: Duration = Duration::from_millis(250);
/// How long a stopping server waits for a disk that takes nothing.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// Gets where a room's replay is, once that holds all that its shard has handed over.
pub type ReplayCall = (RoomId, Box<dyn FnOnce(PathBuf) + Send>);

/// A shard's ends of its channels to the replays.
pub struct ReplaysEnds {
    requests: Producer<ToReplays>,
    answers: Consumer<FromReplays>,
    thread: Thread,
}

impl ReplaysEnds {
    pub fn drain(&mut self, now: Time, shard: &mut Shard) {
        for answer in std::iter::from_fn(|| self.answers.pop().ok()).take(CHANNEL) {
            shard.hear_replays(now, answer);
        }
    }

    pub fn flush(&mut self, shard: &mut Shard) {
        let backlog = shard.replays();
        let urgent = backlog.iter().take(CHANNEL).any(|it| !matches!(it, ToReplays::Append { .. }));
        if pump(backlog, &mut self.requests) && (urgent || self.requests.slots() < CHANNEL / 2) {
            self.thread.unpark();
        }
        let depth = backlog.len() + CHANNEL - self.requests.slots();
        shard.depths().to_replays = shard.depths().to_replays.max(depth);
    }

    /// Hands over all that a shard which has stopped still has.
    pub fn finish(mut self, shard: &mut Shard) {
        let began = Instant::now();
        while !shard.replays().is_empty() && began.elapsed() < PATIENCE {
            self.flush(shard);
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

struct ShardEnds {
    requests: Consumer<ToReplays>,
    answers: Producer<FromReplays>,
    backlog: VecDeque<FromReplays>,
}

/// It runs until every shard has let go of its ends, or `shards_are_done` says that the rest never will.
pub fn spawn(
    replays: Replays,
    shards: usize,
    finished: Option<SyncSender<RoomId>>,
    shards_are_done: Arc<AtomicBool>,
) -> io::Result<(Handle<ReplayCall>, Vec<ReplaysEnds>, JoinHandle<()>)> {
    let channels = (0..shards).map(|_| {
        let ((asking, requests), (answers, hearing)) =
            (RingBuffer::new(CHANNEL), RingBuffer::new(CHANNEL));
        (ShardEnds { requests, answers, backlog: VecDeque::new() }, (asking, hearing))
    });
    let (ours, theirs): (Vec<_>, Vec<_>) = channels.unzip();
    let (sender, calls) = mpsc::sync_channel(CHANNEL);
    let builder = std::thread::Builder::new().name("replays".into());
    let joined = builder.spawn(move || run(replays, ours, &calls, finished, &shards_are_done))?;
    let thread = || joined.thread().clone();
    let theirs = theirs.into_iter().map(|(requests, answers)| ReplaysEnds {
        requests,
        answers,
        thread: thread(),
    });
    Ok((Handle::new(sender, thread()), theirs.collect(), joined))
}

fn run(
    mut replays: Replays,
    mut shards: Vec<ShardEnds>,
    calls: &Receiver<ReplayCall>,
    finished: Option<SyncSender<RoomId>>,
    shards_are_done: &AtomicBool,
) {
    give_way();
    loop {
        // Both are read before the channels, so that nothing which came before them is missed.
        let stopped = shards_are_done.load(Ordering::Acquire)
            || shards.iter().all(|shard| shard.requests.is_abandoned());
        let calls: Vec<_> = calls.try_iter().take(CHANNEL).collect();
        let now = since_1970();
        replays.tidy(now, replays.space());
        for shard in &mut shards {
            for request in std::iter::from_fn(|| shard.requests.pop().ok()).take(CHANNEL) {
                let closed = if let ToReplays::Close(room) = request { Some(room) } else { None };
                shard.backlog.extend(replays.serve(now, request));
                if let Some((room, finished)) = closed.zip(finished.as_ref())
                    && finished.try_send(room).is_err()
                {
                    tracing::error!(%room, "too many replays wait for the database; this one stays on this host's disk");
                }
            }
            pump(&mut shard.backlog, &mut shard.answers);
        }
        calls.into_iter().for_each(|(room, answer)| answer(replays.path(room)));
        if stopped {
            return;
        }

        std::thread::park_timeout(IDLE);
    }
}
