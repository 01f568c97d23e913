//! What the rules' events cost a shard that is under load: `cargo bench --bench emits`.

mod served;

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;
use tickshard::rules::Rules;
use tickshard::rules::scene::{Scene, SceneRules};

use served::{Served, plain_scene, tickshard, wait_for};

const SPAN: Duration = Duration::from_secs(10);
const STORED: &str = "tickshard_game_events_total{outcome=\"stored\"";

/// Emits `settings.rate` events a second, in a burst at each timer.
struct Drops {
    count: u64,
}

impl SceneRules for Drops {
    fn timer(&mut self, scene: &mut Scene, _: u64) {
        scene.set_timer(Duration::from_millis(30), 0);
        let rate = scene.settings()["rate"].as_f64().unwrap();
        while (self.count as f64) < scene.time().as_secs_f64() * rate {
            self.count += 1;
            let key = format!("drop-{}-{}", scene.instance(), self.count);
            let drop = json!({ "player": "4211", "item": "ruby", "gold": self.count % 100 });
            scene.emit("drop", &key, &drop).ok();
        }
    }
}

/// One shard with 500 players in the scene that emits, and 300 in rooms.
fn measure(rate: u32) {
    let config =
        plain_scene(&format!("rules = 'drops'\ncapacity = 1000\n[settings]\nrate = {rate}"));
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args("serve --listen 127.0.0.1:0 --shards 1 --config".split(' ')).arg(config.path());
    let server = Served::spawn(&mut command);
    let bots = ["scene --players 500", "lockstep --players 300"].map(|workload| {
        let target = format!("--connect {} --admin {}", server.listen, server.admin);
        let mut load = tickshard(&format!("load {workload} --seconds 16 {target}"));
        load.stdout(Stdio::null()).spawn().unwrap()
    });
    wait_for("the bots", || {
        let players = server.metric("tickshard_players{") + server.metric("tickshard_seats{");
        (players == 800.0).then_some(())
    });
    std::thread::sleep(Duration::from_secs(2));
    let read = || (server.metric(STORED), server.cpu_seconds("shard-"), server.cpu_seconds(""));
    let (late, before, began) = (server.late_ticks(), read(), Instant::now());
    std::thread::sleep(SPAN);
    let (p99, after, seconds) =
        (server.late_p99_since(&late), read(), began.elapsed().as_secs_f64());
    println!(
        "{:.0} events stored a second: ticks at most {p99} µs late at p99; the shard takes {:.1}% \
         of a core, and the process {:.1}%",
        (after.0 - before.0) / seconds,
        (after.1 - before.1) / seconds * 100.0,
        (after.2 - before.2) / seconds * 100.0,
    );
    for mut load in bots {
        load.kill().ok();
        load.wait().ok();
    }
}

fn main() {
    // The benchmark is also the server that it measures.
    if std::env::args().nth(1).is_some_and(|verb| verb == "serve") {
        tickshard::main_with(Rules::default().scene("drops", |scene| {
            scene.set_timer(Duration::ZERO, 0);
            Drops { count: 0 }
        }));
    } else {
        [0, 10_000].repeat(3).into_iter().for_each(measure);
    }
}
