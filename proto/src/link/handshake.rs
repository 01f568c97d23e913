//! The datagrams of a link's handshake: the client's hello, the server's cookie and the client's
//! echo. Each is signed with the seat's secret.
//!
//! Only the server knows what a cookie holds. The client treats it as the server's nonce.

use prost::Message;
use ring::hmac;

use super::header::{CLIENT_HEADER_BYTES, put_client_header};
use super::{Keys, Kind};
use crate::limits::GAME_VERSION_BYTES;
use crate::pack::Reader;
use crate::wire::{LinkResume, Relocation};
use crate::{SeatAddress, Secret, VERSION};

/// A hello is padded to this size, so that no answer is larger than it. A hello with a forged
/// source address therefore amplifies nothing.
pub const HELLO_BYTES: usize = 128;
const MAC_BYTES: usize = 32;
const PROOF_LABEL: &[u8] = b"tickshard 1 stream";

/// The client's nonce, which is new for each handshake.
pub type Random = [u8; 16];
/// The server's nonce, which also identifies the link that it opens. On a stream, the challenge
/// takes its place.
pub type Cookie = [u8; 32];

/// Why a server turns a hello down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// There is no such seat, or the hello is not signed with its secret.
    BadToken,
    /// The server does not speak the hello's version. The number is the newest that it speaks.
    Version(u8),
}

/// The content of a hello whose signature has not been checked. Its layout is the same in every
/// version, so that a server can refuse a version that it does not know.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Hello {
    pub version: u8,
    pub random: Random,
    /// See [`REVISION`](crate::REVISION).
    pub revision: u8,
}

impl Hello {
    /// Returns `None` unless the datagram has its full padding.
    pub fn read(datagram: &[u8]) -> Option<Self> {
        let mut reader = Reader(datagram.get(CLIENT_HEADER_BYTES..HELLO_BYTES)?);
        Some(Self { version: reader.byte()?, random: reader.array()?, revision: reader.byte()? })
    }

    /// Appends a refusal. The server may have no secret to sign it with, so it repeats the hello's
    /// random, which an attacker off the path does not know.
    pub fn refuse(&self, refusal: Refusal, out: &mut Vec<u8>) {
        out.push(Kind::Refusal as u8);
        out.extend(self.random);
        out.extend(match refusal {
            Refusal::BadToken => [1, VERSION],
            Refusal::Version(newest) => [2, newest],
        });
    }
}

/// Reads the refusal in `datagram`, if it answers the hello that had `random`.
pub fn read_refusal(datagram: &[u8], random: &Random) -> Option<Refusal> {
    match datagram.strip_prefix(&[Kind::Refusal as u8])?.strip_prefix(random)? {
        [1, ..] => Some(Refusal::BadToken),
        [2, newest, ..] => Some(Refusal::Version(*newest)),
        _ => None,
    }
}

/// Names the client whose first link this cookie or challenge has opened.
pub fn client_id(cookie: &[u8]) -> u64 {
    cookie.first_chunk().map_or(0, |first| u64::from_le_bytes(*first))
}

/// The end of a datagram's tag or signature, which nobody off its path can guess.
pub type Trailer = [u8; 8];

/// Appends the answer to a `datagram` that the server has no link for. It is the shorter of the two.
pub fn put_reset(datagram: &[u8], out: &mut Vec<u8>) {
    out.push(Kind::Reset as u8);
    out.extend(datagram.last_chunk::<{ size_of::<Trailer>() }>().into_iter().flatten());
}

/// Returns the trailer of the datagram that a reset answers.
pub fn read_reset(datagram: &[u8]) -> Option<Trailer> {
    datagram.strip_prefix(&[Kind::Reset as u8])?.try_into().ok()
}

/// Signs and checks the messages of a handshake with one seat's secret.
pub struct Signer(hmac::Key);

impl Signer {
    /// Prepares `secret` for use.
    pub fn new(secret: &Secret) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &secret.0))
    }

    /// Appends a hello.
    pub fn put_hello(
        &self,
        address: SeatAddress,
        random: &Random,
        revision: u8,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        put_client_header(out, Kind::Hello, address);
        out.push(VERSION);
        out.extend(random);
        out.push(revision);
        out.resize(start + HELLO_BYTES - MAC_BYTES, 0);
        self.sign(out, start);
    }

    /// Appends the answer to a hello.
    pub fn put_cookie(&self, random: &Random, cookie: &Cookie, out: &mut Vec<u8>) {
        let start = out.len();
        out.push(Kind::Cookie as u8);
        out.extend(random.iter().chain(cookie));
        self.sign(out, start);
    }

    /// Appends an echo, which names the version of the game that the client runs.
    pub fn put_echo(
        &self,
        address: SeatAddress,
        random: &Random,
        cookie: &Cookie,
        game_version: &str,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        put_client_header(out, Kind::Echo, address);
        out.extend(random.iter().chain(cookie).chain(game_version.as_bytes()));
        self.sign(out, start);
    }

    /// Appends what a client that has had a link sends in place of an echo.
    pub fn put_resume(
        &self,
        address: SeatAddress,
        (random, cookie): (&Random, &Cookie),
        resume: &LinkResume,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        put_client_header(out, Kind::Resume, address);
        out.extend(random.iter().chain(cookie).chain(&resume.encode_to_vec()));
        self.sign(out, start);
    }

    /// Reads a resume, if its signature is valid.
    pub fn read_resume(&self, datagram: &[u8]) -> Option<(Random, Cookie, LinkResume)> {
        let mut reader = self.signed_body(datagram, Kind::Resume, CLIENT_HEADER_BYTES)?;
        Some((reader.array()?, reader.array()?, LinkResume::decode(reader.0).ok()?))
    }

    /// Appends the answer to a hello for a room that is elsewhere.
    pub fn put_redirect(&self, random: &Random, to: &Relocation, out: &mut Vec<u8>) {
        let start = out.len();
        out.push(Kind::Redirect as u8);
        out.extend(random.iter().chain(&to.encode_to_vec()));
        self.sign(out, start);
    }

    /// Reads a redirect, if its signature is valid and it answers the hello that had `random`.
    pub fn read_redirect(&self, datagram: &[u8], random: &Random) -> Option<Relocation> {
        let reader = self.signed_body(datagram, Kind::Redirect, 1)?;
        Relocation::decode(reader.0.strip_prefix(random)?).ok()
    }

    /// Whether `datagram` ends with a valid signature of the bytes before it.
    pub fn has_signed(&self, datagram: &[u8]) -> bool {
        let signed = datagram.split_last_chunk::<MAC_BYTES>();
        signed.is_some_and(|(body, mac)| hmac::verify(&self.0, body, mac).is_ok())
    }

    /// Reads a cookie or an echo, if its signature is valid. Returns the client's random, the
    /// cookie and the game's version, which only an echo has.
    pub fn read_signed<'a>(&self, datagram: &'a [u8]) -> Option<(Random, Cookie, &'a str)> {
        let cookie = self.signed_body(datagram, Kind::Cookie, 1);
        let mut reader =
            cookie.or_else(|| self.signed_body(datagram, Kind::Echo, CLIENT_HEADER_BYTES))?;
        let (random, cookie) = (reader.array()?, reader.array()?);
        let version = str::from_utf8(reader.0).ok();
        Some((random, cookie, version.filter(|text| text.len() <= GAME_VERSION_BYTES)?))
    }

    /// Derives the keys of the link that this random and this cookie open. No datagram begins with
    /// one of the labels, so no signature that was sent on the wire can equal a key.
    pub fn keys(&self, random: &Random, cookie: &Cookie) -> Keys {
        let derive = |label: &[u8]| {
            let tag = hmac::sign(&self.0, &[label, random, cookie].concat());
            tag.as_ref().try_into().expect("SHA-256 gives 32 bytes")
        };
        Keys { up: derive(b"tickshard 1 up"), down: derive(b"tickshard 1 down") }
    }

    /// Answers a stream's challenge. The result is the `mac` of a `SeatProof`.
    pub fn prove(&self, challenge: &[u8]) -> Vec<u8> {
        hmac::sign(&self.0, &[PROOF_LABEL, challenge].concat()).as_ref().into()
    }

    /// Whether `mac` is the answer that [`prove`](Self::prove) gives to `challenge`.
    pub fn has_proved(&self, challenge: &[u8], mac: &[u8]) -> bool {
        hmac::verify(&self.0, &[PROOF_LABEL, challenge].concat(), mac).is_ok()
    }

    /// What lies between the `header` and the signature, if the datagram is of this kind and signed.
    fn signed_body<'a>(&self, datagram: &'a [u8], kind: Kind, header: usize) -> Option<Reader<'a>> {
        let body = datagram.get(header..datagram.len().checked_sub(MAC_BYTES)?)?;
        (Kind::of(datagram) == Some(kind) && self.has_signed(datagram)).then_some(Reader(body))
    }

    fn sign(&self, out: &mut Vec<u8>, start: usize) {
        let mac = hmac::sign(&self.0, &out[start..]);
        out.extend_from_slice(mac.as_ref());
    }
}
