//! Memory that is mapped for as long as its owner lives.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::AsFd;
use std::ptr::null_mut;

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub struct Mapping {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a mapping owns its memory, which belongs to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    pub fn anonymous(bytes: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks the place, so no other memory is replaced.
        let start = unsafe { mmap_anonymous(null_mut(), bytes, READ_WRITE, MapFlags::PRIVATE) }?;
        Ok(Self { start: start.cast(), bytes })
    }

    /// Maps a part of a file, with all its pages, so that using them causes no fault.
    pub fn shared(file: impl AsFd, offset: u64, bytes: usize) -> io::Result<Self> {
        let flags = MapFlags::SHARED | MapFlags::POPULATE;
        // SAFETY: the kernel picks the place, so no other memory is replaced.
        let start = unsafe { mmap(null_mut(), bytes, READ_WRITE, flags, file, offset) }?;
        Ok(Self { start: start.cast(), bytes })
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing that borrows the memory outlives its owner.
        unsafe { munmap(self.start.cast(), self.bytes) }.ok();
    }
}
