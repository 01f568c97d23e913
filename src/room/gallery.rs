//! A room's spectators: they are sent its log as it was some seconds ago, and send nothing.

use std::time::Duration;

use tickshard_proto::wire::{End, SeatRecord};
use tickshard_proto::{SeatAddress, SeatId, Secret, Time};

use super::door::Door;
use super::life::Life;
use super::link::{Feed, Role};
use super::{Endpoint, News, Room};

/// After the delay has passed, an ended room waits this long for spectators who are still catching up.
const PATIENCE: Duration = Duration::from_secs(120);

impl Room {
    /// Lets in the holder of the next spectator's token.
    pub fn add_spectator(&mut self, secret: Secret) {
        let seat = SeatId::spectator(self.spectators.len());
        self.spectators
            .push(Door::new(SeatAddress { shard: self.shard, room: self.id, seat }, secret));
    }

    pub(super) fn send_to_spectators(&mut self, now: Time, lobby: &[u8], endpoint: &mut Endpoint) {
        if self.spectators.is_empty() {
            return;
        }
        let until = self.history.ago(self.settings.ticks(self.settings.spectator_delay));
        let feed = Feed { history: &self.history, until, lobby, role: Role::Watching };
        for link in self.spectators.iter_mut().flat_map(|door| &mut door.link) {
            let record = link.next_record::<SeatRecord>(now, endpoint);
            if let Ok(Some(_)) = record {
                link.reject(now, "a spectator cannot send", endpoint);
            }
            if !matches!(record, Ok(None)) {
                endpoint.news.push(News::MalformedRecord);
            }
            if let Life::Showing { end, .. } = &self.life
                && link.acked() == self.history.log.end()
            {
                link.end(now, end.clone(), endpoint);
            }
            link.send(now, feed, endpoint);
        }
    }

    /// Whether a room that ended at the age of `since` still has someone to show its end to.
    pub(super) fn is_watched(&self, since: Duration) -> bool {
        let (passed, delay) = (self.age - since, self.settings.spectator_delay);
        self.spectators.iter().any(|door| match &door.link {
            None => passed < delay,
            Some(link) => !link.is_ended() && passed < delay + PATIENCE,
        })
    }

    pub(super) fn dismiss_spectators(&mut self, now: Time, end: &End, endpoint: &mut Endpoint) {
        self.spectators.iter_mut().for_each(|door| door.end_link(now, end.clone(), endpoint));
    }
}
