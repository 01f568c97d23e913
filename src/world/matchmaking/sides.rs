//! From the entries of a match to its sides: who plays with whom.

use std::cmp::Reverse;

use super::pool::Candidate;

/// The most swaps by which sides are balanced.
const SWAPS: usize = 32;

pub type Sides = Vec<Vec<Candidate>>;

/// Deals the entries out again, the largest first and each to the emptiest and weakest side. So teams
/// tend to play against teams. Sides that cannot be dealt that way stay as they are.
pub fn spread(sides: &mut Sides) {
    let side_size = players(&sides[0]);
    let (mut entries, mut dealt) = (sides.concat(), vec![Vec::new(); sides.len()]);
    entries.sort_by_key(|entry| Reverse((entry.size, entry.rating)));
    for entry in entries {
        let side = dealt.iter_mut().min_by_key(|side| (players(side), strength(side)));
        match side.filter(|side| players(side) + entry.size <= side_size) {
            Some(side) => side.push(entry),
            None => return,
        }
    }
    *sides = dealt;
}

/// Swaps entries of one size between the strongest and the weakest side, while that narrows the gap.
pub fn balance(sides: &mut Sides) {
    for _ in 0..SWAPS {
        sides.sort_by_key(|side| strength(side));
        let [weak, .., strong] = &mut sides[..] else { break };
        let gap = strength(strong) - strength(weak);
        let pairs = (0..weak.len()).flat_map(|low| (0..strong.len()).map(move |high| (low, high)));
        let swaps = pairs.filter(|&(low, high)| weak[low].size == strong[high].size);
        let gap_after = |&(low, high): &(usize, usize)| {
            (gap - 2 * (strength(&[strong[high]]) - strength(&[weak[low]]))).abs()
        };
        match swaps.min_by_key(gap_after).filter(|swap| gap_after(swap) < gap) {
            Some((low, high)) => std::mem::swap(&mut weak[low], &mut strong[high]),
            None => break,
        }
    }
    // The oldest entry is on side 0, so a side's number says nothing of its strength.
    sides.iter_mut().for_each(|side| side.sort_by_key(|entry| entry.id));
    sides.sort_by_key(|side| side[0].id);
}

pub fn players(entries: &[Candidate]) -> usize {
    entries.iter().map(|entry| entry.size).sum()
}

fn strength(side: &[Candidate]) -> i64 {
    side.iter().map(|entry| entry.rating * entry.size as i64).sum()
}
