//! Finds the room that brings the server down, so that the next start does not run it again.
//!
//! Each thread that runs rooms says which one it is in. If the thread gets a fatal signal then, the
//! handler writes that room into a write-ahead log. A kill from outside blames nobody.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::store::replays::wal_file::WalFile;

/// An overflow of the stack and a lack of memory both end in an abort.
const FATAL: [i32; 4] = [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL];

static EARLIER_ACTIONS: OnceLock<[libc::sigaction; FATAL.len()]> = OnceLock::new();

thread_local! {
    static OWN: Cell<*const Suspect> = const { Cell::new(std::ptr::null()) };
}

/// One thread that runs rooms.
pub struct Suspect {
    /// The id of the room that it is in, or 0.
    pub room: Arc<AtomicU64>,
    file: File,
    offset: u64,
}

impl Suspect {
    /// Each `thread` of one file has a number of its own.
    pub fn new(room: Arc<AtomicU64>, wal: &WalFile, thread: usize) -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            room,
            file: wal.file().try_clone()?,
            offset: WalFile::blame_offset(thread),
        }))
    }

    /// Blames a room, or with 0 takes that back. It is safe in a signal's handler.
    pub fn blame(&self, room: u64) {
        self.file.write_all_at(&room.to_ne_bytes(), self.offset).ok();
    }
}

/// Does `work` with the calling thread as the `suspect`.
pub fn under_suspicion<T>(suspect: Option<&Suspect>, work: impl FnOnce() -> T) -> T {
    struct Cleared;
    impl Drop for Cleared {
        fn drop(&mut self) {
            OWN.set(std::ptr::null());
        }
    }

    EARLIER_ACTIONS.get_or_init(|| FATAL.map(install));
    let _cleared = Cleared;
    OWN.set(suspect.map_or(std::ptr::null(), std::ptr::from_ref));
    work()
}

fn install(signal: i32) -> libc::sigaction {
    // SAFETY: zeros are a valid `sigaction`, and the handler makes only calls that a handler may make.
    unsafe {
        let (mut action, mut earlier): (libc::sigaction, _) =
            (std::mem::zeroed(), std::mem::zeroed());
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, &mut earlier);
        earlier
    }
}

/// Leaves the signal to the earlier action. A fault comes again by itself, and any other is raised.
extern "C" fn handle(signal: i32, info: *const libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: `under_suspicion` clears the pointer before its suspect can go.
    if let Some(suspect) = unsafe { OWN.get().as_ref() } {
        suspect.blame(suspect.room.load(Ordering::Relaxed));
    }
    let earlier = EARLIER_ACTIONS.get().zip(FATAL.iter().position(|&fatal| fatal == signal));
    // SAFETY: the action came from the kernel, and so does `info`.
    unsafe {
        match earlier {
            Some((actions, index)) => {
                _ = libc::sigaction(signal, &actions[index], std::ptr::null_mut())
            }
            None => _ = libc::signal(signal, libc::SIG_DFL),
        }
        if (*info).si_code <= 0 {
            libc::raise(signal);
        }
    }
}
