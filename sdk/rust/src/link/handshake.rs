//! The client's half of a link's UDP handshake, which lasts until the room's first sealed datagram.

use std::time::Duration;

use ring::hmac;
use tickshard_proto::link::Link;
use tickshard_proto::link::handshake::{self, Cookie, Random, Refusal, Signer};
use tickshard_proto::wire::{End, EndReason};
use tickshard_proto::{REVISION, SeatAddress, SeatToken, VERSION};

use crate::Time;

const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// An echo that has no answer for this long is given up, and the handshake restarts with a hello.
/// The cookie may have expired, or another client's handshake for the seat may have made it
/// invalid.
const ECHO_TIMEOUT: Duration = Duration::from_secs(3);
/// A refusal counts only if no cookie follows within this time. It is not signed, and a hello can
/// reach the shard before its room does.
const REFUSAL_GRACE: Duration = Duration::from_secs(1);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Handshake {
    address: SeatAddress,
    signer: Signer,
    random: Random,
    began: Time,
    next_send: Time,
    /// The cookie that is being echoed, and when it arrived.
    cookie: Option<(Cookie, Time)>,
    refusal: Option<(Refusal, Time)>,
}

impl Handshake {
    pub fn new(now: Time, token: &SeatToken, random: Random) -> Self {
        let (address, signer) = (token.address, Signer::new(&token.secret));
        Self { address, signer, random, began: now, next_send: now, cookie: None, refusal: None }
    }

    /// Takes a cookie or a refusal. For a cookie, it returns the link on which the room will
    /// answer.
    pub fn receive(&mut self, now: Time, datagram: &[u8]) -> Option<(Link, Cookie)> {
        if self.cookie.is_some() {
            return None;
        }
        if let Some(refusal) = handshake::read_refusal(datagram, &self.random) {
            self.refusal.get_or_insert((refusal, now));
            return None;
        }
        let signed = self.signer.read_signed(datagram);
        let (_, cookie, _) = signed.filter(|(random, ..)| *random == self.random)?;
        (self.cookie, self.refusal, self.next_send) = (Some((cookie, now)), None, now);
        Some((Link::client(self.address, Some(&self.signer.keys(&self.random, &cookie))), cookie))
    }

    pub fn is_unanswered(&self) -> bool {
        self.cookie.is_none() && self.refusal.is_none()
    }

    /// Appends the hello or the echo, if one is due.
    pub fn transmit(&mut self, now: Time, game_version: &str, out: &mut Vec<u8>) -> bool {
        if now < self.next_send {
            return false;
        }
        self.next_send = now + RETRY_INTERVAL;
        if self.cookie.take_if(|(_, arrived)| now - *arrived > ECHO_TIMEOUT).is_some() {
            // The new hello needs a new random, or a late copy of the old cookie would pass for its
            // answer.
            let next = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.random), &[]);
            self.random.copy_from_slice(&next.as_ref()[..size_of::<Random>()]);
        }
        match &self.cookie {
            None => self.signer.put_hello(self.address, &self.random, REVISION, out),
            Some((cookie, _)) => {
                self.signer.put_echo(self.address, &self.random, cookie, game_version, out)
            }
        }
        true
    }

    /// Why the handshake has failed, if it has.
    pub fn failure(&self, now: Time) -> Option<End> {
        match self.refusal.filter(|(_, arrived)| now - *arrived >= REFUSAL_GRACE) {
            Some((Refusal::BadToken, _)) => Some(End::new(
                EndReason::BadToken,
                "the server has no such seat: the token is wrong, or its room is long over",
            )),
            Some((Refusal::Version(newest), _)) => Some(End::new(
                EndReason::UnsupportedVersion,
                format!("this client speaks protocol version {VERSION}, and the server {newest}"),
            )),
            None => (now - self.began > HANDSHAKE_TIMEOUT)
                .then(|| End::new(EndReason::TimedOut, "the server did not answer in 15 s")),
        }
    }
}
