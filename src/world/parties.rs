//! Players who transfer together. Their scenes' rules are all asked before anyone leaves, so that a
//! veto keeps all of them and not one.

use ahash::AHashMap;
use tickshard_proto::wire::Refusal;
use tickshard_proto::{SceneId, Time};

use super::World;
use crate::messages::{Identity, PartyId, PlayerOrder, ToShard};

/// It lasts until every question is answered, which a shard does even for a player who has exited.
struct Party {
    /// The one who asked comes first.
    members: Vec<Identity>,
    /// A veto of another member does not keep the first.
    may_go_alone: bool,
    unanswered: usize,
    vetoes: Vec<(Identity, Refusal)>,
}

#[derive(Default)]
pub struct Parties {
    waiting: AHashMap<PartyId, Party>,
    last_id: u64,
}

impl World {
    /// Asks the rules about those of `members` who are `asked`. All are then to be put in transit.
    pub(super) fn gather(
        &mut self,
        members: &[Identity],
        asked: &[Identity],
        to: SceneId,
        may_go_alone: bool,
    ) -> PartyId {
        self.parties.last_id += 1;
        let (id, members) = (PartyId(self.parties.last_id), members.to_vec());
        let party = Party { members, may_go_alone, unanswered: asked.len(), vetoes: Vec::new() };
        self.parties.waiting.insert(id, party);
        asked.iter().for_each(|&member| self.order(member, PlayerOrder::Consult(id, to)));
        id
    }

    /// Takes one member's answer. With the last, the party goes or stays.
    pub(super) fn consulted(
        &mut self,
        now: Time,
        id: PartyId,
        identity: Identity,
        veto: Option<Refusal>,
    ) {
        let party = self.parties.waiting.get_mut(&id).expect("a question is answered once");
        party.vetoes.extend(veto.map(|veto| (identity, veto)));
        party.unanswered -= 1;
        if party.unanswered > 0 {
            return;
        }
        let Party { members, may_go_alone, vetoes, .. } =
            self.parties.waiting.remove(&id).expect("it was found");
        for &member in &members {
            // One who has exited, and may have logged in again, is no longer of it.
            let transit = self.players.get_mut(&member).and_then(|it| it.transit.as_mut());
            if transit.and_then(|it| it.party.take_if(|party| *party == id)).is_none() {
                continue;
            }
            let (own, leads) = (vetoes.iter().find(|it| it.0 == member), member == members[0]);
            match own.or(vetoes.first().filter(|_| !(leads && may_go_alone))) {
                None => self.set_off(member),
                Some((_, veto)) => {
                    if self.vetoed(now, member) && (leads || own.is_some()) {
                        self.order(member, PlayerOrder::RefuseTransfer(veto.clone()));
                    }
                }
            }
        }
    }

    /// Lets a member go, or jump if it is in its destination already.
    fn set_off(&mut self, member: Identity) {
        let player = self.players.get_mut(&member).expect("it is in transit");
        let (here, may_stay) = (player.instance, self.drain.is_none());
        let orders = &mut self.shards[self.instances.held(here).shard].orders;
        match player.transit.take_if(|it| it.to == here && may_stay) {
            None => orders.push_back(ToShard::Player(member, PlayerOrder::Depart(None))),
            Some(transit) => {
                orders.push_back(ToShard::Player(member, PlayerOrder::Jump(transit.landing, None)));
                transit.waiting.into_iter().for_each(|order| self.order(member, order));
            }
        }
    }
}
