use super::*;
use crate::world::command::RoomRequest;

const CALL: Waiter = Waiter::Call(CallId(1));
const NEW_ROOM: Waiter = Waiter::NewRoom(RoomId(7));

fn at(seconds: u64) -> Time {
    Time::ZERO + Duration::from_secs(seconds)
}

/// A journal that has a new room and a room's end under way.
fn journal() -> Journal {
    let mut journal = Journal::new(Vec::new());
    let request = RoomRequest {
        key: None,
        room_type: "duel".into(),
        version: None,
        seats: vec![],
        ..Default::default()
    };
    journal.push_for(
        Duration::ZERO,
        Write::Room(RoomId(7), request.into(), vec![], tickshard_proto::Secret([7; 32])),
        NEW_ROOM,
    );
    journal.push_for(Duration::ZERO, Write::End(RoomId(6)), CALL);
    assert_eq!(poll(&mut journal, 0, Mode::Serving), Some(2));
    journal
}

/// The size of the next batch.
fn poll(journal: &mut Journal, seconds: u64, mode: Mode) -> Option<usize> {
    journal.poll_batch(at(seconds), Duration::ZERO, mode).map(|batch| batch.len())
}

fn fail(journal: &mut Journal, kind: StoreErrorKind) -> Vec<(Waiter, Outcome)> {
    journal.handle_commit(at(0), Err(StoreError::new(kind, "no")));
    std::iter::from_fn(|| journal.poll_outcome()).collect()
}

#[test]
fn what_comes_while_a_batch_is_under_way_waits_for_the_next() {
    let mut journal = journal();
    journal.push(Duration::ZERO, Write::End(RoomId(5)));
    assert_eq!(poll(&mut journal, 1, Mode::Serving), None);

    let outcomes = vec![Outcome::Duplicate(RoomId(3)), Outcome::Stored];
    let receipt = Receipt {
        accounts: Default::default(),
        outcomes,
        is_short_of_space: false,
        bars: BTreeMap::new(),
        changes: MatchChanges::default(),
    };
    journal.handle_commit(at(1), Ok(receipt));
    assert_eq!(journal.poll_outcome(), Some((NEW_ROOM, Outcome::Duplicate(RoomId(3)))));
    assert_eq!(journal.poll_outcome(), Some((CALL, Outcome::Stored)));
    assert_eq!(poll(&mut journal, 1, Mode::Serving), Some(1));
}

#[test]
fn a_failure_drops_a_new_room_and_tries_the_rest_again() {
    let mut journal = journal();
    let told = fail(&mut journal, StoreErrorKind::DiskFull);
    assert!(matches!(told[..], [(NEW_ROOM, Outcome::Failed(_)), (CALL, Outcome::Failed(_))]));
    assert_eq!(journal.stats().health, Health::Failing(StoreErrorKind::DiskFull));

    assert_eq!(poll(&mut journal, 0, Mode::Serving), None);
    assert_eq!(poll(&mut journal, 1, Mode::Serving), Some(1));
    assert_eq!(fail(&mut journal, StoreErrorKind::DiskFull), [], "a waiter hears once");
}

#[test]
fn a_batch_in_doubt_is_never_reported_as_failed() {
    let mut journal = journal();
    assert_eq!(fail(&mut journal, StoreErrorKind::InDoubt), []);
    assert_eq!(poll(&mut journal, 1, Mode::Serving), Some(2));
    assert_eq!(fail(&mut journal, StoreErrorKind::InDoubt), []);

    assert_eq!(poll(&mut journal, 2, Mode::LeaseLost { have_rooms_ended: true }), Some(2));
    let told = fail(&mut journal, StoreErrorKind::InDoubt);
    assert!(matches!(told[..], [(NEW_ROOM, Outcome::InDoubt(_)), (CALL, Outcome::InDoubt(_))]));
    assert!(journal.is_empty());
}
