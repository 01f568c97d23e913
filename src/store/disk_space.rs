//! The free space on the data folder's disk, and what the server gives up as that runs out.
//!
//! The thresholds are counted in steps. Below four steps, the oldest replays are removed. Below
//! three, open rooms lose their replays. Below one, new rooms are refused. When the disk is full,
//! the store deletes a file of one step that it has reserved for the results of the open rooms.

use std::io;
use std::path::Path;

/// The size of a step. On a small disk, a step is a sixteenth of the disk instead.
const STEP_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy)]
pub struct DiskSpace {
    pub free: u64,
    step: u64,
}

impl DiskSpace {
    pub fn of(folder: &Path) -> io::Result<Self> {
        let disk = rustix::fs::statvfs(folder)?;
        // Some file systems report no size. Those are assumed to have room.
        let [total, free] = [disk.f_blocks, disk.f_bavail].map(|blocks| {
            if disk.f_blocks == 0 { u64::MAX } else { blocks.saturating_mul(disk.f_frsize) }
        });
        Ok(Self { free, step: STEP_BYTES.min(total / 16) })
    }

    /// Returns how much to free by removing the oldest replays.
    pub fn bytes_to_free(self) -> u64 {
        (4 * self.step).saturating_sub(self.free)
    }

    pub fn takes_replays(self) -> bool {
        self.free >= 3 * self.step
    }

    pub fn takes_rooms(self) -> bool {
        self.free >= self.step
    }

    pub fn bytes_to_reserve(self) -> u64 {
        self.step
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_replays_go_first_then_new_replays_and_last_new_rooms() {
        let states = [40, 35, 29, 9].map(|free| {
            let space = DiskSpace { free, step: 10 };
            (space.bytes_to_free(), space.takes_replays(), space.takes_rooms())
        });
        assert_eq!(
            states,
            [(0, true, true), (5, true, true), (11, false, true), (31, false, false)]
        );
    }
}
