//! What the world knows of a room that is open on a shard, and the orders that keep that up to date.

use std::sync::Arc;
use std::time::Duration;

use tickshard_proto::wire::End;
use tickshard_proto::{RoomId, SeatId};

use crate::config::{GameSettings, RoomSettings, RoomTypes, RulesChoice};
use crate::messages::{RulesId, ToShard};
use crate::room::{Occupant, RoomOrder};
use crate::world::command::Caller;
use crate::world::context::Context;

pub struct OpenRoom {
    pub key: Option<String>,
    room_type: String,
    pub settings: Arc<RoomSettings>,
    /// The settings of the game that an arena's rules were last given.
    game: Option<GameSettings>,
    /// The rules of an arena that takes new versions of its script, with the last that it was given.
    hot_rules: Option<RulesChoice>,
    /// The last player of each seat, as the room has told it.
    pub seats: Vec<Occupant>,
    pub shard: usize,
    /// Set once the room has been told to stop. These callers hear when its end is stored.
    pub stopped_by: Option<Vec<Caller>>,
    /// Another host may be taking the room over.
    pub is_frozen: bool,
}

impl OpenRoom {
    pub fn new(
        key: Option<String>,
        room_type: String,
        settings: Arc<RoomSettings>,
        seats: Vec<Occupant>,
        shard: usize,
    ) -> Self {
        let (game, hot_rules) = (settings.game().cloned(), settings.hot_rules().cloned());
        Self {
            key,
            room_type,
            settings,
            game,
            hot_rules,
            seats,
            shard,
            stopped_by: None,
            is_frozen: false,
        }
    }

    /// A room whose type is gone, or is no longer an arena, keeps the settings that it has.
    pub fn update_game_settings(&mut self, cx: &mut Context, id: RoomId, types: &RoomTypes) {
        let now = types.get(&self.room_type).and_then(|settings| settings.game());
        if let Some((given, now)) =
            self.game.as_mut().zip(now).filter(|(given, now)| *given != *now)
        {
            *given = now.clone();
            cx.shards.send(self.shard, ToShard::FromBackend(RulesId::Room(id), vec![now.into()]));
        }
    }

    pub fn update_script(
        &mut self,
        cx: &mut Context,
        id: RoomId,
        types: &RoomTypes,
        delay: impl FnOnce() -> Duration,
    ) {
        let now = types.get(&self.room_type).and_then(|settings| settings.hot_rules());
        if let Some(script) =
            self.hot_rules.as_mut().zip(now).and_then(|(given, now)| given.update_script(now))
        {
            cx.shards.send(self.shard, ToShard::Room(id, RoomOrder::ReloadScript(script, delay())));
        }
    }

    pub fn seat(&mut self, seat: SeatId, occupant: Occupant) {
        self.seats.resize(self.seats.len().max(seat.index() + 1), occupant);
        self.seats[seat.index()] = occupant;
    }

    /// Tells the room's shard to stop it, unless it has been told. Returns who waits for the end.
    pub fn stop(&mut self, cx: &mut Context, id: RoomId, end: End) -> &mut Vec<Caller> {
        if self.stopped_by.is_none() {
            cx.shards.send(self.shard, ToShard::Room(id, RoomOrder::Stop(end)));
        }
        self.stopped_by.get_or_insert_default()
    }
}
