//! A light bot's stream, once it has been placed. The bot reports as any other does, and drops what
//! it is sent unread.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::Motion;
use tickshard_proto::framing;
use tickshard_proto::wire::{self, client_message::Body};

/// The socket is emptied at one in so many reports, which is once a second.
const REPORTS_A_READ: usize = 5;

pub struct LightStream {
    socket: TcpStream,
    reports: usize,
}

impl LightStream {
    /// Takes a plain stream over from a connection that has nothing left to write.
    pub fn new(connection: &SceneConnection) -> io::Result<Self> {
        Ok(Self { socket: connection.socket().try_clone()?, reports: 0 })
    }

    /// Returns how many bytes it has read. `buffer` is only working memory.
    pub fn report(&mut self, motion: &Motion, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let (position, facing, stopped) =
            (Some(motion.position.into()), motion.facing, motion.stopped);
        let report = wire::Report { position, facing, stopped, ..Default::default() };
        self.send(Body::Report(report), buffer)?;
        self.reports += 1;
        if self.reports.is_multiple_of(REPORTS_A_READ) { self.read(buffer) } else { Ok(0) }
    }

    pub fn log_out(&mut self, buffer: &mut Vec<u8>) -> io::Result<()> {
        self.send(Body::Logout(wire::Logout {}), buffer)
    }

    /// Empties the socket, and fails if the server has closed it.
    pub fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        buffer.clear();
        match self.socket.read_to_end(buffer) {
            Ok(_) => Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(buffer.len()),
            Err(error) => Err(error),
        }
    }

    fn send(&mut self, body: Body, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.clear();
        framing::put_as_batch(buffer, body);
        self.socket.write_all(buffer)
    }
}
