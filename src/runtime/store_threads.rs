//! The two threads on which the world uses the store, so that a slow commit holds up no login.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

use super::{Handle, give_way, since_1970};

use crate::store::Store;
use crate::world::{Batch, Call, FromStore, Recall, World};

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
    ) -> io::Result<[JoinHandle<()>; 2]> {
        let commit = |store: &Store, batch: Batch| {
            FromStore::Committed(
                store.commit(since_1970(), &batch).map_err(|error| error.to_string()),
            )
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

fn serve<J: Send + 'static>(
    name: &str,
    jobs: Receiver<J>,
    work: fn(&Store, J) -> FromStore,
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
