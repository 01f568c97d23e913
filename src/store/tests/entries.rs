use tickshard_proto::EntryId;
use tickshard_proto::wire::Refusal;

use super::*;
use crate::store::cluster::matchmaker;
use crate::store::{entries, matchmaking};
use crate::world::MatchRead;
use crate::world::command::{Entrant, Entry, EntryState, Goal};
use Outcome::{Stored, Taken};

on_both_engines!(an_entry_ends_once_and_gets_one_room, ended_entries_are_removed_with_the_events);

fn entry(id: u64, player: u64) -> Write {
    let players = vec![Entrant { identity: who(player), account: None, data: String::new() }];
    let (goal, values) = (Goal::Queue("duel".into()), [("mode".into(), "'\0é".into())].into());
    Write::Entry(
        Entry {
            id: EntryId(id),
            goal,
            values,
            players,
            rating: None,
            request: None,
            created_at: 0,
        }
        .into(),
    )
}

fn cancel(id: u64) -> Write {
    Write::EntryState(EntryId(id), EntryState::Cancelled(Refusal::default()).into())
}

fn room_for(id: u64, entries: &[u64]) -> Write {
    let Write::Room(id, mut request, tokens, secret) = room(id, None) else { unreachable!() };
    request.entries = entries.iter().copied().map(EntryId).collect();
    Write::Room(id, request, tokens, secret)
}

fn an_entry_ends_once_and_gets_one_room(store: &TestStore) {
    let seating = EntryState::Seating { room: RoomId(9), side: 0, seated: Vec::new() };
    commit(
        store,
        NOW,
        (1..=4)
            .map(|id| entry(id, id))
            .chain([cancel(1), Write::EntryState(EntryId(4), seating.into())]),
    )
    .unwrap();
    let writes = [
        room_for(1, &[1, 2]),
        room_for(2, &[2, 4]),
        room_for(3, &[2, 3]),
        room_for(4, &[3]),
        cancel(2),
        cancel(1),
    ];
    assert_eq!(commit(store, NOW, writes).unwrap(), [Taken, Taken, Stored, Taken, Taken, Stored]);
    assert_eq!(
        each(&all_events(store), "type"),
        json!(["entry.cancelled", "entry.matched", "entry.matched"])
    );

    commit(store, NOW, [entry(5, 1)]).unwrap();
    let open =
        matchmaking::read(store, &MatchRead::OpenEntries { after: EntryId(0) }).unwrap().open;
    let latest = matchmaking::read(store, &MatchRead::EntriesOf(vec![who(1), who(2), who(7)]))
        .unwrap()
        .latest;
    assert_eq!(
        Vec::from_iter(open.iter().chain(latest.values()).map(|stored| stored.entry.id.0)),
        [4, 5, 5, 2]
    );
    assert_eq!(latest[&who(2)].state, EntryState::Matched { room: RoomId(3), code: None });
}

fn ended_entries_are_removed_with_the_events(store: &TestStore) {
    store.cluster().map(|pg| matchmaker::claim(pg).unwrap());
    commit(store, NOW, [entry(1, 1), entry(2, 2), cancel(1)]).unwrap();
    let kept = || [1, 2].map(|id| entries::get(store, EntryId(id)).unwrap().is_some());
    commit(store, NOW + 6 * DAY, []).unwrap();
    assert_eq!(kept(), [true, true]);
    commit(store, NOW + 8 * DAY, []).unwrap();
    assert_eq!(kept(), [false, true]);
    assert_eq!(
        store.read(|db| db.one::<u64>("SELECT count(*) FROM entry_players", &[])).unwrap(),
        1
    );
}
