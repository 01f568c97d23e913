//! What a studio's game code inside a tickshard server is written against: [`arena`] rules run a
//! match, and [`scene`] rules add logic and NPCs to a scene. Both can use a [`map`], and talk
//! to the studio's [`backend`]. A [`lockstep`] room can have a referee.
//!
//! Arenas and scenes each have a `Trial`, which tests rules with no server. So a crate of rules
//! needs only this crate. The server offers the same items as `tickshard::rules`, and takes a set
//! of [`Rules`] when it starts.
//!
//! Rules run on a shard, between the ticks of everything else there. So they must not block: no
//! file, socket, lock or sleep. A call that takes longer than a tick is logged and counted.

pub mod arena;
pub mod backend;
pub mod engine;
mod json;
pub mod lockstep;
mod logbook;
pub mod map;
mod registry;
pub mod scene;
mod slots;

pub use json::DataError;
pub use registry::Rules;
pub use serde_json;
pub use tickshard_proto::{
    EntityId, FrameIndex, InstanceId, MonsterId, NpcId, PlayerId, RoomId, SceneId, SeatId, ZoneId,
};

/// x, y and z, in the game's own units. The ground is x and z.
pub type Position = [f32; 3];

/// The rate at which a trial ticks, as a scene does, and a room by default.
const TICK_HZ: u32 = 30;
