//! One against one, with `sum.ts` as the referee. One client is honest, on a bad network. The other
//! lies in each checksum, and claims a win early.

use tickshard_client::lockstep::{Agreement, Frame, FrameEvent};
use tickshard_proto::RoomId;

use super::ended;
use crate::room::RefereeRerun;
use crate::rules::Rules;
use crate::tools::sim::Sim;
use crate::tools::sim::scenario::network::NetworkFaults;
use crate::tools::sim::scenario::outcome::CheckResult;

const LAST_FRAME: u32 = 400;

struct Client {
    peer: usize,
    sum: u64,
    has_verdict: bool,
}

impl Client {
    fn start(sim: &mut Sim, token: &str) -> Self {
        let peer = sim.join(token);
        sim.lockstep_peers[peer].takes_frames = false;
        sim.lockstep_peers[peer].client.ready(&[]).expect("a small first record fits");
        Self { peer, sum: 0, has_verdict: false }
    }

    /// Each checksum is off by `lie`.
    fn play(&mut self, sim: &mut Sim, random: &mut fastrand::Rng, lie: u64) {
        let client = &mut sim.lockstep_peers[self.peer].client;
        while let Some(frame) = client.next_frame() {
            self.run(&frame);
            if frame.checked {
                client.report_checksum(self.sum + lie);
            }
            if lie > 0 && frame.index.0 == LAST_FRAME / 2 {
                client.report_end(b"I have won").ok();
            }
            client.send_input(1, &[random.u8(..)]).ok();
        }
    }

    fn run(&mut self, frame: &Frame) {
        self.has_verdict |= matches!(frame.events.last(), Some(FrameEvent::Verdict { .. }));
        if frame.index.0 <= LAST_FRAME {
            let inputs =
                frame.inputs().map(|input| u64::from(input.sender.0) + u64::from(input.data[0]));
            self.sum += u64::from(frame.seed) + inputs.sum::<u64>();
        }
    }
}

pub struct RefereedMatch {
    pub id: RoomId,
    honest: Client,
    network: Option<NetworkFaults>,
    liar: Client,
}

impl RefereedMatch {
    pub fn new(sim: &mut Sim) -> Self {
        let (id, tokens) = sim.create_room_from(5000, "sum", &[0, 1]);
        let [honest, liar] = [0, 1].map(|seat| Client::start(sim, &tokens[seat]));
        Self { id, honest, network: None, liar }
    }

    pub fn turn(&mut self, sim: &mut Sim, random: &mut fastrand::Rng, is_chaos: bool) {
        self.honest.play(sim, random, 0);
        self.liar.play(sim, random, 1);
        let peer = &mut sim.lockstep_peers[self.honest.peer];
        let network = self.network.get_or_insert_with(|| NetworkFaults::new(peer, random));
        network.turn(sim.now, peer, random, is_chaos);
    }

    pub fn is_over(&self, sim: &Sim) -> bool {
        self.liar.has_verdict && ended(sim, self.id).is_ok()
    }

    pub fn check_result(&self, sim: &Sim) -> CheckResult {
        let result = ended(sim, self.id)?;
        let verdict = result
            .verdict
            .as_ref()
            .map(|verdict| (verdict.agreement(), &verdict.result[..], &verdict.dissenters[..]));
        let (sum, desynced) =
            (self.liar.sum.to_string(), [0, 1].map(|seat| result.seats[seat].desynced));
        if verdict != Some((Agreement::Ruled, sum.as_bytes(), &[1])) || desynced != [false, true] {
            return Err(format!("the referee should have found {sum}, and the liar: {result:?}"));
        }
        let file = std::fs::read(sim.disk.path(self.id)).map_err(|error| error.to_string())?;
        match RefereeRerun::of(&file, &Rules::default()) {
            Some(RefereeRerun { result: Some(again), failure: None, .. }) if again == sum => Ok(()),
            _ => Err("the referee's replay does not come to its result".into()),
        }
    }
}
