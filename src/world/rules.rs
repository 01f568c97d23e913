//! What the world does for a scene's rules: their orders, and closing a scene in which they panicked.

use std::time::Duration;

use tickshard_proto::moves::Point;
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{InstanceId, PlayerId, Time};

use super::{Authority, Choice, RoomError, RoomRequest, Team, WantedRoom, World};
use crate::messages::{self, Identity, ToShard};
use crate::room::Occupant;
use crate::rules::scene::Order;
use crate::scene::TeamId;

/// A main scene's rules that fail again at once would pass its players from line to line for ever.
const FAILURES_APART: Duration = Duration::from_secs(10);

impl World {
    pub(super) fn obey_rules(
        &mut self,
        now: Time,
        shard: usize,
        id: InstanceId,
        order: Box<Order>,
    ) {
        if let Err(why) = self.carry_out(now, shard, id, &order) {
            self.shards[shard].orders.push_back(ToShard::OrderRefused(id, order, why));
        }
    }

    pub(super) fn rules_failed(&mut self, now: Time, id: InstanceId, cause: Option<PlayerId>) {
        let Some(entry) = self.instances.get(id) else { return };
        let (zone, is_main) = (entry.instance.zone, entry.instance.line != 0);
        let suspects =
            entry.places.iter().filter(|&&it| is_main && cause.is_none_or(|cause| cause == it));
        for identity in suspects.map(|&player| Identity { zone, player }).collect::<Vec<_>>() {
            let player = self.players.get_mut(&identity).expect("one who has a place is logged in");
            if (player.instance == id || player.bound_for() == id)
                && player.fled_at.replace(now).is_some_and(|before| now - before < FAILURES_APART)
            {
                let refusal = Refusal::new(Reason::RulesFailed, "the scene's rules keep failing");
                self.order(identity, messages::PlayerOrder::Evict(refusal));
            }
        }
        self.close_instance(now, id);
    }

    fn carry_out(
        &mut self,
        now: Time,
        shard: usize,
        id: InstanceId,
        order: &Order,
    ) -> Result<(), Refusal> {
        let not_allowed = |detail: &str| Refusal::new(Reason::NotAllowed, detail);
        let zone = self
            .instances
            .get(id)
            .ok_or_else(|| not_allowed("the scene has closed"))?
            .instance
            .zone;
        let identity = |&player: &PlayerId| Identity { zone, player };
        match order {
            Order::Transfer { player, .. } | Order::SendBack { player, .. }
                if self.players.get(&identity(player)).is_none_or(|it| it.instance != id) =>
            {
                Err(Refusal::new(Reason::NotFound, format!("player {player} is not here")))
            }
            Order::SendBack { player, team } => {
                self.transfer(now, identity(player), None, *team, Authority::Rules).map(drop)
            }
            Order::Transfer { player, to, position, team } => {
                let finite = |at: [f32; 3]| {
                    Point::round(at.into()).ok_or_else(|| {
                        Refusal::new(Reason::OutOfBounds, "the position is in no scene")
                    })
                };
                let choice = Choice {
                    scene: *to,
                    position: position.map(finite).transpose()?,
                    ..Choice::default()
                };
                self.transfer(now, identity(player), Some(choice), *team, Authority::Rules)
                    .map(drop)
            }
            Order::SetAttribute { player, key, value } => {
                self.change_rights(identity(player), |rights| match value {
                    Some(value) => {
                        _ = rights
                            .signed
                            .attributes
                            .insert(key.clone(), wire::Attribute::from(value.clone()))
                    }
                    None => _ = rights.signed.attributes.remove(key),
                })
            }
            Order::FormTeam { id, members } => match members.first() {
                _ if self.teams.zone(TeamId(*id)).is_some_and(|it| it != zone) => {
                    Err(not_allowed("a team of another zone has this id"))
                }
                None => Ok(_ = self.remove_team(TeamId(*id))),
                Some(_) if members.len() > Team::MOST_MEMBERS || has_repeats(members.iter()) => {
                    Err(not_allowed("a team has up to 10 different players"))
                }
                Some(&leader) => self.set_team(
                    TeamId(*id),
                    Team { zone, leader, members: members.clone(), mounts: Vec::new() },
                ),
            },
            Order::OpenRoom { seats, .. } if has_repeats(seats.iter().map(|seat| &seat.0)) => {
                Err(not_allowed("a player has one seat in a room"))
            }
            Order::OpenRoom { room_type, seats } => {
                let seats =
                    seats.iter().map(|&(player, side)| Occupant { zone, player, side }).collect();
                let request =
                    RoomRequest { key: None, room_type: room_type.clone(), version: None, seats };
                let order = Box::new(order.clone());
                let refused = Box::new(move |world: &mut World, why| {
                    world.shards[shard].orders.push_back(ToShard::OrderRefused(id, order, why))
                });
                self.open_wanted(WantedRoom { request, refused })
            }
        }
    }

    fn open_wanted(&mut self, wanted: WantedRoom) -> Result<(), Refusal> {
        let why = |error: RoomError| {
            let is_wrong = matches!(error, RoomError::UnknownType(_) | RoomError::Seats(_));
            Refusal::new(
                if is_wrong { Reason::NotAllowed } else { Reason::Overloaded },
                error.to_string(),
            )
        };
        if let Some(placer) = self.cluster.as_ref().and_then(|it| it.placer.as_ref()) {
            return placer(wanted).then_some(()).ok_or_else(messages::congested);
        }
        self.create_room(wanted.request, move |world, created| {
            if let Err(error) = created {
                (wanted.refused)(world, why(error));
            }
        });
        Ok(())
    }
}

fn has_repeats<'a>(mut players: impl Iterator<Item = &'a PlayerId>) -> bool {
    let mut seen = ahash::AHashSet::new();
    !players.all(|player| seen.insert(player))
}
