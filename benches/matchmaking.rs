//! How fast and how well the matchmaker matches: `cargo bench --bench matchmaking`. An argument of
//! `rate`, `gap` or `server` runs only that part.

mod served;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};
use tickshard::Config;
use tickshard::sim::BareMatchmaker;

use served::{Served, plain_scene, tickshard, wait_for};

const WAITING: u64 = 100_000;
/// Entries whose ratings are this far apart do not meet in the time that is measured.
const APART: f64 = 10_000.0;

fn queue(keys: &str) -> String {
    format!(
        "[rooms.lockstep]\n[queues.q]\nroom = 'lockstep'\nrating = 'mmr'\nmax_entries = 2_000_000\n{keys}"
    )
}

fn matchmaker(keys: &str) -> BareMatchmaker {
    BareMatchmaker::new(&Config::from_toml(&queue(keys)).unwrap())
}

/// A mean of 1500 and a deviation of 200.
fn rating(random: &mut Rng) -> f64 {
    (300.0 + 200.0 * (0..12).map(|_| random.f64()).sum::<f64>()).round()
}

/// The seconds in which so many entries, which all come at once, are taken in and matched, and how
/// many players that was. A side of five has teams too.
fn match_all(side_size: u64, entries: u64) -> (f64, usize) {
    let (mut matchmaker, mut random) =
        (matchmaker(&format!("side_size = {side_size}")), Rng::with_seed(1));
    let began = Instant::now();
    for entry in 0..entries {
        let size = [1, 1, 1, 1, 1, 1, 2, 2, 3, 5][random.usize(..10)].min(side_size);
        let rating = rating(&mut random);
        matchmaker.enter("q", (0..size).map(|nth| (entry * 10 + nth, rating)));
    }
    let players = matchmaker.advance(Duration::ZERO).iter().map(Vec::len).sum();
    (began.elapsed().as_secs_f64(), players)
}

fn rate() {
    for side_size in [1, 5] {
        let best = |entries| {
            (0..5)
                .map(|_| match_all(side_size, entries))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .unwrap()
        };
        let ((few, _), (many, players)) = (best(WAITING / 10), best(WAITING));
        println!(
            "{side_size} against {side_size}: {:.0} players a second; {WAITING} entries take {:.1} times as long as a tenth of them",
            players as f64 / many,
            many / few,
        );
    }
}

/// Sorting and pairing neighbours gives the least sum of gaps, for a matcher that knows who will come.
fn gap() {
    for keys in ["", "rating_window = 0"] {
        for per_s in [1.0, 10.0, 100.0] {
            let (mut matchmaker, mut random) = (matchmaker(keys), Rng::with_seed(1));
            let (step, mut entries) = (Duration::from_millis(1), Vec::new());
            let (mut matched, mut gaps, mut waits) = (Vec::new(), 0.0, 0.0);
            for millis in 0..(2_000_000.0 / per_s) as u64 {
                if random.f64() < per_s / 1000.0 {
                    entries.push((rating(&mut random), millis));
                    matchmaker
                        .enter("q", [(entries.len() as u64 - 1, entries[entries.len() - 1].0)]);
                }
                for seats in matchmaker.advance(step) {
                    let [a, b] = [0, 1].map(|seat| entries[seats[seat].player.0 as usize]);
                    gaps += (a.0 - b.0).abs();
                    waits += (2 * millis - a.1 - b.1) as f64 / 1000.0;
                    matched.extend([a.0, b.0]);
                }
            }
            matched.sort_by(f64::total_cmp);
            let (best, pairs): (f64, _) =
                (matched.chunks(2).map(|pair| pair[1] - pair[0]).sum(), matched.len() as f64 / 2.0);
            println!(
                "{per_s} entries a second, with `{keys}`: a mean gap of {:.1} after {:.2} s; the best pairing has {:.1}",
                gaps / pairs,
                waits / pairs / 2.0,
                best / pairs,
            );
        }
    }
}

/// A connection to the API that stays open.
struct Backend(BufReader<TcpStream>);

impl Backend {
    fn connect(server: &Served) -> Self {
        Self(BufReader::new(TcpStream::connect(server.admin).unwrap()))
    }

    fn call(&mut self, method: &str, path: &str, body: &str) -> Value {
        let head = format!(
            "{method} /v1/{path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}",
            body.len()
        );
        self.0.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let lines = self.0.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let length =
            lines.filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).last();
        serde_json::from_reader(self.0.by_ref().take(length.unwrap())).unwrap()
    }

    fn enter(&mut self, player: u64, rating: f64) -> Value {
        let body =
            json!({ "players": [{ "player": player.to_string(), "attrs": { "mmr": rating } }] });
        let entry = self.call("POST", "queues/q/entries", &body.to_string());
        assert!(entry["id"].is_string(), "{entry}");
        entry
    }
}

/// One shard has 500 players in a scene and 300 in rooms. Each of the entries that wait widens its
/// window every second. A partner for one of them comes every 20 ms.
fn server(waiting: u64) {
    let config = plain_scene(&format!("capacity = 1000\n{}", queue("timeout_s = 900")));
    let server = Served::start(&format!("--shards 1 --config {}", config.path().display()));
    std::thread::scope(|scope| {
        for first in 0..50 {
            let mut backend = Backend::connect(&server);
            let players = (first..waiting).step_by(50);
            scope.spawn(move || {
                players.for_each(|player| _ = backend.enter(player, player as f64 * APART - 5e8))
            });
        }
    });
    let bots = ["scene --players 500", "lockstep --players 300"].map(|workload| {
        let target = format!("--connect {} --admin {}", server.listen, server.admin);
        tickshard(&format!("load {workload} --seconds 40 {target}"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    });
    wait_for("the bots", || {
        (server.metric("tickshard_players{") + server.metric("tickshard_seats{") == 800.0)
            .then_some(())
    });
    std::thread::sleep(Duration::from_secs(2));

    let (mut backend, late) = (Backend::connect(&server), server.late_ticks());
    let (cpu, began) = (server.cpu_seconds("world"), Instant::now());
    let mut times = Vec::from_iter((0..1000).map(|probe| {
        std::thread::sleep(
            (began + Duration::from_millis(20 * probe)).saturating_duration_since(Instant::now()),
        );
        let (asked, partner) = (Instant::now(), probe * waiting / 1000);
        let mut entry = backend.enter(WAITING + probe, partner as f64 * APART - 5e8);
        while entry["state"] == "waiting" {
            std::thread::sleep(Duration::from_micros(500));
            entry = backend.call(
                "GET",
                &format!("queues/q/entries/{}", entry["id"].as_str().unwrap()),
                "",
            );
        }
        let time = asked.elapsed();
        backend.call("DELETE", &format!("rooms/{}", entry["room"].as_str().unwrap()), "");
        time
    }));
    times.sort();
    println!(
        "{waiting} waiting: from a request to its room {:.1?} at the median and {:.1?} at p99; ticks at most {} µs late at \
         p99; the world takes {:.0}% of a core, and the process {:.0} MiB",
        times[500],
        times[990],
        server.late_p99_since(&late),
        (server.cpu_seconds("world") - cpu) / began.elapsed().as_secs_f64() * 100.0,
        server.metric("process_resident_memory_bytes") / 1024.0 / 1024.0,
    );
    for mut load in bots {
        load.kill().and_then(|()| load.wait()).ok();
    }
}

fn main() {
    let parts: [(&str, fn()); 3] = [
        ("rate", rate),
        ("gap", gap),
        ("server", || [1000, WAITING].repeat(2).into_iter().for_each(server)),
    ];
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    parts
        .into_iter()
        .filter(|(name, _)| only.as_deref().is_none_or(|only| only == *name))
        .for_each(|(_, run)| run());
}
