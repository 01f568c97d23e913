//! Starts this program's `serve` as a child process, for a run that names no running server.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::base::error::ErrorKind;
use crate::config::{Config, Io};
use crate::runtime::machine::Layout;
use crate::{Error, runtime};

const START_TIMEOUT: Duration = Duration::from_secs(30);

/// Dropping this stops the server, and then removes its data folder.
pub struct ChildServer {
    process: Child,
    _data: TempDir,
}

/// The addresses that the server has bound, as its ready file gives them.
#[derive(serde::Deserialize)]
pub struct ChildAddresses {
    pub listen: SocketAddr,
    pub admin: SocketAddr,
}

impl ChildServer {
    /// Starts the server on loopback, and waits until it is ready. If its shards leave any cores
    /// free, this thread moves to those, so that the bots do not compete with the server.
    pub fn start(
        config_file: Option<&Path>,
        io: Option<Io>,
        config: &Config,
    ) -> Result<(Self, ChildAddresses), Error> {
        let failed =
            |error: io::Error| Error::caused(ErrorKind::System, "cannot start a server", error);
        let folder = tempfile::tempdir().map_err(failed)?;
        let ready_file = folder.path().join("ready.json");
        let mut command = Command::new(std::env::current_exe().map_err(failed)?);
        command.args(["serve", "--listen=127.0.0.1:0", "--admin=127.0.0.1:0"]);
        // A line for each room would bury the report.
        command.env(
            "TICKSHARD_LOG_LEVEL",
            std::env::var_os("TICKSHARD_LOG_LEVEL").unwrap_or("warn".into()),
        );
        // Loopback has no AF_XDP.
        command.arg("--udp=sockets");
        command.args(["--stop-with-parent", "--drain-s=0"]);
        // These variables would put the shards on other cores than the bots leave to them.
        command.env_remove("TICKSHARD_SHARDS").env_remove("TICKSHARD_CORES");
        // These would make the server join a cluster or a fleet.
        command.env_remove("TICKSHARD_STORE").env_remove("AGONES_SDK_HTTP_PORT");
        command.arg("--data").arg(folder.path());
        command.arg("--ready-file").arg(&ready_file).stdin(Stdio::null()).stdout(Stdio::null());
        command.args(config_file.into_iter().flat_map(|path| [Path::new("--config"), path]));
        command.args(config.shards.map(|shards| format!("--shards={shards}")));
        command.args(io.map(|io| format!("--io={}", io.name())));

        let Layout { pinned, spare, .. } = runtime::layout(config)?;
        let process = runtime::with_affinity(&pinned, || command.spawn()).map_err(failed)?;
        let mut child = Self { process, _data: folder };
        if !spare.is_empty() {
            runtime::pin(&spare).map_err(failed)?;
        }

        let deadline = Instant::now() + START_TIMEOUT;
        while Instant::now() < deadline && child.process.try_wait().map_err(failed)?.is_none() {
            if let Ok(text) = std::fs::read(&ready_file) {
                let addresses = serde_json::from_slice(&text).map_err(|error| failed(error.into()));
                return Ok((child, addresses?));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err(Error::of(ErrorKind::Remote, "the server did not start"))
    }
}

impl Drop for ChildServer {
    fn drop(&mut self) {
        if matches!(self.process.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&self.process), Signal::TERM).ok();
            self.process.wait().ok();
        }
    }
}
