//! An arena whose named fields keep changing, while its players crash, come and go, and a delayed
//! spectator follows one of them. It never finishes by itself, so its rules get their last word.

mod rules;
mod values;
mod viewer;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tickshard_client::arena::{Command, EndReason};

use super::arena::check_replay;
use super::outcome::CheckResult;
use super::room_backend::{Replies, RoomBackend, RoomSetup};
use crate::messages::CallId;
use crate::rules::Rules;
use crate::tools::sim::{RoomState, Sim};
use crate::world::command as world;
pub use rules::{Truth, register};
use viewer::Viewer;

const SETUP: RoomSetup = RoomSetup {
    room_type: "fields",
    sides: &[0, 1, 0],
    first_player: 2000,
    kept: &[0, 1],
    side_count: rules::SIDE_COUNT,
};
/// This is the room type's `spectator_delay_s`, less what rounding can take from a tick's time.
const SPECTATOR_DELAY: Duration = Duration::from_millis(999);

struct Spectator {
    /// The index of the tenant whom it follows.
    tenant: usize,
    token: String,
    viewer: Option<Viewer>,
}

pub struct FieldsMatch {
    pub backend: RoomBackend,
    pub truth: Arc<Mutex<Truth>>,
    /// There is one for each of the backend's tenants.
    viewers: Vec<Option<Viewer>>,
    spectator: Option<Spectator>,
    /// The call that asks for a spectator, and the index of the tenant whom that is to follow.
    asking: Option<(CallId, usize)>,
    /// What the room has been made to end for.
    cut_short_by: Option<EndReason>,
    /// How many changes of fields the clients have been told of.
    pub changes: u64,
}

impl FieldsMatch {
    pub fn new(sim: &mut Sim, truth: Arc<Mutex<Truth>>) -> Self {
        let backend = RoomBackend::create_room(sim, SETUP);
        Self {
            backend,
            truth,
            viewers: Vec::new(),
            spectator: None,
            asking: None,
            cut_short_by: None,
            changes: 0,
        }
    }

    pub fn turn(
        &mut self,
        sim: &mut Sim,
        replies: &mut Replies,
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) -> CheckResult {
        self.backend.turn(sim, replies, random, is_chaos)?;
        self.viewers.resize_with(self.backend.tenants.len(), || None);
        for (index, slot) in self.viewers.iter_mut().enumerate() {
            let tenant = &self.backend.tenants[index];
            if self.backend.is_seated(index) {
                crash_at_random(sim, slot, random, is_chaos);
                slot.get_or_insert_with(|| Viewer::start(sim, &tenant.token, random));
            }
            let Some(viewer) = slot.as_mut().filter(|viewer| !viewer.has_ended) else { continue };
            let polled = viewer.poll(sim, tenant);
            self.changes += polled.map_err(|what| format!("viewer {} {what}", tenant.player))?;
            run_game(sim, viewer, random, is_chaos);
        }
        self.find_spectator(sim, replies, random);
        self.spectate(sim, random, is_chaos).map_err(|what| format!("the arena's spectator {what}"))
    }

    pub fn on_restart(&mut self) {
        self.asking = None;
    }

    /// Checks that every client has the rules' own fields. That can hold only once things are quiet.
    pub fn compare(&self, sim: &Sim) -> CheckResult {
        let truth = self.truth();
        let compare = |viewer: &Option<Viewer>, tenant: usize| {
            let expected = truth.views.get(self.backend.tenants[tenant].seat.index());
            let viewer = viewer.as_ref().ok_or("has no client")?;
            viewer.compare(sim, expected.ok_or("waits for rules that do not rest")?)
        };
        for tenant in self.backend.seated() {
            let player = self.backend.tenants[tenant].player;
            compare(&self.viewers[tenant], tenant)
                .map_err(|what| format!("viewer {player} {what}"))?;
        }
        let spectator = self.spectator.as_ref().ok_or("the arena has no spectator")?;
        compare(&spectator.viewer, spectator.tenant)
            .map_err(|what| format!("the arena's spectator {what}"))
    }

    /// Has the backend cancel the room, or all players leave it.
    pub fn cut_short(&mut self, sim: &mut Sim, random: &mut fastrand::Rng) {
        if random.bool() {
            self.cut_short_by = Some(EndReason::Cancelled);
            return self.backend.cancel(sim);
        }
        self.cut_short_by = Some(EndReason::AllOffline);
        for tenant in Vec::from_iter(self.backend.seated()) {
            let viewer = self.viewers[tenant].as_ref().expect("a seated player has a client");
            sim.arena_peers[viewer.peer].client.leave().expect("a small record fits");
            self.backend.on_quit(tenant);
        }
    }

    pub fn is_over(&self, sim: &Sim) -> bool {
        let seated = self.backend.seated().map(|tenant| &self.viewers[tenant]);
        let viewers = seated.chain(self.spectator.iter().map(|spectator| &spectator.viewer));
        matches!(sim.room(self.backend.id), RoomState::Ended(_))
            && viewers.flatten().all(|viewer| viewer.has_ended)
    }

    pub fn check_result(&self, sim: &Sim) -> CheckResult {
        let RoomState::Ended(result) = sim.room(self.backend.id) else {
            return Err("the arena of fields did not end".into());
        };
        let data = self.cut_short_by.map(|reason| rules::result_data(reason).to_string());
        if result.cut_short_by != self.cut_short_by || Some(&result.data) != data.as_ref() {
            return Err(format!("the result lacks the rules' last word: {result:?}"));
        } else if !self.is_over(sim) {
            return Err("a client of the arena of fields did not hear its end".into());
        }
        self.backend.check_result(sim, result)?;
        let rules = register(Rules::default(), Arc::default(), Default::default());
        check_replay(sim, self.backend.id, result, &rules)
    }

    fn truth(&self) -> MutexGuard<'_, Truth> {
        self.truth.lock().expect("no holder of the lock panics")
    }

    /// Once the seat of the spectator's player has gone to another, a new one follows someone else.
    fn find_spectator(&mut self, sim: &mut Sim, replies: &mut Replies, random: &mut fastrand::Rng) {
        let is_open = self.cut_short_by.is_none();
        let has_ended = |spectator: &mut Spectator| {
            spectator.viewer.as_ref().is_some_and(|viewer| viewer.has_ended)
        };
        self.spectator.take_if(|spectator| is_open && has_ended(spectator));
        if let Some((call, tenant)) = self.asking {
            let Some((_, reply)) = replies.extract_if(.., |reply| reply.0 == call).next() else {
                return;
            };
            let token = reply.ok().and_then(|reply| String::try_from(reply).ok());
            (self.asking, self.spectator) =
                (None, token.map(|token| Spectator { tenant, token, viewer: None }));
        // While a call is under way, the backend cannot know whose seat it names.
        } else if self.spectator.is_none() && is_open && !self.backend.is_calling() {
            let tenant = random.choice(Vec::from_iter(self.backend.seated())).expect("one is kept");
            let ask = world::Command::AddSpectator(
                self.backend.id,
                Some(self.backend.tenants[tenant].seat),
            );
            // Only a refusal comes at once.
            self.asking = sim.backend().send(ask).is_none().then_some((sim.last_call, tenant));
        }
    }

    fn spectate(
        &mut self,
        sim: &mut Sim,
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) -> CheckResult {
        let (is_open, present) = (self.cut_short_by.is_none(), self.truth().time);
        let Some(Spectator { tenant, token, viewer }) = &mut self.spectator else { return Ok(()) };
        crash_at_random(sim, viewer, random, is_chaos);
        viewer.get_or_insert_with(|| Viewer::start(sim, token, random));
        let Some(viewer) = viewer.as_mut().filter(|viewer| !viewer.has_ended) else {
            return Ok(());
        };
        self.changes += viewer.poll(sim, &self.backend.tenants[*tenant])?;
        run_game(sim, viewer, random, is_chaos);
        match viewer.newest_time(sim).filter(|&shown| is_open && shown + SPECTATOR_DELAY > present)
        {
            Some(shown) => Err(format!("is ahead of its delay: it has {shown:?} at {present:?}")),
            None => Ok(()),
        }
    }
}

fn crash_at_random(
    sim: &mut Sim,
    slot: &mut Option<Viewer>,
    random: &mut fastrand::Rng,
    is_chaos: bool,
) {
    if let Some(crashed) = slot.take_if(|_| is_chaos && random.u32(..1500) == 0) {
        sim.arena_peers[crashed.peer].crash(random.bool());
    }
}

/// During chaos a seat sends a command now and then, which keeps the rules changing things.
fn run_game(sim: &mut Sim, viewer: &mut Viewer, random: &mut fastrand::Rng, is_chaos: bool) {
    let peer = &mut sim.arena_peers[viewer.peer];
    if viewer.has_ended {
        return peer.crash(true);
    } else if peer.client.advance(sim.now) > 0 && is_chaos && random.u32(..4) == 0 {
        peer.client.send_command(Command::new(&[])).ok();
    }
    viewer.network.turn(sim.now, peer, random, is_chaos);
}
