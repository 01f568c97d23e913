//! The state of this client's own seat, as of the last frame that the game took: which actors it
//! hosts, what became of its inputs, and what it has gathered for the next check.

use std::collections::{BTreeSet, VecDeque};

use tickshard_proto::inputs::{self, Actor, Entry, Skip};
use tickshard_proto::wire;

use super::event::{Event, InputId};
use super::{Frame, FrameEvent};
use crate::SeatId;

#[derive(Default)]
pub(super) struct LocalSeat {
    id: SeatId,
    sent_inputs: u64,
    /// How many of this client's inputs have landed or been skipped. They settle in the order in
    /// which they were sent, so this is also the id of the next one to settle.
    settled_inputs: u64,
    /// How many entries of this seat's earlier clients the frames have brought so far.
    earlier_inputs_seen: u64,
    hosted_characters: BTreeSet<SeatId>,
    hosted_groups: BTreeSet<u32>,
    /// What is being gathered for the next check. It is `None` once the end has been reported.
    check: Option<wire::Check>,
}

impl LocalSeat {
    pub fn new(id: SeatId) -> Self {
        let check = Some(wire::Check::default());
        Self { id, hosted_characters: [id].into(), check, ..Self::default() }
    }

    pub fn id(&self) -> SeatId {
        self.id
    }

    pub fn settled_inputs(&self) -> u64 {
        self.settled_inputs
    }

    /// Counts an input as sent, and returns its id.
    pub fn on_input_sent(&mut self) -> InputId {
        self.sent_inputs += 1;
        InputId(self.sent_inputs - 1)
    }

    pub fn check_mut(&mut self) -> Option<&mut wire::Check> {
        self.check.as_mut()
    }

    pub fn stop_checking(&mut self) {
        self.check = None;
    }

    pub fn hosts(&self, actor: Actor, monster_groups: u32) -> bool {
        match actor {
            Actor::Seat(seat) => self.hosted_characters.contains(&seat),
            Actor::Monster(monster) => (monster.0.checked_rem(monster_groups))
                .is_some_and(|group| self.hosted_groups.contains(&group)),
        }
    }

    pub fn hosts_own_character(&self) -> bool {
        self.hosted_characters.contains(&self.id)
    }

    /// Applies a frame that the game takes, and adds an event for each skipped input. The seat's
    /// first `earlier_inputs` entries, counted from frame 1, were sent by earlier clients.
    pub fn on_frame(&mut self, frame: &Frame, earlier_inputs: u64, events: &mut VecDeque<Event>) {
        for event in &frame.events {
            match *event {
                FrameEvent::CharacterHost { seat, host, .. } => {
                    set_member(&mut self.hosted_characters, seat, host == Some(self.id))
                }
                FrameEvent::MonsterHost { group, host, .. } => {
                    set_member(&mut self.hosted_groups, group, host == Some(self.id))
                }
                _ => {}
            }
        }
        for (sender, entry) in inputs::unpack(frame.packed()).flatten() {
            match entry {
                _ if sender != self.id => {}
                _ if self.earlier_inputs_seen < earlier_inputs => self.earlier_inputs_seen += 1,
                Entry::Landed { .. } => self.settled_inputs += 1,
                Entry::Skipped(why) => events.push_back(self.skip_input(why)),
            }
        }
    }

    /// After the room's end, skips the oldest input that no frame settled, if there is one.
    pub fn skip_unsettled_input(&mut self) -> Option<Event> {
        (self.settled_inputs < self.sent_inputs).then(|| self.skip_input(Skip::Ended))
    }

    fn skip_input(&mut self, why: Skip) -> Event {
        self.settled_inputs += 1;
        Event::InputSkipped { input: InputId(self.settled_inputs - 1), why }
    }
}

fn set_member<T: Ord>(members: &mut BTreeSet<T>, item: T, is_member: bool) {
    _ = if is_member { members.insert(item) } else { members.remove(&item) };
}

#[cfg(test)]
mod tests {
    use tickshard_proto::frame::FrameReader;
    use tickshard_proto::wire::{self, HostChange, frame_event::Body};

    use super::*;
    use crate::MonsterId;

    const OWN: SeatId = SeatId(1);

    fn frame(events: Vec<Body>, entries: &[(SeatId, Entry<'_>)]) -> Frame {
        let (mut packer, mut packed) = (inputs::Packer::default(), Vec::new());
        entries.iter().for_each(|&(seat, entry)| packer.pack(seat, entry, &mut packed));
        let seats = vec![Default::default(); 2];
        let roster = wire::Roster {
            frame_hz: 30,
            check_every: 30,
            monster_groups: 4,
            seats,
            ..Default::default()
        };
        let events = events.into_iter().map(|body| wire::FrameEvent { body: Some(body) }).collect();
        let record = wire::Frame { seed: 0, inputs: packed.into(), events };
        FrameReader::new(roster).unwrap().read_frame(record).unwrap()
    }

    #[test]
    fn inputs_settle_in_order_after_those_of_earlier_clients() {
        let (mut seat, mut events) = (LocalSeat::new(OWN), VecDeque::new());
        assert_eq!([(); 3].map(|()| seat.on_input_sent().0), [0, 1, 2]);
        let landed = Entry::Landed { actor: Actor::Seat(OWN), kind: 1, data: b"" };
        let away = Entry::Skipped(Skip::Away);
        let entries = [(OWN, away), (SeatId(0), away), (OWN, landed), (OWN, away)];
        seat.on_frame(&frame(vec![], &entries), 1, &mut events);

        let skipped = |input, why| Event::InputSkipped { input: InputId(input), why };
        assert_eq!((events, seat.settled_inputs()), ([skipped(1, Skip::Away)].into(), 2));
        assert_eq!(seat.skip_unsettled_input(), Some(skipped(2, Skip::Ended)));
        assert_eq!(seat.skip_unsettled_input(), None);
    }

    #[test]
    fn the_seat_hosts_what_the_frames_have_given_it() {
        let mut seat = LocalSeat::new(OWN);
        assert!(seat.hosts_own_character());
        let changes = vec![
            Body::CharacterHost(HostChange { subject: OWN.0.into(), host: None }),
            Body::MonsterHost(HostChange { subject: 2, host: Some(OWN.0.into()) }),
        ];
        seat.on_frame(&frame(changes, &[]), 0, &mut VecDeque::new());
        assert!(!seat.hosts_own_character());
        assert_eq!([6, 7].map(|id| seat.hosts(Actor::Monster(MonsterId(id)), 4)), [true, false]);
    }
}
