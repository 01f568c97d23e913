//! An arena's spectators. Each follows one player's seat, and is shown its view through a delay
//! line that all who follow that player share.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tickshard_proto::snapshot::Head;
use tickshard_proto::wire::{ArenaEvent, End, EndReason, Presence, RoomStatus, arena_event};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::engine::{ArenaRunner, Loader, Saver};

use super::delay_line::DelayLine;
use super::deltas::Deltas;
use super::downlink::{Downlink, Outgoing, Writers};
use super::events::EventLog;
use crate::config::RoomSettings;
use crate::net::link::{Endpoint, LinkEvent, Priority};
use crate::room::game::SpectatorTurn;
use crate::room::roster::Roster;

/// A seat is recorded for this long after a token for it was made or a spectator was last heard.
const UNWATCHED: Duration = Duration::from_secs(60);
/// The most memory that all delay lines of a room may take. Beyond it, the largest is given up.
const MOST_BYTES: usize = 64 << 20;

/// One player's time in a seat.
#[derive(Serialize, Deserialize)]
struct Feed {
    seat: SeatId,
    /// The player has lost the seat, or the room has ended, so nothing more is recorded.
    is_over: bool,
    wanted_at: u32,
    #[serde(skip)]
    line: Option<Box<DelayLine>>,
    #[serde(skip)]
    deltas: Deltas,
    /// The last event about the doors that the line has played, for a spectator who comes later.
    #[serde(skip)]
    doors: Option<arena_event::Body>,
}

struct Spectator {
    feed: usize,
    /// It has one from when it opens a link until its feed's line is given up.
    downlink: Option<Box<Downlink>>,
}

pub struct Spectating {
    delay_ticks: u32,
    unwatched_ticks: u32,
    tick: u32,
    feeds: Vec<Feed>,
    /// There is one for each token that was given out, in that order.
    spectators: Vec<Spectator>,
}

impl Spectating {
    pub fn new(settings: &RoomSettings) -> Self {
        let [delay_ticks, unwatched_ticks] =
            [settings.spectator_delay, UNWATCHED].map(|span| settings.ticks(span));
        Self { delay_ticks, unwatched_ticks, tick: 0, feeds: Vec::new(), spectators: Vec::new() }
    }

    pub fn add(&mut self, seat: SeatId, roster: &Roster) {
        let found = self.feeds.iter().position(|feed| feed.seat == seat && !feed.is_over);
        let feed = found.unwrap_or_else(|| {
            let is_over = roster[seat].presence == Presence::Left;
            self.feeds.push(Feed {
                seat,
                is_over,
                wanted_at: 0,
                line: None,
                deltas: Deltas::default(),
                doors: None,
            });
            self.feeds.len() - 1
        });
        self.feeds[feed].want(self.tick, roster);
        self.spectators.push(Spectator { feed, downlink: None });
    }

    pub fn handle_event(&mut self, index: usize, event: LinkEvent, roster: &Roster) {
        let Spectator { feed, downlink } = &mut self.spectators[index];
        let line = self.feeds[*feed].want(self.tick, roster);
        let known_tick = match event {
            LinkEvent::Opened => 0,
            LinkEvent::Resumed(resume) => resume.received,
            LinkEvent::Status(status) => {
                if let Some(downlink) = downlink {
                    downlink.acknowledge(&status);
                }
                return;
            }
        };
        let (downlink, tick) = (downlink.get_or_insert_default(), line.tick());
        downlink.restart(line.roster(), tick, known_tick);
        let doors = self.feeds[*feed].doors.clone();
        doors.into_iter().for_each(|doors| downlink.events.push_for_link(tick, doors));
    }

    /// Records an event that `seat` is told.
    pub fn tell(&mut self, seat: SeatId, event: &ArenaEvent) {
        let hears = |feed: &&mut Feed| !feed.is_over && feed.seat == seat;
        for line in self.feeds.iter_mut().filter(hears).filter_map(|feed| feed.line.as_mut()) {
            line.tell(event.clone());
        }
    }

    /// The events of each spectator that has had a link.
    pub fn event_logs(&mut self) -> impl Iterator<Item = (SeatId, &mut EventLog)> {
        self.spectators.iter_mut().enumerate().filter_map(|(index, spectator)| {
            Some((SeatId::spectator(index), &mut spectator.downlink.as_mut()?.events))
        })
    }

    /// Has the seats recorded that spectators have had links to, since a rebuild cannot tell who is
    /// still watching.
    pub fn want_watched(&mut self, roster: &Roster) {
        for spectator in self.spectators.iter().filter(|spectator| spectator.downlink.is_some()) {
            self.feeds[spectator.feed].want(self.tick, roster);
        }
    }

    /// Leaves the recordings out. The room keeps a checkpoint back until they have moved past it.
    pub fn save_state(&self, to: &mut Saver) {
        let spectators =
            self.spectators.iter().map(|spectator| (spectator.feed, spectator.downlink.is_some()));
        to.put(&(self.tick, &self.feeds, Vec::from_iter(spectators)));
    }

    pub fn restore_state(&mut self, from: &mut Loader<'_>) -> Result<(), String> {
        let spectators: Vec<(usize, bool)>;
        (self.tick, self.feeds, spectators) = from.take()?;
        let spectator =
            |(feed, had_link): (_, bool)| Spectator { feed, downlink: had_link.then(Box::default) };
        self.spectators = spectators.into_iter().map(spectator).collect();
        Ok(())
    }

    /// A seat's player has left or been replaced. Its spectators have no right to see any more.
    pub fn end_feeds_of(&mut self, seat: SeatId) {
        self.feeds.iter_mut().filter(|feed| feed.seat == seat).for_each(|feed| feed.is_over = true);
    }

    /// Records this tick of each feed, and plays the one that has waited out the delay.
    pub fn advance(&mut self, tick: u32, runner: &ArenaRunner, roster: &Roster) {
        self.tick = tick;
        for (index, feed) in self.feeds.iter_mut().enumerate() {
            let Some(line) = &mut feed.line else { continue };
            if !feed.is_over && tick > 0 {
                // A line that begins late lacks the changes of the doors so far.
                if line.tick() == 0 && line.is_empty() {
                    let doors = runner.doors_event().map(|doors| ArenaEvent {
                        tick,
                        number: 0,
                        body: Some(doors),
                    });
                    doors.into_iter().for_each(|doors| line.tell(doors));
                }
                line.record(tick, runner.seat_view(feed.seat), roster);
            }
            for event in line.play(tick.saturating_sub(self.delay_ticks)).unwrap_or_default() {
                let followers =
                    self.spectators.iter_mut().filter(|spectator| spectator.feed == index);
                for downlink in followers.filter_map(|spectator| spectator.downlink.as_mut()) {
                    downlink.events.push(event.clone());
                }
                if let Some(arena_event::Body::Doors(_)) = event.body {
                    feed.doors = event.body;
                }
            }
        }
        let lines = || {
            let feeds = self.feeds.iter().enumerate();
            feeds.filter_map(|(index, feed)| {
                Some((index, feed.wanted_at, feed.line.as_ref()?.bytes() + feed.deltas.bytes()))
            })
        };
        let is_too_much = lines().map(|(.., bytes)| bytes).sum::<usize>() > MOST_BYTES;
        let largest = lines().filter(|_| is_too_much).max_by_key(|&(.., bytes)| bytes);
        let unwatched = lines().find(|&(_, wanted_at, _)| tick - wanted_at > self.unwatched_ticks);
        if let Some((index, ..)) = largest.or(unwatched) {
            (self.feeds[index].line, self.feeds[index].deltas) = Default::default();
            let followers = self.spectators.iter_mut().filter(|spectator| spectator.feed == index);
            followers.for_each(|spectator| spectator.downlink = None);
        }
    }

    pub fn show(
        &mut self,
        now: Time,
        turn: SpectatorTurn<'_>,
        writers: &mut Writers,
        endpoint: &mut Endpoint,
    ) {
        let SpectatorTurn { index, link, lobby, end } = turn;
        let Spectator { feed, downlink } = &mut self.spectators[index];
        let feed = &mut self.feeds[*feed];
        feed.is_over |= end.is_some();
        let (Some(line), Some(downlink)) = (feed.line.as_deref(), downlink) else {
            let detail = "the room could not keep this seat's view for the spectators' delay";
            return link.end(now, End::new(EndReason::TooFarBehind, detail), endpoint);
        };
        if feed.is_over && line.is_empty() && link.acked() == downlink.log_end() {
            let gone = || End::new(EndReason::Left, "the player no longer has its seat");
            return link.end(now, end.cloned().unwrap_or_else(gone), endpoint);
        }
        let viewer = &line.roster()[feed.seat];
        let head = Head { tick: line.tick(), ..Head::default() };
        let status = RoomStatus { lobby: Bytes::copy_from_slice(lobby), ..RoomStatus::default() };
        let (deltas, priority) = (&mut feed.deltas, Priority::Background);
        let outgoing = Outgoing { view: line, deltas, viewer, head, status, priority };
        downlink.send(now, link, outgoing, writers, endpoint);
    }
}

impl Feed {
    fn want(&mut self, tick: u32, roster: &Roster) -> &DelayLine {
        self.wanted_at = tick;
        self.line.get_or_insert_with(|| Box::new(DelayLine::new(roster.clone())))
    }
}
