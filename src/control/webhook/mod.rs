//! Pushing events to the backend, at least once, signed as the Standard Webhooks specification says.
//!
//! What is to be sent is in the store, so it outlasts a restart, and no receiver can hold up more than these threads.
//! In a cluster each host sends its own, and takes over those of a host that has gone.
//! Results have a lane of their own, so that no number of players' events delays one.

mod throttle;

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use ureq::tls::{RootCerts, TlsConfig};

use crate::config::Webhook;
use crate::runtime::{give_way, since_1970};
use crate::store::records::Event;
use crate::store::{Delivery, Lane, Store};
pub use throttle::Throttle;

/// In each lane.
const REQUESTS_AT_ONCE: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(15);
/// So many are read ahead, which keeps requests going while outcomes are stored.
const READ_AHEAD: usize = 64;
/// An event's pause doubles from a second up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// So does the pause between attempts while the receiver takes nothing at all.
const LONGEST_SILENCE: Duration = Duration::from_secs(16);
/// A stopping server gives the last events this long.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// The attempts that were taken, and those that failed.
pub type Counts = [AtomicU64; 2];

/// The running sender. Dropping it stops it.
pub struct Sender {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

struct Courier {
    url: String,
    keys: Vec<hmac::Key>,
    agent: ureq::Agent,
    store: Arc<Store>,
    counts: Arc<Counts>,
    throttle: Arc<Throttle>,
}

type Attempt = (Delivery, Result<(), String>);

/// What became of a delivery that was handed out.
enum Handled {
    Attempted(Attempt),
    /// The receiver asked for a pause before this row's turn came. It stays due.
    Withheld(i64),
}

impl Sender {
    /// `None` if the config has no address.
    pub fn start(
        webhook: &Webhook,
        store: &Arc<Store>,
        counts: Arc<Counts>,
        throttle: Arc<Throttle>,
    ) -> io::Result<Option<Self>> {
        let Some(url) = webhook.url.clone() else { return Ok(None) };
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .max_idle_connections(2 * REQUESTS_AT_ONCE)
            .max_idle_connections_per_host(2 * REQUESTS_AT_ONCE)
            .user_agent(concat!("tickshard/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        let keys = webhook.keys.iter().map(|key| hmac::Key::new(hmac::HMAC_SHA256, key)).collect();
        let courier = Arc::new(Courier {
            url,
            keys,
            agent: agent.build().into(),
            store: store.clone(),
            counts,
            throttle,
        });
        let mut sender = Self { stop: Arc::default(), threads: Vec::new() };
        for lane in [Lane::Results, Lane::Players] {
            let (courier, stop) = (courier.clone(), sender.stop.clone());
            let thread = thread::Builder::new()
                .name("webhook".into())
                .spawn(move || courier.run(lane, &stop))?;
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

impl Drop for Sender {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        let began = Instant::now();
        while let Some(busy) = self.threads.iter().find(|it| !it.is_finished())
            && began.elapsed() < LAST_CHANCE
        {
            busy.thread().unpark();
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Courier {
    fn run(&self, lane: Lane, stop: &AtomicBool) {
        give_way();
        let ((jobs, queue), (done, handled)) = (mpsc::channel::<Delivery>(), mpsc::channel());
        let (queue, dispatcher) = (Mutex::new(queue), thread::current());
        let next = || queue.lock().ok()?.recv().ok();
        thread::scope(|scope| {
            for _ in 0..REQUESTS_AT_ONCE {
                scope.spawn(|| {
                    while let Some(delivery) = next() {
                        done.send(self.handle(lane, delivery)).ok();
                        dispatcher.unpark();
                    }
                });
            }
            self.dispatch(lane, stop, jobs, &handled);
        });
    }

    fn handle(&self, lane: Lane, delivery: Delivery) -> Handled {
        if self.throttle.holds(lane) {
            return Handled::Withheld(delivery.row);
        }
        let outcome = self.post(lane, &delivery.event);
        Handled::Attempted((delivery, outcome))
    }

    /// Hands out what is due, and stores what became of it.
    fn dispatch(
        &self,
        lane: Lane,
        stop: &AtomicBool,
        jobs: mpsc::Sender<Delivery>,
        handled: &mpsc::Receiver<Handled>,
    ) {
        let (mut under_way, mut failures_in_a_row, mut is_failing) = (BTreeSet::new(), 0, false);
        // Their events stay under way, so that none is sent again for want of the store.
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
            let is_shut = failures_in_a_row >= REQUESTS_AT_ONCE;
            let wanted = match is_shut {
                _ if Instant::now() < silent_until || self.throttle.holds(lane) => 0,
                true => REQUESTS_AT_ONCE,
                false => READ_AHEAD,
            };
            let settled = if unsettled.is_empty() { Ok(()) } else { self.store.settle(&unsettled) };
            let due = settled.and_then(|()| {
                unsettled.drain(..).for_each(|(row, _)| _ = under_way.remove(&row));
                self.store.deliveries_due(lane, since_1970(), LONGEST_PAUSE, wanted)
            });
            let was_failing = std::mem::replace(&mut is_failing, due.is_err());
            let due = due.unwrap_or_else(|error| {
                if !was_failing {
                    tracing::warn!(%error, "the webhook cannot use the store");
                }
                Vec::new()
            });
            // A few events are held back well enough by their own pauses.
            if is_shut && due.len() == REQUESTS_AT_ONCE {
                (silent_until, silences) =
                    (Instant::now() + pause(silences, LONGEST_SILENCE), silences + 1);
            }
            for delivery in due {
                if under_way.len() < READ_AHEAD && under_way.insert(delivery.row) {
                    jobs.send(delivery).expect("the queue outlives this");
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
        let failures: Vec<_> =
            made.iter().filter_map(|(it, outcome)| Some((it, outcome.as_ref().err()?))).collect();
        if let Some((delivery, error)) = failures.first() {
            let (event, failed) = (&delivery.event.id, failures.len());
            tracing::warn!(event, error, failed, "the webhook failed, and will be tried again");
        }
        self.counts[0].fetch_add((made.len() - failures.len()) as u64, Relaxed);
        self.counts[1].fetch_add(failures.len() as u64, Relaxed);

        let again = |delivery: &Delivery| since_1970() + pause(delivery.failures, LONGEST_PAUSE);
        made.iter().map(|(it, outcome)| (it.row, outcome.is_err().then(|| again(it)))).collect()
    }

    fn post(&self, lane: Lane, event: &Event) -> Result<(), String> {
        // Earlier releases gave out numbers again after a restore, so the time is part of the id.
        let made: String = event.timestamp.chars().filter(char::is_ascii_digit).collect();
        let (id, now) =
            (format!("evt_{}_{}_{made}", self.store.id, event.id), since_1970().as_secs());
        let body = serde_json::to_string(event).expect("an event is JSON");
        let signed = format!("{id}.{now}.{body}");
        let sign =
            |key| format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, signed.as_bytes())));
        let request = self.agent.post(&self.url).content_type("application/json");
        let response = request
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", self.keys.iter().map(sign).collect::<Vec<_>>().join(" "))
            .send(body)
            .map_err(|error| error.to_string())?;
        let status = response.status();
        self.throttle.hear(lane, status, response.headers());
        // Only a connection whose answer was read can be used again.
        io::copy(&mut response.into_body().into_reader().take(64 * 1024), &mut io::sink()).ok();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }
}

/// Up to a quarter shorter, so that what failed together is not tried together.
fn pause(failures: u32, longest: Duration) -> Duration {
    Duration::from_secs(1 << failures.min(16)).min(longest).mul_f32(1.0 - fastrand::f32() / 4.0)
}
