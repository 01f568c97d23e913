//! Pushing events to the backend, at least once, signed as the Standard Webhooks specification says.
//!
//! What is to be sent is in the store, so it outlasts a restart, and a slow receiver holds up only
//! these threads. In a cluster each host sends its own events, and takes over those of a host that
//! has gone. Results have a queue of their own, so that no number of players' events delays one.

mod questions;
mod signed;
mod throttle;

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::config::Webhook;
use crate::runtime::{lower_priority, since_1970};
use crate::store::Store;
use crate::store::deliveries::{self, Delivery, DeliveryQueue};
use crate::store::records::Event;
pub use questions::{Asker, Question};
use signed::SignedPoster;
pub use throttle::Throttle;
use throttle::{LONGEST_SILENCE, pause};

/// The most requests under way for each queue.
const REQUESTS_AT_ONCE: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(15);
/// This many events are read ahead, which keeps requests going while outcomes are being stored.
const READ_AHEAD: usize = 64;
/// The pause before an event is tried again doubles from a second up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A stopping server gives the last events this long.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// How many attempts the receiver has taken, and how many have failed.
pub type AttemptCounts = [AtomicU64; 2];

/// The running sender. Dropping it stops it.
pub struct WebhookSender {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

struct Poster {
    signed: SignedPoster,
    store: Arc<Store>,
    counts: Arc<AttemptCounts>,
    throttle: Arc<Throttle>,
}

type Attempt = (Delivery, Result<(), String>);

/// What became of a delivery that was handed out.
enum Handled {
    Attempted(Attempt),
    /// The receiver asked for a pause before this row's turn came. It stays due.
    Withheld(i64),
}

impl WebhookSender {
    /// `None` if the config has no address.
    pub fn start(
        webhook: &Webhook,
        store: &Arc<Store>,
        counts: Arc<AttemptCounts>,
        throttle: Arc<Throttle>,
    ) -> io::Result<Option<Self>> {
        let Some(url) = webhook.url.clone() else { return Ok(None) };
        let poster = Arc::new(Poster {
            signed: SignedPoster::new(url, webhook, 2 * REQUESTS_AT_ONCE),
            store: store.clone(),
            counts,
            throttle,
        });
        let mut sender = Self { stop: Arc::default(), threads: Vec::new() };
        for queue in [DeliveryQueue::Results, DeliveryQueue::Players] {
            let (poster, stop) = (poster.clone(), sender.stop.clone());
            let thread = thread::Builder::new()
                .name("webhook".into())
                .spawn(move || poster.run(queue, &stop))?;
            let sleeper = thread.thread().clone();
            store.on_events(move || sleeper.unpark());
            sender.threads.push(thread);
        }
        Ok(Some(sender))
    }

    pub fn is_running(&self) -> bool {
        !self.threads.iter().any(JoinHandle::is_finished)
    }
}

impl Drop for WebhookSender {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        let began = Instant::now();
        while let Some(busy) = self.threads.iter().find(|thread| !thread.is_finished())
            && began.elapsed() < LAST_CHANCE
        {
            busy.thread().unpark();
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Poster {
    fn run(&self, queue: DeliveryQueue, stop: &AtomicBool) {
        lower_priority();
        let ((jobs, jobs_to_do), (done, handled)) = (mpsc::channel::<Delivery>(), mpsc::channel());
        let (jobs_to_do, dispatcher) = (Mutex::new(jobs_to_do), thread::current());
        let next = || jobs_to_do.lock().ok()?.recv().ok();
        thread::scope(|scope| {
            for _ in 0..REQUESTS_AT_ONCE {
                scope.spawn(|| {
                    while let Some(delivery) = next() {
                        done.send(self.handle(queue, delivery)).ok();
                        dispatcher.unpark();
                    }
                });
            }
            self.dispatch(queue, stop, jobs, &handled);
        });
    }

    fn handle(&self, queue: DeliveryQueue, delivery: Delivery) -> Handled {
        if self.throttle.holds(queue) {
            return Handled::Withheld(delivery.row);
        }
        let outcome = self.post(queue, &delivery.event);
        Handled::Attempted((delivery, outcome))
    }

    /// Hands out what is due, and stores what became of it.
    fn dispatch(
        &self,
        queue: DeliveryQueue,
        stop: &AtomicBool,
        jobs: mpsc::Sender<Delivery>,
        handled: &mpsc::Receiver<Handled>,
    ) {
        let (mut under_way, mut failures_in_a_row, mut is_failing) = (BTreeSet::new(), 0, false);
        // These outcomes are not stored yet. Their events stay under way, so none is sent twice.
        let mut unsettled = Vec::new();
        let (mut silences, mut silent_until, mut stopping) = (0, Instant::now(), false);
        loop {
            let mut made = Vec::new();
            for delivery in handled.try_iter() {
                match delivery {
                    Handled::Attempted(attempt) => made.push(attempt),
                    Handled::Withheld(row) => _ = under_way.remove(&row),
                }
            }
            unsettled.extend(self.note(&made));
            for (_, outcome) in &made {
                failures_in_a_row += 1;
                if outcome.is_ok() {
                    (failures_in_a_row, silences, silent_until) = (0, 0, Instant::now());
                }
            }
            if !stopping && stop.load(Relaxed) {
                (stopping, silent_until) = (true, Instant::now());
            }
            let is_receiver_down = failures_in_a_row >= REQUESTS_AT_ONCE;
            let wanted = match is_receiver_down {
                _ if Instant::now() < silent_until || self.throttle.holds(queue) => 0,
                true => REQUESTS_AT_ONCE,
                false => READ_AHEAD,
            };
            let settled = if unsettled.is_empty() {
                Ok(())
            } else {
                deliveries::record_attempts(&self.store, &unsettled)
            };
            let due = settled.and_then(|()| {
                unsettled.drain(..).for_each(|(row, _)| _ = under_way.remove(&row));
                deliveries::due(&self.store, queue, since_1970(), LONGEST_PAUSE, wanted)
            });
            let was_failing = std::mem::replace(&mut is_failing, due.is_err());
            let due = due.unwrap_or_else(|error| {
                if !was_failing {
                    tracing::warn!(%error, "the webhook cannot use the store");
                }
                Vec::new()
            });
            // A few events are held back well enough by their own pauses.
            if is_receiver_down && due.len() == REQUESTS_AT_ONCE {
                (silent_until, silences) =
                    (Instant::now() + pause(silences, LONGEST_SILENCE), silences + 1);
            }
            for delivery in due {
                if under_way.len() < READ_AHEAD && under_way.insert(delivery.row) {
                    jobs.send(delivery).expect("the workers outlive the dispatcher");
                }
            }
            if stopping && under_way.is_empty() {
                return;
            }
            thread::park_timeout(Duration::from_secs(1));
        }
    }

    /// Counts attempts, and returns when each event is next due, if ever.
    fn note(&self, made: &[Attempt]) -> Vec<(i64, Option<Duration>)> {
        let failures: Vec<_> = made
            .iter()
            .filter_map(|(delivery, outcome)| Some((delivery, outcome.as_ref().err()?)))
            .collect();
        if let Some((delivery, error)) = failures.first() {
            let (event, failed) = (&delivery.event.id, failures.len());
            tracing::warn!(event, error, failed, "the webhook failed, and will be tried again");
        }
        self.counts[0].fetch_add((made.len() - failures.len()) as u64, Relaxed);
        self.counts[1].fetch_add(failures.len() as u64, Relaxed);

        let again = |delivery: &Delivery| since_1970() + pause(delivery.failures, LONGEST_PAUSE);
        made.iter()
            .map(|(tried, outcome)| (tried.row, outcome.is_err().then(|| again(tried))))
            .collect()
    }

    fn post(&self, queue: DeliveryQueue, event: &Event) -> Result<(), String> {
        // Earlier releases gave out numbers again after a restore, so the time is part of the id.
        let made: String = event.timestamp.chars().filter(char::is_ascii_digit).collect();
        let id = format!("evt_{}_{}_{made}", self.store.id, event.id);
        let body = serde_json::to_string(event).expect("an event is JSON");
        let response = self.signed.post(&id, body, TIMEOUT).map_err(|error| error.to_string())?;
        let status = response.status();
        self.throttle.handle_response(queue, status, response.headers());
        // Only a connection whose answer was read can be used again.
        io::copy(&mut response.into_body().into_reader().take(64 * 1024), &mut io::sink()).ok();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }
}
