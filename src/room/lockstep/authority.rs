//! Which seat has the authority to send inputs for each character and each group of monsters.
//!
//! A seat runs the AI of the absent characters and the monsters over which it has authority. The
//! wire and the manual call that seat their host.

use serde::{Deserialize, Serialize};
use tickshard_proto::SeatId;
use tickshard_proto::inputs::{Actor, Skip};
use tickshard_proto::wire::{self, HostChange, frame_event};

use crate::room::roster::Roster;

#[derive(Serialize, Deserialize)]
pub struct ActorAuthority {
    /// There is one for each seat. A player who is online has authority over its own character.
    characters: Vec<Option<SeatId>>,
    /// There is one for each group.
    monsters: Vec<Option<SeatId>>,
    /// The seats in the order in which they are next chosen. Sides alternate at first, so that no
    /// side gets all the monsters.
    rotation: Vec<SeatId>,
    /// Another side may take over a character whose own side has nobody to do so.
    across_sides: bool,
}

impl ActorAuthority {
    pub fn new(roster: &wire::Roster, across_sides: bool) -> Self {
        let seats = &roster.seats;
        let mut rotation: Vec<SeatId> = (0..seats.len() as u16).map(SeatId).collect();
        let characters = rotation.iter().copied().map(Some).collect();
        rotation.sort_by_cached_key(|id| {
            seats[..id.index()].iter().filter(|other| other.side == seats[id.index()].side).count()
        });
        let monsters = vec![None; roster.monster_groups as usize];
        Self { characters, monsters, rotation, across_sides }
    }

    /// A new seat has authority over its own character until the next update, as a client assumes.
    pub fn add_seat(&mut self, seat: SeatId) {
        self.characters.push(Some(seat));
        self.rotation.push(seat);
    }

    pub fn over_character(&self, seat: SeatId) -> Option<SeatId> {
        self.characters[seat.index()]
    }

    /// Fails unless `sender` has authority over `actor`.
    pub fn permit(&self, sender: SeatId, actor: Actor) -> Result<(), Skip> {
        let holder = match actor {
            Actor::Seat(seat) => self.characters.get(seat.index()),
            Actor::Monster(monster) => (monster.0 as usize)
                .checked_rem(self.monsters.len())
                .map(|group| &self.monsters[group]),
        };
        match holder {
            Some(&Some(holder)) if holder == sender => Ok(()),
            _ if actor == Actor::Seat(sender) => Err(Skip::Away),
            _ => Err(Skip::ForeignActor),
        }
    }

    /// Moves authority away from seats that are not online or not trusted, spreads the monsters
    /// evenly, and announces each move.
    pub fn update(
        &mut self,
        roster: &Roster,
        is_trusted: impl Fn(SeatId) -> bool,
        mut announce: impl FnMut(frame_event::Body),
    ) {
        let is_fit = |id: SeatId| roster[id].is_online() && is_trusted(id);
        let change = |subject: usize, holder: Option<SeatId>| HostChange {
            subject: subject as u32,
            host: holder.map(|holder| holder.0.into()),
        };

        for (index, entry) in roster.entries().iter().enumerate() {
            let is_mate = |id: SeatId| is_fit(id) && roster[id].side() == entry.side();
            let takes_any_side = self.across_sides && !self.rotation.iter().copied().any(is_mate);
            let suits = |id: SeatId| is_mate(id) || takes_any_side && is_fit(id);
            let before = self.characters[index];
            let holder = match before {
                _ if entry.is_online() => Some(entry.id),
                Some(holder) if suits(holder) => before,
                _ => self.least_loaded(&self.characters, suits).inspect(|&id| self.rotate(id)),
            };
            if holder != before {
                self.characters[index] = holder;
                announce(frame_event::Body::CharacterHost(change(index, holder)));
            }
        }

        for group in 0..self.monsters.len() {
            let (before, idlest) =
                (self.monsters[group], self.least_loaded(&self.monsters, is_fit));
            let load = |id| load(&self.monsters, id);
            let stays = match (before, idlest) {
                (Some(holder), Some(idlest)) => is_fit(holder) && load(holder) <= load(idlest) + 1,
                _ => before == idlest,
            };
            if !stays {
                self.monsters[group] = idlest.inspect(|&id| self.rotate(id));
                announce(frame_event::Body::MonsterHost(change(group, idlest)));
            }
        }
    }

    /// Makes a move again that `update` has announced.
    pub fn replay(&mut self, event: &frame_event::Body) {
        let (held, change) = match event {
            frame_event::Body::CharacterHost(change) => (&mut self.characters, change),
            frame_event::Body::MonsterHost(change) => (&mut self.monsters, change),
            _ => return,
        };
        let holder = change.host.map(|host| SeatId(host as u16));
        held.get_mut(change.subject as usize).into_iter().for_each(|held| *held = holder);
        holder.into_iter().for_each(|chosen| self.rotate(chosen));
    }

    /// Of the suitable seats that hold the fewest of `held`, returns the first in the rotation.
    fn least_loaded(
        &self,
        held: &[Option<SeatId>],
        suits: impl Fn(SeatId) -> bool,
    ) -> Option<SeatId> {
        self.rotation.iter().copied().filter(|&id| suits(id)).min_by_key(|&id| load(held, id))
    }

    /// Moves a seat that was just chosen to the back of the rotation.
    fn rotate(&mut self, chosen: SeatId) {
        self.rotation.retain(|&id| id != chosen);
        self.rotation.push(chosen);
    }
}

fn load(held: &[Option<SeatId>], seat: SeatId) -> usize {
    held.iter().filter(|&&holder| holder == Some(seat)).count()
}

#[cfg(test)]
mod tests {
    use tickshard_proto::wire::Presence;

    use super::*;
    use crate::room::fixtures::{presence, roster, roster_record};

    const SIDES: [u32; 4] = [0, 0, 1, 1];

    fn updated(across_sides: bool, away: &[u32], untrusted: Option<SeatId>) -> ActorAuthority {
        let record = wire::Roster { monster_groups: 2, ..roster_record(&SIDES) };
        let (mut authority, mut roster) =
            (ActorAuthority::new(&record, across_sides), roster(&SIDES));
        away.iter().for_each(|&seat| roster.apply(&presence(seat, Presence::Away)));
        authority.update(&roster, |id| Some(id) != untrusted, drop);
        authority
    }

    #[test]
    fn monsters_go_to_alternate_sides_and_to_no_untrusted_seat() {
        assert_eq!(updated(false, &[], None).monsters, [Some(SeatId(0)), Some(SeatId(2))]);
        assert!(!updated(false, &[], Some(SeatId(0))).monsters.contains(&Some(SeatId(0))));
    }

    #[test]
    fn a_mate_takes_over_an_absent_character_and_alone_may_move_it() {
        let authority = updated(false, &[0], None);
        let permits = [0, 1, 2].map(|seat| authority.permit(SeatId(seat), Actor::Seat(SeatId(0))));
        assert_eq!(permits, [Err(Skip::Away), Ok(()), Err(Skip::ForeignActor)]);
    }

    #[test]
    fn another_side_takes_over_only_where_the_room_allows_it() {
        assert_eq!(updated(false, &[0, 1], None).over_character(SeatId(0)), None);
        assert_eq!(updated(true, &[0, 1], None).over_character(SeatId(0)), Some(SeatId(2)));
    }
}
