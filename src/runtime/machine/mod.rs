//! What the kernel says of this machine: which cores the shards get, and what an operator should
//! change.
//!
//! It reads from any root, so that tests can make a host up. It changes nothing.

mod advice;
mod layout;

use std::path::{Path, PathBuf};
use std::str::FromStr;

pub use advice::{Advice, Advisor, Trials, Verdict};
pub use layout::Layout;

use crate::config::CoreList;

/// The size that a shard asks for each of its UDP buffers. With the kernel's default, a quarter of
/// the input of 2,000 seats is dropped.
pub const UDP_BUFFER_BYTES: usize = 4 * 1024 * 1024;
pub const LISTEN_BACKLOG: usize = 8192;

const CPUS: &str = "sys/devices/system/cpu";

pub struct Machine {
    pub root: PathBuf,
}

impl Machine {
    pub fn this() -> Self {
        Self { root: "/".into() }
    }

    /// Parses a file. Returns `None` if this kernel or sandbox does not show it.
    fn read<T: FromStr>(&self, path: &str) -> Option<T> {
        std::fs::read_to_string(self.root.join(path)).ok()?.trim().parse().ok()
    }

    fn cores(&self, path: &str) -> Vec<usize> {
        self.read(path).map_or(Vec::new(), |CoreList(cores)| cores)
    }

    /// What follows `name` on its line of a file.
    fn field(&self, path: &str, name: &str) -> Option<String> {
        Some(
            self.read::<String>(path)?
                .lines()
                .find_map(|line| line.strip_prefix(name))?
                .trim()
                .into(),
        )
    }

    /// The names in a folder, in order.
    fn list(&self, path: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.root.join(path)).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| entry.file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }

    /// The cores that are threads of the same physical one, this one included.
    fn siblings(&self, core: usize) -> Vec<usize> {
        self.cores(&format!("{CPUS}/cpu{core}/topology/thread_siblings_list"))
    }

    /// How many of `among` are lower threads of this core's physical one.
    fn earlier_siblings(&self, core: usize, among: &[usize]) -> usize {
        self.siblings(core).iter().filter(|&other| *other < core && among.contains(other)).count()
    }

    /// The cores that are online, or none if the host does not say.
    /// How many cores' time the process's cgroup, or one above it, allows.
    pub fn cpu_quota(&self) -> Option<f64> {
        let groups: String = self.read("proc/self/cgroup")?;
        let groups = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        let quota = |controllers: &str, group: &Path| {
            let folder = format!("sys/fs/cgroup/{controllers}/{}", group.display());
            let first_version = |name| self.read::<String>(&format!("{folder}/cpu.cfs_{name}_us"));
            let limit = self
                .read(&format!("{folder}/cpu.max"))
                .or_else(|| Some(first_version("quota")? + " " + &first_version("period")?));
            let [quota, period] =
                <[&str; 2]>::from(limit.as_ref()?.split_once(' ')?).map(str::parse::<u64>);
            Some(quota.ok()? as f64 / period.ok()? as f64)
        };
        let quotas = groups.flat_map(|(controllers, group)| {
            Path::new(group).ancestors().filter_map(move |group| quota(controllers, group))
        });
        quotas.min_by(f64::total_cmp)
    }

    fn online(&self) -> Vec<usize> {
        self.cores(&format!("{CPUS}/online"))
    }

    /// This process's affinity mask.
    pub fn allowed_cores(&self) -> Vec<usize> {
        let list = self.field("proc/self/status", "Cpus_allowed_list:");
        list.and_then(|list| list.parse().ok()).map_or(Vec::new(), |CoreList(cores)| cores)
    }
}
