//! The seam between a shard and the network, with one trait for streams and one for datagrams.
//!
//! io_uring, epoll, the UDP sockets, AF_XDP and the simulator implement them. The functions here move a
//! shard's input and output through them, so that every driver does it in the same order.

use std::any::Any;
use std::io;

use tickshard_proto::Time;

use super::router::{Shard, SocketEvent};
use crate::base::stats::{Dropped, Fault};
use crate::net::Datagrams;
use crate::net::stream::StreamId;

/// Reads and writes the sockets of a shard's streams, and reports to [`Shard::handle_socket`]. No
/// call waits, and an error ends the shard unless it says otherwise.
pub trait StreamIo {
    /// The type of the sockets that the driver gives to [`Shard::handle_accept`].
    type Socket: Any;

    /// Starts reading a socket. An error concerns only this stream, which is still released later.
    fn adopt(&mut self, id: StreamId, socket: Box<Self::Socket>) -> io::Result<()>;

    /// Reports what has arrived, and returns whether anything had.
    fn read(&mut self, now: Time, shard: &mut Shard) -> io::Result<bool>;

    /// Offers each of these streams' [output](Shard::output) to its socket once, and reports how
    /// much was taken or that the connection has failed.
    fn write(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()>;

    /// Stops reading these streams. Each socket is handed back now or in a later `read`, once all
    /// that was read from it has been reported.
    fn release(&mut self, now: Time, shard: &mut Shard, ids: &[StreamId]) -> io::Result<()>;
}

/// Receives and sends a shard's datagrams. No call waits.
pub trait DatagramIo {
    /// Passes what has arrived to [`Shard::handle_datagram`].
    fn receive(&mut self, now: Time, shard: &mut Shard);

    /// Sends every datagram, or passes the error for it to `failed`. Returns how many of them went
    /// past the kernel's stack.
    fn send(&mut self, now: Time, datagrams: &Datagrams, failed: impl FnMut(io::Error)) -> u64;
}

/// Starts reading the streams that have come to the shard, and then reads all of its streams.
/// Returns whether anything had arrived.
pub fn read_streams(now: Time, shard: &mut Shard, sockets: &mut impl StreamIo) -> io::Result<bool> {
    while let Some((id, socket)) = shard.poll_adopted() {
        let socket = socket.downcast().expect("every socket is the driver's own");
        if sockets.adopt(id, socket).is_err() {
            shard.handle_socket(now, id, SocketEvent::Disconnected);
        }
    }
    sockets.read(now, shard)
}

/// Writes before it releases, so that a closed stream's last message is sent. `ids` is an empty
/// buffer that the driver keeps for its capacity.
pub fn flush_streams(
    now: Time,
    shard: &mut Shard,
    sockets: &mut impl StreamIo,
    ids: &mut Vec<StreamId>,
) -> io::Result<()> {
    shard.poll_writes(ids);
    sockets.write(now, shard, ids)?;
    ids.clear();
    shard.poll_releases(ids);
    sockets.release(now, shard, ids)?;
    ids.clear();
    Ok(())
}

/// Sends the shard's datagrams, and counts those that could not be sent.
pub fn flush_datagrams(now: Time, shard: &mut Shard, socket: &mut impl DatagramIo) {
    let mut errors = Vec::new();
    shard.poll_datagrams(|datagrams| socket.send(now, datagrams, |error| errors.push(error)));
    for error in errors {
        shard.handle_fault(now, Fault::DatagramDropped(Dropped::Unsent), error);
    }
}
