//! All four workloads on one server, with loss and drops, for half an hour: `cargo bench --bench soak`.
//!
//! It fails if a bot's check does, or if memory, descriptors or the replays' disk use do not level off. In a
//! last match the server is killed or taken over every ten seconds. `ONLY=restarts` runs that alone.

mod served;

use std::path::Path;
use std::time::{Duration, Instant};

use served::{ENDLESS_ROOMS, Served, load};

const MATCHES: u64 = 6;
const MATCH: Duration = Duration::from_secs(300);
/// Less than two matches write.
const REPLAYS_MIB: f64 = 48.0;
/// An ended room is kept for ten minutes, so this match is the first with all that the server ever keeps.
const WARM: usize = 2;

const UPTIME: Duration = Duration::from_secs(10);

const NETWORK: &str = "--loss 5 --duplicate 1 --delay 30 --jitter 10";
/// Each has a zone. `transfer` counts the whole server's players before and after, so `scene` plays within its time.
const WORKLOADS: [(&str, u64); 4] = [
    ("lockstep --players 200 --drop-every 20 --drop-for 7", 0),
    ("arena --players 100 --drop-every 20", 0),
    ("transfer --players 200 --drop-every 1", 0),
    ("scene --players 300 --drop-every 2", 3),
];

/// MiB of memory, descriptors, and MiB of replays.
fn usage(server: &Served) -> [f64; 3] {
    let entries = |path: &Path| path.read_dir().unwrap().flatten();
    let replays = entries(&server.folder.path().join("replays")).flat_map(|it| it.metadata());
    let mib = |bytes: f64| bytes / f64::from(1 << 20);
    [
        mib(server.metric("resident_memory")),
        entries(format!("/proc/{}/fd", server.child.id()).as_ref()).count() as f64,
        mib(replays.map(|it| it.len() as f64).sum()),
    ]
}

/// Plays a workload for one match's time, with players of its own. An arena's bots go on if they win early.
fn play(server: &Served, round: u64, index: usize) -> bool {
    let (workload, margin) = (WORKLOADS[index].0, Duration::from_secs(WORKLOADS[index].1));
    let network = if index < 2 { NETWORK } else { "" };
    std::thread::sleep(margin);
    let (end, mut all_passed) = (Instant::now() + MATCH - margin * 2, true);
    for run in 0.. {
        let seconds = end.saturating_duration_since(Instant::now()).as_secs_f64().round();
        if seconds < 10.0 {
            break;
        }
        let (zone, seed) = (index + 1, round * 1000 + run);
        let (report, passed) = load(&format!(
            "{workload} {network} --seconds {seconds} --zone {zone} --seed {seed} --connect {} --admin {}",
            server.listen, server.admin
        ));
        println!("{} {workload}: {report}", if passed { "passed" } else { "FAILED" });
        all_passed &= passed;
    }
    all_passed
}

fn main() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let replays = format!("[replays]\ntotal_mib = {REPLAYS_MIB}");
    std::fs::write(&config, &replays).unwrap();
    let args = format!("--shards 2 --config {}", config.path().display());
    if std::env::var("ONLY").as_deref() != Ok("restarts") {
        level_off(Served::start(&args));
    }
    std::fs::write(&config, format!("{replays}{ENDLESS_ROOMS}")).unwrap();
    restart_often(Served::start(&args), &args);
}

/// Nothing may be left of the processes that have gone.
fn restart_often(mut server: Served, args: &str) {
    let logs = || Path::new("/dev/shm").read_dir().unwrap().count();
    let (place, logs_before) =
        (format!("--connect {} --admin {}", server.listen, server.admin), logs());
    let server = std::thread::scope(|scope| {
        let runs = [0, 1].map(|index| {
            let args = format!(
                "{} {NETWORK} --seconds {} --zone {} {place}",
                WORKLOADS[index].0,
                MATCH.as_secs(),
                index + 1
            );
            scope.spawn(move || load(&args))
        });
        let began = Instant::now();
        for is_crash in
            [true, false].into_iter().cycle().take_while(|_| began.elapsed() + 2 * UPTIME < MATCH)
        {
            std::thread::sleep(UPTIME);
            let mut command = server.same_place(args);
            server =
                if is_crash { server.crash_and_run(&mut command) } else { server.take_over(args) };
        }
        for (report, passed) in runs.map(|run| run.join().unwrap()) {
            println!("with restarts: {report}");
            assert!(passed, "{}", server.log());
        }
        server
    });
    assert_eq!(logs(), logs_before);
    assert_eq!(server.folder.path().join("checkpoints").read_dir().unwrap().count(), 0);
    server.stop();
}

fn level_off(server: Served) {
    let (idle, mut peaks, mut passed) = (usage(&server), Vec::new(), true);
    for round in 1..=MATCHES {
        let mut peak = idle;
        std::thread::scope(|scope| {
            let server = &server;
            let runs = [0, 1, 2, 3].map(|index| scope.spawn(move || play(server, round, index)));
            while !runs.iter().all(|run| run.is_finished()) {
                let now = usage(server);
                peak = [0, 1, 2].map(|it| peak[it].max(now[it]));
                std::thread::sleep(Duration::from_secs(1));
            }
            runs.into_iter().for_each(|run| passed &= run.join().unwrap());
        });
        println!("match {round}: at most {peak:.1?}, and then {:.1?}", usage(&server));
        peaks.push(peak);
    }

    let (warm, last, after) = (peaks[WARM], peaks[peaks.len() - 1], usage(&server));
    assert!(passed, "a check of the bots failed:\n{}", server.log());
    assert!((0..3).all(|it| last[it] <= warm[it] * 1.1), "from {warm:?} to {last:?}");
    assert!(after[1] <= idle[1] + 8.0 && after[2] <= REPLAYS_MIB, "from {idle:?} to {after:?}");
    server.stop();
}
