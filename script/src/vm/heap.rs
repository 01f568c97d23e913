//! All the memory of one engine, as a list of blocks.
//!
//! Dropping the heap frees every block, so an engine is never taken apart object by object, and can
//! be abandoned in any state. QuickJS cuts its small objects from blocks of 4 KiB, so the list is short.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

/// What precedes the bytes of each block.
#[repr(C, align(16))]
struct Header {
    previous: *mut Header,
    next: *mut Header,
    size: usize,
}

pub struct Heap {
    first: Cell<*mut Header>,
    used: Cell<usize>,
}

impl Heap {
    pub fn new() -> Self {
        Self { first: Cell::new(ptr::null_mut()), used: Cell::new(0) }
    }

    /// The sum of the sizes that were asked for, which is the same on every host.
    pub fn used(&self) -> usize {
        self.used.get()
    }

    /// Gives a block another size, as `realloc` does. A null `block` asks for a new one.
    ///
    /// # Safety
    /// `block` is null or one of this heap's, and `size` is far below `isize::MAX`.
    pub unsafe fn resize(&self, block: *mut c_void, size: usize) -> *mut c_void {
        // SAFETY: a header precedes each block, and was allocated with the layout of its size.
        unsafe {
            let header: *mut Header = if block.is_null() {
                alloc::alloc(layout(size)).cast()
            } else {
                let old = self.unlink(block);
                alloc::realloc(old.cast(), layout((*old).size), layout(size).size()).cast()
            };
            if header.is_null() {
                alloc::handle_alloc_error(layout(size));
            }
            let next = self.first.replace(header);
            header.write(Header { previous: ptr::null_mut(), next, size });
            if let Some(next) = next.as_mut() {
                next.previous = header;
            }
            self.used.set(self.used() + size);
            header.add(1).cast()
        }
    }

    /// # Safety
    /// `block` is one of this heap's.
    pub unsafe fn free(&self, block: *mut c_void) {
        // SAFETY: as in `resize`.
        unsafe {
            let header = self.unlink(block);
            alloc::dealloc(header.cast(), layout((*header).size));
        }
    }

    /// # Safety
    /// `block` is null or one of some heap's.
    pub unsafe fn size_of(block: *const c_void) -> usize {
        // SAFETY: a header precedes each block.
        if block.is_null() { 0 } else { unsafe { (*block.cast::<Header>().sub(1)).size } }
    }

    unsafe fn unlink(&self, block: *mut c_void) -> *mut Header {
        // SAFETY: the block is in the list, and so are its neighbours.
        unsafe {
            let header = block.cast::<Header>().sub(1);
            let Header { previous, next, size } = header.read();
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => self.first.set(next),
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            self.used.set(self.used() - size);
            header
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        while !self.first.get().is_null() {
            // SAFETY: the first header is that of a block of this heap.
            unsafe { self.free(self.first.get().add(1).cast()) };
        }
    }
}

fn layout(size: usize) -> Layout {
    Layout::from_size_align(size_of::<Header>() + size, align_of::<Header>())
        .expect("the budget keeps sizes small")
}
