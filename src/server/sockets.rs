//! The sockets that a server listens on. They outlast its threads, and in a take-over its process.

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use socket2::Socket;

use crate::base::error::ErrorKind;
use crate::runtime::{self, Port};
use crate::{Config, Error};

pub struct Sockets {
    /// There is one for each shard.
    pub ports: Vec<Port>,
    pub admin: TcpListener,
}

impl Sockets {
    pub fn bind(config: &Config, shards: usize) -> Result<Self, Error> {
        let (_, ports) = runtime::bind(config.listen, shards).map_err(|error| {
            Error::caused(ErrorKind::System, format!("cannot listen on {}", config.listen), error)
        })?;
        let admin = TcpListener::bind(config.admin).map_err(|error| {
            Error::caused(
                ErrorKind::System,
                format!("cannot serve the API on {}", config.admin),
                error,
            )
        })?;
        Ok(Self { ports, admin })
    }

    pub fn try_clone(&self) -> Result<Self, Error> {
        let ports = self.ports.iter().map(Port::try_clone).collect::<io::Result<_>>();
        let clone = ports.and_then(|ports| Ok(Self { ports, admin: self.admin.try_clone()? }));
        clone.map_err(|error| {
            Error::caused(ErrorKind::System, "cannot use the server's sockets", error)
        })
    }

    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        let of_ports = self.ports.iter().flat_map(|port| [port.listener.as_fd(), port.udp.as_fd()]);
        [self.admin.as_fd()].into_iter().chain(of_ports).collect()
    }

    /// Takes what [`descriptors`](Self::descriptors) has given another process.
    pub fn from_descriptors(descriptors: Vec<OwnedFd>) -> io::Result<Self> {
        let (mut sockets, mut ports) = (descriptors.into_iter().map(Socket::from), Vec::new());
        let admin = sockets.next().ok_or(io::ErrorKind::InvalidData)?.into();
        while let Some((listener, udp)) = sockets.next().zip(sockets.next()) {
            let address = listener.local_addr()?.as_socket().ok_or(io::ErrorKind::InvalidData)?;
            ports.push(Port { address, listener, udp });
        }
        Ok(Self { ports, admin })
    }
}
