//! The cores that the server's threads run on, and their priority.

use std::io;

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::runtime::machine::{Layout, Machine};
use crate::{Config, Error};

/// The cores in this thread's affinity mask.
fn usable_cores() -> Vec<usize> {
    let mask = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&core| mask.is_set(core)).collect()
}

/// By default there are as many shards as the affinity mask and the cgroup's CPU quota allow.
///
/// Both are asked of the system, and not read from files as [`Machine`] does for `tune`. The mask
/// must be the calling thread's, which `/proc/self` does not show, and a server has to start where
/// `/proc` is hidden or the cgroups are mounted in an unusual place.
pub fn layout(config: &Config) -> Result<Layout, Error> {
    let worth = std::thread::available_parallelism().map_or(1, usize::from);
    Layout::new(&Machine::this(), config, &usable_cores(), worth)
}

/// Keeps the threads that `start` spawns to `cores`, unless that is empty. The calling thread gets
/// its own affinity back.
pub fn with_affinity<T>(cores: &[usize], start: impl FnOnce() -> T) -> T {
    let before = usable_cores();
    // If a sandbox refuses this, it also refuses to pin the shards, and that is reported.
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

/// Lowers the priority of this thread and of those that it starts. Otherwise a commit of the store
/// could hold up a shard on the same core for milliseconds. They still get a tenth of a busy core.
pub fn lower_priority() {
    rustix::process::nice(10).ok();
}

/// Runs `work` on a thread that gives way to the shards, and waits for it.
pub fn in_background<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            lower_priority();
            work()
        });
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
