//! What one client has been sent of its scene's map.

use bytes::Bytes;
use tickshard_proto::walls::take_piece;
use tickshard_proto::wire::{self, server_message::Body};
use tickshard_rules::map::Terrain;

use super::writer::SendWriter;

/// One send has at most this many pieces of the walls.
const PIECES: usize = 2;

#[derive(Default)]
pub struct KnownMap {
    /// The count of the doors' changes that the client knows of.
    door_changes: u64,
    /// What has yet to be sent of the walls, once the client has asked. Asking again gets it no more.
    walls: Option<Box<Bytes>>,
}

impl KnownMap {
    pub fn ask_walls(&mut self, walls: &Bytes) {
        self.walls.get_or_insert_with(|| Box::new(walls.clone()));
    }

    pub fn is_behind(&self, terrain: &Terrain) -> bool {
        self.door_changes != terrain.changes()
            || self.walls.as_ref().is_some_and(|rest| !rest.is_empty())
    }

    #[inline]
    pub fn write(&mut self, terrain: &Terrain, writer: &mut SendWriter<'_>) {
        if std::mem::replace(&mut self.door_changes, terrain.changes()) != terrain.changes() {
            writer
                .message(Body::Doors(wire::ShutDoors { doors: terrain.doors().shut().collect() }));
        }
        let Some(rest) = &mut self.walls else { return };
        let pieces = std::iter::from_fn(|| (!rest.is_empty()).then(|| take_piece(rest)));
        pieces.take(PIECES).for_each(|piece| writer.message(Body::Walls(piece)));
    }
}
