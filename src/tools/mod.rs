//! What people run: the command line, the bots, the simulator and the demo.

pub mod bots;
pub mod cli;
pub mod demo;
#[cfg(feature = "harness")]
pub mod sim;
// Part of it serves only the tests.
#[cfg(not(feature = "harness"))]
#[allow(dead_code, unused_imports)]
mod sim;
