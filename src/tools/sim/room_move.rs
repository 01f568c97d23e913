//! Moves a room as a drain does, but back to the shard that it has left, since there is no other host.

use tickshard_proto::RoomId;

use super::Sim;
use crate::messages::CallId;
use crate::room::MoveStep;
use crate::world::Arrival;
use crate::world::command::{Command, CommandError, Reply};

pub struct RoomMove {
    room: RoomId,
    stage: MoveStage,
}

enum MoveStage {
    Freezing(CallId),
    Frozen,
    /// With a copy of the replay, which the room removes as it departs.
    Departing(Box<Arrival>, Vec<u8>),
}

impl RoomMove {
    pub fn begin(sim: &mut Sim, room: RoomId) -> Option<Self> {
        let refusal = sim.backend().send(Command::MoveRoom(room, MoveStep::Freeze));
        refusal.is_none().then_some(Self { room, stage: MoveStage::Freezing(sim.last_call) })
    }

    /// From here on the room is the other host's, and a crash of the first would not touch it.
    pub fn has_departed(&self) -> bool {
        matches!(self.stage, MoveStage::Departing(..))
    }

    /// Takes the next step if it can, and returns the move unless it is over.
    pub fn advance(
        mut self,
        sim: &mut Sim,
        replies: &[(CallId, Result<Reply, CommandError>)],
        is_called_off: bool,
    ) -> Result<Option<Self>, String> {
        let (room, path) = (self.room, sim.disk.path(self.room));
        let order = |sim: &mut Sim, step| drop(sim.backend().send(Command::MoveRoom(room, step)));
        let is_saved = sim.drivers.iter_mut().all(|driver| driver.shard.poll_replays().is_empty());
        match self.stage {
            MoveStage::Freezing(call) => match replies.iter().find(|reply| reply.0 == call) {
                Some((_, Ok(_))) => self.stage = MoveStage::Frozen,
                Some((_, Err(_))) => return Ok(None).inspect(|_| order(sim, MoveStep::Thaw)),
                None => {}
            },
            MoveStage::Frozen if is_called_off => {
                return Ok(None).inspect(|_| order(sim, MoveStep::Thaw));
            }
            MoveStage::Frozen if is_saved => {
                let (stored, mut rebuilder) =
                    (sim.store.stored_room(room, sim.room(room)), sim.program.rebuilder(&sim.disk));
                let (shard, replay) = (
                    rebuilder.shard_of(&stored),
                    std::fs::read(path).map_err(|error| error.to_string())?,
                );
                let rebuilt = rebuilder
                    .finish(&stored, None, shard)
                    .map_err(|why| format!("room {room} cannot move: {why}"))?;
                order(sim, MoveStep::Depart(String::new(), shard));
                sim.world.expect_rooms([room]);
                self.stage =
                    MoveStage::Departing(stored.arrival(shard, Some(rebuilt), None).into(), replay);
            }
            MoveStage::Departing(arrival, replay) if !path.exists() => {
                std::fs::write(path, replay).map_err(|error| error.to_string())?;
                sim.disk.forget_wal_of(room);
                sim.arrivals.push_back(*arrival);
                return Ok(None);
            }
            MoveStage::Frozen | MoveStage::Departing(..) => {}
        }
        Ok(Some(self))
    }
}
