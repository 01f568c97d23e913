//! What three hosts ask of their PostgreSQL, and how long a death and a drain take: `cargo bench --bench cluster`.

#[allow(dead_code, reason = "it uses a part")]
#[path = "../tests/cluster/hosts.rs"]
mod hosts;
#[path = "../tests/sockets/listener.rs"]
mod listener;
#[path = "../tests/cluster/postgres.rs"]
mod postgres;
mod served;

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;
use tickshard_client::scene::Event;

use hosts::{Backend, Bots, running, start, until};
use postgres::Postgres;
use served::{Served, wait_for};

/// Milliseconds of CPU, transactions that wrote, kB of WAL, and kB that the database grew by.
type Cost = [f64; 4];

struct Rig {
    hosts: [Served; 3],
    postgres: Postgres,
    /// In a second.
    idle: Cost,
}

impl Rig {
    /// With a webhook for every event.
    fn new() -> Option<Self> {
        let (postgres, backend) = (Postgres::start()?, Backend::start());
        Some(Self {
            hosts: start(|_| backend.serve(&postgres.url())),
            postgres,
            idle: Cost::default(),
        })
    }

    /// Of the server's processes, and of those that have ended.
    fn cpu_ms(&self) -> f64 {
        let server = self.postgres.server.id().to_string();
        let ticks = |entry: std::fs::DirEntry| {
            let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
            let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
            let is_its = fields[1] == server || entry.file_name() == *server;
            is_its.then(|| fields[11..15].iter().map(|it| it.parse::<f64>().unwrap()).sum::<f64>())
        };
        10.0 * std::fs::read_dir("/proc").unwrap().flatten().filter_map(ticks).sum::<f64>()
    }

    /// Prints what `work` costs beyond idling, for each of so many `units`, and returns that.
    fn measure(&self, what: &str, units: f64, work: impl FnOnce()) -> Cost {
        let counts = || {
            let sql = "SELECT txid_current(), (pg_current_wal_lsn() - '0/0') / 1e3, pg_database_size('postgres') / 1e3";
            Vec::from_iter(self.postgres.sql(sql).split('|').map(|it| it.parse::<f64>().unwrap()))
        };
        let (before, cpu, began) = (counts(), self.cpu_ms(), Instant::now());
        work();
        let (seconds, cpu, after) = (began.elapsed().as_secs_f64(), self.cpu_ms() - cpu, counts());
        let spent = [cpu, after[0] - before[0], after[1] - before[1], after[2] - before[2]];
        let cost: Cost = std::array::from_fn(|it| (spent[it] - self.idle[it] * seconds) / units);
        let [cpu, commits, wal, size] = cost;
        println!(
            "{what}: {cpu:.1} ms of CPU, {commits:.1} commits, {wal:.1} kB of WAL, {size:.1} kB stored (in {seconds:.1} s)"
        );
        cost
    }

    fn sum(&self, metric: &str) -> f64 {
        self.hosts.iter().map(|host| host.metric(metric)).sum()
    }

    fn crowd(&self, workload: &str, players: u32, seconds: u32) -> [Bots; 4] {
        let args = |zone| {
            format!("{workload} --players {} --seconds {seconds} --zone {zone}", players / 4)
        };
        let bots = [1, 2, 3, 4].map(|zone| Bots::start(&args(zone), &self.hosts));
        wait_for("the players", || {
            (self.sum("tickshard_players{") == f64::from(players)).then_some(())
        });
        bots
    }
}

fn sleep(seconds: u64) {
    std::thread::sleep(Duration::from_secs(seconds));
}

fn load(mut rig: Rig) {
    sleep(3);
    rig.idle = rig.measure("three idle hosts, a second", 20.0, || sleep(20));
    rig.idle[3] = 0.0;

    let bots = Bots::start("lockstep --players 1000 --seconds 64", &rig.hosts);
    running(&rig.hosts[0], 100);
    sleep(2);
    rig.measure("100 rooms that run, a second", 60.0, || sleep(60));
    rig.measure("their ends and replays", 1.0, || (drop(bots.finish()), sleep(3)).1);
    println!(
        "those replays: {} MB",
        rig.postgres.sql("SELECT round(sum(bytes) / 1e6, 1) FROM replays")
    );

    // One by one, so that few share a transaction.
    rig.measure("1,000 rooms of ten, from creation to replay", 1.0, || {
        std::thread::scope(|scope| {
            for caller in 0..20 {
                let hosts = rig.hosts.iter().cycle().skip(caller).take(3);
                let args = format!("lockstep --players 10 --seconds 0.5 --seed {caller}");
                scope.spawn(move || {
                    (0..50).for_each(|_| drop(Bots::start(&args, hosts.clone()).pass()))
                });
            }
        });
        sleep(1);
    });
    let mean = rig.sum("store_commit_seconds_sum") / rig.sum("store_commit_seconds_count");
    println!("a host's mean commit: {:.2} ms", mean * 1e3);

    // For the vacuum that those rooms bring on.
    sleep(65);
    let mut bots = None;
    rig.measure("1,000 logins", 1.0, || (bots = Some(rig.crowd("scene", 1000, 66)), sleep(1)).1);
    rig.measure("1,000 players who walk, a second", 60.0, || sleep(60));
    rig.measure("1,000 logouts", 1.0, || (drop(bots.map(|all| all.map(Bots::finish))), sleep(1)).1);
    let bots = rig.crowd("transfer", 200, 25);
    sleep(2);
    rig.measure("1,000 transfers, at 200 a second", 4.0, || sleep(20));
    drop(bots.map(Bots::finish));

    let player = rig.hosts[0].log_in(9, 1).0;
    for (what, is_home) in [("the player's own host", true), ("another host", false)] {
        let host = rig.hosts.iter().find(|it| it.serves(&player) == is_home).unwrap();
        let message = || host.call("POST", "/v1/players/9/1/message", json!({ "kind": 1 })).0;
        rig.measure(&format!("1,000 calls in turn to {what}"), 1.0, || {
            (0..1000).for_each(|_| assert_eq!(message(), 204))
        });
    }
}

/// The host of zone 1 is killed or drained under 100 rooms and 1,000 players.
fn lose_a_host(mut rig: Rig, signal: Signal) {
    let _battles = Bots::start("lockstep --players 1000 --seconds 60", &rig.hosts);
    let rooms = running(&rig.hosts[0], 100);
    let _crowd = rig.crowd("scene", 1000, 60);
    sleep(11);
    let mut player = rig.hosts[0].log_in(1, 1).0;
    rig.hosts.sort_by_key(|it| it.serves(&player));
    let [other, _, doomed] = &rig.hosts;
    let lost =
        rooms.iter().filter(|room| doomed.has(room["seats"][0]["token"].as_str().unwrap())).count();
    let began = Instant::now();
    doomed.send(signal);
    if signal == Signal::TERM {
        until(&mut player, |it| matches!(it, Event::Placed { .. }).then_some(()));
        return println!("drained: a player is placed again after {:.0?}", began.elapsed());
    }
    sleep(3);
    let _player = other.log_in(1, 1);
    let login = began.elapsed();
    wait_for("the results", || (other.results().len() == lost).then_some(()));
    println!(
        "killed: its zone takes logins after {login:.1?}, and its {lost} rooms have results after {:.1?}",
        began.elapsed()
    );
}

fn main() {
    Rig::new().into_iter().for_each(load);
    for signal in [Signal::KILL, Signal::TERM].repeat(3) {
        Rig::new().into_iter().for_each(|rig| lose_a_host(rig, signal));
    }
}
