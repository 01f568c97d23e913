//! Messages to a scene's players, and the rates that keep one player's talk from burying another's.
//!
//! A *post* is a message as its sender's client gives it, with an audience and perhaps a number. A
//! post that has a number is answered with a receipt.

use tickshard_proto::limits::MESSAGE_BYTES;
use tickshard_proto::wire::{self, Reason, Refusal, post::Audience, receipt, server_message::Body};
use tickshard_proto::{PlayerId, Time};

use super::character::Character;
use super::members::{ClientState, MemberId, Members};
use super::resend::{Author, DeliveryReport, PostId, Sender, encode};
use super::views::Views;
use crate::base::timing::{Bucket, Rate};

/// The bytes that one player may send, in posts and in changes of its profile.
const SENDER: Rate = Rate { per_s: 8 * 1024, burst: 40 * 1024 };
/// The bytes that all senders together may address to one player, and likewise to a whole scene.
const AUDIENCE: Rate = Rate { per_s: 16 * 1024, burst: 64 * 1024 };
/// The bytes that one player may hear from its view. The price of a post keeps a whole view's talk
/// under this rate, so only a burst is ever refused.
const VIEW: Rate = Rate { per_s: 48 * 1024, burst: 192 * 1024 };
/// What a message takes on the wire beyond its data.
const HEAD_BYTES: usize = 16;
/// This is added to each charge, so that the rates bound the number of messages too.
const OVERHEAD_BYTES: usize = 128;
/// A post to the whole scene costs so many times its size, so that one sender cannot use up the
/// scene's rate.
const SCENE_PRICE: usize = 8;
/// A post to the sender's view costs its size once for every so many viewers.
const VIEWERS_PER_PRICE: usize = 4;

/// Takes a post from a sender who has so many `viewers`, and holds it to the sender's limits.
pub fn charge_post(
    now: Time,
    sender: &mut Character,
    viewers: usize,
    post: &wire::Post,
) -> Result<(), Refusal> {
    sender.last_post = post.number;
    let size = post.data.len();
    if size > MESSAGE_BYTES {
        let detail = format!("the message has {size} bytes, and the limit is {MESSAGE_BYTES}");
        return Err(Refusal::new(Reason::TooLarge, detail));
    }
    let cost = match post.audience {
        Some(Audience::Player(_) | Audience::Npc(_)) => size,
        Some(Audience::Scene(true)) => (size + OVERHEAD_BYTES) * SCENE_PRICE,
        _ => (size + HEAD_BYTES) * viewers.div_ceil(VIEWERS_PER_PRICE),
    };
    charge(now, sender, cost)
}

/// Charges a sender for so many bytes. A full bucket pays for any cost, so that the largest message
/// can reach the largest view.
pub fn charge(now: Time, sender: &mut Character, bytes: usize) -> Result<(), Refusal> {
    let cost = bytes + OVERHEAD_BYTES;
    if !sender.send_rate.holds(now, SENDER, cost.min(SENDER.burst as usize)) {
        let detail = "too many messages and profile changes; slow down";
        return Err(Refusal::new(Reason::RateLimited, detail));
    }
    sender.send_rate.spend(now, SENDER, cost);
    Ok(())
}

/// Queues a message for every member that is ready, except its sender.
pub fn announce(members: &mut Members, message: wire::Message) {
    let (sender, encoded) = (message.sender.map(PlayerId), encode(Body::Message(message)));
    for member in members.iter_mut() {
        if member.is_ready() && Some(member.character.player) != sender {
            member.character.outgoing.push(encoded.clone());
        }
    }
}

/// Queues messages for their audiences' next sends, and gathers what their senders have to be told.
#[derive(Default)]
pub struct Messages {
    /// Limits what all senders together address to the whole scene.
    scene_rate: Bucket,
    reports: Vec<DeliveryReport>,
}

impl Messages {
    /// Passes a post that has been charged for on to its audience.
    pub fn deliver(
        &mut self,
        now: Time,
        sender: MemberId,
        post: wire::Post,
        members: &mut Members,
        views: &Views,
    ) -> Result<(), Refusal> {
        let (size, Character { player, login, .. }) = (post.data.len(), &members[sender].character);
        let id = PostId { sender: *player, login: *login, number: post.number };
        let message =
            wire::Message { sender: Some(player.0), kind: post.kind, data: post.data, number: 0 };
        match post.audience {
            // The receipt for this waits until the addressee's client has confirmed the message.
            Some(Audience::Player(to)) => return self.deliver_to(now, to, id, message, members),
            Some(Audience::Npc(_)) => {}
            Some(Audience::Scene(true)) => {
                if !self.scene_rate.take(now, AUDIENCE, size + OVERHEAD_BYTES) {
                    return Err(overloaded());
                }
                announce(members, message);
            }
            Some(Audience::Scene(false)) | None => {
                deliver_to_view(now, sender, message, members, views)?;
            }
        }
        self.send_receipt(&mut members[sender].character, post.number, None);
        Ok(())
    }

    /// Sends a player a message of the backend or of rules.
    pub fn tell(&mut self, to: &mut Character, author: Author, message: wire::Message) {
        let numbered = |number| Body::Message(wire::Message { number, ..message });
        self.send_reliably(to, Sender::Server(author), numbered);
    }

    /// Tells a sender what became of its post, unless the post has no number.
    pub fn send_receipt(
        &mut self,
        to: &mut Character,
        post: u64,
        failure: Option<receipt::Failure>,
    ) {
        if post != 0 {
            let receipt = |number| Body::Receipt(wire::Receipt { post, number, failure });
            self.send_reliably(to, Sender::Nobody, receipt);
        }
    }

    /// A player's client has its messages up to this number.
    pub fn acknowledge(&mut self, character: &mut Character, last_message: u64) {
        character.unconfirmed.acknowledge(last_message, &mut self.reports);
    }

    pub fn take_reports(&mut self) -> Vec<DeliveryReport> {
        std::mem::take(&mut self.reports)
    }

    fn deliver_to(
        &mut self,
        now: Time,
        player: u64,
        post: PostId,
        message: wire::Message,
        members: &mut Members,
    ) -> Result<(), Refusal> {
        let absent = || Refusal::new(Reason::NotFound, format!("player {player} is not here"));
        let id = members.find(PlayerId(player)).ok_or_else(absent)?;
        let member = &mut members[id];
        // A client that is not ready does not read, so its allowance does not grow back.
        let at = if let ClientState::NotReady { since } = member.client { since } else { now };
        if !member.addressed_rate.take(at, AUDIENCE, message.data.len() + OVERHEAD_BYTES) {
            return Err(overloaded());
        }
        let sender = if post.number == 0 { Sender::Nobody } else { Sender::Player(post) };
        let numbered = |number| Body::Message(wire::Message { number, ..message });
        self.send_reliably(&mut member.character, sender, numbered);
        Ok(())
    }

    /// A player whose stream has dropped gets the message when it resumes.
    fn send_reliably(
        &mut self,
        to: &mut Character,
        sender: Sender,
        numbered: impl FnOnce(u64) -> Body,
    ) {
        let encoded = to.unconfirmed.push(sender, numbered, &mut self.reports);
        if !to.profile.shown().dropped {
            to.outgoing.push(encoded);
        }
    }
}

/// Either every viewer that is ready gets the message, or none does.
fn deliver_to_view(
    now: Time,
    sender: MemberId,
    message: wire::Message,
    members: &mut Members,
    views: &Views,
) -> Result<(), Refusal> {
    let cost = message.data.len() + HEAD_BYTES;
    if !views.seen_by(sender).all(|id| members[id].view_rate.holds(now, VIEW, cost)) {
        return Err(overloaded());
    }
    let encoded = encode(Body::Message(message));
    for id in views.seen_by(sender) {
        let member = &mut members[id];
        if member.is_ready() {
            member.view_rate.spend(now, VIEW, cost);
            member.character.outgoing.push(encoded.clone());
        }
    }
    Ok(())
}

fn overloaded() -> Refusal {
    Refusal::new(Reason::Overloaded, "the audience is being sent too much")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_bucket_pays_for_the_largest_post_to_the_largest_view_but_only_once() {
        let mut sender = Character::new(PlayerId(1), Default::default(), None);
        let mut post = |size| {
            let post = wire::Post { data: vec![0; size].into(), ..Default::default() };
            charge_post(Time::ZERO, &mut sender, 1000, &post).map_err(|refusal| refusal.reason())
        };
        assert_eq!(post(MESSAGE_BYTES + 1), Err(Reason::TooLarge));
        assert_eq!(post(MESSAGE_BYTES), Ok(()));
        assert_eq!(post(0), Err(Reason::RateLimited));
    }
}
