//! Messages between players, and the rates that keep one player's talk from burying another.

use prost::Message;
use tickshard_proto::limits::MESSAGE_BYTES;
use tickshard_proto::wire::{self, Reason, Refusal, post::Audience, receipt, server_message::Body};
use tickshard_proto::{NpcId, PlayerId, Time};

use super::mailbox::{Sender, decode, encode};
use super::{Author, Character, MemberId, PostId, Scene};
use crate::base::timing::Rate;

/// What one player may say, its changes of profile included.
const SENDER: Rate = Rate { per_s: 8 * 1024, burst: 40 * 1024 };
/// What may be addressed to one player, and what to a whole line, by all senders together.
const AUDIENCE: Rate = Rate { per_s: 16 * 1024, burst: 64 * 1024 };
/// What one player may overhear from its view. The price below keeps a whole view's talk under it,
/// so only a burst is ever refused.
const OVERHEARD: Rate = Rate { per_s: 48 * 1024, burst: 192 * 1024 };
/// What a message takes on the wire beyond its data.
const HEAD_BYTES: usize = 16;
/// Added to each charge, so that the rates bound the number of messages too.
const OVERHEAD_BYTES: usize = 128;
/// A sender pays this many times over for the whole line's ear, so that one cannot use it all up.
const SCENE_PRICE: usize = 8;
/// It pays once for every so many in its view.
const VIEWERS_PER_PRICE: usize = 4;

impl Scene {
    /// Takes a message from its sender, and holds it to the sender's limits.
    pub fn charge_post(
        &mut self,
        now: Time,
        sender: MemberId,
        post: &wire::Post,
    ) -> Result<(), Refusal> {
        self.members[sender].character.last_post = post.number;
        let size = post.data.len();
        if size > MESSAGE_BYTES {
            let detail = format!("the message has {size} bytes, and the limit is {MESSAGE_BYTES}");
            return Err(Refusal::new(Reason::TooLarge, detail));
        }
        let to_scene = post.audience == Some(Audience::Scene(true));
        let cost = match post.audience {
            Some(Audience::Player(_) | Audience::Npc(_)) => size,
            _ if to_scene => (size + OVERHEAD_BYTES) * SCENE_PRICE,
            _ => {
                (size + HEAD_BYTES)
                    * self.views.view(sender).sights.len().div_ceil(VIEWERS_PER_PRICE)
            }
        };
        self.charge(now, sender, cost)?;
        match post.audience {
            Some(Audience::Npc(npc)) if self.npcs.get(NpcId(npc)).is_none() => {
                Err(Refusal::new(Reason::NotFound, format!("NPC {npc} is not here")))
            }
            _ => Ok(()),
        }
    }

    /// Queues a message that has been charged for its audience's next send.
    pub fn post(&mut self, now: Time, sender: MemberId, post: wire::Post) -> Result<(), Refusal> {
        let (size, to_scene) = (post.data.len(), post.audience == Some(Audience::Scene(true)));

        let Character { player, login, .. } = self.members[sender].character;
        let post_id = PostId { sender: player, login, number: post.number };
        let message =
            wire::Message { sender: Some(player.0), kind: post.kind, data: post.data, number: 0 };
        let busy = || Refusal::new(Reason::Overloaded, "the audience is being sent too much");

        if let Some(Audience::Player(player)) = post.audience {
            let absent = || Refusal::new(Reason::NotFound, format!("player {player} is not here"));
            let id = *self.by_player.get(&PlayerId(player)).ok_or_else(absent)?;
            let member = &mut self.members[id];
            // A client that is loading does not read, so its allowance does not grow back.
            let at = if member.ready { now } else { member.unready_since };
            if !member.addressed.take(at, AUDIENCE, size + OVERHEAD_BYTES) {
                return Err(busy());
            }
            // Its receipt waits until that player's client has confirmed it.
            let from = if post.number == 0 { Sender::Nobody } else { Sender::Player(post_id) };
            self.address(id, from, |number| Body::Message(wire::Message { number, ..message }));
            return Ok(());
        } else if to_scene {
            if !self.addressed.take(now, AUDIENCE, size + OVERHEAD_BYTES) {
                return Err(busy());
            }
            self.announce(message);
        } else if !matches!(post.audience, Some(Audience::Npc(_))) {
            let encoded = encode(Body::Message(message));
            let viewers = || self.views.view(sender).sights.iter().map(|sight| sight.other);
            if !viewers()
                .all(|id| self.members[id].overheard.holds(now, OVERHEARD, size + HEAD_BYTES))
            {
                return Err(busy());
            }
            for id in viewers() {
                let member = &mut self.members[id];
                if member.ready {
                    member.overheard.spend(now, OVERHEARD, size + HEAD_BYTES);
                    member.mail.push(encoded.clone());
                }
            }
        }
        self.send_receipt(sender, post.number, None);
        Ok(())
    }

    /// Tells a member what became of its post, unless that has no number.
    pub fn send_receipt(&mut self, id: MemberId, post: u64, failure: Option<receipt::Failure>) {
        if post != 0 {
            let receipt = |number| Body::Receipt(wire::Receipt { post, number, failure });
            self.address(id, Sender::Nobody, receipt);
        }
    }

    /// The same for a post to one player. A later login of the sender is not told.
    pub fn settle_post(&mut self, sender: MemberId, post: PostId, is_delivered: bool) {
        if self.members[sender].character.login == post.login {
            let failure = (!is_delivered).then_some(receipt::Failure::Undelivered(true));
            self.send_receipt(sender, post.number, failure);
        }
    }

    /// Addresses a message to one member. If it is dropped, the message follows its resume.
    pub fn tell(&mut self, id: MemberId, author: Author, message: wire::Message) {
        let numbered = |number| Body::Message(wire::Message { number, ..message });
        self.address(id, Sender::Server(author), numbered);
    }

    fn address(&mut self, id: MemberId, sender: Sender, numbered: impl FnOnce(u64) -> Body) {
        let member = &mut self.members[id];
        let encoded = member.character.mailbox.put(sender, numbered, &mut self.fates);
        if !member.character.profile.shown().dropped {
            member.mail.push(encoded);
        }
    }

    /// The messages that are waiting for a member.
    pub fn take_mail(&mut self, id: MemberId) -> impl Iterator<Item = wire::Message> {
        self.members[id].mail.drain(..).filter_map(decode)
    }

    /// Gives a message to every member that is ready, but for its sender.
    pub fn announce(&mut self, message: wire::Message) {
        let (sender, encoded) = (message.sender, encode(Body::Message(message)));
        for member in
            self.members.iter_mut().filter(|it| it.ready && Some(it.character.player.0) != sender)
        {
            member.mail.push(encoded.clone());
        }
    }

    /// Replaces what a member chose of its profile.
    pub fn set_profile(
        &mut self,
        now: Time,
        id: MemberId,
        chosen: wire::Profile,
    ) -> Result<(), Refusal> {
        self.charge(now, id, self.members[id].character.profile.shown().encoded_len())?;
        if self.members[id].character.profile.replace(chosen)? {
            self.show_new_profile(id);
        }
        Ok(())
    }

    /// A full bucket pays for anything, so that the largest message can reach the largest view.
    fn charge(&mut self, now: Time, id: MemberId, cost: usize) -> Result<(), Refusal> {
        let (said, cost) = (&mut self.members[id].character.said, cost + OVERHEAD_BYTES);
        if !said.holds(now, SENDER, cost.min(SENDER.burst as usize)) {
            let detail = "too many messages and profile changes; slow down";
            return Err(Refusal::new(Reason::RateLimited, detail));
        }
        said.spend(now, SENDER, cost);
        Ok(())
    }
}
