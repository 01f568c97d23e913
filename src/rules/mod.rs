//! A studio's game code inside the server: [`arena`] rules run a match, and [`scene`] rules add
//! logic and NPCs to a scene.
//!
//! All of this comes from the crate `tickshard-rules`. Rules that depend on that crate alone can be
//! tested without building a server. Register them, and the program has the `tickshard` command
//! line:
//!
//! ```no_run
//! # use tickshard::rules::arena::{Arena, ArenaRules, Command};
//! # struct Duel;
//! # impl Duel { fn new(_: &mut Arena) -> Self { Self } }
//! # impl ArenaRules for Duel { fn command(&mut self, _: &mut Arena, _: &Command) {} }
//! fn main() -> std::process::ExitCode {
//!     tickshard::main_with(tickshard::rules::Rules::default().arena("duel", "1", Duel::new))
//! }
//! ```
//!
//! Rules run on a shard, between the ticks of everything else there. So they must not block: no
//! file, socket, lock or sleep. A call that takes longer than a tick is logged and counted.

#[doc(inline)]
pub use tickshard_rules::{
    DataError, EntityId, FrameIndex, InstanceId, MonsterId, NpcId, PlayerId, Position, RoomId,
    Rules, SceneId, SeatId, ZoneId, arena, backend, lockstep, map, scene, serde_json,
};
