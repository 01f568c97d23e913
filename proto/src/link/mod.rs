//! The link, which is one seat's connection to its room. The same code runs at both ends.
//!
//! Each end appends records to a [`Log`], and the link delivers that log to the other end whole and
//! in order. Over UDP, packets are encrypted, and bytes are repeated before any loss is reported,
//! so a lost datagram rarely costs a round trip. On a stream, packets are neither encrypted nor
//! repeated.

mod cipher;
mod congestion;
pub mod handshake;
mod header;
mod log;
mod packet;
mod receiver;
mod replay_window;
mod sender;

use std::time::Duration;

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

/// These limit how far past the last acknowledged byte each end may send.
const SERVER_MAX_UNACKED_BYTES: u64 = 512 * 1024;
const CLIENT_MAX_UNACKED_BYTES: u64 = 8 * 1024;
/// These limit how many received bytes each end holds until its owner takes them as records.
const CLIENT_BUFFER_BYTES: u64 = 1024 * 1024;
const SERVER_BUFFER_BYTES: u64 = 16 * 1024;

/// Why a datagram was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Dropped {
    /// The datagram was not sealed with this link's key, or was changed on the way.
    #[error("forged datagram")]
    Forged,
    /// The datagram has been received before, or is too old to tell.
    #[error("replayed datagram")]
    Replayed,
    /// The datagram is authentic, but its sender is over the rate limit.
    #[error("datagram over the rate")]
    OverRate,
    /// The datagram is authentic, but its content breaks the protocol.
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

/// What an authentic datagram held beside log bytes.
#[derive(Debug)]
pub struct Received<'a> {
    /// Whether this datagram has the highest counter so far. Only then are its status and its
    /// source address the current ones.
    pub newest: bool,
    /// An encoded `RoomStatus` or `SeatStatus`.
    pub status: &'a [u8],
}

/// What one datagram may carry.
#[derive(Clone, Copy)]
pub struct Outgoing<'a> {
    /// This end's log, and the offset up to which it may be sent. With `None`, the datagram carries
    /// only the acknowledgement and the status, as when a link is being ended.
    pub log: Option<(&'a Log, u64)>,
    /// An encoded `RoomStatus` or `SeatStatus`.
    pub status: &'a [u8],
    /// The most bytes that the datagram may have. It never has more than [`DATAGRAM_BYTES`].
    pub limit: usize,
}

/// One end of an established link.
pub struct Link {
    /// A link on a stream has no cipher, since TLS protects the stream where that is needed.
    cipher: Option<Cipher>,
    sender: Sender,
    receiver: Receiver,
    owes_ack: bool,
}

impl Link {
    /// Makes the client's end. With no keys, the link is on a stream.
    pub fn client(address: SeatAddress, keys: Option<&Keys>) -> Self {
        let cipher = keys.map(|keys| Cipher::client(address, keys));
        let receiver = Receiver::new(CLIENT_BUFFER_BYTES, ROOM_RECORD_BYTES);
        Self::new(cipher, CLIENT_MAX_UNACKED_BYTES, receiver)
    }

    /// Makes the room's end. With no keys, the link is on a stream.
    pub fn server(keys: Option<&Keys>) -> Self {
        let receiver = Receiver::new(SERVER_BUFFER_BYTES, SEAT_RECORD_BYTES);
        Self::new(keys.map(Cipher::server), SERVER_MAX_UNACKED_BYTES, receiver)
    }

    fn new(cipher: Option<Cipher>, max_unacked_bytes: u64, receiver: Receiver) -> Self {
        let mut link =
            Self { cipher, sender: Sender::new(max_unacked_bytes), receiver, owes_ack: false };
        if link.cipher.is_none() {
            link.move_to_stream();
        }
        link
    }

    /// Has a new link send this end's log from `offset` on, since the other end has the rest.
    pub fn send_from(&mut self, offset: u64) {
        self.sender.start_at(offset);
    }

    /// Has a new link expect the other end's log from `offset` on.
    pub fn receive_from(&mut self, offset: u64) {
        self.receiver.start_at(offset);
    }

    /// Continues the link on a new stream; it never returns to UDP. Bytes that have not been
    /// acknowledged are sent again.
    pub fn move_to_stream(&mut self) {
        self.cipher = None;
        self.sender.move_to_stream();
        self.receiver.move_to_stream();
        self.owes_ack = true;
    }

    /// Decrypts a datagram in place, and processes its acknowledgement and log bytes.
    ///
    /// `is_within_rate` is asked only about an authentic datagram, so that forged ones cannot use
    /// up the sender's rate.
    pub fn receive<'a>(
        &mut self,
        now: Time,
        datagram: &'a mut [u8],
        is_within_rate: impl FnOnce() -> bool,
    ) -> Result<Received<'a>, Dropped> {
        let (plain, newest) = self.cipher.as_mut().ok_or(Dropped::Replayed)?.open(datagram)?;
        if !is_within_rate() {
            return Err(Dropped::OverRate);
        }
        Ok(Received { newest, status: self.receive_packet(now, plain)? })
    }

    /// Processes the acknowledgement and log bytes of an unencrypted packet, and returns its
    /// status.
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

    /// Pulls this link's memory into the CPU's cache. A room calls it on all its links in a row, so
    /// that their cache misses overlap.
    #[inline]
    pub fn fetch(&self) {
        std::hint::black_box((self.inbound_loss(), self.owes_ack));
        self.sender.prefetch();
        self.receiver.prefetch();
    }

    /// Takes the next whole record of the other end's log.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<&[u8]>, TooLarge> {
        // Taking a record frees buffer space, and a sender that was held back has to hear of that.
        self.owes_ack |= self.receiver.is_holding_back();
        self.receiver.next_record()
    }

    /// The offset up to which this end has the other end's log, with no gap.
    #[inline]
    pub fn received(&self) -> u64 {
        self.receiver.contiguous()
    }

    /// The offset at which the last [record](Self::next_record) ended.
    #[inline]
    pub fn taken(&self) -> u64 {
        self.receiver.taken()
    }

    /// The offset up to which the other end has acknowledged this end's log.
    #[inline]
    pub fn acked(&self) -> u64 {
        self.sender.acked()
    }

    /// The offset up to which this end's log has been sent.
    #[inline]
    pub fn sent(&self) -> u64 {
        self.sender.sent()
    }

    /// The smoothed time from sending bytes to receiving their acknowledgement.
    #[inline]
    pub fn round_trip(&self) -> Duration {
        self.sender.round_trip()
    }

    /// The share of recent datagrams that were lost, in the worse direction.
    pub fn loss(&self) -> f32 {
        f32::from(self.sender.loss().max(self.inbound_loss())) / 256.0
    }

    /// Whether any new or lost log bytes before `until` can be sent now.
    pub fn has_backlog(&self, now: Time, until: u64) -> bool {
        self.sender.has_backlog(now, until)
    }

    /// Whether the next regular datagram would carry anything: a backlog, a repeat or an
    /// acknowledgement.
    pub fn has_data_to_send(&self, now: Time, until: u64) -> bool {
        self.owes_ack || self.has_backlog(now, until) || self.sender.has_repeats(now, until)
    }

    /// Appends one sealed datagram to `out`, or on a stream one packet. Returns false and appends
    /// nothing if the status does not fit the limit, or if the link has used up its counter.
    pub fn send(&mut self, now: Time, outgoing: Outgoing<'_>, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        if self.cipher.as_ref().is_some_and(|cipher| !cipher.begin(out)) {
            return false;
        }
        packet::put_header(out, &self.receiver, self.inbound_loss(), outgoing.status);
        let used = out.len() - start + cipher::TAG_BYTES;
        let Some(space) = outgoing.limit.min(DATAGRAM_BYTES).checked_sub(used) else {
            out.truncate(start);
            return false;
        };
        if let Some((log, until)) = outgoing.log {
            for range in self.sender.select_chunks(now, until, space) {
                packet::put_chunk(out, log, range);
            }
        }
        self.cipher.iter_mut().for_each(|cipher| cipher.seal(out, start));
        self.owes_ack = false;
        true
    }

    /// The share of the other end's datagrams that are being lost, in 256ths.
    fn inbound_loss(&self) -> u8 {
        self.cipher.as_ref().map_or(0, Cipher::loss)
    }
}
