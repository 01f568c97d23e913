//! The two threads on which the world uses the store, so that a slow commit holds up no login.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Handle, ReplayCall, give_way, since_1970};
use crate::store::{Error, Store};
use crate::world::{Batch, Call, FromStore, Recall, World, Write};

/// A result matters more than its replay, and waits no longer than this for a slow disk.
const REPLAYS_PATIENCE: Duration = Duration::from_secs(1);

/// The world's ends. It has one job under way in each, and both threads stop with it.
pub struct StoreEnds {
    batches: Sender<Batch>,
    recalls: Sender<Recall>,
}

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
    /// A thread that has died is noticed by whoever runs the server.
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
        let commit = move |store: &Store, batch: Batch| {
            wait_for_replays(&replays, &batch);
            match store.commit(since_1970(), &batch) {
                Err(doubt @ Error::InDoubt(_)) => FromStore::InDoubt(doubt.to_string()),
                committed => FromStore::Committed(committed.map_err(|error| error.to_string())),
            }
        };
        let recall = |store: &Store, asked: Recall| {
            let answer = store.recall(since_1970(), &asked).map_err(|error| error.to_string());
            FromStore::Recalled(asked, answer)
        };
        Ok([
            serve("store", self.batches, commit, store.clone(), world.clone())?,
            serve("recall", self.recalls, recall, store.clone(), world.clone())?,
        ])
    }
}

/// A shard hands a room's frames to the replays before it sends the room's result. Once they are in the file, a crash
/// cannot leave the result stored and the replay short.
fn wait_for_replays(replays: &Handle<ReplayCall>, batch: &Batch) {
    let room = batch.iter().find_map(|(_, write)| match write {
        Write::Result(room, ..) | Write::LateResult(room, ..) => Some(*room),
        _ => None,
    });
    // The answer about any one room comes after all that any shard has handed over.
    if let Some(room) = room {
        let (reply, written) = mpsc::channel();
        replays.call((room, Box::new(move |path| drop(reply.send(path)))));
        written.recv_timeout(REPLAYS_PATIENCE).ok();
    }
}

fn serve<J: Send + 'static>(
    name: &str,
    jobs: Receiver<J>,
    work: impl Fn(&Store, J) -> FromStore + Send + 'static,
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
