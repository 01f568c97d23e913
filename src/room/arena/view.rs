//! What a client's snapshots and fields are made from: a seat's present view, or a delayed copy.

use std::sync::Arc;

use tickshard_proto::EntityId;
use tickshard_proto::snapshot::State;
use tickshard_rules::engine::{SeatView, Values, VisibleEntity};

/// The methods are those of [`SeatView`].
pub trait View<'a>: Copy {
    fn controlled(self) -> (Option<EntityId>, u32);
    fn entities(self) -> impl Iterator<Item = VisibleEntity>;
    fn state(self, id: EntityId) -> Option<State>;
    fn values(self) -> impl Iterator<Item = (EntityId, &'a Arc<Values>)>;
}

impl<'a> View<'a> for SeatView<'a> {
    fn controlled(self) -> (Option<EntityId>, u32) {
        self.controlled()
    }

    #[inline]
    fn entities(self) -> impl Iterator<Item = VisibleEntity> {
        self.entities()
    }

    #[inline]
    fn state(self, id: EntityId) -> Option<State> {
        self.state(id)
    }

    fn values(self) -> impl Iterator<Item = (EntityId, &'a Arc<Values>)> {
        self.values()
    }
}
