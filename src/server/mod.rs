//! A whole server: the store, the shards and the world, and the control plane beside them.

mod check;
mod sockets;
pub(crate) mod take_over;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::account::Accounts;
use crate::base::error::ErrorKind;
use crate::control::{ClusterThreads, Control};
use crate::rules::Rules;
use crate::runtime::{self, Inheritance, ReplyTo, Runtime, WorldInput, Xdp, since_1970};
use crate::store::{Store, records, recovery};
use crate::world::command::Command;
use crate::world::{Bequest, DrainProgress, Status, Write};
use crate::{Config, Error};
pub(crate) use check::check;
use sockets::Sockets;

/// How long a stopping server waits for its store.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long it waits if one of its threads has died.
const BRIEF_PATIENCE: Duration = Duration::from_secs(3);
/// How long a question waits for the world, which answers at once unless it hangs.
const WORLD_PATIENCE: Duration = Duration::from_secs(10);

/// A running server. Dropping it [stops](Self::stop) it.
pub struct Server {
    /// A server has these until it is handed over.
    parts: Option<Parts>,
    sockets: Sockets,
    config: Config,
    rules: Arc<Rules>,
    has_stopped: bool,
    /// This signs the passes of a take-over. Each process hands the same one on, so that a pass outlasts
    /// the next take-over too.
    pass_secret: Option<String>,
}

struct Parts {
    control: Control,
    runtime: Runtime,
    /// This is dropped after the runtime, since uploading its last replays needs the lease.
    cluster: Option<ClusterThreads>,
    store: Arc<Store>,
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
        let config = bind_and_check(config, &rules)?;
        recovery::await_last_process(&config.data);
        let store = Store::open(&config)?;
        let sockets = Sockets::bind(&config, runtime::layout(&config)?.shards)?;
        let mut server = Self::new(config, Arc::new(rules), sockets);
        server.run(store, xdp, Inheritance::default())?;
        Ok(server)
    }

    fn new(config: Config, rules: Arc<Rules>, sockets: Sockets) -> Self {
        Self { parts: None, sockets, config, rules, has_stopped: false, pass_secret: None }
    }

    /// Starts all threads, and has them go on with what the last process has left in `store`.
    fn run(
        &mut self,
        store: Store,
        xdp: Option<Xdp>,
        mut inheritance: Inheritance,
    ) -> Result<(), Error> {
        let (config, store, layout) =
            (&self.config, Arc::new(store), runtime::layout(&self.config)?);
        let is_cluster = store.cluster().is_some();
        if !is_cluster {
            inheritance.last_run =
                recovery::after_restart(&store, since_1970()).map_err(|error| {
                    Error::caused(
                        ErrorKind::Store,
                        "cannot store the results and logouts of the last run",
                        error,
                    )
                })?;
        }
        let Sockets { ports, admin } = self.sockets.try_clone()?;
        let parts = runtime::with_affinity(&layout.spare, || {
            let (finished, uploads) = is_cluster.then(ClusterThreads::upload_queue).unzip();
            let mut runtime = Runtime::start(
                config,
                &layout,
                &self.rules,
                &store,
                (ports, xdp),
                finished,
                inheritance,
            )?;
            let cluster = uploads
                .map(|queue| ClusterThreads::start(config, &runtime, store.clone(), queue))
                .transpose();
            let mut cluster = cluster.map_err(|error| {
                Error::caused(ErrorKind::System, "cannot join the cluster", error)
            })?;
            match Control::start(config, admin, &mut runtime, store.clone(), cluster.as_mut()) {
                Ok(control) => Ok(Parts { control, runtime, cluster, store }),
                Err(error) => {
                    runtime.suspend();
                    Err(error)
                }
            }
        })?;
        tracing::info!(
            listen = %parts.runtime.listen,
            admin = %parts.control.address,
            shards = parts.runtime.shards(),
            io = %parts.runtime.io.name(),
            host = parts.store.cluster().map(|database| database.host().0),
            "serving",
        );
        self.parts = Some(parts);
        Ok(())
    }

    /// Where players connect, over TCP and UDP.
    pub fn listen_address(&self) -> SocketAddr {
        self.parts().runtime.listen
    }

    /// Where the HTTP API is.
    pub fn admin_address(&self) -> SocketAddr {
        self.parts().control.address
    }

    /// Reads the config's file, tables and certificate again. Instances and rooms that open from now on use the new
    /// scenes, portals and room types. With any mistake in them, the old ones stay. Changes that take a restart are logged.
    /// A webhook that its receiver has stopped sends again, even if this fails.
    pub fn reload(&self) -> Result<(), Error> {
        self.parts().control.release_webhook();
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
        self.parts.as_ref().is_some_and(|Parts { runtime, control, cluster, .. }| {
            runtime.is_running()
                && control.is_running()
                && cluster.as_ref().is_none_or(ClusterThreads::is_running)
        })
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

    /// Sends the players in scenes away, and stops with the rooms left open. The sockets stay bound, and
    /// the store, which is returned, stays locked.
    fn suspend(&mut self) -> (Arc<Store>, Bequest) {
        let secret = self.pass_secret.get_or_insert_with(new_secret).clone();
        let Parts { control, runtime, store, .. } = self.parts.take().expect("it is running");
        control.hand_over();
        let (world, began) = (&runtime.world, Instant::now());
        world.send(WorldInput::BeginHandOver(secret.clone()));
        let is_busy = |status: Status| status.drain != DrainProgress::Done;
        while began.elapsed() < BRIEF_PATIENCE
            && world.ask(WORLD_PATIENCE, WorldInput::Status).is_some_and(is_busy)
        {
            std::thread::sleep(Duration::from_millis(5));
        }
        world.ask(BRIEF_PATIENCE, |reply_to| WorldInput::Command(Command::Flush, reply_to));
        let (passes, reloaded) =
            world.ask(WORLD_PATIENCE, WorldInput::EndHandOver).unwrap_or_default();
        runtime.suspend();
        if let Some(reloaded) = reloaded {
            self.config = self.config.after(reloaded);
        }
        (store, Bequest { secret, passes })
    }

    fn parts(&self) -> &Parts {
        self.parts.as_ref().expect("a server that is handed over is not used again")
    }

    fn finish(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.has_stopped, true) || self.parts.is_none() {
            return Ok(());
        }
        self.drain_within(Some(Duration::ZERO));
        let began = Instant::now();
        while began.elapsed()
            < if self.parts().runtime.is_running() { PATIENCE } else { BRIEF_PATIENCE }
        {
            let progress = self.status().map(|status| status.drain);
            if progress == Some(DrainProgress::Done) {
                return Ok(());
            }
            if let Some(DrainProgress::StuckOn(hung)) = progress {
                self.parts.iter_mut().for_each(|parts| parts.runtime.leave_behind(&hung));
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
        self.parts().runtime.world.ask(WORLD_PATIENCE, question)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            tracing::error!("{error}");
        }
    }
}

fn bind_and_check(config: &Config, rules: &Rules) -> Result<Config, Error> {
    let config = config.bind_rules(rules)?;
    check(&config)?;
    check::warn(&config);
    Ok(config)
}

/// Logs a result that the store has not taken, since there is nowhere else left to put it.
fn log_unstored(write: &Write) {
    if let Write::Result(room, result) = write {
        let result = serde_json::json!(records::RoomResult::new(result, &Accounts::default()));
        tracing::error!(%room, %result, "a result could not be stored");
    }
}

fn new_secret() -> String {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    let secret: [u8; 32] = random.expect("it has had random numbers before").expose();
    format!("{secret:x?}")
}
