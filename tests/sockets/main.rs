//! The `tickshard` binary as users run it, over real sockets on loopback. No test here is timed:
//! each waits for what it expects, and gives up only after far longer than that should take.

mod listener;
mod restart;
mod rooms;
mod served;
mod studio;

mod admin_connections;
mod api;
mod api_data;
mod api_events;
mod api_matchmaking;
mod api_rooms;
mod api_running_rooms;
mod api_seats;
mod api_world;
mod carriers;
mod command_line;
mod config_file;
mod crash;
mod data_folder;
mod datagrams;
mod drain;
mod host;
mod load;
mod log;
mod maps;
mod output;
mod reload;
mod rules_backend;
mod scripts;
mod streams;
mod tables;
mod take_over;
mod tickets;
mod tune;
