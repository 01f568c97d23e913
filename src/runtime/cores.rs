//! What the process may use of the machine.

use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::runtime::machine::{Layout, Machine};
use crate::{Config, Error};

/// The cores in this thread's affinity mask.
fn usable_cores() -> Vec<usize> {
    let mask = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect()
}

/// By default there are as many shards as the affinity mask and the cgroup's CPU quota allow.
pub fn layout(config: &Config) -> Result<Layout, Error> {
    let worth = std::thread::available_parallelism().map_or(1, usize::from);
    Layout::new(&Machine::this(), config, &usable_cores(), worth)
}

/// The threads that `start` starts are kept to `cores`, if there are any. This one is left as it was.
pub fn confined<T>(cores: &[usize], start: impl FnOnce() -> T) -> T {
    let before = usable_cores();
    // Where a sandbox refuses, the shards' own pinning says so.
    pin(cores).ok();
    let started = start();
    pin(&before).ok();
    started
}

/// Keeps this thread, and those that it starts from now on, to `cores`.
pub fn pin(cores: &[usize]) -> io::Result<()> {
    let mut mask = CpuSet::new();
    cores.iter().for_each(|&core| mask.set(core));
    Ok(sched_setaffinity(None, &mask)?)
}

/// Has this thread, and those that it starts, give way to a shard on the same core. A commit of the store
/// would else hold up a tick for milliseconds. They still get a tenth of a core that is overloaded.
pub fn give_way() {
    rustix::process::nice(10).ok();
}

/// Every player takes a descriptor, and the usual soft limit is 1,024.
pub fn raise_descriptor_limit() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}
