//! From the seats' reports of the end to a verdict: how long the others are waited for, and what stands.
//!
//! One side can never outvote another, and no report stands that a side which was still playing has not confirmed.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::wire::{Agreement, Verdict};

use crate::config::RoomSettings;
use crate::room::seat::{Report, Seat};

/// The two waits for reports that are missing, each as the room's age at which it began.
#[derive(Default)]
pub struct Tally {
    /// More than half of each side have reported.
    quorum_since: Option<Duration>,
    /// Half have reported, and one of the others has been heard from since.
    unconfirmed_since: Option<Duration>,
}

impl Tally {
    /// The verdict, once nobody is to be waited for any longer.
    pub fn decide(
        &mut self,
        seats: &mut [Seat],
        age: Duration,
        settings: &RoomSettings,
    ) -> Option<Verdict> {
        let Some(last_vote) = votes(seats).map(|(_, report)| report.at).max() else {
            *self = Self::default();
            return None;
        };
        let missing = || seats.iter().filter(|seat| seat.is_awaited() && seat.report.is_none());
        let turnouts = turnouts(seats);
        let has_quorum = turnouts.iter().all(Turnout::has_majority);
        let have_half = 2 * turnouts.iter().filter(|side| side.has_majority()).count()
            >= turnouts.len()
            || turnouts.iter().all(|side| 2 * side.waiting >= side.voters);
        // A seat in a tunnel starts no wait. It comes back and has the whole of one, or goes offline.
        let is_withheld = missing().any(|seat| seat.attendance.was_heard_after(last_vote));
        self.quorum_since = has_quorum.then(|| self.quorum_since.unwrap_or(age));
        self.unconfirmed_since =
            (self.unconfirmed_since.or(is_withheld.then_some(age))).filter(|_| have_half);

        let has_waited =
            |since: Option<Duration>, long| since.is_some_and(|since| age - since >= long);
        if missing().next().is_none() || has_waited(self.quorum_since, settings.report_timeout) {
            withdraw_early_reports(seats, settings.report_timeout);
            Some(judge(seats))
        } else if !has_quorum && has_waited(self.unconfirmed_since, settings.confirm_timeout) {
            Some(without_result(Agreement::Unconfirmed))
        } else {
            None
        }
    }
}

/// How many of a side have reported, of those who have or still may.
struct Turnout {
    votes: usize,
    /// Those of the votes whose seats are still there. A quitter's word does not cut its mates' match short.
    waiting: usize,
    voters: usize,
}

impl Turnout {
    fn has_majority(&self) -> bool {
        2 * self.votes > self.voters
    }
}

/// A side that has gone for good without a report has none.
fn turnouts(seats: &[Seat]) -> Vec<Turnout> {
    let mut sides = BTreeMap::new();
    for seat in seats.iter().filter(|seat| seat.is_awaited() || seat.vote().is_some()) {
        let side = sides.entry(seat.side).or_insert(Turnout { votes: 0, waiting: 0, voters: 0 });
        side.votes += usize::from(seat.vote().is_some());
        side.waiting += usize::from(seat.vote().is_some() && seat.is_awaited());
        side.voters += 1;
    }
    sides.into_values().collect()
}

/// The reports that count.
fn votes(seats: &[Seat]) -> impl Iterator<Item = (&Seat, &Report)> {
    seats.iter().filter_map(|seat| Some((seat, seat.vote()?)))
}

/// Withdraws the report of a seat that has gone, if at least half of its side played on for `long`.
fn withdraw_early_reports(seats: &mut [Seat], long: Duration) {
    let times: Vec<_> =
        seats.iter().map(|seat| (seat.side, seat.vote().map(|report| report.at))).collect();
    for seat in seats.iter_mut().filter(|seat| !seat.is_awaited()) {
        let Some(report) = &mut seat.report else { continue };
        let of_side = || times.iter().filter(|it| it.0 == seat.side).filter_map(|it| it.1);
        let later = of_side().filter(|&at| at > report.at + long).count();
        report.withdrawn |= later > 0 && 2 * later >= of_side().count();
    }
}

/// A result stands if, on every side that reported, more than half of the reports give it.
fn judge(seats: &[Seat]) -> Verdict {
    let carries = |result: &Bytes, side: u32| {
        let of_side = || votes(seats).filter(move |(seat, _)| seat.side == side);
        2 * of_side().filter(|(_, vote)| vote.result == result).count() > of_side().count()
    };
    // Only a majority of its own side can stand, and if any does, the first such is the same.
    let candidate = votes(seats).find(|(seat, vote)| carries(&vote.result, seat.side));
    let standing = candidate.map(|(_, vote)| &vote.result);
    let Some(result) =
        standing.filter(|result| votes(seats).all(|(seat, _)| carries(result, seat.side)))
    else {
        return without_result(Agreement::Disputed);
    };
    if is_in_doubt(seats, result) {
        return without_result(Agreement::Unconfirmed);
    }
    let dissenting = votes(seats).filter(|(_, vote)| vote.result != result);
    let dissenters: Vec<u32> = dissenting.map(|(seat, _)| seat.id.0.into()).collect();
    let agreement = if dissenters.is_empty() { Agreement::Agreed } else { Agreement::Majority };
    Verdict { agreement: agreement.into(), result: result.clone(), dissenters, unstored: false }
}

/// Whether on some side more seats have cast doubt on a result than have voted, or as many if no other side
/// has. A seat does so by playing on past the result's first report and then going, or by having withdrawn another.
fn is_in_doubt(seats: &[Seat], result: &Bytes) -> bool {
    let alike = votes(seats).filter(|(_, vote)| vote.result == result);
    let reported_at = alike.map(|(_, vote)| vote.frame).min().unwrap_or_default();
    let doubts = |seat: &&Seat| match &seat.report {
        Some(report) => report.withdrawn && report.result != result,
        None => seat.ready && seat.attendance.furthest_frame > reported_at,
    };
    seats.iter().filter(doubts).any(|doubter| {
        let of_side = || seats.iter().filter(|seat| seat.side == doubter.side);
        let is_seconded = votes(seats).any(|(seat, _)| seat.side != doubter.side);
        of_side().filter(doubts).count() + usize::from(!is_seconded)
            > of_side().filter_map(Seat::vote).count()
    })
}

fn without_result(agreement: Agreement) -> Verdict {
    Verdict { agreement: agreement.into(), ..Verdict::default() }
}
