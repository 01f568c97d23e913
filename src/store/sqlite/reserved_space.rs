//! A file that only takes up space. It is deleted when the disk is full, so that the results of the
//! open rooms can still be stored.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::{FallocateFlags, fallocate};

use crate::store::disk_space::DiskSpace;

pub struct ReservedSpace {
    folder: PathBuf,
    file: PathBuf,
    is_held: AtomicBool,
}

impl ReservedSpace {
    /// Finds out whether an earlier run left the file. It reserves nothing yet.
    pub fn new(folder: &Path) -> Self {
        let file = folder.join("reserve");
        let is_held = file.metadata().is_ok_and(|file| file.len() > 0).into();
        Self { folder: folder.into(), file, is_held }
    }

    pub fn is_held(&self) -> bool {
        self.is_held.load(Relaxed)
    }

    /// Reserves the space if it is not held and the disk has plenty. Returns true if new rooms can
    /// be stored.
    pub fn renew(&self) -> bool {
        let Ok(space) = DiskSpace::of(&self.folder) else { return false };
        if !self.is_held() && space.takes_replays() {
            match self.allocate(space.bytes_to_reserve()) {
                Ok(()) => self.is_held.store(true, Relaxed),
                Err(_) => _ = std::fs::remove_file(&self.file),
            }
        }
        self.is_held() && space.takes_rooms()
    }

    /// Deletes the file. Returns false if that freed nothing.
    pub fn release(&self) -> bool {
        self.is_held.swap(false, Relaxed) && std::fs::remove_file(&self.file).is_ok()
    }

    fn allocate(&self, bytes: u64) -> io::Result<()> {
        let file = File::create(&self.file)?;
        match fallocate(&file, FallocateFlags::empty(), 0, bytes) {
            // Such a file system cannot set space aside. A sparse file lets the store go on
            // without.
            Err(rustix::io::Errno::OPNOTSUPP) => file.set_len(bytes),
            allocated => Ok(allocated?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_space_of_an_earlier_run_is_found_and_released_once() {
        let folder = tempfile::tempdir().unwrap();
        assert!(!ReservedSpace::new(folder.path()).is_held());
        ReservedSpace::new(folder.path()).allocate(4096).unwrap();
        let space = ReservedSpace::new(folder.path());
        assert_eq!([space.is_held(), space.release(), space.release()], [true, true, false]);
        assert!(!space.file.exists());
    }
}
