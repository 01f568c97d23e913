//! An upgrade by a signal. The server starts its successor itself, so that the new process has its user,
//! its limits and its place in a service.

use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command};

use rustix::net::{AddressFamily, SendFlags, SocketAddrUnix, SocketType, sendto, socket};
use rustix::process::Pid;

const FLAG: &str = "--take-over";

#[derive(Default)]
pub struct Upgrade(Option<Child>);

impl Upgrade {
    /// Runs this process's command line again. By now the program's file may be a newer one.
    pub fn start(&mut self) {
        if self.0.is_some() {
            return tracing::warn!("a new process is already starting");
        }
        let mut words = std::env::args_os().filter(|word| word != FLAG);
        let spawned = Command::new(words.next().unwrap_or_default()).args(words).arg(FLAG).spawn();
        self.0 =
            spawned.inspect_err(|error| tracing::error!(%error, "cannot start a new process")).ok();
    }

    pub fn reap(&mut self) {
        if let Some(status) = self.0.as_mut().and_then(|child| child.try_wait().ok()?) {
            tracing::error!(%status, "the new process has not taken over");
            self.0 = None;
        }
    }
}

/// Keeps systemd from ending the service when this process exits.
pub fn tell_systemd(successor: Pid) {
    let Some(path) = std::env::var_os("NOTIFY_SOCKET") else { return };
    let address = match path.as_bytes() {
        [b'@', name @ ..] => SocketAddrUnix::new_abstract_name(name),
        path => SocketAddrUnix::new(path),
    };
    let message = format!("MAINPID={}", successor.as_raw_pid());
    let sent = address.and_then(|address| {
        sendto(
            socket(AddressFamily::UNIX, SocketType::DGRAM, None)?,
            message.as_bytes(),
            SendFlags::empty(),
            &address,
        )
    });
    if let Err(error) = sent {
        tracing::error!(%error, "cannot tell systemd of the new process");
    }
}
