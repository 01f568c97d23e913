//! The records that a client sends its room. An acknowledgement only says that the room has a record
//! in memory, so whatever a crash of the server would lose is kept for a link that resumes.

use std::collections::VecDeque;

use tickshard_proto::link::Log;
use tickshard_proto::wire::SeatRecord;
use tickshard_proto::wire::seat_record::Body;

use crate::Error;

/// Records fail with [`Error::Backlog`] while the room has yet to acknowledge this much.
const MAX_BACKLOG_BYTES: u64 = 64 * 1024;

#[derive(Default)]
pub(super) struct SeatLog {
    log: Log,
    acked: u64,
    /// How many inputs or commands are known to be in the room's own log.
    settled: u64,
    /// Where each of the later ones begins.
    unsettled: VecDeque<u64>,
    /// The room takes only the first of each of these, so a new link can always say them again.
    ready: Option<Body>,
    report: Option<Body>,
    leave: Option<Body>,
}

impl SeatLog {
    pub fn log(&self) -> &Log {
        &self.log
    }

    pub fn settled(&self) -> u64 {
        self.settled
    }

    pub fn append(&mut self, body: Body) -> Result<(), Error> {
        // A report or a leave is sent only once, so it gets through a backlog that refuses inputs.
        let is_final = matches!(body, Body::Report(_) | Body::Leave(_));
        if self.log.end() - self.acked >= MAX_BACKLOG_BYTES * if is_final { 2 } else { 1 } {
            return Err(Error::Backlog);
        }
        match &body {
            Body::Input(_) | Body::Command(_) => self.unsettled.push_back(self.log.end()),
            Body::Ready(_) => _ = self.ready.get_or_insert_with(|| body.clone()),
            Body::Report(_) => _ = self.report.get_or_insert_with(|| body.clone()),
            Body::Leave(_) => self.leave = Some(body.clone()),
            Body::Check(_) => {}
        }
        self.put(Some(body));
        Ok(())
    }

    pub fn acknowledge(&mut self, offset: u64) {
        self.acked = offset;
        self.log.forget(offset.min(self.first_unsettled()));
    }

    /// The room's log has the first `count` of this client's inputs or commands.
    pub fn settle(&mut self, count: u64) {
        while self.settled < count && self.unsettled.pop_front().is_some() {
            self.settled += 1;
        }
    }

    /// Begins again at offset 0, with all that the room may lack.
    pub fn restart(&mut self) {
        let (from, mut kept) = (self.first_unsettled(), Vec::new());
        self.log.copy(from..self.log.end(), &mut kept);
        (self.log, self.acked) = Default::default();
        self.put(self.ready.clone());
        self.unsettled.iter_mut().for_each(|start| *start = *start - from + self.log.end());
        self.log.extend(&kept, usize::MAX);
        self.put(self.report.clone());
        self.put(self.leave.clone());
    }

    fn first_unsettled(&self) -> u64 {
        self.unsettled.front().copied().unwrap_or(self.log.end())
    }

    fn put(&mut self, body: Option<Body>) {
        if body.is_some() {
            self.log.append(&SeatRecord { body }, usize::MAX);
        }
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::wire::Input;

    use super::*;

    fn bytes_of(records: &SeatLog) -> Vec<u8> {
        let mut bytes = Vec::new();
        records.log.copy(0..records.log.end(), &mut bytes);
        bytes
    }

    #[test]
    fn a_new_link_gets_the_loadout_and_the_unsettled_inputs_though_all_were_acknowledged() {
        let input = |kind| Body::Input(Input { kind, ..Input::default() });
        let (mut records, mut expected) = (SeatLog::default(), SeatLog::default());
        for body in [Body::Ready("kit".into()), input(1), input(2), input(3)] {
            records.append(body).unwrap();
        }
        for body in [Body::Ready("kit".into()), input(3)] {
            expected.append(body).unwrap();
        }
        for settled in [1, 2] {
            records.settle(settled);
            records.acknowledge(records.log.end());
            records.restart();
        }
        assert_eq!((bytes_of(&records), records.settled()), (bytes_of(&expected), 2));
    }
}
