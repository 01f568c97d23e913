//! The thread that writes and reads the replays. It looks at its channels a few times a second, and
//! is woken at once when a client waits for a page, a room has begun or ended, or the write-ahead log
//! lacks something.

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

use super::handle::{Handle, ReplyTo, pump};
use super::{CHANNEL, lower_priority, since_1970};
use crate::room::{FromReplays, ToReplays};
use crate::shard::Shard;
use crate::store::replays::Replays;
use crate::store::replays::wal_file::WalFile;

/// How long the thread sleeps unless it is woken.
const IDLE: Duration = Duration::from_millis(250);
/// How long a stopping server waits for a disk that accepts no writes.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// Asks where a room's replay is. The answer comes once the file has all that the shards have
/// handed over so far.
pub type ReplayCall = (RoomId, ReplyTo<PathBuf>);

/// A shard's ends of its two channels to the thread.
pub struct ReplaysEnds {
    requests: Producer<ToReplays>,
    answers: Consumer<FromReplays>,
    thread: Thread,
}

impl ReplaysEnds {
    /// Gives the shard the answers that have come.
    pub fn drain(&mut self, now: Time, shard: &mut Shard) {
        for answer in std::iter::from_fn(|| self.answers.pop().ok()).take(CHANNEL) {
            shard.handle_replays(now, answer);
        }
    }

    /// Sends as many of the shard's requests as fit. Waking the thread costs a system call, so
    /// appends to a file that is begun wake it only when the channel is half full.
    pub fn flush(&mut self, shard: &mut Shard) {
        let backlog = shard.poll_replays();
        let can_wait = |request: &ToReplays| {
            matches!(
                request,
                ToReplays::Append { position: 1.., .. }
                    | ToReplays::MarkCheckpoint { .. }
                    | ToReplays::Checkpoint { .. }
            )
        };
        let urgent = !backlog.iter().take(CHANNEL).all(can_wait);
        if pump(backlog, &mut self.requests) && (urgent || self.requests.slots() < CHANNEL / 2) {
            self.thread.unpark();
        }
        let depth = backlog.len() + CHANNEL - self.requests.slots();
        shard.depths().to_replays = shard.depths().to_replays.max(depth);
    }

    /// Sends the requests that a stopped shard has left, and waits for space in the channel.
    pub fn finish(mut self, shard: &mut Shard) {
        let began = Instant::now();
        while !shard.poll_replays().is_empty() && began.elapsed() < PATIENCE {
            self.flush(shard);
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// The thread's ends of its two channels to one shard.
struct ShardChannels {
    requests: Consumer<ToReplays>,
    answers: Producer<FromReplays>,
    /// The answers that did not fit in the channel yet.
    backlog: VecDeque<FromReplays>,
}

/// Spawns the thread. It runs until every shard has dropped its ends, or until `shards_are_done`
/// says that the rest hang. In a cluster, `finished` is told of each replay that is ready to
/// upload.
pub fn spawn(
    mut replays: Replays,
    wal_files: Arc<Vec<WalFile>>,
    shards: usize,
    finished: Option<SyncSender<RoomId>>,
    [shards_are_done, suspended]: [Arc<AtomicBool>; 2],
) -> io::Result<(Handle<ReplayCall>, Vec<ReplaysEnds>, JoinHandle<()>)> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..shards {
        let (request_sender, requests) = RingBuffer::new(CHANNEL);
        let (answers, answer_receiver) = RingBuffer::new(CHANNEL);
        ours.push(ShardChannels { requests, answers, backlog: VecDeque::new() });
        theirs.push((request_sender, answer_receiver));
    }
    let (sender, calls) = mpsc::sync_channel(CHANNEL);
    let builder = std::thread::Builder::new().name("replays".into());
    let joined = builder.spawn(move || {
        run(&mut replays, ours, &calls, finished, &shards_are_done);
        // A shard that has hung or died has not saved the last of its rooms.
        if !replays.has_open_rooms() && !suspended.load(Ordering::Relaxed) {
            wal_files.iter().for_each(WalFile::remove);
        }
    })?;
    let thread = || joined.thread().clone();
    let ends = |(requests, answers)| ReplaysEnds { requests, answers, thread: thread() };
    Ok((Handle::new(sender, thread()), theirs.into_iter().map(ends).collect(), joined))
}

fn run(
    replays: &mut Replays,
    mut shards: Vec<ShardChannels>,
    calls: &Receiver<ReplayCall>,
    finished: Option<SyncSender<RoomId>>,
    shards_are_done: &AtomicBool,
) {
    lower_priority();
    loop {
        // The stop and the calls are read before the shards' channels. So every request that was
        // sent before them is served in this pass.
        let stopped = shards_are_done.load(Ordering::Acquire)
            || shards.iter().all(|shard| shard.requests.is_abandoned());
        let calls: Vec<_> = calls.try_iter().take(CHANNEL).collect();
        let now = since_1970();
        replays.prune(now, replays.space());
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
        calls.into_iter().for_each(|(room, reply_to)| reply_to.send(replays.path(room)));
        if stopped {
            return;
        }

        std::thread::park_timeout(IDLE);
    }
}
