//! Shows that each check of matchmaking catches a fault that is injected for it.

use tickshard_client::scene::{EntryState as Told, Event};
use tickshard_proto::wire::Refusal;
use tickshard_proto::{PlayerId, RoomId};

use super::Matchmaking;
use crate::config::Rating;
use crate::world::command::{CommandError, EntryState, Reply, RoomRequest, StoredEntry};

impl Matchmaking {
    fn change_entries(&mut self, change: fn(&mut StoredEntry)) {
        self.sim.store.entries.rows.values_mut().for_each(change);
    }

    fn change_rooms(&mut self, change: fn(&mut RoomRequest)) {
        self.sim.store.requests.values_mut().for_each(change);
    }

    fn change_events(&mut self, keep: fn(&mut Event) -> bool) {
        self.sim.peers.iter_mut().for_each(|peer| peer.events.retain_mut(keep));
    }
}

#[test]
fn faults_of_matchmaking_are_caught() {
    type InjectFault = fn(&mut Matchmaking);
    let faults: [(&str, InjectFault); 17] = [
        ("is in two entries", |run| {
            run.change_entries(|row| row.entry.players[0].identity.player = PlayerId(1))
        }),
        ("and is now", |run| {
            let ended =
                run.ledger.ends.keys().next().and_then(|id| run.sim.store.entries.rows.get_mut(id));
            ended.into_iter().for_each(|row| row.state = EntryState::Expired(Refusal::default()));
        }),
        ("was not free for it", |run| run.change_rooms(|room| room.entries.push(room.entries[0]))),
        ("does not have the players", |run| {
            run.change_rooms(|room| room.seats[0].player = PlayerId(999))
        }),
        ("has split a team", |run| {
            run.change_rooms(|room| {
                (0..).zip(&mut room.seats).for_each(|(index, seat)| seat.side = index % 2)
            })
        }),
        ("values differ", |run| {
            run.change_entries(|row| {
                row.entry.values = [("id".into(), row.entry.id.to_string())].into()
            })
        }),
        ("too far apart", |run| {
            run.change_entries(|row| {
                row.entry.rating = row.entry.rating.map(|_| Rating(row.entry.id.0 as i64))
            })
        }),
        ("the backend was granted a cancel", |run| {
            run.replies.iter_mut().for_each(|(_, reply)| *reply = Ok(Reply::Done(())))
        }),
        ("was granted a cancel, and", |run| {
            run.change_events(|event| !matches!(event, Event::EntryChanged { entry, .. } if entry.state == Told::Cancelled))
        }),
        ("was told to ask again", |run| {
            run.replies
                .iter_mut()
                .for_each(|(_, reply)| *reply = Err(CommandError::MatchmakerMoving))
        }),
        ("the backend got no reply", |run| run.replies.clear()),
        ("with no match", |run| {
            let listings = run.sim.store.listings.values_mut();
            listings
                .flat_map(|listing| &mut listing.occupants)
                .for_each(|seat| seat.player = PlayerId(999));
        }),
        ("and no entry for it", |run| {
            run.change_events(|event| {
                if let Event::Seated { room, .. } = event {
                    *room = RoomId(1);
                }
                true
            })
        }),
        ("was not told of its seat", |run| {
            run.change_events(|event| !matches!(event, Event::Seated { .. }))
        }),
        ("is stranded", |run| run.change_events(|event| !matches!(event, Event::Rooms { .. }))),
        ("and the store has the end", |run| {
            run.change_events(|event| {
                if let Event::EntryChanged { entry, .. } = event {
                    entry.state = Told::Matched;
                }
                true
            })
        }),
        ("and the store has Some", |run| {
            run.change_events(|event| !matches!(event, Event::EntryChanged { entry, .. } if entry.state == Told::Expired))
        }),
    ];
    for (expected, inject_fault) in faults {
        let mut causes = (1..=16)
            .filter_map(|seed| Matchmaking { inject_fault, ..Matchmaking::new(seed) }.run().err());
        assert!(causes.any(|cause| cause.contains(expected)), "no run said {expected:?}");
    }
}
