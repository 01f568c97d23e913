//! What idle players cost a shard, and how much the world's one thread can pass on: `cargo bench --bench ceilings`.

mod served;

use std::time::{Duration, Instant};

use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Event, Login};

use served::{SECRET, Served, load, plain_scene, tickshard};

const IDLERS: usize = 15_000;
/// Longer than the time between a stream's pings.
const IDLE: Duration = Duration::from_secs(20);

fn poll(players: &mut [SceneConnection]) {
    for player in players {
        player.poll();
        while let Some(event) = player.next_event() {
            match event {
                Event::Placed { .. } => player.ready(),
                Event::Appeared { .. } | Event::Left { .. } | Event::Arrived => {}
                other => panic!("{other:?}"),
            }
        }
    }
}

/// They stand in three lines, with full views.
fn idle_players() {
    let config = plain_scene("capacity = 5000\nspawn_radius = 300");
    let server = Served::spawn(
        tickshard("serve --listen 127.0.0.1:0 --shards 1 --config")
            .arg(config.path())
            .env("TICKSHARD_TICKET_SECRET", SECRET),
    );
    let (empty, mut players) = (server.metric("resident_memory"), Vec::new());
    let ticket = |player| {
        let claims = serde_json::json!({ "sub": format!("{player}"),  "zone": 1, "exp": u32::MAX });
        let key = jsonwebtoken::EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
        jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap()
    };
    while players.len() < IDLERS {
        let first = players.len();
        let connect = |player| {
            SceneConnection::connect(server.listen, Login::ticket(ticket(player))).unwrap()
        };
        players.extend((first..first + 50).map(connect));
        std::thread::sleep(Duration::from_millis(20));
        poll(&mut players[first.saturating_sub(1000)..]);
    }
    let logins = IDLERS as f64 / server.cpu_seconds("world");
    println!("the world takes {logins:.0} logins a second of its own CPU");

    let mut stand = |span| {
        let (before, began) = (server.cpu_seconds(""), Instant::now());
        while began.elapsed() < span {
            poll(&mut players);
            std::thread::sleep(Duration::from_millis(500));
        }
        (server.cpu_seconds("") - before) / began.elapsed().as_secs_f64()
    };
    stand(IDLE / 4);
    let (share, bytes) = (stand(IDLE), server.metric("resident_memory") - empty);
    assert_eq!(server.metric("tickshard_players{"), IDLERS as f64);
    println!(
        "{IDLERS} idle players take {:.1}% of a core, and {:.1} KiB each",
        share * 100.0,
        bytes / 1024.0 / IDLERS as f64
    );
}

fn transfers() {
    let server = Served::start("--shards 2");
    let (report, passed) = load(&format!(
        "transfer --players 2000 --seconds 20 --connect {} --admin {}",
        server.listen, server.admin
    ));
    assert!(passed, "{report}");
    let [world, store] = ["world", "store"]
        .map(|thread| report["transfers"].as_f64().unwrap() / server.cpu_seconds(thread));
    println!(
        "the world takes {world:.0} transfers a second of its own CPU, and the store {store:.0}"
    );
}

fn main() {
    tickshard::harness::raise_descriptor_limit();
    idle_players();
    transfers();
}
