//! Rules that never return. The server runs in the test's own process, since it takes rules of the test's own.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tickshard::rules::scene::{Scene, SceneRules};
use tickshard::rules::{PlayerId, Rules};
use tickshard::{Config, Server};
use tickshard_client::net::SceneConnection;
use tickshard_proto::SeatToken;

use crate::postgres::Postgres;
use crate::served::{finish, guest, playing, verdict, wait_for};

static HANGS: AtomicBool = AtomicBool::new(false);

struct Stuck;

impl SceneRules for Stuck {
    fn entered(&mut self, _: &mut Scene<'_>, _: PlayerId) {
        HANGS.store(true, SeqCst);
        while HANGS.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// Lets the rules go when the test ends, also if it fails.
struct Release;

impl Drop for Release {
    fn drop(&mut self) {
        HANGS.store(false, SeqCst);
    }
}

#[test]
fn a_draining_host_whose_shard_hangs_lets_its_other_rooms_finish_and_then_stops_and_leaves() {
    let Some(postgres) = Postgres::start() else { return };
    let folder = tempfile::tempdir().unwrap();
    let config = format!(
        "listen = '127.0.0.1:0'\nadmin = '127.0.0.1:0'\nshards = 2\ndata = {:?}\nstore.url = '{}'",
        folder.path(),
        postgres.url()
    );
    let rules = Rules::default().scene("city", |_| Stuck);
    let server = Server::start_with(&Config::from_toml(&config).unwrap(), rules).unwrap();
    let _release = Release;
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let url = |path: &str| format!("http://{}{path}", server.admin_address());
    let read = |answer: ureq::http::Response<ureq::Body>| -> Value {
        serde_json::from_reader(answer.into_body().into_reader()).unwrap()
    };
    let room_on = |shard: u64| {
        let request = json!({ "type": "lockstep", "seats": [{ "player": "2" }] }).to_string();
        wait_for("a room on that shard", || {
            let room = read(agent.post(url("/v1/rooms")).send(&request).unwrap());
            let token = room["seats"][0]["token"].as_str().unwrap().to_owned();
            if u64::from(token.parse::<SeatToken>().unwrap().address.shard) == shard {
                return Some(token);
            }
            let id = room["id"].as_str().unwrap();
            agent.delete(url(&format!("/v1/rooms/{id}"))).call().map(|_| None).unwrap()
        })
    };
    let tokens = [0, 1].map(room_on);
    let mut rooms = tokens.map(|token| playing(&token));

    let mut player = SceneConnection::connect(server.listen_address(), guest(1)).unwrap();
    wait_for("the rules to hang", || {
        player.poll();
        HANGS.load(SeqCst).then_some(())
    });
    let scenes = read(agent.get(url("/v1/scenes")).call().unwrap());
    let survivor = &mut rooms[usize::from(scenes["scenes"][0]["shard"] == 0)];
    server.drain();
    // A shard is given up after 10 s.
    let began = Instant::now();
    wait_for("that time to pass", || {
        assert!(verdict(survivor).is_none() && !server.has_drained());
        (began.elapsed() > Duration::from_secs(12)).then_some(())
    });
    assert!(finish(survivor));
    wait_for("the drain", || server.has_drained().then_some(()));
    let error = server.stop().unwrap_err().to_string();
    assert!(error.contains("hangs"), "{error}");
    let left = "SELECT (SELECT count(*) FROM hosts), (SELECT count(*) FROM rooms WHERE state = 'finished'),
                (SELECT count(*) FROM replays JOIN rooms ON id = room WHERE state = 'finished')";
    assert_eq!(postgres.sql(left), "0|1|1");
}
