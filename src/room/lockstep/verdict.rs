//! Comparing the seats' reports of the end, so that one side can never outvote another.

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::wire::{Agreement, Verdict};

use crate::room::seat::Seat;

/// Whether more than half of each side have reported, not counting those who went for good without.
pub fn has_quorum(seats: &[Seat]) -> bool {
    let has_voted = |seat: &Seat| seat.vote().is_some();
    let carries = |side| {
        let voters =
            || seats.iter().filter(|it| it.side == side && (it.is_awaited() || has_voted(it)));
        2 * voters().filter(|it| has_voted(it)).count() > voters().count()
    };
    seats.iter().any(has_voted)
        && seats.iter().filter(|it| it.is_awaited()).all(|it| carries(it.side))
}

/// Withdraws the report of a seat that has gone, if at least half of its side played on for `long`.
pub fn withdraw_early_reports(seats: &mut [Seat], long: Duration) {
    let times: Vec<_> = seats
        .iter()
        .map(|it| (it.side, it.vote().and(it.report.as_ref()).map(|it| it.at)))
        .collect();
    for seat in seats.iter_mut().filter(|seat| !seat.is_awaited()) {
        let Some(report) = &mut seat.report else { continue };
        let of_side = || times.iter().filter(|it| it.0 == seat.side).filter_map(|it| it.1);
        let later = of_side().filter(|&at| at > report.at + long).count();
        report.withdrawn |= later > 0 && 2 * later >= of_side().count();
    }
}

/// A result stands if, on every side that reported, more than half of the reports give it.
pub fn judge(seats: &[Seat]) -> Verdict {
    let votes = || seats.iter().filter_map(|seat| Some((seat, seat.vote()?)));
    let carries = |result: &Bytes, side: u32| {
        let of_side = || votes().filter(move |(seat, _)| seat.side == side);
        2 * of_side().filter(|(_, vote)| *vote == result).count() > of_side().count()
    };
    // Only a majority of its own side can stand, and if any does, the first such is the same.
    let candidate = votes().find(|(seat, vote)| carries(vote, seat.side)).map(|(_, vote)| vote);
    match candidate.filter(|result| votes().all(|(seat, _)| carries(result, seat.side))) {
        None => Verdict { agreement: Agreement::Disputed.into(), ..Verdict::default() },
        Some(result) => {
            let dissenting = votes().filter(|(_, vote)| *vote != result);
            let dissenters: Vec<u32> = dissenting.map(|(seat, _)| seat.id.0.into()).collect();
            let agreement =
                if dissenters.is_empty() { Agreement::Agreed } else { Agreement::Majority };
            Verdict {
                agreement: agreement.into(),
                result: result.clone(),
                dissenters,
                unstored: false,
            }
        }
    }
}
