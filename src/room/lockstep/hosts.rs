//! Which client moves the characters of absent players, and which the monsters.

use tickshard_proto::SeatId;
use tickshard_proto::inputs::{Actor, Skip};
use tickshard_proto::wire::{HostChange, frame_event};

use crate::room::seat::Seat;

pub struct Hosts {
    /// By seat. A character that is with its player has its own seat.
    characters: Vec<Option<SeatId>>,
    /// By group.
    monsters: Vec<Option<SeatId>>,
    /// Whose turn it is, first. Sides alternate, so that no one side gets all the monsters.
    turns: Vec<SeatId>,
}

impl Hosts {
    pub fn new(seats: &[Seat], monster_groups: u32) -> Self {
        let mut turns: Vec<SeatId> = seats.iter().map(|seat| seat.id).collect();
        let characters = turns.iter().copied().map(Some).collect();
        turns.sort_by_cached_key(|id| {
            seats[..id.index()].iter().filter(|it| it.side == seats[id.index()].side).count()
        });
        Self { characters, monsters: vec![None; monster_groups as usize], turns }
    }

    pub fn of_character(&self, seat: SeatId) -> Option<SeatId> {
        self.characters[seat.index()]
    }

    /// Whether an input for `actor` from `sender` can land in the open frame.
    pub fn permit(&self, sender: SeatId, actor: Actor) -> Result<(), Skip> {
        let host = match actor {
            Actor::Seat(seat) => self.characters.get(seat.index()),
            Actor::Monster(monster) => (monster.0 as usize)
                .checked_rem(self.monsters.len())
                .map(|group| &self.monsters[group]),
        };
        match host {
            Some(&Some(host)) if host == sender => Ok(()),
            _ if actor == Actor::Seat(sender) => Err(Skip::Away),
            _ => Err(Skip::ForeignActor),
        }
    }

    /// Moves what has to move since the seats changed, and announces each move.
    pub fn update(
        &mut self,
        seats: &[Seat],
        across_sides: bool,
        mut announce: impl FnMut(frame_event::Body),
    ) {
        let fit = |id: SeatId| seats[id.index()].is_online() && !seats[id.index()].desynced;
        let change = |subject: usize, host: Option<SeatId>| HostChange {
            subject: subject as u32,
            host: host.map(|host| host.0.into()),
        };

        for (index, seat) in seats.iter().enumerate() {
            let is_mate = |id: SeatId| fit(id) && seats[id.index()].side == seat.side;
            let strangers_too = across_sides && !self.turns.iter().copied().any(is_mate);
            let suits = |id: SeatId| is_mate(id) || strangers_too && fit(id);
            let before = self.characters[index];
            let host = match before {
                _ if seat.is_online() => Some(seat.id),
                Some(host) if suits(host) => before,
                _ => next(&self.turns, &self.characters, suits).map(|it| pass(&mut self.turns, it)),
            };
            if host != before {
                self.characters[index] = host;
                announce(frame_event::Body::CharacterHost(change(index, host)));
            }
        }

        for group in 0..self.monsters.len() {
            let (before, idlest) = (self.monsters[group], next(&self.turns, &self.monsters, fit));
            let load = |host| load(&self.monsters, host);
            let stays = match (before, idlest) {
                (Some(host), Some(idlest)) => fit(host) && load(host) <= load(idlest) + 1,
                _ => before == idlest,
            };
            if !stays {
                self.monsters[group] = idlest.map(|it| pass(&mut self.turns, it));
                announce(frame_event::Body::MonsterHost(change(group, idlest)));
            }
        }
    }
}

/// Of the seats that suit and host the least of `hosted`, the one whose turn it is.
fn next(
    turns: &[SeatId],
    hosted: &[Option<SeatId>],
    suits: impl Fn(SeatId) -> bool,
) -> Option<SeatId> {
    turns.iter().copied().filter(|&id| suits(id)).min_by_key(|&id| load(hosted, id))
}

fn load(hosted: &[Option<SeatId>], host: SeatId) -> usize {
    hosted.iter().filter(|&&it| it == Some(host)).count()
}

/// Sends `host` to the back of the line.
fn pass(turns: &mut Vec<SeatId>, host: SeatId) -> SeatId {
    turns.retain(|&id| id != host);
    turns.push(host);
    host
}
