//! Who is present and who hosts what, as a room's frames have said, held against what they then contain.

use tickshard_client::lockstep::{Actor, Frame, FrameEvent, Presence};
use tickshard_proto::SeatId;

use super::Totals;

#[derive(Clone, Copy)]
struct Character {
    side: u32,
    presence: Presence,
    host: Option<SeatId>,
    /// Another seat has hosted it since its player last did.
    was_taken: bool,
}

pub struct Roll {
    characters: Vec<Character>,
    /// By group.
    monsters: Vec<Option<SeatId>>,
    /// A seat that may be barred from hosting, since it is out of step.
    pub suspect: Option<usize>,
}

impl Roll {
    pub fn new(sides: &[u32]) -> Self {
        let own = |(seat, &side)| Character {
            side,
            presence: Presence::Online,
            host: Some(SeatId(seat)),
            was_taken: false,
        };
        Self {
            characters: (0..).zip(sides).map(own).collect(),
            monsters: Vec::new(),
            suspect: None,
        }
    }

    pub fn is_online(&self, seat: usize) -> bool {
        self.characters[seat].presence == Presence::Online
    }

    pub fn follow(&mut self, frame: &Frame, totals: &mut Totals) {
        frame.events.iter().for_each(|event| self.apply(event, totals));
        let index = frame.index;
        if !frame.events.is_empty() && !self.is_sound() {
            totals
                .mismatches
                .add(format_args!("after frame {index}, hosts and presence do not fit"));
        }
        for input in frame.inputs() {
            let host = match input.actor {
                Actor::Seat(seat) => self.characters.get(seat.index()).and_then(|it| it.host),
                Actor::Monster(id) => (id.0 as usize)
                    .checked_rem(self.monsters.len())
                    .and_then(|it| self.monsters[it]),
            };
            if host != Some(input.sender) {
                totals
                    .mismatches
                    .add(format_args!("frame {index} has {input:?}, whose sender is not its host"));
            }
        }
    }

    fn apply(&mut self, event: &FrameEvent, totals: &mut Totals) {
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
                self.monsters.resize(self.monsters.len().max(group as usize + 1), None);
                self.monsters[group as usize] = host;
            }
            _ => {}
        }
    }

    /// Every host is online, a seat that is online hosts its own character, and any other has a host
    /// if it has a mate online.
    fn is_sound(&self) -> bool {
        let mut hosts = self.characters.iter().map(|it| &it.host).chain(&self.monsters).flatten();
        let mut characters = (0..).map(SeatId).zip(&self.characters);
        let has_mate = |side| {
            (0..self.characters.len()).any(|it| {
                self.is_online(it) && self.characters[it].side == side && Some(it) != self.suspect
            })
        };
        hosts.all(|host| self.is_online(host.index()))
            && self.characters.iter().all(|it| it.host.is_some() || !has_mate(it.side))
            && characters.all(|(seat, it)| self.is_online(seat.index()) == (it.host == Some(seat)))
    }
}
