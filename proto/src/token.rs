//! The seat token, which holds all that a client needs to find its room and to prove that the seat
//! is its own.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use prost::Message;

use crate::{RoomId, SeatId, wire};

/// The key that a seat's client and its room share. `Debug` does not print it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Secret(pub [u8; 32]);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Where a seat is within a server. Every datagram from a client carries this unencrypted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[allow(missing_docs)]
pub struct SeatAddress {
    pub shard: u8,
    pub room: RoomId,
    pub seat: SeatId,
}

/// A decoded seat token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SeatToken {
    /// The server's host name or IP address, and its port.
    pub server: String,
    pub address: SeatAddress,
    pub secret: Secret,
    /// The hosts to ask for the room if `server` does not answer.
    pub other_hosts: Vec<String>,
}

/// The text is not a seat token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadToken;

impl SeatToken {
    /// Returns the text that the backend hands to the player.
    pub fn encode(&self) -> String {
        let token = wire::SeatToken {
            address: self.server.clone(),
            shard: self.address.shard.into(),
            room: self.address.room.0,
            seat: self.address.seat.0.into(),
            secret: self.secret.0.to_vec().into(),
            other_hosts: self.other_hosts.clone(),
        };
        BASE64_URL_SAFE_NO_PAD.encode(token.encode_to_vec())
    }
}

impl FromStr for SeatToken {
    type Err = BadToken;

    fn from_str(text: &str) -> Result<Self, BadToken> {
        let decode = || {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(text.trim()).ok()?;
            let token = wire::SeatToken::decode(&*bytes).ok()?;
            let address = SeatAddress {
                shard: token.shard.try_into().ok()?,
                room: RoomId(token.room),
                seat: SeatId(token.seat.try_into().ok()?),
            };
            let secret = Secret((*token.secret).try_into().ok()?);
            Some(Self { server: token.address, address, secret, other_hosts: token.other_hosts })
        };
        decode().ok_or(BadToken)
    }
}
