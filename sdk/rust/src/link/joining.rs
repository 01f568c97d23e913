//! The client's half of the handshake, up to the room's first sealed datagram.

use std::time::Duration;

use ring::hmac;
use tickshard_proto::link::Link;
use tickshard_proto::link::handshake::{self, Cookie, Random, Refusal, Signer};
use tickshard_proto::wire::{End, EndReason};
use tickshard_proto::{SeatAddress, SeatToken, VERSION};

use crate::Time;

const RETRY: Duration = Duration::from_millis(100);
/// A cookie goes stale, or another client's handshake spoils it. Then the hello is sent again.
const ECHO_PATIENCE: Duration = Duration::from_secs(3);
/// A refusal is not signed, and a hello can overtake its room's creation, so it counts only if it lasts.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(1);
const GIVE_UP: Duration = Duration::from_secs(15);

pub(super) struct Joining {
    address: SeatAddress,
    signer: Signer,

    random: Random,
    began: Time,
    next_send: Time,
    /// The cookie being echoed, and when it came.
    cookie: Option<(Cookie, Time)>,
    refusal: Option<(Refusal, Time)>,
}

impl Joining {
    pub fn new(now: Time, token: &SeatToken, random: Random) -> Self {
        let (address, signer) = (token.address, Signer::new(&token.secret));
        Self { address, signer, random, began: now, next_send: now, cookie: None, refusal: None }
    }

    /// Takes a cookie or a refusal. A cookie gives the link on which the room will answer.
    pub fn receive(&mut self, now: Time, datagram: &[u8]) -> Option<(Link, Cookie)> {
        if self.cookie.is_some() {
            return None;
        }
        if let Some(refusal) = handshake::read_refusal(datagram, &self.random) {
            self.refusal.get_or_insert((refusal, now));
            return None;
        }
        let (_, cookie, _) = self.signer.read_signed(datagram).filter(|it| it.0 == self.random)?;
        (self.cookie, self.refusal, self.next_send) = (Some((cookie, now)), None, now);
        Some((Link::client(self.address, Some(&self.signer.keys(&self.random, &cookie))), cookie))
    }

    pub fn is_answered(&self) -> bool {
        self.cookie.is_some() || self.refusal.is_some()
    }

    /// Appends the hello or the echo, if one is due.
    pub fn transmit(&mut self, now: Time, game_version: &str, out: &mut Vec<u8>) -> bool {
        if now < self.next_send {
            return false;
        }
        self.next_send = now + RETRY;
        if self.cookie.take_if(|(_, came)| now - *came > ECHO_PATIENCE).is_some() {
            // A new random, so that a late copy of the old cookie is not taken for the answer.
            let next = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.random), &[]);
            self.random.copy_from_slice(&next.as_ref()[..size_of::<Random>()]);
        }
        match &self.cookie {
            None => self.signer.put_hello(self.address, &self.random, out),
            Some((cookie, _)) => {
                self.signer.put_echo(self.address, &self.random, cookie, game_version, out)
            }
        }
        true
    }

    /// Why there is no point in going on, if so.
    pub fn failure(&self, now: Time) -> Option<End> {
        match self.refusal.filter(|(_, came)| now - *came >= REFUSAL_PATIENCE) {
            Some((Refusal::BadToken, _)) => Some(End::new(
                EndReason::BadToken,
                "the server has no such seat: the token is wrong, or its room is long over",
            )),
            Some((Refusal::Version(newest), _)) => Some(End::new(
                EndReason::UnsupportedVersion,
                format!("this client speaks protocol version {VERSION}, and the server {newest}"),
            )),
            None => (now - self.began > GIVE_UP)
                .then(|| End::new(EndReason::TimedOut, "the server did not answer in 15 s")),
        }
    }
}
