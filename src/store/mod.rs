//! The store keeps rooms, results, events, entries, accounts, teams, bars and last positions: in
//! SQLite, or for a cluster in PostgreSQL. Every call blocks, so no shard makes one, and the world
//! only through a thread.
//!
//! [`Store`] is only a handle on the database. Each group of tables has a module of functions,
//! such as [`rooms`]. A function that takes the `Store` is a whole read or write, and one that
//! takes a `Transaction` or a connection is a step of a larger one.
//!
//! The world's writes come to [`BatchWriter::commit`], which makes one transaction of each batch.
//! Reads have a connection of their own, and never wait for a write.

// The databases, and the handle on either.
mod damage;
mod handle;
mod postgres;
mod sql;
mod sqlite;
mod transaction;

// The tables.
pub mod accounts;
pub mod cluster;
pub mod deliveries;
pub mod entries;
pub mod events;
mod game_events;
mod newcomers;
pub mod notifications;
pub mod players;
pub mod records;
pub mod rooms;
mod sessions;
pub mod teams;

// The work that spans several tables.
mod batches;
mod import;
mod late_results;
pub mod logins;
pub mod matchmaking;
pub mod recovery;

// The other files in the data folder.
mod disk_space;
mod permissions;
pub mod replays;

#[cfg(test)]
mod tests;

pub use batches::BatchWriter;
pub use disk_space::DiskSpace;
pub use handle::Store;
pub use import::import;
pub use postgres::Postgres;
