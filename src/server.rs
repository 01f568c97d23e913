//! A whole server: the store, the shards and the world, and the control plane beside them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::account::Accounts;
use crate::base::error::ErrorKind;
use crate::control::{ClusterThreads, Control};
use crate::rules::Rules;
use crate::runtime::{self, ReplyTo, Runtime, WorldInput, Xdp, since_1970};
use crate::store::replays::wal_file;
use crate::store::{Store, records, recovery};
use crate::world::command::{Command, CommandError};
use crate::world::{DrainProgress, Status, Write};
use crate::{Config, Error};

/// How long a stopping server waits for its store.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long it waits if one of its threads has died.
const BRIEF_PATIENCE: Duration = Duration::from_secs(3);
/// How long a question waits for the world, which answers at once unless it hangs.
const WORLD_PATIENCE: Duration = Duration::from_secs(10);

/// A running server. Dropping it [stops](Self::stop) it.
pub struct Server {
    control: Control,
    runtime: Runtime,
    /// This is dropped last, since uploading the runtime's last replays needs the lease.
    cluster: Option<ClusterThreads>,
    config: Config,
    has_stopped: bool,
}

/// What a server is doing, for a supervisor.
pub(crate) struct Activity {
    pub is_draining: bool,
    /// The server has players or rooms.
    pub is_in_use: bool,
}

impl Server {
    /// Opens the store, binds both addresses and starts all threads. Players are accepted once it returns.
    pub fn start(config: &Config) -> Result<Self, Error> {
        Self::start_with(config, Rules::default())
    }

    /// Like [`start`](Self::start), with rules that the config can name.
    ///
    /// With `udp = "xdp"`, the calling thread loses its capabilities. Threads that the program has
    /// started earlier keep theirs.
    pub fn start_with(config: &Config, rules: Rules) -> Result<Self, Error> {
        Self::start_on(config, rules, Xdp::open_for(config)?)
    }

    /// `xdp` is opened apart, so that the caller can do that before it starts any thread.
    pub(crate) fn start_on(config: &Config, rules: Rules, xdp: Option<Xdp>) -> Result<Self, Error> {
        let config = &config.bind_rules(&rules)?;
        check(config)?;
        warn(config);
        let layout = runtime::layout(config)?;
        let store = Arc::new(Store::open(config)?);
        wal_file::recover(&config.data);
        let is_cluster = store.cluster().is_some();
        if !is_cluster {
            recovery::after_restart(&store, since_1970()).map_err(|error| {
                Error::caused(
                    ErrorKind::Store,
                    "cannot store the results and logouts of the last run",
                    error,
                )
            })?;
        }
        let (runtime, cluster, control) = runtime::with_affinity(&layout.spare, || {
            let (finished, uploads) = is_cluster.then(ClusterThreads::upload_queue).unzip();
            let mut runtime =
                Runtime::start(config, &layout, &Arc::new(rules), &store, xdp, finished)?;
            let cluster = uploads
                .map(|queue| ClusterThreads::start(config, &runtime, store.clone(), queue))
                .transpose();
            let mut cluster = cluster.map_err(|error| {
                Error::caused(ErrorKind::System, "cannot join the cluster", error)
            })?;
            match Control::start(config, &mut runtime, store.clone(), cluster.as_mut()) {
                Ok(control) => Ok((runtime, cluster, control)),
                Err(error) => {
                    drop((runtime, cluster));
                    Err(error)
                }
            }
        })?;
        tracing::info!(
            listen = %runtime.listen,
            admin = %control.address,
            shards = runtime.shards(),
            io = %runtime.io.name(),
            host = store.cluster().map(|database| database.host().0),
            "serving",
        );
        Ok(Self { control, runtime, cluster, config: config.clone(), has_stopped: false })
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
        self.ask(|reply_to| WorldInput::Reload(Box::new(reloaded), reply_to));
        Ok(())
    }

    /// Begins to drain as the config says: no new logins or rooms, players in scenes are saved and sent
    /// away, and rooms play on until the deadline.
    pub fn drain(&self) {
        self.drain_within(None);
    }

    /// True once a drain, from here or from the API, has nothing left to wait for or is past its deadline. It does not
    /// wait for a shard that has hung for 10 s of it.
    pub fn has_drained(&self) -> bool {
        self.status().is_some_and(|status| {
            status
                .time_to_exit
                .is_some_and(|left| left.is_zero() || status.drain != DrainProgress::NotDone)
        })
    }

    /// False once one of its threads has died, which is a bug or a failure of the system.
    pub fn is_running(&self) -> bool {
        self.runtime.is_running()
            && self.control.is_running()
            && self.cluster.as_ref().is_none_or(ClusterThreads::is_running)
    }

    /// Aborts the rooms that have no verdict, stores everything, tells every client, and stops. It fails
    /// if the store has not taken everything within a minute, or if a shard hangs.
    pub fn stop(mut self) -> Result<(), Error> {
        self.finish()
    }

    /// `None` while the world or a shard hangs.
    pub(crate) fn activity_unless_hung(&self) -> Option<Activity> {
        self.status().filter(|status| !status.has_hung_shard()).map(|status| Activity {
            is_draining: status.time_to_exit.is_some(),
            is_in_use: status.players + status.rooms > 0,
        })
    }

    fn finish(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.has_stopped, true) {
            return Ok(());
        }
        self.drain_within(Some(Duration::ZERO));
        let began = Instant::now();
        while began.elapsed() < if self.runtime.is_running() { PATIENCE } else { BRIEF_PATIENCE } {
            let progress = self.status().map(|status| status.drain);
            if progress == Some(DrainProgress::Done) {
                return Ok(());
            }
            if let Some(DrainProgress::StuckOn(hung)) = progress {
                self.runtime.leave_behind(&hung);
                let shards = Vec::from_iter(hung.iter().map(usize::to_string)).join(", ");
                return Err(Error::of(
                    ErrorKind::Hung,
                    format!(
                        "shard {shards} hangs, as in rules that loop or block, and is left behind; \
                     the next start, or another host, aborts its rooms and logs its players out"
                    ),
                ));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        self.ask(WorldInput::Unstored).iter().flatten().for_each(log_unstored);
        Err(Error::of(
            ErrorKind::Store,
            "not everything was stored; the next start, or another host, aborts the rooms that have no result",
        ))
    }

    fn drain_within(&self, within: Option<Duration>) {
        self.ask(|reply_to| {
            WorldInput::Command(Command::Drain { within, redirect: None }, reply_to)
        });
    }

    fn status(&self) -> Option<Status> {
        self.ask(WorldInput::Status)
    }

    /// `None` if the world's thread has died or hangs.
    fn ask<T>(&self, question: impl FnOnce(ReplyTo<T>) -> WorldInput) -> Option<T> {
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

/// Logs a result that the store has not taken, since there is nowhere else left to put it.
fn log_unstored(write: &Write) {
    if let Write::Result(room, result) = write {
        let result = serde_json::json!(records::RoomResult::new(result, &Accounts::default()));
        tracing::error!(%room, %result, "a result could not be stored");
    }
}

/// Refuses settings that do not go together, such as opening to the network what nothing guards.
pub(crate) fn check(config: &Config) -> Result<(), Error> {
    // A provider signs the tokens of all its customers with the same keys.
    let lacks_a_party = config.ticket_issuers.is_empty() || config.ticket_audiences.is_empty();
    if config.ticket_jwks_url.is_some() && lacks_a_party {
        return Err(Error::of(
            ErrorKind::Invalid,
            "`ticket_jwks_url` needs `ticket_issuer` and `ticket_audience`, or else the provider's tokens for any other app would log in",
        ));
    }
    let posts = config.webhook.url.is_some() || config.webhook.ask_url.is_some();
    if posts && config.webhook.keys.is_empty() {
        return Err(Error::of(
            ErrorKind::Invalid,
            "the webhook has no secret to sign with: set `webhook.secret` (TICKSHARD_WEBHOOK_SECRET)",
        ));
    }
    if config.metrics_tokens.iter().any(|token| config.admin_tokens.contains(token)) {
        return Err(Error::of(
            ErrorKind::Invalid,
            "`metrics_token` is an admin token too, and so could do everything: give it a value of its own",
        ));
    }
    if config.drain_to.is_some()
        && config.database.is_none()
        && config.signing_secrets().next().is_none()
    {
        return Err(Error::caused(ErrorKind::Invalid, "drain_to", CommandError::CannotRedirect));
    }
    let (listen, admin) = (config.listen, config.admin);
    if exposed(listen) && config.is_development() {
        return Err(Error::of(
            ErrorKind::Invalid,
            format!(
                "cannot listen on {listen} in development mode, where anyone may log in as anyone: \
             use a loopback address, or set `ticket_secret` (TICKSHARD_TICKET_SECRET)"
            ),
        ));
    }
    if exposed(admin) && config.admin_tokens.is_empty() {
        return Err(Error::of(
            ErrorKind::Invalid,
            format!(
                "cannot serve the API on {admin} with no token: \
             use a loopback address, or set `admin_token` (TICKSHARD_ADMIN_TOKEN)"
            ),
        ));
    }
    if listen.ip().is_unspecified() && config.advertise.is_none() && config.database.is_some() {
        return Err(Error::of(
            ErrorKind::Invalid,
            format!(
                "other hosts cannot send players to {listen}: give this one's public address in --advertise"
            ),
        ));
    }
    if exposed(listen) && config.tls.is_none() && !config.tls_elsewhere {
        return Err(Error::of(
            ErrorKind::Invalid,
            format!(
                "cannot listen on {listen} with no certificate, since tickets and seat tokens would cross in \
             clear: set `tls.certificate` and `tls.key`, or if a proxy or a private network protects \
             the way, `tls.elsewhere = true` (--tls-elsewhere)"
            ),
        ));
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
