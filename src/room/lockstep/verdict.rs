//! Comparing the seats' reports of the end, so that one side can never outvote another.

use bytes::Bytes;
use tickshard_proto::wire::{Agreement, Verdict};

/// One seat's report.
pub struct Report<'a> {
    pub seat: u32,
    pub side: u32,
    pub result: &'a Bytes,
}

/// A result stands if, on every side that reported, more than half of the reports give it.
pub fn judge(reports: &[Report<'_>]) -> Verdict {
    let carries_side = |result: &Bytes, side: u32| {
        let of_side = || reports.iter().filter(move |report| report.side == side);
        2 * of_side().filter(|report| report.result == result).count() > of_side().count()
    };
    // Only the first side's majority can stand, and there is at most one.
    let candidate = reports.iter().find(|report| carries_side(report.result, reports[0].side));
    let standing = candidate.map(|report| report.result);
    match standing.filter(|result| reports.iter().all(|it| carries_side(result, it.side))) {
        None => Verdict { agreement: Agreement::Disputed.into(), ..Verdict::default() },
        Some(result) => {
            let dissenting = reports.iter().filter(|report| report.result != result);
            let dissenters: Vec<u32> = dissenting.map(|report| report.seat).collect();
            let agreement =
                if dissenters.is_empty() { Agreement::Agreed } else { Agreement::Majority };
            Verdict { agreement: agreement.into(), result: result.clone(), dissenters }
        }
    }
}
