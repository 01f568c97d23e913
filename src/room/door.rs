//! The server's half of the handshake: what stands between a datagram and a seat.

use tickshard_proto::link::handshake::{Cookie, Hello, Signer};
use tickshard_proto::wire::{End, EndReason};
use tickshard_proto::{SeatAddress, Secret, Time};

use super::endpoint::Claim;
use super::link::SeatLink;
use super::{Dropped, Endpoint, Route};

/// One seat's secret, and its present link.
pub struct Door {
    address: SeatAddress,
    secret: Secret,
    links: u64,
    /// The cookie that opened the present link.
    cookie: Option<Cookie>,
    pub link: Option<Box<SeatLink>>,
}

impl Door {
    pub fn new(address: SeatAddress, secret: Secret) -> Self {
        Self { address, secret, links: 0, cookie: None, link: None }
    }

    /// Answers a signed hello with a cookie, and remembers nothing.
    pub fn hello(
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

    /// Opens a link for a good echo, and ends the one before. A copy of that echo changes nothing.
    pub fn echo(
        &mut self,
        now: Time,
        route: Route,
        datagram: &[u8],
        earlier_inputs: u64,
        endpoint: &mut Endpoint,
    ) -> Result<&mut SeatLink, Dropped> {
        let signer = Signer::new(&self.secret);
        let (random, cookie) = signer.read_randoms(datagram).ok_or(Dropped::Forged)?;
        if self.cookie != Some(cookie) {
            let claim = Claim {
                address: self.address,
                links: self.links,
                peer: route.peer,
                random: &random,
            };
            if !endpoint.made_cookie(now, &claim, &cookie) {
                return Err(Dropped::Replayed);
            }
            let link = SeatLink::new(&signer.keys(&random, &cookie), route, earlier_inputs);
            if let Some(mut old) = self.link.replace(Box::new(link)) {
                old.end(now, End::new(EndReason::Replaced, "the seat was joined again"), endpoint);
            }
            self.links += 1;
            self.cookie = Some(cookie);
        }
        self.link.as_deref_mut().ok_or(Dropped::Replayed)
    }
}
