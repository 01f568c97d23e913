//! Where each player is, and the one order in which everything reaches it.

use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{InstanceId, SceneId, Time, ZoneId};

use super::access::Grounds;
use super::instances::REENTRY;
use super::logins::Applicant;
use super::{World, Write};
use crate::config::{EventKind, SceneKind};
use crate::messages::{Identity, PartyId, PlayerOrder, ToShard, congested};
use crate::scene::{Author, DeliveryReport, Landing, Pose, Undelivered};

/// The players who are remembered after they have gone number between this and twice this. The store has the rest.
const REMEMBERED: usize = 500_000;
/// The backend's orders that wait for one player's transit.
const WAITING: usize = 2048;

pub struct Player {
    /// The instance that it is in or, in transit, is leaving.
    pub instance: InstanceId,
    pub grounds: Grounds,
    pub transit: Option<Transit>,
    pub rights: Rights,
    pub resume_token: String,
    pub last_main: Option<Spot>,
    /// The phases that last until it logs out.
    pub phases: Vec<InstanceId>,
    /// A second login, which waits until this one has exited.
    pub successor: Option<Applicant>,
    /// When it was last in a scene whose rules panicked.
    pub fled_at: Option<Time>,
}

impl Player {
    /// The instance that it is in or, in transit, has a place held in.
    pub fn bound_for(&self) -> InstanceId {
        self.admission().0
    }

    /// The same, with the grounds on which it was let in.
    pub fn admission(&self) -> (InstanceId, Grounds) {
        let here = (self.instance, self.grounds);
        self.transit.as_ref().map_or(here, |transit| (transit.to, transit.grounds))
    }
}

/// What the backend vouches for. Nothing that a client says of itself opens a door.
#[derive(Clone, Default)]
pub struct Rights {
    pub signed: wire::Profile,
    pub guild: Option<u64>,
    /// Other guilds whose scenes it may enter.
    pub guest_of: Vec<u64>,
    /// Its last main scene, if it was forced there without meeting the conditions. It may go back to it.
    pub waived: Option<SceneId>,
}

impl Rights {
    pub fn may_visit(&self, guild: u64) -> bool {
        self.guild == Some(guild) || self.guest_of.contains(&guild)
    }
}

/// From when its place is held until the player is passed on to its destination.
pub struct Transit {
    /// Where its place is held.
    pub to: InstanceId,
    pub grounds: Grounds,
    pub landing: Landing,
    pub forced: bool,
    /// Those whom it waits for, and has not been told to depart until then.
    pub party: Option<PartyId>,
    pub waiting: Vec<PlayerOrder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub scene: SceneId,
    pub line: u32,
    pub pose: Pose,
    /// When it stood there, since 1970.
    pub at: Duration,
}

/// What the next login of a player goes by.
#[derive(Clone, Copy, Default)]
pub struct Memory {
    pub last_main: Option<Spot>,
    pub reentry: Option<Reentry>,
}

/// A player's right to return to the instance that it dropped out of.
#[derive(Clone, Copy)]
pub struct Reentry {
    pub admission: (InstanceId, Grounds),
    pub pose: Pose,
    pub until: Time,
}

/// Two generations, of which the older is forgotten when the newer is full.
#[derive(Default)]
pub struct Memories([AHashMap<Identity, Memory>; 2]);

impl Memories {
    pub fn get(&self, identity: Identity) -> Memory {
        self.0.iter().find_map(|generation| generation.get(&identity)).copied().unwrap_or_default()
    }

    pub fn knows(&self, identity: Identity) -> bool {
        self.0.iter().any(|generation| generation.contains_key(&identity))
    }

    pub fn put_spot(&mut self, identity: Identity, spot: Spot) {
        self.put(identity, Memory { last_main: Some(spot), reentry: None });
    }

    fn put(&mut self, identity: Identity, memory: Memory) {
        if self.0[0].len() >= REMEMBERED {
            self.0[1] = std::mem::take(&mut self.0[0]);
        }
        self.0[0].insert(identity, memory);
    }
}

impl World {
    /// Sends an order to a player's shard, or keeps it until the player has one again.
    pub(super) fn order(&mut self, identity: Identity, order: PlayerOrder) {
        let Some(player) = self.players.get_mut(&identity) else {
            return self.undeliverable(identity, order);
        };
        match &mut player.transit {
            Some(transit) => transit.waiting.push(order),
            None => {
                let shard = self.instances.held(player.instance).shard;
                self.shards[shard].orders.push_back(ToShard::Player(identity, order));
            }
        }
    }

    /// A player who is logged in, and whose orders are not backed up.
    pub(super) fn reachable(&mut self, identity: Identity) -> Result<&mut Player, Refusal> {
        let absent = || {
            Refusal::new(Reason::NotFound, format!("player {} is not logged in", identity.player))
        };
        let player = self.players.get_mut(&identity).ok_or_else(absent)?;
        let waiting = player.transit.as_ref().map_or(0, |transit| transit.waiting.len());
        if waiting >= WAITING
            || self.shards[self.instances.held(player.instance).shard].is_congested()
        {
            return Err(congested());
        }
        Ok(player)
    }

    /// The scene whose map a player is on: in a phase, the one that it was entered from.
    pub(super) fn map_of(&self, identity: Identity) -> SceneId {
        let player = &self.players[&identity];
        let entry = self.instances.held(player.instance);
        let entered_from = player.last_main.filter(|_| entry.settings.kind == SceneKind::Phase);
        entered_from.map_or(entry.instance.scene, |spot| spot.scene)
    }

    /// Notes where a player left its instance, if that is on a main scene's map.
    pub(super) fn note_last_main(&mut self, identity: Identity, pose: Pose) {
        let last_main = self.last_main(identity, pose);
        self.players.get_mut(&identity).expect("only an admitted player leaves").last_main =
            last_main;
    }

    pub(super) fn save_position(&mut self, identity: Identity, pose: Pose) {
        if let Some(spot) = self.last_main(identity, pose) {
            self.store(Write::Position(identity, spot));
        }
    }

    /// For a player who stands at `pose` in its instance.
    fn last_main(&self, identity: Identity, pose: Pose) -> Option<Spot> {
        let player = &self.players[&identity];
        let (left, at) = (self.instances.held(player.instance), self.since_1970);
        match left.settings.kind {
            SceneKind::Main => {
                Some(Spot { scene: left.instance.scene, line: left.instance.line, pose, at })
            }
            SceneKind::Phase => player.last_main.map(|spot| Spot { pose, at, ..spot }),
            SceneKind::Guild | SceneKind::Instance => player.last_main,
        }
    }

    pub(super) fn exited(&mut self, now: Time, identity: Identity, pose: Pose, logged_out: bool) {
        self.note_last_main(identity, pose);
        self.save_position(identity, pose);
        let Player { instance, grounds, transit, last_main, phases, successor, .. } =
            self.players.remove(&identity).expect("only an admitted player exits");
        let may_return =
            !logged_out && self.instances.held(instance).settings.kind == SceneKind::Instance;
        let reentry = may_return.then_some(Reentry {
            admission: (instance, grounds),
            pose,
            until: now + REENTRY,
        });
        self.memories.put(identity, Memory { last_main, reentry });

        self.store(Write::Event(
            EventKind::PlayerLogout,
            identity,
            self.instances.held(instance).instance,
        ));
        self.instances.free(now, instance, identity.player);
        if let Some(Transit { to, waiting, .. }) = transit {
            if to != instance {
                self.instances.free(now, to, identity.player);
            }
            waiting.into_iter().for_each(|order| self.undeliverable(identity, order));
        }
        phases.into_iter().for_each(|phase| self.instances.disown(now, phase));
        if let Some(successor) = successor {
            self.place(now, identity, successor);
        }
    }

    /// Tells the sender of a message what became of it: a player by a receipt, and the backend by an event.
    pub(super) fn report_fate(&mut self, zone: ZoneId, fate: DeliveryReport) {
        match fate {
            DeliveryReport::Post { id, is_delivered } => self.order(
                Identity { zone, player: id.sender },
                PlayerOrder::SettlePost { id, is_delivered },
            ),
            DeliveryReport::Undelivered(player, message) => {
                self.store(Write::Undelivered(Identity { zone, player }, message))
            }
        }
    }

    fn undeliverable(&mut self, identity: Identity, order: PlayerOrder) {
        match order {
            PlayerOrder::Tell { kind, data } => {
                let message = Undelivered { author: Author::Backend, kind, data };
                self.store(Write::Undelivered(identity, message));
            }
            PlayerOrder::Resume(detached, resume) => self.resume(0, detached, resume),
            PlayerOrder::Locate(locator) => locator(None),
            _ => {}
        }
    }
}
