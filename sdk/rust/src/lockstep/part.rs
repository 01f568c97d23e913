//! A player's part in the frames that it has taken: its inputs, what it hosts, and what it has to check.

use std::collections::{BTreeSet, VecDeque};

use tickshard_proto::inputs::{self, Entry};
use tickshard_proto::wire;

use super::{Actor, Event, Frame, FrameEvent, InputId, Skip};
use crate::SeatId;

pub(super) struct Part {
    pub seat: SeatId,
    pub sent_inputs: u64,
    /// This client's inputs whose fate is known.
    pub settled_inputs: u64,
    /// How many of this seat's entries earlier clients sent, and how many of those have passed.
    pub earlier_inputs: u64,
    passed_inputs: u64,
    characters: BTreeSet<SeatId>,
    monster_groups: BTreeSet<u32>,
    /// What is being gathered for the next check. `None` once the end has been reported.
    pub check: Option<wire::Check>,
}

impl Part {
    pub fn new(seat: SeatId) -> Self {
        Self {
            seat,
            sent_inputs: 0,
            settled_inputs: 0,
            earlier_inputs: 0,
            passed_inputs: 0,
            characters: [seat].into(),
            monster_groups: BTreeSet::new(),
            check: Some(wire::Check::default()),
        }
    }

    pub fn hosts(&self, actor: Actor, monster_groups: u32) -> bool {
        match actor {
            Actor::Seat(seat) => self.characters.contains(&seat),
            Actor::Monster(monster) => (monster.0.checked_rem(monster_groups))
                .is_some_and(|group| self.monster_groups.contains(&group)),
        }
    }

    /// Follows a frame that the game takes.
    pub fn follow(&mut self, frame: &Frame, events: &mut VecDeque<Event>) {
        let me = Some(self.seat);
        for event in &frame.events {
            match *event {
                FrameEvent::CharacterHost { seat, host } => {
                    set(&mut self.characters, seat, host == me)
                }
                FrameEvent::MonsterHost { group, host } => {
                    set(&mut self.monster_groups, group, host == me)
                }
                _ => {}
            }
        }
        for (sender, entry) in inputs::unpack(&frame.packed).flatten() {
            match entry {
                _ if sender != self.seat => {}
                _ if self.passed_inputs < self.earlier_inputs => self.passed_inputs += 1,
                Entry::Landed { .. } => self.settled_inputs += 1,
                Entry::Skipped(why) => events.push_back(self.skip(why)),
            }
        }
    }

    /// Marks the oldest open input as skipped.
    pub fn skip(&mut self, why: Skip) -> Event {
        self.settled_inputs += 1;
        Event::InputSkipped { input: InputId(self.settled_inputs - 1), why }
    }
}

fn set<T: Ord>(members: &mut BTreeSet<T>, item: T, is_member: bool) {
    if is_member {
        members.insert(item)
    } else {
        members.remove(&item)
    };
}
