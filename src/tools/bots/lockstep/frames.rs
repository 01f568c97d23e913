//! Checks the frames of one lockstep room. All bots must get the same frames, and each input that a
//! bot sent must land exactly once and in order, or else be refused. None may land once its
//! seat has gone to a newcomer.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, Hash, Hasher};

use tickshard_client::lockstep::{Frame, FrameEvent, Input, InputId, Seat};
use tickshard_proto::{PlayerId, SeatId};

use super::hosts::HostChecker;
use super::totals::LockstepTotals;

pub const INPUT_KIND: u32 = 1;

/// The inputs of one client. A seat gets a new client each time its bot returns.
#[derive(Default)]
struct ClientInputs {
    /// The client's player, unless that is one whom the room was created with.
    newcomer: Option<PlayerId>,
    sent: u32,
    refused: BTreeSet<u32>,
    /// The numbers below `next` that have not landed.
    gaps: BTreeSet<u32>,
    /// One more than the highest number that has landed.
    next: u32,
    /// If the client has vanished, this is how many of its inputs it had seen settle.
    settled_when_vanished: Option<u32>,
}

pub struct FrameChecker {
    hasher: ahash::RandomState,
    /// The hash of each frame, from the first bot that got it.
    frame_hashes: Vec<u64>,
    /// Each seat's clients, oldest first.
    clients: Vec<Vec<ClientInputs>>,
    /// The last newcomer whom the frames have put in each seat.
    seated: BTreeMap<usize, PlayerId>,
    pub hosts: HostChecker,
}

impl FrameChecker {
    pub fn new(sides: &[u32], seed: u64) -> Self {
        let hasher = ahash::RandomState::with_seeds(seed, 1, 2, 3);
        let clients = sides.iter().map(|_| vec![ClientInputs::default()]).collect();
        Self {
            hasher,
            frame_hashes: Vec::new(),
            seated: BTreeMap::new(),
            hosts: HostChecker::new(sides),
            clients,
        }
    }

    /// How many frames the furthest bot has got.
    pub fn frames(&self) -> u32 {
        self.frame_hashes.len() as u32
    }

    /// The bytes of a seat's next input: the client's number, the input's number, and a hash by
    /// which a changed or forged input is recognised.
    pub fn next_input(&self, seat: usize) -> [u8; 16] {
        let client = self.clients[seat].len() - 1;
        self.input(seat, client as u32, self.clients[seat][client].sent)
    }

    pub fn on_sent(&mut self, seat: usize) {
        self.newest_client(seat).sent += 1;
    }

    pub fn on_refused(&mut self, seat: usize, input: InputId) {
        self.newest_client(seat).refused.insert(input.0 as u32);
    }

    /// Notes that a seat's client has vanished, after it saw `settled` of its inputs settle.
    pub fn on_vanished(&mut self, seat: usize, settled: u32) {
        let vanished = self.newest_client(seat);
        vanished.settled_when_vanished = Some(settled);
        let next = ClientInputs { newcomer: vanished.newcomer, ..Default::default() };
        self.clients[seat].push(next);
    }

    /// Notes that a seat's next client is a newcomer's. Its last client must have vanished.
    pub fn on_newcomer(&mut self, seat: usize, player: PlayerId) {
        self.clients.resize_with(self.clients.len().max(seat + 1), || vec![Default::default()]);
        self.newest_client(seat).newcomer = Some(player);
    }

    /// Notes that the room has seated a newcomer. After the start, the frames tell that.
    pub fn on_seated(&mut self, seat: SeatId, newcomer: Seat) {
        self.seated.insert(seat.index(), newcomer.player);
        self.hosts.on_seated(seat, newcomer.side);
    }

    /// Whether a newcomer has yet to be in a frame, or to catch up.
    pub fn awaits_newcomer(&self) -> bool {
        let is_unseated = |(seat, clients): (usize, &Vec<ClientInputs>)| {
            clients.last().and_then(|client| client.newcomer) != self.seated.get(&seat).copied()
        };
        self.hosts.has_joining_seat() || self.clients.iter().enumerate().any(is_unseated)
    }

    /// Checks a frame that a bot got as its frame number `expected`, and returns the frame's hash.
    pub fn check(&mut self, expected: u32, frame: &Frame, totals: &mut LockstepTotals) -> u64 {
        let mut hasher = self.hasher.build_hasher();
        (frame.index, frame.time, frame.seed).hash(&mut hasher);
        if !frame.events.is_empty() {
            format!("{:?}", frame.events).hash(&mut hasher);
        }
        frame.inputs().for_each(|input| {
            (input.actor, input.sender, input.kind, input.data).hash(&mut hasher)
        });
        let hash = hasher.finish();
        if self.compare(expected, hash, totals) {
            // Each bot's loadout is the number of its seat.
            let is_wrong = |(seat, loadout): (u8, &Option<Vec<u8>>)| {
                loadout.as_ref().is_some_and(|bytes| *bytes != [seat])
            };
            if let Some(FrameEvent::Start { loadouts, .. }) = frame.events.first()
                && (0..).zip(loadouts).any(is_wrong)
            {
                totals.mismatches.add(format_args!("a loadout is not the one that its seat sent"));
            }
            for event in &frame.events {
                if let FrameEvent::Seated { seat, player, .. } = *event {
                    self.on_seated(seat, player);
                }
            }
            self.hosts.check(frame, totals);
            for Input { sender, kind, data, .. } in frame.inputs() {
                self.on_landed(sender.index(), kind, data, totals);
            }
        }
        hash
    }

    /// Compares a frame's hash with the first bot's. Returns true if no bot has had this frame
    /// before.
    fn compare(&mut self, number: u32, hash: u64, totals: &mut LockstepTotals) -> bool {
        let Some(&first) = self.frame_hashes.get(number as usize - 1) else {
            self.frame_hashes.push(hash);
            return true;
        };
        if first != hash {
            totals.mismatches.add(format_args!("two bots of a room got different frames {number}"));
        }
        false
    }

    fn on_landed(&mut self, seat: usize, kind: u32, data: &[u8], totals: &mut LockstepTotals) {
        let word = |index| data.as_chunks().0.get(index).copied().map_or(0, u32::from_le_bytes);
        let (client, number) = (word(0), word(1));
        let is_genuine = kind == INPUT_KIND && data == self.input(seat, client, number);
        let client =
            self.clients.get_mut(seat).and_then(|clients| clients.get_mut(client as usize));
        let LockstepTotals { mismatches, duplicated, .. } = totals;
        let seated = self.seated.get(&seat).copied();
        match client.filter(|client| is_genuine && number < client.sent) {
            None => {
                mismatches.add(format_args!("a frame has an input that seat {seat} never sent"))
            }
            Some(client) if seated.is_some() && client.newcomer != seated => {
                mismatches
                    .add(format_args!("a frame has an input of a former player of seat {seat}"));
            }
            Some(client) if number < client.next => {
                duplicated
                    .add(format_args!("input {number} of seat {seat} came again or out of order"));
            }
            Some(client) => {
                client.gaps.extend(client.next..number);
                client.next = number + 1;
            }
        }
    }

    /// Adds this room's inputs to the totals, once the room has ended.
    pub fn finish(&self, totals: &mut LockstepTotals) {
        for client in self.clients.iter().flatten() {
            // The unsettled inputs of a vanished client may never have reached the room, so they do
            // not count.
            let owed = client.settled_when_vanished.unwrap_or(client.sent);
            let unlanded = client.gaps.range(..owed).copied().chain(client.next..owed);
            let refused = unlanded.clone().filter(|number| client.refused.contains(number)).count();
            totals.sent += u64::from(owed);
            totals.refused += refused as u64;
            totals.lost += (unlanded.count() - refused) as u64;
            if client.refused.range(..owed).count() > refused {
                totals.duplicated.add(format_args!("an input was refused, and is in a frame"));
            }
        }
    }

    fn input(&self, seat: usize, client: u32, number: u32) -> [u8; 16] {
        let noise = self.hasher.hash_one((seat, client, number));
        (u128::from(noise) << 64 | u128::from(number) << 32 | u128::from(client)).to_le_bytes()
    }

    fn newest_client(&mut self, seat: usize) -> &mut ClientInputs {
        self.clients[seat].last_mut().expect("a seat has a client")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seat 0 sends three inputs. The frames then bring those in `landing`, as if `seat` had sent
    /// them.
    fn totals(seat: usize, landing: &[usize]) -> LockstepTotals {
        let (mut checker, mut totals) = (FrameChecker::new(&[0, 1], 1), LockstepTotals::default());
        let inputs = [(); 3].map(|()| (checker.next_input(0), checker.on_sent(0)).0);
        landing
            .iter()
            .for_each(|&index| checker.on_landed(seat, INPUT_KIND, &inputs[index], &mut totals));
        checker.finish(&mut totals);
        totals
    }

    #[test]
    fn counts_inputs_that_are_lost_duplicated_reordered_or_forged() {
        let counts = |sums: LockstepTotals| {
            (sums.sent, sums.lost, sums.duplicated.count, sums.mismatches.count)
        };
        assert_eq!(counts(totals(0, &[0, 1, 2])), (3, 0, 0, 0));
        assert_eq!(counts(totals(0, &[0, 2])), (3, 1, 0, 0));
        assert_eq!(counts(totals(0, &[0, 1])), (3, 1, 0, 0));
        assert_eq!(counts(totals(0, &[0, 1, 1, 2])), (3, 0, 1, 0));
        assert_eq!(counts(totals(0, &[0, 2, 1])), (3, 1, 1, 0));
        assert_eq!(counts(totals(1, &[0, 1, 2])), (3, 3, 0, 3));
    }

    #[test]
    fn counts_frames_that_differ_between_bots() {
        let (mut checker, mut totals) = (FrameChecker::new(&[0, 1], 1), LockstepTotals::default());
        let firsts = [7, 7, 8].map(|hash| checker.compare(1, hash, &mut totals));
        assert_eq!((firsts, totals.mismatches.count), ([true, false, false], 1));
    }

    #[test]
    fn what_a_vanished_bot_had_not_had_confirmed_is_neither_sent_nor_lost() {
        let (mut checker, mut totals) = (FrameChecker::new(&[0], 1), LockstepTotals::default());
        let inputs = [(); 3].map(|()| (checker.next_input(0), checker.on_sent(0)).0);
        checker.on_landed(0, INPUT_KIND, &inputs[0], &mut totals);
        checker.on_vanished(0, 1);
        checker.on_landed(0, INPUT_KIND, &inputs[1], &mut totals);
        checker.finish(&mut totals);
        assert_eq!((totals.sent, totals.lost, totals.mismatches.count), (1, 0, 0));
    }
}
