//! The server's half of the handshake: what stands between a datagram and a seat.

use tickshard_proto::link::handshake::{Hello, Signer};
use tickshard_proto::wire::{End, EndReason};
use tickshard_proto::{SeatAddress, Secret, Time};

use super::endpoint::Claim;
use super::link::SeatLink;
use super::{Dropped, Endpoint, Route};
use crate::timing::{Bucket, Rate};

/// New links to one seat.
const LINKS: Rate = Rate { per_s: 1, burst: 10 };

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

    /// Opens a link for a good echo, and ends the one before; or with a `refusal`, ends the new one
    /// and leaves that alone. A copy of the echo changes nothing.
    pub fn echo(
        &mut self,
        now: Time,
        route: Route,
        datagram: &[u8],
        earlier_inputs: u64,
        refusal: Option<End>,
        endpoint: &mut Endpoint,
    ) -> Result<(), Dropped> {
        let signer = Signer::new(&self.secret);
        let (random, cookie) = signer.read_randoms(datagram).ok_or(Dropped::Forged)?;
        if let Some(link) =
            self.link.iter_mut().chain(&mut self.dismissed).find(|it| it.cookie == cookie)
        {
            link.repeat_end(now, endpoint);
            return Ok(());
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
        let link =
            Box::new(SeatLink::new(&signer.keys(&random, &cookie), cookie, route, earlier_inputs));
        let (dismissed, end) = match refusal {
            Some(end) => (Some(link), end),
            None => (
                self.link.replace(link),
                End::new(EndReason::Replaced, "the seat was joined again"),
            ),
        };
        if let Some(link) = dismissed {
            self.dismissed.insert(link).end(now, end, endpoint);
        }
        Ok(())
    }

    /// The dismissed link, if a sealed datagram by this route can only be meant for it.
    pub fn dismissed(&mut self, route: Route) -> Option<&mut SeatLink> {
        let taken = self.link.as_ref().is_some_and(|link| link.route == route);
        self.dismissed.as_deref_mut().filter(|link| link.route == route && !taken)
    }

    pub fn drop_links(&mut self) {
        (self.link, self.dismissed) = (None, None);
    }
}
