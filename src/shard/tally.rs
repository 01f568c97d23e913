//! Counts by address, for the limits that keep one from taking everything.

use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv6Addr};

use ahash::AHashMap;

#[derive(Default)]
pub struct Tally(AHashMap<IpAddr, u32>);

impl Tally {
    pub fn of(&self, address: IpAddr) -> u32 {
        self.0.get(&network(address)).copied().unwrap_or(0)
    }

    /// Returns the new count.
    pub fn add(&mut self, address: IpAddr) -> u32 {
        *self.0.entry(network(address)).and_modify(|count| *count += 1).or_insert(1)
    }

    pub fn remove(&mut self, address: IpAddr) {
        match self.0.entry(network(address)) {
            Entry::Occupied(last) if *last.get() == 1 => _ = last.remove(),
            Entry::Occupied(mut count) => *count.get_mut() -= 1,
            Entry::Vacant(_) => unreachable!("only what was added is removed"),
        }
    }
}

/// What counts as one address: one customer has a whole /64 of IPv6.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}
