//! The link: one seat's connection to its room, the same at both ends.
//!
//! Each end appends records to a [`Log`], and the link delivers that log to the other end whole and
//! in order. Over UDP its packets are sealed, and bytes are repeated before they are missed, so a lost
//! datagram rarely costs a round trip. On a stream they are neither.

mod cipher;
pub mod handshake;
mod header;
mod log;
mod pace;
mod packet;
mod receiver;
mod sender;
mod window;

use std::time::Duration;

use bytes::Bytes;

pub use cipher::Keys;
pub use header::{Kind, SHARD_OFFSET, read_client_header};
pub use log::Log;

use crate::framing::TooLarge;
use crate::limits::{DATAGRAM_BYTES, ROOM_RECORD_BYTES, SEAT_RECORD_BYTES};
use crate::{Malformed, SeatAddress, Time};
use cipher::Cipher;
use packet::Packet;
use receiver::Receiver;
use sender::Sender;

/// How far past what is acknowledged a room ever sends to one seat, and a seat to its room.
const DOWN_SPAN_BYTES: u64 = 512 * 1024;
const UP_SPAN_BYTES: u64 = 8 * 1024;
/// The bytes that each end holds before its owner has taken them as records.
const CLIENT_BUFFER_BYTES: u64 = 1024 * 1024;
const SERVER_BUFFER_BYTES: u64 = 16 * 1024;

/// Why a datagram was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Dropped {
    /// It was not sealed with this link's key, or was changed on the way.
    #[error("forged datagram")]
    Forged,
    /// It came before, or is too old to tell.
    #[error("replayed datagram")]
    Replayed,
    /// It is authentic, but its receiver would not take it.
    #[error("datagram over the rate")]
    Unwanted,
    /// The other end did seal it, but it makes no sense.
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

/// What an authentic datagram held beside log bytes.
#[derive(Debug)]
pub struct Received<'a> {
    /// No datagram with a higher number has come, so its status and address are the current ones.
    pub newest: bool,
    /// An encoded `RoomStatus` or `SeatStatus`.
    pub status: &'a [u8],
}

/// What one datagram may carry.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    /// This end's log, and the offset up to which it is to be sent. `None` for a last word.
    pub log: Option<(&'a Log, u64)>,
    /// An encoded `RoomStatus` or `SeatStatus`.
    pub status: &'a [u8],
    /// The most bytes that the datagram may have, if fewer than [`DATAGRAM_BYTES`].
    pub limit: usize,
}

/// One end of an established link.
pub struct Link {
    /// `None` on a stream.
    cipher: Option<Cipher>,
    sender: Sender,
    receiver: Receiver,
    owes_ack: bool,
}

impl Link {
    /// The client's end. With no keys it is on a stream.
    pub fn client(address: SeatAddress, keys: Option<&Keys>) -> Self {
        let cipher = keys.map(|keys| Cipher::client(address, keys));
        Self::new(cipher, UP_SPAN_BYTES, Receiver::new(CLIENT_BUFFER_BYTES, ROOM_RECORD_BYTES))
    }

    /// The room's end. With no keys it is on a stream.
    pub fn server(keys: Option<&Keys>) -> Self {
        let receiver = Receiver::new(SERVER_BUFFER_BYTES, SEAT_RECORD_BYTES);
        Self::new(keys.map(Cipher::server), DOWN_SPAN_BYTES, receiver)
    }

    fn new(cipher: Option<Cipher>, span_bytes: u64, receiver: Receiver) -> Self {
        let mut link = Self { cipher, sender: Sender::new(span_bytes), receiver, owes_ack: false };
        if link.cipher.is_none() {
            link.move_to_stream();
        }
        link
    }

    /// Goes on over a new stream, and never again over UDP. What is not acknowledged is sent again.
    pub fn move_to_stream(&mut self) {
        self.cipher = None;
        self.sender.move_to_stream();
        self.receiver.move_to_stream();
        self.owes_ack = true;
    }

    /// Opens a sealed datagram in place, and takes in its acknowledgement and log bytes if it is authentic
    /// and then `wanted`.
    pub fn receive<'a>(
        &mut self,
        now: Time,
        datagram: &'a mut [u8],
        wanted: impl FnOnce() -> bool,
    ) -> Result<Received<'a>, Dropped> {
        let (plain, newest) = self.cipher.as_mut().ok_or(Dropped::Replayed)?.open(datagram)?;
        if !wanted() {
            return Err(Dropped::Unwanted);
        }
        Ok(Received { newest, status: self.receive_packet(now, plain)? })
    }

    /// Takes in a packet's acknowledgement and log bytes, and returns its status.
    pub fn receive_packet<'a>(
        &mut self,
        now: Time,
        packet: &'a [u8],
    ) -> Result<&'a [u8], Malformed> {
        let mut packet = Packet::read(packet).ok_or(Malformed("packet"))?;
        self.sender.acknowledge(now, &packet.ack)?;
        while let Some((offset, bytes)) = packet.next_chunk()? {
            self.receiver.insert(offset, bytes)?;
            self.owes_ack = true;
        }
        Ok(packet.status)
    }

    /// Reads a little of each part, for an owner that has many links' memory fetched at once.
    pub fn fetch(&self) {
        std::hint::black_box((self.missed(), self.owes_ack));
        self.sender.fetch();
        self.receiver.fetch();
    }

    /// The next whole record of the other end's log.
    pub fn next_record(&mut self) -> Result<Option<Bytes>, TooLarge> {
        self.owes_ack |= self.receiver.is_holding_back();
        self.receiver.next_record()
    }

    /// The offset up to which this end has the other end's log, with no gap.
    pub fn received(&self) -> u64 {
        self.receiver.contiguous
    }

    /// The offset at which the last [record](Self::next_record) ended.
    pub fn taken(&self) -> u64 {
        self.receiver.taken
    }

    /// The offset up to which the other end has this end's log.
    pub fn acked(&self) -> u64 {
        self.sender.acked()
    }

    /// The offset up to which this end's log has been sent.
    pub fn sent(&self) -> u64 {
        self.sender.sent()
    }

    /// From sending bytes to having their acknowledgement, smoothed.
    pub fn round_trip(&self) -> Duration {
        self.sender.round_trip()
    }

    /// The share of recent datagrams that were lost, in the worse direction.
    pub fn loss(&self) -> f32 {
        f32::from(self.sender.loss.max(self.missed())) / 256.0
    }

    /// Whether log bytes up to `until` that are new or were lost can be sent now.
    pub fn has_backlog(&self, now: Time, until: u64) -> bool {
        self.sender.has_backlog(now, until)
    }

    /// Whether the next regular datagram would carry anything: a backlog, a repeat or an
    /// acknowledgement.
    pub fn has_news(&self, now: Time, until: u64) -> bool {
        self.owes_ack || self.has_backlog(now, until) || self.sender.has_repeats(now, until)
    }

    /// Appends one sealed datagram, or on a stream one packet, to `out`. False, with nothing appended, if the
    /// limit leaves no room for its status or the link has used up its counter.
    pub fn send(&mut self, now: Time, outgoing: Outgoing<'_>, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        if self.cipher.as_ref().is_some_and(|cipher| !cipher.begin(out)) {
            return false;
        }
        packet::put_head(out, &self.receiver, self.missed(), outgoing.status);
        let used = out.len() - start + cipher::TAG_BYTES;
        let Some(room) = outgoing.limit.min(DATAGRAM_BYTES).checked_sub(used) else {
            out.truncate(start);
            return false;
        };
        if let Some((log, until)) = outgoing.log {
            for range in self.sender.pick(now, until, room) {
                packet::put_chunk(out, log, range);
            }
        }
        self.cipher.iter_mut().for_each(|cipher| cipher.seal(out, start));
        self.owes_ack = false;
        true
    }

    /// The share of the other end's datagrams that are being lost, in 256ths.
    fn missed(&self) -> u8 {
        self.cipher.as_ref().map_or(0, Cipher::loss)
    }
}
