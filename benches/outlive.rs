//! How long 1,000 players wait through a crash, a take-over and a drain: `cargo bench --bench outlive`.
//!
//! The rooms are five minutes old, or `AGE_S` seconds, and `PLAYERS` changes their number.
//! `ONLY=arena` or `ONLY=drain` runs a part.
//!
//! With `BASELINE` set to another `tickshard` binary, it compares a player's CPU on the two instead.

#[allow(dead_code, reason = "it uses a part")]
#[path = "../tests/cluster/hosts.rs"]
mod hosts;
#[path = "../tests/sockets/listener.rs"]
mod listener;
#[path = "../tests/cluster/postgres.rs"]
mod postgres;
mod served;

use std::process::Command;
use std::time::{Duration, Instant};

use hosts::{Bots, running, serve};
use postgres::Postgres;
use served::{BINARY, ENDLESS_ROOMS, Served};

/// So many players are on the host that takes as many from a drain.
const BYSTANDERS: usize = 200;
const CPU_PLAYERS: usize = 400;
const CPU_SECONDS: u64 = 40;
const CPU_RUNS: usize = 7;

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

fn config() -> String {
    let path = format!("{}/outlive.toml", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, ENDLESS_ROOMS).unwrap();
    path
}

fn args() -> String {
    format!("--shards 1 --config {}", config())
}

/// Lets the rooms age on `host`, and returns their bots.
fn play(workload: &str, players: usize, host: &Served, apis: &[&Served]) -> Bots {
    let age = number("AGE_S", 300) as u64;
    let bots = Bots::start(
        &format!("{workload} --players {players} --seconds {}", age + 20),
        apis.iter().copied(),
    );
    running(host, players / 10);
    std::thread::sleep(Duration::from_secs(age));
    bots
}

fn report(what: &str, bots: Bots) {
    let (passed, report) = bots.finish();
    let (pauses, finished) = (&report["longest_pause_ms"], &report["rooms_finished"]);
    println!("{what}: each player's longest pause in ms: {pauses}; {finished} rooms finished");
    if !passed {
        println!("  its checks failed: {report}");
    }
}

/// The pause includes the death of the old process.
fn crash(workload: &str, players: usize) {
    let server = Served::start(&args());
    let (bots, mut command) =
        (play(workload, players, &server, &[&server]), server.same_place(&args()));
    let _server = server.crash_and_run(&mut command);
    report(&format!("{workload}, crash"), bots);
}

fn take_over(workload: &str, players: usize) {
    let server = Served::start(&args());
    let (bots, began) = (play(workload, players, &server, &[&server]), Instant::now());
    let _server = server.take_over(&args());
    report(&format!("{workload}, take-over in {:.1?}", began.elapsed()), bots);
}

/// Two hosts, of which the first has all rooms, and those rooms' bots.
fn play_on_first_host(workload: &str, players: usize, postgres: &Postgres) -> ([Served; 2], Bots) {
    let [first, mut other] = hosts::start(|_| {
        let mut command = serve(&postgres.url());
        command.arg("--config").arg(config());
        command
    });
    // The other host is there only from when all rooms have been placed.
    let mut command = other.same_place(&args());
    other.terminate();
    // One of the bots could otherwise be given its port.
    let reserved = std::net::UdpSocket::bind(other.listen).unwrap();
    first.hears_of(1);
    let bots = play(workload, players, &first, &[&first, &other]);
    drop(reserved);
    let other = other.crash_and_run(command.env("TICKSHARD_STORE", postgres.url()));
    first.hears_of(2);
    ([first, other], bots)
}

fn drain(workload: &str, players: usize) {
    let Some(postgres) = Postgres::start() else { return };
    let ([mut first, _other], bots) = play_on_first_host(workload, players, &postgres);
    let began = Instant::now();
    first.terminate();
    report(&format!("{workload}, drain in {:.1?}", began.elapsed()), bots);
}

/// What a drain does to the players in a scene of the host that rebuilds its rooms. The load leaves the
/// machine CPU to spare, so that a late tick is the rebuild's doing.
fn bystanders(workload: &str, _: usize) {
    let Some(postgres) = Postgres::start() else { return };
    let ([mut first, other], bots) = play_on_first_host(workload, BYSTANDERS, &postgres);
    let zone = (1..).find(|&zone| other.serves(&other.log_in(zone, 1).0)).unwrap();
    let walkers = format!("scene --players {BYSTANDERS} --seconds 14 --zone {zone}");
    let walkers = Bots::start(&walkers, [&other]);
    let late_p99_during = |phase: &mut dyn FnMut()| {
        let before = other.late_ticks();
        phase();
        other.late_p99_since(&before)
    };
    let rest = &mut || std::thread::sleep(Duration::from_secs(4));
    rest();
    let [before, during, after] = [
        late_p99_during(rest),
        late_p99_during(&mut || _ = first.terminate()),
        late_p99_during(rest),
    ];
    println!(
        "{workload}, bystanders: 99% of ticks are at most {before} us late before a drain, \
         {during} during it, and {after} after it"
    );
    walkers.pass();
    report("  the players who have moved", bots);
}

/// This build's CPU over the baseline's. Both serve their own bots at once, on the same core.
fn cpu_ratio(workload: &str, baseline: &str, is_first: bool) -> f64 {
    let mut binaries = [BINARY, baseline];
    binaries.rotate_left(usize::from(!is_first));
    let started = binaries.map(|binary| {
        let mut command = Command::new("taskset");
        command.args(["-c", "0", binary, "serve", "--listen", "127.0.0.1:0"]);
        let server = Served::spawn(command.args(args().split(' ')));
        let load = format!("{workload} --players {CPU_PLAYERS} --seconds {}", CPU_SECONDS + 8);
        let bots = Bots::start(&load, [&server]);
        running(&server, CPU_PLAYERS / 10);
        (server, bots)
    });
    let cpu = || started.each_ref().map(|(server, _)| server.cpu_seconds(""));
    let before = cpu();
    std::thread::sleep(Duration::from_secs(CPU_SECONDS));
    let after = cpu();
    started.into_iter().for_each(|(_server, bots)| _ = bots.pass());
    let used = |index: usize| after[index] - before[index];
    used(usize::from(!is_first)) / used(usize::from(is_first))
}

fn compare_cpu(workload: &str, baseline: &str) {
    let ratios = (0..CPU_RUNS).map(|run| cpu_ratio(workload, baseline, run % 2 == 0));
    let [least, median, most] = served::spread(ratios, |ratio| ratio);
    println!("{workload}: {median:.3} times the baseline's CPU ({least:.3} to {most:.3})");
}

fn main() {
    let only = std::env::var("ONLY").unwrap_or_default();
    let workloads = ["lockstep", "arena"];
    if let Ok(baseline) = std::env::var("BASELINE") {
        served::leave_first_core();
        let chosen = workloads.into_iter().filter(|workload| workload.contains(&only));
        return chosen.for_each(|workload| compare_cpu(workload, &baseline));
    }
    for workload in workloads {
        for (name, run) in [
            ("crash", crash as fn(&str, usize)),
            ("take-over", take_over),
            ("drain", drain),
            ("bystanders", bystanders),
        ] {
            if format!("{workload} {name}").contains(&only) {
                run(workload, number("PLAYERS", 1000));
            }
        }
    }
}
