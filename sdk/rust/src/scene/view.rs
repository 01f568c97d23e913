//! Tracks the players and NPCs in view. The server names each by a short entity number, and sends
//! its moves as differences from the last position.

use std::collections::VecDeque;

use tickshard_proto::moves::{self, Point};
use tickshard_proto::{Malformed, wire};

use super::event::Event;
use super::types::{Motion, Who};
use crate::{NpcId, PlayerId};

struct Visible {
    entity: u32,
    who: Who,
    position: Point,
}

/// The list is sorted by entity number.
#[derive(Default)]
pub(super) struct SceneView(Vec<Visible>);

impl SceneView {
    pub fn on_appear(&mut self, appear: wire::Appear, tick: u64) -> Result<Event, Malformed> {
        let (entity, packed) = moves::Motion::unpack(&mut &appear.motion[..])?;
        let Err(index) = self.0.binary_search_by_key(&entity, |visible| visible.entity) else {
            return Err(Malformed("appear of someone in view"));
        };
        let who = if appear.npc {
            Who::Npc(NpcId(appear.id as u32))
        } else {
            Who::Player(PlayerId(appear.id))
        };
        self.0.insert(index, Visible { entity, who, position: packed.position });
        Ok(Event::Appeared {
            who,
            profile: appear.profile.unwrap_or_default().into(),
            motion: Motion::from_packed(packed, Point::default()),
            entered: appear.entered,
            tick,
        })
    }

    pub fn on_moves(
        &mut self,
        mut bytes: &[u8],
        tick: u64,
        events: &mut VecDeque<Event>,
    ) -> Result<(), Malformed> {
        while !bytes.is_empty() {
            let (entity, packed) = moves::Motion::unpack(&mut bytes)?;
            let index = self.find(entity)?;
            let visible = &mut self.0[index];
            let from = visible.position;
            visible.position = from.plus(packed.position);
            let motion = Motion::from_packed(packed, from);
            events.push_back(Event::Moved { who: visible.who, motion, tick });
        }
        Ok(())
    }

    pub fn on_leave(&mut self, leave: wire::Leave) -> Result<Event, Malformed> {
        let who = self.0.remove(self.find(leave.entity)?).who;
        Ok(Event::Left { who, exited: leave.exited })
    }

    pub fn on_profile(&self, change: wire::ProfileChange) -> Result<Event, Malformed> {
        let who = self.0[self.find(change.entity)?].who;
        Ok(Event::ProfileChanged { who, profile: change.profile.unwrap_or_default().into() })
    }

    fn find(&self, entity: u32) -> Result<usize, Malformed> {
        let found = self.0.binary_search_by_key(&entity, |visible| visible.entity);
        found.map_err(|_| Malformed("event for someone not in view"))
    }
}
