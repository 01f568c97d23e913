//! The databases of release 0.1.0, once they are migrated.

use std::path::Path;

use super::postgres::Postgres;
use super::*;
use crate::store::rooms;

const RELEASE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/0.1.0");

#[test]
fn a_data_folder_keeps_its_results_and_keys_and_takes_newcomers() {
    let folder = tempfile::tempdir().unwrap();
    let database = Path::new(RELEASE).join("data/tickshard.db");
    std::fs::copy(database, folder.path().join("tickshard.db")).unwrap();
    check(&open_in(folder, None), "data.json");
}

#[test]
fn a_clusters_database_keeps_its_results_and_keys_and_takes_newcomers() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.load(&std::fs::read_to_string(Path::new(RELEASE).join("cluster.sql")).unwrap());
    check(&open(Some(&postgres.url())), "cluster.json");
}

/// The file `recorded` has what that release's API answered.
fn check(store: &TestStore, recorded: &str) {
    let recorded = std::fs::read(Path::new(RELEASE).join(recorded)).unwrap();
    let recorded: Value = serde_json::from_slice(&recorded).unwrap();
    let answers = recorded["answers"].as_object().unwrap().values();
    let ended = Vec::from_iter(answers.filter(|answer| answer["result"].is_object()));
    assert_eq!(ended.len(), 3);
    for old in ended {
        let mut now = read_room(store, old["id"].as_str().unwrap().parse().unwrap());
        let seats = now["seats"].as_array_mut().unwrap().iter_mut();
        let presence: Value =
            seats.filter_map(|seat| seat.as_object_mut()?.remove("presence")).collect();
        assert_eq!((&now, presence), (old, each(&old["result"]["seats"], "presence")));
    }

    let room = rooms::with_key(store, "cancelled").unwrap().unwrap();
    let seats = vec![Occupant { zone: ZoneId(1), ..occupant(1) }];
    let same = RoomRequest { room_type: "lockstep".into(), seats, ..Default::default() };
    let with_data = RoomRequest { data: "1".into(), ..same.clone() };
    let other_player = RoomRequest { seats: vec![occupant(2)], ..same.clone() };
    let is_repeat = |request| rooms::was_asked_by(store, &room, &request).unwrap();
    assert_eq!([same, with_data, other_player].map(is_repeat), [true, false, false]);

    let open: u64 = recorded["open"].as_str().unwrap().parse().unwrap();
    assert_eq!(read_room(store, open)["seats"][0]["presence"], "joining");
    let writes = [
        newcomer(open, 0, 0, 2, Some(1)),
        result(open, EndReason::Finished),
        Write::End(RoomId(open)),
    ];
    commit(store, NOW, writes).unwrap();
    assert_eq!(each(&read_room(store, open)["result"]["former_seats"], "player"), json!(["1"]));
}
