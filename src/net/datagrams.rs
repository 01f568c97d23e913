//! Datagrams on their way between a shard and the kernel.

use std::net::{IpAddr, SocketAddr};

/// The two ends of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub peer: SocketAddr,
    /// The address that the peer contacted, where the server listens on several.
    pub local: Option<IpAddr>,
}

/// Datagrams, or a stream's packets, back to back in one buffer. Each has a route of type `R`.
pub struct Datagrams<R = Route> {
    bytes: Vec<u8>,
    ends: Vec<(R, usize)>,
}

impl<R> Default for Datagrams<R> {
    fn default() -> Self {
        Self { bytes: Vec::new(), ends: Vec::new() }
    }
}

impl<R: Copy> Datagrams<R> {
    /// Adds what `write` appends as a datagram, unless that is nothing. Returns its size.
    pub fn push(&mut self, route: R, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        let start = self.bytes.len();
        write(&mut self.bytes);
        if self.bytes.len() > start {
            self.ends.push((route, self.bytes.len()));
        }
        self.bytes.len() - start
    }

    pub fn iter(&self) -> impl Iterator<Item = (R, &[u8])> {
        self.ends.iter().scan(0, |start, &(route, end)| {
            Some((route, &self.bytes[std::mem::replace(start, end)..end]))
        })
    }

    /// Passes each datagram to `take`, which may change it in place, and empties the buffer.
    pub fn drain(&mut self, mut take: impl FnMut(R, &mut [u8])) {
        let mut start = 0;
        for (route, end) in self.ends.drain(..) {
            take(route, &mut self.bytes[std::mem::replace(&mut start, end)..end]);
        }
        self.bytes.clear();
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}
