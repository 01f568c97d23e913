//! What is particular to an arena: commands go to its rules, and each seat is sent what it may see.

mod arrivals;
mod commands;
mod delay;
mod mailbox;
mod replica;
mod rerun;

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tickshard_proto::snapshot::Head;
use tickshard_proto::wire::{self, End, EndReason, Presence, RoomStatus, arena_event, room_record};
use tickshard_proto::{SeatId, Time};
use tickshard_rules::engine::{ArenaFactory, ArenaRunner, Budget, Stopwatch};

pub use rerun::Rerun;

use super::history::History;
use super::link::{Role, SeatLink};
use super::{Endpoint, News};
use crate::config::RoomSettings;
use arrivals::Arrivals;
use commands::Commands;
use delay::Delay;
use mailbox::Mailbox;
use replica::Replica;

/// A client that has nothing yet gets snapshots as large as a datagram allows, for up to a second.
const FIRST_SNAPSHOT_BYTES: usize = 1000;
/// One that has been silent for this long gets none.
const SILENT: Duration = Duration::from_secs(1);

/// What the room keeps for one seat's client.
#[derive(Default)]
struct Remote {
    commands: Commands,
    mailbox: Mailbox,
    replica: Replica,
    delay: Delay,
    arrivals: Arrivals,
    /// The commands that were dropped last, and where the event that says so ends in the mailbox.
    dropped: Option<(wire::DroppedCommands, u64)>,
}

pub struct ArenaGame {
    game: ArenaRunner,
    /// As clients get it, with no seed.
    roster: wire::Roster,
    remotes: Vec<Remote>,
    /// What the next tick will be given.
    record: wire::ArenaTick,
    /// Of the latest snapshots. It runs on past the rules' last tick while the room settles.
    pub snapshot_tick: u32,
    packed: Vec<u8>,
    /// Lends each snapshot to its status, and has it back once that is sent.
    lender: BytesMut,
}

impl ArenaGame {
    pub fn new(roster: &wire::Roster, kind: &ArenaFactory, stopwatch: Stopwatch) -> Self {
        let budget = Budget::new(stopwatch, Duration::from_secs(1) / roster.frame_hz);
        let arena = roster.arena.clone().map(|setup| wire::ArenaSetup { seed: 0, ..setup });
        Self {
            game: ArenaRunner::new(roster, kind, budget),
            roster: wire::Roster { arena, ..roster.clone() },
            remotes: roster.seats.iter().map(|_| Remote::default()).collect(),
            record: wire::ArenaTick::default(),
            snapshot_tick: 0,
            packed: Vec::new(),
            lender: BytesMut::new(),
        }
    }

    /// How many ticks its rules have run.
    pub fn ticks(&self) -> u32 {
        self.game.ticks()
    }

    /// How many commands a seat has ever sent.
    pub fn commands(&self, seat: SeatId) -> u64 {
        self.remotes[seat.index()].commands.taken
    }

    pub fn set_loadout(&mut self, seat: SeatId, loadout: &[u8]) {
        self.game.set_loadout(seat, loadout);
    }

    /// A seat's link has its log up to this offset.
    pub fn received(&mut self, now: Time, seat: SeatId, offset: u64) {
        self.remotes[seat.index()].arrivals.note(now, offset);
    }

    /// Takes the command whose record ends at `end` of its seat's log. `None` is only counted.
    pub fn take_command(
        &mut self,
        seat: SeatId,
        command: Option<wire::Command>,
        end: u64,
        tick_due: Time,
    ) {
        let remote = &mut self.remotes[seat.index()];
        let waited = remote.arrivals.of(end).map_or(Duration::ZERO, |came| tick_due - came);
        remote.commands.push(command.map(|command| (command, waited)));
    }

    pub fn announce(&mut self, change: wire::PresenceChange) {
        self.record.presence.push(change);
        self.tell_all(self.ticks() + 1, &arena_event::Body::Presence(change));
    }

    /// A seat has a new link, whose client knows nothing.
    pub fn rejoined(&mut self, seat: SeatId) {
        let (tick, arena, remote) =
            (self.ticks(), self.game.arena(), &mut self.remotes[seat.index()]);
        remote.mailbox.reopen(&self.roster, tick);
        (remote.replica, remote.delay, remote.arrivals, remote.dropped) = Default::default();
        remote.commands.newest_snapshot = 0;
        for other in arena.seats().filter(|&other| arena.player(other).presence != Presence::Online)
        {
            let change = wire::PresenceChange {
                seat: other.0.into(),
                presence: arena.player(other).presence.into(),
            };
            remote.mailbox.post(tick, arena_event::Body::Presence(change));
        }
    }

    /// Takes a client's acknowledgement of snapshots, which came at `now`.
    pub fn heard(&mut self, now: Time, seat: SeatId, status: &wire::SeatStatus) {
        let remote = &mut self.remotes[seat.index()];
        remote.commands.newest_snapshot = status.frames_run.min(self.snapshot_tick);
        if let Some(sent) = remote.replica.acknowledge(status.frames_run, status.earlier_snapshots)
        {
            remote
                .delay
                .sample((now - sent).saturating_sub(Duration::from_micros(status.held_us.into())));
        }
    }

    /// Whether a seat's client has all its events, once it has acknowledged this much.
    pub fn has_told(&self, seat: SeatId, acked: u64) -> bool {
        acked == self.remotes[seat.index()].mailbox.log.end()
    }

    /// Runs the rules for a tick, and returns their verdict if that was the last.
    pub fn run(
        &mut self,
        history: &mut History,
        settings: &RoomSettings,
        endpoint: &mut Endpoint,
    ) -> Result<Option<wire::Verdict>, End> {
        let (tick, seats) = (self.ticks() + 1, self.remotes.len());
        for (seat, Remote { commands, mailbox, delay, dropped: last_dropped, .. }) in
            (0..).zip(&mut self.remotes)
        {
            if let Some(dropped) =
                commands.drain_into((seat, seats), tick, delay, settings, &mut self.record.commands)
            {
                mailbox.post(tick, arena_event::Body::Dropped(dropped));
                *last_dropped = Some((dropped, mailbox.log.end()));
            }
        }
        // Noted first, so that the replay of a panic has what caused it.
        let record = wire::RoomRecord {
            body: Some(room_record::Body::ArenaTick(std::mem::take(&mut self.record))),
        };
        history.append_record(&record);
        if let Some(room_record::Body::ArenaTick(record)) = record.body {
            self.record = record;
        }
        if let Err(failure) = self.game.tick(&self.record) {
            endpoint.news.push(News::RulesPanicked(failure.to_string()));
            return Err(End::new(EndReason::RulesFailed, failure.to_string()));
        }
        if let Some(took) = self.game.take_overrun() {
            endpoint.news.push(News::RulesOverran(format!("tick {tick} took {took:.1?}")));
        }
        self.record.presence.clear();
        self.record.commands.clear();

        for (seat, event) in self.game.drain_events() {
            self.remotes[seat.index()].mailbox.post(tick, event);
        }
        if tick.is_multiple_of(settings.frame_hz) {
            self.note_state(history);
        }
        Ok(self.game.result().cloned().map(|result| wire::Verdict {
            agreement: wire::Agreement::Ruled.into(),
            result,
            ..Default::default()
        }))
    }

    pub fn conclude(&mut self, verdict: wire::Verdict) {
        self.tell_all(self.ticks(), &arena_event::Body::Finished(verdict));
    }

    /// A seat's round trip, less the time that either end waited.
    pub fn round_trip(&self, seat: SeatId) -> Duration {
        self.remotes[seat.index()].delay.mean()
    }

    /// Gives the replay something to check a second run by.
    fn note_state(&self, history: &mut History) {
        history.append(room_record::Body::ArenaChecksum(self.game.checksum()));
    }

    /// The same for the state in which the room ends. Rules that never ran, or have failed, have none.
    pub fn last_checksum(&self, end: &End) -> Option<room_record::Body> {
        (self.ticks() > 0 && end.reason() != EndReason::RulesFailed)
            .then(|| room_record::Body::ArenaChecksum(self.game.checksum()))
    }

    /// Sends a seat its events, and a snapshot once the room has started.
    pub fn send(
        &mut self,
        now: Time,
        (seat, link): (SeatId, &mut SeatLink),
        lobby: &[u8],
        settings: &RoomSettings,
        endpoint: &mut Endpoint,
    ) {
        let Remote { commands, mailbox, replica, delay, dropped, .. } =
            &mut self.remotes[seat.index()];
        if !mailbox.acknowledge(link.acked()) {
            let end = End::new(EndReason::TooFarBehind, "too many events were waiting; join again");
            return link.end(now, end, endpoint);
        }
        self.packed.clear();
        if self.snapshot_tick > 0 && link.is_open(now, SILENT) {
            let view = self.game.seat_view(seat);
            let (own, epoch) = view.controlled();
            let round_trip_ms = delay.least().as_millis() as u32;
            let head = Head {
                tick: self.snapshot_tick,
                round_trip_ms,
                commands: commands.taken,
                own,
                epoch,
                ..Head::default()
            };
            replica.write(now, view, head, settings, &mut self.packed);
        }
        self.lender.extend_from_slice(&self.packed);
        // A snapshot can overtake the event, and would then settle commands that had no effect with no word of it.
        dropped.take_if(|(_, end)| link.acked() >= *end);
        let status = RoomStatus {
            dropped: dropped.map(|(dropped, _)| dropped),
            lobby: Bytes::copy_from_slice(lobby),
            snapshot: self.lender.split().freeze(),
            ..RoomStatus::default()
        };
        link.send_log(now, (&mailbox.log, mailbox.log.end()), status, Role::Playing, endpoint);
    }

    fn tell_all(&mut self, tick: u32, event: &arena_event::Body) {
        self.remotes.iter_mut().for_each(|remote| remote.mailbox.post(tick, event.clone()));
    }
}
