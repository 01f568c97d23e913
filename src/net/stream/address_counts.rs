//! Counts by IP address, for the limits that keep one address from using up a shared resource.

use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv6Addr};

use ahash::AHashMap;

/// An address whose count is zero takes no memory.
#[derive(Default)]
pub struct AddressCounts(AHashMap<IpAddr, u32>);

impl AddressCounts {
    pub fn get(&self, address: IpAddr) -> u32 {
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

/// A whole /64 of IPv6 counts as one address, because providers give one to each customer.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subnet_and_a_mapped_address_share_a_count_that_leaves_nothing_behind() {
        let addresses =
            ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1", "10.0.0.1", "::ffff:10.0.0.1"]
                .map(|text| text.parse::<IpAddr>().unwrap());
        let mut counts = AddressCounts::default();
        assert_eq!(addresses.map(|address| counts.add(address)), [1, 2, 1, 1, 2]);
        addresses.into_iter().for_each(|address| counts.remove(address));
        assert!(counts.0.is_empty());
    }
}
