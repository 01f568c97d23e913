//! A studio's game code inside the server: [`arena`] rules run a match, and [`scene`] rules add logic
//! and NPCs to a scene.
//!
//! Register them, and the program has the whole `tickshard` command line:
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
//! Rules run on a shard, between the ticks of everything else there. So they must not block: no file,
//! socket, lock or sleep. A call that takes longer than a tick is logged and counted.

pub mod arena;
mod guard;
mod registry;
pub mod scene;

pub(crate) use guard::{Stopwatch, Trouble, guarded, keep_panics_off_stderr, panic_text};
pub(crate) use registry::ArenaKind;
pub use registry::Rules;
pub use tickshard_proto::{EntityId, NpcId, PlayerId, SceneId, SeatId, ZoneId};

/// x, y and z, in the game's own units. The ground is x and z.
pub type Position = [f32; 3];
