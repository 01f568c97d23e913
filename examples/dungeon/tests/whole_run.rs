//! One run as a studio would have it: the dungeon's own server, heroes in processes of their own,
//! and a backend that speaks HTTP.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use tickshard::rules::serde_json::{self, Value, json};

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

struct Hero {
    lines: Lines<BufReader<ChildStdout>>,
    _process: Process,
}

impl Hero {
    fn start(seat: &Value) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hero"));
        command.arg(seat["token"].as_str().unwrap()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self {
            lines: BufReader::new(child.stdout.take().unwrap()).lines(),
            _process: Process(child),
        }
    }

    /// Reads on until the hero has said all of these, in any order.
    fn says(&mut self, expected: &[&str]) {
        let mut missing = expected.to_vec();
        while !missing.is_empty() {
            let line =
                self.lines.next().unwrap_or_else(|| panic!("never said {missing:?}")).unwrap();
            missing.retain(|expected| *expected != line);
        }
    }
}

#[test]
fn a_run_survives_a_crashed_client_and_a_quitter_and_pays_out_at_its_time_limit() {
    let data = tempfile::tempdir().unwrap();
    let config = include_str!("../tickshard.toml").replace("= 60", "= 10");
    std::fs::write(data.path().join("dungeon.toml"), config).unwrap();
    let dungeon = |args: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dungeon"));
        command.args(args.split(' ')).env_clear().current_dir(&data);
        command
    };
    let serve = "serve --config dungeon.toml --listen 127.0.0.1:0 --admin 127.0.0.1:0 --shards 1";
    let mut server = Process(dungeon(&format!("{serve} --ready-file ready")).spawn().unwrap());
    while !data.path().join("ready").exists() {
        assert!(server.0.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    let ready: Value =
        serde_json::from_slice(&std::fs::read(data.path().join("ready")).unwrap()).unwrap();
    let api = format!("http://{}/v1", ready["admin"].as_str().unwrap());
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let get = |path: &str| {
        agent.get(format!("{api}{path}")).call().unwrap().body_mut().read_to_vec().unwrap()
    };
    let post = |path: &str, body: Value| -> Value {
        let answer = agent.post(format!("{api}{path}")).send(body.to_string()).unwrap();
        serde_json::from_reader(answer.into_body().into_reader()).unwrap()
    };

    // The second chest is behind a wall, so the run lasts until its time limit.
    let room = post(
        "/rooms",
        json!({
            "type": "dungeon",
            "data": { "map": ["S..c#.c"], "loot": ["ruby"] },
            "seats": [{ "player": "1", "data": { "name": "Ada", "gear": ["axe"] } }],
        }),
    );
    let path = format!("/rooms/{}", room["id"].as_str().unwrap());
    Hero::start(&room["seats"][0]).says(&["Ada is here", "my bag has axe, ruby"]);

    let seat = |request| post(&format!("{path}/seats"), request);
    let mut ben = Hero::start(&seat(json!({ "player": "2", "data": { "name": "Ben" } })));
    ben.says(&["Ada is here", "Ben is here"]);
    let mut ada = Hero::start(&room["seats"][0]);
    ada.says(&["Ada is here", "Ben is here", "my bag has axe, ruby"]);

    drop(ben);
    let gear = json!({ "name": "Cy", "gear": ["bow"] });
    let mut cy = Hero::start(&seat(json!({ "player": "3", "data": gear, "replaces": 1 })));
    cy.says(&["my bag has bow", "escaped"]);
    ada.says(&["Cy is here", "escaped"]);

    let ended: Value = serde_json::from_slice(&get("/events?type=room.ended&wait=30")).unwrap();
    let result = &ended["events"][0]["data"]["result"];
    assert_eq!(
        (&result["reason"], &result["cut_short_by"]),
        (&json!("finished"), &json!("time_limit"))
    );
    assert_eq!(result["data"], json!({ "loot": { "1": ["ruby"] } }));
    let sat = [&result["seats"][0], &result["former_seats"][0], &result["seats"][1]];
    assert_eq!(sat.map(|seat| seat["player"].as_str().unwrap()), ["1", "2", "3"]);

    std::fs::write(data.path().join("run.replay"), get(&format!("{path}/replay"))).unwrap();
    let output = dungeon("replay run.replay --json").output().unwrap();
    let rerun = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["rerun"];
    assert!(output.status.success());
    assert_eq!(
        (&rerun["result"], &rerun["matched_until"]),
        (&result["verdict"]["result"], &result["frames"])
    );
}
