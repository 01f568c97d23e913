//! Messages between players, and the rates that keep one player's talk from burying another.

use bytes::Bytes;
use prost::Message;
use tickshard_proto::limits::MESSAGE_BYTES;
use tickshard_proto::wire::{self, Reason, Refusal, post::Audience, server_message};
use tickshard_proto::{PlayerId, Time};

use super::{MemberId, Scene};
use crate::timing::Rate;

/// What one player may say, its changes of profile included.
const SENDER: Rate = Rate { per_s: 8 * 1024, burst: 40 * 1024 };
/// What may be addressed to one player, and what to a whole line, by all senders together.
const AUDIENCE: Rate = Rate { per_s: 16 * 1024, burst: 64 * 1024 };
/// Added to each message's size, so that the rates bound their number too.
const OVERHEAD_BYTES: usize = 128;
/// A sender pays this many times over for the whole line's ear, so that one cannot use it all up.
const SCENE_PRICE: usize = 8;

impl Scene {
    /// Queues a message for its audience's next send.
    pub fn post(&mut self, now: Time, sender: MemberId, post: wire::Post) -> Result<(), Refusal> {
        let size = post.data.len();
        if size > MESSAGE_BYTES {
            let detail = format!("the message has {size} bytes, and the limit is {MESSAGE_BYTES}");
            return Err(Refusal::new(Reason::TooLarge, detail));
        }
        let to_scene = post.audience == Some(Audience::Scene(true));
        self.charge(now, sender, size, if to_scene { SCENE_PRICE } else { 1 })?;

        let player = self.members[sender].player;
        let message = wire::Message { sender: player.0, kind: post.kind, data: post.data };
        let body = Some(server_message::Body::Message(message));
        let encoded = Bytes::from(wire::ServerMessage { body }.encode_to_vec());
        let busy = || Refusal::new(Reason::Overloaded, "the audience is being sent too much");

        if let Some(Audience::Player(player)) = post.audience {
            let absent = || Refusal::new(Reason::NotFound, format!("player {player} is not here"));
            let member =
                &mut self.members[*self.by_player.get(&PlayerId(player)).ok_or_else(absent)?];
            if !member.addressed.take(now, AUDIENCE, size + OVERHEAD_BYTES) {
                return Err(busy());
            }
            member.mail.push(encoded);
        } else if to_scene {
            if !self.addressed.take(now, AUDIENCE, size + OVERHEAD_BYTES) {
                return Err(busy());
            }
            for member in self.members.iter_mut().filter(|it| it.ready && it.player != player) {
                member.mail.push(encoded.clone());
            }
        } else {
            for sight in &self.views.view(sender).sights {
                let member = &mut self.members[sight.other];
                if member.ready {
                    member.mail.push(encoded.clone());
                }
            }
        }
        Ok(())
    }

    /// Replaces what a member chose of its profile.
    pub fn set_profile(
        &mut self,
        now: Time,
        id: MemberId,
        chosen: wire::Profile,
    ) -> Result<(), Refusal> {
        self.charge(now, id, self.members[id].profile.shown().encoded_len(), 1)?;
        let member = &mut self.members[id];
        if member.profile.replace(chosen)? {
            member.changes.profiles += 1;
        }
        Ok(())
    }

    fn charge(
        &mut self,
        now: Time,
        id: MemberId,
        size: usize,
        price: usize,
    ) -> Result<(), Refusal> {
        let paid = self.members[id].said.take(now, SENDER, (size + OVERHEAD_BYTES) * price);
        paid.then_some(()).ok_or_else(|| {
            Refusal::new(Reason::RateLimited, "too many messages and profile changes; slow down")
        })
    }
}
