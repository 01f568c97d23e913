//! Which core each shard is pinned to, and which are left for the other threads.

use super::Machine;
use crate::base::error::ErrorKind;
use crate::config::{CoreList, MAX_SHARDS};
use crate::{Config, Error};

pub struct Layout {
    pub shards: usize,
    /// The core of each shard, in order. If there are more shards, those are not pinned.
    pub pinned: Vec<usize>,
    /// The cores of the affinity mask that have no shard.
    pub spare: Vec<usize>,
}

impl Layout {
    /// `usable` is the affinity mask, and `parallelism` how many cores' time the process may take.
    pub fn new(
        machine: &Machine,
        config: &Config,
        usable: &[usize],
        parallelism: usize,
    ) -> Result<Self, Error> {
        let (mut pinned, shards) = match &config.cores {
            Some(list) => {
                let shards = config.shards.unwrap_or(list.0.len());
                list.check_room_for(shards).map_err(|why| Error::of(ErrorKind::Invalid, why))?;
                check_online(machine, &list.0)?;
                (list.0.clone(), shards)
            }
            None => (physical_first(machine, usable), config.shards.unwrap_or(parallelism)),
        };
        let shards = shards.min(MAX_SHARDS as usize);
        pinned.truncate(shards);
        let spare = usable.iter().copied().filter(|core| !pinned.contains(core)).collect();
        Ok(Self { shards, pinned, spare })
    }
}

fn check_online(machine: &Machine, cores: &[usize]) -> Result<(), Error> {
    let online = machine.online();
    match cores.iter().find(|core| !online.is_empty() && !online.contains(core)) {
        Some(core) => Err(Error::of(
            ErrorKind::Invalid,
            format!("there is no core {core}; this host has {}", CoreList(online)),
        )),
        None => Ok(()),
    }
}

/// Orders the cores so that one thread of every physical core comes before the second of any.
fn physical_first(machine: &Machine, usable: &[usize]) -> Vec<usize> {
    let mut cores = usable.to_vec();
    cores.sort_by_cached_key(|&core| machine.earlier_siblings(core, usable));
    cores
}
