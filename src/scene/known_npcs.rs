//! The NPCs that one client knows, and writing what has changed about them.
//!
//! A player sees every NPC in range. NPCs do not count towards the cap on its view.

use tickshard_proto::NpcId;
use tickshard_proto::moves::Point;
use tickshard_proto::wire::{self, server_message::Body};
use tickshard_rules::engine::{Npc, Npcs};
use tickshard_space::{CellPosition, Range};

use super::writer::{Baseline, SendWriter};

#[derive(Default)]
pub struct KnownNpcs {
    /// What the client has of each NPC, in the order of their ids.
    baselines: Vec<(NpcId, Baseline)>,
    /// The newest NPC at the last send. One with a higher id has been spawned since.
    newest: Option<NpcId>,
    /// The NPCs' version and the viewer's position at the last send, if that left nothing out.
    /// While both stay the same, there is nothing to send.
    current_at: Option<(u64, Point)>,
}

impl KnownNpcs {
    /// Whether the client is sure to lack nothing.
    pub fn is_current(&self, npcs: &Npcs, viewer: &CellPosition) -> bool {
        self.current_at == Some((npcs.version(), viewer.point))
    }

    /// Writes what the client lacks. Returns false if some NPC in range has yet to appear.
    pub fn write(
        &mut self,
        npcs: &Npcs,
        viewer: &CellPosition,
        range: Range,
        writer: &mut SendWriter<'_>,
    ) -> bool {
        if self.is_current(npcs, viewer) {
            return true;
        }
        let mut all_updated = true;
        self.baselines.retain_mut(|(id, baseline)| {
            let (entity, npc) = (Npc::entity(*id), npcs.get(*id));
            let Some(npc) = npc.filter(|npc| range.keeps(viewer, &npc.position)) else {
                writer.message(Body::Leave(wire::Leave { entity, exited: npc.is_none() }));
                return false;
            };
            let versions = npc.motion.versions();
            if baseline.is_behind(versions) && writer.has_room(Some(*baseline), &npc.motion) {
                *baseline = writer.changes(entity, &npc.motion, &npc.profile, *baseline);
            }
            all_updated &= !baseline.is_behind(versions);
            true
        });

        let (newest, mut all_appeared) = (self.newest.replace(npcs.last_id()), true);
        npcs.for_each_in_range(viewer, |npc| {
            let Err(place) = self.baselines.binary_search_by_key(&npc.id, |(id, _)| *id) else {
                return;
            };
            all_appeared &= writer.has_room(None, &npc.motion);
            if all_appeared {
                let entered = newest.is_some_and(|newest| npc.id > newest);
                let who =
                    wire::Appear { id: npc.id.0.into(), npc: true, entered, ..Default::default() };
                let baseline = writer.appear(Npc::entity(npc.id), &npc.motion, &npc.profile, who);
                self.baselines.insert(place, (npc.id, baseline));
            }
        });
        self.current_at = (all_appeared && all_updated).then_some((npcs.version(), viewer.point));
        all_appeared
    }
}
