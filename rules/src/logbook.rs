//! The lines that one room's or one scene's rules have written, on their way to the server's log.

use std::time::Duration;

/// Rules earn a line at this interval, and can save up `BURST` of them.
const INTERVAL: Duration = Duration::from_millis(100);
const BURST: u32 = 100;
const LINE_CHARS: usize = 2000;

#[derive(Default)]
pub(crate) struct Logbook {
    lines: Vec<String>,
    /// The game's time at which the whole burst will have been earned again.
    full_at: Duration,
    left_out: u64,
}

impl Logbook {
    pub fn write(&mut self, time: Duration, line: &str) {
        let full_at = self.full_at.max(time) + INTERVAL;
        if full_at > time + INTERVAL * BURST || self.lines.len() >= BURST as usize {
            self.left_out += 1;
            return;
        }
        self.full_at = full_at;
        let mut line: String = line.chars().take(LINE_CHARS).collect();
        if self.left_out > 0 {
            line += &format!(" ({} earlier lines left out)", std::mem::take(&mut self.left_out));
        }
        self.lines.push(line);
    }

    pub fn take(&mut self) -> Vec<String> {
        std::mem::take(&mut self.lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_to_the_burst_and_the_next_line_says_how_much_is_missing() {
        let mut logbook = Logbook::default();
        (0..130).for_each(|_| logbook.write(Duration::ZERO, "flood"));
        assert_eq!(logbook.take().len(), 100);
        (0..2).for_each(|_| logbook.write(INTERVAL, "later"));
        assert_eq!(logbook.take(), ["later (30 earlier lines left out)"]);
    }
}
