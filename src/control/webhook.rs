//! Pushing events to the backend, at least once, signed as the Standard Webhooks specification says.
//!
//! What is to be sent is in the store, so it outlasts a restart, and no receiver can hold up more than this thread.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use ureq::tls::{RootCerts, TlsConfig};

use crate::config::Webhook;
use crate::runtime::since_1970;
use crate::store::records::Event;
use crate::store::{self, Delivery, Store};

const REQUESTS_AT_ONCE: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(15);
/// A round takes so many events, and begins no request after so long. Then its outcome is stored.
const ROUND: (usize, Duration) = (256, Duration::from_secs(1));
/// An event's pause doubles from a second up to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// So does the pause between rounds while the receiver takes nothing at all.
const LONGEST_SILENCE: Duration = Duration::from_secs(16);
/// A stopping server gives the last events this long.
const LAST_CHANCE: Duration = Duration::from_secs(5);

/// The attempts that were taken, and those that failed.
pub type Counts = [AtomicU64; 2];

/// The running sender. Dropping it stops it.
pub struct Sender {
    stop: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

struct Courier {
    url: String,
    keys: Vec<hmac::Key>,
    agent: ureq::Agent,
    store: Arc<Store>,
    counts: Arc<Counts>,
}

enum Round {
    Idle,
    Worked,
    /// Many failed, and none was taken.
    Shut,
}

impl Sender {
    /// `None` if the config has no address.
    pub fn start(
        webhook: &Webhook,
        store: &Arc<Store>,
        counts: Arc<Counts>,
    ) -> io::Result<Option<Self>> {
        let Some(url) = webhook.url.clone() else { return Ok(None) };
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIMEOUT))
            .max_idle_connections_per_host(REQUESTS_AT_ONCE)
            .user_agent(concat!("tickshard/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        let keys = webhook.keys.iter().map(|key| hmac::Key::new(hmac::HMAC_SHA256, key)).collect();
        let courier =
            Courier { url, keys, agent: agent.build().into(), store: store.clone(), counts };
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let thread =
            thread::Builder::new().name("webhook".into()).spawn(move || courier.run(&stopped))?;
        let sleeper = thread.thread().clone();
        store.on_events(move || sleeper.unpark());
        Ok(Some(Self { stop, thread }))
    }

    pub fn is_running(&self) -> bool {
        !self.thread.is_finished()
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
        let began = Instant::now();
        while self.is_running() && began.elapsed() < LAST_CHANCE {
            self.thread.thread().unpark();
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Courier {
    fn run(self, stop: &AtomicBool) {
        let mut shut_rounds = 0;
        loop {
            let stopping = stop.load(Relaxed);
            let round = self.round().unwrap_or_else(|error| {
                tracing::warn!(%error, "the webhook cannot use the store");
                Round::Shut
            });
            match round {
                Round::Worked => shut_rounds = 0,
                _ if stopping => return,
                Round::Idle => thread::park_timeout(Duration::from_secs(1)),
                Round::Shut => {
                    let until = Instant::now() + pause(shut_rounds, LONGEST_SILENCE);
                    shut_rounds += 1;
                    while Instant::now() < until && !stop.load(Relaxed) {
                        thread::park_timeout(until - Instant::now());
                    }
                }
            }
        }
    }

    fn round(&self) -> store::Result<Round> {
        let due = self.store.deliveries_due(since_1970(), LONGEST_PAUSE, ROUND.0)?;
        if due.is_empty() {
            return Ok(Round::Idle);
        }
        let attempts = self.attempt(&due);
        let failures: Vec<_> = attempts
            .iter()
            .filter_map(|(it, outcome)| Some((it, outcome.as_ref().err()?)))
            .collect();
        if let Some((delivery, error)) = failures.first() {
            tracing::warn!(
                event = delivery.event.id,
                error,
                failed = failures.len(),
                "the webhook failed, and will be tried again"
            );
        }
        self.counts[0].fetch_add((attempts.len() - failures.len()) as u64, Relaxed);
        self.counts[1].fetch_add(failures.len() as u64, Relaxed);

        let again = |delivery: &Delivery| since_1970() + pause(delivery.failures, LONGEST_PAUSE);
        let settled: Vec<_> = attempts
            .iter()
            .map(|(it, outcome)| (*it, outcome.is_err().then(|| again(it))))
            .collect();
        self.store.settle(&settled)?;
        Ok(if failures.len() >= attempts.len().max(REQUESTS_AT_ONCE) {
            Round::Shut
        } else {
            Round::Worked
        })
    }

    /// Tries as many as a round has time for, but few if none is taken.
    fn attempt<'a>(&self, due: &'a [Delivery]) -> Vec<(&'a Delivery, Result<(), String>)> {
        let (next, is_open, began) = (AtomicUsize::new(0), AtomicBool::new(false), Instant::now());
        let work = || {
            let mut attempts = Vec::new();
            while began.elapsed() < ROUND.1
                && (attempts.is_empty() || is_open.load(Relaxed))
                && let Some(delivery) = due.get(next.fetch_add(1, Relaxed))
            {
                let outcome = self.post(&delivery.event);
                is_open.fetch_or(outcome.is_ok(), Relaxed);
                attempts.push((delivery, outcome));
            }
            attempts
        };
        thread::scope(|scope| {
            let workers: Vec<_> =
                due.iter().take(REQUESTS_AT_ONCE).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .flat_map(|worker| worker.join().expect("a request does not panic"))
                .collect()
        })
    }

    fn post(&self, event: &Event) -> Result<(), String> {
        let (id, now) = (format!("evt_{}_{}", self.store.id, event.id), since_1970().as_secs());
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
        // Only a connection whose answer was read can be used again.
        io::copy(&mut response.into_body().into_reader().take(64 * 1024), &mut io::sink()).ok();
        if status.is_success() { Ok(()) } else { Err(format!("it answered {status}")) }
    }
}

/// Up to a quarter shorter, so that what failed together is not tried together.
fn pause(failures: u32, longest: Duration) -> Duration {
    Duration::from_secs(1 << failures.min(16)).min(longest).mul_f32(1.0 - fastrand::f32() / 4.0)
}
