//! Polls for vetoes. When players transfer together, the rules of all their scenes are asked before
//! anyone leaves, so that a veto keeps all of them and not one.

use ahash::AHashMap;
use tickshard_proto::wire::Refusal;

use crate::messages::{Identity, PollId};

/// A poll lasts until every question is answered. A shard answers even for a player who has exited.
struct Poll {
    /// The player who asked for the transfer comes first.
    members: Vec<Identity>,
    /// Whether the first member goes despite a veto of another.
    may_go_alone: bool,
    unanswered: usize,
    vetoes: Vec<(Identity, Refusal)>,
}

/// What a poll means for one member.
#[derive(Debug, PartialEq)]
pub enum Decision {
    Go,
    /// Only the player who asked, and those who were vetoed themselves, are told why they stay.
    Stay(Option<Refusal>),
}

#[derive(Default)]
pub struct Polls {
    open: AHashMap<PollId, Poll>,
    last_id: u64,
}

impl Polls {
    /// Opens a poll that is decided after this many `answers`.
    pub fn open(&mut self, members: Vec<Identity>, answers: usize, may_go_alone: bool) -> PollId {
        self.last_id += 1;
        let poll = Poll { members, may_go_alone, unanswered: answers, vetoes: Vec::new() };
        self.open.insert(PollId(self.last_id), poll);
        PollId(self.last_id)
    }

    /// Takes the answer about one member. With the last answer, it returns each member's decision.
    pub fn answer(
        &mut self,
        id: PollId,
        member: Identity,
        veto: Option<Refusal>,
    ) -> Vec<(Identity, Decision)> {
        let poll = self.open.get_mut(&id).expect("a question is answered once");
        poll.vetoes.extend(veto.map(|veto| (member, veto)));
        poll.unanswered -= 1;
        if poll.unanswered > 0 {
            return Vec::new();
        }
        let Poll { members, may_go_alone, vetoes, .. } = self.open.remove(&id).expect("it is open");
        let decide = |member: Identity| {
            let own = vetoes.iter().find(|(vetoed, _)| *vetoed == member);
            match (own, vetoes.first()) {
                (Some((_, veto)), _) => Decision::Stay(Some(veto.clone())),
                (None, None) => Decision::Go,
                (None, Some(_)) if member != members[0] => Decision::Stay(None),
                (None, Some(_)) if may_go_alone => Decision::Go,
                (None, Some((_, veto))) => Decision::Stay(Some(veto.clone())),
            }
        };
        members.iter().map(|&member| (member, decide(member))).collect()
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::wire::Reason;

    use super::Decision::{Go, Stay};
    use super::*;
    use crate::world::fixture::player;

    /// The decisions for three members, of whom the second is vetoed.
    fn decisions(may_go_alone: bool, veto: Option<Refusal>) -> Vec<Decision> {
        let mut polls = Polls::default();
        let id = polls.open(vec![player(1), player(2), player(3)], 2, may_go_alone);
        assert_eq!(polls.answer(id, player(2), veto), []);
        polls.answer(id, player(3), None).into_iter().map(|(_, decision)| decision).collect()
    }

    #[test]
    fn one_veto_keeps_everyone_but_a_driver_who_may_go_alone() {
        let veto = || Some(Refusal::new(Reason::Vetoed, "in a fight"));
        assert_eq!(decisions(false, None), [Go, Go, Go]);
        assert_eq!(decisions(false, veto()), [Stay(veto()), Stay(veto()), Stay(None)]);
        assert_eq!(decisions(true, veto()), [Go, Stay(veto()), Stay(None)]);
    }
}
