//! Which of a map's doors are shut. A map is shared, so each scene and room has this of its own.

use std::num::NonZeroU16;

use serde::{Deserialize, Serialize};

/// The most doors that a map can have.
pub const MAX_DOORS: usize = 4096;

/// One of a map's doors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DoorId(NonZeroU16);

impl DoorId {
    /// The door at this index of a map's list, unless that is beyond [`MAX_DOORS`].
    pub fn new(index: usize) -> Option<Self> {
        (index < MAX_DOORS).then(|| Self(NonZeroU16::MIN.saturating_add(index as u16)))
    }

    /// Its index in the map's list.
    #[inline]
    pub fn index(self) -> usize {
        usize::from(self.0.get()) - 1
    }
}

/// The doors that are shut. Nobody walks into one of those, but whoever stands in it can walk out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doors {
    shut: Vec<bool>,
}

impl Doors {
    /// No door is shut.
    pub const OPEN: &Self = &Self { shut: Vec::new() };

    /// All of so many doors are shut.
    pub fn all_shut(count: usize) -> Self {
        Self { shut: vec![true; count] }
    }

    /// Whether a door is shut.
    #[inline]
    pub fn is_shut(&self, door: DoorId) -> bool {
        self.shut.get(door.index()) == Some(&true)
    }

    /// Shuts or opens a door, and returns whether that changed it.
    pub fn set(&mut self, door: DoorId, is_shut: bool) -> bool {
        self.shut.resize(self.shut.len().max(door.index() + 1), false);
        std::mem::replace(&mut self.shut[door.index()], is_shut) != is_shut
    }

    /// The indexes of the doors that are shut.
    pub fn shut(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.shut).filter_map(|(index, &is_shut)| is_shut.then_some(index))
    }

    /// Whether one may step from a floor that belongs to the door `from` onto one of the door `to`.
    #[inline]
    pub(super) fn allow(&self, from: Option<DoorId>, to: Option<DoorId>) -> bool {
        to.is_none_or(|door| to == from || !self.is_shut(door))
    }
}
