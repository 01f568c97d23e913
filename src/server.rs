//! A whole server: the store, the shards and the world, and the control plane beside them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickshard_proto::Time;

use crate::control::{Control, OwnHost};
use crate::rules::Rules;
use crate::runtime::{self, Runtime, since_1970};
use crate::store::{Store, records};
use crate::tools::demo;
use crate::world::{CannotRedirect, World, Write};
use crate::{Config, Error};

/// How long a stopping server waits for its store, and how long once one of its threads has died.
const PATIENCE: Duration = Duration::from_secs(60);
const BRIEF_PATIENCE: Duration = Duration::from_secs(3);
/// How long a question waits for the world, which answers at once unless it hangs.
const WORLD_PATIENCE: Duration = Duration::from_secs(10);

/// A running server. Dropping it [stops](Self::stop) it.
pub struct Server {
    control: Control,
    runtime: Runtime,
    /// It goes last, since the runtime's last replays need its lease.
    member: Option<OwnHost>,
    config: Config,
    has_stopped: bool,
}

/// What a server is doing, for a supervisor.
pub(crate) struct Activity {
    pub is_draining: bool,
    /// It has players or rooms.
    pub is_in_use: bool,
}

impl Server {
    /// Opens the store, binds both addresses and starts all threads. Players are accepted once it returns.
    pub fn start(config: &Config) -> Result<Self, Error> {
        Self::start_with(config, Rules::default())
    }

    /// Like [`start`](Self::start), with rules that the config can name.
    pub fn start_with(config: &Config, rules: Rules) -> Result<Self, Error> {
        let rules = rules.over(demo::rules());
        let config = &rules.bind(config)?;
        check(config)?;
        warn(config);
        let layout = runtime::layout(config)?;
        let store = Arc::new(Store::open(config)?);
        let is_cluster = store.cluster().is_some();
        if !is_cluster {
            store.recover(since_1970()).map_err(|error| {
                Error::system("cannot store the results and logouts of the last run", error)
            })?;
        }
        let (runtime, member, control) = runtime::confined(&layout.spare, || {
            let (finished, uploads) = is_cluster.then(OwnHost::uploads).unzip();
            let runtime = Runtime::start(config, &layout, &Arc::new(rules), &store, finished)?;
            let member =
                uploads.map(|it| OwnHost::start(config, &runtime, store.clone(), it)).transpose();
            let member = member.map_err(|error| Error::system("cannot join the cluster", error))?;
            match Control::start(config, &runtime, store.clone(), member.as_ref()) {
                Ok(control) => Ok((runtime, member, control)),
                Err(error) => {
                    drop((runtime, member));
                    Err(error)
                }
            }
        })?;
        tracing::info!(
            listen = %runtime.listen,
            admin = %control.address,
            shards = runtime.shards(),
            io = %runtime.io.name(),
            host = store.cluster().map(|it| it.host().0),
            "serving",
        );
        Ok(Self { control, runtime, member, config: config.clone(), has_stopped: false })
    }

    /// Where players connect, over TCP and UDP.
    pub fn listen_address(&self) -> SocketAddr {
        self.runtime.listen
    }

    /// Where the HTTP API is.
    pub fn admin_address(&self) -> SocketAddr {
        self.control.address
    }

    /// Reads the config's file, tables and certificate again. Instances and rooms that open from now on use the new
    /// scenes, portals and room types. With any mistake in them, the old ones stay. Changes that take a restart are logged.
    /// A webhook that its receiver has stopped sends again, even if this fails.
    pub fn reload(&self) -> Result<(), Error> {
        self.control.release_webhook();
        let reloaded = self.config.read_again()?;
        self.ask(|world, _| world.reload(reloaded));
        Ok(())
    }

    /// Begins to drain as the config says: no new logins or rooms, players in scenes are saved and sent
    /// away, and rooms play on until the deadline.
    pub fn drain(&self) {
        self.drain_within(self.config.drain_within);
    }

    /// True once a drain, from here or from the API, has nothing left to wait for or is past its deadline. It does not
    /// wait for a shard that has hung for 10 s of it.
    pub fn has_drained(&self) -> bool {
        self.ask(|world, now| {
            world.draining(now).is_some_and(|left| {
                left.is_zero() || world.is_drained(now) || world.drain_stuck_on().is_some()
            })
        }) == Some(true)
    }

    /// False once one of its threads has died, which is a bug or a failure of the system.
    pub fn is_running(&self) -> bool {
        self.runtime.is_running()
            && self.control.is_running()
            && self.member.as_ref().is_none_or(OwnHost::is_running)
    }

    /// Aborts the rooms that have no verdict, stores everything, tells every client, and stops. It fails
    /// if the store has not taken everything within a minute, or if a shard hangs.
    pub fn stop(mut self) -> Result<(), Error> {
        self.finish()
    }

    /// `None` while the world or a shard hangs.
    pub(crate) fn activity_unless_hung(&self) -> Option<Activity> {
        self.ask(|world, now| {
            (!world.has_hung_shard(now)).then(|| Activity {
                is_draining: world.draining(now).is_some(),
                is_in_use: world.player_count() + world.room_count() > 0,
            })
        })?
    }

    fn finish(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.has_stopped, true) {
            return Ok(());
        }
        self.drain_within(Duration::ZERO);
        let began = Instant::now();
        while began.elapsed() < if self.runtime.is_running() { PATIENCE } else { BRIEF_PATIENCE } {
            if self.ask(|world, now| world.is_drained(now)) == Some(true) {
                return Ok(());
            }
            if let Some(hung) = self.ask(|world, _| world.drain_stuck_on()).flatten() {
                self.runtime.leave_behind(&hung);
                let shards = Vec::from_iter(hung.iter().map(usize::to_string)).join(", ");
                return Err(Error::new(format!(
                    "shard {shards} hangs, as in rules that loop or block, and is left behind; \
                     the next start, or another host, aborts its rooms and logs its players out"
                )));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.ask(|world, _| world.unstored().for_each(log_unstored));
        Err(Error::new(
            "not everything was stored; the next start, or another host, aborts the rooms that have no result",
        ))
    }

    fn drain_within(&self, within: Duration) {
        let redirect = self.config.drain_to.clone();
        self.ask(move |world, now| world.drain(now, within, None, redirect));
    }

    /// `None` if the world's thread has died or hangs.
    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut World, Time) -> T + Send + 'static,
    ) -> Option<T> {
        self.runtime.world.ask(WORLD_PATIENCE, question)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            tracing::error!("{error}");
        }
    }
}

/// The log is the last place left for it.
fn log_unstored(write: &Write) {
    if let Write::Result(room, result, seats) = write {
        let result = serde_json::json!(records::RoomResult::new(result, seats));
        tracing::error!(%room, %result, "a result could not be stored");
    }
}

/// Refuses settings that do not go together, such as opening to the network what nothing guards.
pub(crate) fn check(config: &Config) -> Result<(), Error> {
    if config.webhook.url.is_some() && config.webhook.keys.is_empty() {
        return Err(Error::new(
            "the webhook has no secret to sign with: set `webhook.secret` (TICKSHARD_WEBHOOK_SECRET)",
        ));
    }
    if config.metrics_tokens.iter().any(|token| config.admin_tokens.contains(token)) {
        return Err(Error::new(
            "`metrics_token` is an admin token too, and so could do everything: give it a value of its own",
        ));
    }
    if config.drain_to.is_some()
        && config.database.is_none()
        && config.signing_secrets().next().is_none()
    {
        return Err(Error::system("drain_to", CannotRedirect));
    }
    let (listen, admin) = (config.listen, config.admin);
    if exposed(listen) && config.is_development() {
        return Err(Error::new(format!(
            "cannot listen on {listen} in development mode, where anyone may log in as anyone: \
             use a loopback address, or set `ticket_secret` (TICKSHARD_TICKET_SECRET)"
        )));
    }
    if exposed(admin) && config.admin_tokens.is_empty() {
        return Err(Error::new(format!(
            "cannot serve the API on {admin} with no token: \
             use a loopback address, or set `admin_token` (TICKSHARD_ADMIN_TOKEN)"
        )));
    }
    if listen.ip().is_unspecified() && config.advertise.is_none() && config.database.is_some() {
        return Err(Error::new(format!(
            "other hosts cannot send players to {listen}: give this one's public address in --advertise"
        )));
    }
    if exposed(listen) && config.tls.is_none() && !config.tls_elsewhere {
        return Err(Error::new(format!(
            "cannot listen on {listen} with no certificate, since tickets and seat tokens would cross in \
             clear: set `tls.certificate` and `tls.key`, or if a proxy or a private network protects \
             the way, `tls.elsewhere = true` (--tls-elsewhere)"
        )));
    }
    Ok(())
}

fn warn(config: &Config) {
    let listen = config.listen;
    if config.is_development() {
        tracing::warn!(
            "development mode: there is no ticket secret, so anyone may log in as anyone"
        );
    }
    if listen.ip().is_unspecified() && config.advertise.is_none() {
        tracing::warn!(
            "seat tokens will name {listen}, which other hosts cannot reach: set `advertise`"
        );
    }
}

fn exposed(address: SocketAddr) -> bool {
    !address.ip().to_canonical().is_loopback()
}
