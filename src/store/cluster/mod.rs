//! The tables that only a cluster has: the hosts' leases, which host has each zone, each seat
//! and the matchmaker, the mail between hosts, and the replays that they share.

pub mod hosts;
pub mod mail;
pub mod matchmaker;
pub mod moves;
pub mod routing;
pub(super) mod seats;
pub mod shared_replays;
pub mod zones;
