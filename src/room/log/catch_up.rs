//! The part of a room's log that one link still needs and the room no longer has in memory. It is
//! read from the replay a page at a time.

use std::ops::Range;

use tickshard_proto::link::Log;

/// A page is as much as a link can send in a tick.
const PAGE_BYTES: u64 = 64 * 1024;
/// This holds the next page and what is in flight at 10 Mbit/s over a round trip of 150 ms.
const KEEP_BYTES: u64 = 320 * 1024;

#[derive(Default)]
pub struct CatchUp {
    pages: Log,
    awaits_page: bool,
}

impl CatchUp {
    pub fn pages(&self) -> &Log {
        &self.pages
    }

    /// Frees what the link has had `acked`, and reads on before what it has `sent` reaches the
    /// end. `read` returns false if it cannot ask for the page yet.
    pub fn advance(&mut self, acked: u64, sent: u64, read: impl FnOnce(Range<u64>) -> bool) {
        // A link that has replaced another is back at offset 0.
        if !(self.pages.start()..=self.pages.end()).contains(&acked) {
            *self = Self { pages: Log::starting_at(acked), awaits_page: false };
        }
        self.pages.forget(acked);
        let (end, len) = (self.pages.end(), self.free_bytes().min(PAGE_BYTES));
        if !self.awaits_page && end < sent + 2 * PAGE_BYTES && len >= PAGE_BYTES / 4 {
            self.awaits_page = read(end..end + len);
        }
    }

    /// Takes a page if it is the next one. Another link of the room may have asked for it.
    pub fn handle_page(&mut self, offset: u64, page: &[u8]) {
        if self.awaits_page && offset == self.pages.end() {
            let fits = page.len().min(self.free_bytes() as usize);
            self.pages.extend(&page[..fits], KEEP_BYTES as usize);
            self.awaits_page = false;
        }
    }

    fn free_bytes(&self) -> u64 {
        KEEP_BYTES - (self.pages.end() - self.pages.start())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Answers the read that `advance` makes, and returns where that began.
    fn serve(catch_up: &mut CatchUp, acked: u64, sent: u64) -> Option<u64> {
        let mut asked = None;
        catch_up.advance(acked, sent, |range| asked.replace(range).is_none());
        let range = asked?;
        catch_up.handle_page(range.start, &vec![0; (range.end - range.start) as usize]);
        Some(range.start)
    }

    #[test]
    fn a_link_that_acknowledges_nothing_holds_a_bounded_part() {
        let mut catch_up = CatchUp::default();
        let pages = (0..100).filter_map(|page| serve(&mut catch_up, 0, page * PAGE_BYTES)).count();
        assert_eq!((pages, catch_up.pages().end()), (5, KEEP_BYTES));
    }

    #[test]
    fn a_new_link_starts_again_from_the_beginning() {
        let mut catch_up = CatchUp::default();
        assert_eq!(serve(&mut catch_up, 1_000_000, 1_000_000), Some(1_000_000));
        assert_eq!(serve(&mut catch_up, 0, 0), Some(0));
    }
}
