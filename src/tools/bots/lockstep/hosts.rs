//! Follows who is present and who hosts what, as a room's frames announce it. It checks that those
//! fit each other, and that every input comes from its actor's host.

use tickshard_client::lockstep::{Actor, Frame, FrameEvent, Presence};
use tickshard_proto::SeatId;

use super::totals::LockstepTotals;

#[derive(Clone, Copy)]
struct SeatHosting {
    side: u32,
    presence: Presence,
    host: Option<SeatId>,
    /// Whether another seat has hosted this character since its player last did.
    was_taken: bool,
}

impl SeatHosting {
    fn new(seat: SeatId, side: u32) -> Self {
        Self { side, presence: Presence::Online, host: Some(seat), was_taken: false }
    }
}

pub struct HostChecker {
    characters: Vec<SeatHosting>,
    /// The host of each group of monsters.
    monster_hosts: Vec<Option<SeatId>>,
    /// A seat that may be out of sync, so that the room need not choose it as a host.
    pub suspect: Option<usize>,
}

impl HostChecker {
    pub fn new(sides: &[u32]) -> Self {
        let own = |(seat, &side)| SeatHosting::new(SeatId(seat), side);
        let characters = (0..).zip(sides).map(own).collect();
        Self { characters, monster_hosts: Vec::new(), suspect: None }
    }

    pub fn is_online(&self, seat: usize) -> bool {
        self.characters.get(seat).is_some_and(|character| character.presence == Presence::Online)
    }

    pub fn has_joining_seat(&self) -> bool {
        self.characters.iter().any(|character| character.presence == Presence::Joining)
    }

    /// A newcomer counts as online. In a new seat it hosts its character, and in a seat that was
    /// used before the host stays.
    pub fn on_seated(&mut self, seat: SeatId, side: u32) {
        let new = SeatHosting::new(seat, side);
        match self.characters.get_mut(seat.index()) {
            Some(used) => (used.side, used.presence) = (side, new.presence),
            None => self.characters.push(new),
        }
    }

    pub fn check(&mut self, frame: &Frame, totals: &mut LockstepTotals) {
        frame.events.iter().for_each(|event| self.apply(event, totals));
        let (index, failures) = (frame.index, &mut totals.mismatches);
        if !frame.events.is_empty() && !self.is_consistent() {
            failures.add(format_args!("after frame {index}, hosts and presence do not fit"));
        }
        for input in frame.inputs().filter(|input| self.host_of(input.actor) != Some(input.sender))
        {
            failures.add(format_args!("frame {index} has {input:?}, whose sender is not its host"));
        }
    }

    fn host_of(&self, actor: Actor) -> Option<SeatId> {
        match actor {
            Actor::Seat(seat) => self.characters.get(seat.index())?.host,
            Actor::Monster(id) => {
                self.monster_hosts[(id.0 as usize).checked_rem(self.monster_hosts.len())?]
            }
        }
    }

    fn apply(&mut self, event: &FrameEvent, totals: &mut LockstepTotals) {
        match *event {
            FrameEvent::Presence { seat, presence, .. } => {
                self.characters[seat.index()].presence = presence
            }
            FrameEvent::CharacterHost { seat, host, .. } => {
                let character = &mut self.characters[seat.index()];
                let is_taken = host.map_or(character.was_taken, |host| host != seat);
                totals.takeovers += u64::from(is_taken && !character.was_taken);
                totals.handbacks += u64::from(!is_taken && character.was_taken);
                (character.host, character.was_taken) = (host, is_taken);
            }
            FrameEvent::MonsterHost { group, host, .. } => {
                self.monster_hosts.resize(self.monster_hosts.len().max(group as usize + 1), None);
                self.monster_hosts[group as usize] = host;
            }
            _ => {}
        }
    }

    /// Checks three rules. Every host is online. A seat hosts its own character exactly when it is
    /// online. Any other character has a host if a seat of its side is online.
    fn is_consistent(&self) -> bool {
        let seats = || self.characters.iter().enumerate();
        let may_host = |seat| self.is_online(seat) && Some(seat) != self.suspect;
        let has_mate = |side| seats().any(|(seat, mate)| mate.side == side && may_host(seat));
        let is_online = |host: SeatId| self.is_online(host.index());
        self.monster_hosts.iter().all(|host| host.is_none_or(is_online))
            && seats().all(|(seat, &SeatHosting { host, side, .. })| {
                host.map_or_else(|| !has_mate(side), is_online)
                    && self.is_online(seat) == (host.map(SeatId::index) == Some(seat))
            })
    }
}
