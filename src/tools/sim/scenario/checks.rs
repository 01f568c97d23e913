//! The checks that compare the server's state with itself and with what the clients know. Places
//! are checked throughout a run, and clients once things have settled.

use std::collections::BTreeMap;

use tickshard_client::scene::{Interest, Position};

use super::outcome::CheckResult;
use super::player::{PlayerProcess, SimPlayer, view_cap};
use crate::messages::Identity;
use crate::tools::sim::Sim;
use crate::world::command::Label;
use crate::world::directory::OpenInstance;

pub struct Invariants<'a> {
    pub sim: &'a Sim,
    pub players: &'a [SimPlayer],
}

impl Invariants<'_> {
    /// Checks the world's own counts, and that no player is in two scenes or in one where it has no
    /// place.
    pub fn places(&self) -> CheckResult {
        self.sim.audit()?;
        let mut in_scenes: Vec<_> =
            self.sim.drivers.iter().flat_map(|driver| driver.shard.players()).collect();
        in_scenes.sort_unstable();
        if let Some(pair) = in_scenes.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("player {} is in two scenes", pair[0].0.player));
        }
        let places: BTreeMap<_, _> =
            self.sim.instances().map(|open| (open.instance.id, &open.places)).collect();
        for (Identity { player: id, .. }, instance) in in_scenes {
            if !places.get(&instance).is_some_and(|places| places.contains(&id)) {
                return Err(format!("player {id} is in instance {instance} with no place"));
            }
        }
        Ok(())
    }

    pub fn clients(&self) -> CheckResult {
        let live =
            || self.players.iter().filter_map(|player| Some((player, player.process.as_ref()?)));
        for (player, process) in live() {
            let mut others = live().filter(|(other, _)| other.identity != player.identity);
            let pairs = |()| others.try_for_each(|other| self.check_pair((player, process), other));
            let check = self.check_client(player, process).and_then(pairs);
            check.map_err(|what| format!("player {} {what}", player.identity.player))?;
        }
        Ok(())
    }

    /// Checks, once everyone has left, that the backend was told of each message that no client
    /// received.
    pub fn undelivered(&self) -> CheckResult {
        let is_reported = |player: &SimPlayer, data: &[u8]| {
            let mut reports = self.sim.store.undelivered.iter();
            reports.any(|(to, message)| *to == player.identity && message.data == data)
        };
        let lost =
            |player: &&SimPlayer| !player.unreceived.iter().all(|data| is_reported(player, data));
        let Some(player) = self.players.iter().find(lost) else { return Ok(()) };
        let id = player.identity.player;
        Err(format!("the backend was not told of its lost message to player {id}"))
    }

    fn check_client(&self, player: &SimPlayer, process: &PlayerProcess) -> CheckResult {
        let (sim, here) = (self.sim, process.place.map(|(id, _)| id));
        let mut in_scenes = self.sim.drivers.iter().flat_map(|driver| driver.shard.players());
        let is_here = |&id| sim.settled_in(Identity { player: id, ..player.identity }) == here;
        let is_other_teams = |entry: &OpenInstance| {
            let team = sim.team_of(player.identity);
            Some(entry.instance.id) == here
                && matches!(entry.label, Label::Team(owner) if team != Some(owner))
        };
        let told_team = sim.peers[process.peer].client.team().map(|team| team.id);
        if sim.settled_in(player.identity) != here
            || !in_scenes.any(|(who, instance)| who == player.identity && Some(instance) == here)
        {
            Err("is not where its client was told".into())
        } else if process.from_backend.sent != process.from_backend.received {
            Err("did not get every message of the backend".into())
        } else if process.to_self.received != process.to_self.sent {
            Err("lost a message that it sent".into())
        } else if !process.undelivered.is_empty() {
            Err("was told that a message which it got was not delivered".into())
        } else if process.must_be_corrected {
            Err("has walked through a wall".into())
        } else if !process.view.keys().all(is_here) {
            Err("sees a ghost".into())
        } else if told_team != sim.team_of(player.identity) {
            Err("was not told its team".into())
        } else if sim.instances().any(is_other_teams) {
            Err("is in the instance of a team that it is not in".into())
        } else {
            Ok(())
        }
    }

    /// Checks the view rules for two players, using only what their own clients know.
    fn check_pair(
        &self,
        (a, mine): (&SimPlayer, &PlayerProcess),
        (b, theirs): (&SimPlayer, &PlayerProcess),
    ) -> CheckResult {
        let Some((_, interest)) = mine.place.filter(|_| mine.place == theirs.place) else {
            return Ok(());
        };
        let in_range = |margin| in_range(interest, mine.position, theirs.position, margin);
        let cap = view_cap(interest);
        let team = |player: &SimPlayer| self.sim.team_of(player.identity);
        let problem = match mine.view.get(&b.identity.player) {
            Some(_) if !theirs.view.contains_key(&a.identity.player) => "is not seen in return by",
            Some(_) if !in_range(0.1) => "is out of range of, and sees,",
            Some(&seen) if seen != theirs.position => "has an old position of",
            None if in_range(0.0) && mine.view.len().max(theirs.view.len()) < cap => {
                "has a free slot, as has"
            }
            None if in_range(0.0) && team(a).is_some() && team(a) == team(b) => {
                "does not see its mate"
            }
            _ => return Ok(()),
        };
        Err(format!("{problem} player {}", b.identity.player))
    }
}

/// Whether two positions are in range. `margin` is the share of a cell by which each may be off, or
/// the share by which the radius grows.
fn in_range(interest: Interest, a: Position, b: Position, margin: f32) -> bool {
    match interest {
        Interest::Grid { cell_size, reach, .. } => {
            let cell = |at: f32, shift: f32| ((at + shift * cell_size) / cell_size).floor();
            [0, 2].into_iter().all(|axis| {
                cell(a[axis].max(b[axis]), -margin) - cell(a[axis].min(b[axis]), margin)
                    <= reach as f32
            })
        }
        Interest::Radius { radius, .. } => {
            (a[0] - b[0]).hypot(a[2] - b[2]) <= radius * (1.0 + margin)
        }
        _ => true,
    }
}
