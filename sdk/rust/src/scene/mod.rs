//! A player in a scene: the client's end of the stream.

mod event;
mod types;
mod view;

use std::collections::VecDeque;
use std::time::Duration;

use prost::Message;
use tickshard_proto::limits::{BATCH_BYTES, MESSAGE_BYTES, PATH_POINTS, PROFILE_BYTES};
use tickshard_proto::wire::{self, client_message, post, server_message};
use tickshard_proto::{Malformed, VERSION, framing};

pub use event::Event;
pub use tickshard_proto::wire::Reason;
pub use types::{Attribute, Audience, Grid, Login, Motion, Position, Profile};

use crate::{Error, PlayerId, SceneId, Time, ZoneId, at_most};
use view::View;

/// The server pings every 10 s, so this much silence means that it is gone. It does not while the client loads.
const SILENCE: Duration = Duration::from_secs(30);
const PINGS: usize = 4;
/// Calls fail with [`Error::Backlog`] while this much has yet to be sent.
const OUTPUT_BYTES: usize = 128 * 1024;

/// The client's end of a stream, with no socket or clock.
///
/// Write [`outgoing`](Self::outgoing) to a TCP connection, pass what it reads to
/// [`receive`](Self::receive), call [`update`](Self::update) now and then, and take the events.
pub struct SceneClient {
    input: Vec<u8>,
    output: Vec<u8>,
    events: VecDeque<Event>,
    view: View,
    heard: Time,
    /// From `Placed` until the next ping.
    loading: bool,
    /// The latest pings, and when each came. The fastest of them counts, since a hiccup only ever delays.
    pings: VecDeque<(wire::Ping, Time)>,
    closed: bool,
}

impl SceneClient {
    /// Opens the stream and logs in. The answer is [`Event::Placed`] or [`Event::Refused`].
    pub fn new(now: Time, login: Login) -> Self {
        let mut client = Self {
            input: Vec::new(),
            output: [&framing::MAGIC[..], &[VERSION]].concat(),
            events: VecDeque::new(),
            view: View::default(),
            heard: now,
            loading: false,
            pings: VecDeque::new(),
            closed: false,
        };
        client.log_in(login);
        client
    }

    /// Tries again after a refused login. The server allows 5 s from the refusal.
    pub fn log_in(&mut self, login: Login) {
        self.put(client_message::Body::Login(login.0));
    }

    /// Says that the scene is loaded. Everyone in view then appears, and reports count.
    pub fn ready(&mut self) {
        self.put(client_message::Body::Ready(wire::Ready {}));
    }

    /// Reports where the player is. Call it 1 to 30 times a second while it moves, and once when it stops.
    pub fn report(&mut self, motion: &Motion) -> Result<(), Error> {
        at_most("the number of points in a path", motion.path.len(), PATH_POINTS)?;
        self.try_put(client_message::Body::Report(motion.report()))
    }

    /// Replaces the player's profile. What its ticket signed stays, and cannot be set to another value.
    pub fn set_profile(&mut self, profile: Profile) -> Result<(), Error> {
        let profile = wire::Profile::from(profile);
        at_most("a profile's size in bytes", profile.encoded_len(), PROFILE_BYTES)?;
        self.try_put(client_message::Body::Profile(profile))
    }

    /// Sends a game-defined message of up to 4 KiB: chat, an emote, a skill's effect.
    pub fn send(&mut self, audience: Audience, kind: u32, data: &[u8]) -> Result<(), Error> {
        at_most("a message's size in bytes", data.len(), MESSAGE_BYTES)?;
        let audience = match audience {
            Audience::View => None,
            Audience::Scene => Some(post::Audience::Scene(true)),
            Audience::Player(player) => Some(post::Audience::Player(player.0)),
        };
        let post = wire::Post { kind, data: data.to_vec().into(), audience };
        self.try_put(client_message::Body::Post(post))
    }

    /// Removes the player at once. The answer is [`Event::Closed`].
    pub fn log_out(&mut self) {
        self.put(client_message::Body::Logout(wire::Logout {}));
    }

    /// The oldest event not yet taken.
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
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
        if self.closed {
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

    /// Notices a server that has gone silent. Call it after passing on all that could be read.
    pub fn update(&mut self, now: Time) {
        if now - self.heard > SILENCE * if self.loading { 3 } else { 1 } {
            self.close(Reason::TimedOut, "the server has gone silent".into());
        }
    }

    /// Says that the connection has ended or failed.
    pub fn disconnected(&mut self, detail: &str) {
        self.close(Reason::Disconnected, detail.into());
    }

    /// Whether the stream has ended, so that its connection can be closed.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    fn read_batches(&mut self, now: Time, input: &[u8]) -> Result<usize, Malformed> {
        let mut rest = input;
        while let Some(body) = framing::find(rest, BATCH_BYTES).or(Err(Malformed("length")))? {
            let batch = wire::ServerBatch::decode(&rest[body.clone()]);
            let batch = batch.or(Err(Malformed("batch")))?;
            for body in batch.messages.into_iter().filter_map(|message| message.body) {
                if !self.closed {
                    self.handle(now, batch.tick, body)?;
                }
            }
            rest = &rest[body.end..];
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
            Body::Message(wire::Message { sender, kind, data }) => {
                Event::Message { sender: PlayerId(sender), kind, data: data.into() }
            }
            Body::Placed(placed) => Event::Placed {
                zone: ZoneId(placed.zone),
                player: PlayerId(placed.player),
                scene: SceneId(placed.scene),
                line: placed.line,
                position: types::position(placed.position.unwrap_or_default()),
                facing: placed.facing,
                grid: placed.grid.map(|wire::Grid { cell_size, reach, view_cap }| Grid {
                    cell_size,
                    reach,
                    view_cap: view_cap as usize,
                }),
            },
            Body::Correction(correction) => Event::Corrected {
                reason: correction.reason(),
                position: types::position(correction.position.unwrap_or_default()),
                facing: correction.facing,
            },
            Body::Refused(why) => Event::Refused { reason: why.reason(), detail: why.detail },
            Body::Closed(why) => {
                self.close(why.reason(), why.detail);
                return Ok(());
            }
            Body::Ping(ping) => {
                self.pings.truncate(PINGS - 1);
                self.pings.push_front((ping, now));
                let pong = wire::Pong { server_time_us: ping.server_time_us };
                // With a backlog, the backlog itself will show that this end lives.
                self.try_put(client_message::Body::Pong(pong)).ok();
                return Ok(());
            }
        };
        self.events.push_back(event);
        Ok(())
    }

    fn close(&mut self, reason: Reason, detail: String) {
        if !std::mem::replace(&mut self.closed, true) {
            self.output.clear();
            self.events.push_back(Event::Closed { reason, detail });
        }
    }

    fn try_put(&mut self, body: client_message::Body) -> Result<(), Error> {
        if self.closed {
            return Err(Error::OutOfTurn("the stream is closed"));
        }
        if self.output.len() >= OUTPUT_BYTES {
            return Err(Error::Backlog);
        }
        self.put(body);
        Ok(())
    }

    fn put(&mut self, body: client_message::Body) {
        if !self.closed {
            let messages = vec![wire::ClientMessage { body: Some(body) }];
            framing::put(&mut self.output, &wire::ClientBatch { messages });
        }
    }
}
