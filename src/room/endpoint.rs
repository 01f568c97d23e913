//! What the rooms of one shard share: the key of its cookies, and all that they put out.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ahash::AHashSet;
use ring::hmac;
use tickshard_proto::link::handshake::{Cookie, Random};
use tickshard_proto::{SeatAddress, SeatId, Time};

use super::ToReplays;
use super::link::Role;
use crate::base::entropy::Entropy;
use crate::base::timing::{Bucket, Rate};
use crate::net::Datagrams;
use crate::net::stream::StreamId;
use crate::rules::Stopwatch;

/// A cookie is good in the period in which it was made, and in the next.
const COOKIE_PERIOD: Duration = Duration::from_secs(5);
/// Datagrams for all who are catching up, beyond what each is sure of: together an eighth of a core or so.
const REJOINING: Rate = Rate { per_s: 20_000, burst: 700 };
const WATCHING: Rate = Rate { per_s: 10_000, burst: 350 };
/// With this many requests waiting for their channel, the replays are given only what cannot wait.
const REPLAYS_BACKLOG: usize = 256;

/// Something in a room that its shard has to pass on.
pub enum News {
    MalformedRecord,
    Desync(String),
    ReplayLost(String),
    RulesPanicked(String),
    RulesOverran(String),
    Left(SeatId),
    /// Nobody is told of it until the room hears whether it is stored.
    Result(Box<super::RoomResult>),
    Ended,
}

/// All that a cookie vouches for.
pub struct Claim<'a> {
    pub address: SeatAddress,
    /// How many links the seat has had. Each new one spoils the cookies made before it.
    pub links: u64,
    pub peer: SocketAddr,
    pub random: &'a Random,
}

pub struct Endpoint {
    pub datagrams: Datagrams,
    /// For the links that are on streams.
    pub packets: Datagrams<StreamId>,
    /// To be closed after their packets.
    pub spent_streams: Vec<StreamId>,
    /// Their sockets are full, so their links wait, and what they then send is fresh.
    pub full_streams: AHashSet<StreamId>,
    pub replays: VecDeque<ToReplays>,
    /// Of the room that was run last.
    pub news: Vec<News>,
    /// Kept only for its capacity.
    pub status: Vec<u8>,
    pub entropy: Entropy,
    pub stopwatch: Stopwatch,
    rejoining: Bucket,
    watching: Bucket,
    cookie_key: hmac::Key,
}

impl Endpoint {
    pub fn new(mut entropy: Entropy, stopwatch: Stopwatch) -> Self {
        let cookie_key = hmac::Key::new(hmac::HMAC_SHA256, &entropy.bytes::<32>());
        let (datagrams, replays, news, status, rejoining, watching) = Default::default();
        Self {
            datagrams,
            packets: Datagrams::default(),
            spent_streams: Vec::new(),
            full_streams: AHashSet::new(),
            replays,
            news,
            status,
            entropy,
            stopwatch,
            rejoining,
            watching,
            cookie_key,
        }
    }

    pub fn replays_are_behind(&self) -> bool {
        self.replays.len() >= REPLAYS_BACKLOG
    }

    /// Whether the shard can spare one more datagram for a catch-up.
    pub fn spare_datagram(&mut self, now: Time, role: Role) -> bool {
        match role {
            Role::Watching => self.watching.take(now, WATCHING, 1),
            _ => self.rejoining.take(now, REJOINING, 1),
        }
    }

    pub fn cookie(&self, now: Time, claim: &Claim<'_>) -> Cookie {
        let tag = hmac::sign(&self.cookie_key, &cookie_text(period(now), claim));
        tag.as_ref().try_into().expect("SHA-256 gives 32 bytes")
    }

    pub fn made_cookie(&self, now: Time, claim: &Claim<'_>, cookie: &Cookie) -> bool {
        (period(now).saturating_sub(1)..=period(now))
            .any(|made| hmac::verify(&self.cookie_key, &cookie_text(made, claim), cookie).is_ok())
    }
}

fn period(now: Time) -> u64 {
    (now - Time::ZERO).as_secs() / COOKIE_PERIOD.as_secs()
}

fn cookie_text(period: u64, claim: &Claim<'_>) -> Vec<u8> {
    let ip = match claim.peer.ip() {
        IpAddr::V4(ip) => ip.to_ipv6_mapped(),
        IpAddr::V6(ip) => ip,
    };
    [
        &period.to_le_bytes()[..],
        &claim.address.room.0.to_le_bytes(),
        &claim.address.seat.0.to_le_bytes(),
        &claim.links.to_le_bytes(),
        &ip.octets(),
        &claim.peer.port().to_le_bytes(),
        claim.random,
    ]
    .concat()
}
