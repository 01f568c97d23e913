//! Runs a game's rules in TypeScript, behind the same interface as rules in Rust. Only the server
//! uses this crate, and any release may change it. `docs/scripts.md` says what a script can do.
//!
//! A [`Script`] is read, checked and compiled once, away from the shards. Each room or copy of a
//! scene then runs it in an engine of its own, which has budgets and sees nothing of the host.
//!
//! | Part | Job |
//! |---|---|
//! | `compile`, `program` | From TypeScript files to a bundle, and from that to bytecode |
//! | `vm` | The sandbox, and all the unsafe code |
//! | `api/*.ts` | What scripts import. It turns their calls into calls of the host by name. |
//! | `arena`, `scene`, `lockstep`, `place` | The callbacks into a script, and the answers to its calls |
//! | `launch`, `instance` | The start of an engine, what a running script has beside it, and its reload |
//! | `testing` | `tickshard test` |

// `call(..).into()` answers a script with `undefined` where the call returns nothing.
#![allow(clippy::unit_arg)]

mod arena;
mod compile;
mod cost;
mod data;
mod definition;
mod instance;
mod launch;
mod lockstep;
mod place;
mod program;
mod scene;
mod script;
mod testing;
mod timers;
mod vm;

pub use arena::ScriptedArena;
pub use compile::{Problem, for_browser};
pub use cost::Usage;
pub use definition::Kind;
pub use launch::Launch;
pub use program::API;
pub use scene::ScriptedScene;
pub use script::Script;
pub use testing::{TestOutcome, run_tests};
pub use vm::Limits;
