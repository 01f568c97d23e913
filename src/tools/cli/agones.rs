//! The client of Agones's sidecar, over its REST API. The sidecar gives this host's public address,
//! and is told of the host's health and state.
//!
//! The host marks itself allocated while it has players or rooms, since a fleet removes only hosts
//! that are not allocated.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::options::variable;
use crate::config::check;
use crate::{Error, ErrorKind};

/// How often health is reported, and how long a call to the sidecar may take.
const PERIOD: Duration = Duration::from_secs(2);
/// How long a starting host waits for its address.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(60);
/// A host stays allocated for this long after it has emptied, so that its state does not flap.
const LINGER: Duration = Duration::from_secs(10);

/// What the server is doing. It must repeat `Serving` or `Draining` within every [`PERIOD`], or it
/// counts as hung and its health is no longer reported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// The server is starting, or has stopped and is storing what is left.
    Busy,
    Serving {
        is_in_use: bool,
    },
    Draining {
        is_in_use: bool,
    },
}

/// The states of a game server that the host asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum FleetState {
    Ready,
    Allocated,
}

impl FleetState {
    /// The state to ask for next, if any. `taken` is the last one that the sidecar accepted.
    fn next(taken: Option<Self>, condition: Condition, was_used_lately: bool) -> Option<Self> {
        let wanted = match condition {
            Condition::Serving { .. } if taken.is_none() || !was_used_lately => Self::Ready,
            Condition::Serving { .. } | Condition::Draining { is_in_use: true } => Self::Allocated,
            Condition::Draining { is_in_use: false } | Condition::Busy => return None,
        };
        (taken != Some(wanted)).then_some(wanted)
    }

    fn route(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Allocated => "allocate",
        }
    }
}

#[derive(Clone)]
struct SidecarApi {
    port: u16,
    agent: ureq::Agent,
}

/// Reports health from a thread of its own. Dropping it reports the shutdown.
pub struct Sidecar {
    api: SidecarApi,
    reporter: Option<(Sender<Condition>, JoinHandle<()>)>,
}

impl Sidecar {
    /// Returns `None` outside Agones, which sets the variable in every game server's container.
    pub fn find() -> Result<Option<Self>, Error> {
        let port = |text: &str| text.parse().map_err(|_| "expected a port".to_owned());
        let Some(port) = variable("AGONES_SDK_HTTP_PORT", port)? else { return Ok(None) };
        let agent =
            ureq::Agent::config_builder().proxy(None).timeout_global(Some(PERIOD)).build().into();
        let (api, (conditions, heard)) = (SidecarApi { port, agent }, mpsc::channel());
        let reporter = api.clone();
        let thread = std::thread::Builder::new()
            .name("agones".into())
            .spawn(move || reporter.report(&heard));
        let thread = thread
            .map_err(|error| Error::caused(ErrorKind::System, "cannot report to Agones", error))?;
        Ok(Some(Self { api, reporter: Some((conditions, thread)) }))
    }

    /// Waits until the game server is scheduled, and returns its address. `pause` is called between
    /// tries: it waits a little, and returns false to give up.
    pub fn address(&self, mut pause: impl FnMut() -> bool) -> Result<Option<String>, Error> {
        let began = Instant::now();
        loop {
            match self.api.address() {
                Ok(address) => return Ok(Some(address)),
                Err(why) if began.elapsed() > ADDRESS_TIMEOUT => {
                    return Err(Error::caused(
                        ErrorKind::Remote,
                        "Agones's sidecar has given no address in 60 s",
                        why,
                    ));
                }
                Err(_) if pause() => {}
                Err(_) => return Ok(None),
            }
        }
    }

    pub fn tell(&self, condition: Condition) {
        self.reporter.as_ref().and_then(|(conditions, _)| conditions.send(condition).ok());
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        if let Some((conditions, thread)) = self.reporter.take() {
            drop(conditions);
            thread.join().ok();
        }
    }
}

impl SidecarApi {
    /// Runs on the reporting thread until the channel closes.
    fn report(&self, conditions: &Receiver<Condition>) {
        let (mut condition, mut heard, mut due) = (Condition::Busy, Instant::now(), Instant::now());
        let (mut taken, mut last_used, mut is_failing) = (None, None, false);
        loop {
            match conditions.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(now) => {
                    due = if now == condition { due } else { Instant::now() };
                    (condition, heard) =
                        (conditions.try_iter().last().unwrap_or(now), Instant::now());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            if condition == (Condition::Serving { is_in_use: true }) {
                last_used = Some(heard);
            }
            if Instant::now() < due {
                continue;
            }
            due = Instant::now() + PERIOD;
            if condition != Condition::Busy && heard.elapsed() > PERIOD {
                continue;
            }
            let mut told = self.post("health");
            let was_used_lately = last_used.is_some_and(|at: Instant| at.elapsed() < LINGER);
            while let Some(state) = FleetState::next(taken, condition, was_used_lately) {
                if let Err(error) = self.post(state.route()) {
                    told = Err(error);
                    break;
                }
                taken = Some(state);
            }
            // The sidecar starts after the server and may stop before it, so only the first of a run
            // of failures is logged.
            if !std::mem::replace(&mut is_failing, told.is_err()) {
                told.unwrap_or_else(
                    |error| tracing::warn!(%error, "Agones's sidecar does not answer"),
                );
            }
        }
        self.post("shutdown")
            .unwrap_or_else(|error| tracing::warn!(%error, "cannot tell Agones of the shutdown"));
    }

    fn address(&self) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
        let text = self.agent.get(self.url("gameserver")).call()?.body_mut().read_to_string()?;
        let status = serde_json::from_str::<Value>(&text)?["status"].take();
        let host = status["address"].as_str().filter(|host| !host.is_empty());
        let (host, port) = host
            .zip(status["ports"][0]["port"].as_u64())
            .ok_or("the game server is not scheduled")?;
        Ok(check::advertise(&if host.contains(':') {
            format!("[{host}]:{port}")
        } else {
            format!("{host}:{port}")
        })?)
    }

    fn post(&self, what: &str) -> Result<(), ureq::Error> {
        let response = self.agent.post(self.url(what)).content_type("application/json").send("{}");
        response?.body_mut().read_to_vec().map(drop)
    }

    fn url(&self, what: &str) -> String {
        format!("http://127.0.0.1:{}/{what}", self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::FleetState::{Allocated, Ready};
    use super::*;

    #[test]
    fn a_host_is_ready_first_and_allocated_while_used_and_never_ready_in_a_drain() {
        let serving = Condition::Serving { is_in_use: true };
        assert_eq!(FleetState::next(None, serving, true), Some(Ready));
        assert_eq!(FleetState::next(Some(Ready), serving, true), Some(Allocated));
        assert_eq!(FleetState::next(Some(Allocated), serving, true), None);
        let empty = Condition::Serving { is_in_use: false };
        assert_eq!(FleetState::next(Some(Allocated), empty, false), Some(Ready));
        let drained = Condition::Draining { is_in_use: false };
        assert_eq!(FleetState::next(Some(Allocated), drained, false), None);
    }
}
