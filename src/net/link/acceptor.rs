//! The server's half of the handshakes for one token, and the link that they have opened.
//!
//! Over UDP a client sends a hello, gets a cookie, and echoes it. On a stream it answers a
//! challenge with a proof. Either way the new link replaces the one before, unless it is refused.
//! The client that had the last link may resume it, and then loses nothing by that.

use serde::{Deserialize, Serialize};
use tickshard_proto::limits::DATAGRAM_BYTES;
use tickshard_proto::link::Kind;
use tickshard_proto::link::handshake::{Cookie, Hello, Random, Signer, client_id};
use tickshard_proto::wire::{
    End, EndReason, LinkResume, LinkedClient, Relocation, SeatProof, SeatStatus,
};
use tickshard_proto::{RESUMES_REVISION, SeatAddress, Secret, Time};

use super::cookies::CookieSubject;
use super::endpoint::{Challenge, Destination, Endpoint};
use super::server_link::{LinkStart, ServerLink};
use crate::base::stats::Dropped;
use crate::base::timing::{Bucket, Rate};
use crate::net::Route;
use crate::net::stream::StreamId;

/// How fast one token may open links.
const NEW_LINKS: Rate = Rate { per_s: 1, burst: 10 };

/// Something that a client has sent for its link.
pub enum Incoming<'a> {
    /// A sealed datagram is decrypted in place.
    Datagram(Kind, Route, &'a mut [u8]),
    /// A new stream has answered this challenge.
    Proof(StreamId, Challenge, &'a SeatProof),
    Packet(StreamId, &'a [u8]),
}

/// What a client says of itself when it opens its first link.
#[derive(Clone, Copy)]
pub struct ClientVersion<'a> {
    pub game: &'a str,
    /// See [`tickshard_proto::REVISION`].
    pub revision: u8,
}

/// A client that has proved its token, and asks for a link.
#[derive(Clone, Copy)]
pub enum Applicant<'a> {
    New(ClientVersion<'a>),
    Resuming(LinkResume),
}

/// What the owner of an acceptor has to act on.
#[derive(Debug, PartialEq)]
pub enum LinkEvent {
    /// There is a new link, whose client has nothing of the log yet.
    Opened,
    /// There is a new link, whose client had the one before.
    Resumed(LinkResume),
    /// The present link's client has sent a newer status.
    Status(SeatStatus),
}

/// A checkpoint has all of this but the links.
#[derive(Serialize, Deserialize)]
pub struct LinkAcceptor {
    address: SeatAddress,
    secret: Secret,
    /// How many links the token has had, counting those that were refused.
    #[serde(skip)]
    generation: u64,
    #[serde(skip)]
    new_links: Bucket,
    #[serde(skip)]
    link: Option<Box<ServerLink>>,
    /// When the present link was opened, or else when a rebuilt room came with a client to expect.
    #[serde(skip)]
    opened_at: Time,
    /// The client of the last link that was admitted, even if that was in another process.
    client: Option<LinkedClient>,
    /// The last link that was replaced or refused. It is kept to tell its client so again.
    #[serde(skip)]
    dismissed: Option<Box<ServerLink>>,
}

impl LinkAcceptor {
    pub fn new(address: SeatAddress, secret: Secret) -> Self {
        Self {
            address,
            secret,
            generation: 0,
            new_links: Bucket::default(),
            link: None,
            opened_at: Time::ZERO,
            client: None,
            dismissed: None,
        }
    }

    /// Returns the last link that was admitted, which may have ended since.
    pub fn link(&self) -> Option<&ServerLink> {
        self.link.as_deref()
    }

    pub fn link_mut(&mut self) -> Option<&mut ServerLink> {
        self.link.as_deref_mut()
    }

    pub fn secret(&self) -> Secret {
        self.secret
    }

    pub fn client(&self) -> Option<LinkedClient> {
        self.client
    }

    /// Lets a client resume the link that it had before the room was rebuilt.
    pub fn expect(&mut self, client: LinkedClient) {
        self.client = Some(client);
    }

    /// Voids the cookies and the challenges from before a rebuilt room has come to its shard.
    pub fn void_handshakes(&mut self, now: Time, endpoint: &mut Endpoint) {
        self.generation = u32::from_le_bytes(endpoint.random()).into();
        if self.client.is_some() {
            self.opened_at = now;
        }
    }

    /// Whether that client has yet to come back, and is one that can.
    pub fn awaits_resume(&self) -> bool {
        let can_resume = |client: LinkedClient| client.revision >= RESUMES_REVISION.into();
        self.link.is_none() && self.client.is_some_and(can_resume)
    }

    /// When a handshake completes, `admit` says how the new link starts, or why it is refused.
    pub fn handle_incoming(
        &mut self,
        now: Time,
        incoming: Incoming<'_>,
        admit: impl FnOnce(Applicant<'_>) -> Result<LinkStart, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Option<LinkEvent>, Dropped> {
        match incoming {
            Incoming::Datagram(Kind::Hello, route, datagram) => {
                self.handle_hello(now, route, datagram, endpoint).map(|()| None)
            }
            Incoming::Datagram(Kind::Echo | Kind::Resume, route, datagram) => {
                self.handle_echo(now, route, datagram, admit, endpoint)
            }
            Incoming::Datagram(Kind::Sealed, route, datagram) => {
                self.handle_sealed(now, route, datagram, endpoint)
            }
            Incoming::Datagram(..) => Err(Dropped::Malformed),
            Incoming::Proof(stream, challenge, proof) => {
                self.handle_proof(now, stream, challenge, proof, admit, endpoint)
            }
            Incoming::Packet(stream, packet) => match &mut self.link {
                Some(link) if link.sends_to(Destination::Stream(stream)) && !link.is_ended() => {
                    Ok(Some(LinkEvent::Status(link.handle_packet(now, packet, endpoint)?)))
                }
                // The link has ended or left this stream, which is about to be closed.
                _ => Ok(None),
            },
        }
    }

    pub fn end_link(&mut self, now: Time, end: End, endpoint: &mut Endpoint) {
        if let Some(link) = &mut self.link {
            link.end(now, end, endpoint);
        }
    }

    /// Tells the client to resume its link elsewhere.
    pub fn relocate(&mut self, now: Time, to: &Relocation, endpoint: &mut Endpoint) {
        self.link.iter_mut().for_each(|link| link.relocate(now, to.clone(), endpoint));
    }

    /// The revision of the client whose link is open, if one is.
    pub fn revision(&self) -> Option<u8> {
        let client = self.client.filter(|_| self.link().is_some_and(|link| !link.is_ended()));
        client.map(|client| client.revision as u8)
    }

    /// Takes over from the acceptor of the seat's last token. That token is dead, but its client is
    /// still told why for as long as it asks.
    pub fn succeed(&mut self, last: &mut Self) {
        self.dismissed = last.link.take();
    }

    /// Frees the links. The token can still complete a handshake, and be told why it is refused.
    pub fn drop_links(&mut self) {
        (self.link, self.dismissed) = (None, None);
    }

    fn handle_sealed(
        &mut self,
        now: Time,
        route: Route,
        datagram: &mut [u8],
        endpoint: &mut Endpoint,
    ) -> Result<Option<LinkEvent>, Dropped> {
        let source = Destination::Udp(route);
        let is_present = self.link().is_some_and(|link| link.sends_to(source));
        // At a new address, only the keys tell the dismissed client from the present one. A failed
        // attempt overwrites the datagram, so the first is made on a copy.
        let mut of_dismissed = None;
        if let Some(dismissed) = self.dismissed.as_mut().filter(|_| !is_present) {
            let mut buffer = [0; DATAGRAM_BYTES];
            let copy = buffer.get_mut(..datagram.len()).ok_or(Dropped::Malformed)?;
            copy.copy_from_slice(datagram);
            let Err(dropped) = dismissed.handle_datagram(now, route, copy, endpoint) else {
                return Ok(None);
            };
            of_dismissed = dismissed.sends_to(source).then_some(dropped);
        }
        let Some(link) = &mut self.link else {
            self.client.ok_or(of_dismissed.unwrap_or(Dropped::Forged))?;
            endpoint.reset(route, datagram);
            return Ok(None);
        };
        let status = link.handle_datagram(now, route, datagram, endpoint);
        let status = status.map_err(|dropped| of_dismissed.unwrap_or(dropped))?;
        Ok(status.filter(|_| !link.is_ended()).map(LinkEvent::Status))
    }

    /// Answers a signed hello with a cookie, and remembers nothing.
    fn handle_hello(
        &self,
        now: Time,
        route: Route,
        datagram: &[u8],
        endpoint: &mut Endpoint,
    ) -> Result<(), Dropped> {
        let Hello { random, revision, .. } = Hello::read(datagram).ok_or(Dropped::Malformed)?;
        let signer = Signer::new(&self.secret);
        if !signer.has_signed(datagram) {
            return Err(Dropped::Forged);
        }
        let cookie = endpoint.cookie_key().sign(now, self.cookie_subject(route, &random), revision);
        endpoint.send_handshake(route, |out| signer.put_cookie(&random, &cookie, out));
        Ok(())
    }

    /// Opens a link for the echo or the resume of a good cookie. A copy of that changes nothing.
    fn handle_echo(
        &mut self,
        now: Time,
        route: Route,
        datagram: &[u8],
        admit: impl FnOnce(Applicant<'_>) -> Result<LinkStart, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Option<LinkEvent>, Dropped> {
        let signer = Signer::new(&self.secret);
        let echo =
            signer.read_signed(datagram).map(|(random, cookie, game)| (random, cookie, game, None));
        let resume = || {
            signer
                .read_resume(datagram)
                .map(|(random, cookie, resume)| (random, cookie, "", Some(resume)))
        };
        let (random, cookie, game, resume) = echo.or_else(resume).ok_or(Dropped::Forged)?;
        if let Some(link) = self.link_with_cookie(&cookie) {
            if link.is_ended() || resume.is_some() {
                link.send_status(now, endpoint);
            }
            return Ok(None);
        }
        let revision =
            endpoint.cookie_key().verify(now, self.cookie_subject(route, &random), &cookie);
        // The cookie may be that of a process which has died since, so the client had best begin again.
        if revision.is_none() {
            endpoint.reset(route, datagram);
        }
        let revision = revision.ok_or(Dropped::Replayed)?;
        if !self.new_links.take(now, NEW_LINKS, 1) {
            return Err(Dropped::RateLimited);
        }
        let keys = signer.keys(&random, &cookie);
        let link = ServerLink::new(now, cookie, Destination::Udp(route), Some(&keys));
        let applicant =
            resume.map_or(Applicant::New(ClientVersion { game, revision }), Applicant::Resuming);
        Ok(self.open(now, (link, cookie), (applicant, admit(applicant)), endpoint))
    }

    /// Opens a link on a stream that proves the token. If the proof names a link, that link moves
    /// to the stream instead.
    fn handle_proof(
        &mut self,
        now: Time,
        stream: StreamId,
        challenge: Challenge,
        proof: &SeatProof,
        admit: impl FnOnce(Applicant<'_>) -> Result<LinkStart, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Option<LinkEvent>, Dropped> {
        if !Signer::new(&self.secret).has_proved(&challenge.random, &proof.mac) {
            return Err(Dropped::Forged);
        }
        if !self.new_links.take(now, NEW_LINKS, 1) {
            return Err(Dropped::RateLimited);
        }
        if let Some(link) = self.link_with_cookie(&proof.link) {
            link.move_to(now, stream, endpoint);
            return Ok(None);
        }
        // A new link voids all earlier challenges, as it does cookies. Otherwise a delayed proof
        // would end the link that its own client, or the next process, has opened since.
        // A resume in a rebuilt room ends no link, and so need not wait for a new challenge.
        let wants_new_link = proof.link.is_empty();
        let ends_link = wants_new_link && (self.link.is_some() || proof.resume.is_none());
        if ends_link && challenge.sent < self.opened_at {
            return Err(Dropped::Replayed);
        }
        let revision = proof.revision.try_into().unwrap_or(u8::MAX);
        let new = Applicant::New(ClientVersion { game: &proof.game_version, revision });
        let applicant = proof.resume.map_or(new, Applicant::Resuming);
        let admission = admit(applicant)
            .and_then(|start| if wants_new_link { Ok(start) } else { Err(replaced()) });
        let link = ServerLink::new(now, challenge.random, Destination::Stream(stream), None);
        Ok(self.open(now, (link, challenge.random), (applicant, admission), endpoint))
    }

    /// An admitted link ends the one before it. A refused link ends itself, and leaves that alone.
    fn open(
        &mut self,
        now: Time,
        (link, cookie): (ServerLink, Cookie),
        (applicant, admission): (Applicant<'_>, Result<LinkStart, End>),
        endpoint: &mut Endpoint,
    ) -> Option<LinkEvent> {
        self.generation += 1;
        let mut link = Box::new(link);
        match admission.and_then(|start| self.check_resume(applicant).map(|()| start)) {
            Ok(start) => link.start(start),
            Err(end) => {
                self.dismissed.insert(link).end(now, end, endpoint);
                return None;
            }
        }
        self.opened_at = now;
        match applicant {
            Applicant::New(ClientVersion { revision, .. }) => {
                self.client =
                    Some(LinkedClient { id: client_id(&cookie), revision: revision.into() });
                if let Some(last) = self.link.replace(link) {
                    self.dismissed.insert(last).end(now, replaced(), endpoint);
                }
                Some(LinkEvent::Opened)
            }
            Applicant::Resuming(resume) => {
                link.send_status(now, endpoint);
                self.link.replace(link).inspect(|last| last.release(endpoint));
                Some(LinkEvent::Resumed(resume))
            }
        }
    }

    /// Only the last client may resume, and not a link that has ended.
    fn check_resume(&self, applicant: Applicant<'_>) -> Result<(), End> {
        let Applicant::Resuming(resume) = applicant else { return Ok(()) };
        if self.client.is_none_or(|client| client.id != resume.client) {
            return Err(replaced());
        }
        self.link().and_then(ServerLink::why_ended).cloned().map_or(Ok(()), Err)
    }

    fn cookie_subject<'a>(&self, route: Route, random: &'a Random) -> CookieSubject<'a> {
        let Self { address, generation, .. } = *self;
        CookieSubject { address, generation, peer: route.peer, random }
    }

    fn link_with_cookie(&mut self, cookie: &[u8]) -> Option<&mut Box<ServerLink>> {
        self.link.iter_mut().chain(&mut self.dismissed).find(|link| link.has_cookie(cookie))
    }
}

fn replaced() -> End {
    End::new(EndReason::Replaced, "the seat was joined again")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tickshard_proto::link::handshake::read_reset;
    use tickshard_proto::{RoomId, SeatId};

    use super::*;
    use crate::base::entropy::Entropy;

    const ADDRESS: SeatAddress = SeatAddress { shard: 0, room: RoomId(1), seat: SeatId(0) };
    const SECRET: Secret = Secret([7; 32]);

    type Ending = Result<Option<LinkEvent>, Dropped>;

    /// An acceptor that admits only the game version "1".
    struct Rig(LinkAcceptor, Endpoint);

    impl Rig {
        fn new() -> Self {
            Self(LinkAcceptor::new(ADDRESS, SECRET), Endpoint::new(Entropy::new([0; 32])))
        }

        fn deliver(&mut self, kind: Kind, mut datagram: Vec<u8>) -> Ending {
            let route = Route { peer: ([192, 0, 2, 1], 1000).into(), local: None };
            let admit = |applicant: Applicant<'_>| match applicant {
                Applicant::New(ClientVersion { game: "1", .. }) => Ok(LinkStart::default()),
                _ => Err(End::new(EndReason::WrongGameVersion, "")),
            };
            self.1.handle_datagrams_sent();
            let now = Time::ZERO + Duration::from_secs(60);
            let incoming = Incoming::Datagram(kind, route, &mut datagram);
            self.0.handle_incoming(now, incoming, admit, &mut self.1)
        }

        /// Sends a hello, and returns the echo of the cookie that answers it.
        fn echo(&mut self, random: u8, version: &str) -> Vec<u8> {
            let (signer, random) = (Signer::new(&SECRET), Random::default().map(|_| random));
            let (mut hello, mut echo) = (Vec::new(), Vec::new());
            signer.put_hello(ADDRESS, &random, 0, &mut hello);
            assert_eq!(self.deliver(Kind::Hello, hello), Ok(None));
            let (_, answer) = self.1.poll_datagrams().iter().next().unwrap();
            let (_, cookie, _) = signer.read_signed(answer).unwrap();
            signer.put_echo(ADDRESS, &random, &cookie, version, &mut echo);
            echo
        }
    }

    #[test]
    fn an_echo_opens_one_link_and_voids_the_cookies_before_it() {
        let mut rig = Rig::new();
        let (earlier, echo) = (rig.echo(1, "1"), rig.echo(2, "1"));
        assert!(rig.0.link().is_none());
        assert_eq!(rig.deliver(Kind::Echo, echo.clone()), Ok(Some(LinkEvent::Opened)));
        assert_eq!(rig.deliver(Kind::Echo, echo), Ok(None));
        assert_eq!(rig.deliver(Kind::Echo, earlier.clone()), Err(Dropped::Replayed));
        let (_, answer) = rig.1.poll_datagrams().iter().next().unwrap();
        assert_eq!(read_reset(answer).as_ref(), earlier.last_chunk());
    }

    #[test]
    fn a_refused_link_is_told_so_and_leaves_the_present_one_alone() {
        let mut rig = Rig::new();
        let admitted = rig.echo(1, "1");
        rig.deliver(Kind::Echo, admitted).unwrap();
        let refused = rig.echo(2, "2");
        assert_eq!(rig.deliver(Kind::Echo, refused), Ok(None));
        assert_eq!(rig.1.poll_datagrams().iter().count(), 1);
        assert!(!rig.0.link().unwrap().is_ended());
    }

    #[test]
    fn a_rebuilt_acceptor_takes_an_earlier_challenge_only_for_a_resume() {
        let (mut rig, now) = (Rig::new(), Time::ZERO + Duration::from_secs(60));
        rig.0.expect(LinkedClient { id: 5, revision: RESUMES_REVISION.into() });
        rig.0.void_handshakes(now, &mut rig.1);
        let challenge = Challenge { random: Default::default(), sent: Time::ZERO };
        let resume = LinkResume { client: 5, ..Default::default() };
        let outcomes = [None, Some(resume), Some(resume)].map(|resume| {
            let mac = Signer::new(&SECRET).prove(&challenge.random).into();
            let proof = SeatProof { mac, resume, ..Default::default() };
            let incoming = Incoming::Proof(StreamId::default(), challenge, &proof);
            rig.0.handle_incoming(now, incoming, |_| Ok(LinkStart::default()), &mut rig.1)
        });
        let resumed = Ok(Some(LinkEvent::Resumed(resume)));
        assert_eq!(outcomes, [Err(Dropped::Replayed), resumed, Err(Dropped::Replayed)]);
    }

    #[test]
    fn a_hello_with_another_secret_gets_no_answer() {
        let (mut rig, mut hello) = (Rig::new(), Vec::new());
        Signer::new(&Secret([8; 32])).put_hello(ADDRESS, &Random::default(), 0, &mut hello);
        assert_eq!(rig.deliver(Kind::Hello, hello), Err(Dropped::Forged));
        assert_eq!(rig.1.poll_datagrams().bytes(), 0);
    }
}
