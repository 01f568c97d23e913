//! Data folders that are not the server's to use, and a disk that fills up.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::served::{BINARY, Served, finish, playing, refusal, tickshard, verdict, wait_for};

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap_or_default())).collect()
}

fn refused(folder: &Path) -> String {
    refusal(tickshard("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 --data").arg(folder))
}

#[test]
fn a_folder_that_is_in_use_is_refused_and_its_rooms_stay_open() {
    let server = Served::start("");
    let (id, _) = server.create_room();
    assert!(refused(server.folder.path()).contains("another server is using it"));
    assert_eq!(server.room(&id)["state"], "waiting");
}

#[test]
fn a_newer_or_a_foreign_database_is_refused_and_left_as_it_is() {
    let mut server = Served::start("");
    server.create_room();
    server
        .database()
        .execute_batch("PRAGMA user_version = 99; PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    server.create_room();
    server.child.kill().unwrap();
    server.child.wait().unwrap();

    let [foreign, text] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    rusqlite::Connection::open(foreign.path().join("tickshard.db"))
        .unwrap()
        .execute("CREATE TABLE t (x)", [])
        .unwrap();
    std::fs::write(text.path().join("tickshard.db"), "notes").unwrap();
    for (folder, why) in [
        (&server.folder, "a newer tickshard wrote it in format 99"),
        (&foreign, "is not a tickshard database"),
        (&text, "is not a tickshard database"),
    ] {
        let (before, error) = (contents(folder.path()), refused(folder.path()));
        assert!(error.contains(why) && contents(folder.path()) == before, "{error}");
    }
}

#[test]
fn a_folder_of_format_1_is_migrated_and_its_events_go_on() {
    let folder = tempfile::tempdir().unwrap();
    let database = rusqlite::Connection::open(folder.path().join("tickshard.db")).unwrap();
    let rows = "PRAGMA application_id = 0x544b5348; PRAGMA user_version = 1;
                INSERT INTO rooms VALUES (5, 'k', 'lockstep', NULL, 'running', 0, NULL, NULL, '[]', NULL);
                INSERT INTO events VALUES (41, 'player.login', unixepoch() * 1000, '{}')";
    database
        .execute_batch(&[include_str!("../../src/store/sqlite/001.sql"), rows].concat())
        .unwrap();
    drop(database);
    let server = Served::spawn_in(folder, &mut tickshard("serve --listen 127.0.0.1:0"));
    let events = server.events("");
    assert_eq!([&events[0]["id"], &events[1]["data"]["key"]], ["41", "k"]);
    let status = |after| server.json("GET", &format!("/v1/events?after={after}"), "").0;
    assert_eq!([39, 40, 41].map(status), [410, 200, 200]);
    server.create_room();
}

#[test]
fn a_folder_is_its_owners_alone_whether_it_is_new_or_an_earlier_release_made_it() {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0/data");
    for is_new in [true, false] {
        let parent = tempfile::tempdir().unwrap();
        let data = parent.path().join("data");
        let folders = [data.clone(), data.join("replays")];
        if !is_new {
            std::fs::create_dir_all(&folders[1]).unwrap();
            std::fs::copy(released.join("tickshard.db"), data.join("tickshard.db")).unwrap();
            for folder in &folders {
                std::fs::set_permissions(folder, PermissionsExt::from_mode(0o755)).unwrap();
            }
        }
        let _server = Served::spawn(tickshard("serve --listen 127.0.0.1:0 --data").arg(&data));
        let modes = folders.map(|folder| folder.metadata().unwrap().permissions().mode() & 0o777);
        assert_eq!(modes, [0o700; 2]);
    }
}

#[test]
fn a_database_that_was_emptied_or_removed_is_refused_and_left_as_it_is() {
    let mut server = Served::start("");
    finish(&mut playing(&server.create_room().1));
    server.terminate();
    let (folder, file) = (server.folder.path(), server.folder.path().join("tickshard.db"));
    std::fs::remove_file(folder.join("tickshard.db-wal")).ok();
    File::create(&file).unwrap();
    for why in ["tickshard.db is empty", "tickshard.db is missing"] {
        let (before, error) = (contents(folder), refused(folder));
        assert!(error.contains(why) && contents(folder) == before, "{error}");
        std::fs::remove_file(&file).ok();
    }
}

#[test]
fn a_damaged_page_is_logged_and_alerted_and_the_server_is_not_ready() {
    let mut server = Served::start("");
    server.json("DELETE", &format!("/v1/rooms/{}", server.create_room().0), "");
    let database = server.database();
    database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let sql =
        "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'events'";
    let (page, size): (u64, u64) = database.query_row(sql, [], |row| row.try_into()).unwrap();
    drop(database);
    server.terminate();
    let file = File::options().write(true).open(server.folder.path().join("tickshard.db"));
    file.unwrap().write_all_at(&vec![0; size as usize], (page - 1) * size).unwrap();

    let server = server.restart("");
    assert_eq!(server.json("GET", "/v1/events", "").0, 503);
    let (status, problem) = server.request("GET", "/readyz", &[], "");
    assert_eq!((status, server.metric("tickshard_store_damaged")), (503, 1.0), "{problem}");
    wait_for("the log", || server.log().contains("the store is damaged").then_some(()));
}

#[test]
fn a_database_whose_first_start_was_killed_before_its_tables_is_taken() {
    let folder = tempfile::tempdir().unwrap();
    rusqlite::Connection::open(folder.path().join("tickshard.db"))
        .unwrap()
        .execute_batch("PRAGMA journal_mode = WAL")
        .unwrap();
    let server = Served::spawn_in(folder, &mut tickshard("serve --listen 127.0.0.1:0"));
    assert_eq!(server.room(&server.create_room().0)["state"], "waiting");
}

/// A server whose data folder is a file system of 32 MiB, in a mount namespace of its own, and that folder.
/// `before` is a shell command to run in it first.
fn on_a_small_disk(before: &str) -> Option<(Served, PathBuf)> {
    let folder = tempfile::tempdir().unwrap();
    let disk = folder.path().join("disk");
    std::fs::create_dir(&disk).unwrap();
    let mounted = |program: &str| {
        let mut command = Command::new("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            &format!(
                "mount -t tmpfs -o size=32m none \"$0\" && cd \"$0\" && {before} && exec \"$@\""
            ),
        ]);
        command.arg(&disk).arg(program);
        command
    };
    if !mounted("true").status().is_ok_and(|status| status.success()) {
        assert!(std::env::var_os("CI").is_none(), "CI has to be able to make a mount namespace");
        eprintln!("a full disk is not tested here, since this user cannot make a mount namespace");
        return None;
    }
    let server = Served::spawn_in(
        folder,
        mounted(BINARY).args(["serve", "--listen=127.0.0.1:0", "--data"]).arg(&disk),
    );
    let inside = PathBuf::from(format!("/proc/{}/root{}", server.child.id(), disk.display()));
    Some((server, inside))
}

#[test]
fn on_a_full_disk_matches_play_on_replays_are_dropped_with_an_alert_and_results_still_arrive() {
    let Some((server, disk)) = on_a_small_disk(":") else { return };
    let rooms = [(); 3].map(|()| server.create_room());
    let mut players = std::thread::scope(|scope| {
        rooms.each_ref().map(|room| scope.spawn(|| playing(&room.1))).map(|it| it.join().unwrap())
    });
    let mut filler = File::create(disk.join("filler")).unwrap();
    let mut fill = || while filler.write_all(&[0; 4096]).is_ok() {};
    let create = || {
        server.json(
            "POST",
            "/v1/rooms",
            &json!({ "type": "lockstep", "seats": [{ "player": "9" }] }).to_string(),
        )
    };

    fill();
    wait_for("the alert", || {
        players.iter_mut().for_each(|player| assert_eq!(verdict(player), None));
        (server.metric("replay_lost") == 3.0).then_some(())
    });
    // What the replays gave up is taken too, so the first result needs the reserve.
    fill();
    assert!(finish(&mut players[0]));
    wait_for("the result", || (server.room(&rooms[0].0)["state"] == "finished").then_some(()));
    assert!(!disk.join("reserve").exists());
    assert_eq!((create().0, server.metric("short_of_space")), (503, 1.0));

    // And with the reserve taken as well, a result waits in memory.
    fill();
    assert!(!finish(&mut players[1]));
    assert_eq!((server.metric("store_failing"), &create().1["reason"]), (1.0, &json!("store")));
    filler.set_len(0).unwrap();
    wait_for("the result", || (server.room(&rooms[1].0)["state"] == "finished").then_some(()));
    assert!(finish(&mut players[2]));
    wait_for("a new room", || (create().0 == 201).then_some(()));
    wait_for("three results", || (server.events("&type=room.ended").len() == 3).then_some(()));
    assert!(server.log().contains("replay_lost") && disk.join("reserve").exists());
}

#[test]
fn the_oldest_replays_give_way_before_an_open_rooms() {
    let Some((server, disk)) = on_a_small_disk(":") else { return };
    let (old, token) = server.create_room();
    finish(&mut playing(&token));
    let replay = |id: &str| disk.join(format!("replays/{id}.replay"));
    assert!(replay(&old).exists());
    // Of 32 MiB, old replays go below 8 that are free, and new ones below 6.
    let free = rustix::fs::statvfs(&disk).map(|it| it.f_bavail * it.f_frsize).unwrap();
    std::fs::write(disk.join("filler"), vec![0; free as usize - (7 << 20)]).unwrap();
    wait_for("the removal", || (!replay(&old).exists()).then_some(()));
    let (new, token) = server.create_room();
    let _player = playing(&token);
    assert!(replay(&new).exists() && server.metric("replay_lost") == 0.0);
}

#[test]
fn a_server_starts_on_a_full_disk_by_giving_up_its_reserve() {
    let filled = "fallocate -l 2M reserve && fallocate -l 30M filler";
    let Some((server, disk)) = on_a_small_disk(filled) else { return };
    assert!(server.events("").is_empty() && !disk.join("reserve").exists());
}
