//! The client's half of a link's UDP handshake, which lasts until the room's first sealed datagram.

use std::time::Duration;

use ring::hmac;
use tickshard_proto::link::Keys;
use tickshard_proto::link::handshake::{self, Cookie, Random, Refusal, Signer};
use tickshard_proto::wire::{End, EndReason, LinkResume, Relocation};
use tickshard_proto::{Secret, VERSION};

use super::hosts::Hosts;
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

/// What a server has said to a hello.
pub(super) enum Answer {
    /// The room will answer on a link with these keys.
    Cookie(Cookie, Keys),
    Redirect(Relocation),
}

pub(super) struct Handshake {
    /// This is `None` for a client that has yet to hear its room.
    pub resume: Option<LinkResume>,
    signer: Signer,
    random: Random,
    began: Time,
    next_send: Time,
    /// The cookie that is being echoed, and when it arrived.
    cookie: Option<(Cookie, Time)>,
    refusal: Option<(Refusal, Time)>,
}

impl Handshake {
    pub fn new(now: Time, secret: &Secret, random: Random) -> Self {
        let (signer, (resume, cookie, refusal)) = (Signer::new(secret), Default::default());
        Self { resume, signer, random, began: now, next_send: now, cookie, refusal }
    }

    /// Begins again with a hello. That needs a new random, or a late copy of an old cookie would
    /// pass for its answer.
    pub fn restart(&mut self, now: Time) {
        let next = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.random), &[]);
        self.random.copy_from_slice(&next.as_ref()[..size_of::<Random>()]);
        (self.cookie, self.refusal, self.next_send) = (None, None, now);
    }

    /// Takes a cookie, a redirect or a refusal.
    pub fn receive(&mut self, now: Time, datagram: &[u8]) -> Option<Answer> {
        if self.cookie.is_some() {
            return None;
        } else if let Some(refusal) = handshake::read_refusal(datagram, &self.random) {
            self.refusal.get_or_insert((refusal, now));
            return None;
        } else if let Some(relocation) = self.signer.read_redirect(datagram, &self.random) {
            return Some(Answer::Redirect(relocation));
        }
        let signed = self.signer.read_signed(datagram);
        let (_, cookie, _) = signed.filter(|(random, ..)| *random == self.random)?;
        (self.cookie, self.refusal, self.next_send) = (Some((cookie, now)), None, now);
        Some(Answer::Cookie(cookie, self.signer.keys(&self.random, &cookie)))
    }

    /// Answers a stream's challenge.
    pub fn prove(&self, challenge: &[u8]) -> Vec<u8> {
        self.signer.prove(challenge)
    }

    pub fn is_unanswered(&self) -> bool {
        self.cookie.is_none() && self.refusal.is_none()
    }

    /// Appends the hello, or the echo or the resume, if one is due.
    pub fn transmit(&mut self, now: Time, hosts: &Hosts, version: &str, out: &mut Vec<u8>) -> bool {
        if now < self.next_send {
            return false;
        }
        if self.cookie.is_some_and(|(_, arrived)| now - arrived > ECHO_TIMEOUT) {
            self.restart(now);
        }
        self.next_send = now + RETRY_INTERVAL;
        let (Self { signer, random, .. }, address) = (&*self, hosts.address);
        match (&self.cookie, &self.resume) {
            (None, _) => signer.put_hello(address, random, hosts.revision(), out),
            (Some((cookie, _)), None) => signer.put_echo(address, random, cookie, version, out),
            (Some((cookie, _)), Some(resume)) => {
                signer.put_resume(address, (random, cookie), resume, out)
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
            None => (self.resume.is_none() && now - self.began > HANDSHAKE_TIMEOUT)
                .then(|| End::new(EndReason::TimedOut, "the server did not answer in 15 s")),
        }
    }
}
