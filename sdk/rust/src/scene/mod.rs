//! The client of a player in a scene. [`SceneClient`] takes the game's calls and the server's
//! messages, and passes each to the part that keeps its state.

mod clock;
mod event;
mod interpolation;
mod lobby;
mod outbox;
mod placements;
mod reports;
mod requests;
mod session;
mod stream;
mod types;
mod view;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use tickshard_proto::Malformed;
use tickshard_proto::limits::{MESSAGE_BYTES, PATH_POINTS, PROFILE_BYTES};
use tickshard_proto::wire::{self, client_message, login, receipt, server_message};

pub use event::Event;
pub use interpolation::Pose;
pub use lobby::{Entry, ListedRoom, Request, RequestId, RoomQuery, Search};
pub use tickshard_proto::profile::{Attribute, Profile};
pub use tickshard_proto::wire::{EntryState, Reason};
pub use types::{Audience, Destination, Interest, Login, Motion, Position, Team, Who};

use crate::batches::BatchReader;
use crate::walls::WallsReceiver;
use crate::{Error, PlayerId, RoomId, SceneId, Time, Walls, at_most};
use clock::ServerClock;
use interpolation::Interpolator;
use outbox::Outbox;
use placements::Placements;
use reports::ReportLimiter;
use requests::Requests;
use session::Session;
use stream::SceneStream;
use view::SceneView;

/// The client's end of a stream, with no socket or clock.
///
/// Write [`outgoing`](Self::outgoing) to a TCP connection, pass what you read from it to
/// [`receive`](Self::receive), call [`update`](Self::update), and take the events.
/// Open a new connection whenever [`reconnect`](Self::reconnect) says so.
pub struct SceneClient {
    stream: SceneStream,
    reader: BatchReader,
    session: Session,
    placements: Placements,
    view: SceneView,
    interpolator: Interpolator,
    reports: ReportLimiter,
    outbox: Outbox,
    clock: ServerClock,
    team: Option<Team>,
    requests: Requests,
    /// The entry as the server has last told it.
    entry: Option<wire::Entry>,
    /// The hash of the map of the latest placement, which is empty if that has none.
    map_hash: String,
    wants_walls: bool,
    walls: WallsReceiver,
    events: VecDeque<Event>,
}

impl SceneClient {
    /// Opens the stream and logs in. The answer is [`Event::Placed`] or [`Event::Refused`].
    pub fn new(now: Time, login: Login) -> Self {
        let mut client = Self {
            stream: SceneStream::new(now),
            reader: BatchReader::default(),
            session: Session::default(),
            placements: Placements::default(),
            view: SceneView::default(),
            interpolator: Interpolator::new(now),
            reports: ReportLimiter::default(),
            outbox: Outbox::default(),
            clock: ServerClock::default(),
            team: None,
            requests: Requests::default(),
            entry: None,
            map_hash: String::new(),
            wants_walls: false,
            walls: WallsReceiver::default(),
            events: VecDeque::new(),
        };
        if let Some(login::Credential::Resume(_)) = login.0.credential {
            client.outbox.pause();
        }
        client.log_in(login);
        client
    }

    /// Tries again after a refused login. The server allows 5 s from the refusal.
    pub fn log_in(&mut self, login: Login) {
        self.session.on_login(&login.0);
        self.stream.put(client_message::Body::Login(login.0));
    }

    /// Tells the server that the map is loaded. Everyone in view then appears, and reports count.
    pub fn ready(&mut self) {
        if let Some(visit) = self.placements.mark_loaded() {
            self.stream.put(client_message::Body::Ready(wire::Ready { visit }));
        }
    }

    /// Asks to go elsewhere. The answer is [`Event::Placed`] or [`Event::Jumped`], perhaps after
    /// [`Event::Casting`], or else [`Event::TransferRefused`].
    pub fn transfer(&mut self, to: Destination) -> Result<(), Error> {
        let transfer = wire::Transfer { destination: Some(to.into()), team: false };
        self.try_put(client_message::Body::Transfer(transfer))
    }

    /// Like [`transfer`](Self::transfer), but for a team's leader. Either all members who are
    /// logged in are moved, or none is.
    pub fn transfer_team(&mut self, to: Destination) -> Result<(), Error> {
        let transfer = wire::Transfer { destination: Some(to.into()), team: true };
        self.try_put(client_message::Body::Transfer(transfer))
    }

    /// The player's team, as the server has last told it.
    pub fn team(&self) -> Option<&Team> {
        self.team.as_ref()
    }

    /// Asks something about a match or a team. The request is carried out once, even if the stream
    /// breaks. Its answer is [`Event::RequestGranted`], [`Event::Rooms`] or
    /// [`Event::RequestRefused`]. Up to 8 requests can wait for theirs.
    pub fn request(&mut self, request: impl Into<Request>) -> Result<RequestId, Error> {
        self.stream.check_unclosed()?;
        let id = self.requests.push(request.into())?;
        self.flush_requests();
        Ok(id)
    }

    /// Has the library get the walls of this scene's map, and of each map that the player comes to
    /// later. [`Event::Walls`] says when they are there.
    pub fn want_walls(&mut self) {
        if !std::mem::replace(&mut self.wants_walls, true) {
            self.ask_for_walls();
        }
    }

    /// The walls of the scene that the player was last placed in, once they have come.
    pub fn walls(&self) -> Option<&Walls> {
        self.walls.walls.as_ref()
    }

    /// The token that [`Login::resume`] takes. Keep it as secret as a ticket.
    pub fn resume_token(&self) -> Option<&str> {
        self.session.resume_token()
    }

    /// Reports where the player is. Call it at least once a second while the player moves, and when
    /// it stops. If you call it more than 60 times a second, newer reports replace unsent ones.
    pub fn report(&mut self, motion: &Motion) -> Result<(), Error> {
        at_most("the number of points in a path", motion.path.len(), PATH_POINTS)?;
        self.stream.check_writable()?;
        let due = self.reports.submit(motion).map(client_message::Body::Report);
        due.for_each(|report| self.stream.put(report));
        Ok(())
    }

    /// Replaces the player's profile. Values that are signed into the ticket stay as they are, and
    /// a profile that gives them other values is refused.
    pub fn set_profile(&mut self, profile: Profile) -> Result<(), Error> {
        let profile = wire::Profile::from(profile);
        at_most("a profile's size in bytes", profile.encoded_len(), PROFILE_BYTES)?;
        self.try_put(client_message::Body::Profile(profile.clone()))?;
        self.session.on_profile(profile);
        Ok(())
    }

    /// Sends a game-defined message of up to 4 KiB, such as chat, an emote or a skill's effect. It
    /// arrives exactly once, even if the stream breaks. If it cannot, [`Event::Refused`] or
    /// [`Event::Undelivered`] follows.
    pub fn send(&mut self, audience: Audience, kind: u32, data: &[u8]) -> Result<(), Error> {
        at_most("a message's size in bytes", data.len(), MESSAGE_BYTES)?;
        self.stream.check_writable()?;
        if self.outbox.is_full() {
            return Err(Error::Backlog);
        }
        let (data, audience) = (data.to_vec().into(), audience.to_wire());
        self.outbox.push(wire::Post { kind, data, audience, number: 0 });
        self.flush_outbox();
        Ok(())
    }

    /// Removes the player from the scene at once. The answer is [`Event::Closed`].
    pub fn log_out(&mut self) {
        self.session.on_logout();
        self.stream.put(client_message::Body::Logout(wire::Logout {}));
        if !self.is_connected() {
            self.close(Reason::LoggedOut, "logged out while the stream was lost".into());
        }
    }

    /// Takes the oldest event.
    pub fn next_event(&mut self) -> Option<Event> {
        let mut event = self.events.pop_front()?;
        self.interpolator.on_event(&event);
        if let Event::Corrected { .. } = event {
            self.reports.on_corrected();
        }
        // The library sends `ready` only when the game takes the placement. Any earlier, the game
        // could still report a position in the old place, and the server would count it.
        if let Event::Placed { .. } | Event::Jumped { .. } = event {
            self.reports.on_placed();
            if self.placements.advance() {
                self.ready();
            } else if let Event::Placed { load, .. } = &mut event {
                *load = true;
            }
        }
        Some(event)
    }

    /// Where to draw everyone in view at `now`, as of the events that have been taken. Each glides
    /// from move to move and walks its path, about 160 ms in the past.
    pub fn poses(&self, now: Time) -> impl Iterator<Item = (Who, Pose)> {
        self.interpolator.poses(now)
    }

    /// One of the [`poses`](Self::poses), or `None` if `who` is not in view.
    pub fn pose(&self, now: Time, who: Who) -> Option<Pose> {
        self.interpolator.pose(now, who)
    }

    /// Sets from how far away a move is a teleport, which is drawn at once and not as a glide. It
    /// is 20 units until then.
    pub fn set_snap_distance(&mut self, distance: f32) {
        self.interpolator.snap_distance = distance;
    }

    /// The round trip to the server. It is known from a second after `ready`.
    pub fn round_trip(&self) -> Option<Duration> {
        self.clock.round_trip()
    }

    /// What the server's monotonic clock reads at `now`, as estimated from its pings.
    pub fn server_time(&self, now: Time) -> Option<Duration> {
        self.clock.server_time(now)
    }

    /// The bytes to write to the connection.
    pub fn outgoing(&self) -> &[u8] {
        self.stream.outgoing()
    }

    /// Drops the first `bytes` of [`outgoing`](Self::outgoing), which have been written.
    pub fn sent(&mut self, bytes: usize) {
        self.stream.sent(bytes);
    }

    /// Takes bytes that were read from the connection, in pieces of any size.
    pub fn receive(&mut self, now: Time, bytes: &[u8]) {
        if !self.is_connected() {
            return;
        }
        self.stream.on_bytes(now);
        self.reader.push(bytes);
        if let Err(error) = self.read_batches(now) {
            self.close(Reason::Malformed, format!("from the server: {error}"));
        }
    }

    /// Notices a server that has gone silent, and sends a report that had to wait. Call it once a
    /// frame, after you have passed everything that could be read to [`receive`](Self::receive).
    pub fn update(&mut self, now: Time) {
        self.interpolator.now = now;
        if let Some(report) = self.reports.take_due(now) {
            self.stream.put(client_message::Body::Report(report));
        }
        if self.stream.has_timed_out(now) {
            self.on_connection_lost(now, Reason::TimedOut, "the server has gone silent".into());
        }
    }

    /// Tells the client that the connection has ended or failed.
    pub fn disconnected(&mut self, now: Time, detail: &str) {
        self.on_connection_lost(now, Reason::Disconnected, detail.into());
    }

    /// Whether the connection is still in use. Once it is not, you can close it.
    pub fn is_connected(&self) -> bool {
        self.stream.is_connected()
    }

    /// The `host:port` that new connections must go to, from a redirect until the player is placed
    /// there. After that it is `None`, and a resume goes to the server that placed the player.
    pub fn redirected_to(&self) -> Option<&str> {
        self.session.redirected_to()
    }

    /// Returns true when it is time to resume, or to follow a [redirect](Self::redirected_to). Then
    /// open a new connection; [`outgoing`](Self::outgoing) has its first bytes.
    pub fn reconnect(&mut self, now: Time) -> bool {
        let Some(attempt) = self.stream.reconnect(now) else { return false };
        self.reports.take_held();
        self.requests.on_new_stream();
        self.reader = BatchReader::default();
        self.stream.put(client_message::Body::Login(self.session.next_login(attempt)));
        true
    }

    fn read_batches(&mut self, now: Time) -> Result<(), Malformed> {
        use server_message::Body;
        let mut owes_ack = false;
        while let Some(batch) = self.reader.next_batch()? {
            for body in batch.messages.into_iter().filter_map(|message| message.body) {
                if self.is_connected() {
                    owes_ack |= matches!(&body, Body::Message(message) if message.number != 0);
                    self.handle(now, batch.tick, body)?;
                }
            }
        }
        // The sender of a numbered message gets its receipt only after this acknowledgement.
        if owes_ack && self.stream.check_writable().is_ok() {
            self.stream.put(client_message::Body::Received(self.session.last_message()));
        }
        Ok(())
    }

    fn handle(
        &mut self,
        now: Time,
        tick: u64,
        body: server_message::Body,
    ) -> Result<(), Malformed> {
        use server_message::Body;
        self.stream.on_message(&body);
        let event = match body {
            Body::Moves(moves) => return self.view.on_moves(&moves, tick, &mut self.events),
            Body::Appear(appear) => self.view.on_appear(appear, tick)?,
            Body::Leave(leave) => self.view.on_leave(leave)?,
            Body::Profile(change) => self.view.on_profile(change)?,
            Body::Message(wire::Message { sender, kind, data, number }) => {
                self.session.on_numbered(number);
                Event::Message { sender: sender.map(PlayerId), kind, data: data.into() }
            }
            Body::Receipt(wire::Receipt { post, number, failure }) => {
                self.session.on_numbered(number);
                match self.outbox.on_receipt(post).zip(failure) {
                    Some((_, receipt::Failure::Refused(why))) => Event::refused(why),
                    Some((post, receipt::Failure::Undelivered(_))) => Event::undelivered(post),
                    None => return Ok(()),
                }
            }
            Body::Placed(mut placed) => {
                let map_hash = (!placed.jump).then(|| std::mem::take(&mut placed.map_hash));
                let (team, event) = (placed.team.take(), self.on_placed(placed));
                self.events.push_back(event);
                map_hash.into_iter().for_each(|hash| self.on_map(hash));
                self.on_team(team.unwrap_or_default());
                return Ok(());
            }
            Body::Team(team) => {
                self.on_team(team);
                return Ok(());
            }
            Body::Walls(piece) => {
                self.events.extend(self.walls.on_piece(&piece)?.then_some(Event::Walls));
                return Ok(());
            }
            Body::Doors(shut) => {
                self.events.extend(self.walls.on_doors(shut.doors).then_some(Event::Walls));
                return Ok(());
            }
            Body::Answer(answer) => {
                self.events.extend(self.requests.on_answer(answer));
                return Ok(());
            }
            // A resume brings the entry again.
            Body::Entry(entry) if self.entry.as_ref() == Some(&entry) => return Ok(()),
            Body::Entry(entry) => {
                Event::EntryChanged { entry: self.entry.insert(entry).clone().into() }
            }
            Body::Invitation(wire::Invitation { sender, name, code }) => {
                Event::Invited { sender: PlayerId(sender), name, code }
            }
            Body::Arrived(_) => Event::Arrived,
            Body::Casting(casting) => {
                Event::Casting { duration: Duration::from_millis(casting.duration_ms.into()) }
            }
            Body::TransferRefused(why) => {
                Event::TransferRefused { reason: why.reason(), detail: why.detail }
            }
            Body::Seat(seat) => Event::Seated { room: RoomId(seat.room), token: seat.token },
            Body::Redirect(redirect) if self.session.may_redirect() => {
                self.on_redirect(now, redirect)
            }
            Body::Correction(correction) => Event::Corrected {
                reason: correction.reason(),
                position: types::position(correction.position.unwrap_or_default()),
                facing: correction.facing,
            },
            Body::Refused(why) if self.stream.is_open() => {
                // Before a placement, it is the login that was refused, and the posts with it.
                if !self.session.is_placed() {
                    self.outbox.pause();
                }
                Event::refused(why)
            }
            Body::Refused(why) | Body::Closed(why) => {
                self.on_connection_lost(now, why.reason(), why.detail);
                return Ok(());
            }
            // A redirect that is not followed needs no answer: the `closed` after it ends the
            // login.
            Body::Redirect(_) => return Ok(()),
            // Only a room's stream carries these.
            Body::Challenge(_) | Body::Packet(_) | Body::Relocation(_) => return Ok(()),
            Body::Ping(ping) => {
                self.clock.on_ping(now, ping);
                let last_message = self.session.last_message();
                let pong = wire::Pong { server_time_us: ping.server_time_us, last_message };
                // A backlog leaves no room for the pong, but its bytes show that this end is alive.
                self.try_put(client_message::Body::Pong(pong)).ok();
                return Ok(());
            }
        };
        self.events.push_back(event);
        Ok(())
    }

    fn on_redirect(&mut self, now: Time, redirect: wire::Redirect) -> Event {
        let address = redirect.address.clone();
        // A server that placed the player may have delivered its posts, so the next must not get
        // them. One that only redirected the login has taken none, and they go to the next.
        if self.session.is_placed() {
            self.events.extend(self.outbox.drain().map(Event::undelivered));
        }
        self.outbox.pause();
        self.session.on_redirect(redirect);
        self.placements.forget_visit();
        self.clock = ServerClock::default();
        self.stream.restart(now);
        Event::Redirected { address }
    }

    fn on_placed(&mut self, placed: wire::Placed) -> Event {
        if let Some(profile) = self.session.on_placed(&placed) {
            self.stream.put(client_message::Body::Profile(profile));
        }
        self.outbox.on_placed(placed.dropped_for.map(|_| placed.last_post));
        self.flush_outbox();
        self.flush_requests();
        self.placements.push(placed.visit, SceneId(placed.map));
        if !placed.jump {
            self.view = SceneView::default();
        }
        Event::placed(placed)
    }

    fn on_map(&mut self, hash: String) {
        if hash != self.map_hash {
            (self.map_hash, self.walls) = (hash, WallsReceiver::default());
        }
        self.walls.restart();
        match self.walls() {
            Some(_) => self.events.push_back(Event::Walls),
            None => self.ask_for_walls(),
        }
    }

    /// A stream that has yet to place the player gets the question with that placement.
    fn ask_for_walls(&mut self) {
        if self.wants_walls
            && !self.map_hash.is_empty()
            && self.stream.is_open()
            && self.session.is_placed()
        {
            self.stream.put(client_message::Body::AskWalls(true));
        }
    }

    fn on_team(&mut self, team: wire::Team) {
        let team = Team::from_wire(team);
        if team != self.team {
            self.team = team.clone();
            self.events.push_back(Event::TeamChanged { team });
        }
    }

    /// Tries to continue the login on a new connection, and otherwise ends it.
    fn on_connection_lost(&mut self, now: Time, reason: Reason, detail: String) {
        if !self.is_connected() {
            return;
        }
        let (was_open, credential) = (self.stream.is_open(), self.session.credential());
        if !credential.is_some_and(|credential| self.stream.retry(now, reason, credential)) {
            self.close(reason, detail);
        } else if was_open {
            self.events.push_back(Event::Dropped { reason, detail });
        }
    }

    fn close(&mut self, reason: Reason, detail: String) {
        if self.stream.close() {
            self.events.extend(self.outbox.drain().map(Event::undelivered));
            self.events.extend(self.requests.abandon(reason));
            self.events.push_back(Event::Closed { reason, detail });
        }
    }

    fn flush_outbox(&mut self) {
        for post in self.outbox.take_unsent() {
            self.put_after_report(client_message::Body::Post(post));
        }
    }

    /// Requests wait until the stream has placed the player.
    fn flush_requests(&mut self) {
        if self.stream.is_open() && self.session.is_placed() {
            for request in self.requests.take_unsent() {
                self.stream.put(client_message::Body::Lobby(request));
            }
        }
    }

    fn try_put(&mut self, body: client_message::Body) -> Result<(), Error> {
        self.stream.check_writable().map(|()| self.put_after_report(body))
    }

    /// Sends a held report first, since the server may judge `body` by where the player stands.
    fn put_after_report(&mut self, body: client_message::Body) {
        if let Some(report) = self.reports.take_held() {
            self.stream.put(client_message::Body::Report(report));
        }
        self.stream.put(body);
    }
}
