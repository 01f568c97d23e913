//! Rooms whose rules are scripts: an arena that is reloaded while its players crash, come and go, an
//! arena that runs away, and a lockstep room with a referee. Two of the scenes run a script too.

mod referee;

use serde_json::{Value, json};
use tickshard_client::arena::{Command, EndReason};
use tickshard_proto::RoomId;

use super::arena::check_replay;
use super::network::NetworkFaults;
use super::outcome::CheckResult;
use super::room_backend::{Replies, RoomBackend, RoomSetup};
use crate::room::{Rerun, RoomResult};
use crate::rules::Rules;
use crate::tools::sim::{RoomState, Sim};
use referee::RefereedMatch;

const SETUP: RoomSetup = RoomSetup {
    room_type: "tally",
    sides: &[0, 1],
    first_player: 3000,
    kept: &[0, 1],
    side_count: 2,
};
/// The tally's timer repeats after so many ticks.
const BEAT_TICKS: u32 = 6;

/// The name and the text of each script, in one of their versions.
pub fn files(version: u32) -> [(&'static str, String); 5] {
    [
        ("roll.ts", include_str!("roll.ts").into()),
        ("runaway.ts", include_str!("runaway.ts").into()),
        ("sum.ts", include_str!("sum.ts").into()),
        ("tally.ts", include_str!("tally.ts").into()),
        ("version.ts", include_str!("version.ts").replace('0', &version.to_string())),
    ]
}

pub struct ScriptedRooms {
    pub backend: RoomBackend,
    /// The peer and the network of each of the backend's tenants.
    players: Vec<Option<(usize, NetworkFaults)>>,
    pub runaway: RoomId,
    pub refereed: RefereedMatch,
    /// How many versions have taken over in the tally. This is known at its end.
    pub reloads: u64,
}

impl ScriptedRooms {
    pub fn new(sim: &mut Sim) -> Self {
        let (runaway, tokens) = sim.create_room_from(4000, "runaway", &[0]);
        let peer = sim.join_arena(&tokens[0]);
        sim.arena_peers[peer].client.ready(&[]).expect("a small first record fits");
        let (backend, refereed) = (RoomBackend::create_room(sim, SETUP), RefereedMatch::new(sim));
        Self { backend, players: Vec::new(), runaway, refereed, reloads: 0 }
    }

    pub fn turn(
        &mut self,
        sim: &mut Sim,
        replies: &mut Replies,
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) -> CheckResult {
        self.backend.turn(sim, replies, random, is_chaos)?;
        self.players.resize_with(self.backend.tenants.len(), || None);
        for (index, slot) in self.players.iter_mut().enumerate() {
            let is_seated = self.backend.is_seated(index);
            if let Some((peer, _)) =
                slot.take_if(|_| !is_seated || is_chaos && random.u32(..2000) == 0)
            {
                sim.arena_peers[peer].crash(random.bool());
            }
            if is_seated && slot.is_none() {
                let peer = sim.join_arena(&self.backend.tenants[index].token);
                sim.arena_peers[peer].client.ready(&[]).expect("a small first record fits");
                *slot = Some((peer, NetworkFaults::new(&mut sim.arena_peers[peer], random)));
            }
            let Some((peer, network)) = slot else { continue };
            let peer = &mut sim.arena_peers[*peer];
            peer.events.clear();
            if peer.client.advance(sim.now) > 0 && is_chaos {
                peer.client.send_command(Command::new(&[])).ok();
            }
            network.turn(sim.now, peer, random, is_chaos);
        }
        self.refereed.turn(sim, random, is_chaos);
        Ok(())
    }

    pub fn end(&mut self, sim: &mut Sim) {
        self.backend.cancel(sim);
    }

    pub fn is_over(&self, sim: &Sim) -> bool {
        // A replay is whole a little after the result, and `check_result` says if it never is.
        let is_whole =
            |id| ended(sim, id).is_ok() && rerun(sim, id).is_ok_and(|rerun| rerun.end.is_some());
        self.refereed.is_over(sim) && is_whole(self.backend.id) && is_whole(self.runaway)
    }

    /// The scripts' last version is `version`.
    pub fn check_result(&mut self, sim: &Sim, version: u32) -> CheckResult {
        let planned = format!("room {}: ", self.runaway);
        let is_unplanned =
            |log: &&String| log.contains("the rules failed") && !log.starts_with(&planned);
        if let Some(failure) = sim.details.iter().find(is_unplanned) {
            return Err(failure.clone());
        }
        self.check_tally(sim, version)?;
        let (result, again) = (ended(sim, self.runaway)?, rerun(sim, self.runaway)?);
        let expected = format!("at tick {}, {}", again.ticks, result.end.detail);
        if result.end.reason() != EndReason::RulesFailed || again.failure != Some(expected) {
            return Err(format!(
                "the runaway ended as {:?}, and its replay as {:?}",
                result.end, again.failure
            ));
        }
        self.refereed.check_result(sim)
    }

    fn check_tally(&mut self, sim: &Sim, version: u32) -> CheckResult {
        let (result, again) = (ended(sim, self.backend.id)?, rerun(sim, self.backend.id)?);
        self.backend.check_result(sim, result)?;
        check_replay(sim, self.backend.id, result, &Rules::default())?;
        let tally: Value =
            serde_json::from_slice(&again.result.unwrap_or_default()).unwrap_or_default();
        let versions: Vec<u32> =
            serde_json::from_value(tally["versions"].clone()).unwrap_or_default();
        let expected = json!({
            "ticks": result.frames,
            "beats": result.frames / BEAT_TICKS,
            "commands": again.commands.iter().sum::<u64>(),
            "versions": versions,
        });
        self.reloads = again.scripts.len() as u64 - 1;
        let is_up_to_date =
            versions.is_sorted_by(|a, b| a < b) && versions.last() == Some(&version);
        if tally != expected || !is_up_to_date || versions.len() != again.scripts.len() {
            return Err(format!(
                "the tally is {tally}, and should be {expected} up to version {version}"
            ));
        }
        Ok(())
    }
}

fn ended(sim: &Sim, id: RoomId) -> Result<&RoomResult, String> {
    let RoomState::Ended(result) = sim.room(id) else {
        return Err(format!("the scripted room {id} did not end"));
    };
    Ok(result)
}

fn rerun(sim: &Sim, id: RoomId) -> Result<Rerun, String> {
    let file = std::fs::read(sim.disk.path(id)).map_err(|error| error.to_string())?;
    Rerun::of(&file, &Rules::default())
        .ok_or_else(|| "a scripted room's replay does not open".into())
}
