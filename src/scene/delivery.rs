//! Deciding what goes into one client's send: the difference between its view and what it has been
//! sent so far.
//!
//! Nothing is queued for each move. So a client that misses sends costs no memory, and then gets
//! the newest state.

use tickshard_proto::wire::{self, server_message::Body};
use tickshard_rules::engine::Npcs;
use tickshard_rules::map::Terrain;

use super::members::{ClientState, MemberId, Members};
use super::views::{ViewEntry, Views};
use super::writer::SendWriter;

/// Returns false if there is no such member, or if a send to it would be empty for certain.
pub fn may_have_news(
    id: MemberId,
    members: &mut Members,
    views: &Views,
    (npcs, terrain): (&Npcs, &Terrain),
) -> bool {
    members.get_mut(id).is_some_and(|member| {
        !views.is_sent(id)
            || member.client == ClientState::Arriving
            || member.known_map.is_behind(terrain)
            || member.reports.has_correction()
            || !member.character.outgoing.is_empty()
            || !member.known_npcs.confirm_current(npcs, views.position(id), views.range())
    })
}

/// Writes a member's correction, and what it lacks of the players and NPCs in its view.
pub fn write_view(
    id: MemberId,
    members: &mut Members,
    views: &mut Views,
    npcs: &mut Npcs,
    writer: &mut SendWriter<'_>,
) {
    if let Some(reason) = members[id].reports.take_correction() {
        let pose = members[id].motion().pose();
        writer.message(Body::Correction(wire::Correction {
            reason: reason.into(),
            position: Some(pose.position.into()),
            facing: pose.facing.degrees(),
        }));
    }
    let has_players = views.is_sent(id) || write_players(id, members, views, writer);
    let member = &mut members[id];
    let has_npcs = member.known_npcs.write(npcs, views.position(id), views.range(), writer);
    writer.end_run();
    if has_players && has_npcs && member.client == ClientState::Arriving {
        member.client = ClientState::Playing;
        writer.message(Body::Arrived(wire::Arrived {}));
    }
}

/// Returns false if some player in view has yet to appear.
fn write_players(
    id: MemberId,
    members: &Members,
    views: &mut Views,
    writer: &mut SendWriter<'_>,
) -> bool {
    let (view, mut all_updated, mut all_appeared) = (views.view_mut(id), true, true);
    // Leaves go first, because a newcomer may have the entity of someone who has gone.
    for leave in view.leaves.drain(..) {
        writer.message(Body::Leave(leave));
    }
    let has_changed = |entry: &ViewEntry| {
        entry
            .baseline
            .is_none_or(|known| known.is_behind(members.cached_move(entry.other).versions))
    };
    for entry in filter_branchless(&mut view.entries, has_changed) {
        if let Some(baseline) = &mut entry.baseline
            && writer.cached_move(members.cached_move(entry.other), baseline)
        {
            continue;
        }
        let (character, motion) = (&members[entry.other].character, members[entry.other].motion());
        if !writer.has_room(entry.baseline, motion) {
            all_updated = false;
            all_appeared &= entry.baseline.is_some();
            continue;
        }
        let (entity, profile) = (entry.other.0, character.profile.shown());
        entry.baseline = Some(match entry.baseline {
            Some(baseline) => writer.changes(entity, motion, profile, baseline),
            None => {
                let (id, entered) = (character.player.0, entry.entered);
                let who = wire::Appear { id, entered, ..Default::default() };
                writer.appear(entity, motion, profile, who)
            }
        });
    }
    if all_updated {
        views.mark_sent(id);
    }
    all_appeared
}

/// Like `filter`, but it tests 64 items at a time with no branch. The processor cannot predict who
/// has moved, and each wrong guess would also keep it from fetching the next cached moves.
fn filter_branchless<T>(
    items: &mut [T],
    test: impl Fn(&T) -> bool,
) -> impl Iterator<Item = &mut T> {
    items.chunks_mut(u64::BITS as usize).flat_map(move |chunk| {
        let mut bits = chunk.iter().rfold(0_u64, |bits, item| bits << 1 | u64::from(test(item)));
        let mut rest = chunk.iter_mut();
        std::iter::from_fn(move || {
            let skipped = bits.trailing_zeros();
            bits = bits.checked_shr(skipped + 1).unwrap_or(0);
            rest.nth(skipped as usize)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_branchless_filter_picks_what_a_plain_one_does() {
        for every in [1, 2, 63, 64, 500] {
            let (mut items, test) = (Vec::from_iter(1..=200), |item: &i32| item % every == 0);
            let picked = filter_branchless(&mut items, test).map(|item| *item);
            assert!(picked.eq((1..=200).filter(test)));
        }
    }
}
