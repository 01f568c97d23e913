//! The two threads on which the world uses the store. One commits the journal's batches and the
//! other reads for logins, so that a slow commit holds up no login.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Handle, ReplayCall, give_way, since_1970};
use crate::base::store_error::{Result, StoreErrorKind};
use crate::store::{BatchWriter, Store, logins};
use crate::world::{Batch, Call, FromStore, Recall, Recalled, Receipt, World, Write};

/// A result matters more than its replay, so it waits at most this long for the replay to be
/// written.
const REPLAYS_TIMEOUT: Duration = Duration::from_secs(1);

/// The world's ends of the channels to the two threads, which stop when this is dropped. The
/// channels need no bound, because the world has at most one job under way in each.
pub struct StoreEnds {
    batches: Sender<Batch>,
    recalls: Sender<Recall>,
}

/// The threads' ends of the channels. The threads answer through the world's handle, so they can be
/// spawned only after the world's thread.
pub struct StoreThreads {
    batches: Receiver<Batch>,
    recalls: Receiver<Recall>,
}

pub fn channels() -> (StoreEnds, StoreThreads) {
    let (batches, recalls) = (mpsc::channel(), mpsc::channel());
    (
        StoreEnds { batches: batches.0, recalls: recalls.0 },
        StoreThreads { batches: batches.1, recalls: recalls.1 },
    )
}

impl StoreEnds {
    /// Passes on the jobs that the world has due. A send fails only if the thread has died, and
    /// `Runtime::is_running` reports that.
    pub fn flush(&self, now: tickshard_proto::Time, world: &mut World) {
        world.take_batch(now).and_then(|batch| self.batches.send(batch).ok());
        world.take_recall().and_then(|asked| self.recalls.send(asked).ok());
    }
}

impl StoreThreads {
    pub fn spawn(
        self,
        store: &Arc<Store>,
        world: &Handle<Call>,
        replays: Handle<ReplayCall>,
    ) -> io::Result<[JoinHandle<()>; 2]> {
        let mut writer = BatchWriter::default();
        let commit = move |store: &Store, batch: Batch| {
            wait_for_replays(&replays, &batch);
            committed(writer.commit(store, since_1970(), &batch))
        };
        let recall = |store: &Store, asked: Recall| {
            let answer = logins::look_up(store, since_1970(), &asked);
            recalled(asked, answer)
        };
        Ok([
            serve("store", self.batches, commit, store.clone(), world.clone())?,
            serve("recall", self.recalls, recall, store.clone(), world.clone())?,
        ])
    }
}

fn committed(result: Result<Receipt>) -> FromStore {
    match result {
        Err(error) if error.kind() == StoreErrorKind::InDoubt => {
            FromStore::InDoubt(error.to_string())
        }
        result => FromStore::Committed(result.map_err(|error| error.to_string())),
    }
}

fn recalled(asked: Recall, answer: Result<Recalled>) -> FromStore {
    FromStore::Recalled(asked, answer.map_err(|error| error.to_string()))
}

/// Waits until the frames of the batch's ended rooms are in their replays, so that a crash cannot
/// leave a result stored and its replay short. A shard hands a room's frames to the replays' thread
/// before it sends the result, so they are already on their way.
fn wait_for_replays(replays: &Handle<ReplayCall>, batch: &Batch) {
    let room = batch.iter().find_map(|(_, write)| match write {
        Write::Result(room, ..) | Write::LateResult(room, ..) => Some(*room),
        _ => None,
    });
    // The thread answers only after it has written all that the shards have handed over. So asking
    // about one room covers them all.
    if let Some(room) = room {
        let (reply, written) = mpsc::channel();
        replays.call((room, Box::new(move |path| drop(reply.send(path)))));
        written.recv_timeout(REPLAYS_TIMEOUT).ok();
    }
}

/// Spawns a thread that does each job, and sends the world its answer.
fn serve<J: Send + 'static>(
    name: &str,
    jobs: Receiver<J>,
    mut work: impl FnMut(&Store, J) -> FromStore + Send + 'static,
    store: Arc<Store>,
    world: Handle<Call>,
) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name(name.into()).spawn(move || {
        give_way();
        for answer in jobs.into_iter().map(|job| work(&store, job)) {
            world.call_or_wait(Box::new(|world, now| world.hear_store(now, answer)));
        }
    })
}
