//! The ring of buffers from which the kernel takes one for each receive.
#![allow(unsafe_code)]

use std::io;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU16, Ordering};

use io_uring::IoUring;
use io_uring::types::BufRingEntry;

pub const GROUP: u16 = 0;
const COUNT: usize = 1024;
const BYTES: usize = 1024;

#[repr(C, align(65536))]
struct Memory {
    /// These come first, because the kernel wants them at the start of a page of up to 64 KiB.
    entries: [BufRingEntry; COUNT],
    buffers: [[u8; BYTES]; COUNT],
}

/// The kernel writes to this memory, so it is only ever reached through raw pointers.
pub struct Buffers {
    memory: NonNull<Memory>,
    tail: u16,
}

const LAYOUT: std::alloc::Layout = std::alloc::Layout::new::<Memory>();

impl Buffers {
    /// # Safety
    /// `ring` must not be entered once the result has been dropped.
    pub unsafe fn register(ring: &IoUring) -> io::Result<Self> {
        // SAFETY: the layout is not empty, and zero is valid for all that it holds.
        let memory = NonNull::new(unsafe { std::alloc::alloc_zeroed(LAYOUT) }.cast());
        let mut buffers = Self { memory: memory.ok_or(io::ErrorKind::OutOfMemory)?, tail: 0 };
        let address = buffers.memory.as_ptr() as u64;
        // SAFETY: the entries stay valid for as long as the ring is entered, and with deferred task
        // running the kernel uses them at no other time.
        unsafe { ring.submitter().register_buf_ring_with_flags(address, COUNT as u16, GROUP, 0) }?;
        (0..COUNT as u16).for_each(|id| buffers.give_back(id));
        Ok(buffers)
    }

    /// Shows what a completion put into a buffer, then gives the buffer back to the kernel.
    pub fn consume(&mut self, id: u16, len: usize, read: impl FnOnce(&[u8])) {
        // SAFETY: the kernel handed this buffer over with the completion, and leaves it alone until
        // it is given back.
        let buffer = unsafe { &(*self.memory.as_ptr()).buffers[usize::from(id)] };
        read(&buffer[..len]);
        self.give_back(id);
    }

    fn give_back(&mut self, id: u16) {
        let memory = self.memory.as_ptr();
        // SAFETY: there are as many entries as buffers, so the one at the tail is free. The setters
        // leave the shared tail, which lies in the first entry's reserved field, alone.
        unsafe {
            let entry = &mut (*memory).entries[usize::from(self.tail) % COUNT];
            entry.set_addr(&raw mut (*memory).buffers[usize::from(id)] as u64);
            entry.set_len(BYTES as u32);
            entry.set_bid(id);
            self.tail = self.tail.wrapping_add(1);
            let tail = BufRingEntry::tail(memory.cast()).cast_mut();
            AtomicU16::from_ptr(tail).store(self.tail, Ordering::Release);
        }
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and the ring is not entered again.
        unsafe { std::alloc::dealloc(self.memory.as_ptr().cast(), LAYOUT) }
    }
}
