//! The seats that each player has in open rooms, on this host and on the others.

use ahash::AHashMap;
use tickshard_proto::wire::SeatNotice;
use tickshard_proto::{RoomId, SeatAddress};

use crate::messages::Identity;

/// A player is told of its newest seats only, which bounds what a login is sent.
const MOST_TOLD: usize = 8;

#[derive(Default)]
pub struct Seats {
    /// Each seat with its token, oldest first.
    here: AHashMap<Identity, Vec<(SeatAddress, String)>>,
    /// Kept only for the players of this host's zones.
    elsewhere: AHashMap<Identity, Vec<SeatNotice>>,
}

impl Seats {
    pub fn add(&mut self, player: Identity, address: SeatAddress, token: String) {
        let seats = self.here.entry(player).or_default();
        seats.retain(|(other, _)| other.room != address.room);
        seats.push((address, token));
    }

    pub fn remove(&mut self, player: Identity, room: RoomId) {
        let seats = self.here.entry(player).or_default();
        seats.retain(|(address, _)| address.room != room);
        if seats.is_empty() {
            self.here.remove(&player);
        }
    }

    /// Replaces a player's seats on other hosts. Returns whether they have changed.
    pub fn set_elsewhere(&mut self, player: Identity, seats: Vec<SeatNotice>) -> bool {
        let has_changed = self.elsewhere.remove(&player).unwrap_or_default() != seats;
        if !seats.is_empty() {
            self.elsewhere.insert(player, seats);
        }
        has_changed
    }

    pub fn forget_elsewhere(&mut self) {
        self.elsewhere.clear();
    }

    /// A player's seats on this host.
    pub fn of(&self, player: Identity) -> impl Iterator<Item = SeatAddress> {
        self.here.get(&player).into_iter().flatten().map(|&(address, _)| address)
    }

    /// The token of a player's seat in a room of this host.
    pub fn token(&self, player: Identity, room: RoomId) -> Option<&str> {
        let seats = self.here.get(&player)?;
        seats.iter().find(|(address, _)| address.room == room).map(|(_, token)| &**token)
    }

    /// Whether a player has a seat on any host.
    pub fn has_any(&self, player: Identity) -> bool {
        self.here.contains_key(&player) || self.elsewhere.contains_key(&player)
    }

    /// The players who have a seat on this host, in no fixed order.
    pub fn holders_here(&self) -> impl Iterator<Item = Identity> {
        self.here.keys().copied()
    }

    pub fn holders_elsewhere(&self) -> impl Iterator<Item = Identity> {
        self.elsewhere.keys().copied()
    }

    /// What a player is told: its newest seats on any host, oldest first.
    pub fn notices(&self, player: Identity) -> Vec<SeatNotice> {
        let notice = |(address, token): &(SeatAddress, String)| SeatNotice {
            room: address.room.0,
            token: token.clone(),
        };
        let here = self.here.get(&player).into_iter().flatten().rev().take(MOST_TOLD).map(notice);
        let elsewhere = self.elsewhere.get(&player).into_iter().flatten().cloned();
        let mut notices = Vec::from_iter(here.chain(elsewhere));
        notices.sort_unstable_by_key(|notice| notice.room);
        notices.split_off(notices.len().saturating_sub(MOST_TOLD))
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::SeatId;

    use super::*;
    use crate::world::fixture::player;

    #[test]
    fn a_player_is_told_of_its_newest_eight_seats_on_any_host() {
        let mut seats = Seats::default();
        for room in (1..=9).map(|room| RoomId(room * 10)) {
            seats.add(player(1), SeatAddress { shard: 0, room, seat: SeatId(0) }, String::new());
        }
        let elsewhere = || vec![SeatNotice { room: 55, token: String::new() }];
        assert!(seats.set_elsewhere(player(1), elsewhere()));
        assert!(!seats.set_elsewhere(player(1), elsewhere()));
        seats.remove(player(1), RoomId(90));

        let rooms = Vec::from_iter(seats.notices(player(1)).iter().map(|notice| notice.room));
        assert_eq!(rooms, [20, 30, 40, 50, 55, 60, 70, 80]);
    }
}
