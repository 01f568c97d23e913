//! The part of a room's log that one link still needs and the room has forgotten, read from the replay.

use tickshard_proto::link::Log;

use super::Endpoint;
use super::history::History;

/// As much as a link can send in a tick.
const PAGE_BYTES: u64 = 64 * 1024;
/// What is under way, and the next page. It carries 10 Mbit/s over a round trip of 150 ms.
const KEEP_BYTES: u64 = 320 * 1024;

pub struct Past {
    pub log: Log,
    asked: bool,
}

impl Past {
    pub fn new(offset: u64) -> Self {
        Self { log: Log::starting_at(offset), asked: false }
    }

    /// Lets go of what has been `acked`, and asks for more before what has been `sent` reaches the end.
    pub fn turn_page(&mut self, acked: u64, sent: u64, history: &History, endpoint: &mut Endpoint) {
        if acked > self.log.end() {
            *self = Self::new(acked);
        }
        self.log.forget(acked);
        let (end, len) = (self.log.end(), self.free_bytes().min(PAGE_BYTES));
        if !self.asked && end < sent + 2 * PAGE_BYTES && len >= PAGE_BYTES / 4 {
            self.asked = history.request(end..end + len, endpoint);
        }
    }

    /// Takes a page, if it is the next. Another link of the room may have asked for it.
    pub fn take(&mut self, offset: u64, page: &[u8]) {
        if self.asked && offset == self.log.end() {
            let fits = page.len().min(self.free_bytes() as usize);
            self.log.extend(&page[..fits], KEEP_BYTES as usize);
            self.asked = false;
        }
    }

    fn free_bytes(&self) -> u64 {
        KEEP_BYTES - (self.log.end() - self.log.start())
    }
}
