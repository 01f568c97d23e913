//! Several `tickshard` processes on one PostgreSQL, all on loopback. Without PostgreSQL's programs each test says
//! that it is left out. None is timed: they wait for leases, and then for what they expect.

mod hosts;
#[path = "../sockets/listener.rs"]
mod listener;
mod moves;
mod postgres;
#[allow(dead_code, reason = "these tests use a part")]
#[path = "../sockets/rooms.rs"]
mod rooms;
#[allow(dead_code, reason = "these tests use a part")]
#[path = "../sockets/served.rs"]
mod served;

mod accounts;
mod any_host;
mod death;
mod doubt;
mod durability;
mod hung_shard;
mod import;
mod matchmaking;
mod newcomers;
mod outage;
mod start;
mod upgrade;
mod urls;
