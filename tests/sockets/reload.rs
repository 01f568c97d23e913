//! What a reload applies, and what it says takes a restart.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::served::{Certified, Served, tickshard, wait_for};

fn serve(config: &Path) -> Served {
    Served::start(&format!("--shards 1 --config {}", config.display()))
}

fn reload(server: &Served, config: &Path, text: &str) -> (u16, String) {
    std::fs::write(config, text).unwrap();
    server.request("POST", "/v1/reload", &[], "")
}

fn needs_restart(keys: &[&str]) -> (u16, String) {
    (200, json!({ "needs_restart": keys }).to_string())
}

#[test]
fn room_types_are_added_changed_and_removed_and_open_rooms_keep_theirs() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[rooms.lockstep]\n[rooms.old]").unwrap();
    let server = serve(config.path());
    let create = |kind: &str| {
        let body = json!({ "type": kind, "seats": [{ "player": "1" }] });
        server.json("POST", "/v1/rooms", &body.to_string()).0
    };
    let watch = |id: &str| server.json("POST", &format!("/v1/rooms/{id}/spectators"), "").0;
    let before = server.create_room().0;

    let types = "[rooms.lockstep]\nspectators = 0\n[rooms.duel]\n[rooms.yard]\nrules = 'arena'";
    assert_eq!(reload(&server, config.path(), types), (204, String::new()));
    assert_eq!(["duel", "yard", "old"].map(create), [201, 201, 400]);
    assert_eq!([watch(&before), watch(&server.create_room().0)], [201, 409]);

    let (status, problem) = reload(&server, config.path(), "[rooms.chess]\nrules = 'chess'");
    assert!(status == 422 && problem.contains("rooms.chess.rules"), "{problem}");
    assert_eq!(["duel", "chess"].map(create), [201, 400]);
}

#[test]
fn the_keys_that_take_a_restart_are_named_in_the_answer_and_the_log() {
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "drain_s = 0\n[limits]\nopen_rooms = 5\nbusy_percent = 90").unwrap();
    let server = serve(config.path());
    let changed = "admin_token = 'hunter2-hunter2-hunter2'\nlimits = { open_rooms = 6, busy_percent = 90 }\n[rooms.duel]";
    // They are named again, since they still differ from what the server runs with.
    for _ in 0..2 {
        let keys = ["admin_token", "drain_s", "limits.open_rooms"];
        assert_eq!(reload(&server, config.path(), changed), needs_restart(&keys));
    }
    let body = json!({ "type": "duel", "seats": [{ "player": "1" }] }).to_string();
    assert_eq!(server.json("POST", "/v1/rooms", &body).0, 201);

    let rewritten = "# The same.\nlimits.busy_percent = 90\nlimits.open_rooms = 5\ndrain_s = 0";
    assert_eq!(reload(&server, config.path(), rewritten).0, 204);

    std::fs::write(&config, format!("{rewritten}\nreplays.keep_days = 1")).unwrap();
    kill_process(Pid::from_child(&server.child), Signal::HUP).unwrap();
    let is_warning = |line: &str| line.contains("restart") && line.contains("replays.keep_days");
    wait_for("the warning", || server.log().lines().any(is_warning).then_some(()));
    assert!(!server.log().contains("hunter2"));
}

#[test]
fn a_certificate_that_is_taken_away_and_a_ticket_key_that_is_replaced_take_a_restart() {
    let certified = Certified::new();
    let config = certified.config();
    let write_key = |key: &str| {
        let pem = format!("-----BEGIN PUBLIC KEY-----\n{key}\n-----END PUBLIC KEY-----\n");
        std::fs::write(config.with_file_name("ticket.pem"), pem).unwrap();
    };
    let (tickets, tls) =
        ("ticket_public_key = 'ticket.pem'", std::fs::read_to_string(&config).unwrap());
    write_key("MCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=");
    std::fs::write(&config, format!("{tickets}\n{tls}")).unwrap();
    let server = serve(&config);

    write_key("MCowBQYDK2VwAyEA11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=");
    assert_eq!(reload(&server, &config, tickets), needs_restart(&["ticket_public_key", "tls"]));
}

#[test]
fn a_reload_restarts_the_webhook_of_a_server_with_no_config_file() {
    let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
    receiver.set_nonblocking(true).unwrap();
    let server = Served::spawn(tickshard("serve --listen 127.0.0.1:0 --shards 1").envs([
        ("TICKSHARD_WEBHOOK_SECRET", "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"),
        ("TICKSHARD_WEBHOOK_URL", &format!("http://{}/", receiver.local_addr().unwrap())),
    ]));
    let answer_gone = |times: usize| {
        let (mut stream, _) = wait_for("a delivery", || receiver.accept().ok());
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream
            .write_all(b"HTTP/1.1 410 Gone\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            .unwrap();
        wait_for("the stop", || {
            (server.log().matches("until a reload").count() == times).then_some(())
        });
    };
    server.json("DELETE", &format!("/v1/rooms/{}", server.create_room().0), "{}");
    answer_gone(1);
    server.request("POST", "/v1/reload", &[], "");
    answer_gone(2);
    kill_process(Pid::from_child(&server.child), Signal::HUP).unwrap();
    answer_gone(3);
}
