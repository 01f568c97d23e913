//! The threads on which the world uses the store. One commits the journal's batches, one reads for
//! logins, one reads for matchmaking, and one stores new accounts. So a slow commit holds up only an
//! account's first login.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::{Handle, ReplayCall, ReplyTo, WorldInput, lower_priority, since_1970};
use crate::base::account::Account;
use crate::store::{BatchWriter, Store, accounts, logins, matchmaking};
use crate::world::{Batch, FromStore, Lookup, MatchRead, World, Write};

/// A result matters more than its replay, so it waits at most this long for the replay to be
/// written.
const REPLAYS_TIMEOUT: Duration = Duration::from_secs(1);

/// The world's ends of the channels to the threads, which stop when this is dropped. The
/// channels need no bound, because the world has at most two jobs under way in each.
pub struct StoreEnds {
    batches: Sender<Batch>,
    lookups: Sender<Lookup>,
    reads: Sender<MatchRead>,
    accounts: Sender<Vec<Account>>,
}

/// The threads' ends of the channels. The threads answer through the world's handle, so they can be
/// spawned only after the world's thread.
pub struct StoreThreads {
    batches: Receiver<Batch>,
    lookups: Receiver<Lookup>,
    reads: Receiver<MatchRead>,
    accounts: Receiver<Vec<Account>>,
}

pub fn channels() -> (StoreEnds, StoreThreads) {
    let (batches, lookups, reads, accounts) =
        (mpsc::channel(), mpsc::channel(), mpsc::channel(), mpsc::channel());
    (
        StoreEnds { batches: batches.0, lookups: lookups.0, reads: reads.0, accounts: accounts.0 },
        StoreThreads {
            batches: batches.1,
            lookups: lookups.1,
            reads: reads.1,
            accounts: accounts.1,
        },
    )
}

impl StoreEnds {
    /// Passes on the jobs that the world has due. A send fails only if the thread has died, and
    /// `Runtime::is_running` reports that.
    pub fn flush(&self, world: &mut World) {
        world.poll_batch().and_then(|batch| self.batches.send(batch).ok());
        world.poll_lookup().and_then(|asked| self.lookups.send(asked).ok());
        world.poll_registration().and_then(|new| self.accounts.send(new).ok());
        while let Some(asked) = world.poll_match_read() {
            self.reads.send(asked).ok();
        }
    }
}

impl StoreThreads {
    pub fn spawn(
        self,
        store: &Arc<Store>,
        world: &Handle<WorldInput>,
        replays: Handle<ReplayCall>,
    ) -> io::Result<[JoinHandle<()>; 4]> {
        let mut writer = BatchWriter::default();
        let commit = move |store: &Store, batch: Batch| {
            wait_for_replays(&replays, &batch);
            FromStore::Committed(writer.commit(store, since_1970(), &batch))
        };
        let look_up = |store: &Store, asked: Lookup| {
            let answer = logins::look_up(store, since_1970(), &asked);
            FromStore::LookedUp(asked, answer)
        };
        let read = |store: &Store, asked: MatchRead| {
            let rows = matchmaking::read(store, &asked);
            FromStore::Read(asked, rows)
        };
        let register = |store: &Store, new: Vec<Account>| {
            let numbers = accounts::register(store, &new)
                .inspect_err(|error| tracing::error!(%error, "cannot store a new account"));
            FromStore::Registered(new, numbers.unwrap_or_default())
        };
        Ok([
            serve("accounts", self.accounts, register, store.clone(), world.clone())?,
            serve("store", self.batches, commit, store.clone(), world.clone())?,
            serve("lookup", self.lookups, look_up, store.clone(), world.clone())?,
            serve("entries", self.reads, read, store.clone(), world.clone())?,
        ])
    }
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
        let (reply_to, written) = ReplyTo::thread();
        replays.try_send((room, reply_to));
        written.recv_timeout(REPLAYS_TIMEOUT).ok();
    }
}

/// Spawns a thread that does each job, and sends the world its answer.
fn serve<J: Send + 'static>(
    name: &str,
    jobs: Receiver<J>,
    mut work: impl FnMut(&Store, J) -> FromStore + Send + 'static,
    store: Arc<Store>,
    world: Handle<WorldInput>,
) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name(name.into()).spawn(move || {
        lower_priority();
        for answer in jobs.into_iter().map(|job| work(&store, job)) {
            world.send(WorldInput::Store(answer));
        }
    })
}
