//! What a room knows of one seat beyond its log: the seat's link, and how far its client has come.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::wire::{self, End, EndReason, LOBBY_ABSENT, LOBBY_READY, Presence, room_note};
use tickshard_proto::{SeatId, Time};

use super::io::{RoomIo, SeatChange};
use super::log::RoomLog;
use super::result::{Exit, SeatResult};
use super::roster::{Roster, RosterEntry};
use crate::base::stats::Dropped;
use crate::net::link::{
    Applicant, Endpoint, Incoming, LinkAcceptor, LinkEvent, LinkStart, ServerLink,
};

/// How far a seat's client has followed the room. Each time is an age of the room.
#[derive(Default, Serialize, Deserialize)]
pub struct SeatProgress {
    /// The frames that the present client has run. In an arena, its newest snapshot.
    pub frames_run: u32,
    /// When `frames_run` last rose.
    pub ran_at: Duration,
    /// The most frames that any of the seat's clients has run.
    pub furthest_frame: u32,
    /// How much the present client has acknowledged, in a unit that the game chooses.
    pub acked: u64,
    /// When `acked` last rose.
    pub acked_at: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Seat {
    acceptor: LinkAcceptor,
    progress: SeatProgress,
    loaded_percent: u8,
    /// How the seat was given up. The roster says so once the seat's last input has landed.
    departure: Option<Exit>,
    /// The room's age when the player became a newcomer. It stays one until it first plays or goes
    /// offline.
    newcomer_since: Option<Duration>,
    /// The backend has been told that the player is here, and not since that it went offline.
    is_announced: bool,
    /// It tells a repeated request for the seat from one with other data.
    data_checksum: u32,
    /// The player was kicked, and has not joined since.
    is_kicked: bool,
    /// The seat refuses links before this time. The world says so again after a rebuild.
    #[serde(skip)]
    barred_until: Time,
    /// This many of the next inputs or commands were taken over the link that the present one resumes.
    #[serde(skip)]
    pub repeated_inputs: u64,
    /// The frames in which the seat was away, dropped or offline.
    frames_absent: u32,
}

impl Seat {
    pub fn new(acceptor: LinkAcceptor, data: &str) -> Self {
        Self {
            acceptor,
            progress: SeatProgress::default(),
            loaded_percent: 0,
            departure: None,
            newcomer_since: None,
            is_announced: false,
            data_checksum: crc32fast::hash(data.as_bytes()),
            is_kicked: false,
            barred_until: Time::ZERO,
            repeated_inputs: 0,
            frames_absent: 0,
        }
    }

    pub fn link(&self) -> Option<&ServerLink> {
        self.acceptor.link()
    }

    pub fn link_mut(&mut self) -> Option<&mut ServerLink> {
        self.acceptor.link_mut()
    }

    /// The link, and how many of the next inputs or commands on it have been taken before.
    pub fn inbound(&mut self) -> Option<(&mut ServerLink, &mut u64)> {
        Some((self.acceptor.link_mut()?, &mut self.repeated_inputs))
    }

    pub fn acceptor(&self) -> &LinkAcceptor {
        &self.acceptor
    }

    pub fn acceptor_mut(&mut self) -> &mut LinkAcceptor {
        &mut self.acceptor
    }

    /// Whether the seat has a link that has not ended.
    pub fn is_linked(&self) -> bool {
        self.link().is_some_and(|link| !link.is_ended())
    }

    /// The offset up to which the seat's link has had its log acknowledged.
    pub fn acked(&self) -> u64 {
        self.link().map_or(0, ServerLink::acked)
    }

    pub fn progress(&self) -> &SeatProgress {
        &self.progress
    }

    pub fn is_leaving(&self) -> bool {
        self.departure.is_some()
    }

    pub fn was_freed(&self) -> bool {
        self.departure == Some(Exit::Freed)
    }

    pub fn set_data(&mut self, data: &str) {
        self.data_checksum = crc32fast::hash(data.as_bytes());
    }

    pub fn has_data(&self, data: &str) -> bool {
        self.data_checksum == crc32fast::hash(data.as_bytes())
    }

    pub fn newcomer_since(&self) -> Option<Duration> {
        self.newcomer_since
    }

    /// See [`LinkAcceptor::revision`].
    pub fn revision(&self) -> Option<u8> {
        self.acceptor.revision()
    }

    /// See [`LinkAcceptor::handle_incoming`].
    pub fn handle_incoming(
        &mut self,
        now: Time,
        incoming: Incoming<'_>,
        admit: impl FnOnce(Applicant<'_>) -> Result<LinkStart, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Option<LinkEvent>, Dropped> {
        let event = self.acceptor.handle_incoming(now, incoming, admit, endpoint)?;
        match &event {
            // The client of a new link begins again with frame 1.
            Some(LinkEvent::Opened) => self.begin_client(),
            Some(LinkEvent::Status(status)) => {
                self.loaded_percent = status.loaded_percent.min(100) as u8;
            }
            Some(LinkEvent::Resumed(_)) | None => {}
        }
        Ok(event)
    }

    /// Applies a note about this seat, and tells the world what the seat told it then.
    pub fn replay(
        &mut self,
        id: SeatId,
        note: &room_note::Body,
        log: &mut RoomLog,
        io: &mut RoomIo,
    ) {
        match *note {
            room_note::Body::Client(client) => {
                self.acceptor.expect(client);
                self.begin_client();
            }
            room_note::Body::Joined(_) => self.announce_arrival(id, log, io),
            room_note::Body::Offline(furthest_frame) => {
                self.progress.furthest_frame = furthest_frame;
                self.announce_offline(id, log, io);
            }
            room_note::Body::Departure(wire::Departure { freed, replaced, furthest_frame }) => {
                self.progress.furthest_frame = furthest_frame;
                let how = if freed {
                    Exit::Freed
                } else if replaced {
                    Exit::Replaced
                } else {
                    Exit::Left
                };
                self.depart(id, how, log, io);
            }
            room_note::Body::Kicked(_) => self.is_kicked = true,
            _ => {}
        }
    }

    /// In a rebuild, takes a seat that is online to have run every frame so far.
    pub fn assume_played(&mut self, frames: u32) {
        if !self.is_leaving() {
            self.progress.furthest_frame = frames;
        }
    }

    /// Starts the time-outs of a rebuilt seat anew. One that was online counts as having `acked` all.
    pub fn resume(&mut self, age: Duration, presence: Presence, frames: u32, acked: u64) {
        self.start(if presence == Presence::Offline { Duration::ZERO } else { age });
        (self.progress.frames_run, self.progress.acked) = (0, 0);
        if presence == Presence::Online {
            self.advance(age, frames, acked);
        }
    }

    fn begin_client(&mut self) {
        (self.progress.frames_run, self.progress.acked) = (0, 0);
        (self.is_kicked, self.repeated_inputs) = (false, 0);
    }

    /// The seat's time-outs run from the start of the room, not from its join.
    pub fn start(&mut self, age: Duration) {
        (self.progress.ran_at, self.progress.acked_at) = (age, age);
    }

    /// Gives the player time to come, during which the room neither waits for it nor gives it up.
    pub fn become_newcomer(&mut self, age: Duration) {
        self.newcomer_since = Some(age);
        self.start(age);
    }

    /// Whether the player has just come, for the first time or after it was offline.
    pub fn has_arrived(&self, presence: Presence) -> bool {
        !self.is_announced && presence != Presence::Offline && self.is_linked()
    }

    pub fn announce_arrival(&mut self, id: SeatId, log: &mut RoomLog, io: &mut RoomIo) {
        self.is_announced = true;
        log.note(id, room_note::Body::Joined(true));
        log.announce(id, SeatChange::Joined, io);
    }

    pub fn announce_offline(&self, id: SeatId, log: &mut RoomLog, io: &mut RoomIo) {
        log.note(id, room_note::Body::Offline(self.progress.furthest_frame));
        log.announce(id, SeatChange::Offline, io);
    }

    /// Takes what the client says that it has. A client cannot take back what it said before.
    pub fn advance(&mut self, age: Duration, frames_run: u32, acked: u64) {
        let progress = &mut self.progress;
        if frames_run > progress.frames_run {
            (progress.frames_run, progress.ran_at) = (frames_run, age);
            progress.furthest_frame = progress.furthest_frame.max(frames_run);
        }
        if acked > progress.acked {
            (progress.acked, progress.acked_at) = (acked, age);
        }
    }

    /// Counts a frame that the seat spends with this presence.
    pub fn count_frame(&mut self, presence: Presence) {
        let is_absent = matches!(presence, Presence::Away | Presence::Dropped | Presence::Offline);
        self.frames_absent += u32::from(is_absent);
        self.is_announced &= presence != Presence::Offline;
        self.newcomer_since.take_if(|_| presence != Presence::Joining);
    }

    /// Takes the seat from its player, unless it has been given up already.
    pub fn depart(&mut self, id: SeatId, how: Exit, log: &mut RoomLog, io: &mut RoomIo) {
        if self.departure.is_none() {
            self.departure = Some(how);
            let (freed, replaced) = (how == Exit::Freed, how == Exit::Replaced);
            let furthest_frame = self.progress.furthest_frame;
            log.note(
                id,
                room_note::Body::Departure(wire::Departure { freed, replaced, furthest_frame }),
            );
            log.announce(id, SeatChange::Left, io);
        }
    }

    /// The same, and the player's client is told at once.
    pub fn evict(&mut self, now: Time, id: SeatId, how: Exit, log: &mut RoomLog, io: &mut RoomIo) {
        self.depart(id, how, log, io);
        self.acceptor.end_link(now, departed(self.departure.unwrap_or(how)), io.endpoint_mut());
    }

    /// Puts a newcomer's seat in the place of this one.
    pub fn pass_to(&mut self, mut next: Self) {
        next.acceptor.succeed(&mut self.acceptor);
        *self = next;
    }

    /// Ends the link if its client is too old for what the room has begun to use.
    pub fn check_revision(&mut self, now: Time, roster: &Roster, endpoint: &mut Endpoint) {
        if let Some(Err(end)) = self.revision().map(|revision| roster.check_revision(revision)) {
            self.acceptor.end_link(now, end, endpoint);
        }
    }

    /// Ends the link, and lets none open before `until`.
    pub fn kick(&mut self, now: Time, until: Time, endpoint: &mut Endpoint) {
        (self.is_kicked, self.barred_until) = (true, until);
        self.acceptor.end_link(now, kicked(), endpoint);
    }

    /// Returns why the seat may have no link, if there is a reason.
    pub fn refusal(&self, now: Time, presence: Presence, may_rejoin: bool) -> Option<End> {
        if let Some(how) = self.departure {
            Some(departed(how))
        } else if now < self.barred_until {
            Some(kicked())
        } else if presence == Presence::Offline && !may_rejoin {
            let detail = "the seat went offline, and this room takes nobody back";
            Some(End::new(EndReason::NoRejoin, detail))
        } else {
            None
        }
    }

    pub fn lobby_byte(&self, is_ready: bool) -> u8 {
        match self.link() {
            Some(_) if self.is_leaving() => LOBBY_ABSENT,
            Some(_) if is_ready => LOBBY_READY,
            Some(_) => self.loaded_percent,
            None => LOBBY_ABSENT,
        }
    }

    /// Makes the seat's result, to which the game adds its report. A seat that `has_voted` and
    /// then leaves with inputs still queued has not quit.
    pub fn result(&self, entry: &RosterEntry, has_voted: bool, frame_hz: u32) -> SeatResult {
        let (presence, exit) = match entry.presence {
            _ if self.is_leaving() && !has_voted => (Presence::Left, self.departure),
            Presence::Left => (Presence::Left, self.departure),
            presence if self.is_kicked => (presence, Some(Exit::Kicked)),
            _ if !entry.is_ready => (Presence::Offline, Some(Exit::NeverReady)),
            presence @ (Presence::Online | Presence::Joining) => (presence, None),
            presence => (presence, Some(Exit::Dropped)),
        };
        SeatResult {
            occupant: entry.occupant.into(),
            presence,
            away: Duration::from_secs(self.frames_absent.into()) / frame_hz,
            exit: exit.map(|exit| (exit, entry.since_frame)),
            ..SeatResult::default()
        }
    }
}

fn departed(how: Exit) -> End {
    match how {
        Exit::Freed => End::new(EndReason::Kicked, "the backend freed this seat"),
        Exit::Replaced => {
            End::new(EndReason::Kicked, "the backend gave this seat to another player")
        }
        _ => End::new(EndReason::Left, "the seat was left for good"),
    }
}

fn kicked() -> End {
    End::new(EndReason::Kicked, "the backend removed this player")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::fixtures::{NOW, io, join, roster, seat};

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn progress_only_rises_until_a_new_link_begins_again() {
        let mut seat = seat();
        seat.advance(SECOND, 30, 500);
        seat.advance(2 * SECOND, 20, 500);
        let SeatProgress { frames_run, ran_at, acked_at, .. } = *seat.progress();
        assert_eq!((frames_run, ran_at, acked_at), (30, SECOND, SECOND));
        join(&mut seat, &mut io());
        assert_eq!((seat.progress().frames_run, seat.progress().furthest_frame), (0, 30));
    }

    #[test]
    fn a_kick_refuses_links_for_its_time_and_shows_in_the_result_until_a_rejoin() {
        let (mut seat, mut io, entry) = (seat(), io(), roster(&[0])[SeatId(0)]);
        seat.kick(NOW, NOW + SECOND, io.endpoint_mut());
        assert_eq!(seat.refusal(NOW, Presence::Online, true), Some(kicked()));
        assert_eq!(seat.refusal(NOW + SECOND, Presence::Online, true), None);
        assert_eq!(seat.result(&entry, false, 30).exit, Some((Exit::Kicked, 0)));
        join(&mut seat, &mut io);
        assert_eq!(seat.result(&entry, false, 30).exit, None);
    }
}
