//! The NPCs that one client knows, and writing what has changed about them.
//!
//! A player sees every NPC in range. NPCs do not count towards the cap on its view.

use tickshard_proto::NpcId;
use tickshard_proto::wire::{self, server_message::Body};
use tickshard_rules::engine::{Npc, Npcs};
use tickshard_space::{CellPosition, Range};

use super::writer::{Baseline, SendWriter};

struct KnownNpc {
    id: NpcId,
    slot: u32,
    baseline: Baseline,
}

#[derive(Default)]
pub struct KnownNpcs {
    /// These are in the order of their ids.
    known: Vec<KnownNpc>,
    /// The newest NPC at the last send. One with a higher id has been spawned since.
    newest: Option<NpcId>,
    /// The count of the NPCs' changes and the viewer's position at the last send, if that left
    /// nothing out.
    current_at: Option<(u64, CellPosition)>,
}

impl KnownNpcs {
    /// Returns true if the client is sure to lack nothing, which then counts as a send.
    pub fn confirm_current(&mut self, npcs: &Npcs, viewer: &CellPosition, range: Range) -> bool {
        let is_current = self.current_at.as_ref().is_some_and(|(changes, then)| {
            range.effects(then, viewer) == (false, false)
                && !npcs.changes().has_changed(viewer, *changes)
        });
        if is_current {
            self.newest = Some(npcs.last_id());
        }
        is_current
    }

    /// Writes what the client lacks. Returns false if some NPC in range has yet to appear.
    pub fn write(
        &mut self,
        npcs: &mut Npcs,
        viewer: &CellPosition,
        range: Range,
        writer: &mut SendWriter<'_>,
    ) -> bool {
        if self.confirm_current(npcs, viewer, range) {
            return true;
        }
        let (time, mut all_updated) = (npcs.time(), true);
        self.known.retain_mut(|KnownNpc { id, slot, baseline }| {
            let (entity, npc) = (Npc::entity(*id), npcs.get_in_slot(*id, *slot));
            let exited = npc.is_none();
            let Some(npc) = npc.filter(|npc| range.keeps(viewer, &npc.position)) else {
                writer.message(Body::Leave(wire::Leave { entity, exited }));
                return false;
            };
            let versions = npc.motion.versions();
            if baseline.is_behind(versions) && writer.has_room(Some(*baseline), &npc.motion) {
                npc.catch_up(time);
                *baseline = writer.changes(entity, &npc.motion, &npc.profile, *baseline);
            }
            all_updated &= !baseline.is_behind(versions);
            true
        });

        let (newest, mut all_appeared) = (self.newest.replace(npcs.last_id()), true);
        npcs.for_each_in_range(viewer, |slot, npc| {
            let id = npc.id;
            let Err(place) = self.known.binary_search_by_key(&id, |known| known.id) else { return };
            all_appeared &= writer.has_room(None, &npc.motion);
            if all_appeared {
                npc.catch_up(time);
                let entered = newest.is_some_and(|newest| id > newest);
                let who =
                    wire::Appear { id: id.0.into(), npc: true, entered, ..Default::default() };
                let baseline = writer.appear(Npc::entity(id), &npc.motion, &npc.profile, who);
                self.known.insert(place, KnownNpc { id, slot, baseline });
            }
        });
        let changes = npcs.changes().count();
        self.current_at = (all_appeared && all_updated).then_some((changes, *viewer));
        all_appeared
    }
}
