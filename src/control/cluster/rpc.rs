//! Calls between hosts, which travel through a table of the database. A call is made at most once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use ahash::AHashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{mpsc as task_mpsc, oneshot, watch};
use tokio::time::timeout;

use crate::base::store_error::StoreErrorKind;
use crate::base::sync::lock;
use crate::control::call::{CallError, Request, Response};
use crate::store::cluster::mail::{self, HostMessage};
use crate::store::{Postgres, Store};
use crate::world::HostId;

/// The most messages that wait in each direction.
const QUEUE: usize = 1024;
const BATCH: usize = 64;
/// How long after it is sent a call is given up.
const PATIENCE: Duration = Duration::from_secs(20);
/// How long the last answers of a host that has left the cluster are waited for.
const LAST_ANSWERS: Duration = Duration::from_millis(500);

type Outcome = Result<Response, CallError>;

/// The body of a message. The inside is read in a second step, so that a host can answer a
/// request of a later release that it does not know.
#[derive(Serialize, Deserialize)]
enum Body {
    Request { caller: HostId, request: Box<RawValue> },
    Outcome(Box<RawValue>),
}

/// Another host's call, which is to be given to [`Rpc::answer`] when it has been carried out.
pub struct IncomingCall {
    pub id: u64,
    pub caller: HostId,
    pub request: Request,
}

pub struct Rpc {
    store: Arc<Store>,
    outbox: SyncSender<HostMessage>,
    /// This host's calls that have no answer yet. An answer has the id of its call's message.
    awaited: Mutex<AHashMap<u64, oneshot::Sender<Outcome>>>,
    incoming: task_mpsc::Sender<IncomingCall>,
    /// The hosts that have a lease.
    members: watch::Sender<BTreeSet<HostId>>,
}

/// Forgets a call once its caller has stopped waiting.
struct Awaiting<'a>(&'a Rpc, u64);

impl Drop for Awaiting<'_> {
    fn drop(&mut self) {
        lock(&self.0.awaited).remove(&self.1);
    }
}

impl Rpc {
    /// Also returns what is to be given to `send_waiting`, and the other hosts' calls.
    pub fn new(
        store: Arc<Store>,
    ) -> (Self, Receiver<HostMessage>, task_mpsc::Receiver<IncomingCall>) {
        let ((outbox, outgoing), (incoming, calls)) =
            (mpsc::sync_channel(QUEUE), task_mpsc::channel(QUEUE));
        let (awaited, members) = Default::default();
        (Self { store, outbox, awaited, incoming, members }, outgoing, calls)
    }

    pub fn set_members(&self, hosts: BTreeSet<HostId>) {
        self.members.send_replace(hosts);
    }

    /// Calls another host. The call is withdrawn if that host has not collected it `within` this
    /// time, or by when it leaves the cluster, and then fails as [`CallError::HostSilent`].
    pub async fn call(&self, host: HostId, request: &Request, within: Duration) -> Outcome {
        let (id, (sender, mut answer)) = (fastrand::u64(..), oneshot::channel());
        lock(&self.awaited).insert(id, sender);
        let _awaiting = Awaiting(self, id);
        let body = Body::Request { caller: database(&self.store).host(), request: raw(request) };
        if !self.post(id, host, &body) {
            return Err(CallError::HostSilent(host));
        }
        let outcome = async {
            let mut answered = timeout(within, &mut answer).await;
            if answered.is_err() {
                self.withdraw(id, host).await?;
                answered = timeout(PATIENCE - within, answer).await;
            }
            let timed_out = || Err(CallError::TimedOut(format!("host {host}")));
            answered.ok().and_then(Result::ok).unwrap_or_else(timed_out)
        };
        tokio::select! {
            outcome = outcome => outcome,
            () = self.departure_of(host) => {
                self.withdraw(id, host).await.and(Err(CallError::HostGone(host)))
            }
        }
    }

    /// Fails a call that its host has not collected.
    async fn withdraw(&self, id: u64, host: HostId) -> Result<(), CallError> {
        let store = self.store.clone();
        let withdraw = move || mail::withdraw(database(&store), id, host);
        match tokio::task::spawn_blocking(withdraw).await {
            Ok(Ok(true)) => Err(CallError::HostSilent(host)),
            _ => Ok(()),
        }
    }

    /// Returns once no more answers are to be expected from a host.
    async fn departure_of(&self, host: HostId) {
        let mut members = self.members.subscribe();
        // A host that has just joined can be called before this one has heard of it.
        members.wait_for(|members| members.contains(&host)).await.ok();
        members.wait_for(|members| !members.contains(&host)).await.ok();
        tokio::time::sleep(LAST_ANSWERS).await;
    }

    /// If the answer is lost, its caller times out.
    pub fn answer(&self, id: u64, caller: HostId, outcome: &Outcome) {
        self.post(id, caller, &Body::Outcome(raw(outcome)));
    }

    /// Takes a message that has been collected for this host.
    pub fn receive(&self, HostMessage { id, body, .. }: HostMessage) {
        match serde_json::from_slice(&body) {
            Ok(Body::Request { caller, request }) => {
                let call = serde_json::from_str(request.get()).map_err(|_| CallError::Unsupported);
                let queued = call.and_then(|request| {
                    self.incoming
                        .try_send(IncomingCall { id, caller, request })
                        .map_err(|_| CallError::Overloaded)
                });
                if let Err(error) = queued {
                    self.answer(id, caller, &Err(error));
                }
            }
            // An answer that cannot be read leaves its call in doubt, as a lost one does.
            Ok(Body::Outcome(outcome)) => serde_json::from_str(outcome.get())
                .into_iter()
                .for_each(|outcome| self.settle(id, outcome)),
            Err(_) => {}
        }
    }

    /// Waits up to a second for something to send, and stores it with all else that is waiting.
    pub fn send_waiting(&self, outgoing: &Receiver<HostMessage>) {
        let Ok(first) = outgoing.recv_timeout(Duration::from_secs(1)) else { return };
        let messages = Vec::from_iter([first].into_iter().chain(outgoing.try_iter()).take(BATCH));
        let ids = Vec::from_iter(messages.iter().map(|message| message.id));
        // A call that may have been sent is answered after all, or is withdrawn, or times out.
        if let Err(error) = mail::send(database(&self.store), messages)
            && error.kind() != StoreErrorKind::InDoubt
        {
            let detail = format!("the call has not reached its host: {error}");
            ids.into_iter().for_each(|id| self.settle(id, Err(CallError::Store(detail.clone()))));
        }
    }

    /// Returns false if too much is waiting to be sent.
    fn post(&self, id: u64, recipient: HostId, body: &Body) -> bool {
        let body = raw(body).get().into();
        self.outbox.try_send(HostMessage { id, recipient, body }).is_ok()
    }

    fn settle(&self, id: u64, outcome: Outcome) {
        lock(&self.awaited).remove(&id).and_then(|caller| caller.send(outcome).ok());
    }
}

pub fn database(store: &Store) -> &Postgres {
    store.cluster().expect("a cluster's store is PostgreSQL")
}

fn raw(value: &impl Serialize) -> Box<RawValue> {
    to_raw_value(value).expect("a call has no map with keys that are not text")
}
