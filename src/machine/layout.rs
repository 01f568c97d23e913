//! Which core each shard is pinned to, and which are left for the other threads.

use super::Machine;
use crate::config::{CoreList, MAX_SHARDS};
use crate::{Config, Error};

pub struct Layout {
    pub shards: usize,
    /// Of the first shards. Any others are not pinned.
    pub pinned: Vec<usize>,
    /// Those of the affinity mask that have no shard.
    pub spare: Vec<usize>,
}

impl Layout {
    /// `usable` is the affinity mask, and `worth` how many cores' time the process may take.
    pub fn new(
        machine: &Machine,
        config: &Config,
        usable: &[usize],
        worth: usize,
    ) -> Result<Self, Error> {
        let (mut pinned, shards) = match (&config.cores, config.shards) {
            (Some(list @ CoreList(cores)), Some(shards)) if shards > cores.len() => {
                return Err(Error::new(format!("{shards} shards do not fit on the cores {list}")));
            }
            (Some(CoreList(cores)), shards) => (cores.clone(), shards.unwrap_or(cores.len())),
            (None, shards) => (physical_first(machine, usable), shards.unwrap_or(worth)),
        };
        let online = machine.online();
        if let Some(core) = pinned
            .iter()
            .find(|it| config.cores.is_some() && !online.is_empty() && !online.contains(it))
        {
            return Err(Error::new(format!(
                "there is no core {core}; this host has {}",
                CoreList(online)
            )));
        }
        let shards = shards.min(MAX_SHARDS as usize);
        pinned.truncate(shards);
        let spare = usable.iter().copied().filter(|core| !pinned.contains(core)).collect();
        Ok(Self { shards, pinned, spare })
    }
}

/// One thread of every physical core, and only then the second of any.
fn physical_first(machine: &Machine, usable: &[usize]) -> Vec<usize> {
    let mut cores = usable.to_vec();
    cores.sort_by_cached_key(|&core| {
        machine.siblings(core).iter().filter(|&it| *it < core && usable.contains(it)).count()
    });
    cores
}
