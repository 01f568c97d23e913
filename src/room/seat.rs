//! What a room knows of one seat beyond its log: the seat's link, and how far its client has come.

use std::time::Duration;

use tickshard_proto::Time;
use tickshard_proto::wire::{End, EndReason, LOBBY_ABSENT, LOBBY_READY, Presence};

use super::result::{Exit, SeatResult};
use super::roster::RosterEntry;
use crate::base::stats::Dropped;
use crate::net::link::{Endpoint, Incoming, LinkAcceptor, LinkEvent, ServerLink};

/// How far a seat's client has followed the room. Each time is an age of the room.
#[derive(Default)]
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

pub struct Seat {
    acceptor: LinkAcceptor,
    progress: SeatProgress,
    loaded_percent: u8,
    /// The client has given the seat up. The roster says so once the seat's last input has landed.
    is_leaving: bool,
    /// From a kick until the next join, this is the time before which the seat refuses links.
    kicked_until: Option<Time>,
    /// The frames in which the seat was away, dropped or offline.
    frames_absent: u32,
}

impl Seat {
    pub fn new(acceptor: LinkAcceptor) -> Self {
        Self {
            acceptor,
            progress: SeatProgress::default(),
            loaded_percent: 0,
            is_leaving: false,
            kicked_until: None,
            frames_absent: 0,
        }
    }

    pub fn link(&self) -> Option<&ServerLink> {
        self.acceptor.link()
    }

    pub fn link_mut(&mut self) -> Option<&mut ServerLink> {
        self.acceptor.link_mut()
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
        self.is_leaving
    }

    /// See [`LinkAcceptor::handle_incoming`].
    pub fn handle_incoming(
        &mut self,
        now: Time,
        incoming: Incoming<'_>,
        admit: impl FnOnce(&str) -> Result<u64, End>,
        endpoint: &mut Endpoint,
    ) -> Result<Option<LinkEvent>, Dropped> {
        let event = self.acceptor.handle_incoming(now, incoming, admit, endpoint)?;
        match &event {
            // The client of a new link begins again with frame 1.
            Some(LinkEvent::Opened) => {
                (self.progress.frames_run, self.progress.acked, self.kicked_until) = (0, 0, None);
            }
            Some(LinkEvent::Status(status)) => {
                self.loaded_percent = status.loaded_percent.min(100) as u8;
            }
            None => {}
        }
        Ok(event)
    }

    /// The seat's time-outs run from the start of the room, not from its join.
    pub fn start(&mut self, age: Duration) {
        (self.progress.ran_at, self.progress.acked_at) = (age, age);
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
    }

    pub fn leave(&mut self) {
        self.is_leaving = true;
    }

    /// Ends the link, and lets none open before `until`.
    pub fn kick(&mut self, now: Time, until: Time, endpoint: &mut Endpoint) {
        self.kicked_until = Some(until);
        self.acceptor.end_link(now, kicked(), endpoint);
    }

    pub fn drop_links(&mut self) {
        self.acceptor.drop_links();
    }

    /// Returns why the seat may have no link, if there is a reason.
    pub fn refusal(&self, now: Time, presence: Presence, may_rejoin: bool) -> Option<End> {
        if self.is_leaving {
            Some(End::new(EndReason::Left, "the seat was left for good"))
        } else if self.kicked_until.is_some_and(|until| now < until) {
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
            Some(_) if self.is_leaving => LOBBY_ABSENT,
            Some(_) if is_ready => LOBBY_READY,
            Some(_) => self.loaded_percent,
            None => LOBBY_ABSENT,
        }
    }

    /// Makes the seat's result, to which the game adds its report. A seat that `has_voted` and
    /// then leaves with inputs still queued has not quit.
    pub fn result(&self, entry: &RosterEntry, has_voted: bool, frame_hz: u32) -> SeatResult {
        let (presence, exit) = match entry.presence {
            _ if self.is_leaving && !has_voted => (Presence::Left, Some(Exit::Left)),
            Presence::Left => (Presence::Left, Some(Exit::Left)),
            presence if self.kicked_until.is_some() => (presence, Some(Exit::Kicked)),
            _ if !entry.is_ready => (Presence::Offline, Some(Exit::NeverReady)),
            Presence::Online => (Presence::Online, None),
            presence => (presence, Some(Exit::Dropped)),
        };
        SeatResult {
            presence,
            away: Duration::from_secs(self.frames_absent.into()) / frame_hz,
            exit: exit.map(|exit| (exit, entry.since_frame)),
            ..SeatResult::default()
        }
    }
}

fn kicked() -> End {
    End::new(EndReason::Kicked, "the backend removed this player")
}

#[cfg(test)]
mod tests {
    use tickshard_proto::SeatId;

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
