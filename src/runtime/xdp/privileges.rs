//! Giving up the capabilities that setting AF_XDP up takes, and all others with them.

use std::io;

use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::explained;

/// Leaves this thread no capability and no way to get one back, even as root. Only the right to
/// bind a port under 1024 stays, if one of `ports` is that low.
pub fn drop_all(ports: [u16; 2]) -> io::Result<()> {
    let mut kept = CapabilitySet::empty();
    kept.set(CapabilitySet::NET_BIND_SERVICE, ports.iter().any(|port| (1..1024).contains(port)));
    let drop = || {
        let kept = kept & thread::capabilities(None)?.effective;
        let inheritable = CapabilitySet::empty();
        thread::set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable },
        )?;
        thread::set_no_new_privs(true)
    };
    drop().map_err(|error| explained(error, "cannot drop the privileges"))
}
