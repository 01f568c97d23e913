//! Rooms play on under load while their server is killed or taken over. `KILLS=100` runs more rounds.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::served::{ENDLESS_ROOMS, Served, tickshard, wait_for};

/// `load` checks the frames and the inputs, and this verifies the replays.
fn play_through(workload: &str, interrupt: impl Fn(Served, &str) -> Served) {
    let rounds: u32 = std::env::var("KILLS").map_or(4, |kills| kills.parse().unwrap());
    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, ENDLESS_ROOMS).unwrap();
    let flags = format!("--shards 2 --config {}", config.path().display());
    let (mut server, mut random) = (Served::start(&flags), fastrand::Rng::with_seed(1));
    let (Served { listen, .. }, admin, seconds) = (&server, server.admin, 8 + rounds * 3 / 2);
    let args =
        format!("--players 40 --loss 5 --seconds {seconds} --connect {listen} --admin {admin}");
    let bots = tickshard(&format!("load {workload} {args} --json")).stdout(Stdio::piped()).spawn();
    let rooms = wait_for("the rooms to run", || {
        let (_, page) = server.json("GET", "/v1/rooms?state=running", "");
        page["rooms"].as_array().filter(|rooms| rooms.len() == 4).cloned()
    });
    // The bots call the API as they begin and end, and it has to be there then.
    let (last_chance, mut done) = (Instant::now() + Duration::from_secs((seconds - 3).into()), 0);
    std::thread::sleep(Duration::from_secs(3));
    while done < rounds && Instant::now() < last_chance {
        (server, done) = (interrupt(server, &flags), done + 1);
        std::thread::sleep(Duration::from_millis(random.u64(..1500)));
    }

    let output = bots.unwrap().wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    println!("{workload}, interrupted {done} times: {report}");
    assert!(output.status.success() && done > 0 && report["rooms_finished"] == 4, "{report}");
    assert!(report["seconds"].as_f64().unwrap() >= seconds.into(), "the rooms ended early");
    for id in rooms.iter().map(|room| room["id"].as_str().unwrap()) {
        let file = server.folder.path().join(format!("replays/{id}.replay"));
        let replay = wait_for("the whole replay", || {
            let output = tickshard("replay --json").arg(&file).output().unwrap();
            output
                .status
                .success()
                .then(|| serde_json::from_slice::<Value>(&output.stdout).unwrap())
        });
        assert_eq!(replay["frames"], server.room(id)["result"]["frames"]);
    }
    assert_eq!(server.events("&type=room.ended").len(), 4);
}

fn kill(server: Served, flags: &str) -> Served {
    let mut command = server.same_place(flags);
    server.crash_and_run(&mut command)
}

#[test]
fn battles_outlive_kills() {
    play_through("lockstep", kill);
}

#[test]
fn arenas_outlive_kills() {
    play_through("arena", kill);
}

#[test]
fn battles_outlive_take_overs() {
    play_through("lockstep", Served::take_over);
}

#[test]
fn walkers_keep_their_views_through_a_take_over() {
    let server = Served::start("--shards 1");
    let args = format!("--connect {} --admin {}", server.listen, server.admin);
    let mut bots = tickshard(&format!("load scene --players 10 --seconds 8 {args} --json"));
    let bots = bots.stdout(Stdio::piped()).spawn().unwrap();
    wait_for("the bots", || (server.metric("tickshard_players") == 10.0).then_some(()));
    std::thread::sleep(Duration::from_secs(3));
    let _server = server.take_over("--shards 1");
    let output = bots.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.success() && report["players_redirected"] == 10, "{report}");
}

#[test]
fn searchers_hear_of_each_match_once_through_take_overs() {
    let mut server = Served::start("--shards 1");
    let args = format!("--connect {} --admin {}", server.listen, server.admin);
    let workload = "load queue --players 21 --seconds 10 --drop-every 1 --drop-for 0.5";
    let bots = tickshard(&format!("{workload} {args} --json")).stdout(Stdio::piped()).spawn();
    for matched in [10, 30] {
        wait_for("matches", || server.events("&type=entry.matched").get(matched).map(drop));
        server = server.take_over("--shards 1");
    }
    let output = bots.unwrap().wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn a_start_waits_for_the_last_process_to_die() {
    let mut server = Served::start("--shards 1");
    server.child.kill().unwrap();
    server.child.wait().unwrap();
    let dying = std::fs::File::open(server.folder.path()).unwrap();
    dying.lock().unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(500));
        drop(dying);
    });
    assert_eq!(kill(server, "--shards 2").json("GET", "/v1/rooms", "").0, 200);
}
