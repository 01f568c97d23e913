//! What the commands print: for a reader that has gone, of users' text, and of passwords.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};
use tickshard_client::net::LockstepConnection;

use crate::served::{Served, refusal, tickshard, wait_for};

/// A control sequence introducer, a right-to-left override, and a line separator.
const HOSTILE: &str = "1\u{9b}31m\u{202e}4\u{2028}";

#[track_caller]
fn assert_escaped(text: &str) {
    assert!(!text.contains(['\u{9b}', '\u{202e}', '\u{2028}']), "{text:?}");
    assert!(text.contains("202e"), "{text:?}");
}

fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_reader_that_has_gone_changes_no_commands_exit_code() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("wrong.toml"), "shards = 0").unwrap();
    for (args, code) in [
        ("check", 0),
        ("check --json", 0),
        ("check --config wrong.toml", 1),
        ("ticket", 0),
        ("tune", 0),
        ("--help", 0),
        ("serve --config wrong.toml", 2),
        ("serve --nonsense", 2),
        ("replay absent.replay", 2),
        ("import", 2),
        ("load scene --crowd absent.csv", 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = tickshard(args);
        command.current_dir(&folder).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(code), "{args}");
    }
}

#[test]
fn a_result_that_a_full_disk_cannot_take_is_still_an_error() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = tickshard("check").stdout(Stdio::from(full)).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot print the result"));
}

#[test]
fn a_rooms_version_cannot_steer_the_terminal_that_shows_its_replay() {
    let server = Served::start("--shards 1");
    let body = json!({ "type": "lockstep", "version": HOSTILE, "seats": [{ "player": "1" }] });
    let (_, room) = server.json("POST", "/v1/rooms", &body.to_string());
    let (id, token) = (room["id"].as_str().unwrap(), room["seats"][0]["token"].as_str().unwrap());
    let mut player = LockstepConnection::join(token, HOSTILE).unwrap();
    player.ready(b"").unwrap();
    wait_for("a frame", || {
        player.poll();
        player.next_event();
        player.next_frame()
    });
    server.json("DELETE", &format!("/v1/rooms/{id}"), "");
    let file = server.folder.path().join("downloaded.replay");
    let (_, replay) = server.bytes("GET", &format!("/v1/rooms/{id}/replay"), &[], "");
    std::fs::write(&file, replay).unwrap();

    assert_escaped(&printed(tickshard("replay").arg(&file)));
    let json = printed(tickshard("replay --json").arg(&file));
    assert_escaped(&json);
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["room"]["version"], HOSTILE);
}

#[test]
fn a_designers_text_cannot_steer_the_terminal_that_shows_a_check_or_the_log() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let scene = format!("[[scenes]]\nid = 1\nkind = 'main'\nname = '{HOSTILE}'");
    let wrong = format!("\"{HOSTILE}\\nERROR forged\" = 1");
    for (text, args) in [(&scene, "check"), (&scene, "check --json"), (&wrong, "check")] {
        std::fs::write(&config, text).unwrap();
        assert_escaped(&printed(tickshard(args).arg("--config").arg(config.path())));
    }

    for format in ["json", "text"] {
        std::fs::write(&config, &scene).unwrap();
        let path = config.path().display();
        let server = Served::start(&format!("--shards 1 --log-format {format} --config {path}"));
        std::fs::write(&config, &wrong).unwrap();
        let pid = rustix::process::Pid::from_child(&server.child);
        rustix::process::kill_process(pid, rustix::process::Signal::HUP).unwrap();
        wait_for("the error", || server.log().contains("forged").then_some(()));
        let log = server.stop();
        assert_escaped(&log);
        assert!(!log.contains("\nERROR"), "{log}");
        let is_json = |line: &str| serde_json::from_str::<Value>(line).is_ok();
        assert!(format == "text" || log.lines().all(is_json), "{log}");
    }
}

#[test]
fn log_lines_that_a_stalled_reader_lost_are_counted_once_it_reads_again() {
    let folder = tempfile::tempdir().unwrap();
    // Each column that is not used is a warning, and there are more than the log's queue holds.
    let scenes = format!("id,name,kind{}\n1,city,main", ",owner".repeat(20_000));
    std::fs::write(folder.path().join("scenes.csv"), scenes).unwrap();
    std::fs::write(folder.path().join("game.toml"), "tables.scenes = 'scenes.csv'").unwrap();
    let mut serve = tickshard("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 --shards 1");
    serve.args(["--config=game.toml", "--ready-file=ready", "--stop-with-parent"]);
    let mut server = serve.current_dir(&folder).stderr(Stdio::piped()).spawn().unwrap();
    wait_for("the start", || folder.path().join("ready").exists().then_some(()));

    let (lines, (found, report)) =
        (BufReader::new(server.stderr.take().unwrap()).lines(), mpsc::channel());
    std::thread::spawn(move || {
        found.send(lines.map_while(Result::ok).find(|line| line.contains("log lines were lost")))
    });
    let report = report.recv_timeout(Duration::from_secs(60));
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(report.unwrap().unwrap().contains("dropped="));
}

#[test]
fn a_databases_url_in_the_wrong_place_is_not_echoed() {
    let (folder, url) = (tempfile::tempdir().unwrap(), "postgres://game:hunter2@127.0.0.1:1/game");
    for args in [
        format!("import {url}"),
        format!("serve {url}"),
        url.to_owned(),
        format!("serve --listen={url}"),
        format!("check --config {url}"),
        format!("import --data {url}"),
        format!("replay {url}"),
        format!("import TICKSHARD_STORE={url}"),
        "import pg://game:hunter2@127.0.0.1:1/game".into(),
        "import password=hunter2".into(),
        "serve game:hunter2@localhost/game".into(),
    ] {
        let error = refusal(tickshard(&args).current_dir(&folder));
        assert!(error.contains("--store"), "{args}: {error}");
        assert!(!printed(tickshard(&args).current_dir(&folder)).contains("hunter2"), "{args}");
    }
    for args in [format!("check --store {url}"), format!("check --store={url}")] {
        assert!(!printed(&mut tickshard(&args)).contains("hunter2"), "{args}");
    }
    assert!(tickshard("ticket --attr password=x").output().unwrap().status.success());
}
