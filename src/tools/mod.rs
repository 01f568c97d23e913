//! What people run: the command line, and with the feature `tools` the bots, the simulator and the
//! demo. These may use every other part of the server, and no other part uses them.

#[cfg(feature = "tools")]
pub mod bots;
pub mod cli;
#[cfg(feature = "tools")]
pub mod demo;
mod game_files;
#[cfg(feature = "tools")]
// Some of its methods and re-exports serve only the tests, whose build has the harness.
#[cfg_attr(not(feature = "harness"), allow(dead_code, unused_imports))]
pub mod sim;
mod starter;
