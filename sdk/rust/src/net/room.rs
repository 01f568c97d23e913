//! Puts the clients of lockstep rooms and arenas on their sockets.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Instant;

use ring::rand::SystemRandom;

use super::Options;
use super::room_sockets::RoomSockets;
use crate::Time;
use crate::arena::ArenaClient;
use crate::lockstep::LockstepClient;

/// A [`LockstepClient`] on its sockets, or on a replay file.
pub struct LockstepConnection {
    pub(super) client: LockstepClient,
    sockets: Option<RoomSockets>,
    began: Instant,
}

impl LockstepConnection {
    /// Looks up the room's address, and begins to [join](LockstepClient::new) with `token`.
    pub fn join(token: &str, game_version: &str) -> io::Result<Self> {
        Self::join_with(token, game_version, &Options::default())
    }

    /// Like [`join`](Self::join), with options for the stream that the link falls back on.
    pub fn join_with(token: &str, game_version: &str, options: &Options) -> io::Result<Self> {
        let client =
            LockstepClient::new(Time::ZERO, token, game_version, random()?).map_err(invalid)?;
        let sockets =
            client.server().map(|server| RoomSockets::open(server, options)).transpose()?;
        Ok(Self { client, sockets, began: Instant::now() })
    }

    /// Reads a [replay](LockstepClient::replay).
    pub fn replay(path: impl AsRef<Path>) -> io::Result<Self> {
        let client = LockstepClient::replay(std::fs::read(path)?)
            .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
        Ok(Self { client, sockets: None, began: Instant::now() })
    }

    /// Reads what has arrived and sends what is due. A socket error counts as a lost datagram,
    /// since a phone gets such errors while it changes network. A room that stays silent shows as
    /// an `Ended` event.
    pub fn poll(&mut self) {
        let now = self.now();
        self.sockets.iter_mut().for_each(|sockets| sockets.poll(now, &mut self.client));
    }

    /// Calls [`LockstepClient::frames_to_run`] with this connection's clock.
    pub fn frames_to_run(&mut self) -> usize {
        self.client.frames_to_run(self.now())
    }

    /// The clock that this connection gives its client.
    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }
}

/// An [`ArenaClient`] on its sockets.
pub struct ArenaConnection {
    pub(super) client: ArenaClient,
    sockets: RoomSockets,
    began: Instant,
}

impl ArenaConnection {
    /// Looks up the room's address, and begins to [join](ArenaClient::new) with `token`.
    pub fn join(token: &str, game_version: &str) -> io::Result<Self> {
        Self::join_with(token, game_version, &Options::default())
    }

    /// Like [`join`](Self::join), with options for the stream that the link falls back on.
    pub fn join_with(token: &str, game_version: &str, options: &Options) -> io::Result<Self> {
        let client =
            ArenaClient::new(Time::ZERO, token, game_version, random()?).map_err(invalid)?;
        Ok(Self {
            sockets: RoomSockets::open(client.server(), options)?,
            client,
            began: Instant::now(),
        })
    }

    /// Reads what has come and sends what is due, as [`LockstepConnection::poll`] does.
    pub fn poll(&mut self) {
        let now = self.now();
        self.sockets.poll(now, &mut self.client);
    }

    /// Calls [`ArenaClient::advance`] with this connection's clock.
    pub fn advance(&mut self) -> usize {
        self.client.advance(self.now())
    }

    /// The clock that this connection gives its client.
    pub fn now(&self) -> Time {
        Time::ZERO + self.began.elapsed()
    }
}

fn random() -> io::Result<[u8; 16]> {
    let random = ring::rand::generate(&SystemRandom::new());
    Ok(random.map_err(|_| io::Error::other("the system has no random numbers"))?.expose())
}

fn invalid(error: crate::Error) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, error)
}
