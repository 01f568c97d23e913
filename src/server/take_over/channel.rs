//! The Unix socket between the two processes of a take-over. It carries JSON and descriptors.
//!
//! Its name is abstract, so a crash leaves no file behind. Any user can take or call such a name, and
//! so each end checks that the other is of its own user.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Pid, geteuid};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::runtime::peer_credentials;

pub struct Channel {
    stream: UnixStream,
    /// The other process, unless that is in another namespace.
    pub peer: Option<Pid>,
}

/// Listens for a process that wants to take over the data folder. It does not block.
pub fn listen(data: &Path) -> io::Result<UnixListener> {
    let listener = UnixListener::bind_addr(&address(data)?)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn address(data: &Path) -> io::Result<SocketAddr> {
    let folder = data.metadata()?;
    SocketAddr::from_abstract_name(format!("tickshard/{}/{}", folder.dev(), folder.ino()))
}

impl Channel {
    pub fn connect(data: &Path, patience: Duration) -> io::Result<Self> {
        Self::new(UnixStream::connect_addr(&address(data)?)?, patience)
    }

    /// Each read and write fails after `patience`.
    pub fn new(stream: UnixStream, patience: Duration) -> io::Result<Self> {
        let (user, peer) = peer_credentials(&stream)?;
        if user != geteuid() {
            return Err(io::Error::other("the other process runs as another user"));
        }
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        Ok(Self { stream, peer })
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_vec(message)?;
        self.stream.write_all(&[&(json.len() as u64).to_le_bytes(), &json[..]].concat())
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; size_of::<u64>()];
        self.stream.read_exact(&mut length).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => {
                io::Error::new(io::ErrorKind::TimedOut, "the other process does not answer")
            }
            _ => io::Error::other("the other process has gone"),
        })?;
        let mut json = Vec::new();
        (&self.stream).take(u64::from_le_bytes(length)).read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// Whether a message or the channel's end has come.
    pub fn is_readable(&self) -> bool {
        poll(&mut [PollFd::new(&self.stream, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }

    pub fn send_descriptor(&self, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        let (descriptors, mut space) =
            ([descriptor], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&self.stream, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    pub fn receive_descriptor(&self) -> io::Result<OwnedFd> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(
            &self.stream,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        descriptor.ok_or_else(|| io::Error::other("a socket has not come"))
    }
}
