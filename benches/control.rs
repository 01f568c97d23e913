//! What the control plane costs a shard that is under load: `cargo bench --bench control`.

mod served;

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use served::{Served, tickshard, wait_for};

const ROOMS: usize = 1000;
const WINDOW: Duration = Duration::from_millis(1200);
const WINDOWS: usize = 40;

struct Bots(Child);

impl Drop for Bots {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// One shard with 1,000 players in its city and 500 in rooms.
fn loaded() -> (Served, [Bots; 2]) {
    let server = Served::start("--shards 1");
    let bots = ["scene --players 1000", "lockstep --players 500"].map(|workload| {
        let mut load = tickshard(&format!(
            "load {workload} --seconds 200 --connect {} --admin {}",
            server.listen, server.admin
        ));
        Bots(load.stdout(Stdio::null()).spawn().unwrap())
    });
    wait_for("the bots", || {
        (server.metric("tickshard_players{") + server.metric("tickshard_seats{") == 1500.0)
            .then_some(())
    });
    std::thread::sleep(Duration::from_secs(3));
    (server, bots)
}

fn create_rooms(callers: usize) {
    let (server, _bots) = loaded();
    let (before, began) = (server.late_ticks(), Instant::now());
    std::thread::scope(|scope| {
        for (caller, url) in
            (0..callers).map(|it| (it, format!("http://{}/v1/rooms", server.admin)))
        {
            scope.spawn(move || {
                let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
                for room in (caller..ROOMS).step_by(callers) {
                    let seats: Value = (0..10)
                        .map(|seat| json!({ "player": (room * 10 + seat).to_string() }))
                        .collect();
                    let body =
                        json!({ "key": room.to_string(), "type": "lockstep", "seats": seats });
                    agent
                        .post(&url)
                        .send(body.to_string())
                        .unwrap()
                        .body_mut()
                        .read_to_vec()
                        .unwrap();
                }
            });
        }
    });
    let took = began.elapsed();
    // The counts are up to 200 ms old.
    std::thread::sleep(Duration::from_millis(200));
    let p99 = server.late_p99_since(&before);
    println!(
        "{ROOMS} rooms from {callers} callers: {took:.2?}, with ticks at most {p99} µs late at p99"
    );
}

/// Windows with and without a scrape, a console on the map and another on a room, in turn.
fn watch() {
    let (server, _bots) = loaded();
    let city = server.json("GET", "/v1/scenes", "").1["scenes"][0]["instance"].take();
    let city = format!("/console/scenes/{}", city.as_str().unwrap());
    let (map, rooms) = (server.json("GET", &city, "").1, server.json("GET", "/v1/rooms", "").1);
    let (player, room) =
        (map["players"][0][0].as_str().unwrap(), rooms["rooms"][0]["id"].as_str().unwrap());
    let once = [
        "/metrics".into(),
        "/console/status?second=0".into(),
        format!("/console/rooms/{room}"),
        format!("/v1/rooms/{room}"),
    ];
    let thrice = [format!("{city}?viewer={player}"), format!("/v1/players/1/{player}")];

    let window = |is_watched: bool| {
        let (before, began) = (server.cpu_seconds("shard-"), Instant::now());
        for third in 1..=3 {
            for path in
                thrice.iter().chain(once.iter().filter(|_| third == 1)).filter(|_| is_watched)
            {
                assert_eq!(server.request("GET", path, &[], "").0, 200, "{path}");
            }
            std::thread::sleep((WINDOW * third / 3).saturating_sub(began.elapsed()));
        }
        (server.cpu_seconds("shard-") - before) / began.elapsed().as_secs_f64()
    };
    let mut ratios: Vec<f64> = (0..WINDOWS).map(|_| window(true) / window(false)).collect();
    ratios.sort_by(f64::total_cmp);
    let [low, median, high] =
        [1, 2, 3].map(|quarter| (ratios[WINDOWS * quarter / 4] - 1.0) * 100.0);
    println!(
        "watching adds {median:+.1}% to the shard's CPU; the quartiles are {low:+.1}% and {high:+.1}%"
    );
}

fn main() {
    [1, 8, 1, 8, 1, 8].into_iter().for_each(create_rooms);
    watch();
}
