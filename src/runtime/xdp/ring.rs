//! The memory that an AF_XDP socket shares with the kernel.
#![allow(unsafe_code)]

use std::io;
use std::marker::PhantomData;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::net::xdp::XdpRingOffset;

use crate::runtime::mapping::Mapping;

pub const FRAME_BYTES: usize = 2048;
/// The entries of every ring. It is a power of two.
pub const RING_ENTRIES: u32 = 1024;

/// The frames, which the kernel calls a UMEM. A frame's address is its offset.
pub struct Frames(Mapping);

impl Frames {
    pub fn new(count: usize) -> io::Result<Self> {
        Mapping::anonymous(count * FRAME_BYTES).map(Self)
    }

    /// The start and the length of the memory, as the kernel is told them.
    pub fn extent(&self) -> [u64; 2] {
        [self.0.start().expose_provenance() as u64, self.0.bytes() as u64]
    }

    /// # Safety
    /// The frame must not be the kernel's at present.
    pub unsafe fn get_mut(&mut self, address: u64) -> &mut [u8; FRAME_BYTES] {
        assert!(address as usize + FRAME_BYTES <= self.0.bytes());
        // SAFETY: the frame is within the mapping, and nobody else uses it.
        unsafe { &mut *self.0.start().add(address as usize).cast() }
    }
}

/// A ring of plain numbers, between one producer and one consumer. The kernel is one of the two.
pub struct Ring<T> {
    mapping: Mapping,
    offsets: XdpRingOffset,
    entries: PhantomData<T>,
}

impl<T: Copy> Ring<T> {
    /// Maps the ring that `socket` has at `page`, whose entries must be of the type `T`.
    pub fn map(socket: BorrowedFd<'_>, page: u64, offsets: XdpRingOffset) -> io::Result<Self> {
        let bytes = offsets.desc as usize + RING_ENTRIES as usize * size_of::<T>();
        Ok(Self { mapping: Mapping::shared(socket, page, bytes)?, offsets, entries: PhantomData })
    }

    /// How many entries the consumer has yet to take.
    pub fn waiting(&self) -> u32 {
        let [produced, consumed] = self.counters().map(|count| count.load(Ordering::Acquire));
        produced.wrapping_sub(consumed)
    }

    /// Adds an entry to a ring that the kernel consumes, and that is not full.
    pub fn push(&mut self, entry: T) {
        let [produced, _] = self.counters();
        let count = produced.load(Ordering::Relaxed);
        // SAFETY: the kernel does not read this entry before the counter says so.
        unsafe { self.entry(count).write(entry) };
        produced.store(count.wrapping_add(1), Ordering::Release);
    }

    /// Takes an entry from a ring that the kernel produces.
    pub fn pop(&mut self) -> Option<T> {
        let [_, consumed] = self.counters();
        let count = Some(consumed.load(Ordering::Relaxed)).filter(|_| self.waiting() > 0)?;
        // SAFETY: the kernel has written this entry, and leaves it until the counter says so.
        let entry = unsafe { self.entry(count).read() };
        consumed.store(count.wrapping_add(1), Ordering::Release);
        Some(entry)
    }

    /// The producer's counter, and the consumer's.
    fn counters(&self) -> [&AtomicU32; 2] {
        [self.offsets.producer, self.offsets.consumer].map(|offset| {
            // SAFETY: the kernel has put an aligned counter there, and accesses it atomically.
            unsafe { AtomicU32::from_ptr(self.mapping.start().add(offset as usize).cast()) }
        })
    }

    fn entry(&self, count: u32) -> *mut T {
        let entries = self.mapping.start().wrapping_add(self.offsets.desc as usize).cast::<T>();
        entries.wrapping_add((count % RING_ENTRIES) as usize)
    }
}
