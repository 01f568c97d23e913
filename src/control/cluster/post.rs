//! API calls and their answers between hosts, as letters through the database. A call is made at most once.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ahash::AHashMap;
use bytes::Bytes;
use prost::Message;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Cluster;
use crate::control::problem::Problem;
use crate::store::Error;
use crate::store::cluster::Letter;
use crate::world::HostId;

/// In each direction.
const QUEUE: usize = 1024;
const BATCH: usize = 64;
/// From when a call is sent until it is given up.
const PATIENCE: Duration = Duration::from_secs(20);

/// A request or a response. Hosts of different releases read each other's, so a tag never changes its meaning.
#[derive(Clone, Message)]
pub struct Http {
    #[prost(uint64, tag = "1")]
    pub sender: u64,
    #[prost(string, tag = "2")]
    pub method: String,
    /// With its query.
    #[prost(string, tag = "3")]
    pub path: String,
    /// 0 in a request.
    #[prost(uint32, tag = "4")]
    pub status: u32,
    #[prost(btree_map = "string, string", tag = "5")]
    pub headers: BTreeMap<String, String>,
    #[prost(bytes = "bytes", tag = "6")]
    pub body: Bytes,
    /// The recipient is to answer only if it has this zone.
    #[prost(uint32, optional, tag = "7")]
    pub zone: Option<u32>,
}

pub enum Unanswered {
    /// It was not made, and never will be.
    Withdrawn(HostId),
    /// It may have been made.
    InDoubt(Problem),
}

impl From<Unanswered> for Problem {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Withdrawn(host) => Self::unavailable(
                "host_silent",
                format!("host {host} does not answer; nothing was done"),
            ),
            Unanswered::InDoubt(problem) => problem,
        }
    }
}

type Awaited = AHashMap<u64, oneshot::Sender<Result<Http, Problem>>>;
/// Each with its letter's id, which its answer is to have too.
type Calls = tokio::sync::mpsc::Receiver<(u64, Http)>;

pub struct Post {
    outbox: SyncSender<Letter>,
    awaited: Mutex<Awaited>,
    inbox: tokio::sync::mpsc::Sender<(u64, Http)>,
    calls: Mutex<Option<Calls>>,
}

/// Forgets a call whose caller has gone.
struct Awaiting<'a>(&'a Post, u64);

impl Drop for Awaiting<'_> {
    fn drop(&mut self) {
        self.0.awaited().remove(&self.1);
    }
}

impl Post {
    pub fn new() -> (Self, Receiver<Letter>) {
        let ((outbox, letters), (inbox, calls)) =
            (mpsc::sync_channel(QUEUE), tokio::sync::mpsc::channel(QUEUE));
        (Self { outbox, awaited: Mutex::default(), inbox, calls: Some(calls).into() }, letters)
    }

    /// The other hosts' calls, for the one that answers them.
    pub fn take_calls(&self) -> Calls {
        self.calls.lock().ok().and_then(|mut it| it.take()).expect("they are taken once")
    }

    /// One that is lost makes its caller time out.
    pub fn answer(&self, id: u64, caller: u64, answer: &Http) {
        self.outbox
            .try_send(Letter { id, recipient: HostId(caller), body: answer.encode_to_vec() })
            .ok();
    }

    pub fn receive(&self, Letter { id, body, .. }: Letter) {
        let Ok(http) = Http::decode(Bytes::from(body)) else { return };
        if http.status != 0 {
            return self.settle(id, Ok(http));
        }
        let caller = http.sender;
        if self.inbox.try_send((id, http)).is_err() {
            self.answer(
                id,
                caller,
                &Problem::unavailable("overloaded", "the host is too busy, or stopping").into(),
            );
        }
    }

    fn settle(&self, id: u64, answer: Result<Http, Problem>) {
        self.awaited().remove(&id).and_then(|caller| caller.send(answer).ok());
    }

    fn awaited(&self) -> MutexGuard<'_, Awaited> {
        self.awaited.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cluster {
    /// The call is withdrawn if its host has not collected it `within` this time.
    pub(super) async fn call(
        self: &Arc<Self>,
        host: HostId,
        mut call: Http,
        within: Duration,
    ) -> Result<Http, Unanswered> {
        let (id, (reply, mut answer)) = (fastrand::u64(..), oneshot::channel());
        self.post.awaited().insert(id, reply);
        let _awaiting = Awaiting(&self.post, id);
        call.sender = self.database().host().0;
        let letter = Letter { id, recipient: host, body: call.encode_to_vec() };
        self.post.outbox.try_send(letter).map_err(|_| Unanswered::Withdrawn(host))?;

        let mut answered = timeout(within, &mut answer).await;
        if answered.is_err() {
            let cluster = self.clone();
            let withdrawn =
                tokio::task::spawn_blocking(move || cluster.database().withdraw(id, host));
            if let Ok(Ok(true)) = withdrawn.await {
                return Err(Unanswered::Withdrawn(host));
            }
            answered = timeout(PATIENCE - within, answer).await;
        }
        let late = format!("host {host} has not answered in 20 s, and may yet do what was asked");
        let answer = answered.ok().and_then(Result::ok);
        answer
            .unwrap_or_else(|| Err(Problem::unavailable("timed_out", late)))
            .map_err(Unanswered::InDoubt)
    }
}

/// Whatever comes while some are being stored goes together next.
pub fn send(cluster: &Cluster, outbox: &Receiver<Letter>) {
    while !cluster.has_left() {
        let Ok(first) = outbox.recv_timeout(Duration::from_secs(1)) else { continue };
        let letters: Vec<_> = [first].into_iter().chain(outbox.try_iter()).take(BATCH).collect();
        let ids: Vec<_> = letters.iter().map(|it| it.id).collect();
        if let Err(error) = cluster.database().send(letters) {
            // A call that may have been sent is answered after all, or withdrawn, or times out.
            if !matches!(error, Error::InDoubt(_)) {
                let detail = format!("the call has not reached its host: {error}");
                ids.into_iter().for_each(|id| {
                    cluster.post.settle(id, Err(Problem::unavailable("store", &detail)))
                });
            }
        }
    }
}
