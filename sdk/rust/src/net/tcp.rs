//! A non-blocking TCP connection, with its TLS and WebSocket if it has them.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use socket2::{Domain, Socket, Type};
use tickshard_proto::carrier::{Carrier, CarrierError};
use tickshard_proto::limits::WEBSOCKET_FRAME_BYTES;

use super::MAX_READS_PER_POLL;

pub struct TcpTransport {
    pub socket: TcpStream,
    carrier: Option<Carrier>,
    /// Scratch space for the stream's bytes on their way into or out of the carrier.
    plain: Vec<u8>,
}

impl TcpTransport {
    pub fn new(socket: TcpStream, carrier: Option<Carrier>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_nonblocking(true)?;
        Ok(Self { socket, carrier, plain: Vec::new() })
    }

    /// Begins to connect, without waiting. A failure shows as an error of a later read or write.
    pub fn connect(server: SocketAddr, carrier: Option<Carrier>) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(server), Type::STREAM, None)?;
        let transport = Self::new(socket.into(), carrier)?;
        socket2::SockRef::from(&transport.socket).connect(&server.into()).ok();
        Ok(transport)
    }

    /// Passes the stream's bytes that have arrived to `receive`. Adds the number of bytes read from
    /// the socket to `bytes`, even if it then fails.
    pub fn read(&mut self, bytes: &mut usize, mut receive: impl FnMut(&[u8])) -> io::Result<()> {
        let mut buffer = [0; 4096];
        for _ in 0..MAX_READS_PER_POLL {
            let Some(len) = unless_blocked(self.socket.read(&mut buffer))? else { break };
            if len == 0 {
                return Err(io::Error::other("the server closed the connection"));
            }
            *bytes += len;
            if let Some(carrier) = &mut self.carrier {
                self.plain.clear();
                let outcome = carrier.receive(&buffer[..len], &mut self.plain);
                receive(&self.plain);
                outcome.map_err(|broken| explain(&broken, carrier))?;
            } else {
                receive(&buffer[..len]);
            }
            if len < buffer.len() {
                break;
            }
        }
        Ok(())
    }

    /// Writes what the socket will take, and returns how many bytes of `outgoing` it has consumed.
    pub fn write(&mut self, outgoing: &[u8]) -> io::Result<usize> {
        let mut write = |bytes: &[u8]| match bytes {
            [] => Ok(0),
            _ => unless_blocked(self.socket.write(bytes)).map(Option::unwrap_or_default),
        };
        let Some(carrier) = &mut self.carrier else { return write(outgoing) };
        let mut taken = 0;
        if carrier.wire.len() < WEBSOCKET_FRAME_BYTES {
            let piece = &outgoing[..outgoing.len().min(WEBSOCKET_FRAME_BYTES)];
            self.plain.clear();
            self.plain.extend_from_slice(piece);
            carrier.send(&mut self.plain);
            taken = piece.len() - self.plain.len();
        }
        let written = write(&carrier.wire)?;
        carrier.wire.drain(..written);
        Ok(taken)
    }
}

/// Adds advice to a failed TLS handshake. TLS is on by default, so a developer may not know that it
/// was tried.
fn explain(broken: &CarrierError, carrier: &Carrier) -> io::Error {
    let advice = match broken {
        CarrierError::Tls(_) if carrier.is_handshaking() => {
            "; give the server a certificate for this name that the client trusts, or on a private \
             network set the option `without_tls` (in C#, `WithoutTls`)"
        }
        _ => "",
    };
    io::Error::other(format!("{broken}{advice}"))
}

/// Turns the errors that only mean "try again" into `None`. Some systems report `NotConnected`
/// while a connection is being made.
fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    use ErrorKind::{Interrupted, NotConnected, WouldBlock};
    match result {
        Err(error) if matches!(error.kind(), WouldBlock | Interrupted | NotConnected) => Ok(None),
        other => other.map(Some),
    }
}
