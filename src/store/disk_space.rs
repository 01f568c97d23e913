//! The free space of the data folder's disk, and what gives way first as it runs out.

use std::io;
use std::path::Path;

/// The unit of all limits here, unless the disk is under sixteen of them.
const STEP_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub struct DiskSpace {
    pub free: u64,
    step: u64,
}

impl DiskSpace {
    pub fn of(folder: &Path) -> io::Result<Self> {
        let disk = rustix::fs::statvfs(folder)?;
        // Some file systems give no size, and are taken to have room.
        let [total, free] = [disk.f_blocks, disk.f_bavail].map(|blocks| {
            if disk.f_blocks == 0 { u64::MAX } else { blocks.saturating_mul(disk.f_frsize) }
        });
        Ok(Self { free, step: STEP_BYTES.min(total / 16) })
    }

    /// First, the oldest replays are removed to free this much.
    pub fn lacking(self) -> u64 {
        (4 * self.step).saturating_sub(self.free)
    }

    /// Then open rooms lose their replays.
    pub fn takes_replays(self) -> bool {
        self.free >= 3 * self.step
    }

    /// Then new rooms are refused.
    pub fn takes_rooms(self) -> bool {
        self.free >= self.step
    }

    /// Last, the store gives up a file of this size that it has kept for the results of the open rooms.
    pub fn reserve_bytes(self) -> u64 {
        self.step
    }
}
