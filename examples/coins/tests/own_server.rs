//! The guide's steps: the studio's own binary serves its game, and runs the replay again.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn two_runners_play_a_match_whose_replay_comes_to_the_same_result() {
    let data = tempfile::tempdir().unwrap();
    let coins = |args: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_coins"));
        command.args(args.split(' ')).env_clear().current_dir(&data);
        command
    };
    let serve = "serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 --shards 1 --ready-file ready";
    let mut server = Server(coins(serve).spawn().unwrap());
    while !data.path().join("ready").exists() {
        assert!(server.0.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    let ready: Value =
        serde_json::from_slice(&std::fs::read(data.path().join("ready")).unwrap()).unwrap();
    let rooms = format!("http://{}/v1/rooms", ready["admin"].as_str().unwrap());
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let request =
        json!({ "type": "coins", "seats": [{ "player": "1" }, { "player": "2", "side": 1 }] });
    let room: Value = serde_json::from_reader(
        agent.post(&rooms).send(request.to_string()).unwrap().into_body().into_reader(),
    )
    .unwrap();

    let run = |seat: usize| {
        let token = room["seats"][seat]["token"].as_str().unwrap();
        Command::new(env!("CARGO_BIN_EXE_runner"))
            .arg(token)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let [first, second] = [0, 1].map(run).map(|runner| runner.wait_with_output().unwrap());
    assert!(
        first.status.success()
            && first.stdout == second.stdout
            && first.stdout.ends_with(b" wins\n")
    );

    let url = format!("{rooms}/{}", room["id"].as_str().unwrap());
    let ended: Value =
        serde_json::from_reader(agent.delete(&url).call().unwrap().into_body().into_reader())
            .unwrap();
    let replay =
        agent.get(format!("{url}/replay")).call().unwrap().body_mut().read_to_vec().unwrap();
    std::fs::write(data.path().join("match.replay"), replay).unwrap();
    let output = coins("replay match.replay --json").output().unwrap();
    let rerun = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["rerun"];
    let result = &ended["result"];
    assert!(output.status.success() && result["verdict"]["agreement"] == "ruled");
    assert_eq!(
        (&rerun["result"], &rerun["matched_until"]),
        (&result["verdict"]["result"], &result["frames"])
    );
}
