//! Keeps the listings of this host's rooms up to date in the store, where the matchmaker reads them.

use std::collections::{BTreeMap, BTreeSet};

use tickshard_proto::RoomId;

use crate::room::{Occupant, RoomNotice};
use crate::world::command::{Access, Listing};
use crate::world::context::Context;
use crate::world::journal::Write;

#[derive(Default)]
pub struct Listings {
    /// Each listing, and whether its room is closed to newcomers whatever its rules say.
    all: BTreeMap<RoomId, (Listing, bool)>,
    /// These wait here while the store fails, so that only the latest of each is written.
    unstored: BTreeSet<RoomId>,
}

impl Listings {
    /// Takes a listing that was stored with its room.
    pub fn add(&mut self, room: RoomId, listing: Listing) {
        self.all.insert(room, (listing, false));
    }

    /// Takes the listing of a rebuilt room, whose last changes the store may lack.
    pub fn restore(&mut self, room: RoomId, listing: Listing, seated: &[Occupant]) {
        self.add(room, Listing { occupants: seated.into(), is_locked: false, ..listing });
        self.unstored.insert(room);
    }

    /// The store removes a listing as its room ends.
    pub fn remove(&mut self, room: RoomId) {
        self.all.remove(&room);
        self.unstored.remove(&room);
    }

    pub fn has(&self, room: RoomId) -> bool {
        self.all.contains_key(&room)
    }

    /// A change of seats is stored at once, and so before the reply to the command that made it.
    pub fn seat(&mut self, cx: &mut Context, room: RoomId, occupant: Occupant) {
        self.change_seats(cx, room, occupant, Some(occupant));
    }

    pub fn unseat(&mut self, cx: &mut Context, room: RoomId, occupant: Occupant) {
        self.change_seats(cx, room, occupant, None);
    }

    pub fn note_join(&mut self, room: RoomId, occupant: Occupant) {
        if let Some((Listing { access: Access::Backfill { .. }, joined, seats, .. }, _)) =
            self.all.get_mut(&room)
        {
            joined.retain(|&other| other != occupant.into());
            joined.insert(0, occupant.into());
            joined.truncate(2 * *seats as usize);
            self.unstored.insert(room);
        }
    }

    pub fn handle_notice(&mut self, room: RoomId, notice: RoomNotice) {
        if let Some((listing, is_closed)) = self.all.get_mut(&room) {
            listing.is_locked = notice.is_locked || *is_closed;
            listing.published = notice.published;
            self.unstored.insert(room);
        }
    }

    pub fn close(&mut self, room: RoomId) {
        if let Some((listing, is_closed @ false)) = self.all.get_mut(&room) {
            (listing.is_locked, *is_closed) = (true, true);
            self.unstored.insert(room);
        }
    }

    pub fn close_all(&mut self) {
        Vec::from_iter(self.all.keys().copied()).into_iter().for_each(|room| self.close(room));
    }

    pub fn flush(&mut self, cx: &mut Context) {
        while !cx.journal.is_failing()
            && let Some(room) = self.unstored.pop_first()
        {
            cx.store(Write::Listing(room, self.all[&room].0.clone().into()));
        }
    }

    fn change_seats(
        &mut self,
        cx: &mut Context,
        room: RoomId,
        Occupant { zone, player, .. }: Occupant,
        seated: Option<Occupant>,
    ) {
        if let Some((listing, _)) = self.all.get_mut(&room) {
            listing.occupants.retain(|other| (other.zone, other.player) != (zone, player));
            listing.occupants.extend(seated);
            cx.store(Write::Listing(room, listing.clone().into()));
        }
    }
}
