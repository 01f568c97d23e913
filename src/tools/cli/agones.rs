//! Agones's sidecar, over its REST API: it has this host's public address, and hears of its life.
//!
//! The host marks itself allocated while it has players or rooms, since a fleet removes only hosts that are not.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Error;
use crate::config::check;

const PERIOD: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(60);
/// A host stays allocated for this long after it has emptied, so that its state does not flap.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    /// It is starting, or has stopped and is storing what is left.
    Busy,
    /// These two have to be said again and again, or else it counts as hung.
    Serving {
        is_in_use: bool,
    },
    Draining {
        is_in_use: bool,
    },
}

/// The states of a game server that the host asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    Allocated,
}

impl State {
    /// What a host in `condition` asks for next, if the sidecar has taken `taken`.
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
struct Api {
    port: u16,
    agent: ureq::Agent,
}

/// It reports health from a thread of its own, and when it is dropped, the shutdown.
pub struct Sidecar {
    api: Api,
    reporter: Option<(Sender<Condition>, JoinHandle<()>)>,
}

impl Sidecar {
    /// `None` outside Agones, which sets the variable in every game server's container.
    pub fn find() -> Result<Option<Self>, Error> {
        let port = |text: &str| text.parse().map_err(|_| "expected a port".to_owned());
        let Some(port) = super::variable("AGONES_SDK_HTTP_PORT", port)? else { return Ok(None) };
        let agent =
            ureq::Agent::config_builder().proxy(None).timeout_global(Some(PERIOD)).build().into();
        let (api, (conditions, heard)) = (Api { port, agent }, mpsc::channel());
        let reporter = api.clone();
        let thread = std::thread::Builder::new()
            .name("agones".into())
            .spawn(move || reporter.report(&heard));
        let thread = thread.map_err(|error| Error::system("cannot report to Agones", error))?;
        Ok(Some(Self { api, reporter: Some((conditions, thread)) }))
    }

    /// Waits until the game server is scheduled. `pause` waits a little, and is false if it is time to give up.
    pub fn address(&self, mut pause: impl FnMut() -> bool) -> Result<Option<String>, Error> {
        let began = Instant::now();
        loop {
            match self.api.address() {
                Ok(address) => return Ok(Some(address)),
                Err(why) if began.elapsed() > PATIENCE => {
                    return Err(Error::system(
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

impl Api {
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
            while let Some(state) = State::next(taken, condition, was_used_lately) {
                if let Err(error) = self.post(state.route()) {
                    told = Err(error);
                    break;
                }
                taken = Some(state);
            }
            // It starts after the server, and may stop before.
            if !std::mem::replace(&mut is_failing, told.is_err()) {
                told.unwrap_or_else(
                    |error| tracing::warn!(%error, "Agones's sidecar does not answer"),
                );
            }
        }
        self.post("shutdown")
            .unwrap_or_else(|error| tracing::warn!(%error, "cannot tell Agones of the shutdown"));
    }

    fn address(&self) -> Result<String, Box<dyn std::error::Error>> {
        let text = self.agent.get(self.url("gameserver")).call()?.body_mut().read_to_string()?;
        let status = serde_json::from_str::<Value>(&text)?["status"].take();
        let host = status["address"].as_str().filter(|it| !it.is_empty());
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
