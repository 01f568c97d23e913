//! The server's half of the handshake: what stands between a datagram or a stream and a seat.

use tickshard_proto::link::Kind;
use tickshard_proto::link::handshake::{Cookie, Hello, Signer};
use tickshard_proto::wire::{End, EndReason, SeatProof, SeatStatus};
use tickshard_proto::{SeatAddress, Secret, Time};

use super::Endpoint;
use super::endpoint::Claim;
use super::link::SeatLink;
use crate::base::stats::Dropped;
use crate::base::timing::{Bucket, Rate};
use crate::net::Route;
use crate::net::stream::StreamId;

/// New links to one seat.
const LINKS: Rate = Rate { per_s: 1, burst: 10 };

/// What a stream was sent to prove a seat with, and when.
#[derive(Clone, Copy)]
pub struct Challenge {
    pub random: Cookie,
    pub sent: Time,
}

/// What has come for a seat.
pub enum Arrival<'a> {
    /// A sealed one is decrypted in place.
    Datagram(Kind, Route, &'a mut [u8]),
    /// A new stream's answer to this challenge.
    Proof(StreamId, Challenge, &'a SeatProof),
    Packet(StreamId, &'a [u8]),
}

/// What came of it.
pub enum Heard {
    Nothing,
    NewLink,
    /// The present link's newest.
    Status(SeatStatus),
}

/// One seat's secret, and its present link.
pub struct Door {
    address: SeatAddress,
    secret: Secret,
    links: u64,
    /// When the present link was opened.
    opened: Time,
    new_links: Bucket,
    pub link: Option<Box<SeatLink>>,
    /// The last link that was replaced or refused. It is kept to say so again.
    dismissed: Option<Box<SeatLink>>,
}

impl Door {
    pub fn new(address: SeatAddress, secret: Secret) -> Self {
        Self {
            address,
            secret,
            links: 0,
            opened: Time::ZERO,
            new_links: Bucket::default(),
            link: None,
            dismissed: None,
        }
    }

    /// Of a new link's game version, `admit` gives the seat's earlier inputs, or a refusal.
    pub fn receive(
        &mut self,
        now: Time,
        arrival: Arrival<'_>,
        admit: impl FnOnce(&str) -> Result<u64, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Heard, Dropped> {
        match arrival {
            Arrival::Datagram(Kind::Hello, route, datagram) => {
                self.hello(now, route, datagram, endpoint).map(|()| Heard::Nothing)
            }
            Arrival::Datagram(Kind::Echo, route, datagram) => {
                self.echo(now, route, datagram, admit, endpoint)
            }
            Arrival::Datagram(Kind::Sealed, route, datagram) => {
                if let Some(link) = self.dismissed(route) {
                    return link.receive(now, route, datagram, endpoint).map(|_| Heard::Nothing);
                }
                let link = self.link.as_mut().ok_or(Dropped::Forged)?;
                let status = link.receive(now, route, datagram, endpoint)?;
                Ok(status.filter(|_| !link.is_ended()).map_or(Heard::Nothing, Heard::Status))
            }
            Arrival::Datagram(Kind::Cookie | Kind::Refusal, ..) => Err(Dropped::Malformed),
            Arrival::Proof(stream, challenge, proof) => {
                self.proof(now, (stream, challenge, proof), admit, endpoint)
            }
            Arrival::Packet(stream, packet) => match &mut self.link {
                Some(link) if link.stream() == Some(stream) && !link.is_ended() => {
                    link.receive_packet(now, packet, endpoint).map(Heard::Status)
                }
                // That stream is about to be closed.
                _ => Ok(Heard::Nothing),
            },
        }
    }

    pub fn end_link(&mut self, now: Time, end: End, endpoint: &mut Endpoint) {
        if let Some(link) = &mut self.link {
            link.end(now, end, endpoint);
        }
    }

    /// Answers a signed hello with a cookie, and remembers nothing.
    fn hello(
        &self,
        now: Time,
        route: Route,
        datagram: &[u8],
        endpoint: &mut Endpoint,
    ) -> Result<(), Dropped> {
        let Hello { random, .. } = Hello::read(datagram).ok_or(Dropped::Malformed)?;
        let signer = Signer::new(&self.secret);
        if !signer.has_signed(datagram) {
            return Err(Dropped::Forged);
        }
        let claim =
            Claim { address: self.address, links: self.links, peer: route.peer, random: &random };
        let cookie = endpoint.cookie(now, &claim);
        endpoint.datagrams.push(route, |out| signer.put_cookie(&random, &cookie, out));
        Ok(())
    }

    /// Opens a link for a good echo. A copy of the echo changes nothing.
    fn echo(
        &mut self,
        now: Time,
        route: Route,
        datagram: &[u8],
        admit: impl FnOnce(&str) -> Result<u64, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Heard, Dropped> {
        let signer = Signer::new(&self.secret);
        let (random, cookie, game_version) = signer.read_signed(datagram).ok_or(Dropped::Forged)?;
        if let Some(link) = self.named(&cookie) {
            link.repeat_end(now, endpoint);
            return Ok(Heard::Nothing);
        }
        let claim =
            Claim { address: self.address, links: self.links, peer: route.peer, random: &random };
        if !endpoint.made_cookie(now, &claim, &cookie) {
            return Err(Dropped::Replayed);
        }
        if !self.new_links.take(now, LINKS, 1) {
            return Err(Dropped::RateLimited);
        }
        let link = SeatLink::over_udp(now, &signer.keys(&random, &cookie), cookie, route);
        Ok(self.open(now, link, admit(game_version), endpoint))
    }

    /// Opens a link on a stream that proves the seat, or moves the link that it names there.
    fn proof(
        &mut self,
        now: Time,
        (stream, challenge, proof): (StreamId, Challenge, &SeatProof),
        admit: impl FnOnce(&str) -> Result<u64, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Heard, Dropped> {
        if !Signer::new(&self.secret).has_proved(&challenge.random, &proof.mac) {
            return Err(Dropped::Forged);
        }
        if !self.new_links.take(now, LINKS, 1) {
            return Err(Dropped::RateLimited);
        }
        if let Some(link) = self.named(&proof.link) {
            link.move_to(now, stream, endpoint);
            return Ok(Heard::Nothing);
        }
        // A new link spoils the challenges before it, as it does the cookies. Else a proof that was held
        // up would end the link that its own client, or the next process, has made since.
        if proof.link.is_empty() && challenge.sent < self.opened {
            return Err(Dropped::Replayed);
        }
        let admitted = admit(&proof.game_version);
        let admitted =
            admitted.and_then(|it| if proof.link.is_empty() { Ok(it) } else { Err(replaced()) });
        Ok(self.open(now, SeatLink::on_stream(now, challenge.random, stream), admitted, endpoint))
    }

    /// Makes `link` the seat's, and ends the one before; or with a refusal, ends the new one and leaves that alone.
    fn open(
        &mut self,
        now: Time,
        mut link: SeatLink,
        admitted: Result<u64, End>,
        endpoint: &mut Endpoint,
    ) -> Heard {
        self.links += 1;
        let (dismissed, end, heard) = match admitted {
            Err(end) => (Some(Box::new(link)), end, Heard::Nothing),
            Ok(earlier_inputs) => {
                (link.earlier_inputs, self.opened) = (earlier_inputs, now);
                (self.link.replace(Box::new(link)), replaced(), Heard::NewLink)
            }
        };
        if let Some(link) = dismissed {
            self.dismissed.insert(link).end(now, end, endpoint);
        }
        heard
    }

    fn named(&mut self, cookie: &[u8]) -> Option<&mut Box<SeatLink>> {
        self.link.iter_mut().chain(&mut self.dismissed).find(|it| it.cookie == cookie)
    }

    /// The dismissed link, if a sealed datagram by this route can only be meant for it.
    fn dismissed(&mut self, route: Route) -> Option<&mut SeatLink> {
        let taken = self.link.as_ref().is_some_and(|link| link.route() == Some(route));
        self.dismissed.as_deref_mut().filter(|link| link.route() == Some(route) && !taken)
    }

    pub fn drop_links(&mut self) {
        (self.link, self.dismissed) = (None, None);
    }
}

fn replaced() -> End {
    End::new(EndReason::Replaced, "the seat was joined again")
}
