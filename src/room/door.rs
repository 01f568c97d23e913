//! The server's half of the handshake: what stands between a datagram and a seat.

use tickshard_proto::link::Kind;
use tickshard_proto::link::handshake::{Hello, Signer};
use tickshard_proto::wire::{End, EndReason, SeatStatus};
use tickshard_proto::{SeatAddress, Secret, Time};

use super::endpoint::Claim;
use super::link::SeatLink;
use super::{Dropped, Endpoint, Route};
use crate::timing::{Bucket, Rate};

/// New links to one seat.
const LINKS: Rate = Rate { per_s: 1, burst: 10 };

/// What came of a datagram.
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
            new_links: Bucket::default(),
            link: None,
            dismissed: None,
        }
    }

    /// Takes a datagram of this `kind`. Of a new link's game version, `admit` gives the seat's earlier
    /// inputs, or a refusal.
    pub fn receive(
        &mut self,
        now: Time,
        (kind, route): (Kind, Route),
        datagram: &mut [u8],
        admit: impl FnOnce(&str) -> Result<u64, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Heard, Dropped> {
        match kind {
            Kind::Hello => self.hello(now, route, datagram, endpoint).map(|()| Heard::Nothing),
            Kind::Echo => self.echo(now, route, datagram, admit, endpoint),
            Kind::Sealed => {
                if let Some(link) = self.dismissed(route) {
                    return link.receive(now, route, datagram, endpoint).map(|_| Heard::Nothing);
                }
                let link = self.link.as_mut().ok_or(Dropped::Forged)?;
                let status = link.receive(now, route, datagram, endpoint)?;
                Ok(status.filter(|_| !link.is_ended()).map_or(Heard::Nothing, Heard::Status))
            }
            Kind::Cookie | Kind::Refusal => Err(Dropped::Malformed),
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

    /// Opens a link for a good echo, and ends the one before; or with a refusal, ends the new one
    /// and leaves that alone. A copy of the echo changes nothing.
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
        if let Some(link) =
            self.link.iter_mut().chain(&mut self.dismissed).find(|it| it.cookie == cookie)
        {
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
        self.links += 1;
        let (keys, admitted) = (signer.keys(&random, &cookie), admit(game_version));
        let link =
            Box::new(SeatLink::new(now, &keys, cookie, route, admitted.clone().unwrap_or(0)));
        let (dismissed, end, heard) = match admitted {
            Err(end) => (Some(link), end, Heard::Nothing),
            Ok(_) => {
                let end = End::new(EndReason::Replaced, "the seat was joined again");
                (self.link.replace(link), end, Heard::NewLink)
            }
        };
        if let Some(link) = dismissed {
            self.dismissed.insert(link).end(now, end, endpoint);
        }
        Ok(heard)
    }

    /// The dismissed link, if a sealed datagram by this route can only be meant for it.
    fn dismissed(&mut self, route: Route) -> Option<&mut SeatLink> {
        let taken = self.link.as_ref().is_some_and(|link| link.route == route);
        self.dismissed.as_deref_mut().filter(|link| link.route == route && !taken)
    }

    pub fn drop_links(&mut self) {
        (self.link, self.dismissed) = (None, None);
    }
}
