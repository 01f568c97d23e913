//! When each of a script's timers is due. The script knows what each one calls.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MAX_TIMERS: usize = 100_000;
/// Times are not exact multiples of a tick, so a timer that is this close to due counts as due.
const SLACK: Duration = Duration::from_micros(1);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Timers {
    /// The time and the period of each timer, by its id.
    by_id: BTreeMap<u64, (Duration, Option<Duration>)>,
    by_time: BTreeSet<(Duration, u64)>,
}

impl Timers {
    /// A repeating timer that is set again keeps its next time, unless the new period is over sooner.
    pub fn set(
        &mut self,
        now: Duration,
        id: u64,
        span: Duration,
        repeats: bool,
    ) -> Result<(), String> {
        let due = self.cancel(id).unwrap_or(Duration::MAX).min(now + span);
        if self.by_id.len() == MAX_TIMERS {
            return Err(format!("rules have {MAX_TIMERS} timers at most"));
        }
        self.insert(id, due, repeats.then_some(span));
        Ok(())
    }

    /// Returns when the timer was due.
    pub fn cancel(&mut self, id: u64) -> Option<Duration> {
        let (due, _) = self.by_id.remove(&id)?;
        self.by_time.remove(&(due, id));
        Some(due)
    }

    /// Takes the timers that are due, earliest first. One that repeats is due once in a tick, and does
    /// not make up for a long gap between ticks.
    pub fn take_due(&mut self, now: Duration) -> Vec<u64> {
        let due = self.by_time.range(..=(now + SLACK, u64::MAX));
        let ids = Vec::from_iter(due.map(|&(_, id)| id));
        for &id in &ids {
            let (due, period) = self.by_id[&id];
            self.cancel(id);
            if let Some(period) = period {
                let next = if due + period > now { due + period } else { now + period };
                self.insert(id, next, Some(period));
            }
        }
        ids
    }

    fn insert(&mut self, id: u64, due: Duration, period: Option<Duration>) {
        self.by_id.insert(id, (due, period));
        self.by_time.insert((due, id));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeating_timer_keeps_its_rate_when_it_is_set_again_and_skips_a_long_gap() {
        let (mut timers, ms) = (Timers::default(), Duration::from_millis);
        timers.set(ms(0), 1, ms(100), true).unwrap();
        timers.set(ms(0), 2, ms(50), false).unwrap();
        timers.set(ms(90), 1, ms(100), true).unwrap();
        let due = [110, 190, 200, 5000, 5050].map(|now| timers.take_due(ms(now)));
        assert_eq!(due, [vec![2, 1], vec![], vec![1], vec![1], vec![]]);
    }
}
