//! The cookies of the UDP handshake. A client that echoes one has shown that it receives at its
//! address, and the server has had to remember nothing in between.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ring::hmac;
use tickshard_proto::link::handshake::{Cookie, Random};
use tickshard_proto::{REVISION, SeatAddress, Time};

/// A cookie is good in the period in which it was made, and in the next.
const PERIOD: Duration = Duration::from_secs(5);

/// Everything that a cookie vouches for.
#[derive(Clone, Copy)]
pub struct CookieSubject<'a> {
    pub address: SeatAddress,
    /// How many links the token has had, so that each new link voids all earlier cookies.
    pub generation: u64,
    pub peer: SocketAddr,
    pub random: &'a Random,
}

pub struct CookieKey(hmac::Key);

impl CookieKey {
    pub fn new(key: [u8; 32]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &key))
    }

    /// The cookie also carries the `revision` of the hello to the echo, which has no place for it.
    pub fn sign(&self, now: Time, subject: CookieSubject<'_>, revision: u8) -> Cookie {
        let tag = hmac::sign(&self.0, &signed_bytes(period(now), subject, revision.min(REVISION)));
        tag.as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }

    /// Returns the revision that a good cookie was signed for.
    pub fn verify(&self, now: Time, subject: CookieSubject<'_>, cookie: &Cookie) -> Option<u8> {
        (0..=REVISION).rfind(|&revision| {
            let signed = |made| signed_bytes(made, subject, revision);
            (period(now).saturating_sub(1)..=period(now))
                .rev()
                .any(|made| hmac::verify(&self.0, &signed(made), cookie).is_ok())
        })
    }
}

fn period(now: Time) -> u64 {
    (now - Time::ZERO).as_secs() / PERIOD.as_secs()
}

fn signed_bytes(period: u64, subject: CookieSubject<'_>, revision: u8) -> Vec<u8> {
    let ip = match subject.peer.ip() {
        IpAddr::V4(ip) => ip.to_ipv6_mapped(),
        IpAddr::V6(ip) => ip,
    };
    [
        &period.to_le_bytes()[..],
        &subject.address.room.0.to_le_bytes(),
        &subject.address.seat.0.to_le_bytes(),
        &subject.generation.to_le_bytes(),
        &ip.octets(),
        &subject.peer.port().to_le_bytes(),
        subject.random,
        &[revision],
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use tickshard_proto::{RoomId, SeatId};

    use super::*;

    #[test]
    fn a_cookie_is_good_for_one_peer_one_generation_and_two_periods() {
        let key = CookieKey::new([1; 32]);
        let subject = CookieSubject {
            address: SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) },
            generation: 0,
            peer: ([192, 0, 2, 1], 1000).into(),
            random: &Random::default(),
        };
        let cookie = key.sign(Time::ZERO, subject, 0);
        let is_good = |after, subject| key.verify(Time::ZERO + after, subject, &cookie) == Some(0);
        assert!(is_good(PERIOD, subject));
        assert!(!is_good(2 * PERIOD, subject));
        assert!(!is_good(PERIOD, CookieSubject { generation: 1, ..subject }));
        assert!(!is_good(PERIOD, CookieSubject { peer: ([192, 0, 2, 1], 1001).into(), ..subject }));
    }
}
