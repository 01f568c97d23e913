//! The `tickshard` binary as users run it, over real sockets on loopback. No test here is timed:
//! each waits for what it expects, and gives up only after far longer than that should take.

mod served;

mod api;
mod api_rooms;
mod api_world;
mod command_line;
mod config_file;
mod datagrams;
mod host;
mod load;
mod streams;
mod tables;
