//! A file that only takes up space, and is given up when the disk is full, so that results still fit.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{FallocateFlags, fallocate};

use crate::store::DiskSpace;

pub struct Reserve {
    folder: PathBuf,
    held: AtomicBool,
}

impl Reserve {
    pub fn new(folder: &Path) -> Self {
        let reserve = Self { folder: folder.into(), held: false.into() };
        reserve
            .held
            .store(reserve.path().metadata().is_ok_and(|file| file.len() > 0), Ordering::Relaxed);
        reserve
    }

    pub fn is_held(&self) -> bool {
        self.held.load(Ordering::Relaxed)
    }

    /// Takes the reserve if there is ample space for it. True if new rooms can be stored.
    pub fn keep(&self) -> bool {
        let Ok(space) = DiskSpace::of(&self.folder) else { return false };
        if !self.is_held() && space.takes_replays() {
            let taken = self.take(space.reserve_bytes());
            self.held.store(
                taken.inspect_err(|_| _ = std::fs::remove_file(self.path())).is_ok(),
                Ordering::Relaxed,
            );
        }
        self.is_held() && space.takes_rooms()
    }

    /// False if that freed nothing.
    pub fn give_up(&self) -> bool {
        self.held.swap(false, Ordering::Relaxed) && std::fs::remove_file(self.path()).is_ok()
    }

    fn take(&self, bytes: u64) -> io::Result<()> {
        let file = File::create(self.path())?;
        match fallocate(&file, FallocateFlags::empty(), 0, bytes) {
            // Such a file system cannot set space aside, and is used without.
            Err(rustix::io::Errno::OPNOTSUPP) => file.set_len(bytes),
            taken => Ok(taken?),
        }
    }

    fn path(&self) -> PathBuf {
        self.folder.join("reserve")
    }
}
