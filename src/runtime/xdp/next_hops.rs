//! One shard's table of next hops. It never waits for an answer, and takes no lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ahash::AHashMap;
use rtrb::{Consumer, Producer, RingBuffer};
use tickshard_proto::Time;

use super::frame::{NextHop, Path};

/// While a next hop is asked for again, a datagram or two go through the socket. Only those make the
/// kernel check that the neighbour is still there.
const KEEP: Duration = Duration::from_secs(30);
/// A path with no next hop is asked for again this soon, since its neighbour may have been found.
const RETRY: Duration = Duration::from_secs(1);
/// Further paths go through the socket.
const MOST_PATHS: usize = 28_000;
const QUESTIONS: usize = 4096;

pub struct Answer {
    pub path: Path,
    pub hop: Option<NextHop>,
    pub generation: u64,
}

/// The resolver's ends of one shard's channels.
pub struct ResolverEnds {
    pub questions: Consumer<Path>,
    pub answers: Producer<Answer>,
}

pub struct NextHops {
    /// Each path's next hop, and when it is to be asked for again.
    table: AHashMap<Path, (Option<NextHop>, Time)>,
    next_sweep: Time,
    /// The resolver raises `newest` when a route or a neighbour changes. The table is from the
    /// `generation` that it had then.
    newest: Arc<AtomicU64>,
    generation: u64,
    questions: Producer<Path>,
    answers: Consumer<Answer>,
}

impl NextHops {
    pub fn new(newest: Arc<AtomicU64>) -> (Self, ResolverEnds) {
        let ((ask, questions), (answer, answers)) =
            (RingBuffer::new(QUESTIONS), RingBuffer::new(QUESTIONS));
        let (table, next_sweep, generation) = Default::default();
        let next_hops = Self { table, next_sweep, newest, generation, questions: ask, answers };
        (next_hops, ResolverEnds { questions, answers: answer })
    }

    /// Takes the resolver's answers, and forgets what is out of date.
    pub fn update(&mut self, now: Time) {
        let newest = self.newest.load(Ordering::Acquire);
        if std::mem::replace(&mut self.generation, newest) != newest {
            self.table.clear();
        }
        for _ in 0..self.answers.slots() {
            let Ok(Answer { path, hop, generation }) = self.answers.pop() else { break };
            if let Some(entry) = self.table.get_mut(&path).filter(|_| generation == newest) {
                *entry = (hop, now + if hop.is_some() { KEEP } else { RETRY });
            }
        }
        if now >= self.next_sweep {
            self.next_sweep = now + KEEP;
            self.table.retain(|_, &mut (_, until)| now < until);
        }
    }

    /// Returns a path's next hop if that is known, and otherwise asks for it.
    pub fn get(&mut self, now: Time, path: Path) -> Option<NextHop> {
        match self.table.get(&path) {
            Some(&(hop, until)) if now < until => return hop,
            None if self.table.len() >= MOST_PATHS => {}
            _ if self.questions.push(path).is_ok() => {
                _ = self.table.insert(path, (None, now + RETRY))
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOP: Option<NextHop> = Some(NextHop { source: [1; 6], destination: [2; 6] });

    fn path(host: u32) -> Path {
        Path { source: [192, 0, 2, 1].into(), destination: host.to_be_bytes().into() }
    }

    #[test]
    fn a_next_hop_is_asked_for_once_and_holds_until_it_is_old_or_the_routes_change() {
        let newest = Arc::<AtomicU64>::default();
        let (mut hops, mut ends) = NextHops::new(newest.clone());
        let mut send_at = |now, generation| {
            hops.update(now);
            let ([hop, _], asked) =
                ([(); 2].map(|()| hops.get(now, path(1))), ends.questions.slots());
            while let Ok(path) = ends.questions.pop() {
                ends.answers.push(Answer { path, hop: HOP, generation }).ok();
            }
            (hop, asked)
        };
        let (start, later) = (Time::ZERO, Time::ZERO + KEEP);
        assert_eq!(
            [start, start, later].map(|now| send_at(now, 0)),
            [(None, 1), (HOP, 0), (None, 1)]
        );
        newest.store(1, Ordering::Release);
        assert_eq!([0, 1].map(|generation| send_at(later, generation)), [(None, 1), (None, 0)]);
    }

    #[test]
    fn a_flood_of_addresses_fills_the_table_only_to_its_bound_and_for_a_while() {
        let (mut hops, mut ends) = NextHops::new(Arc::default());
        for host in 0..2 * MOST_PATHS as u32 {
            hops.get(Time::ZERO, path(host));
            ends.questions.pop().ok();
        }
        assert_eq!(hops.table.len(), MOST_PATHS);
        hops.update(Time::ZERO + KEEP);
        assert!(hops.table.is_empty());
    }
}
