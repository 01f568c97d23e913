//! A whole server: the shards and the world, and the control plane beside them.

use std::net::SocketAddr;
use std::sync::Arc;

use crate::control::{Control, Facts};
use crate::rules::Rules;
use crate::runtime::Runtime;
use crate::{Config, Error, demo};

/// A running server. Dropping it tells every client, and stops it.
pub struct Server {
    // Stopped first, so that no room is created on a server that is going.
    control: Control,
    runtime: Runtime,
    config: Config,
}

impl Server {
    /// Binds both addresses and starts all threads. Players are accepted once it returns.
    pub fn start(config: &Config) -> Result<Self, Error> {
        Self::start_with(config, Rules::default())
    }

    /// Like [`start`](Self::start), with rules that the config can name.
    pub fn start_with(config: &Config, rules: Rules) -> Result<Self, Error> {
        let rules = rules.over(demo::rules());
        let config = &rules.bind(config)?;
        check_exposure(config)?;
        let runtime = Runtime::start(config, &Arc::new(rules))?;
        let (world, replays, io) = (runtime.world.clone(), runtime.replays.clone(), runtime.io);
        let control = Control::start(config, Facts { io }, world, replays)?;
        tracing::info!(
            listen = %runtime.listen,
            admin = %control.address,
            shards = runtime.shards(),
            io = %io.name(),
            "serving",
        );
        Ok(Self { control, runtime, config: config.clone() })
    }

    /// Where players connect, over TCP and UDP.
    pub fn listen(&self) -> SocketAddr {
        self.runtime.listen
    }

    /// Where the HTTP API is.
    pub fn admin(&self) -> SocketAddr {
        self.control.address
    }

    /// Reads the config's file and tables again. Instances that open from now on use the new scenes
    /// and portals. With any mistake in them, the old ones stay.
    pub fn reload(&self) -> Result<(), Error> {
        let tables = self.config.read_tables_again()?;
        let queued = self.runtime.world.call(Box::new(|world, _| world.reload(tables)));
        queued.then_some(()).ok_or_else(|| Error::new("the server is too busy"))
    }

    /// False once one of its threads has died, which is a bug or a failure of the system.
    pub fn is_running(&self) -> bool {
        self.runtime.is_running() && self.control.is_running()
    }
}

/// Refuses to open to the network what nothing guards.
fn check_exposure(config: &Config) -> Result<(), Error> {
    let (listen, admin) = (config.listen, config.admin);
    let exposed = |address: SocketAddr| !address.ip().to_canonical().is_loopback();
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
    if config.is_development() {
        tracing::warn!(
            "development mode: there is no ticket secret, so anyone may log in as anyone"
        );
    }
    if exposed(listen) {
        tracing::warn!(
            "streams are not encrypted, and tickets cross them: put a TLS proxy in front"
        );
    }
    if listen.ip().is_unspecified() && config.advertise.is_none() {
        tracing::warn!(
            "seat tokens will name {listen}, which other hosts cannot reach: set `advertise`"
        );
    }
    Ok(())
}
