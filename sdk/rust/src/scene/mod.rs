//! A player in a scene: the client's end of the stream.

mod event;
mod outbox;
mod reports;
mod resume;
mod types;
mod view;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use tickshard_proto::limits::{BATCH_BYTES, MESSAGE_BYTES, PATH_POINTS, PROFILE_BYTES};
use tickshard_proto::wire::{self, client_message, login, receipt, server_message};
use tickshard_proto::{Malformed, framing};

pub use event::Event;
pub use tickshard_proto::profile::{Attribute, Profile};
pub use tickshard_proto::wire::Reason;
pub use types::{Audience, Destination, Interest, Login, Motion, Position, Who};

use crate::{Error, InstanceId, PlayerId, RoomId, SceneId, Time, ZoneId, at_most};
use outbox::Outbox;
use reports::Reports;
use resume::{ATTEMPT, Resuming};
use view::View;

/// The server pings every 10 s, so this much silence means that it is gone. It does not while the client loads.
const SILENCE: Duration = Duration::from_secs(30);
const PINGS: usize = 4;
/// Servers that drain into each other would pass a client round for ever.
const HOPS: u32 = 8;
/// Calls fail with [`Error::Backlog`] while this much has yet to be sent.
const OUTPUT_BYTES: usize = 128 * 1024;

/// The client's end of a stream, with no socket or clock.
///
/// Write [`outgoing`](Self::outgoing) to a TCP connection, pass what it reads to
/// [`receive`](Self::receive), call [`update`](Self::update), and take the events.
/// Open a new connection whenever [`reconnect`](Self::reconnect) says so.
pub struct SceneClient {
    input: Vec<u8>,
    output: Vec<u8>,
    events: VecDeque<Event>,
    view: View,
    reports: Reports,
    /// How many corrections the game has taken since its last placement.
    corrections: u32,
    outbox: Outbox,
    /// Posts wait for the next placement: it tells a resumed login where their numbers go on from, and a
    /// server that has refused a login takes none.
    holds_posts: bool,
    /// The game has set a profile since its login, and a broken stream may have lost that.
    has_new_profile: bool,
    heard: Time,
    /// From `Placed` until the next ping.
    loading: bool,
    /// The latest pings, and when each came. The fastest of them counts, since a hiccup only ever delays.
    pings: VecDeque<(wire::Ping, Time)>,
    state: State,
    /// What resumes this login. Its token is empty before the first placement, and after a logout.
    resume: wire::Resume,
    /// The visit and map of each placement among the events, and of the last that the game took.
    placements: VecDeque<(u32, SceneId)>,
    placement: Option<(u32, SceneId)>,
    /// The map that the game has.
    loaded: Option<SceneId>,
    /// What a login elsewhere repeats: the profile, and until the player is placed, the scene and line.
    login: wire::Login,
    /// The latest. Its pass is empty once it has been used.
    redirect: Option<wire::Redirect>,
    /// The redirects since the last placement.
    hops: u32,
    has_logged_out: bool,
}

enum State {
    Open,
    Resuming(Resuming),
    Closed,
}

impl SceneClient {
    /// Opens the stream and logs in. The answer is [`Event::Placed`] or [`Event::Refused`].
    pub fn new(now: Time, login: Login) -> Self {
        let mut client = Self {
            input: Vec::new(),
            output: framing::opening(),
            events: VecDeque::new(),
            view: View::default(),
            reports: Reports::default(),
            corrections: 0,
            outbox: Outbox::default(),
            holds_posts: matches!(login.0.credential, Some(login::Credential::Resume(_))),
            has_new_profile: false,
            heard: now,
            loading: false,
            pings: VecDeque::new(),
            state: State::Open,
            resume: wire::Resume::default(),
            placements: VecDeque::new(),
            placement: None,
            loaded: None,
            login: wire::Login::default(),
            redirect: None,
            hops: 0,
            has_logged_out: false,
        };
        client.log_in(login);
        client
    }

    /// Tries again after a refused login. The server allows 5 s from the refusal.
    pub fn log_in(&mut self, login: Login) {
        self.login = wire::Login { credential: None, ..login.0.clone() };
        self.put(client_message::Body::Login(login.0));
    }

    /// Says that the scene is loaded. Everyone in view then appears, and reports count.
    pub fn ready(&mut self) {
        if let Some((visit, map)) = self.placement {
            self.loaded = Some(map);
            self.put(client_message::Body::Ready(wire::Ready { visit }));
        }
    }

    /// Asks to go elsewhere. The answer is [`Event::Placed`] or [`Event::Jumped`], perhaps after
    /// [`Event::Casting`], or else [`Event::TransferRefused`].
    pub fn transfer(&mut self, to: Destination) -> Result<(), Error> {
        self.try_put(client_message::Body::Transfer(wire::Transfer {
            destination: Some(to.into()),
            team: false,
        }))
    }

    /// Like [`transfer`](Self::transfer), from a team's leader: for all of the team who are logged in, or for none.
    pub fn transfer_team(&mut self, to: Destination) -> Result<(), Error> {
        self.try_put(client_message::Body::Transfer(wire::Transfer {
            destination: Some(to.into()),
            team: true,
        }))
    }

    /// What [`Login::resume`] takes. Keep it as secret as a ticket.
    pub fn resume_token(&self) -> Option<&str> {
        Some(self.resume.token.as_str()).filter(|token| !token.is_empty())
    }

    /// Reports where the player is: at least once a second while it moves, and when it stops. Of over 60 a second, only the newest go.
    pub fn report(&mut self, motion: &Motion) -> Result<(), Error> {
        at_most("the number of points in a path", motion.path.len(), PATH_POINTS)?;
        self.check_open()?;
        let due = [self.reports.hold(motion.report(self.corrections)), self.reports.take_due(None)];
        due.into_iter().flatten().for_each(|it| self.put(client_message::Body::Report(it)));
        Ok(())
    }

    /// Replaces the player's profile. What its ticket signed stays, and cannot be set to another value.
    pub fn set_profile(&mut self, profile: Profile) -> Result<(), Error> {
        let profile = wire::Profile::from(profile);
        at_most("a profile's size in bytes", profile.encoded_len(), PROFILE_BYTES)?;
        self.try_put(client_message::Body::Profile(profile.clone()))?;
        (self.login.profile, self.has_new_profile) = (Some(profile), true);
        Ok(())
    }

    /// Sends a game-defined message of up to 4 KiB: chat, an emote, a skill's effect. It arrives once, also
    /// if the stream breaks, or else [`Event::Refused`] or [`Event::Undelivered`] follows.
    pub fn send(&mut self, audience: Audience, kind: u32, data: &[u8]) -> Result<(), Error> {
        at_most("a message's size in bytes", data.len(), MESSAGE_BYTES)?;
        self.check_open()?;
        if self.outbox.is_full() {
            return Err(Error::Backlog);
        }
        let (data, audience) = (data.to_vec().into(), audience.to_wire());
        self.outbox.push(wire::Post { kind, data, audience, number: 0 });
        if !self.holds_posts {
            self.send_posts();
        }
        Ok(())
    }

    /// Removes the player at once. The answer is [`Event::Closed`].
    pub fn log_out(&mut self) {
        self.resume.token.clear();
        self.redirect.iter_mut().for_each(|redirect| redirect.pass.clear());
        (self.hops, self.has_logged_out) = (HOPS, true);
        self.put(client_message::Body::Logout(wire::Logout {}));
        if !self.is_connected() {
            self.close(Reason::LoggedOut, "logged out while the stream was lost".into());
        }
    }

    /// The oldest event not yet taken.
    pub fn next_event(&mut self) -> Option<Event> {
        let mut event = self.events.pop_front()?;
        if let Event::Corrected { .. } = event {
            (self.corrections, self.reports.held) = (self.corrections.wrapping_add(1), None);
        }
        // The library says `ready` only now, so that no report about the old place can follow it.
        if let Event::Placed { .. } | Event::Jumped { .. } = event {
            (self.placement, self.reports.held) = (self.placements.pop_front(), None);
            self.corrections = 0;
            self.loaded =
                self.loaded.filter(|&loaded| self.placement.is_some_and(|(_, map)| map == loaded));
            if self.loaded.is_some() {
                self.ready();
            } else if let Event::Placed { load, .. } = &mut event {
                *load = true;
            }
        }
        Some(event)
    }

    /// The round trip to the server, known from a second after `ready`.
    pub fn round_trip(&self) -> Option<Duration> {
        let measured = self.pings.iter().map(|(ping, _)| ping.round_trip_us).filter(|&it| it > 0);
        measured.min().map(|micros| Duration::from_micros(micros.into()))
    }

    /// What the server's monotonic clock reads at `now`, as far as its pings tell.
    pub fn server_time(&self, now: Time) -> Option<Duration> {
        let by_each = self
            .pings
            .iter()
            .map(|&(ping, came)| Duration::from_micros(ping.server_time_us) + (now - came));
        Some(by_each.max()? + self.round_trip().unwrap_or_default() / 2)
    }

    /// The bytes to write to the connection.
    pub fn outgoing(&self) -> &[u8] {
        &self.output
    }

    /// Drops the first `bytes` of [`outgoing`](Self::outgoing), which have been written.
    pub fn sent(&mut self, bytes: usize) {
        self.output.drain(..bytes.min(self.output.len()));
    }

    /// Takes bytes that were read from the connection, in pieces of any size.
    pub fn receive(&mut self, now: Time, bytes: &[u8]) {
        if !self.is_connected() {
            return;
        }
        self.heard = now;
        let mut input = std::mem::take(&mut self.input);
        input.extend_from_slice(bytes);
        match self.read_batches(now, &input) {
            Ok(used) => drop(input.drain(..used)),
            Err(error) => self.close(Reason::Malformed, format!("from the server: {error}")),
        }
        self.input = input;
    }

    /// Notices a server that has gone silent, and sends a report that had to wait. Call it once a frame, after
    /// passing on all that could be read.
    pub fn update(&mut self, now: Time) {
        if let Some(report) = self.reports.take_due(Some(now)) {
            self.put(client_message::Body::Report(report));
        }
        let patience = match self.state {
            State::Resuming(_) => ATTEMPT,
            _ => SILENCE * if self.loading { 3 } else { 1 },
        };
        if now - self.heard > patience {
            self.lose(now, Reason::TimedOut, "the server has gone silent".into());
        }
    }

    /// Says that the connection has ended or failed.
    pub fn disconnected(&mut self, now: Time, detail: &str) {
        self.lose(now, Reason::Disconnected, detail.into());
    }

    /// False once the connection is of no more use, and can be closed.
    pub fn is_connected(&self) -> bool {
        matches!(self.state, State::Open | State::Resuming(Resuming { next_attempt: None, .. }))
    }

    /// The `host:port` that new connections go to, from a redirect until the player is placed there.
    /// A resume then goes to the server that placed it.
    pub fn redirected_to(&self) -> Option<&str> {
        self.pass().and(self.redirect.as_ref()).map(|redirect| redirect.address.as_str())
    }

    /// True when it is time to try to resume, or to follow a [redirect](Self::redirected_to): then open
    /// a new connection, for which [`outgoing`](Self::outgoing) has the first bytes.
    pub fn reconnect(&mut self, now: Time) -> bool {
        let State::Resuming(resuming) = &mut self.state else { return false };
        if resuming.next_attempt.take_if(|due| now >= *due).is_none() {
            return false;
        }
        resuming.attempts += 1;
        let resume = wire::Resume { attempt: resuming.attempts, ..self.resume.clone() };
        self.reports.held = None;
        (self.input, self.output, self.heard) = (Vec::new(), framing::opening(), now);
        let (credential, rest) = match self.pass() {
            Some(pass) => (login::Credential::Pass(pass.to_vec().into()), self.login.clone()),
            None => (login::Credential::Resume(resume), wire::Login::default()),
        };
        self.put(client_message::Body::Login(wire::Login { credential: Some(credential), ..rest }));
        true
    }

    fn pass(&self) -> Option<&[u8]> {
        self.redirect.as_ref().map(|it| &it.pass[..]).filter(|pass| !pass.is_empty())
    }

    fn read_batches(&mut self, now: Time, input: &[u8]) -> Result<usize, Malformed> {
        let (mut rest, mut owes_confirmation) = (input, false);
        while let Some(body) = framing::find(rest, BATCH_BYTES).or(Err(Malformed("length")))? {
            let batch = wire::ServerBatch::decode(&rest[body.clone()]);
            let batch = batch.or(Err(Malformed("batch")))?;
            for body in batch.messages.into_iter().filter_map(|message| message.body) {
                if self.is_connected() {
                    owes_confirmation |= matches!(&body, server_message::Body::Message(message) if message.number != 0);
                    self.handle(now, batch.tick, body)?;
                }
            }
            rest = &rest[body.end..];
        }
        if owes_confirmation && self.check_open().is_ok() {
            self.put(client_message::Body::Received(self.resume.last_message));
        }
        Ok(input.len() - rest.len())
    }

    fn handle(
        &mut self,
        now: Time,
        tick: u64,
        body: server_message::Body,
    ) -> Result<(), Malformed> {
        use server_message::Body;
        self.loading =
            matches!(body, Body::Placed(_)) || self.loading && !matches!(body, Body::Ping(_));
        let event = match body {
            Body::Moves(moves) => return self.view.moves(&moves, tick, &mut self.events),
            Body::Appear(appear) => self.view.appear(appear, tick)?,
            Body::Leave(leave) => self.view.leave(leave)?,
            Body::Profile(change) => self.view.profile(change)?,
            Body::Message(wire::Message { sender, kind, data, number }) => {
                self.resume.last_message = self.resume.last_message.max(number);
                Event::Message { sender: sender.map(PlayerId), kind, data: data.into() }
            }
            Body::Receipt(wire::Receipt { post, number, failure }) => {
                self.resume.last_message = self.resume.last_message.max(number);
                match (self.outbox.settle(post), failure) {
                    (Some(_), Some(receipt::Failure::Refused(why))) => {
                        Event::Refused { reason: why.reason(), detail: why.detail }
                    }
                    (Some(post), Some(receipt::Failure::Undelivered(_))) => undelivered(post),
                    _ => return Ok(()),
                }
            }
            Body::Placed(placed) => self.placed(placed),
            Body::Arrived(_) => Event::Arrived,
            Body::Casting(casting) => {
                Event::Casting { duration: Duration::from_millis(casting.duration_ms.into()) }
            }
            Body::TransferRefused(why) => {
                Event::TransferRefused { reason: why.reason(), detail: why.detail }
            }
            Body::Seat(seat) => Event::Seated { room: RoomId(seat.room), token: seat.token },
            // The `closed` that follows ends the stream.
            Body::Redirect(_) if self.hops >= HOPS => return Ok(()),
            Body::Redirect(redirect) => self.follow(now, redirect),
            Body::Correction(correction) => Event::Corrected {
                reason: correction.reason(),
                position: types::position(correction.position.unwrap_or_default()),
                facing: correction.facing,
            },
            Body::Refused(why) if matches!(self.state, State::Open) => {
                if self.resume.visit == 0 {
                    self.hold_posts_for_next_login();
                }
                Event::Refused { reason: why.reason(), detail: why.detail }
            }
            Body::Refused(why) | Body::Closed(why) => {
                self.lose(now, why.reason(), why.detail);
                return Ok(());
            }
            Body::Challenge(_) | Body::Packet(_) => return Ok(()),
            Body::Ping(ping) => {
                self.pings.truncate(PINGS - 1);
                self.pings.push_front((ping, now));
                let pong = wire::Pong {
                    server_time_us: ping.server_time_us,
                    last_message: self.resume.last_message,
                };
                // With a backlog, the backlog itself will show that this end lives.
                self.try_put(client_message::Body::Pong(pong)).ok();
                return Ok(());
            }
        };
        self.events.push_back(event);
        Ok(())
    }

    fn follow(&mut self, now: Time, redirect: wire::Redirect) -> Event {
        let address = redirect.address.clone();
        if self.resume.visit != 0 {
            self.give_up_posts();
        }
        self.hold_posts_for_next_login();
        (self.redirect, self.hops) = (Some(redirect), self.hops + 1);
        (self.resume, self.pings, self.output) = Default::default();
        self.placement = None;
        self.state = State::Resuming(Resuming::new(now));
        Event::Redirected { address }
    }

    fn placed(&mut self, placed: wire::Placed) -> Event {
        let is_resume = placed.dropped_for.is_some();
        // A logout that is on its way is not to be resumed either.
        if self.resume.visit == 0 && !self.has_logged_out {
            self.resume.token.clone_from(&placed.resume_token);
            self.redirect.iter_mut().for_each(|redirect| redirect.pass.clear());
            (self.login.scene, self.login.line, self.hops) = (0, 0, 0);
        }
        (self.state, self.resume.visit) = (State::Open, placed.visit);
        if let Some(profile) =
            self.login.profile.as_ref().filter(|_| is_resume && self.has_new_profile)
        {
            self.put(client_message::Body::Profile(profile.clone()));
        }
        if is_resume {
            self.outbox.rewind(placed.last_post);
        }
        self.holds_posts = false;
        self.send_posts();
        self.placements.push_back((placed.visit, SceneId(placed.map)));
        let (position, facing) =
            (types::position(placed.position.unwrap_or_default()), placed.facing);
        if placed.jump {
            return Event::Jumped { position, facing };
        }
        self.view = View::default();
        Event::Placed {
            zone: ZoneId(placed.zone),
            player: PlayerId(placed.player),
            scene: SceneId(placed.scene),
            map: SceneId(placed.map),
            line: placed.line,
            instance: InstanceId(placed.instance),
            load: false,
            resumed: placed.dropped_for.map(|_| placed.dropped_for()),
            position,
            facing,
            interest: Interest::of(placed.interest),
        }
    }

    /// The connection is over. If the network may be to blame, the login is not.
    fn lose(&mut self, now: Time, reason: Reason, detail: String) {
        if !self.is_connected() {
            return;
        }
        self.output.clear();
        let passing = matches!(
            reason,
            Reason::Disconnected | Reason::TimedOut | Reason::SlowReader | Reason::Overloaded
        ) || reason == Reason::RateLimited
            && matches!(self.state, State::Resuming(_));
        let token = self.pass().unwrap_or(self.resume.token.as_bytes()).to_vec();
        match &mut self.state {
            _ if !passing || token.is_empty() => self.close(reason, detail),
            State::Resuming(resuming) => {
                if !resuming.back_off(now, &token) {
                    self.close(reason, detail);
                }
            }
            _ => {
                self.state = State::Resuming(Resuming::new(now));
                self.events.push_back(Event::Dropped { reason, detail });
            }
        }
    }

    fn close(&mut self, reason: Reason, detail: String) {
        if !matches!(std::mem::replace(&mut self.state, State::Closed), State::Closed) {
            self.output.clear();
            self.give_up_posts();
            self.events.push_back(Event::Closed { reason, detail });
        }
    }

    fn send_posts(&mut self) {
        for post in self.outbox.take_unsent() {
            self.put_after_report(client_message::Body::Post(post));
        }
    }

    fn hold_posts_for_next_login(&mut self) {
        self.outbox.rewind(0);
        self.holds_posts = true;
    }

    fn give_up_posts(&mut self) {
        self.events.extend(self.outbox.give_up().map(undelivered));
    }

    fn try_put(&mut self, body: client_message::Body) -> Result<(), Error> {
        self.check_open().map(|()| self.put_after_report(body))
    }

    /// A report that is waiting goes first, since the message may depend on where the player stands.
    fn put_after_report(&mut self, body: client_message::Body) {
        if let Some(report) = self.reports.held.take() {
            self.put(client_message::Body::Report(report));
        }
        self.put(body);
    }

    fn check_open(&self) -> Result<(), Error> {
        match self.state {
            State::Open => {}
            State::Resuming(_) => {
                return Err(Error::OutOfTurn("the stream is lost, and being resumed"));
            }
            State::Closed => return Err(Error::OutOfTurn("the stream is closed")),
        }
        if self.output.len() >= OUTPUT_BYTES {
            return Err(Error::Backlog);
        }
        Ok(())
    }

    fn put(&mut self, body: client_message::Body) {
        if self.is_connected() {
            framing::put_alone(&mut self.output, body);
        }
    }
}

fn undelivered(wire::Post { kind, data, audience, .. }: wire::Post) -> Event {
    Event::Undelivered { audience: Audience::from_wire(audience), kind, data: data.into() }
}
