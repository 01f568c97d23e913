//! Telling the sender of each message what became of it.

use tickshard_proto::wire::{self, receipt};
use tickshard_proto::{Time, ZoneId};

use super::scenes::{SceneKey, Standing};
use super::{Shard, StreamId};
use crate::base::stats::Fault;
use crate::messages::{Identity, ToWorld};
use crate::scene::DeliveryReport;

impl Shard {
    /// Takes a player's message. The refusal of a numbered one is a receipt, so that it outlasts a broken stream.
    pub(super) fn take_post(&mut self, now: Time, id: StreamId, at: Standing, post: wire::Post) {
        let number = post.number;
        let Err(refusal) = self.post(now, at, post) else { return };
        if number == 0 {
            return self.refuse(now, id, refusal);
        }
        let who = self.streams[id].who();
        self.outbox.fault(now, Fault::Refused(refusal.reason()), who, &refusal.detail);
        let failure = receipt::Failure::Refused(refusal);
        self.scenes[at.scene].scene.send_receipt(at.member, number, Some(failure));
    }

    /// Passes on what a scene has learnt of the messages to its players.
    pub(super) fn report_fates(&mut self, key: SceneKey) {
        // A receipt can push an older message out of a full mailbox, and so add to the list.
        while !self.scenes[key].scene.fates.is_empty() {
            let hosted = &mut self.scenes[key];
            let (zone, fates) = (hosted.instance.zone, std::mem::take(&mut hosted.scene.fates));
            fates.into_iter().for_each(|fate| self.report_fate(zone, fate));
        }
    }

    /// Only the world can reach the backend, or a sender who is on another shard or between two scenes.
    pub(super) fn report_fate(&mut self, zone: ZoneId, fate: DeliveryReport) {
        if let DeliveryReport::Post { id, is_delivered } = fate
            && let Some(sender) = self.residents.get(&Identity { zone, player: id.sender })
        {
            return self.scenes[sender.at.scene].scene.settle_post(
                sender.at.member,
                id,
                is_delivered,
            );
        }
        self.outbox.send(ToWorld::DeliveryReport(zone, fate));
    }
}
