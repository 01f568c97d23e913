//! The players who are logged in, and the one order in which everything reaches each of them.

use std::ops::{Index, IndexMut};

use ahash::AHashMap;
use tickshard_proto::wire::{Reason, Refusal};
use tickshard_proto::{EntryId, InstanceId, Time, ZoneId};

use crate::messages::{Identity, PlayerOrder, PollId, ToShard, congested};
use crate::scene::{DeliveryReport, TargetPose};
use crate::world::admission::{Grant, Rights};
use crate::world::context::Context;
use crate::world::journal::{SavedPosition, Write};
use crate::world::shards::Shards;

/// The most orders of the backend's that wait for one player's transfer.
const MOST_HELD_ORDERS: usize = 2048;

/// One login, from when the player is placed until it has left its last scene.
pub struct Session {
    /// Where the player is. During a transfer, this is the place that it is leaving.
    pub place: Place,
    /// The shard of that place.
    pub shard: usize,
    pub transfer: Transfer,
    pub rights: Rights,
    /// Empty once the player is kicked, so that no token resumes the session.
    pub resume_token: String,
    pub last_main: Option<SavedPosition>,
    /// The phases that stay open until the player logs out.
    pub phases: Vec<InstanceId>,
    /// When the rules of a main scene last failed while the player was there.
    pub last_rules_failure: Option<Time>,
    /// The orders that have come during the present transfer.
    pub held_orders: Vec<PlayerOrder>,
    /// `None` until a search of the present client has been sent to the matchmaker.
    pub searches: Option<Searches>,
}

/// What tells a search that a client repeats from a new one. Each client numbers its requests from 1.
#[derive(Clone, Copy)]
pub struct Searches {
    /// The number of the latest that has been sent to the matchmaker.
    pub last: u32,
    /// The entry that the player had before the first. Another client has made it.
    pub earlier_entry: Option<EntryId>,
}

/// What a session keeps through a redirect. The client cannot tell the next server, since it may be a
/// new one that has only a resume token.
#[derive(Clone, Copy, Default)]
pub struct LobbyState {
    pub no_scene: bool,
    pub searches: Option<Searches>,
}

/// A player's place in an instance, and what it needed to get it.
#[derive(Clone, Copy)]
pub struct Place {
    pub instance: InstanceId,
    pub grant: Grant,
}

/// How far a transfer is, from when its place is held until the player is handed to its new shard.
/// The steps before and after that are the shard's.
#[derive(Clone, Copy, Default)]
pub enum Transfer {
    #[default]
    None,
    /// The player travels with others, and waits until all their scenes' rules have been asked.
    Polling(Reservation, PollId),
    /// The source has been told to let the player go. Its rules may still veto that.
    Switching(Reservation),
    /// The source has been told to let the player go, and will be told again after a veto.
    Forced(Reservation),
    /// The same, for a player who is leaving this host.
    Draining,
}

/// The place that is held for a player, and where the player will stand there.
#[derive(Clone, Copy)]
pub struct Reservation {
    pub place: Place,
    pub landing: TargetPose,
}

impl Transfer {
    pub fn is_under_way(self) -> bool {
        !matches!(self, Self::None)
    }

    pub fn reservation(self) -> Option<Reservation> {
        match self {
            Self::Polling(held, _) | Self::Switching(held) | Self::Forced(held) => Some(held),
            Self::None | Self::Draining => None,
        }
    }
}

impl Session {
    pub fn new(
        place: Place,
        shard: usize,
        rights: Rights,
        resume_token: String,
        last_main: Option<SavedPosition>,
    ) -> Self {
        let (transfer, phases, last_rules_failure, held_orders, searches) = Default::default();
        Self {
            place,
            shard,
            transfer,
            rights,
            resume_token,
            last_main,
            phases,
            last_rules_failure,
            held_orders,
            searches,
        }
    }

    /// The place that is held for the player, or else the one that it has.
    pub fn destination(&self) -> Place {
        self.transfer.reservation().map_or(self.place, |held| held.place)
    }

    /// The refusal of a kick or a second login that waits for the transfer to end.
    pub fn held_eviction(&self) -> Option<&Refusal> {
        self.held_orders.iter().find_map(|order| match order {
            PlayerOrder::Evict(refusal) => Some(refusal),
            _ => None,
        })
    }
}

#[derive(Default)]
pub struct Sessions(AHashMap<Identity, Session>);

impl Index<Identity> for Sessions {
    type Output = Session;

    fn index(&self, identity: Identity) -> &Session {
        self.get(identity).expect("the player is logged in")
    }
}

impl IndexMut<Identity> for Sessions {
    fn index_mut(&mut self, identity: Identity) -> &mut Session {
        self.0.get_mut(&identity).expect("the player is logged in")
    }
}

impl Sessions {
    pub fn get(&self, identity: Identity) -> Option<&Session> {
        self.0.get(&identity)
    }

    pub fn contains(&self, identity: Identity) -> bool {
        self.0.contains_key(&identity)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// In no fixed order.
    pub fn iter(&self) -> impl Iterator<Item = (Identity, &Session)> {
        self.0.iter().map(|(&identity, session)| (identity, session))
    }

    pub fn insert(&mut self, identity: Identity, session: Session) {
        self.0.insert(identity, session);
    }

    pub fn remove(&mut self, identity: Identity) -> Session {
        self.0.remove(&identity).expect("only a player who is logged in exits")
    }

    /// Refuses unless the player is logged in and its orders are not backed up.
    pub fn check_reachable(&self, shards: &Shards, identity: Identity) -> Result<(), Refusal> {
        let session = self.get(identity).ok_or_else(|| {
            Refusal::new(Reason::NotFound, format!("player {} is not logged in", identity.player))
        })?;
        if session.held_orders.len() >= MOST_HELD_ORDERS || shards.is_congested(session.shard) {
            return Err(congested());
        }
        Ok(())
    }

    /// Like [`send`](Self::send), for an order that may be refused.
    pub fn try_send(
        &mut self,
        shards: &mut Shards,
        identity: Identity,
        order: PlayerOrder,
    ) -> Result<(), Refusal> {
        self.check_reachable(shards, identity).map(|()| self.send(shards, identity, order))
    }

    /// Sends an order to a player's shard, or holds it until the player's transfer has ended. An
    /// order for a player who is not logged in is dropped.
    pub fn send(&mut self, shards: &mut Shards, identity: Identity, order: PlayerOrder) {
        match self.0.get_mut(&identity) {
            None => {}
            Some(session) if session.transfer.is_under_way() => session.held_orders.push(order),
            Some(session) => shards.send(session.shard, ToShard::Player(identity, order)),
        }
    }

    /// Sends an order that is a step of the transfer itself, ahead of those that are held.
    pub fn send_step(&self, shards: &mut Shards, identity: Identity, order: PlayerOrder) {
        shards.send(self[identity].shard, ToShard::Player(identity, order));
    }

    /// Sends the orders that were held, unless another transfer has begun.
    pub fn release_orders(&mut self, shards: &mut Shards, identity: Identity) {
        for order in std::mem::take(&mut self[identity].held_orders) {
            self.send(shards, identity, order);
        }
    }

    /// Tells the sender of a message what became of it: a player by a receipt, and the backend by
    /// an event.
    pub fn report_delivery(&mut self, cx: &mut Context, zone: ZoneId, report: DeliveryReport) {
        match report {
            DeliveryReport::Post { id, is_delivered } => {
                let sender = Identity { zone, player: id.sender };
                self.send(&mut cx.shards, sender, PlayerOrder::SettlePost { id, is_delivered });
            }
            DeliveryReport::Undelivered(player, message) => {
                cx.store(Write::Undelivered(Identity { zone, player }, message))
            }
        }
    }

    /// Ends a session's right to resume, and has its shard close it.
    pub fn kick(&mut self, shards: &mut Shards, identity: Identity, detail: String) {
        if self.contains(identity) {
            self[identity].resume_token.clear();
            let refusal = Refusal::new(Reason::Kicked, detail);
            self.send(shards, identity, PlayerOrder::Evict(refusal));
        }
    }
}
