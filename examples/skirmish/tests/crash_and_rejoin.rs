//! Four processes play against a real server. One is killed, and started again.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tickshard::{Config, Server};
use tickshard_client::SeatId;
use tickshard_client::lockstep::Actor;
use tickshard_client::net::LockstepConnection;

struct Process {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
    lines: Vec<String>,
}

impl Process {
    fn start(args: &[&str]) -> Self {
        let mut child = Command::new(env!("CARGO_BIN_EXE_skirmish"))
            .args(args)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            output: BufReader::new(child.stdout.take().unwrap()).lines(),
            child,
            lines: Vec::new(),
        }
    }

    fn read_until(&mut self, text: &str) {
        while !self.lines.last().is_some_and(|line| line.contains(text)) {
            self.lines.push(self.output.next().expect(text).unwrap());
        }
    }

    fn finish(&mut self) -> Vec<String> {
        self.lines.extend(self.output.by_ref().map(Result::unwrap));
        assert!(self.child.wait().unwrap().success());
        self.lines.clone()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn a_killed_player_is_hosted_rejoins_and_all_agree_as_do_a_spectator_and_the_replay() {
    let data = tempfile::tempdir().unwrap();
    let config = format!(
        "listen = '127.0.0.1:0'\nadmin = '127.0.0.1:0'\nshards = 1\ndata = {:?}\n\
         [rooms.quick]\nframe_hz = 120\naway_after_ms = 1000\nspectator_delay_s = 1\ninput_kinds = [1, 2]",
        data.path()
    );
    let server = Server::start(&Config::from_toml(&config).unwrap()).unwrap();
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let url = |path: &str| format!("http://{}/v1/rooms{path}", server.admin_address());
    let read = |answer: Result<ureq::http::Response<ureq::Body>, _>| -> Value {
        serde_json::from_reader(answer.unwrap().into_body().into_reader()).unwrap()
    };
    let seats = [0, 1, 2, 3].map(|seat| json!({ "player": seat.to_string(), "side": seat / 2 }));
    let room = read(
        agent
            .post(url(""))
            .send(json!({ "type": "quick", "version": "1.0", "seats": seats }).to_string()),
    );
    let id = room["id"].as_str().unwrap();
    let play = |seat: usize| Process::start(&[room["seats"][seat]["token"].as_str().unwrap()]);

    let mut players = [0, 1, 2, 3].map(play);
    players[3].read_until("frame 90:");
    players[3].child.kill().unwrap();
    players[2].read_until("seat 2 moves the hero of seat 3");
    players[2].read_until("frame 450:");
    players[3] = play(3);
    let spectator = read(agent.post(url(&format!("/{id}/spectators"))).send(""));
    let mut spectator = Process::start(&[spectator["token"].as_str().unwrap()]);

    let seen = players[0].finish();
    players[1..]
        .iter_mut()
        .chain([&mut spectator])
        .for_each(|other| assert_eq!(other.finish(), seen));
    assert!(seen.last().unwrap().starts_with("Agreed: side 0 has"), "{seen:?}");
    let result = &read(agent.get(url(&format!("/{id}"))).call())["result"];
    assert_eq!(
        (&result["verdict"]["agreement"], &result["desyncs"]),
        (&json!("agreed"), &json!([]))
    );
    assert!(
        result["seats"][3]["report"].is_string()
            && result["seats"][3]["away_ms"].as_u64() > Some(0)
    );

    let file = data.path().join("downloaded.replay");
    let mut download = agent.get(url(&format!("/{id}/replay"))).call().unwrap();
    std::fs::write(&file, download.body_mut().read_to_vec().unwrap()).unwrap();
    assert_eq!(Process::start(&[file.to_str().unwrap(), "--fast"]).finish(), seen);

    let (mut replay, mut moved) = (LockstepConnection::replay(file).unwrap(), [false; 2]);
    replay.next_event();
    for frame in std::iter::from_fn(|| replay.next_frame()) {
        for input in frame.inputs() {
            moved[0] |= (input.actor, input.sender) == (Actor::Seat(SeatId(3)), SeatId(2));
            moved[1] |= matches!(input.actor, Actor::Monster(_));
        }
    }
    assert_eq!(moved, [true; 2], "the hosted hero, and monsters");
}
