//! What TLS and WebSockets add to the cost of a player: `cargo bench --bench carriers`.
//!
//! Each runs at the same moment and on the same core as a server with bare streams, so both have the same noise.

mod served;

use served::{Certified, load, spread};

const RUNS: usize = 5;
const WORKLOADS: [&str; 2] = ["scene --players 1500", "lockstep --players 300 --no-udp"];

/// The server's CPU a player-second and its memory, with each of these flags.
fn side_by_side(workload: &str, flags: [&str; 2]) -> [[f64; 2]; 2] {
    let run = |flags| {
        let (report, passed) = load(&format!("{workload} --shards 1 --seconds 6 {flags}"));
        assert!(passed, "{report}");
        ["cpu_us_per_player_s", "rss_mib"].map(|key| report["server"][key].as_f64().unwrap())
    };
    std::thread::scope(|scope| {
        flags.map(|flags| scope.spawn(move || run(flags))).map(|it| it.join().unwrap())
    })
}

fn main() {
    let certified = Certified::new();
    let bare = format!("--config {}", certified.config().display());
    let tls = format!("{bare} --tls-ca {}", certified.chain().display());
    let carriers = [
        ("WebSocket", format!("{bare} --websocket")),
        ("TLS", tls.clone()),
        ("WebSocket in TLS", format!("{tls} --websocket")),
    ];
    for workload in WORKLOADS {
        for (name, flags) in &carriers {
            let ratio = |[bare, carried]: [[f64; 2]; 2]| carried[0] / bare[0];
            let runs = spread((0..RUNS).map(|_| side_by_side(workload, [&bare, flags])), ratio);
            let ([least, median, most], [[bare_us, bare_mib], [us, mib]]) =
                (runs.map(ratio), runs[1]);
            println!(
                "{workload}, {name}: {median:.2} ({least:.2} to {most:.2}); {us} against {bare_us} µs, {mib} against {bare_mib} MiB"
            );
        }
    }
}
