//! Stops the server at random moments, and starts another on what it has left. It also moves rooms.

use std::time::Duration;

use fastrand::Rng;
use tickshard_client::RoomClient;
use tickshard_proto::RoomId;

use super::outcome::CheckResult;
use super::room_backend::Replies;
use crate::tools::sim::{RoomMove, Sim};

#[derive(Default)]
pub struct Outages {
    pub count: u64,
    /// The last one was only a moment ago, and the next is much more likely for it.
    is_recent: bool,
    moving: Option<RoomMove>,
    pub moves: u64,
}

impl Outages {
    /// Returns whether the server is a new process now.
    pub fn turn(&mut self, sim: &mut Sim, random: &mut Rng) -> bool {
        if self.moving.as_ref().is_some_and(RoomMove::has_departed) {
            return false;
        }
        self.is_recent &= random.u32(..30) > 0;
        if sim.now < sim.down_until || random.u32(..if self.is_recent { 80 } else { 400 }) > 0 {
            return false;
        }
        let longest_ms = if random.u32(..4) == 0 { 3000 } else { 100 };
        if random.bool() {
            sim.restart();
        } else {
            sim.hand_over();
        }
        sim.down_until = sim.now + Duration::from_millis(random.u64(..longest_ms));
        (self.count, self.is_recent) = (self.count + 1, true);
        self.moving = None;
        true
    }

    /// Goes on with the move that is under way, and otherwise may begin one of `rooms`.
    pub fn move_rooms(
        &mut self,
        sim: &mut Sim,
        rooms: &[RoomId],
        replies: &Replies,
        random: &mut Rng,
    ) -> CheckResult {
        sim.lockstep_peers.iter_mut().for_each(|peer| peer.client.follow_moves());
        sim.arena_peers.iter_mut().for_each(|peer| peer.client.follow_moves());
        self.moving = match self.moving.take() {
            Some(under_way) => {
                let has_departed = under_way.has_departed();
                let next = under_way.advance(sim, replies, random.u32(..4) == 0)?;
                self.moves += u64::from(has_departed && next.is_none());
                next
            }
            None if random.u32(..100) == 0 => {
                random.choice(rooms).and_then(|&room| RoomMove::begin(sim, room))
            }
            None => None,
        };
        Ok(())
    }
}
